//! Which subplans the search makes leaves of.

use merganser_kernels::aggjoin::matching::{Match, Options, is_supported, match_aggregation};
use merganser_kernels::expression::{Comparison, Op, Scalar, Type};
use merganser_kernels::logical::{AggregateCall, JoinType, Kind, OperatorId};

use crate::build::{Builder, INTEGER, aggregate_call, call, columns, integer, node};

fn aggregate(mut builder: Builder, input: OperatorId, name: &str, argument: Scalar) -> Result<Match, String> {
    let ty = if name == "sum" { Type::HUGEINT } else { argument.ty };
    let aggregates = vec![aggregate_call(name, ty, &[&argument])];
    let top = builder.add(Kind::Aggregate { groups: Vec::new(), aggregates, has_grouping_sets: false }, &[input], 1);
    match_aggregation(
        &builder.plan,
        top,
        Options {
            force: true,
            trust_statistics: true,
            memory_limit: 1 << 30,
            is_skewed: false,
            replaces_pushdown: false,
        },
    )
}

fn leaves(builder: Builder, input: OperatorId, argument: &Scalar) -> Result<Vec<OperatorId>, String> {
    Ok(aggregate(builder, input, "sum", argument.clone())?.leaves.iter().map(|leaf| leaf.operator).collect())
}

/// Tables 0 to 3, of which the first two are joined.
fn joined_pair() -> (Builder, OperatorId, [[Scalar; 2]; 4]) {
    let mut builder = Builder::default();
    let tables = [(); 4].map(|()| columns(builder.table()));
    let pair = builder.join(JoinType::Inner, [0, 1], &[[&tables[0][1], &tables[1][0]]]);
    (builder, pair, tables)
}

#[test]
fn a_chain_is_fused_whole() {
    let (mut builder, pair, [a, b, c, _]) = joined_pair();
    let top = builder.join(JoinType::Inner, [pair, 2], &[[&b[1], &c[0]]]);
    assert_eq!(leaves(builder, top, &call("*", &[&a[0], &c[1]])), Ok(vec![0, 1, 2]));
}

#[test]
fn the_join_that_closes_a_cycle_becomes_a_leaf() {
    let (mut builder, pair, [a, b, c, d]) = joined_pair();
    let triangle = builder.join(JoinType::Inner, [pair, 2], &[[&b[1], &c[0]], [&a[0], &c[1]]]);
    let top = builder.join(JoinType::Inner, [triangle, 3], &[[&a[0], &d[0]]]);
    assert_eq!(leaves(builder, top, &d[1]), Ok(vec![triangle, 3]));
}

#[test]
fn a_filter_goes_down_to_its_leaf_only_if_it_cannot_fail() {
    for (function, fused) in [("hash", true), ("some_new_function", false)] {
        let (mut builder, pair, [a, _, c, _]) = joined_pair();
        let condition = call(function, &[&a[0]]).compare(Comparison::Less, &integer(7, INTEGER));
        let filter = builder.add(Kind::Filter(vec![condition]), &[pair], 0);
        let top = builder.join(JoinType::Inner, [filter, 2], &[[&a[1], &c[0]]]);
        assert_eq!(leaves(builder, top, &c[1]), Ok(if fused { vec![0, 1, 2] } else { vec![filter, 2] }));
    }
}

#[test]
fn a_projection_that_fills_in_nulls_stays_below_a_left_join() {
    for (join, fused) in [(JoinType::Inner, true), (JoinType::Left, false)] {
        let (mut builder, pair, [a, _, c, _]) = joined_pair();
        let projection = builder.project(pair, &[&a[1], &node(Op::Coalesce, INTEGER, &[&a[0], &integer(1, INTEGER)])]);
        let [key, value] = columns(projection);
        let top = builder.join(join, [2, projection], &[[&c[0], &key]]);
        assert_eq!(leaves(builder, top, &value), Ok(if fused { vec![2, 0, 1] } else { vec![2, projection] }));
    }
}

#[test]
fn an_argument_that_cannot_be_split_leaves_only_the_top_join_fused() {
    let (mut builder, pair, [a, b, c, _]) = joined_pair();
    let top = builder.join(JoinType::Inner, [pair, 2], &[[&b[1], &c[0]]]);
    assert_eq!(leaves(builder, top, &call("greatest", &[&a[0], &b[1]])), Ok(vec![pair, 2]));

    let (builder, pair, [a, b, ..]) = joined_pair();
    let refusal = aggregate(builder, pair, "max", call("*", &[&a[0], &b[1]])).err().unwrap();
    assert!(refusal.ends_with("cannot be proved to split among them"), "{refusal}");
}

#[test]
fn only_an_argument_that_can_fail_defers_its_errors() {
    for (function, error_columns) in [("hash", 0), ("some_new_function", 1)] {
        let (builder, pair, [a, ..]) = joined_pair();
        let found = aggregate(builder, pair, "max", call(function, &[&a[0]])).unwrap();
        assert_eq!(found.layout.error_columns.len(), error_columns);
    }
}

#[test]
fn a_function_that_only_has_the_name_of_an_aggregate_is_not_taken_for_it() {
    let sum = aggregate_call("sum", Type::HUGEINT, &[&columns(0)[0]]);
    assert!(is_supported(&sum));
    assert!(!is_supported(&AggregateCall { is_built_in: false, ..sum }));
}
