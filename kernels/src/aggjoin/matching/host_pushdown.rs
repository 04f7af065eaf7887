//! Whether DuckDB would have aggregated one side of a join before joining it. The bridge keeps it from doing so, as that
//! hides the join from AGGJOIN. Fusing this one join does the same, and without that the query would be slower than in DuckDB.

use super::result::unnarrowed;
use super::stages::spine;
use crate::expression::Scalar;
use crate::logical::{AggregateCall, JoinType, Kind, LogicalPlan, OperatorId};

/// With more groups the gate mostly declines, so DuckDB is left to rewrite the aggregate as it likes.
pub const MOST_HELD_GROUPS: usize = 3;
/// A hash join to so few rows costs so little that aggregating first gains nothing.
const TINY_BUILD_ROWS: f64 = 4096.0;
/// These three are the limits of DuckDB's `PartialAggregatePushdown`.
const MOST_EXTRA_GROUPS: usize = 1;
const LEAST_JOINED_SHARE: f64 = 0.7;
const LEAST_ROWS_PER_PARTNER: f64 = 4.0;

/// The groups and the aggregates read the output of `input`.
pub fn would_aggregate_first(
    plan: &LogicalPlan,
    input: OperatorId,
    groups: &[Scalar],
    aggregates: &[AggregateCall],
) -> Option<bool> {
    let join = plan.source(input);
    let Kind::Join(JoinType::Inner, conditions) = &plan[join].kind else { return None };
    let at_join = |scalar: &Scalar| spine::at_source(plan, input, scalar);
    let side_of = |scalar: &Scalar| spine::side_of(plan, join, &at_join(scalar)?);
    let is_plain = |call: &AggregateCall| call.arguments.len() <= 1 && call.filter.is_none();
    let mut sides = aggregates.iter().flat_map(|call| &call.arguments).map(side_of);
    let side = sides.next()??;
    (aggregates.iter().all(is_plain) && sides.all(|other| other == Some(side))).then_some(())?;

    let mut lower_groups = Vec::new();
    for condition in conditions {
        condition.equality().filter(|&null_safe| !null_safe)?;
        lower_groups.push(unnarrowed(&condition.test.arguments[side]).as_column()?);
    }
    for group in groups {
        let column = unnarrowed(&at_join(group)?).as_column()?;
        lower_groups.extend((side_of(group)? == side && !lower_groups.contains(&column)).then_some(column));
    }
    let [aggregated, other] = [side, 1 - side].map(|side| plan[plan[join].children[side]].rows);
    let keeps_rows = plan[join].rows >= LEAST_JOINED_SHARE * aggregated && aggregated >= LEAST_ROWS_PER_PARTNER * other;
    Some(
        !conditions.is_empty()
            && groups.len() <= MOST_HELD_GROUPS
            && (side == 1 || other > TINY_BUILD_ROWS)
            && lower_groups.len() < groups.len()
            && lower_groups.len() <= conditions.len() + MOST_EXTRA_GROUPS
            && (plan[join].rows > aggregated || keeps_rows),
    )
}
