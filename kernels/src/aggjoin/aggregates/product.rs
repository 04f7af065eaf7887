//! Products of two factors from different leaves, when no statistics bound them.
//!
//! A sum of products is computed as a product of sums, so no single product is ever seen. But the greatest and the
//! least of them are among the four products of the factors' extremes, and those tell whether any row would have
//! overflowed an integer, or given an infinite float or a NaN.
//!
//! A factor's own sum may overflow where its products do not, so huge floats are summed apart, scaled down:
//!
//! ```text
//! Factor   | sum of the ordinary values | scaled sum of the huge ones | span |
//! ```

use super::float_sum::{FloatSum, add_floats, scale_floats};
use super::{Argument, State, Target, unless_none};
use crate::aggjoin::query::TAME_MAGNITUDE;
use crate::column::{SIGN_BIT, Words, canonical_float, ordered_float, unordered_float};
use crate::error::Result;
use crate::words::{Layout, WordColumns};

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

    /// Whether a span of floats lies within [`TAME_MAGNITUDE`]. NaN does not.
    pub fn is_tame(self) -> bool {
        self.ends().is_none_or(|ends| ends.iter().all(|&end| float(end).abs() <= TAME_MAGNITUDE))
    }

    /// Whether the product of an integer of each span can be out of the range.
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
fn integer_spans(words: &[u64]) -> Vec<Words<'static>> {
    spans(words.iter().map(|word| word ^ SIGN_BIT).collect()).into()
}

/// The state of each float as a factor.
fn float_factors(words: &[u64]) -> Vec<Words<'static>> {
    let part = |pick: fn(f64) -> f64| words.iter().map(|&word| pick(f64::from_bits(word)).to_bits()).collect();
    let ordinary = part(|value| if value.abs() < HUGE { value } else { 0.0 });
    let huge = part(|value| if value.abs() >= HUGE && value.is_finite() { value / SCALE } else { 0.0 });
    let [high, low] = spans(words.iter().map(|&word| ordered_float(canonical_float(word))).collect());
    vec![ordinary, huge, high, low]
}

/// One where a row's two spans can overflow the range, else zero.
fn overflows(a: &[Words], b: &[Words], range: (i64, i64)) -> Words<'static> {
    if !Span::of_all(a).overflows(Span::of_all(b), range) {
        return vec![0; a[0].len()].into();
    }
    (0..a[0].len()).map(|row| u64::from(Span::at(a, row).overflows(Span::at(b, row), range))).collect()
}

/// For each row, the sum of the products of every value behind one factor with every value behind the other.
fn multiply_factors(a: &[Words], b: &[Words]) -> Words<'static> {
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

/// One factor of a checked product of integers: its [`Span`].
pub struct Spans;

impl State for Spans {
    fn layout(&self) -> Layout {
        Layout::numbers(2)
    }

    fn ignores_weight(&self) -> bool {
        true
    }

    fn value<'a>(&self, argument: Argument<'a>) -> WordColumns<'a> {
        WordColumns::numbers(integer_spans(&argument.words[0]))
    }

    fn repeat<'a>(&self, states: WordColumns<'a>, counts: &[u64]) -> WordColumns<'a> {
        WordColumns::numbers(states.iter().map(|words| unless_none(words, counts)))
    }

    fn merge(&self, target: Target, states: &WordColumns) -> Result<()> {
        let spans = states[0].iter().zip(&*states[1]).map(|(&high, &low)| [high, low]);
        target.fold(spans, |a, b| [a[0].max(b[0]), a[1].max(b[1])])
    }
}

/// Where two [`Spans`] meet: one if a product of their integers leaves the range, and otherwise zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Overflow {
    pub range: (i64, i64),
}

impl State for Overflow {
    fn layout(&self) -> Layout {
        Layout::numbers(1)
    }

    fn ignores_weight(&self) -> bool {
        true
    }

    fn value<'a>(&self, argument: Argument<'a>) -> WordColumns<'a> {
        Spans.value(argument)
    }

    fn multiply<'a>(&self, a: WordColumns<'a>, b: WordColumns<'a>) -> WordColumns<'a> {
        WordColumns::numbers([overflows(&a, &b, self.range)])
    }

    fn repeat<'a>(&self, states: WordColumns<'a>, counts: &[u64]) -> WordColumns<'a> {
        Spans.repeat(states, counts)
    }

    fn merge(&self, target: Target, states: &WordColumns) -> Result<()> {
        target.fold_word(&states[0], |a, b| a | b)
    }
}

/// One factor of a product of floats that may be of any size, laid out as the module's diagram shows.
pub struct Factor;

impl State for Factor {
    fn layout(&self) -> Layout {
        Layout::numbers(4)
    }

    fn value<'a>(&self, argument: Argument<'a>) -> WordColumns<'a> {
        WordColumns::numbers(float_factors(&argument.words[0]))
    }

    fn repeat<'a>(&self, mut states: WordColumns<'a>, counts: &[u64]) -> WordColumns<'a> {
        let span = Spans.repeat(states.split_off(2), counts);
        WordColumns::numbers(states.iter().map(|sums| scale_floats(sums, counts)).chain(span.into_words()))
    }

    fn merge(&self, target: Target, states: &WordColumns) -> Result<()> {
        let [sum, huge, high, low] = [0, 1, 2, 3].map(|word| &*states[word]);
        let factors = (0..sum.len()).map(|row| [sum[row], huge[row], high[row], low[row]]);
        target.fold(factors, |a, b| [add_floats(a[0], b[0]), add_floats(a[1], b[1]), a[2].max(b[2]), a[3].max(b[3])])
    }
}

/// Where two [`Factor`]s meet: the sum of their products, which is from then on a [`FloatSum`].
pub struct UnboundedProduct;

impl State for UnboundedProduct {
    fn layout(&self) -> Layout {
        FloatSum.layout()
    }

    fn value<'a>(&self, argument: Argument<'a>) -> WordColumns<'a> {
        Factor.value(argument)
    }

    fn multiply<'a>(&self, a: WordColumns<'a>, b: WordColumns<'a>) -> WordColumns<'a> {
        WordColumns::numbers([multiply_factors(&a, &b)])
    }

    fn repeat<'a>(&self, states: WordColumns<'a>, counts: &[u64]) -> WordColumns<'a> {
        FloatSum.repeat(states, counts)
    }

    fn merge(&self, target: Target, states: &WordColumns) -> Result<()> {
        FloatSum.merge(target, states)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::PlainPool;
    use crate::keys::{KeyFormat, KeyTable};

    fn summarise(state: &dyn State, states: Vec<Words>) -> Vec<Words<'static>> {
        let words = 1 + state.layout().words();
        let mut table = KeyTable::new(&PlainPool::unlimited(), &KeyFormat::new(Vec::new()), words, 0).unwrap();
        state.merge(Target::new(&mut table, 1, None), &WordColumns::numbers(states)).unwrap();
        (1..words).map(|word| table.words_at(&[0], word).into()).collect()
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
            let [ours, theirs] = [&a, &b].map(|side| summarise(&Spans, integer_spans(bytemuck::cast_slice(side))));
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
            let [ours, theirs] = [&a, &b].map(|side| summarise(&Factor, float_factors(bytemuck::cast_slice(side))));
            let products = || a.iter().flat_map(|a| b.iter().map(move |b| a * b));
            let (want, got) = (products().sum::<f64>(), f64::from_bits(multiply_factors(&ours, &theirs)[0]));
            let rounding = 1e-12 * products().map(f64::abs).sum::<f64>();
            let close = want.is_finite() && (got - want).abs() <= rounding;
            assert!(close || got == want || got.is_nan() && want.is_nan(), "{a:?} {b:?}: {got}, not {want}");
        }
    }
}
