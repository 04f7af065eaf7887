//! DuckDB narrows columns before an aggregate or a join and widens them afterwards ("compressed materialization").
//! AGGJOIN builds no rows, so it gains nothing from that, and the narrowing holds only for rows that join.

use super::{Op, Scalar};

/// The value that `scalar` narrows, if that is what it does.
pub fn narrowed(scalar: &Scalar) -> Option<&Scalar> {
    (scalar.op == Op::Narrow).then(|| &scalar.arguments[0])
}

/// Integers are narrowed around a least value, which is the second argument.
fn same_offset(a: &Scalar, b: &Scalar) -> bool {
    a.arguments[1..] == b.arguments[1..]
}

/// The original value if `scalar` widens a narrowed one, and otherwise `scalar`.
pub fn cancel(scalar: Scalar) -> Scalar {
    if scalar.op == Op::Widen
        && let Some(original) = narrowed(&scalar.arguments[0])
        && original.ty == scalar.ty
        && same_offset(&scalar, &scalar.arguments[0])
    {
        return original.clone();
    }
    scalar
}

/// The two sides of an equality without the narrowings that both have.
pub fn cancel_in_equality(left: &Scalar, right: &Scalar) -> (Scalar, Scalar) {
    match (narrowed(left), narrowed(right)) {
        (Some(a), Some(b)) if a.ty == b.ty && same_offset(left, right) => cancel_in_equality(a, b),
        _ => (left.clone(), right.clone()),
    }
}

/// Whether `scalar` is a column, perhaps narrowed or widened.
pub fn is_renaming(scalar: &Scalar) -> bool {
    match scalar.op {
        Op::Narrow | Op::Widen => is_renaming(&scalar.arguments[0]),
        _ => scalar.as_column().is_some(),
    }
}
