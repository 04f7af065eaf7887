//! Finding a very common key from samples.

use merganser_kernels::logical::skew::{common_values, is_skewed, keys_to_sample};
use merganser_kernels::logical::{JoinType, LogicalPlan};

use crate::build::{Builder, columns};

/// Whether two tables of a million rows are skewed, if each has this key in its row of that number.
fn tables_are_skewed(keys: [fn(u64) -> u64; 2]) -> bool {
    let common = keys.map(|key| {
        let stretches = [0, 122_880].map(|start| Vec::from_iter((start..start + 2048).map(key)));
        common_values(&[&stretches[0], &stretches[1]])
    });
    is_skewed([&common[0], &common[1]], [1e6; 2])
}

#[test]
fn a_key_must_be_common_on_both_sides() {
    let (unique, hot) = (|row| row, |row| if row % 100 == 0 { 0 } else { row });
    assert!(tables_are_skewed([hot, hot]));
    assert!(!tables_are_skewed([hot, unique]));
    assert!(!tables_are_skewed([hot, |row| if row % 100 == 0 { 1 } else { row }]));
}

#[test]
fn neither_sorted_nor_periodic_keys_are_common() {
    assert!(!tables_are_skewed([|row| row / 5; 2]));
    assert!(!tables_are_skewed([|row| row % 122_880; 2]));
}

#[test]
fn only_large_joins_are_sampled_and_the_smaller_side_first() {
    let sampled = |rows: [f64; 2]| {
        let mut builder = Builder::default();
        let sides = [builder.table(), builder.table()];
        let [left, right] = sides.map(columns);
        let join = builder.join(JoinType::Inner, sides, &[[&left[0], &right[1]]]);
        sides.iter().zip(rows).for_each(|(&side, rows)| builder.plan.operators[side].rows = rows);
        let keys = keys_to_sample(&LogicalPlan::new(builder.plan.operators), join);
        keys.concat().iter().map(|key| (key.scan, key.column)).collect::<Vec<_>>()
    };
    assert_eq!(sampled([1e7, 1e6]), [(1, 1), (0, 0)]);
    assert_eq!(sampled([1e7, 1e3]), []);
}
