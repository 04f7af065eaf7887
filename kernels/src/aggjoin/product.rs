//! Products of two factors from different leaves, when no statistics bound them.
//!
//! A sum of products is computed as a product of sums, so no single product is ever seen. But the greatest and the
//! least of them are among the four products of the factors' extremes, and those tell whether any row would have
//! overflowed an integer, or given an infinite float or a NaN.
//!
//! A factor's own sum may overflow where its products do not, so huge floats are summed apart, scaled down:
//!
//! ```text
//! Op::Factor   | sum of the ordinary values | scaled sum of the huge ones | span |
//! ```

use super::query::TAME_MAGNITUDE;
use crate::column::{SIGN_BIT, Words, canonical_float, ordered_float, unordered_float};

/// Fewer than 2^64 values below this have a finite sum.
const HUGE: f64 = 1e280;
/// 2^600, which brings huge values far from both ends of the range, and is exact.
const SCALE: f64 = f64::from_bits((1023 + 600) << 52);

/// The greatest value, as a word that sorts as it does, and the complement of the same for the least. So spans are
/// united by taking the greater of each word, and zeros are the span of no values.
#[derive(Clone, Copy)]
pub struct Span(pub [u64; 2]);

impl Span {
    fn at(columns: &[Words], row: usize) -> Self {
        Self([columns[0][row], columns[1][row]])
    }

    /// The union of the spans in two columns.
    pub fn of_all(columns: &[Words]) -> Self {
        Self([0, 1].map(|word| columns[word].iter().copied().fold(0, u64::max)))
    }

    fn ends(self) -> Option<[u64; 2]> {
        (self.0 != [0, 0]).then_some([self.0[0], !self.0[1]])
    }

    /// For floats. NaN is the greatest, and is not tame.
    pub fn is_tame(self) -> bool {
        self.ends().is_none_or(|ends| ends.iter().all(|&end| float(end).abs() <= TAME_MAGNITUDE))
    }

    /// For integers: whether the product of a value of each can be out of the range.
    pub fn overflows(self, other: Self, (least, greatest): (i64, i64)) -> bool {
        let integer = |end: u64| i128::from((end ^ SIGN_BIT) as i64);
        let outside = |product: i128| product < least.into() || product > greatest.into();
        let (Some(ours), Some(theirs)) = (self.ends(), other.ends()) else { return false };
        ours.iter().any(|&a| theirs.iter().any(|&b| outside(integer(a) * integer(b))))
    }
}

fn float(end: u64) -> f64 {
    f64::from_bits(unordered_float(end))
}

fn spans(ranks: Vec<u64>) -> [Words<'static>; 2] {
    let complements = ranks.iter().map(|rank| !rank).collect();
    [ranks.into(), complements]
}

/// The [`Span`] of each integer.
pub fn integer_spans(words: &[u64]) -> Vec<Words<'static>> {
    spans(words.iter().map(|word| word ^ SIGN_BIT).collect()).into()
}

/// The state of each float as a factor.
pub fn float_factors(words: &[u64]) -> Vec<Words<'static>> {
    let part = |pick: fn(f64) -> f64| words.iter().map(|&word| pick(f64::from_bits(word)).to_bits()).collect();
    let ordinary = part(|value| if value.abs() < HUGE { value } else { 0.0 });
    let huge = part(|value| if value.abs() >= HUGE && value.is_finite() { value / SCALE } else { 0.0 });
    let [high, low] = spans(words.iter().map(|&word| ordered_float(canonical_float(word))).collect());
    vec![ordinary, huge, high, low]
}

/// One where a row's two spans can overflow the range, else zero.
pub fn overflows(a: &[Words], b: &[Words], range: (i64, i64)) -> Words<'static> {
    if !Span::of_all(a).overflows(Span::of_all(b), range) {
        return vec![0; a[0].len()].into();
    }
    (0..a[0].len()).map(|row| u64::from(Span::at(a, row).overflows(Span::at(b, row), range))).collect()
}

/// For each row, the sum of the products of every value behind one factor with every value behind the other.
pub fn multiply_factors(a: &[Words], b: &[Words]) -> Words<'static> {
    if Span::of_all(&a[2..]).is_tame() && Span::of_all(&b[2..]).is_tame() {
        return a[0].iter().zip(&*b[0]).map(|(&a, &b)| (f64::from_bits(a) * f64::from_bits(b)).to_bits()).collect();
    }
    let product = |row: usize| {
        let (ours, theirs) = (Span::at(&a[2..], row).ends()?, Span::at(&b[2..], row).ends()?);
        // A zero between the ends meets an infinity only if the ends do too, with both signs.
        let corners = ours.into_iter().flat_map(|a| theirs.map(|b| float(a) * float(b)));
        let not_finite = corners.filter(|corner| !corner.is_finite()).reduce(|a, b| a + b);
        let [[a, huge_a], [b, huge_b]] = [a, b].map(|state| [0, 1].map(|word| f64::from_bits(state[word][row])));
        Some(not_finite.unwrap_or(a * b + (huge_a * b + a * huge_b) * SCALE))
    };
    (0..a[0].len()).map(|row| product(row).unwrap_or(0.0).to_bits()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::aggjoin::state::{Op, Target, combine};
    use crate::host::PlainPool;
    use crate::text::Arena;

    fn summarise(op: Op, states: &[Words]) -> Vec<Words<'static>> {
        let (mut row, arena) = (vec![0; op.words()], &mut Arena::new(&PlainPool::unlimited()));
        combine(op, Target { rows: &mut row, stride: op.words(), slots: None, arena }, states).unwrap();
        row.into_iter().map(|word| vec![word].into()).collect()
    }

    fn sample<T: Copy>(rng: &mut fastrand::Rng, values: &[T]) -> Vec<T> {
        (0..rng.usize(..4)).map(|_| values[rng.usize(..values.len())]).collect()
    }

    #[test]
    fn an_overflow_is_found_exactly_when_some_pair_has_one() {
        let mut rng = fastrand::Rng::with_seed(1);
        let values = [0, 1, -1, 2, -2, 1 << 62, -1 << 62, i64::MAX, i64::MIN];
        for _ in 0..5000 {
            let (a, b) = (sample(&mut rng, &values), sample(&mut rng, &values));
            let [ours, theirs] = [&a, &b].map(|side| summarise(Op::Span, &integer_spans(bytemuck::cast_slice(side))));
            let expected = a.iter().any(|a| b.iter().any(|&b| a.checked_mul(b).is_none()));
            assert_eq!(overflows(&ours, &theirs, (i64::MIN, i64::MAX))[0], u64::from(expected), "{a:?} {b:?}");
        }
    }

    #[test]
    fn a_product_of_sums_is_the_sum_of_the_products() {
        let mut rng = fastrand::Rng::with_seed(1);
        let small = [0.0, -0.0, 1e-305, 3e-305, -7e-305];
        let any = [0.0, 3.0, -5.0, 1e200, -1e200, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
        for trial in 0..20_000 {
            let (a, b) = match trial % 4 {
                0 => (sample(&mut rng, &[1.7e308, 9e307, 1e270, f64::INFINITY]), sample(&mut rng, &small)),
                _ => (sample(&mut rng, &any), sample(&mut rng, &any)),
            };
            let [ours, theirs] = [&a, &b].map(|side| summarise(Op::Factor, &float_factors(bytemuck::cast_slice(side))));
            let products = || a.iter().flat_map(|a| b.iter().map(move |b| a * b));
            let (want, got) = (products().sum::<f64>(), f64::from_bits(multiply_factors(&ours, &theirs)[0]));
            let rounding = 1e-12 * products().map(f64::abs).sum::<f64>();
            let close = want.is_finite() && (got - want).abs() <= rounding;
            assert!(close || got == want || got.is_nan() && want.is_nan(), "{a:?} {b:?}: {got}, not {want}");
        }
    }
}
