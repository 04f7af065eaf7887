//! Random conditions between the intervals of two inputs: bounds, bands, points in intervals and overlaps.
//!
//! Every table has an interval from `t` to `e`. In the templates, `A` and `B` are the inputs, and `<<` is `<` or `<=`.

use crate::expressions::Input;
use crate::random::Random;
use crate::tables::{Codes, Column};
use crate::types::{Class, Family};

const OF_ANY_TYPE: &[&str] = &[
    "A.t << B.t",
    "A.t << B.e",
    "A.t <> B.t",
    "A.t BETWEEN B.t AND B.e",
    "B.t << A.t; A.t << B.e",
    "B.t << A.t; A.t << B.e",
    "A.t << B.e; B.t << A.e",
    "A.t << B.e; B.t << A.e",
    "B.t << A.t; A.e << B.e",
    "B.t << A.t; A.t << B.e; A.e << B.e",
    "B.t << A.t; (A.t << B.e OR B.e IS NULL)",
    "(B.t IS NULL OR B.t << A.t); (B.e IS NULL OR A.t << B.e)",
    "(A.t << B.e OR B.e IS NULL); (B.t << A.e OR A.e IS NULL)",
    "B.t << A.t; A.t << coalesce(B.e, B.t)",
    "A.t << B.t; B.num << A.num",
    "A.t << B.t; A.num << B.num",
    "A.t BETWEEN B.t AND B.e; A.num BETWEEN B.num - 2 AND B.num + 1",
    "A.t BETWEEN B.t AND B.e; A.id <> B.id",
];
const OF_NUMBERS: &[&str] = &[
    "B.t BETWEEN A.t - 3 AND A.t",
    "A.t << B.t; B.t << A.t + 2.5",
    "A.t << B.t; B.t - A.t << 3",
    "A.t << B.t; B.t - A.t << 0.3",
    "abs(A.t - B.t) << 2",
    "abs(A.t - B.t) << 0.5",
    "abs(A.t - B.t) << -1",
    "A.t - B.t BETWEEN -1 AND 4",
    "2 << A.t - B.t",
    "abs(A.t - B.t) << 2; abs(A.num - B.num) << 3",
];
const OF_DATES: &[&str] = &[
    "B.t BETWEEN A.t - 3 AND A.t",
    "abs(A.t - B.t) << 2",
    "A.t << B.t; B.t - A.t << 5",
    "date_diff('day', A.t, B.t) BETWEEN 0 AND 3",
    "date_diff('week', A.t, B.t) BETWEEN 0 AND 1",
];
const OF_TIMESTAMPS: &[&str] = &[
    "B.t BETWEEN A.t - INTERVAL 2 DAYS AND A.t",
    "B.t << A.t; A.t << B.t + INTERVAL 1 MONTH",
    "B.t << A.t; A.t - B.t << INTERVAL 12 HOURS",
    "B.t << A.t; A.t - B.t << INTERVAL 2 DAYS",
    "A.t - B.t BETWEEN INTERVAL 1 DAY AND INTERVAL 1 MONTH",
    "abs(epoch(A.t - B.t)) << 86400",
    "abs(epoch(A.t) - epoch(B.t)) << 86400",
    "date_diff('day', A.t, B.t) BETWEEN 0 AND 2",
    "abs(date_diff('hour', A.t, B.t)) << 24",
    "abs(date_diff('week', A.t, B.t)) << 1",
];

/// The columns `t` and `e`, with codes up to about `span`.
pub fn interval_columns(random: &mut Random, family: Family, rows: usize, span: usize) -> [Column; 2] {
    let starts = Codes::times(random, rows, span);
    let ends = starts.ends(random);
    [Column::new(random, "t", family, starts), Column::new(random, "e", family, ends)]
}

/// The class of both inputs' `t`, if they can be added to and subtracted. DuckDB computes a difference for pairs that the
/// index never looks at, so the two would not fail alike where it overflows.
pub fn arithmetic_class(inputs: [&Input; 2]) -> Option<Class> {
    let [a, b] = inputs.map(|input| input.column("t"));
    let is_safe = [&a, &b].iter().all(|t| {
        let may_overflow = t.has_extremes && t.ty.class != Class::Float;
        !may_overflow && !t.ty.name.starts_with('U') && t.ty.name != "TINYINT"
    });
    (is_safe && a.ty.class == b.ty.class).then_some(a.ty.class)
}

pub fn inequalities(random: &mut Random, a: &Input, b: &Input) -> Vec<String> {
    let templates = match arithmetic_class([a, b]).filter(|_| random.percent(60)) {
        Some(Class::Integer | Class::Decimal | Class::Float) => OF_NUMBERS,
        Some(Class::Date) => OF_DATES,
        Some(Class::Timestamp) => OF_TIMESTAMPS,
        _ => OF_ANY_TYPE,
    };
    let (a, b) = if random.percent(50) { (a, b) } else { (b, a) };
    let template =
        random.pick(templates).replace("A.", &format!("{}.", a.alias)).replace("B.", &format!("{}.", b.alias));
    template.split("; ").map(|condition| condition.replace("<<", random.pick(&["<", "<="]))).collect()
}
