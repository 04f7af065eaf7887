//! Whether a join has so many pairs with equal keys that an ordered index beats testing each pair.

use super::statistics::Statistics;
use crate::expression::Scalar;

/// A hash join tests about this many pairs in the time that one row takes to be indexed or searched for.
const PAIRS_PER_ROW: f64 = 8.0;
/// Fewer pairs than this are tested in well under a millisecond.
const FEWEST_PAIRS: f64 = 1e5;
/// Where nothing is known of the keys, each is taken to have so many rows. A wrong guess then costs a fraction more, where
/// the opposite one could cost any factor.
const ROWS_PER_UNKNOWN_KEY: f64 = 100.0;

/// The estimated pairs of two sides with so many `rows` and these `keys`, if they are many.
pub fn many_pairs(statistics: &Statistics, rows: [f64; 2], keys: &[[Scalar; 2]]) -> Option<f64> {
    let distinct = |side: usize| {
        let product: Option<f64> = keys.iter().map(|key| statistics.facts(&key[side]).distinct).product();
        product.map(|product| product.min(rows[side]))
    };
    let guess = rows[0].min(rows[1]) / ROWS_PER_UNKNOWN_KEY;
    let keys = distinct(0).into_iter().chain(distinct(1)).reduce(f64::max).unwrap_or(guess);
    let pairs = rows[0] * rows[1] / keys.max(1.0);
    are_many(pairs, rows).then_some(pairs)
}

pub(super) fn are_many(pairs: f64, rows: [f64; 2]) -> bool {
    pairs >= FEWEST_PAIRS.max(PAIRS_PER_ROW * (rows[0] + rows[1]))
}
