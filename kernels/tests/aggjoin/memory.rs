//! Memory follows the keys, however many threads there are.

use fastrand::Rng;
use merganser_kernels::aggjoin::query::{Aggregate, Branch, Condition, Function, InputRef, JoinKind, Product};
use merganser_kernels::column::Kind;

use crate::case::{Case, INTEGER};
use crate::check;
use crate::host::Machine;

const MEMORY: usize = 32 << 20;

/// A sum over a LEFT join, whose child has `rows` rows of `keys` keys that lie `spacing` apart.
fn sum_over_keys(keys: i64, rows: usize, spacing: i64) -> Case {
    let mut rng = Rng::with_seed(1);
    let joins_on_integers = |case: &Case| {
        let (join, input) = (&case.joins[0], case.query.leaves[0].inputs[0]);
        join.kind == JoinKind::Left && join.keys.len() == 1 && join.keys[0].left.input == 0 && input.kind == Kind::I64
    };
    let mut case = std::iter::repeat_with(|| Case::random(&mut rng, 2, 16)).find(joins_on_integers).unwrap();
    let mut row = |_| [rng.i64(0..keys) * spacing, 0, 0, rng.i64(0..99), 1, 1].map(Some);
    case.rows = vec![(0..20_000).map(&mut row).collect(), (0..rows).map(&mut row).collect()];
    let products = vec![Product { coefficient: 1, factors: vec![InputRef { leaf: 1, input: INTEGER }] }];
    let conditions = products[0].factors.iter().copied().map(Condition::NotNull);
    let branches = vec![Branch { conditions: conditions.collect(), products }];
    (case.query.groups, case.query.aggregates) =
        (Vec::new(), vec![Aggregate { function: Function::IntegerSum, branches }]);
    case
}

#[test]
fn keys_that_fit_once_are_neither_spilled_nor_kept_by_each_thread() {
    let case = sum_over_keys(250_000, 400_000, 1);
    for (threads, can_spill) in [(1, true), (4, true), (64, true), (4, false), (64, false)] {
        let machine = Machine { memory: MEMORY, can_spill, ..Machine::new(threads, false) };
        let reports = check(threads as u64, &case, machine, MEMORY).expect("the memory is enough");
        assert!(reports[0].merged && !reports[0].spilled, "{threads} threads: {}", reports[0]);
    }
}

#[test]
fn shared_tables_spill_the_keys_that_do_not_fit() {
    let machine = Machine { memory: MEMORY, ..Machine::new(16, false) };
    let reports = check(0, &sum_over_keys(1_000_000, 400_000, 1_000_003), machine, MEMORY).expect("it spills in time");
    assert!(reports[0].spilled && !reports[0].merged, "{}", reports[0]);
}
