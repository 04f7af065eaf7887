//! Reads a join's condition as inequalities that an ordered index can search for, however it is spelled.
//!
//! | Spelling | Read as |
//! |---|---|
//! | `a < b`, `a <> b`, and each half of a `BETWEEN` | itself |
//! | `a < b OR b IS NULL` | itself, with an open end |
//! | `a - b <= 5`, `abs(a - b) <= 5` | `a - 5 <= b`, and for `abs` also `b - 5 <= a` |
//! | the same of floats, of zoned timestamps, in `epoch` or by `date_diff` | a wider band, within which the condition is still tested |

use super::facts::{ColumnFacts, Facts, is_within};
use super::units::{DAY, SECOND, unit_length};
use super::{Class, Comparison, Constant, Op, Scalar, Type, compression};
use crate::column::Kind;
use crate::ordered::{Gap, Inequality};

const DAYS_IN_MONTH: i128 = 30;
/// A limit beyond this is not used. Below it, neither a sum of steps nor a float's widening can overflow.
const MOST_STEPS: i64 = 1 << 60;
const MOST_DISTANCE: f64 = 1e30;
/// Up to this, a decimal constant survives its rounding to an `f64`.
const EXACT_MAGNITUDE: f64 = 1e15;

/// Every pair of rows that meets the condition meets these inequalities.
pub struct Reading {
    pub inequalities: Vec<Inequality<Scalar>>,
    /// No other pair does.
    pub is_exact: bool,
}

/// The conditions that must all hold for `condition` to.
pub fn conjuncts(condition: &Scalar) -> Vec<Scalar> {
    match (&condition.op, &condition.arguments[..]) {
        _ if condition.is_volatile() => vec![condition.clone()],
        (Op::And, parts) => parts.iter().flat_map(conjuncts).collect(),
        (&Op::Between([lower, upper]), [value, low, high]) => {
            vec![value.compare(lower, low), value.compare(upper, high)]
        }
        _ => vec![condition.clone()],
    }
}

/// Whether the index sorts the values of this type as SQL does.
pub fn is_ordered(ty: Type) -> bool {
    ty.is_key && ty.kind != Kind::Text && ty.class != Class::Other
}

/// Whether neither the least nor the greatest time is a value of `scalar`, so that either can stand for NULL. For 64
/// bits it is enough that the least is none, as the times can be shifted.
pub fn leaves_room_for_null(scalar: &Scalar, columns: ColumnFacts) -> bool {
    match (scalar.ty.class, scalar.ty.kind) {
        (Class::Float | Class::Decimal { .. } | Class::Date | Class::Timestamp | Class::ZonedTimestamp, _) => true,
        (Class::Integer, Kind::I8 | Kind::I16 | Kind::I32) => true,
        (Class::Integer, Kind::I64 | Kind::I128) => {
            is_within(Facts::of(scalar, columns).magnitude, scalar.ty.magnitude())
        }
        _ => false,
    }
}

/// The caller checks that the two values of each inequality come from opposite sides.
pub fn read(condition: &Scalar, columns: ColumnFacts) -> Option<Reading> {
    match (&condition.op, &condition.arguments[..]) {
        _ if condition.is_volatile() => None,
        (&Op::Compare(comparison), [a, b]) => match (comparison, is_constant(a) || is_constant(b)) {
            (Comparison::NotEqual, false) => between(a, b, Gap::Unequal),
            (Comparison::Less | Comparison::LessOrEqual, _) => less(a, b, comparison == Comparison::Less, columns),
            (Comparison::Greater | Comparison::GreaterOrEqual, _) => {
                less(b, a, comparison == Comparison::Greater, columns)
            }
            _ => None,
        },
        (Op::Or, [a, b]) => with_open_end(a, b, columns).or_else(|| with_open_end(b, a, columns)),
        _ => None,
    }
}

fn is_constant(scalar: &Scalar) -> bool {
    matches!(scalar.op, Op::Constant(_))
}

fn inequality(lesser: &Scalar, greater: &Scalar, gap: Gap) -> Inequality<Scalar> {
    Inequality { values: [lesser.clone(), greater.clone()], gap, open: [false; 2] }
}

fn between(lesser: &Scalar, greater: &Scalar, gap: Gap) -> Option<Reading> {
    let (lesser, greater) = compression::cancel_in_equality(lesser, greater);
    match lesser.ty {
        ty if ty.kind != greater.ty.kind => None,
        ty if is_ordered(ty) => {
            Some(Reading { inequalities: vec![inequality(&lesser, &greater, gap)], is_exact: true })
        }
        // The index knows only how a string begins.
        ty if ty.class == Class::String && gap != Gap::Unequal => {
            Some(Reading { inequalities: vec![inequality(&lesser, &greater, Gap::Steps(0))], is_exact: false })
        }
        _ => None,
    }
}

fn with_open_end(comparison: &Scalar, is_null: &Scalar, columns: ColumnFacts) -> Option<Reading> {
    let (Op::Compare(_), Op::IsNull) = (&comparison.op, &is_null.op) else { return None };
    let mut reading = read(comparison, columns).filter(|_| !comparison.arguments.iter().any(is_constant))?;
    let only = reading.inequalities.first_mut().filter(|only| only.gap != Gap::Unequal)?;
    let end = only.values.iter().position(|value| is_null_with(value, &is_null.arguments[0]))?;
    only.open[end] = true;
    reading.is_exact &= leaves_room_for_null(&only.values[end], columns);
    Some(reading)
}

/// Whether `value` is NULL exactly where `tested` is.
fn is_null_with(value: &Scalar, tested: &Scalar) -> bool {
    let is_simple = |scalar: &Scalar| scalar.ty.class != Class::Other;
    let is_plain_cast = value.op == Op::Cast { or_null: false } && is_simple(value) && is_simple(&value.arguments[0]);
    value == tested || is_plain_cast && is_null_with(&value.arguments[0], tested)
}

fn less(lesser: &Scalar, greater: &Scalar, strict: bool, columns: ColumnFacts) -> Option<Reading> {
    let (measured, limit, is_upper) = match (&lesser.op, &greater.op) {
        (_, &Op::Constant(limit)) => (lesser, limit, true),
        (&Op::Constant(limit), _) => (greater, limit, false),
        _ => return between(lesser, greater, Gap::Steps(strict.into())),
    };
    let (is_absolute, difference) = Difference::within_abs(measured, columns)?;
    let (gap, is_exact) = difference.gap(limit, is_upper, strict)?;
    let [a, b] = &difference.operands;
    let inequalities = match (is_upper, is_absolute) {
        (true, true) => vec![inequality(a, b, gap), inequality(b, a, gap)],
        (true, false) => vec![inequality(a, b, gap)],
        (false, false) => vec![inequality(b, a, gap)],
        (false, true) => return None,
    };
    Some(Reading { inequalities, is_exact })
}

/// The first operand less the second.
pub struct Difference {
    pub operands: [Scalar; 2],
    pub measure: Measure,
}

/// How a difference follows the steps between its operands.
#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    /// It is their number, as a value of this type.
    Steps(Type),
    /// It is a float, rounded.
    Float,
    /// It is a float that counts seconds.
    Seconds,
    /// It counts the boundaries between units of so many steps.
    Units(i64),
}

impl Difference {
    /// Reads `a - b`, or `abs(a - b)` and then also gives true.
    pub fn within_abs(scalar: &Scalar, columns: ColumnFacts) -> Option<(bool, Self)> {
        match (uncast(scalar).function_name(), &uncast(scalar).arguments[..]) {
            (Some("abs" | "@"), [value]) => Some((true, Self::of(uncast(value), columns)?)),
            _ => Some((false, Self::of(uncast(scalar), columns)?)),
        }
    }

    fn of(scalar: &Scalar, columns: ColumnFacts) -> Option<Self> {
        let (a, b, measure) = match (scalar.function_name()?, &scalar.arguments[..]) {
            ("-" | "subtract", [a, b]) => match a.ty.class {
                Class::Float => (a, b, Measure::Float),
                Class::Integer | Class::Decimal { .. } if a.ty.scale() != scalar.ty.scale() => return None,
                Class::Integer | Class::Decimal { .. } => (a, b, Measure::Steps(scalar.ty)),
                Class::Date | Class::Timestamp | Class::ZonedTimestamp => (a, b, Measure::Steps(scalar.ty)),
                _ => return None,
            },
            ("epoch", [age]) if age.ty.class == Class::Interval && age.function_name() == Some("-") => {
                return Self::of(age, columns).map(|age| Self { measure: Measure::Seconds, ..age });
            }
            ("date_diff" | "datediff", [unit, b, a]) if is_constant(unit) => {
                let micros = unit_length(unit)?;
                // An infinite date makes it NULL.
                let is_finite = |date: &Scalar| is_within(Facts::of(date, columns).magnitude, i32::MAX.into());
                match a.ty.class {
                    Class::Date if micros == DAY && is_finite(a) && is_finite(b) => (a, b, Measure::Steps(scalar.ty)),
                    Class::Date if micros >= DAY => (a, b, Measure::Units(micros / DAY)),
                    Class::Timestamp | Class::ZonedTimestamp => (a, b, Measure::Units(micros)),
                    _ => return None,
                }
            }
            _ => return None,
        };
        let is_alike = (a.ty.class, a.ty.kind) == (b.ty.class, b.ty.kind);
        is_alike.then(|| Self { operands: [a.clone(), b.clone()], measure })
    }

    /// The gap of the inequality that a limit on the difference implies, and whether the two are the same condition.
    fn gap(&self, limit: Constant, is_upper: bool, strict: bool) -> Option<(Gap, bool)> {
        let is_zoned = self.operands[0].ty.class == Class::ZonedTimestamp;
        let (steps, slack) = match (self.measure, limit) {
            // NaN is above every limit, and lies at no one end of a band.
            (Measure::Float, Constant::Number(limit)) if is_upper && limit.abs() < MOST_DISTANCE => {
                return Some((Gap::Distance(-limit), false));
            }
            (Measure::Steps(_), Constant::Integer(limit)) => (i128::from(limit), 0),
            (Measure::Steps(ty), Constant::Number(limit))
                if ty.is_decimal() && ty.stored(limit).abs() < EXACT_MAGNITUDE =>
            {
                (ty.stored(limit).round() as i128, 0)
            }
            (Measure::Steps(_), Constant::Interval { months, days, micros })
                if months >= 0 && days >= 0 && micros >= 0 =>
            {
                ((i128::from(months) * DAYS_IN_MONTH + i128::from(days)) * i128::from(DAY) + i128::from(micros), 0)
            }
            (Measure::Seconds, Constant::Number(limit)) if limit.abs() < MOST_DISTANCE => {
                ((limit * SECOND as f64) as i128, SECOND)
            }
            (Measure::Units(unit), Constant::Integer(limit)) => (i128::from(limit) * i128::from(unit), unit),
            _ => return None,
        };
        let steps = i64::try_from(steps).ok().filter(|steps| steps.unsigned_abs() < MOST_STEPS as u64)?;
        // Zoned timestamps count calendar days and local hours, and a zone's offset has moved by as much as a day.
        let is_within_a_day = is_upper && (0..DAY).contains(&steps) && matches!(self.measure, Measure::Steps(_));
        let slack = slack + if is_zoned && !is_within_a_day { 2 * DAY } else { 0 };
        let is_exact = slack == 0 && !is_zoned;
        let gap = if is_upper { -steps } else { steps } + if is_exact { i64::from(strict) } else { -slack };
        Some((Gap::Steps(gap), is_exact))
    }
}

/// The value under any casts that keep every stored number as it is.
fn uncast(scalar: &Scalar) -> &Scalar {
    match (&scalar.op, &scalar.arguments[..]) {
        (Op::Cast { .. }, [value])
            if value.ty.cast_factor(scalar.ty) == Some(1)
                && value.ty.is_decimal() == scalar.ty.is_decimal()
                && !scalar.ty.is_unsigned()
                && value.ty.magnitude() <= scalar.ty.magnitude() =>
        {
            uncast(value)
        }
        _ => scalar,
    }
}
