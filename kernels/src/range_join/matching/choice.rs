//! The operators above a join that keep only the first few rows of each partition, in some order.
//!
//! If the partitions depend on one side alone, each is made of whole left rows' partners. A row that is not among the best
//! of its own left row is then not among the best of its partition either, and the join need not give it. DuckDB turns
//! `LATERAL (... LIMIT k)`, its `NEAREST` join and most of `QUALIFY` into these operators.

use super::Join;
use crate::expression::inequality::{self, Difference, Measure};
use crate::expression::{Class, Comparison, Constant, Op, Scalar, compression};
use crate::logical::{AggregateCall, Kind, LogicalPlan, OperatorId, SortKey};
use crate::range_join::Best;

/// A cut to more rows than this would save little.
const MOST_ROWS: i64 = 1 << 20;
/// Substituting projections into one another can double an expression's size each time.
const MOST_EXPRESSION_NODES: usize = 500;
/// Within so many microseconds of 1970, two different ages are different numbers of seconds in a DOUBLE.
const EXACT_EPOCHS: f64 = 4.2e15;

/// Its expressions read the columns of the join.
pub struct Choice {
    pub join: OperatorId,
    pub rows: u32,
    /// Each left row is a partition, and no operator above makes the choice.
    pub is_exact: bool,
    partitions: Vec<Scalar>,
    keys: Vec<SortKey>,
}

/// The order of one left row's partners.
pub struct Order {
    pub best: Best,
    /// An expression of the indexed side, and for [`Best::Nearest`] one of the other.
    pub time: Scalar,
    pub origin: Option<Scalar>,
    pub nulls_first: bool,
    /// The key that follows the time, and the later ones in which a left row's partners can differ.
    pub key: Scalar,
    pub tie_breaks: Vec<SortKey>,
}

impl Choice {
    pub fn exact(join: OperatorId, keys: Vec<SortKey>, rows: u32) -> Self {
        Self { join, rows, is_exact: true, partitions: Vec::new(), keys }
    }

    pub fn read(plan: &LogicalPlan, id: OperatorId) -> Option<Self> {
        let (input, rows, mut partitions, mut keys) = match &plan[id].kind {
            Kind::Aggregate { groups, aggregates, has_grouping_sets: false } => {
                let picks = aggregates.iter().map(picks).collect::<Option<Vec<_>>>()?;
                let key = &picks.first()?.0;
                let rows = picks.iter().try_fold(1, |most, (other, rows)| (other == key).then_some(most.max(*rows)))?;
                (id, rows, groups.clone(), vec![key.clone()])
            }
            Kind::DistinctOn { partitions, order } => (id, 1, partitions.clone(), order.clone()),
            Kind::Filter(conditions) => {
                let (mut conditions, mut below) =
                    (conditions.iter().flat_map(inequality::conjuncts).collect::<Vec<_>>(), plan[id].children[0]);
                below = through_projections(plan, below, &mut conditions.iter_mut().collect::<Vec<_>>())?;
                let Kind::Ranking { partitions, order, counts_ties_once } = &plan[below].kind else { return None };
                let rank = |scalar: &Scalar| same_order(scalar).as_column() == plan[below].columns.last().copied();
                let rows = conditions.iter().filter_map(|condition| greatest_rank(condition, rank)).min()?;
                (below, Some(rows).filter(|&rows| rows == 1 || !counts_ties_once)?, partitions.clone(), order.clone())
            }
            _ => return None,
        };
        let mut scalars: Vec<_> = partitions.iter_mut().chain(keys.iter_mut().map(|key| &mut key.value)).collect();
        let join = through_projections(plan, plan[input].children[0], &mut scalars)?;
        let is_stable = !scalars.iter().any(|scalar| scalar.is_volatile());
        (matches!(plan[join].kind, Kind::Join(..)) && is_stable && (1..=MOST_ROWS).contains(&rows)).then_some(Self {
            join,
            rows: rows as u32,
            is_exact: false,
            partitions,
            keys,
        })
    }

    /// `None` unless a left row's partners share a partition, and the first key in which they differ follows their time.
    pub(super) fn order(&self, join: &Join, indexed: usize) -> Option<Order> {
        let is_left = |scalar: &Scalar| join.is_of(1 - indexed, scalar);
        // DuckDB reads either side's key in place of the other's. A left row's partners all have the same one.
        let is_key = |scalar: &Scalar| join.keys.iter().any(|key| key[indexed] == *same_order(scalar));
        let is_shared = |scalar: &Scalar| is_left(scalar) || is_key(scalar);
        let mut keys = self.keys.iter().filter(|key| !is_shared(&key.value));
        let key = keys.next().filter(|_| self.partitions.iter().all(is_shared))?;
        let (value, nulls_first) = (same_order(&key.value), key.nulls_first);
        let order = |best, time, origin| Order {
            best,
            time,
            origin,
            nulls_first,
            key: key.value.clone(),
            tie_breaks: keys.cloned().collect(),
        };
        if join.is_of(indexed, value) {
            let best = if key.descending { Best::Latest } else { Best::Earliest };
            return inequality::is_ordered(value.ty).then(|| order(best, value.clone(), None));
        }
        let (true, Difference { operands, measure }) = join.statistics.difference(value)? else { return None };
        let ties_exactly = match measure {
            Measure::Steps(_) | Measure::Float => true,
            Measure::Seconds => operands
                .iter()
                .all(|time| time.ty.class == Class::Timestamp && join.statistics.facts(time).magnitude < EXACT_EPOCHS),
            Measure::Units(_) => false,
        };
        let own = usize::from(is_left(&operands[0]));
        let (time, origin) = (operands[own].clone(), operands[1 - own].clone());
        (ties_exactly && !key.descending && join.are_opposite(&operands) && !join.statistics.can_fail(&origin))
            .then(|| order(Best::Nearest, time, Some(origin)))
    }
}

impl Order {
    /// Whether the condition is that the distance which orders is not NULL, as in DuckDB's `NEAREST` join.
    pub fn is_distance_known(&self, condition: &Scalar) -> bool {
        self.best == Best::Nearest && condition.op == Op::IsNotNull && condition.arguments[0] == self.key
    }

    /// Whether an index by this `time` is in our order, with the same ties.
    pub fn is_along(&self, time: &Scalar) -> bool {
        *time == self.time
            || self.best != Best::Nearest && inequality::is_ordered(time.ty) && *same_order(time) == self.time
    }
}

/// The value under any narrowing or widening, which changes neither its order nor its ties.
fn same_order(scalar: &Scalar) -> &Scalar {
    match (&scalar.op, scalar.arguments.first()) {
        (Op::Narrow | Op::Widen, Some(value)) => same_order(value),
        (Op::Cast { or_null: false }, Some(value)) if value.ty.is_integer() && scalar.ty.is_integer() => {
            same_order(value)
        }
        _ => scalar,
    }
}

/// Rewrites `scalars` over the input of the projections from `id` down, and returns that input.
fn through_projections(plan: &LogicalPlan, id: OperatorId, scalars: &mut [&mut Scalar]) -> Option<OperatorId> {
    let Kind::Projection(expressions) = &plan[id].kind else { return Some(id) };
    for scalar in scalars.iter_mut() {
        **scalar = scalar.rewrite(&|node| match node.as_column().filter(|&column| plan[id].makes(column)) {
            Some(column) => expressions[column.index].clone(),
            None => node,
        });
        if scalar.size() > MOST_EXPRESSION_NODES {
            return None;
        }
        **scalar = scalar.rewrite(&compression::cancel);
    }
    let is_stable = !expressions.iter().any(Scalar::is_volatile);
    through_projections(plan, plan[id].children[0], scalars).filter(|_| is_stable)
}

/// For an aggregate that picks the best rows: which argument orders them, and whether the greatest is best. Plain `arg_max`
/// is none of these, because it passes over a row whose value is NULL.
pub fn picking(aggregate: &str) -> Option<(usize, bool)> {
    match aggregate {
        "min" => Some((0, false)),
        "max" => Some((0, true)),
        "arg_min_null" | "arg_min_nulls_last" => Some((1, false)),
        "arg_max_null" | "arg_max_nulls_last" => Some((1, true)),
        _ => None,
    }
}

/// The order by which an aggregate picks its rows, and how many it does.
fn picks(call: &AggregateCall) -> Option<(SortKey, i64)> {
    let (place, descending) = picking(&call.name)?;
    let rows = match call.arguments.get(place + 1..)? {
        [] => 1,
        [rows] => integer(rows)?,
        _ => return None,
    };
    let key = SortKey { value: call.arguments[place].clone(), descending, nulls_first: false };
    (call.filter.is_none() && !call.has_modifiers).then_some((key, rows))
}

fn integer(scalar: &Scalar) -> Option<i64> {
    if let Op::Constant(Constant::Integer(value)) = scalar.op { Some(value) } else { None }
}

/// The greatest rank that passes a condition, if it limits the rank.
fn greatest_rank(condition: &Scalar, is_rank: impl Fn(&Scalar) -> bool) -> Option<i64> {
    // A narrowed rank is another number.
    let is_rank =
        |scalar: &Scalar| is_rank(scalar) && !scalar.any(&mut |node| matches!(node.op, Op::Narrow | Op::Widen));
    let (&Op::Compare(comparison), [a, b]) = (&condition.op, &condition.arguments[..]) else { return None };
    match comparison {
        Comparison::Equal | Comparison::LessOrEqual if is_rank(a) => integer(b),
        Comparison::Equal | Comparison::GreaterOrEqual if is_rank(b) => integer(a),
        Comparison::Less if is_rank(a) => integer(b).map(|limit| limit - 1),
        Comparison::Greater if is_rank(b) => integer(a).map(|limit| limit - 1),
        _ => None,
    }
}
