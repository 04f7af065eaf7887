//! Expressions that fail on a few rows of one input. Above a join, they fail the query only if such a row has a partner.

use crate::expressions::{Expression, Input};
use crate::random::Random;
use crate::types::{BIGINT, BOOLEAN, DATE, DECIMAL_16, DOUBLE, SHORT_TEXT, TIMESTAMP, TIMESTAMPTZ, Type};

/// A call, its type, a harmless value for its argument `?`, and one on which it fails. `#` is the input.
///
/// Nothing else in a call can fail, since a planner that distrusts one part would never have to judge the other.
const CALLS: &[(&str, Type, &str, &str)] = &[
    ("timezone(?, TIMESTAMP '2024-03-31 01:30:00')", TIMESTAMPTZ, "'Asia/Tokyo'", "'Nowhere/Land'"),
    ("date_part(?, DATE '2024-03-31')", DOUBLE, "'month'", "'fortnight'"),
    ("date_trunc(?, TIMESTAMP '2024-03-31 01:30:00')", TIMESTAMP, "'day'", "'fortnight'"),
    ("date_diff(?, DATE '2020-01-01', DATE '2024-03-31')", BIGINT, "'year'", "'fortnight'"),
    ("time_bucket(?, DATE '2024-03-31')", DATE, "INTERVAL 2 DAYS", "INTERVAL 0 DAYS"),
    ("make_date(2024, ?, 1)", DATE, "3", "13"),
    ("strptime(?, '%Y')", TIMESTAMP, "'2024'", "'soon'"),
    ("(#.txt LIKE 'xx%' ESCAPE ?)", BOOLEAN, "'!'", "'!!'"),
    ("(#.txt NOT ILIKE 'XXX%' ESCAPE ?)", BOOLEAN, "'!'", "'!!'"),
    ("regexp_matches(#.txt, ?)", BOOLEAN, "'x{3}'", "'(x'"),
    ("regexp_full_match(#.txt, ?)", BOOLEAN, "'(xx)*'", "'[x'"),
    ("regexp_extract(#.txt, ?)", SHORT_TEXT, "'x?x'", "'(x'"),
    ("len(regexp_split_to_array(#.txt, ?))", BIGINT, "'xx'", "'(x'"),
    ("printf(?, #.id)", SHORT_TEXT, "'%d'", "'%d %d'"),
    ("lpad('x', 3, ?)", SHORT_TEXT, "'-'", "''"),
    ("chr(?)", SHORT_TEXT, "65", "-1"),
    ("decode(?)", SHORT_TEXT, "'a'::BLOB", "'\\xFF'::BLOB"),
    ("octet_length(unhex(?))", BIGINT, "'AB'", "'no'"),
    ("len(list_slice([1, 2, 3], 1, 3, ?))", BIGINT, "2", "0"),
    ("?::INTEGER", BIGINT, "'12'", "'twelve'"),
    ("?::DATE", DATE, "'2024-03-31'", "'2024-02-31'"),
    ("?::TINYINT", BIGINT, "100", "300"),
    ("?::DECIMAL(4, 1)", DECIMAL_16, "12.5::DOUBLE", "1e9"),
    ("?::INTEGER[1]::VARCHAR", SHORT_TEXT, "[1]", "[1, 2]"),
    ("(? + #.id + 1)", BIGINT, "5", "9223372036854775807"),
    ("(? * 3)", BIGINT, "5", "2147483647"),
    ("abs(?)", BIGINT, "(-5)::TINYINT", "(-128)::TINYINT"),
    ("(1 << ?)", BIGINT, "3", "-1"),
    ("factorial(?)", BIGINT, "4", "99"),
    ("asin(?)", DOUBLE, "0.5::DOUBLE", "2"),
];

pub fn fallible(random: &mut Random, input: &Input) -> Expression {
    let (call, ty, harmless, bad) = random.pick(CALLS);
    let alias = &input.alias;
    let condition = match random.below(4) {
        0 => format!("{alias}.k0 IS NULL AND {alias}.id >= 0"),
        _ => format!("{alias}.id = {}", random.below(input.table.rows + 1)),
    };
    let argument = format!("(CASE WHEN {condition} THEN {bad} ELSE {harmless} END)");
    Expression::new(call.replace('#', alias).replace('?', &argument), ty)
}
