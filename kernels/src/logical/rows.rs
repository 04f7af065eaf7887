//! How many rows an operator gives. The host takes a GROUP BY to halve its input, which over a large join is far too many:
//! a correlated subquery has no more groups than the outer query has rows.

use super::{JoinType, Kind, LogicalPlan, OperatorId};
use crate::expression::{ColumnId, Scalar};

/// Takes from each of the host's estimates what it owes to groups that cannot exist.
pub(super) fn correct(plan: &mut LogicalPlan) {
    // By operator, what part of the host's estimate is left.
    let mut shares = Vec::with_capacity(plan.operators.len());
    for id in 0..plan.operators.len() {
        let operator = &plan[id];
        let rows = match &operator.kind {
            Kind::Aggregate { groups, has_grouping_sets: false, .. } => {
                combinations(plan, operator.children[0], columns_of(groups)).min(operator.rows)
            }
            Kind::Projection(_) | Kind::Filter(_) | Kind::Join(JoinType::Inner, _) => {
                operator.rows * operator.children.iter().map(|&child| shares[child]).product::<f64>()
            }
            _ => operator.rows,
        };
        shares.push(rows.max(1.0) / operator.rows.max(1.0));
        plan.operators[id].rows = rows;
    }
}

/// A bound on the distinct combinations of some columns of an operator: the rows of the input that they all come from.
fn combinations(plan: &LogicalPlan, id: OperatorId, columns: Vec<ColumnId>) -> f64 {
    let operator = &plan[id];
    let are_own = columns.iter().all(|&column| operator.makes(column));
    let origin = match &operator.kind {
        Kind::Filter(_) => Some((operator.children[0], columns)),
        Kind::Projection(made) | Kind::Aggregate { groups: made, .. } if are_own => {
            let made: Option<Vec<_>> = columns.iter().map(|column| made.get(column.index)).collect();
            made.map(|made| (operator.children[0], columns_of(made)))
        }
        &Kind::CteReader(Some(body)) if are_own => {
            let read: Option<_> = columns.iter().map(|column| plan[body].columns.get(column.index).copied()).collect();
            read.map(|read| (body, read))
        }
        Kind::Join(JoinType::Inner, _) => (0..2)
            .filter_map(|side| Some((operator.children[side], on_side(plan, id, side, &columns)?)))
            .min_by(|a, b| plan[a.0].rows.total_cmp(&plan[b.0].rows)),
        _ => None,
    };
    origin.map_or(operator.rows, |(input, columns)| combinations(plan, input, columns).min(operator.rows))
}

/// The columns of one side of a join that determine these, each of which must be that side's or equal to its key.
fn on_side(plan: &LogicalPlan, join: OperatorId, side: usize, columns: &[ColumnId]) -> Option<Vec<ColumnId>> {
    let Kind::Join(_, conditions) = &plan[join].kind else { return None };
    let mut own = Vec::new();
    plan.visit_columns(plan[join].children[side], &mut |column| own.push(column));
    let keys = conditions.iter().filter(|condition| condition.equality().is_some()).map(|key| &key.test.arguments);
    let mut found = Vec::new();
    for &column in columns {
        if own.contains(&column) {
            found.push(column);
        } else {
            found.extend(keys.clone().find(|key| key[1 - side].as_column() == Some(column))?[side].columns());
        }
    }
    Some(found)
}

/// The columns that the expressions read, each once.
fn columns_of<'a>(expressions: impl IntoIterator<Item = &'a Scalar>) -> Vec<ColumnId> {
    let mut columns: Vec<_> = expressions.into_iter().flat_map(Scalar::columns).collect();
    columns.sort_unstable_by_key(|column| (column.table, column.index));
    columns.dedup();
    columns
}
