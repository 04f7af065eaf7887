//! Every spelling of an inequality against its value, for all small operands.

use merganser_kernels::column::Kind;
use merganser_kernels::expression::facts::Facts;
use merganser_kernels::expression::inequality::{conjuncts, read};
use merganser_kernels::expression::{Class, Comparison, Constant, Op, Origin, Scalar, Type};
use merganser_kernels::ordered::{Gap, Inequality};

use crate::build::{INTEGER, UNION, VARCHAR, call, cast, column, integer, node};

type Holds = fn(i64, i64) -> bool;
type Measure = fn(i64) -> i64;

const ORDERS: [(Comparison, Holds); 4] = [
    (Comparison::Less, |a, b| a < b),
    (Comparison::LessOrEqual, |a, b| a <= b),
    (Comparison::Greater, |a, b| a > b),
    (Comparison::GreaterOrEqual, |a, b| a >= b),
];

/// The inequalities of a condition over the columns of tables 0 and 1, and whether they are exact.
fn reading(condition: &Scalar) -> Option<(Vec<Inequality<Scalar>>, bool)> {
    read(condition, &|_, _| Facts::UNKNOWN).map(|reading| (reading.inequalities, reading.is_exact))
}

#[test]
fn a_limit_on_a_difference_is_read_exactly() {
    let [a, b] = [0, 1].map(|table| column(table, 0, INTEGER));
    let difference = call("-", &[&a, &b]);
    let measures: [(Scalar, Measure); 3] =
        [(cast(&difference, Type::BIGINT), |d| d), (call("abs", &[&difference]), i64::abs), (difference, |d| d)];
    let mut read_ones = 0;
    for ((measured, measure), (comparison, holds)) in measures.iter().flat_map(|m| ORDERS.map(|order| (m, order))) {
        for (limit, is_flipped) in (-2..3).flat_map(|limit| [(limit, false), (limit, true)]) {
            let constant = integer(limit, measured.ty);
            let condition = if is_flipped {
                constant.compare(comparison, measured)
            } else {
                measured.compare(comparison, &constant)
            };
            let Some((inequalities, is_exact)) = reading(&condition) else { continue };
            read_ones += 1;
            for values in (-4..5).map(|a| [a, 0]) {
                let of = |scalar: &Scalar| values[scalar.as_column().unwrap().table as usize];
                let meets = |each: &Inequality<Scalar>| matches!(each.gap, Gap::Steps(steps) if of(&each.values[0]) + steps <= of(&each.values[1]));
                let expected =
                    if is_flipped { holds(limit, measure(values[0])) } else { holds(measure(values[0]), limit) };
                assert!(is_exact && inequalities.iter().all(meets) == expected, "{condition} at {values:?}");
            }
        }
    }
    assert_eq!(read_ones, 100, "all but a lower limit on abs are read");
}

#[test]
fn a_float_difference_gives_only_a_wider_band_and_only_from_above() {
    let [a, b] = [0, 1].map(|table| column(table, 0, Type::DOUBLE));
    let (difference, limit) = (call("-", &[&a, &b]), Scalar::constant(Constant::Number(0.3), Type::DOUBLE));
    assert!(matches!(reading(&difference.compare(Comparison::LessOrEqual, &limit)), Some((_, false))));
    assert!(reading(&difference.compare(Comparison::Greater, &limit)).is_none(), "NaN passes this");
}

#[test]
fn an_open_end_is_exact_only_if_its_type_has_a_time_to_spare() {
    for (ty, has_room) in [(INTEGER, true), (Type::DOUBLE, true), (Type::BIGINT, false), (Type::UINTEGER, false)] {
        let [point, end] = [0, 1].map(|table| column(table, 0, ty));
        let is_null = |value| node(Op::IsNull, Type::BOOLEAN, &[value]);
        let either =
            |tested| Scalar::condition(Op::Or, vec![is_null(tested), end.compare(Comparison::Greater, &point)]);
        let (inequalities, is_exact) = reading(&either(&end)).unwrap();
        assert_eq!((inequalities[0].open, is_exact), ([false, true], has_room));
        assert!(reading(&either(&column(1, 1, ty))).is_none());
    }
}

#[test]
fn an_open_end_is_seen_through_a_cast_only_if_that_keeps_null() {
    let is_read = |end: &Scalar| {
        let before = column(0, 0, Type::BIGINT).compare(Comparison::Less, &cast(end, Type::BIGINT));
        reading(&Scalar::condition(Op::Or, vec![before, node(Op::IsNull, Type::BOOLEAN, &[end])])).is_some()
    };
    assert!(is_read(&column(1, 0, INTEGER)));
    assert!(!is_read(&column(1, 0, UNION)), "a union that is not NULL can hold one");
}

#[test]
fn date_diff_is_exact_only_in_days_between_finite_dates() {
    let read_limit = |unit: &str, magnitudes: [f64; 2]| {
        let origin = Origin { number: 0, identity: 0, label: unit.into(), volatile: false };
        let unit = Scalar::new(Op::Constant(Constant::Other), VARCHAR, Vec::new(), Some(origin));
        let [from, to] = [0, 1].map(|table| column(table, 0, Type::built_in(Class::Date, Kind::I32)));
        let units = node(call("date_diff", &[&unit]).op.clone(), Type::BIGINT, &[&unit, &from, &to]);
        let condition = units.compare(Comparison::LessOrEqual, &integer(3, Type::BIGINT));
        read(&condition, &|column, _| Facts { magnitude: magnitudes[column.table as usize], ..Facts::UNKNOWN })
            .map(|reading| (reading.inequalities[0].gap, reading.is_exact))
    };
    assert_eq!(read_limit("day", [2e4, 2e4]), Some((Gap::Steps(-3), true)));
    assert_eq!(read_limit("day", [2e4, f64::INFINITY]), Some((Gap::Steps(-4), false)));
    assert_eq!(read_limit("day", [f64::INFINITY, 2e4]), Some((Gap::Steps(-4), false)));
    assert_eq!(read_limit("week", [2e4, 2e4]), Some((Gap::Steps(-28), false)));
    assert_eq!(read_limit("hour", [2e4, 2e4]), None);
}

#[test]
fn between_is_two_conditions() {
    let [point, low, high] = [(0, 0), (1, 0), (1, 1)].map(|(table, index)| column(table, index, INTEGER));
    let between =
        node(Op::Between([Comparison::GreaterOrEqual, Comparison::Less]), Type::BOOLEAN, &[&point, &low, &high]);
    let halves: Vec<_> = conjuncts(&between)
        .iter()
        .flat_map(|half| reading(half).unwrap().0)
        .map(|half| (half.values, half.gap))
        .collect();
    assert_eq!(halves, [([low, point.clone()], Gap::Steps(0)), ([point, high], Gap::Steps(1))]);
}
