//! Value bounds and estimates for an expression, from those of its columns.

use super::{Class, ColumnId, Constant, Op, Scalar, Type, calendar};
use crate::column::Kind;

/// Magnitudes are rounded, so one is within a limit only if it is below this share of the limit.
const ROUNDING_MARGIN: f64 = 0.999;

/// Nanoseconds for one row: of a function on fixed-width values, of one on texts, and of one that parses its text.
const FIXED_WIDTH_COST: f64 = 1.0;
const TEXT_COST: f64 = 15.0;
const PARSING_COST: f64 = 200.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Facts {
    /// False is certain.
    pub nullable: bool,
    /// No value, as stored, is further from zero, and none is NaN. This is certain, and infinite if nothing is known.
    pub magnitude: f64,
    /// An estimate of the number of distinct values.
    pub distinct: Option<f64>,
    /// A guess that the values fill their range.
    pub dense: bool,
    /// A guess at the least and the greatest stored value, for dense integers.
    pub range: Option<(i64, i64)>,
    /// A guess at the same, rounded, for any numbers or times.
    pub span: Option<(f64, f64)>,
}

/// Gives the facts of a column of a type.
pub type ColumnFacts<'a> = &'a dyn Fn(ColumnId, Type) -> Facts;

/// Whether a value of this magnitude is certainly below `limit`.
pub fn is_within(magnitude: f64, limit: f64) -> bool {
    magnitude < ROUNDING_MARGIN * limit
}

/// The magnitude of a number of this type, where NaN counts as infinite.
pub fn magnitude_of(value: f64, ty: Type) -> f64 {
    if value.is_nan() { f64::INFINITY } else { ty.stored(value).abs() }
}

impl Facts {
    pub const UNKNOWN: Self =
        Self { nullable: true, magnitude: f64::INFINITY, distinct: None, dense: false, range: None, span: None };

    pub fn of(scalar: &Scalar, columns: ColumnFacts) -> Self {
        let mut facts = Self::before_overflow(scalar, columns);
        facts.magnitude = facts.magnitude.min(scalar.ty.magnitude());
        // An exact type raises an error where it overflows, but a FLOAT becomes infinite long before an f64 does.
        if scalar.ty.kind == Kind::F32 && !is_within(facts.magnitude, f32::MAX.into()) {
            facts.magnitude = f64::INFINITY;
        }
        if scalar.ty.class == Class::Boolean && facts.distinct != Some(1.0) {
            (facts.distinct, facts.dense) = (Some(2.0), true);
        }
        facts
    }

    /// The facts of the value that the top node computes, as if its type could hold any.
    pub fn before_overflow(scalar: &Scalar, columns: ColumnFacts) -> Self {
        let arguments = || scalar.arguments.iter().map(|argument| Self::of(argument, columns)).collect::<Vec<_>>();
        match &scalar.op {
            &Op::Column(column) => columns(column, scalar.ty),
            &Op::Constant(value) => Self::of_constant(value, scalar.ty),
            &Op::Cast { or_null } => {
                let (value, facts) = (&scalar.arguments[0], arguments()[0]);
                let of_date = calendar::of_date(value, facts).filter(|_| scalar.ty.class == Class::Date);
                of_date.unwrap_or_else(|| Self::of_cast(facts, value.ty, scalar.ty, or_null))
            }
            Op::Narrow | Op::Widen => Self { magnitude: f64::INFINITY, range: None, span: None, ..arguments()[0] },
            Op::Call(function) => Self::of_call(&function.name, scalar, &arguments()),
            Op::Compare(_) | Op::Between(_) => Self::of_any_function(&arguments()),
            Op::Case => {
                let values = scalar.arguments.chunks(2).map(|arm| &arm[arm.len() - 1]);
                let (nulls, values): (Vec<_>, Vec<_>) =
                    values.partition(|value| value.op == Op::Constant(Constant::Null));
                let either = |a: Self, b: Self| Self {
                    nullable: a.nullable || b.nullable,
                    magnitude: a.magnitude.max(b.magnitude),
                    distinct: a.distinct.zip(b.distinct).map(|(a, b)| a + b),
                    ..Self::UNKNOWN
                };
                let facts =
                    values.into_iter().map(|value| Self::of(value, columns)).reduce(either).unwrap_or(Self::UNKNOWN);
                Self { nullable: facts.nullable || !nulls.is_empty(), ..facts }
            }
            Op::Coalesce => arguments().into_iter().fold(Self { magnitude: 0.0, ..Self::UNKNOWN }, |a, b| Self {
                nullable: a.nullable && b.nullable,
                magnitude: a.magnitude.max(b.magnitude),
                distinct: a.distinct.into_iter().chain(b.distinct).reduce(f64::max),
                ..Self::UNKNOWN
            }),
            Op::Parameter | Op::In | Op::And | Op::Or | Op::Not | Op::IsNull | Op::IsNotNull | Op::Other => {
                Self::UNKNOWN
            }
        }
    }

    fn of_constant(value: Constant, ty: Type) -> Self {
        let magnitude = match value {
            Constant::Null => 0.0,
            Constant::Boolean(value) => value.into(),
            Constant::Integer(value) => (value as f64).abs(),
            Constant::Number(value) => magnitude_of(value, ty),
            Constant::Interval { .. } | Constant::Other => f64::INFINITY,
        };
        Self { nullable: value == Constant::Null, magnitude, distinct: Some(1.0), dense: true, ..Self::UNKNOWN }
    }

    fn of_any_function(arguments: &[Self]) -> Self {
        Self { distinct: arguments.iter().map(|argument| argument.distinct).product(), ..Self::UNKNOWN }
    }

    fn of_cast(value: Self, from: Type, to: Type, or_null: bool) -> Self {
        let nullable = value.nullable || or_null;
        let converted = Self::of_any_function(&[value]);
        match from.cast_factor(to) {
            Some(1) if to.kind.words() == 1 => Self { nullable, ..value },
            Some(factor) => Self { nullable, magnitude: value.magnitude * factor as f64, ..converted },
            None if from.is_numeric() && to.is_double() => Self { nullable, magnitude: value.magnitude, ..converted },
            None => converted,
        }
    }

    fn of_call(name: &str, call: &Scalar, arguments: &[Self]) -> Self {
        let facts = Self::of_any_function(arguments);
        if let Some(period) = calendar::of_call(name, call, arguments) {
            return period;
        }
        let is_arithmetic = call.ty.is_numeric() && call.arguments.iter().all(|argument| argument.ty.is_numeric());
        let (&[a, b], true) = (arguments, is_arithmetic) else {
            return facts;
        };
        let nullable = a.nullable || b.nullable;
        let by_one_integer = call.ty.is_integer() && b.distinct == Some(1.0);
        match name {
            "+" | "-" => {
                let dense = call.ty.is_integer() && a.dense && b.dense;
                Self { nullable, magnitude: a.magnitude + b.magnitude, dense, ..facts }
            }
            // `min` turns the NaN of zero times infinity into infinity.
            "*" => Self { nullable, magnitude: (a.magnitude * b.magnitude).min(f64::INFINITY), ..facts },
            "%" if by_one_integer => {
                let distinct = (b.magnitude > 0.0).then_some(b.magnitude);
                Self { magnitude: b.magnitude, distinct, dense: true, ..facts }
            }
            "//" if by_one_integer && a.dense => {
                let distinct = a.distinct.map(|distinct| (distinct / b.magnitude.max(1.0)).ceil());
                Self { distinct, dense: true, ..facts }
            }
            "/" if matches!(call.arguments[1].op, Op::Constant(_))
                && call.ty.is_double()
                && b.magnitude.is_normal() =>
            {
                Self { magnitude: a.magnitude / b.magnitude, ..facts }
            }
            _ => facts,
        }
    }
}

/// Roughly the nanoseconds that it takes to compute `scalar` for one row, beyond reading its columns.
pub fn cost(scalar: &Scalar) -> f64 {
    let parses = |name: &str| ["regexp_", "json", "->"].iter().any(|prefix| name.starts_with(prefix));
    let has_text = scalar.arguments.iter().chain([scalar]).any(|value| value.ty.kind == Kind::Text);
    let own = match &scalar.op {
        Op::Call(function) if parses(&function.name) => PARSING_COST,
        Op::Call(_) | Op::Cast { .. } | Op::Compare(_) | Op::Between(_) | Op::Narrow | Op::Widen => {
            if has_text {
                TEXT_COST
            } else {
                FIXED_WIDTH_COST
            }
        }
        _ => 0.0,
    };
    own + scalar.arguments.iter().map(cost).sum::<f64>()
}
