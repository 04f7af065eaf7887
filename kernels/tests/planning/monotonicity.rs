//! A random predicate on two times is split into bounds and filters, and tried on every pair of small times.

use fastrand::Rng;
use merganser_kernels::expression::monotonicity::Timeline;
use merganser_kernels::expression::{ColumnId, Comparison, Scalar, Type};

use crate::build::{call, column, integer};
use crate::evaluate::evaluate;

fn term(random: &mut Rng, depth: usize) -> Scalar {
    let (choice, constant) = (random.usize(if depth == 0 { 0..3 } else { 0..9 }), random.i64(-6..=6));
    let mut operand = || term(random, depth - 1);
    match choice {
        0 | 1 => column(0, choice, Type::BIGINT),
        2 => integer(constant, Type::BIGINT),
        3 => call("abs", &[&operand()]),
        4 => call("-", &[&operand()]),
        5 => call("*", &[&operand(), &operand()]),
        6 => call("+", &[&operand(), &operand()]),
        _ => call("-", &[&operand(), &operand()]),
    }
}

#[test]
fn a_bound_that_fails_also_fails_further_away() {
    let mut bounded = 0;
    for seed in 0..5000 {
        let random = &mut Rng::with_seed(seed);
        let [left_time, right_time] = [0, 1].map(|index| column(0, index, Type::BIGINT));
        let timeline = Timeline { left_time, right_time, left_columns: 1, forward: random.bool() };
        let comparison = if random.bool() { Comparison::Less } else { Comparison::GreaterOrEqual };
        let condition = term(random, 2).compare(comparison, &term(random, 2));
        let predicate = timeline.split(std::slice::from_ref(&condition));
        assert_eq!(predicate.bounds.len() + predicate.filters.len(), 1);
        let Some(bound) = predicate.bounds.first() else { continue };
        bounded += usize::from(bound.columns().iter().any(|column| column.index == 1));
        for left in -8..=8 {
            let holds = (0..16).map(|distance| {
                let right = if timeline.forward { left + distance } else { left - distance };
                evaluate(bound, &|column: ColumnId| Some([left, right][column.index])).unwrap()
            });
            assert!(holds.rev().is_sorted(), "seed {seed}: {condition:?} holds again");
        }
    }
    assert!(bounded > 500, "only {bounded} conditions on the right time were bounds");
}
