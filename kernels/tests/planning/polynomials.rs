//! Random integer expressions over three leaves: their value bounds, whether they can fail, and their split form.

use fastrand::Rng;
use merganser_kernels::expression::facts::Facts;
use merganser_kernels::expression::polynomial::{self, Leaves, Polynomial};
use merganser_kernels::expression::{ColumnId, Comparison, Constant, Op, Scalar, Type};
use merganser_kernels::logical::safety;

use crate::build::{FLOAT, INTEGER, SMALLINT, call, cast, column, integer, node};
use crate::evaluate::{Value, evaluate};

const TYPES: [Type; 4] = [SMALLINT, INTEGER, Type::UINTEGER, Type::BIGINT];
const LEAVES: usize = 3;

/// Each leaf has a column of each type, and all its values are within this magnitude.
struct Bounds([f64; LEAVES]);

impl Bounds {
    fn facts(&self, column: ColumnId, ty: Type) -> Facts {
        Facts { magnitude: self.0[column.table as usize].min(ty.magnitude()), ..Facts::UNKNOWN }
    }

    /// Mostly the ends of each column's range, where overflows are.
    fn row(&self, random: &mut Rng) -> impl Fn(ColumnId) -> Value + use<> {
        let values = self.0.map(|magnitude| {
            TYPES.map(|ty| {
                let (low, high) = ty.range_in_one_word().unwrap();
                let (low, high) = (low.max(-magnitude as i64), high.min(magnitude as i64));
                let any = random.i64(low..=high);
                random.choice([Some(low), Some(high), Some(high), Some(any), None]).unwrap().map(i128::from)
            })
        });
        move |column| values[column.table as usize][column.index]
    }
}

impl Leaves for Bounds {
    fn are_spanned_by(&self, scalar: &Scalar) -> bool {
        scalar.columns().windows(2).any(|pair| pair[0].table != pair[1].table)
    }

    fn magnitude(&self, scalar: &Scalar) -> f64 {
        Facts::of(scalar, &|column, ty| self.facts(column, ty)).magnitude
    }

    fn can_fail(&self, scalar: &Scalar) -> bool {
        safety::can_fail(scalar, &|column, ty| self.facts(column, ty))
    }
}

fn expression(random: &mut Rng, type_number: usize, depth: usize) -> Scalar {
    let ty = TYPES[type_number];
    let choice = random.usize(if depth == 0 { 0..5 } else { 3..16 });
    let other_type = random.usize(..TYPES.len());
    let (leaf, constant) = (random.usize(..LEAVES), random.i64(0..9));
    let mut operand = |type_number| expression(random, type_number, depth - 1);
    match choice {
        0..=3 => column(leaf, type_number, ty),
        4 if constant == 8 => Scalar::constant(Constant::Null, ty),
        4 => integer(constant, ty),
        5 | 6 => call("+", &[&operand(type_number), &operand(type_number)]),
        7 | 8 => call("-", &[&operand(type_number), &operand(type_number)]),
        9 | 10 => call("*", &[&operand(type_number), &operand(type_number)]),
        11 => call("-", &[&operand(type_number)]),
        12 => cast(&operand(other_type), ty),
        13 => call("%", &[&operand(type_number), &integer(constant, ty)]),
        14 => node(Op::Coalesce, ty, &[&operand(type_number), &operand(type_number)]),
        _ => {
            let [first, second] = [leaf, (leaf + 1) % LEAVES]
                .map(|leaf| column(leaf, 1, INTEGER).compare(Comparison::Less, &integer(constant, INTEGER)));
            node(Op::Case, ty, &[&first, &operand(type_number), &second, &operand(type_number), &operand(type_number)])
        }
    }
}

fn evaluate_split(polynomial: &Polynomial, row: &impl Fn(ColumnId) -> Value) -> Option<Value> {
    let mut results = Vec::new();
    for branch in &polynomial.branches {
        let values = |scalars: &[Scalar]| scalars.iter().map(|one| evaluate(one, row).ok()).collect::<Option<Vec<_>>>();
        if !values(&branch.not_null)?.contains(&None) && values(&branch.is_true)?.iter().all(|&test| test == Some(1)) {
            let products = branch.products.iter().map(|product| {
                values(&product.factors)?.into_iter().chain([Some(product.coefficient.into())]).product::<Value>()
            });
            results.push(products.sum::<Value>()?);
        }
    }
    assert!(results.len() <= 1, "a row is in two branches");
    let outside =
        |&value: &i128| polynomial.checked_range.is_some_and(|(low, high)| value < low.into() || value > high.into());
    (!results.iter().any(outside)).then(|| results.pop())
}

#[test]
fn bounds_hold_and_a_split_argument_gives_each_rows_value_or_error() {
    let (mut split, mut total) = (0, 0);
    for seed in 0..20_000 {
        let random = &mut Rng::with_seed(seed);
        let bounds = Bounds([(); LEAVES].map(|()| random.choice([3.0, 181.0, 2e4, 46_341.0, 3e9, 4e18]).unwrap()));
        let type_number = random.usize(..TYPES.len());
        let scalar = expression(random, type_number, 3);
        let polynomial = polynomial::split(&scalar, &bounds).filter(|_| bounds.are_spanned_by(&scalar));
        split += usize::from(polynomial.is_some());
        total += usize::from(!bounds.can_fail(&scalar));
        for _ in 0..12 {
            let row = bounds.row(random);
            let expected = evaluate(&scalar, &row).ok();
            assert!(expected.is_some() || bounds.can_fail(&scalar), "seed {seed}: {scalar:?} failed");
            let magnitude = expected.flatten().map_or(0.0, |value| value.abs() as f64);
            assert!(magnitude <= bounds.magnitude(&scalar) * (1.0 + 1e-12), "seed {seed}: {scalar:?} is out of bounds");
            if let Some(polynomial) = &polynomial {
                assert_eq!(evaluate_split(polynomial, &row), expected, "seed {seed}: {scalar:?}");
            }
        }
    }
    assert!(split > 1000 && total > 2000, "only {split} were split, and {total} proved not to fail");
}

#[test]
fn a_float_factor_that_may_overflow_keeps_a_product_of_three_whole() {
    let product = |magnitude| {
        let square = call("*", &[&column(0, 0, FLOAT), &column(0, 0, FLOAT)]);
        let pair = call("*", &[&cast(&square, Type::DOUBLE), &column(1, 0, Type::DOUBLE)]);
        polynomial::split(&call("*", &[&pair, &column(2, 0, Type::DOUBLE)]), &Bounds([magnitude, 2.0, 2.0]))
    };
    assert!(product(1e19).is_some());
    assert!(product(1e20).is_none());
}

#[test]
fn a_try_cast_may_be_null_and_a_narrowed_value_loses_its_bound() {
    let facts = |op, ty| {
        let scalar = node(op, ty, &[&column(0, 0, INTEGER)]);
        Facts::of(&scalar, &|_, _| Facts { nullable: false, magnitude: 9.0, ..Facts::UNKNOWN })
    };
    for ty in [SMALLINT, Type::BIGINT, Type::HUGEINT, Type::DOUBLE] {
        assert!(facts(Op::Cast { or_null: true }, ty).nullable && !facts(Op::Cast { or_null: false }, ty).nullable);
    }
    assert_eq!(facts(Op::Narrow, SMALLINT).magnitude, SMALLINT.magnitude());
}

#[test]
fn a_quotient_is_bounded_only_by_a_constant_divisor_other_than_zero() {
    let bound = |divisor: Scalar| Bounds([10.0; 3]).magnitude(&call("/", &[&column(0, 0, Type::DOUBLE), &divisor]));
    let constant = |value| Scalar::constant(Constant::Number(value), Type::DOUBLE);
    assert_eq!([4.0, -0.5, 0.0].map(|divisor| bound(constant(divisor))), [2.5, 20.0, f64::INFINITY]);
    assert_eq!(bound(column(1, 0, Type::DOUBLE)), f64::INFINITY);
}

#[test]
fn floats_are_not_split_where_that_would_round_otherwise() {
    let splits =
        |name, ty| polynomial::split(&call(name, &[&column(0, 0, ty), &column(1, 0, ty)]), &Bounds([9.0; 3])).is_some();
    assert!(splits("*", Type::DOUBLE));
    assert!(!splits("*", FLOAT) && !splits("+", Type::DOUBLE) && !splits("-", Type::DOUBLE));
}
