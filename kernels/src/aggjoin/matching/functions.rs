//! The SQL aggregates that AGGJOIN computes, and the types for which it does.

use crate::aggjoin::query::{Function, Regression, Spread};
use crate::column::Kind;
use crate::expression::{Class, Type};
use crate::logical::{AggregateCall, LogicalPlan};

/// How an aggregate's arguments become those of the kernels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Count,
    /// The argument may be split among leaves.
    Sum(Function),
    /// A sum divided by a count.
    Average(Function),
    /// The least or the greatest value.
    Extreme(Function),
    /// The first argument of the row whose second is least or greatest.
    Pick {
        function: Function,
        keeps_null: bool,
    },
    /// The argument of any one row.
    Any {
        keeps_null: bool,
    },
    /// A function of one argument of one leaf.
    OfOneLeaf(Function),
    /// These three take `y` and `x`, and count the rows that have both. The last two measure the argument at this place.
    OfPairs(Regression),
    AverageInPairs(usize),
    SquaresInPairs(usize),
}

/// Whether AGGJOIN has this aggregate, wherever its arguments come from.
pub fn is_supported(call: &AggregateCall) -> bool {
    classify(call).is_some()
}

pub fn classify(call: &AggregateCall) -> Option<Form> {
    let types: Vec<Type> = call.arguments.iter().map(|argument| argument.ty).collect();
    // The type of a call that gives its state says nothing of its result. `states` checks each field instead.
    let returns = |holds: bool| holds || call.state.is_some();
    let unchanged = |ty: Type| returns(ty == call.ty) && ty.round_trips;
    let pick = |function| Form::Pick { function, keeps_null: call.name.ends_with("_null") };
    let spread = |spread| Form::OfOneLeaf(Function::Spread(spread));
    let form = match (call.name.as_str(), &types[..]) {
        ("count" | "count_star", [] | [_]) => Form::Count,
        ("sum" | "sum_no_overflow" | "count_if" | "countif", &[ty])
            if ty.is_double() || returns(call.ty.kind == Kind::I128) =>
        {
            Form::Sum(sum_of(ty)?)
        }
        ("avg" | "mean", &[ty]) if returns(call.ty.is_double()) => Form::Average(sum_of(ty)?),
        ("min" | "bool_and", &[ty]) if unchanged(ty) => Form::Extreme(Function::Min),
        ("max" | "bool_or", &[ty]) if unchanged(ty) => Form::Extreme(Function::Max),
        ("arg_min" | "argmin" | "min_by" | "arg_min_null", &[ty, by]) if unchanged(ty) && by.is_key => {
            pick(Function::ArgMin)
        }
        ("arg_max" | "argmax" | "max_by" | "arg_max_null", &[ty, by]) if unchanged(ty) && by.is_key => {
            pick(Function::ArgMax)
        }
        ("first" | "arbitrary" | "last", &[ty]) if unchanged(ty) => Form::Any { keeps_null: true },
        ("any_value", &[ty]) if unchanged(ty) => Form::Any { keeps_null: false },
        ("bit_and", &[ty]) if unchanged(ty) && ty.is_integer() => Form::OfOneLeaf(Function::BitAnd),
        ("bit_or", &[ty]) if unchanged(ty) && ty.is_integer() => Form::OfOneLeaf(Function::BitOr),
        ("bit_xor", &[ty]) if unchanged(ty) && ty.is_integer() => Form::OfOneLeaf(Function::BitXor),
        ("var_samp" | "variance", [ty]) if ty.is_double() => spread(Spread::VarSamp),
        ("var_pop", [ty]) if ty.is_double() => spread(Spread::VarPop),
        ("stddev_samp" | "stddev", [ty]) if ty.is_double() => spread(Spread::StddevSamp),
        ("stddev_pop", [ty]) if ty.is_double() => spread(Spread::StddevPop),
        ("sem", [ty]) if ty.is_double() => spread(Spread::StandardError),
        ("regr_count", _) if !returns(call.ty.kind == Kind::U32) => return None,
        (name, [y, x]) if y.is_double() && x.is_double() => of_pairs(name)?,
        _ => return None,
    };
    (call.is_built_in && !call.has_modifiers).then_some(form)
}

fn of_pairs(name: &str) -> Option<Form> {
    Some(match name {
        "corr" => Form::OfPairs(Regression::Corr),
        "covar_pop" => Form::OfPairs(Regression::CovarPop),
        "covar_samp" => Form::OfPairs(Regression::CovarSamp),
        "regr_count" => Form::OfPairs(Regression::Count),
        "regr_intercept" => Form::OfPairs(Regression::Intercept),
        "regr_r2" => Form::OfPairs(Regression::R2),
        "regr_slope" => Form::OfPairs(Regression::Slope),
        "regr_sxy" => Form::OfPairs(Regression::Sxy),
        "regr_avgy" => Form::AverageInPairs(0),
        "regr_avgx" => Form::AverageInPairs(1),
        "regr_syy" => Form::SquaresInPairs(0),
        "regr_sxx" => Form::SquaresInPairs(1),
        _ => return None,
    })
}

fn sum_of(ty: Type) -> Option<Function> {
    if ty.is_double() {
        return Some(Function::FloatSum);
    }
    ((ty.is_exact() || ty.class == Class::Boolean) && ty.kind != Kind::U128).then_some(Function::IntegerSum)
}

/// Why AGGJOIN does not have this aggregate.
pub fn why_unsupported(call: &AggregateCall) -> String {
    if !call.is_built_in {
        format!("{call} is not DuckDB's own function of that name")
    } else if call.has_modifiers {
        format!("{call} has an ORDER BY or a volatile argument")
    } else {
        format!("{call} is not among the aggregates that can be fused, or not for this type")
    }
}

/// AGGJOIN gives `first`, `last` and `any_value` all the same row, and any one. The error says why that will not do.
pub fn check_any_row_will_do(plan: &LogicalPlan, calls: &[AggregateCall]) -> Result<(), String> {
    let picks: Vec<_> = calls.iter().filter(|call| matches!(classify(call), Some(Form::Any { .. }))).collect();
    let sorts = plan.operators.iter().any(|operator| matches!(operator.name.as_str(), "ORDER_BY" | "TOP_N"));
    let lasts = picks.iter().filter(|call| call.name == "last").count();
    match picks.first() {
        Some(call) if sorts => Err(format!("{call} may be meant to follow the ORDER BY below it; give it its own")),
        Some(_) if lasts > 0 && lasts < picks.len() => Err("last() needs another row than first() does".to_owned()),
        _ => Ok(()),
    }
}
