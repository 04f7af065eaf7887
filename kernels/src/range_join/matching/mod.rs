//! Whether a join becomes a RANGE_STREAM, which of its sides is indexed, and which conditions the index serves.

mod choice;
mod subquery;

use std::collections::HashSet;

pub use choice::picking;
pub use subquery::{BestJoin, Surroundings, Wanted, judge_subquery, match_best_join};

use super::{Best, Cut, Exact, Shape, TieBreak, Yield};
use crate::column;
use crate::expression::inequality::{self, Reading};
use crate::expression::{Class, ColumnId, Constant, Op, Scalar};
use crate::logical::pairs::many_pairs;
use crate::logical::statistics::Statistics;
use crate::logical::{JoinCondition, JoinType, Kind, LogicalPlan, OperatorId, SortKey};
use crate::ordered::{Axis, Gap, Inequality, Nulls, PlannedAxis, plan_axes};
use choice::{Choice, Order};

/// Nanoseconds to index a row, to search for one, and for each to have a second axis.
const INDEXING: f64 = 30.0;
const SEARCHING: f64 = 15.0;
const SECOND_AXIS: f64 = 8.0;

#[derive(Clone, Copy)]
pub struct Options {
    /// Take whatever gives the same answer, even if it looks slower.
    pub force: bool,
    /// False if the tables may change between the reading of their statistics and their scans.
    pub trust_statistics: bool,
}

pub struct Match {
    pub join: OperatorId,
    /// Which child of the join is indexed, and so is the right side from here on.
    pub indexed: usize,
    /// For each key, whether it is `IS NOT DISTINCT FROM`.
    pub null_safe: Vec<bool>,
    /// For the left and the right side: whether it is an outer one, and its search columns from the keys on.
    pub is_outer: [bool; 2],
    pub search: [Vec<Scalar>; 2],
    /// What is left to test of each pair. The second is tested only where the first holds.
    pub tests: [Option<Scalar>; 2],
    pub shape: Shape,
    /// What the search does, for plans and traces.
    pub summary: String,
}

/// A condition of the join that is no key.
struct Condition {
    test: Scalar,
    /// The host computes both its operands for every row, and tests it before the other conditions.
    compares_sides: bool,
    reading: Option<Reading>,
}

struct Join<'a> {
    id: OperatorId,
    ty: JoinType,
    rows: [f64; 2],
    statistics: Statistics<'a>,
    first_columns: HashSet<ColumnId>,
    keys: Vec<[Scalar; 2]>,
    null_safe: Vec<bool>,
    conditions: Vec<Condition>,
    force: bool,
}

/// Matches the join `id`, or the join under `id` if that operator chooses each row's best partners. The error says why it
/// stays native.
pub fn match_join(plan: &LogicalPlan, id: OperatorId, options: Options) -> Result<Match, String> {
    let is_join = matches!(plan[id].kind, Kind::Join(..));
    let choice =
        if is_join { None } else { Some(Choice::read(plan, id).ok_or("it does not choose each row's best partners")?) };
    let join = Join::read(plan, choice.as_ref().map_or(id, |choice| choice.join), options)?;
    if !options.force && many_pairs(&join.statistics, join.rows, &join.keys).is_none() {
        return Err("few rows have equal keys, so testing each pair is as fast".into());
    }
    let cost = |found: &Match| {
        let (right, left) = (join.rows[found.indexed], join.rows[1 - found.indexed]);
        INDEXING * right + SEARCHING * left + SECOND_AXIS * (found.shape.axes.len() - 1) as f64 * (left + right)
    };
    match [1, 0].map(|indexed| join.plan(indexed, choice.as_ref())) {
        [Ok(second), Ok(first)] => Ok(if cost(&first) < cost(&second) { first } else { second }),
        [Err(_), Ok(only)] | [Ok(only), Err(_)] => Ok(only),
        [Err(reason), Err(_)] => Err(reason.into()),
    }
}

impl<'a> Join<'a> {
    fn read(plan: &'a LogicalPlan, id: OperatorId, options: Options) -> Result<Self, String> {
        let Kind::Join(ty, conditions) = &plan[id].kind else { unreachable!("the operator is a join") };
        let sides = [plan[id].children[0], plan[id].children[1]];
        let mut join = Self {
            id,
            ty: *ty,
            rows: sides.map(|side| plan[side].rows),
            statistics: Statistics::new(plan, options.trust_statistics),
            first_columns: HashSet::new(),
            keys: Vec::new(),
            null_safe: Vec::new(),
            conditions: Vec::new(),
            force: options.force,
        };
        plan.visit_columns(sides[0], &mut |column| _ = join.first_columns.insert(column));
        sides.into_iter().for_each(|side| join.statistics.add_leaf(side, false));
        conditions.iter().try_for_each(|condition| join.add(condition)).map(|()| join)
    }

    fn add(&mut self, condition @ JoinCondition { test, compares_sides }: &JoinCondition) -> Result<(), String> {
        if test.is_volatile() {
            return Err(format!("the condition {test} is volatile"));
        }
        if let (Some(null_safe), [left, right]) = (condition.equality(), &test.arguments[..]) {
            self.keys.push([left.clone(), right.clone()]);
            self.null_safe.push(null_safe);
            return if left.ty.is_key { Ok(()) } else { Err(format!("the type of the key {left} is not supported")) };
        }
        for test in inequality::conjuncts(test) {
            if test.op == Op::Constant(Constant::Boolean(true)) {
                continue;
            }
            let is_usable = |Inequality { values, gap, .. }: &Inequality<Scalar>| {
                let is_computed = |value: &Scalar| *compares_sides || !self.statistics.can_fail(value);
                *gap != Gap::Unequal && self.are_opposite(values) && values.iter().all(is_computed)
            };
            let reading =
                self.statistics.inequalities(&test).filter(|reading| reading.inequalities.iter().all(is_usable));
            self.conditions.push(Condition { test, compares_sides: *compares_sides, reading });
        }
        Ok(())
    }

    /// Whether `scalar` reads no column but those of this child.
    fn is_of(&self, child: usize, scalar: &Scalar) -> bool {
        scalar.columns().iter().all(|column| self.first_columns.contains(column) == (child == 0))
    }

    fn are_opposite(&self, [a, b]: &[Scalar; 2]) -> bool {
        let side = |scalar| [0, 1].map(|child| self.is_of(child, scalar));
        matches!((side(a), side(b)), ([true, false], [false, true]) | ([false, true], [true, false]))
    }

    /// What the join gives if this child is indexed, and whether the other child and this one are outer sides.
    fn kind(&self, indexed: usize) -> Option<(Yield, [bool; 2])> {
        match (self.ty, indexed) {
            (JoinType::Inner, _) => Some((Yield::Pairs, [false, false])),
            (JoinType::Left, 1) | (JoinType::Right, 0) => Some((Yield::Pairs, [true, false])),
            (JoinType::Left | JoinType::Right, _) => Some((Yield::Pairs, [false, true])),
            (JoinType::Full, _) => Some((Yield::Pairs, [true, true])),
            (JoinType::Semi, 1) | (JoinType::RightSemi, 0) => Some((Yield::Matched, [false, false])),
            (JoinType::Anti, 1) | (JoinType::RightAnti, 0) => Some((Yield::Unmatched, [true, false])),
            (JoinType::Semi | JoinType::RightSemi | JoinType::Anti | JoinType::RightAnti, _) => None,
            (JoinType::Mark | JoinType::Other, _) => None,
        }
    }

    fn plan(&self, indexed: usize, choice: Option<&Choice>) -> Result<Match, &'static str> {
        let (yields, is_outer) = self.kind(indexed).ok_or("the kind of join is not supported")?;
        // Strings that begin alike would all be tested, which without a key is slower than DuckDB's sort.
        let is_worthwhile = |reading: &&Reading| {
            self.force || !self.keys.is_empty() || reading.inequalities[0].values[0].ty.kind != column::Kind::Text
        };
        let (mut inequalities, mut sources) = (Vec::new(), Vec::new());
        for (number, condition) in self.conditions.iter().enumerate() {
            inequalities.extend(
                condition.reading.iter().filter(is_worthwhile).flat_map(|reading| reading.inequalities.clone()),
            );
            sources.resize(inequalities.len(), number);
        }
        let mut axes = plan_axes(&inequalities, |value| self.is_of(indexed, value), |value| value.ty.kind);
        let (mut cut, mut exact, mut order, mut needs_more_bits) = (None, None, None, false);
        if let Some(choice) = choice {
            let found = choice.order(self, indexed).filter(|_| yields == Yield::Pairs && !is_outer[1]);
            let order = order.insert(found.ok_or("the order is of no one side's time")?);
            exact = choice.is_exact.then(|| self.exact(order, !axes.is_empty())).transpose()?;
            let skips_nulls = exact.as_ref().is_some_and(|exact| exact.needs_origin);
            needs_more_bits =
                self.put_first(&mut axes, order, skips_nulls).ok_or("the order is not along the join's inequality")?;
            cut = Some(Cut { best: order.best, rows: choice.rows });
        }
        let origin = order.as_ref().and_then(|order| order.origin.clone());
        let exact_order = order.as_ref().filter(|_| exact.is_some());
        axes.truncate(2);
        match axes.iter().map(|planned| planned.limits.len()).sum() {
            0 if cut.is_some() && self.keys.is_empty() && origin.is_none() => {
                return Err("every left row has the same best partners");
            }
            _ if cut.is_some() => {}
            0 => return Err("no condition bounds one side by the other"),
            1 if yields == Yield::Pairs && !self.force => {
                return Err("with one bound, most pairs are in the result anyway");
            }
            _ => {}
        }

        let is_served = |number: usize| {
            let exactly = |planned: &&PlannedAxis<Scalar>| {
                !planned.axis.accepts_null_by_chance() || !self.statistics.facts(&planned.time).nullable
            };
            let served = axes.iter().filter(exactly).flat_map(|planned| &planned.inequalities);
            let served = served.filter(|&&inequality| sources[inequality] == number).count();
            let Condition { test, reading, .. } = &self.conditions[number];
            reading.as_ref().is_some_and(|reading| reading.is_exact && reading.inequalities.len() == served)
                || exact_order.is_some_and(|order| order.is_distance_known(test))
        };
        let tests = [true, false].map(|compares_sides| {
            let rest = self.conditions.iter().enumerate().filter(|&(number, _)| !is_served(number));
            let rest = rest.filter(|(_, condition)| condition.compares_sides == compares_sides);
            Scalar::connect(Op::And, rest.map(|(_, condition)| condition.test.clone()).collect())
        });
        let keys = |child: usize| self.keys.iter().map(move |key| key[child].clone());
        let left =
            keys(1 - indexed).chain(axes.iter().flat_map(|planned| planned.limits.clone())).chain(origin).collect();
        let tie_breaks = exact_order.into_iter().flat_map(|order| &order.tie_breaks).map(|key| key.value.clone());
        let right = keys(indexed).chain(axes.iter().map(|planned| planned.time.clone())).chain(tie_breaks).collect();
        let is_wide = needs_more_bits || axes.iter().any(|planned| planned.axis.kind.words() > 1);
        let summary = summary(&axes, cut, exact.is_some(), tests.iter().any(Option::is_some));
        let shape = Shape { axes: axes.into_iter().map(|planned| planned.axis).collect(), yields, cut, exact, is_wide };
        Ok(Match {
            join: self.id,
            indexed,
            null_safe: self.null_safe.clone(),
            is_outer,
            search: [left, right],
            tests,
            shape,
            summary,
        })
    }

    /// What the join needs to make a choice by itself. Its second child is indexed.
    fn exact(&self, order: &Order, has_bounds: bool) -> Result<Exact, &'static str> {
        let needs_origin = self.conditions.iter().any(|condition| order.is_distance_known(&condition.test));
        let is_stored = |value: &Scalar| {
            self.is_of(1, value)
                && value.ty.is_key
                && value.ty.class != Class::Other
                && !self.statistics.can_fail(value)
        };
        let all_may_tie = |origin| !needs_origin && self.statistics.facts(origin).nullable;
        if !has_bounds && order.origin.is_none() {
            return Err("no condition bounds one side by the other");
        }
        if !order.tie_breaks.iter().all(|key| is_stored(&key.value) && !order.origin.iter().any(all_may_tie)) {
            return Err("the later keys of the order cannot break ties in the index");
        }
        let tie_break = |key: &SortKey| TieBreak {
            kind: key.value.ty.kind,
            descending: key.descending,
            nulls_first: key.nulls_first,
        };
        Ok(Exact { tie_breaks: order.tie_breaks.iter().map(tie_break).collect(), needs_origin })
    }

    /// Makes the time of a cut's order the first axis, if it can be. Gives true if only a wider type has room for its NULL.
    fn put_first(&self, axes: &mut Vec<PlannedAxis<Scalar>>, order: &Order, skips_nulls: bool) -> Option<bool> {
        let (time, kind) = (order.time.clone(), order.time.ty.kind);
        if !axes.is_empty() {
            let is_it =
                |planned: &PlannedAxis<Scalar>| planned.axis.nulls == Nulls::Nowhere && order.is_along(&planned.time);
            let place = axes.iter().position(is_it)?;
            axes.swap(0, place);
            return Some(false);
        }
        let mut needs_more_bits = false;
        let axis = match order.best {
            _ if self.statistics.can_fail(&time) => return None,
            Best::Nearest if skips_nulls || !self.statistics.facts(&time).nullable => {
                Axis::unbounded(kind, Nulls::Nowhere)
            }
            Best::Nearest if self.statistics.leaves_room_for_null(&time) && !order.nulls_first => {
                Axis::with_nulls_apart(kind)
            }
            Best::Nearest if kind.words() == 1 && !order.nulls_first => {
                needs_more_bits = true;
                Axis::unbounded(kind, Nulls::Last)
            }
            Best::Nearest => return None,
            // A value that is stored as NULL only ties with it, and both are then kept.
            best if order.nulls_first == (best == Best::Latest) => Axis::unbounded(kind, Nulls::Last),
            _ => Axis::unbounded(kind, Nulls::First),
        };
        axes.push(PlannedAxis { axis, time, limits: Vec::new(), inequalities: Vec::new() });
        Some(needs_more_bits)
    }
}

fn summary(axes: &[PlannedAxis<Scalar>], cut: Option<Cut>, is_exact: bool, has_tests: bool) -> String {
    let mut summary = format!("by {}", axes[0].time);
    summary.extend(axes.get(1).map(|second| format!(", and in zones of {}", second.time)));
    summary.extend(cut.map(|Cut { best, rows }| format!(", for the {} {rows}", format!("{best:?}").to_lowercase())));
    summary += if cut.is_some() && !is_exact { " or more" } else { "" };
    summary + if has_tests { ", testing each pair found" } else { "" }
}
