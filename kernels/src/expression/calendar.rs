//! The facts of the periods that times lie in, by which most reports are grouped.

use super::facts::Facts;
use super::units::{DAY, period_length};
use super::{Class, Scalar};

/// Ten thousand years, which is a thirtieth of a timestamp's range.
pub const EVERYDAY_DAYS: f64 = 3.65e6;
const DAYS_IN_YEAR: f64 = 365.2425;
const FIRST_YEAR: f64 = 1970.0;

/// The functions that number a period within a longer one, and the numbers that they give.
const CYCLES: [(&str, (i64, i64)); 6] = [
    ("quarter", (1, 4)),
    ("month", (1, 12)),
    ("week", (1, 53)),
    ("day", (1, 31)),
    ("hour", (0, 23)),
    ("dayofweek", (0, 6)),
];
/// Where statistics give no times, a report is taken to have so many periods, or to fill a year with shorter ones.
const PERIODS: f64 = 50.0;

/// How many of its stored units a day has, if `time` is a date or a timestamp.
fn units_in_day(time: &Scalar) -> Option<f64> {
    match time.ty.class {
        Class::Date => Some(1.0),
        Class::Timestamp | Class::ZonedTimestamp => Some(DAY as f64),
        _ => None,
    }
}

/// Whether `time`, which has these facts, is a date or a timestamp within [`EVERYDAY_DAYS`] of 1970.
pub fn is_everyday(time: &Scalar, facts: Facts) -> bool {
    units_in_day(time).is_some_and(|units| facts.magnitude < EVERYDAY_DAYS * units)
}

fn span_in_days(time: &Scalar, facts: Facts) -> Option<(f64, f64)> {
    let (units, (first, last)) = (units_in_day(time)?, facts.span?);
    Some((first / units, last / units)).filter(|_| first.abs().max(last.abs()) < EVERYDAY_DAYS * units)
}

/// The facts of consecutive numbers that `time` is mapped to. An infinite time may have none.
fn of_numbers(time: &Scalar, facts: Facts, (low, high): (i64, i64)) -> Facts {
    let count = (high - low + 1) as f64;
    Facts {
        nullable: facts.nullable || !is_everyday(time, facts),
        distinct: Some(facts.distinct.map_or(count, |distinct| distinct.min(count))),
        dense: true,
        range: Some((low, high)),
        ..Facts::UNKNOWN
    }
}

/// The facts of the date of a timestamp, if statistics tell of that.
pub fn of_date(time: &Scalar, facts: Facts) -> Option<Facts> {
    let (first, last) = span_in_days(time, facts)?;
    // A time zone moves a date by up to a day.
    let margin = i64::from(time.ty.class == Class::ZonedTimestamp);
    let days = (first.floor() as i64 - margin, last.floor() as i64 + margin);
    Some(Facts { span: Some((first, last)), ..of_numbers(time, facts, days) })
}

/// The facts of a call with these `arguments`, if it gives the period of a time.
pub fn of_call(name: &str, call: &Scalar, arguments: &[Facts]) -> Option<Facts> {
    let (time, &facts) = (call.arguments.last()?, arguments.last()?);
    let some_periods =
        |periods: f64| Facts { distinct: Some(facts.distinct.unwrap_or(periods).min(periods)), ..Facts::UNKNOWN };
    if let Some(&(_, numbers)) = CYCLES.iter().find(|cycle| cycle.0 == name) {
        return Some(if units_in_day(time).is_some() {
            of_numbers(time, facts, numbers)
        } else {
            some_periods(PERIODS)
        });
    }
    let days = span_in_days(time, facts);
    match name {
        "year" => Some(days.map_or(some_periods(PERIODS), |(first, last)| {
            // The years are not all of one length, so a day is added at each end.
            let year = |days: f64| (FIRST_YEAR + days / DAYS_IN_YEAR).floor() as i64;
            of_numbers(time, facts, (year(first - 1.0), year(last + 1.0)))
        })),
        "date_trunc" => {
            let Some(length) = period_length(&call.arguments[0]) else { return Some(some_periods(PERIODS)) };
            let in_periods = |days: f64| days * DAY as f64 / length as f64;
            let unknown = in_periods(DAYS_IN_YEAR).max(PERIODS);
            let periods = days.map_or(unknown, |(first, last)| in_periods(last - first).ceil() + 1.0);
            Some(Facts { nullable: facts.nullable || !is_everyday(time, facts), ..some_periods(periods) })
        }
        "date_part" => Some(some_periods(PERIODS)),
        _ => None,
    }
}
