//! Lengths of time, in microseconds.

use super::Scalar;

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

/// The length of the unit that a constant names.
pub fn unit_length(unit: &Scalar) -> Option<i64> {
    let name = unit.origin.as_ref()?.label.to_lowercase();
    UNITS.iter().find(|(names, _)| names.contains(&name.as_str())).map(|&(_, length)| length)
}
