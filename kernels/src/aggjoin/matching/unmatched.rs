//! `LEFT JOIN ... WHERE right.id IS NULL` is an ANTI join, if no row of the right side has a NULL there.

use super::stages::spine;
use crate::expression::Op;
use crate::logical::statistics::Statistics;
use crate::logical::{JoinCondition, JoinType, Kind, LogicalPlan, OperatorId};

/// An outer join of which only the rows without a partner are kept.
pub struct UnmatchedRows<'a> {
    /// Whether those are rows of its second child.
    pub swapped: bool,
    pub conditions: &'a [JoinCondition],
}

impl<'a> UnmatchedRows<'a> {
    /// The join right under `filter`, if that keeps only such rows.
    pub fn kept_by(plan: &'a LogicalPlan, filter: OperatorId, trust_statistics: bool) -> Option<Self> {
        let join = plan[filter].children[0];
        let (Kind::Filter(tests), Kind::Join(kind @ (JoinType::Left | JoinType::Right), conditions)) =
            (&plan[filter].kind, &plan[join].kind)
        else {
            return None;
        };
        let padded = usize::from(*kind == JoinType::Left);
        let mut statistics = Statistics::new(plan, trust_statistics);
        statistics.add_leaf(plan[join].children[padded], false);
        let keys = conditions.iter().filter(|condition| condition.equality() == Some(false));
        let mut null_columns = tests.iter().filter(|test| test.op == Op::IsNull).map(|test| &test.arguments[0]);
        let proves_no_partner = null_columns.any(|column| {
            column.as_column().is_some()
                && spine::side_of(plan, join, column) == Some(padded)
                && (!statistics.facts(column).nullable || keys.clone().any(|key| key.test.arguments[padded] == *column))
        });
        proves_no_partner.then_some(Self { swapped: padded == 0, conditions })
    }
}
