//! Random aggregate calls over the inputs of a join.

use crate::expressions::{Expression, Input};
use crate::fallible::fallible;
use crate::leaves::{Feature, non_strict};
use crate::random::Random;
use crate::types::Class;

const VARIANCES: &[&str] = &["var_pop", "var_samp", "stddev_pop", "stddev_samp", "sem"];

pub fn aggregate(random: &mut Random, inputs: &[Input]) -> String {
    let input = &random.pick(inputs);
    let filter = match random.below(100) {
        0..=9 => format!(" FILTER ({})", input.predicate(random)),
        10..=13 => format!(" FILTER ({})", random.pick(inputs).predicate(random)),
        14..=16 => {
            let [a, b] = [(); 2].map(|()| random.pick(inputs).predicate(random));
            format!(" FILTER ({a} {} {b})", random.pick(&["AND", "AND", "OR"]))
        }
        _ => String::new(),
    };
    let call = |function: &str, arguments: &str| format!("{function}({arguments}){filter}");
    let (any, number) = (input.expression(random), input.number(random));
    if input.features(random, Feature::Extra) {
        return call("count", &format!("{}.extra", input.alias));
    }
    match random.below(110) {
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
        _ => call(
            random.pick(&["median", "max"]),
            &format!("{} + {}", input.column("id").sql, inputs[0].column("id").sql),
        ),
    }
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
