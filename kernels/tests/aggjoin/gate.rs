//! The cost gate takes and declines the shapes that its constants are there for, and the planner roots them well.

use merganser_kernels::aggjoin::plan::Plan;
use merganser_kernels::aggjoin::query::{
    Aggregate, Branch, Equality, Function, Input, InputRef, JoinKind, Leaf, NativeJoin, OuterJoin, Query,
};
use merganser_kernels::column::Kind;

const KEY: usize = 0;
const GROUP: usize = 1;

/// A table with so many rows, and so many distinct values of its key and of its group column.
fn table(rows: f64, keys: f64, groups: f64) -> Leaf {
    let input = |distinct| Input {
        kind: Kind::I64,
        nullable: false,
        null_only_if_unmatched: false,
        distinct: Some(distinct),
        cost: 0.0,
        dense: true,
        magnitude: f64::INFINITY,
        range: None,
    };
    Leaf { inputs: vec![input(keys), input(groups)], filter: None, weight: None, block: 0, rows, unfiltered_rows: rows }
}

fn sparse(mut leaf: Leaf) -> Leaf {
    leaf.inputs[KEY].dense = false;
    leaf
}

/// A count over the join of two tables, as DuckDB would estimate it, grouped by these columns of them.
fn count(leaves: [Leaf; 2], groups: &[(usize, usize)]) -> Query {
    let [probe_rows, build_rows] = leaves.each_ref().map(|leaf| leaf.rows);
    let keys = leaves.iter().filter_map(|leaf| leaf.inputs[KEY].distinct).fold(1.0, f64::max);
    let key = |leaf| InputRef { leaf, input: KEY };
    Query {
        leaves: leaves.into(),
        equalities: vec![Equality { left: key(0), right: key(1), null_safe: false }],
        groups: groups.iter().map(|&(leaf, input)| InputRef { leaf, input }).collect(),
        aggregates: vec![Aggregate { function: Function::Count, branches: vec![Branch::default()] }],
        native_joins: vec![NativeJoin { probe_rows, build_rows, output_rows: probe_rows * build_rows / keys }],
        ..Query::default()
    }
}

#[track_caller]
fn assert_gate(query: &Query, opens: bool) {
    let costs = Plan::new(query).unwrap().costs;
    assert_eq!(costs.gain() > 0.0, opens, "{costs}");
}

#[test]
fn a_many_to_many_join_is_taken_at_any_size() {
    for rows in [1e3, 1e6, 1e9] {
        assert_gate(&count([table(rows, rows / 100.0, 9.0), table(rows, rows / 100.0, 9.0)], &[]), true);
    }
}

#[test]
fn a_foreign_key_join_is_taken_only_if_the_native_build_is_large() {
    let join = |facts, entities| count([table(facts, entities, 9.0), table(entities, entities, 9.0)], &[]);
    assert_gate(&join(1e8, 5e6), true);
    assert_gate(&join(1e8, 100.0), false);
    // The fused plan is cheaper here too, but by too little to be worth the risk.
    assert_gate(&join(2e4, 1e4), false);
}

#[test]
fn a_semi_join_to_a_few_keys_is_declined_whatever_the_host_expects_of_it() {
    let mut query = count([table(6e6, 2e5, 9.0), Leaf { block: 1, ..table(200.0, 200.0, 9.0) }], &[(0, KEY)]);
    let keys = std::mem::take(&mut query.equalities);
    query.outer_joins.push(OuterJoin { kind: JoinKind::Semi, parent: 0, child: 1, keys, guard: None });
    query.native_joins[0].output_rows = 6e6 / 5.0;
    let joined = Plan::new(&query).unwrap().costs.estimates().joined;
    assert!(joined < 2e4, "{joined}");
    assert_gate(&query, false);
}

#[test]
fn a_one_to_one_join_on_millions_of_sparse_keys_is_declined() {
    assert_gate(&count([sparse(table(2e7, 2e7, 9.0)), sparse(table(2e7, 2e7, 9.0))], &[]), false);
}

#[test]
fn groups_from_both_sides_need_many_rows_for_each_sparse_key() {
    let join = |keys| count([sparse(table(1e7, keys, 1e3)), sparse(table(1e7, keys, 1e3))], &[(0, GROUP), (1, GROUP)]);
    assert_gate(&join(6e6), false);
    assert_gate(&join(1e5), true);
}

#[test]
fn a_join_without_statistics_is_taken_to_be_many_to_many() {
    let mut query = count([table(1e4, 1e4, 9.0), table(1e4, 1e4, 9.0)], &[]);
    assert_gate(&query, false);
    query.leaves.iter_mut().for_each(|leaf| leaf.inputs[KEY].distinct = None);
    assert_gate(&query, true);
}

#[test]
fn a_costly_argument_is_declined_if_few_of_its_rows_join() {
    let mut query = count([table(1e8, 5e7, 9.0), table(5e6, 5e6, 9.0)], &[]);
    query.leaves[0].inputs[KEY].distinct = Some(1e8);
    query.leaves[0].inputs[GROUP].cost = 200.0;
    assert_gate(&query, false);
}

#[test]
fn pairs_that_would_all_spill_are_left_native() {
    let spills = |rows, memory_limit| {
        let side = || table(rows, 1e4, 5e3);
        Plan::new(&count([side(), side()], &[(0, GROUP), (1, GROUP)])).unwrap().costs.spills_every_pair(memory_limit)
    };
    assert!(spills(4e5, 100 << 20));
    assert!(!spills(4e5, 4 << 30));
    // Here many rows share each key and group, so the table takes far fewer pairs than the join has.
    assert!(!spills(4e9, 100 << 20));
}

#[test]
fn the_leaf_with_the_groups_is_the_root() {
    for leaf in [0, 1] {
        let query = count([table(1e7, 1e4, 1e3), table(1e7, 1e4, 1e3)], &[(leaf, GROUP)]);
        assert_eq!(Plan::new(&query).unwrap().root(), leaf);
    }
}

#[test]
fn of_two_leaves_with_groups_the_one_with_more_is_the_root() {
    for root in [0, 1] {
        let leaves = [0, 1].map(|leaf| sparse(table(1.5e7, 1.5e7, if leaf == root { 1.5e7 } else { 1e3 })));
        assert_eq!(Plan::new(&count(leaves, &[(0, GROUP), (1, GROUP)])).unwrap().root(), root);
    }
}

#[test]
fn a_hub_pairs_the_groups_of_both_sides_if_many_rows_share_each() {
    let has_hub = |rows| {
        let plan =
            Plan::new(&count([table(rows, 1e3, 100.0), table(rows, 1e3, 100.0)], &[(0, GROUP), (1, GROUP)])).unwrap();
        plan.is_hub(plan.root())
    };
    assert!(has_hub(1e8));
    assert!(!has_hub(2e3));
}

#[test]
fn without_statistics_the_leaf_with_the_groups_is_the_root() {
    let mut query = count([table(3e4, 1.0, 1.0), table(3e5, 1.0, 1.0)], &[(0, GROUP)]);
    for input in query.leaves.iter_mut().flat_map(|leaf| &mut leaf.inputs) {
        (input.distinct, input.dense) = (None, false);
    }
    assert_eq!(Plan::new(&query).unwrap().root(), 0);
}

fn unknown(rows: f64) -> Leaf {
    let mut leaf = table(rows, rows, 40.0);
    leaf.inputs.iter_mut().for_each(|input| (input.distinct, input.dense) = (None, false));
    leaf
}

#[test]
fn without_statistics_two_large_leaves_with_groups_get_no_hub() {
    let plan = Plan::new(&count([unknown(2e6), unknown(2e6)], &[(0, GROUP), (1, GROUP)])).unwrap();
    assert!(!plan.is_hub(plan.root()));
}

#[test]
fn without_statistics_facts_probe_a_small_dimension() {
    let mut query = count([unknown(2e6), unknown(4e4)], &[(1, GROUP)]);
    query.native_joins[0].output_rows = 4e4;
    assert_gate(&query, true);
    assert_eq!(Plan::new(&query).unwrap().root(), 0);
}
