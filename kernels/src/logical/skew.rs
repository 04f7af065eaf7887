//! Whether a join has a very common key, which statistics do not show. The host samples the key columns to find out.

use std::collections::HashMap;

use super::pairs::are_many;
use super::{Kind, LogicalPlan, OperatorId, safety};

/// Between smaller inputs, even a very common key makes few pairs.
const FEWEST_ROWS: f64 = 50_000.0;
/// A value is common if each stretch of a sample has it so often. In one stretch alone, the rows may just be sorted.
const FEWEST_OCCURRENCES: usize = 3;

/// The key of one side of a join, as a scan gives it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScannedKey {
    pub scan: OperatorId,
    pub column: usize,
    /// The rows of that side.
    pub rows: f64,
}

/// The keys of the large joins at and below `id`, the smaller side of each first.
pub fn keys_to_sample(plan: &LogicalPlan, id: OperatorId) -> Vec<[ScannedKey; 2]> {
    let operator = &plan[plan.source(id)];
    let Kind::Join(_, conditions) = &operator.kind else { return Vec::new() };
    let scanned = |side: usize| {
        let [key] = &conditions[..] else { return None };
        let (input, rows) = (operator.children[side], plan[operator.children[side]].rows);
        key.equality().filter(|_| rows >= FEWEST_ROWS)?;
        let &(scan, column) = safety::filter_targets(plan, input, &key.test.arguments[side]).first()?;
        Some(ScannedKey { scan, column, rows })
    };
    let own = scanned(0).zip(scanned(1)).map(|(a, b)| if a.rows <= b.rows { [a, b] } else { [b, a] });
    own.into_iter().chain(operator.children.iter().flat_map(|&side| keys_to_sample(plan, side))).collect()
}

/// The share of the rows that each common value has. A sample is the hashes of a few stretches of rows.
pub fn common_values(sample: &[&[u64]]) -> HashMap<u64, f64> {
    let shares = |stretch: &&[u64]| {
        let mut sorted = stretch.to_vec();
        sorted.sort_unstable();
        let runs = sorted.chunk_by(|a, b| a == b).filter(|run| run.len() >= FEWEST_OCCURRENCES);
        runs.map(|run| (run[0], run.len() as f64 / stretch.len() as f64)).collect::<HashMap<_, _>>()
    };
    let least = |a: HashMap<u64, f64>, b: HashMap<u64, f64>| {
        a.into_iter().filter_map(|(value, share)| Some((value, share.min(*b.get(&value)?)))).collect()
    };
    sample.iter().map(shares).reduce(least).unwrap_or_default()
}

/// Whether the [`common_values`] of two sides with so many `rows` make far more pairs than there are rows.
pub fn is_skewed(common: [&HashMap<u64, f64>; 2], rows: [f64; 2]) -> bool {
    let share: f64 = common[0].iter().filter_map(|(value, share)| Some(share * common[1].get(value)?)).sum();
    are_many(share * rows[0] * rows[1], rows)
}
