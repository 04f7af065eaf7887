//! Quantiles of values that each stand for many rows. The host gathers a group's values, and interpolates the result.

use crate::column::{SIGN_BIT, canonical_float, ordered_float};
use crate::error::{Error, Result};

/// How the word of a value sorts.
#[derive(Clone, Copy, Debug)]
pub enum Encoding {
    Unsigned,
    Signed,
    Double,
}

/// A value as a word, and then the number of rows that have it, which is not zero.
pub type Weighted = [u64; 2];

/// The quantile lies this `share` of the way from the value `low` to the value `high`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    pub low: u64,
    pub high: u64,
    /// Zero exactly if the quantile is the value of one row.
    pub share: f64,
}

/// Finds the quantile of each fraction, with DuckDB's ranks. A negative fraction counts from the greatest value. There
/// must be some values, and they are left in any order.
pub fn find(
    values: &mut [Weighted],
    encoding: Encoding,
    fractions: &[f64],
    interpolates: bool,
) -> Result<Vec<Position>> {
    let total: u128 = values.iter().map(|&[_, weight]| u128::from(weight)).sum();
    let Ok(rows) = i64::try_from(total).map(i64::cast_unsigned) else {
        let message = format!("Overflow in an aggregate over a join: a group has more than {} joined rows", i64::MAX);
        return Err(Error::OutOfRange(message));
    };
    match encoding {
        Encoding::Unsigned => values.sort_unstable_by_key(|&[word, _]| word),
        Encoding::Signed => values.sort_unstable_by_key(|&[word, _]| word ^ SIGN_BIT),
        Encoding::Double => values.sort_unstable_by_key(|&[word, _]| ordered_float(canonical_float(word))),
    }
    let descends = fractions.iter().any(|fraction| fraction.is_sign_negative());
    let at = |rank: f64| {
        let rank = (rank as u64).min(rows - 1);
        value_at(values, if descends { rows - 1 - rank } else { rank })
    };
    let position = |fraction: &f64| {
        let rank = if interpolates { (rows - 1) as f64 * fraction.abs() } else { nearest_rank(rows, fraction.abs()) };
        Position { low: at(rank.floor()), high: at(rank.ceil()), share: rank.fract() }
    };
    Ok(fractions.iter().map(position).collect())
}

/// The first row up to which there is this fraction of all. A product that misses a whole number only by rounding is that.
fn nearest_rank(rows: u64, fraction: f64) -> f64 {
    let scaled = rows as f64 * fraction;
    let is_whole = (scaled - scaled.round()).abs() <= rows as f64 * 4.0 * f64::EPSILON;
    (if is_whole { scaled.round() } else { scaled.ceil() }).max(1.0) - 1.0
}

fn value_at(sorted: &[Weighted], rank: u64) -> u64 {
    let mut rows = 0;
    let reaches = |&&[_, weight]: &&Weighted| {
        rows += weight;
        rows > rank
    };
    sorted.iter().find(reaches).expect("the rank is below the total weight")[0]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_count_as_repeated_rows() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut values: Vec<_> = (0..rng.usize(1..9)).map(|_| [rng.i64(-5..5) as u64, rng.u64(1..5)]).collect();
            let mut rows: Vec<i64> =
                values.iter().flat_map(|&[word, weight]| vec![word as i64; weight as usize]).collect();
            let (tenths, sign) = (rng.usize(..=10), if rng.bool() { 1 } else { -1 });
            rows.sort_by_key(|value| value * sign);
            let fraction = [tenths as f64 / 10.0 * sign as f64];

            let discrete = find(&mut values, Encoding::Signed, &fraction, false).unwrap()[0];
            let want = rows[(rows.len() * tenths).div_ceil(10).max(1) - 1] as u64;
            assert_eq!(discrete, Position { low: want, high: want, share: 0.0 });

            let Position { low, high, share } = find(&mut values, Encoding::Signed, &fraction, true).unwrap()[0];
            let (rank, rest) = ((rows.len() - 1) * tenths / 10, (rows.len() - 1) * tenths % 10);
            let want = rows[rank] as f64 + rest as f64 / 10.0 * (rows[rank + rest.min(1)] - rows[rank]) as f64;
            assert!((low as i64 as f64 + share * (high as i64 - low as i64) as f64 - want).abs() < 1e-9);
        }
    }

    #[test]
    fn nan_is_the_greatest_float() {
        let mut values = [-f64::NAN, f64::INFINITY, -1.0].map(|value| [value.to_bits(), 1]);
        assert_eq!(find(&mut values, Encoding::Double, &[0.5], true).unwrap()[0].low, f64::INFINITY.to_bits());
    }

    #[test]
    fn more_rows_than_can_be_counted_are_an_error() {
        assert!(find(&mut [[1, 1 << 62], [2, 1 << 62]], Encoding::Unsigned, &[0.5], true).is_err());
    }
}
