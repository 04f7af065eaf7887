//! From the planners' expressions to recipes for DuckDB's.

use merganser_kernels::expression::{Constant, Op, Scalar, Type};

use super::ffi::{ScalarRecipe, TypeRecipe};
use super::read::COMPARISONS;

pub fn ty(ty: Type) -> TypeRecipe {
    let name = match ty {
        Type { origin: Some(number), .. } => return TypeRecipe { number, name: String::new() },
        Type::BOOLEAN => "BOOLEAN",
        Type::UINTEGER => "UINTEGER",
        Type::BIGINT => "BIGINT",
        Type::HUGEINT => "HUGEINT",
        Type::DOUBLE => "DOUBLE",
        _ => panic!("no planner makes the type {ty:?}"),
    };
    TypeRecipe { number: 0, name: name.to_owned() }
}

pub fn scalars(scalars: &[Scalar]) -> Vec<ScalarRecipe> {
    scalars.iter().map(scalar).collect()
}

pub fn scalar(scalar: &Scalar) -> ScalarRecipe {
    let mut recipe =
        ScalarRecipe { result: ty(scalar.ty), arguments: scalars(&scalar.arguments), ..Default::default() };
    if let Some(origin) = &scalar.origin {
        return ScalarRecipe { origin: origin.number, ..recipe };
    }
    let operation = match scalar.op {
        Op::Column(column) => {
            recipe.index = column.index;
            "BOUND_REF"
        }
        Op::Constant(value) => {
            recipe.text = text(value);
            "VALUE_CONSTANT"
        }
        Op::Compare(comparison) => COMPARISONS.iter().find(|(_, known)| *known == comparison).expect("all are named").0,
        Op::And => "CONJUNCTION_AND",
        Op::Or => "CONJUNCTION_OR",
        Op::IsNull => "OPERATOR_IS_NULL",
        Op::IsNotNull => "OPERATOR_IS_NOT_NULL",
        Op::Coalesce => "OPERATOR_COALESCE",
        _ => panic!("no planner makes the expression {scalar}"),
    };
    ScalarRecipe { operation: operation.to_owned(), ..recipe }
}

/// A text that DuckDB casts to the constant.
fn text(value: Constant) -> String {
    match value {
        Constant::Boolean(value) => value.to_string(),
        Constant::Integer(value) => value.to_string(),
        Constant::Number(value) => value.to_string(),
        Constant::Interval { months, days, micros } => format!("{months} months {days} days {micros} microseconds"),
        Constant::Null => String::new(),
        Constant::Other => panic!("no planner makes the constant {value:?}"),
    }
}
