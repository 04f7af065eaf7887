//! The SQL aggregates that AGGJOIN computes, and the types for which it does.

use crate::aggjoin::query::{Function, Spread};
use crate::column::Kind;
use crate::expression::{Class, Type};
use crate::logical::AggregateCall;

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
    /// A function of one argument of one leaf.
    OfOneLeaf(Function),
}

/// Whether AGGJOIN has this aggregate, wherever its arguments come from.
pub fn is_supported(call: &AggregateCall) -> bool {
    classify(call).is_some()
}

pub fn classify(call: &AggregateCall) -> Option<Form> {
    let types: Vec<Type> = call.arguments.iter().map(|argument| argument.ty).collect();
    let unchanged = |ty: Type| ty == call.ty && ty.round_trips;
    let pick = |function| Form::Pick { function, keeps_null: call.name.ends_with("_null") };
    let spread = |spread| Form::OfOneLeaf(Function::Spread(spread));
    let form = match (call.name.as_str(), &types[..]) {
        ("count" | "count_star", [] | [_]) => Form::Count,
        ("sum" | "sum_no_overflow" | "count_if" | "countif", &[ty]) if ty.is_double() || call.ty.kind == Kind::I128 => {
            Form::Sum(sum_of(ty)?)
        }
        ("avg" | "mean", &[ty]) if call.ty.is_double() => Form::Average(sum_of(ty)?),
        ("min" | "bool_and", &[ty]) if unchanged(ty) => Form::Extreme(Function::Min),
        ("max" | "bool_or", &[ty]) if unchanged(ty) => Form::Extreme(Function::Max),
        ("arg_min" | "argmin" | "min_by" | "arg_min_null", &[ty, by]) if unchanged(ty) && by.is_key => {
            pick(Function::ArgMin)
        }
        ("arg_max" | "argmax" | "max_by" | "arg_max_null", &[ty, by]) if unchanged(ty) && by.is_key => {
            pick(Function::ArgMax)
        }
        ("bit_and", &[ty]) if unchanged(ty) && ty.is_integer() => Form::OfOneLeaf(Function::BitAnd),
        ("bit_or", &[ty]) if unchanged(ty) && ty.is_integer() => Form::OfOneLeaf(Function::BitOr),
        ("bit_xor", &[ty]) if unchanged(ty) && ty.is_integer() => Form::OfOneLeaf(Function::BitXor),
        ("var_samp" | "variance", [ty]) if ty.is_double() => spread(Spread::VarSamp),
        ("var_pop", [ty]) if ty.is_double() => spread(Spread::VarPop),
        ("stddev_samp" | "stddev", [ty]) if ty.is_double() => spread(Spread::StddevSamp),
        ("stddev_pop", [ty]) if ty.is_double() => spread(Spread::StddevPop),
        ("sem", [ty]) if ty.is_double() => spread(Spread::StandardError),
        _ => return None,
    };
    (!call.has_modifiers).then_some(form)
}

fn sum_of(ty: Type) -> Option<Function> {
    if ty.is_double() {
        return Some(Function::FloatSum);
    }
    ((ty.is_exact() || ty.class == Class::Boolean) && ty.kind != Kind::U128).then_some(Function::IntegerSum)
}
