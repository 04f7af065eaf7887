//! The bound on the groups of an aggregate over a join.

use merganser_kernels::logical::{JoinType, Kind, LogicalPlan};

use crate::build::{Builder, columns};

/// For groups by these of the columns: a small table's key and value, and a large one's key and value.
fn groups_over_join(grouped: &[usize]) -> f64 {
    let mut builder = Builder::default();
    let sides = [builder.table(), builder.table()];
    let all = sides.map(columns).concat();
    let join = builder.join(JoinType::Inner, sides, &[[&all[0], &all[2]]]);
    let groups = grouped.iter().map(|&column| all[column].clone()).collect();
    let kind = Kind::Aggregate { groups, aggregates: Vec::new(), has_grouping_sets: false };
    let aggregate = builder.add(kind, &[join], grouped.len());
    for (operator, rows) in [(sides[0], 1e3), (sides[1], 1e6), (join, 1e8), (aggregate, 5e7)] {
        builder.plan.operators[operator].rows = rows;
    }
    LogicalPlan::new(builder.plan.operators)[aggregate].rows
}

#[test]
fn groups_of_one_side_are_no_more_than_its_rows() {
    assert_eq!(groups_over_join(&[0, 1]), 1e3);
    assert_eq!(groups_over_join(&[2, 3]), 1e6);
}

#[test]
fn a_key_belongs_to_either_side() {
    assert_eq!(groups_over_join(&[2, 1]), 1e3);
    assert_eq!(groups_over_join(&[2]), 1e3);
}

#[test]
fn groups_of_both_sides_keep_the_estimate() {
    assert_eq!(groups_over_join(&[1, 3]), 5e7);
}
