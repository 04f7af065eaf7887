//! Which aggregates can be computed together. A *task* is those that share a value to count the rows by, and conditions
//! to add to the join.

use super::spine;
use crate::aggjoin::matching::functions::{Form, classify, why_unsupported};
use crate::aggjoin::matching::{Aggregation, Options};
use crate::expression::{Class, Comparison, Constant, Op, Scalar, Type, inequality};
use crate::logical::statistics::Statistics;
use crate::logical::{AggregateCall, LogicalPlan, OperatorId};

/// How one aggregate comes from the rows of the parts. All but the first read a value, and the rows that have it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Merge {
    /// It reads one column of unfinished states.
    States,
    /// The aggregate itself, which does not care how often a value comes.
    Once,
    /// `quantile_disc`.
    Discrete,
    /// `quantile_cont`.
    Continuous,
    /// `mad`.
    Deviation,
}

impl Merge {
    /// Whether the host's own aggregate would keep the value of every joined row.
    pub fn gathers_values(self) -> bool {
        matches!(self, Self::Discrete | Self::Continuous | Self::Deviation)
    }
}

#[derive(Default)]
pub struct Task {
    /// One more group.
    pub value: Option<Scalar>,
    /// Each reads both sides of a join.
    pub conditions: Vec<Scalar>,
    /// Each has the number of the aggregate to which it gives a state or a weight.
    pub calls: Vec<(usize, AggregateCall)>,
}

/// The merge of an aggregate that needs every value of its argument.
fn of_values(call: &AggregateCall) -> Option<Merge> {
    let (value, fractions) = call.arguments.split_first()?;
    let ty = value.ty;
    let is_constant =
        fractions.iter().all(|fraction| matches!(fraction.op, Op::Constant(known) if known != Constant::Null));
    let is_word = ty.kind.words() == 1 && ty.class != Class::Other;
    let is_time = matches!(ty.class, Class::Date | Class::Timestamp | Class::ZonedTimestamp);
    let merge = match (call.name.as_str(), fractions.len()) {
        ("approx_count_distinct", 0) if ty.round_trips => Merge::Once,
        ("quantile_disc" | "quantile" | "approx_quantile", 1) if is_word => Merge::Discrete,
        // The median of an integer with a type of its own is discrete.
        ("median", 0) if ty.is_integer() && !call.ty.is_double() => return None,
        ("median", 0) | ("quantile_cont", 1) if is_word && (ty.is_numeric() || is_time) => Merge::Continuous,
        ("mad", 0) if is_word && ty.is_numeric() && call.ty == ty => Merge::Deviation,
        _ => return None,
    };
    (call.is_built_in && !call.has_modifiers && call.state.is_none() && is_constant).then_some(merge)
}

pub fn needs_own_part(plan: &LogicalPlan, input: OperatorId, call: &AggregateCall) -> bool {
    of_values(call).is_some() || shares(plan, input, call).iter().any(|(conditions, _)| !conditions.is_empty())
}

/// The tasks, and each aggregate's merge.
pub fn list(
    plan: &LogicalPlan,
    aggregation: &Aggregation,
    exports: &[Option<AggregateCall>],
    options: Options,
) -> Result<(Vec<Task>, Vec<Merge>), String> {
    let mut statistics = Statistics::new(plan, options.trust_statistics);
    statistics.add_leaf(aggregation.input, false);
    let merges: Vec<Merge> =
        aggregation.aggregates.iter().map(|call| of_values(call).unwrap_or(Merge::States)).collect();
    let mut tasks: Vec<Task> = Vec::new();
    // The tasks with values come first, so that the other aggregates can join the one with the fewest.
    let mut order: Vec<usize> = (0..merges.len()).collect();
    let value_of = |index: usize| (merges[index] != Merge::States).then(|| &aggregation.aggregates[index].arguments[0]);
    let values =
        |index| value_of(index).map_or(f64::INFINITY, |value| statistics.facts(value).distinct.unwrap_or(f64::MAX));
    order.sort_by(|&a, &b| values(a).total_cmp(&values(b)));
    for index in order {
        let (whole, value) = (&aggregation.aggregates[index], value_of(index));
        let call = match (value, &exports[index]) {
            (Some(_), _) => {
                AggregateCall { name: "count_star".into(), ty: Type::BIGINT, arguments: Vec::new(), ..whole.clone() }
            }
            (None, Some(export)) => export.clone(),
            (None, None) => return Err(why_unsupported(whole)),
        };
        for (conditions, call) in shares(plan, aggregation.input, &call) {
            // The host computes an argument also for the rows that its FILTER drops.
            if !conditions.is_empty() && whole.arguments.iter().any(|argument| statistics.can_fail(argument)) {
                return Err(format!("{whole} compares two tables, and its argument can fail"));
            }
            let fits = |task: &Task| task.conditions == conditions && (value.is_none() || task.value.as_ref() == value);
            let place = tasks.iter().position(fits).unwrap_or_else(|| {
                tasks.push(Task { value: value.cloned(), conditions, calls: Vec::new() });
                tasks.len() - 1
            });
            tasks[place].calls.push((index, call));
        }
    }
    // A group exists even if none of its rows meets a condition.
    if !aggregation.groups.is_empty() && tasks.iter().all(|task| !task.conditions.is_empty()) {
        tasks.push(Task::default());
    }
    Ok((tasks, merges))
}

/// Calls whose states merge to that of `call`, each with the conditions on two sides of a join that its rows must meet.
fn shares(plan: &LogicalPlan, input: OperatorId, call: &AggregateCall) -> Vec<(Vec<Scalar>, AggregateCall)> {
    let conjuncts = |condition: &Scalar| {
        let whole = spine::at_source(plan, input, condition).unwrap_or_else(|| condition.clone());
        inequality::conjuncts(&whole)
    };
    let spans = |condition: &Scalar| spine::spanned_join(plan, plan.source(input), condition).is_some();
    let share = |argument: Option<&Scalar>, more: Vec<Scalar>| {
        let (spanning, own): (Vec<_>, _) = call.filter.iter().flat_map(conjuncts).chain(more).partition(spans);
        let arguments = argument.map_or_else(|| call.arguments.clone(), |argument| vec![argument.clone()]);
        (spanning, AggregateCall { arguments, filter: Scalar::connect(Op::And, own), ..call.clone() })
    };
    let argument = match (classify(call), &call.arguments[..]) {
        (Some(Form::Count | Form::Sum(_) | Form::Average(_) | Form::Extreme(_)), [argument]) => {
            spine::at_source(plan, input, argument)
        }
        _ => None,
    };
    let is_sum = matches!(classify(call), Some(Form::Sum(_)));
    if let Some((condition, value, other, other_rows)) = argument.as_ref().and_then(as_choice)
        && conjuncts(&condition).iter().any(spans)
    {
        let chosen = share(Some(&value), conjuncts(&condition));
        match other.op {
            Op::Constant(Constant::Null) => return vec![chosen],
            // Zeros change a sum only by keeping it from being NULL. Those of the chosen rows must not.
            Op::Constant(Constant::Integer(0) | Constant::Number(0.0) | Constant::Boolean(false))
                if is_sum && matches!(value.op, Op::Constant(known) if known != Constant::Null) =>
            {
                let zeros = share(Some(&other), other_rows);
                if zeros.0 != chosen.0 {
                    return vec![chosen, zeros];
                }
            }
            _ => {}
        }
    }
    vec![share(None, Vec::new())]
}

/// An argument as a condition, its value where that is true, its value elsewhere, and the conditions without which it
/// is NULL even so.
fn as_choice(argument: &Scalar) -> Option<(Scalar, Scalar, Scalar, Vec<Scalar>)> {
    match (&argument.op, &argument.arguments[..]) {
        (Op::Case, [condition, value, other]) => Some((condition.clone(), value.clone(), other.clone(), Vec::new())),
        (Op::Compare(Comparison::Distinct | Comparison::NotDistinct), _) => None,
        (Op::Compare(_), operands) if operands[0].ty.class != Class::Other => {
            let [yes, no] = [true, false].map(|value| Scalar::constant(Constant::Boolean(value), argument.ty));
            Some((argument.clone(), yes, no, operands.iter().map(Scalar::is_not_null).collect()))
        }
        _ => None,
    }
}
