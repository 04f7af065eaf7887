//! Random aggregate calls over the inputs of a join.

use crate::expressions::{Expression, Input};
use crate::fallible::fallible;
use crate::leaves::{Feature, non_strict};
use crate::random::Random;
use crate::types::Class;

const VARIANCES: &[&str] = &["var_pop", "var_samp", "stddev_pop", "stddev_samp", "sem"];
#[rustfmt::skip]
const REGRESSIONS: &[&str] = &[
    "corr", "covar_pop", "covar_samp", "regr_avgx", "regr_avgy", "regr_count", "regr_intercept", "regr_r2", "regr_slope",
    "regr_sxx", "regr_sxy", "regr_syy",
];

pub fn aggregate(random: &mut Random, inputs: &[Input]) -> String {
    let input = &random.pick(inputs);
    let filter = match random.below(100) {
        0..=9 => format!(" FILTER ({})", input.predicate(random)),
        10..=13 => format!(" FILTER ({})", random.pick(inputs).predicate(random)),
        14..=16 => {
            let [a, b] = [(); 2].map(|()| random.pick(inputs).predicate(random));
            format!(" FILTER ({a} {} {b})", random.pick(&["AND", "AND", "OR"]))
        }
        17..=20 => format!(" FILTER ({})", comparison(random, inputs)),
        _ => String::new(),
    };
    let call = |function: &str, arguments: &str| format!("{function}({arguments}){filter}");
    let (any, number) = (input.expression(random), input.number(random));
    if input.features(random, Feature::Extra) {
        return call("count", &format!("{}.extra", input.alias));
    }
    match random.below(140) {
        0..=13 => call("count", "*"),
        14..=21 => call("count", &any.sql),
        22..=39 => call("sum", &number.sql),
        40..=47 => call("avg", &number.sql),
        48..=62 => any.canonical(&call(random.pick(&["min", "max"]), &any.sql)),
        63..=66 => call(random.pick(&["bool_and", "bool_or", "count_if"]), &input.predicate(random)),
        67..=70 => {
            let columns = ["v0", "v1", "k0", "id"].map(|name| input.column(name));
            let integer = columns.iter().find(|column| column.ty.class == Class::Integer).expect("id is one");
            call(random.pick(&["bit_and", "bit_or", "bit_xor"]), &integer.sql)
        }
        71..=76 => call(random.pick(VARIANCES), &number.sql),
        77..=80 => {
            // Unique within the input, for ties are free.
            let order = random.pick(&["#", "hash(#)", "'row number ' || #", "if(# % 3 > 0, -# / 2, NULL)"]);
            let order = order.replace('#', &input.column("id").sql);
            call(random.pick(&["arg_min", "arg_max", "arg_min_null", "arg_max_null"]), &format!("{}, {order}", any.sql))
        }
        81..=86 => call("count", &format!("DISTINCT {}", any.sql)),
        87..=89 => call(random.pick(&["sum", "avg", "min"]), &format!("DISTINCT {}", number.sql)),
        90 | 91 => {
            let (condition, other) = (random.pick(inputs).predicate(random), random.pick(&["", " ELSE 0", " ELSE 1"]));
            call(
                random.pick(&["sum", "avg", "count"]),
                &format!("CASE WHEN {condition} THEN {}{other} END", number.sql),
            )
        }
        92..=98 => call(random.pick(&["sum", "sum", "sum", "avg", "count"]), &sum_of_products(random, inputs)),
        99..=102 => {
            let value = fallible(random, input);
            match (random.below(4), value.ty.class) {
                (0 | 1, Class::Integer) => call(random.pick(&["sum", "avg"]), &value.sql),
                (0 | 1, Class::Boolean) => format!("count(*) FILTER ({})", value.sql),
                _ => call(random.pick(&["min", "max", "count"]), &value.sql),
            }
        }
        103..=106 => call(random.pick(&["sum", "sum", "avg"]), &overflowing_product(random, inputs)),
        107 | 108 => call("count", &non_strict(random, &input.alias)),
        109..=114 => {
            let [y, x] = [(); 2].map(|()| format!("{}.{}", random.pick(inputs).alias, random.pick(&["id", "num"])));
            // A result that should be zero is only near it, and answers are compared by their ratio.
            format!("1e4 + {}", call(random.pick(REGRESSIONS), &format!("{y}, {x}")))
        }
        115 => {
            let weight = random.pick(inputs).column("num");
            format!("weighted_avg({}, {})", input.column("id").sql, weight.sql)
        }
        116..=121 => {
            format!("0 + {}", call(random.pick(&["min", "max", "min", "max", "median"]), &sum(random, inputs)))
        }
        // The filter leaves one value to choose from.
        122..=124 => {
            let function = random.pick(&["first", "last", "any_value"]);
            any.canonical(&format!("{function}({}) FILTER ({}.id = {})", any.sql, input.alias, random.below(4)))
        }
        125..=127 => number.canonical(&call(random.pick(&["median", "mad"]), &number.sql)),
        128..=130 => {
            let fraction = random.pick(&["0", "0.1", "0.5", "-0.3", "0.9", "1"]);
            match random.below(3) {
                0 => any.canonical(&call("quantile_disc", &format!("{}, {fraction}", any.sql))),
                1 => number.canonical(&call("quantile_cont", &format!("{}, {fraction}", number.sql))),
                _ => {
                    call(random.pick(&["quantile_cont", "quantile_disc"]), &format!("{}.num, [0.7, 0.2]", input.alias))
                }
            }
        }
        131 | 132 => call("approx_count_distinct", &any.sql),
        133 => call("histogram", &input.column("num").sql),
        134 => format!("1 + {}", call("entropy", &any.sql)),
        135 | 136 => call("count_if", &comparison(random, inputs)),
        _ => {
            let value = random.pick(&[&number.sql, "1 ELSE 0"]);
            call(
                random.pick(&["sum", "sum", "count"]),
                &format!("CASE WHEN {} THEN {value} END", comparison(random, inputs)),
            )
        }
    }
}

/// A comparison of two inputs, which may be the same.
fn comparison(random: &mut Random, inputs: &[Input]) -> String {
    let [a, b] = [(); 2].map(|()| random.pick(inputs).alias);
    let shape = random.pick(&["A.t < B.t", "A.t >= B.e", "A.t BETWEEN B.t AND B.e", "A.num <= B.id", "A.num = B.num"]);
    shape.replace("A.", &format!("{a}.")).replace("B.", &format!("{b}."))
}

fn sum(random: &mut Random, inputs: &[Input]) -> String {
    let mut operand = || {
        let input = random.pick(inputs);
        let number = input.number(random);
        if number.has_extremes && random.percent(80) { input.column("num").sql } else { number.sql }
    };
    let (a, b, c) = (operand(), operand(), operand());
    random.pick(&[format!("{a} + {b}"), format!("{a} - {b}"), format!("{a} - ({b} + 2) + {c}")])
}

/// One of several DISTINCT aggregates, for which DuckDB reads the join from a common table expression.
pub fn distinct_aggregate(random: &mut Random, inputs: &[Input]) -> String {
    let input = random.pick(inputs);
    match random.percent(70) {
        true => format!("count(DISTINCT {})", input.expression(random).sql),
        false => format!("sum(DISTINCT {})", input.number(random).sql),
    }
}

/// A product with a FLOAT factor that is infinite in some rows. The other factors have both signs, and zeros.
fn overflowing_product(random: &mut Random, inputs: &[Input]) -> String {
    let [a, b, c] = [(); 3].map(|()| random.pick(inputs).alias);
    let [x, y] = [&b, &c].map(|alias| format!("({alias}.{} - 3)::DOUBLE", random.pick(&["id", "num", "num"])));
    match random.below(6) {
        0 => format!("{a}.huge * {b}.huge"),
        1 => format!("({a}.huge * {a}.huge) * {x}"),
        _ => format!("({a}.huge * {a}.huge) * {x} * {y}"),
    }
}

fn sum_of_products(random: &mut Random, inputs: &[Input]) -> String {
    let mut factors: Vec<Expression> = (0..4).map(|_| random.pick(inputs).number(random)).collect();
    // Huge terms of both signs would cancel in a float sum, differently in each order.
    let floats = factors.iter().any(|factor| factor.ty.class == Class::Float);
    let overflows = !floats && random.percent(15);
    for factor in &mut factors {
        if factor.has_extremes && factor.ty.class != Class::Float && !overflows {
            *factor = random.pick(inputs).column("id");
        }
    }
    let shape =
        random.pick(&["A * B", "A * B", "A * B", "A + B", "A - B", "A * B * C", "A * B + C * D", "A * (1 + B)"]);
    let factor = |letter| "ABCD".find(letter).map_or(String::from(letter), |i| factors[i].sql.clone());
    shape.chars().map(factor).collect()
}
