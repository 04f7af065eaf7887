//! Splits a sum or a difference of several leaves into one addend for each. The greatest sum over all pairs of rows is
//! then the sum of the greatest addends.

use super::polynomial::Leaves;
use super::{Constant, Op, Scalar};

/// Expressions of the argument's own type, and of one leaf each, that add up to exactly the argument.
pub fn split(argument: &Scalar, leaves: &impl Leaves) -> Option<Vec<Scalar>> {
    let mut operands = Vec::new();
    let adds_exactly = collect_operands(argument, leaves, &mut operands);
    // A single sum of floats is rounded once, which keeps its order.
    let rounds_once = || {
        argument.ty.is_double()
            && matches!(argument.function_name(), Some("+" | "-"))
            && argument.arguments.iter().all(|operand| !leaves.are_spanned_by(operand))
            && leaves.magnitude(argument).is_finite()
    };
    if !adds_exactly {
        operands = rounds_once().then(|| argument.arguments.clone())?;
    }
    if leaves.can_fail(argument) || argument.is_volatile() {
        return None;
    }
    let mut owners: Vec<&Scalar> = Vec::new();
    let same_leaf =
        |a: &Scalar, b: &Scalar| !leaves.are_spanned_by(&Scalar::condition(Op::And, vec![a.clone(), b.clone()]));
    for operand in operands.iter().filter(|operand| !operand.columns().is_empty()) {
        if !owners.iter().any(|owner| same_leaf(owner, operand)) {
            owners.push(operand);
        }
    }
    // A constant goes with the first leaf.
    let owner_of = |operand: &Scalar| owners.iter().position(|owner| same_leaf(owner, operand));
    let addend = |owner| keep_only(argument, leaves, &|operand| owner_of(operand) == Some(owner));
    Some((0..owners.len()).map(addend).collect())
}

/// Finds the largest parts that read one leaf, and returns whether all above them is exact addition within one word.
fn collect_operands(scalar: &Scalar, leaves: &impl Leaves, operands: &mut Vec<Scalar>) -> bool {
    if !leaves.are_spanned_by(scalar) {
        operands.push(scalar.clone());
        return scalar.ty.is_exact();
    }
    let adds = match scalar.op {
        Op::Cast { or_null } => !or_null && scalar.arguments[0].ty.cast_factor(scalar.ty).is_some(),
        _ => matches!(scalar.function_name(), Some("+" | "-")),
    };
    adds && scalar.ty.is_exact()
        && scalar.ty.kind.is_signed()
        && scalar.ty.kind.words() == 1
        && scalar.arguments.iter().all(|argument| collect_operands(argument, leaves, operands))
}

/// `scalar` with zero for each operand that is not `kept`.
fn keep_only(scalar: &Scalar, leaves: &impl Leaves, kept: &impl Fn(&Scalar) -> bool) -> Scalar {
    if leaves.are_spanned_by(scalar) {
        scalar.with_arguments(scalar.arguments.iter().map(|argument| keep_only(argument, leaves, kept)).collect())
    } else if kept(scalar) {
        scalar.clone()
    } else {
        Scalar::constant(Constant::Integer(0), scalar.ty)
    }
}
