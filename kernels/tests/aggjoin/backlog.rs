//! Rows that wait in a backlog count as those that go to a table at once.

use fastrand::Rng;

use crate::case::Case;
use crate::check;
use crate::host::Machine;

const FIRST_ROWS: usize = 70_000;
const LATER_ROWS: usize = 60_000;
/// The estimates promise so many rows, each with a key of its own.
const EXPECTED_ROWS: f64 = 2e6;

/// The first rows of each leaf have a key each, which is no long text. `later` gives the keys of the others.
fn sparse_case(rng: &mut Rng, later: fn(&mut Rng, usize) -> usize) -> Case {
    let has_keyed_child = |case: &Case| {
        case.rows.iter().all(|rows| rows.len() > 1000) && case.query.groups.iter().all(|group| group.leaf == 0)
    };
    let mut case = std::iter::repeat_with(|| Case::random(rng, 2, 2048)).find(has_keyed_child).unwrap();
    for (leaf, rows) in case.query.leaves.iter_mut().zip(&mut case.rows) {
        (leaf.rows, leaf.unfiltered_rows) = (EXPECTED_ROWS, EXPECTED_ROWS);
        (leaf.inputs[0].distinct, leaf.inputs[0].range, leaf.inputs[0].dense) = (Some(EXPECTED_ROWS), None, false);
        *rows = rows.iter().copied().cycle().take(FIRST_ROWS + LATER_ROWS).collect();
        for (number, row) in rows.iter_mut().enumerate() {
            let key = if number < FIRST_ROWS { 2 * number } else { later(rng, number) };
            row[0] = Some(key as i64 * 1_000_003);
        }
    }
    case
}

#[test]
fn backlogs_agree_with_the_model() {
    let later_keys: [fn(&mut Rng, usize) -> usize; 3] = [
        |rng, number| 2 * rng.usize(FIRST_ROWS..=number),
        |_, number| 2 * (number % FIRST_ROWS),
        |rng, number| rng.usize(..4 * number),
    ];
    let mut reports = Vec::new();
    for seed in 0..24 {
        fastrand::seed(seed);
        let case = sparse_case(&mut Rng::with_seed(seed), later_keys[seed as usize % 3]);
        let machine = Machine { busy: seed % 4 > 0, ..Machine::new(2, false) };
        reports.extend(check(seed, &case, machine, usize::MAX).unwrap());
    }
    reports.retain(|leaf| leaf.backlog);
    assert!(reports.iter().any(|leaf| leaf.spilled));
    assert!(reports.iter().any(|leaf| !leaf.spilled && leaf.shards > 1));
    assert!(reports.iter().any(|leaf| !leaf.spilled && leaf.shards == 1));
}
