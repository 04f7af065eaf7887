//! Whether a correlated subquery on an inequality becomes a plain join, and how one for each row's best partners runs.
//!
//! DuckDB runs a subquery for the distinct values that it reads, and joins the result back. Those two steps cost more than
//! a search of an index, so the outer rows are better off doing the search themselves, unless many of them are alike.

use super::choice::Choice;
use super::{Join, Match, Options};
use crate::expression::{Comparison, Op, Scalar};
use crate::logical::pairs::many_pairs;
use crate::logical::{LogicalPlan, OperatorId, SortKey};
use crate::range_join::{Best, MOST_EXACT_ROWS};

/// With more outer rows than this for each distinct value, their elimination saves more than it and the join back cost.
const MOST_REPEATS: f64 = 4.0;

/// What the outer query wants of each row's partners.
pub enum Wanted {
    Existence,
    Aggregates,
    /// The first so many in an order.
    Best(Vec<SortKey>, u32),
}

/// What the plan around a subquery does.
#[derive(Clone, Copy)]
pub struct Surroundings {
    /// A filter above it may leave very few outer rows, which the estimates do not show yet.
    pub is_filtered: bool,
    /// The join may meet outer rows that another join would have dropped before the subquery.
    pub meets_more_rows: bool,
}

pub enum BestJoin {
    /// The join's conditions are those of an ASOF join.
    AsOf,
    Range(Box<Match>),
}

/// The join `id` has the outer rows on its left and the subquery's input on its right. The error says why the subquery is
/// left to DuckDB.
pub fn judge_subquery(
    plan: &LogicalPlan,
    id: OperatorId,
    wanted: Wanted,
    around: Surroundings,
    options: Options,
) -> Result<(), String> {
    // A search with one bound is worth it here, as its pairs are not in the result.
    let join = Join::read(plan, id, Options { force: true, ..options })?;
    let choice =
        if let Wanted::Best(keys, rows) = &wanted { Some(Choice::exact(id, keys.clone(), *rows)) } else { None };
    let found = join.plan(1, choice.as_ref())?;
    let tests = || found.tests.iter().flatten();
    if around.meets_more_rows && found.search[0].iter().chain(tests()).any(|value| join.statistics.can_fail(value)) {
        return Err("a condition may fail on an outer row that another join drops".into());
    }
    let is_aggregated = matches!(wanted, Wanted::Aggregates);
    if choice.as_ref().is_some_and(|choice| choice.rows > MOST_EXACT_ROWS) {
        return Err(format!("it keeps more than {MOST_EXACT_ROWS} rows"));
    }
    if is_aggregated && (tests().next().is_some() || found.shape.is_wide) {
        return Err("its conditions are no ordered edge".into());
    }
    if options.force {
        return Ok(());
    }

    let [fewest, most] = join.distinct_outer_values(found.search[0].iter().chain(tests()));
    if many_pairs(&join.statistics, [most, join.rows[1]], &join.keys).is_none() {
        return Err("its distinct outer values have few partners".into());
    }
    let has_tie_breaks = found.shape.exact.as_ref().is_some_and(|exact| !exact.tie_breaks.is_empty());
    let costs_more_than_a_search =
        is_aggregated || has_tie_breaks || tests().next().is_some() || found.shape.axes.len() > 1;
    if costs_more_than_a_search && fewest * MOST_REPEATS < join.rows[0] {
        return Err("many outer rows may be alike".into());
    }
    // Of our operators, only an ASOF join reads a small left side first, and filters the right scan by it.
    match choice {
        Some(choice) if around.is_filtered && !join.is_asof(&choice) => Err("a filter may leave few outer rows".into()),
        _ => Ok(()),
    }
}

/// Matches the join `id`, of which each left row keeps only its first so many `rows` in an order.
pub fn match_best_join(
    plan: &LogicalPlan,
    id: OperatorId,
    (keys, rows): (Vec<SortKey>, u32),
    options: Options,
) -> Result<BestJoin, String> {
    let (join, choice) = (Join::read(plan, id, options)?, Choice::exact(id, keys, rows));
    Ok(if join.is_asof(&choice) { BestJoin::AsOf } else { BestJoin::Range(Box::new(join.plan(1, Some(&choice))?)) })
}

impl Join<'_> {
    /// Estimates of the distinct combinations of the left columns in some expressions: if a column without statistics has
    /// one value, and if it has no two alike.
    fn distinct_outer_values<'s>(&self, scalars: impl Iterator<Item = &'s Scalar>) -> [f64; 2] {
        let mut columns: Vec<Scalar> = Vec::new();
        for scalar in scalars {
            scalar.any(&mut |node| {
                if node.as_column().is_some() && self.is_of(0, node) && !columns.contains(node) {
                    columns.push(node.clone());
                }
                false
            });
        }
        [1.0, self.rows[0]].map(|unknown| {
            let distinct = columns.iter().map(|column| self.statistics.facts(column).distinct.unwrap_or(unknown));
            distinct.product::<f64>().min(self.rows[0])
        })
    }

    /// Whether the choice is of the one row that is nearest to the join's only bound.
    fn is_asof(&self, choice: &Choice) -> bool {
        let (Some(order), [only]) = (choice.order(self, 1), &self.conditions[..]) else { return false };
        let best = match only.test.op {
            Op::Compare(Comparison::Greater | Comparison::GreaterOrEqual) => Best::Latest,
            Op::Compare(Comparison::Less | Comparison::LessOrEqual) => Best::Earliest,
            _ => return false,
        };
        let is_plain = choice.rows == 1 && order.tie_breaks.is_empty() && only.compares_sides;
        is_plain && order.best == best && order.is_along(&only.test.arguments[1])
    }
}
