//! A naive evaluator of integer expressions, with SQL's NULLs and its errors on overflow.

use merganser_kernels::expression::{ColumnId, Comparison, Constant, Op, Scalar};

#[derive(Debug, PartialEq)]
pub struct Overflow;

/// A boolean is 0 or 1, and `None` is NULL.
pub type Value = Option<i128>;

pub fn evaluate(scalar: &Scalar, row: &impl Fn(ColumnId) -> Value) -> Result<Value, Overflow> {
    if scalar.op == Op::Case {
        for arm in scalar.arguments.chunks(2) {
            if arm.len() == 1 || evaluate(&arm[0], row)? == Some(1) {
                return evaluate(&arm[arm.len() - 1], row);
            }
        }
    }
    let values: Vec<Value> =
        scalar.arguments.iter().map(|argument| evaluate(argument, row)).collect::<Result<_, _>>()?;
    let value = match (&scalar.op, scalar.function_name(), &values[..]) {
        (&Op::Column(column), ..) => row(column),
        (&Op::Constant(Constant::Integer(value)), ..) => Some(value.into()),
        (&Op::Constant(Constant::Boolean(value)), ..) => Some(value.into()),
        (Op::Compare(Comparison::Distinct), _, [a, b]) => Some((a != b).into()),
        (Op::IsNotNull, _, [a]) => Some(a.is_some().into()),
        (Op::Coalesce, ..) => values.iter().flatten().next().copied(),
        (Op::Constant(Constant::Null), ..) => None,
        _ if values.contains(&None) => None,
        (Op::Cast { .. }, _, &[a]) => a,
        (Op::Compare(Comparison::Less), _, [a, b]) => Some((a < b).into()),
        (Op::Compare(Comparison::GreaterOrEqual), _, [a, b]) => Some((a >= b).into()),
        (_, Some("-"), &[Some(a)]) => Some(-a),
        (_, Some("abs"), &[Some(a)]) => Some(a.abs()),
        (_, Some("+"), &[Some(a), Some(b)]) => Some(a + b),
        (_, Some("-"), &[Some(a), Some(b)]) => Some(a - b),
        (_, Some("*"), &[Some(a), Some(b)]) => Some(a * b),
        (_, Some("%"), &[Some(a), Some(b)]) => Some(a.checked_rem(b).ok_or(Overflow)?),
        _ => panic!("the evaluator lacks {scalar:?}"),
    };
    match (value, scalar.ty.range_in_one_word()) {
        (Some(value), Some((low, high))) if value < low.into() || value > high.into() => Err(Overflow),
        _ => Ok(value),
    }
}
