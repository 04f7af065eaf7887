//! Sums of floats, and of their products.

use super::terms::{Polynomial, Terms};
use super::{Argument, Finish, State, StateKind, Target, any_mask, float, zip};
use crate::aggjoin::query::TAME_MAGNITUDE;
use crate::column::{Kind, Words};
use crate::error::Result;
use crate::words::{Layout, WordColumns};

pub struct FloatSum;

pub(super) fn add_floats(a: u64, b: u64) -> u64 {
    (float(a) + float(b)).to_bits()
}

/// Each float times its count. No copies give zero, even of an infinity.
pub(super) fn scale_floats(floats: &[u64], counts: &[u64]) -> Words<'static> {
    const TWO_TO_52: f64 = (1u64 << 52) as f64;
    let times = |word, count, by: f64| (float(word) * by).to_bits() & any_mask(count);
    // Below 2^52 a count becomes a float by placing its bits, which vectorises where a conversion does not.
    if counts.iter().fold(0, |bits, count| bits | count) >> 52 == 0 {
        zip(floats, counts, |word, count| times(word, count, float(count | TWO_TO_52.to_bits()) - TWO_TO_52))
    } else {
        zip(floats, counts, |word, count| times(word, count, count as f64))
    }
}

impl State for FloatSum {
    fn layout(&self) -> Layout {
        Layout::numbers(1)
    }

    fn value<'a>(&self, argument: Argument<'a>) -> WordColumns<'a> {
        argument.words
    }

    fn multiply<'a>(&self, a: WordColumns<'a>, b: WordColumns<'a>) -> WordColumns<'a> {
        WordColumns::numbers([zip(&a[0], &b[0], |a, b| (float(a) * float(b)).to_bits())])
    }

    fn repeat<'a>(&self, states: WordColumns<'a>, counts: &[u64]) -> WordColumns<'a> {
        WordColumns::numbers([scale_floats(&states[0], counts)])
    }

    fn merge(&self, target: Target, states: &WordColumns) -> Result<()> {
        target.fold_word(&states[0], add_floats)
    }
}

pub(super) fn lower(mut terms: Terms) -> Box<dyn Finish> {
    let query = terms.query;
    let is_unbounded = |factor| query.input(factor).magnitude > TAME_MAGNITUDE;
    Box::new(Sum(terms.add_products(|factors| match *factors {
        [a, b] if a.leaf != b.leaf && (is_unbounded(a) || is_unbounded(b)) => StateKind::UnboundedProduct,
        _ => StateKind::FloatSum,
    })))
}

struct Sum(Polynomial);

impl Finish for Sum {
    fn kind(&self) -> Kind {
        Kind::F64
    }

    fn finish<'a>(&self, states: &WordColumns<'a>, _: &mut Vec<u64>) -> Result<WordColumns<'a>> {
        let mut totals = vec![0.0; states.rows];
        let mut add = |&(by, word): &(i64, usize), read: fn(u64) -> f64| {
            totals.iter_mut().zip(&*states[word]).for_each(|(total, &word)| *total += by as f64 * read(word));
        };
        self.0.sums.iter().for_each(|term| add(term, float));
        self.0.counts.iter().for_each(|term| add(term, |count| count as f64));
        Ok(WordColumns::numbers([totals.into_iter().map(f64::to_bits).collect()]))
    }
}
