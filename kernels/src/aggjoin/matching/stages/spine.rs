//! The *spine* of a plan is the operators of which each row reaches the aggregation, or not, regardless of the others.
//! If the rows of one of them are a union, the aggregation's input is therefore a union too.

use crate::expression::{ColumnId, Scalar, compression};
use crate::logical::{JoinType, Kind, LogicalPlan, OperatorId};

/// Substituting projections into one another can double an expression's size each time.
const MOST_NODES: usize = 500;

/// The children of an operator of the spine that are part of it.
pub fn children(plan: &LogicalPlan, id: OperatorId) -> &[OperatorId] {
    let all = &plan[id].children[..];
    match &plan[id].kind {
        Kind::Projection(scalars) | Kind::Filter(scalars) if !scalars.iter().any(Scalar::is_volatile) => all,
        Kind::Join(_, conditions) if conditions.iter().any(|condition| condition.test.is_volatile()) => &[],
        Kind::Join(JoinType::Inner, _) => all,
        Kind::Join(JoinType::Left | JoinType::Semi | JoinType::Anti | JoinType::Mark, _) => &all[..1],
        Kind::Join(JoinType::Right | JoinType::RightSemi | JoinType::RightAnti, _) => &all[1..],
        _ => &[],
    }
}

/// The spine from `top` down, with each operator before its children.
pub fn operators(plan: &LogicalPlan, top: OperatorId) -> impl Iterator<Item = OperatorId> {
    descend(top, move |id| children(plan, id))
}

/// Every operator from `top` down, whether or not it is of the spine.
pub fn subplan(plan: &LogicalPlan, top: OperatorId) -> impl Iterator<Item = OperatorId> {
    descend(top, move |id| &plan[id].children)
}

fn descend<'a>(top: OperatorId, below: impl Fn(OperatorId) -> &'a [OperatorId]) -> impl Iterator<Item = OperatorId> {
    let mut pending = vec![top];
    std::iter::from_fn(move || pending.pop().inspect(|&id| pending.extend(below(id))))
}

/// Whether the spine has a join that a tree of equalities does not describe.
pub fn has_more_than_equalities(plan: &LogicalPlan, top: OperatorId) -> bool {
    operators(plan, top).any(|id| match &plan[id].kind {
        Kind::Join(JoinType::Full | JoinType::Mark, _) => true,
        Kind::Join(_, conditions) => conditions.iter().any(|condition| condition.equality().is_none()),
        Kind::Filter(conditions) => conditions.iter().any(|test| spanned_join(plan, id, test).is_some()),
        _ => false,
    })
}

pub fn columns(plan: &LogicalPlan, id: OperatorId) -> Vec<ColumnId> {
    let mut columns = Vec::new();
    plan.visit_columns(id, &mut |column| columns.push(column));
    columns
}

/// Which child of the join has all the columns that `scalar` reads. `None` also if it reads none.
pub fn side_of(plan: &LogicalPlan, join: OperatorId, scalar: &Scalar) -> Option<usize> {
    let read = scalar.columns();
    let has_all = |&child: &OperatorId| {
        let given = columns(plan, child);
        !read.is_empty() && read.iter().all(|column| given.contains(column))
    };
    plan[join].children.iter().position(has_all)
}

/// An expression over the output of `id`, as one over that of its [`source`](LogicalPlan::source).
pub fn at_source(plan: &LogicalPlan, id: OperatorId, scalar: &Scalar) -> Option<Scalar> {
    let operator = &plan[id];
    let below = match &operator.kind {
        Kind::Projection(expressions) => scalar.rewrite(&|node| {
            let made = operator.columns.iter().position(|&column| node.as_column() == Some(column));
            made.map_or_else(|| compression::cancel(node), |index| expressions[index].clone())
        }),
        Kind::Filter(_) => scalar.clone(),
        _ => return Some(scalar.clone()),
    };
    if below.size() > MOST_NODES || below.is_volatile() { None } else { at_source(plan, operator.children[0], &below) }
}

/// The join of the spine whose two sides an expression over the output of `id` reads, and the expression there.
pub fn spanned_join(plan: &LogicalPlan, id: OperatorId, scalar: &Scalar) -> Option<(OperatorId, Scalar)> {
    let join = plan.source(id);
    if !matches!(plan[join].kind, Kind::Join(..)) {
        return None;
    }
    let scalar = at_source(plan, id, scalar).filter(|scalar| !scalar.columns().is_empty())?;
    match side_of(plan, join, &scalar).map(|side| plan[join].children[side]) {
        None => Some((join, scalar)),
        Some(child) if children(plan, join).contains(&child) => spanned_join(plan, child, &scalar),
        Some(_) => None,
    }
}
