//! Lengths of time, in microseconds.

use super::{Op, Scalar};

pub const SECOND: i64 = 1_000_000;
pub const DAY: i64 = 86_400 * SECOND;

/// The units of `date_diff` and `date_trunc` that have one length.
#[rustfmt::skip]
const UNITS: [(&[&str], i64); 7] = [
    (&["microsecond", "microseconds", "us"], 1),
    (&["millisecond", "milliseconds", "ms"], 1000),
    (&["second", "seconds", "sec", "s"], SECOND),
    (&["minute", "minutes", "min"], 60 * SECOND),
    (&["hour", "hours", "h"], 3600 * SECOND),
    (&["day", "days", "d"], DAY),
    (&["week", "weeks", "w"], 7 * DAY),
];

/// The other units of `date_trunc`, with their usual lengths.
const CALENDAR_UNITS: [(&[&str], i64); 3] =
    [(&["month", "months"], 30 * DAY), (&["quarter", "quarters"], 91 * DAY), (&["year", "years"], 365 * DAY)];

/// The length of the unit that a constant names, if it has one length.
pub fn unit_length(unit: &Scalar) -> Option<i64> {
    length_among(&UNITS, unit)
}

/// The same, or else its usual length.
pub fn period_length(unit: &Scalar) -> Option<i64> {
    unit_length(unit).or_else(|| length_among(&CALENDAR_UNITS, unit))
}

fn length_among(units: &[(&[&str], i64)], unit: &Scalar) -> Option<i64> {
    let name = unit.origin.as_ref().filter(|_| matches!(unit.op, Op::Constant(_)))?.label.to_lowercase();
    units.iter().find(|(names, _)| names.contains(&name.as_str())).map(|&(_, length)| length)
}
