//! Whether a join above an ASOF join, with a small filtered table, should thin out the left side first.

use super::left_is_small;
use crate::logical::{Kind, LogicalPlan, OperatorId, safety};

/// The table is read once more, and the left rows are tested once more. Both the table and the rows that pass must be
/// no more than this share of the left side.
const LARGEST_SHARE: f64 = 0.25;

/// The estimated rows of an ASOF join.
#[derive(Clone, Copy)]
pub struct Narrowing {
    pub left: f64,
    /// The left rows that have a partner in the dimension.
    pub kept: f64,
    pub right: f64,
}

/// It pays if the left side becomes a small one, as the right side is then not indexed.
pub fn narrows_left(plan: &LogicalPlan, dimension: OperatorId, rows: Narrowing) -> bool {
    let Kind::Scan(scan) = &plan[plan.source(dimension)].kind else { return false };
    safety::may_copy(plan, dimension)
        && scan.unfiltered_rows.max(rows.kept) <= LARGEST_SHARE * rows.left
        && left_is_small(rows.kept as u64, rows.right as u64)
}
