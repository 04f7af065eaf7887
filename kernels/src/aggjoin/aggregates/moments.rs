//! Variances, standard deviations and the standard error.

use super::float_sum::scale_floats;
use super::terms::Terms;
use super::{Argument, Finish, State, StateKind, Target, float, map};
use crate::aggjoin::query::Spread;
use crate::column::Kind;
use crate::error::Result;
use crate::words::{Layout, WordColumns};

/// The count, the mean, and the sum of the squared distances from the mean, as floats. Raw sums of squares would cancel.
pub struct Moments;

pub(super) const COUNT: usize = 0;
pub(super) const MEAN: usize = 1;
pub(super) const SQUARES: usize = 2;

/// The pairwise update of Chan, Golub and LeVeque.
#[inline]
fn merge_moments(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    if b[0] == 0.0 {
        return a;
    }
    // A key's first row takes no branch of its own: the share is then one, and the last product zero.
    let (count, delta) = (a[0] + b[0], b[1] - a[1]);
    let share = b[0] / count;
    [count, a[1] + delta * share, a[2] + b[2] + delta * (delta * (a[0] * share))]
}

impl State for Moments {
    fn layout(&self) -> Layout {
        Layout::numbers(3)
    }

    fn value<'a>(&self, Argument { words, .. }: Argument<'a>) -> WordColumns<'a> {
        // Zero times an infinity is NaN, as the squares of several infinities are.
        let squares = map(&words[0], |value| (float(value) * 0.0).abs().to_bits());
        WordColumns::numbers([vec![1f64.to_bits(); words.rows].into(), words[0].clone(), squares])
    }

    fn repeat<'a>(&self, mut states: WordColumns<'a>, counts: &[u64]) -> WordColumns<'a> {
        for word in [COUNT, SQUARES] {
            states.update(word, |floats| scale_floats(&floats, counts));
        }
        states
    }

    fn merge(&self, target: Target, states: &WordColumns) -> Result<()> {
        let moments = states[0].iter().zip(&*states[1]).zip(&*states[2]);
        let moments = moments.map(|((&count, &mean), &squares)| [count, mean, squares]);
        target.fold(moments, |a, b| merge_moments(a.map(float), b.map(float)).map(f64::to_bits))
    }
}

pub(super) fn lower(mut terms: Terms, spread: Spread) -> Box<dyn Finish> {
    let (branch, value) = terms.arguments();
    Box::new(Measure { spread, word: terms.add(StateKind::Moments, branch, value) })
}

struct Measure {
    spread: Spread,
    word: usize,
}

impl Finish for Measure {
    fn kind(&self) -> Kind {
        Kind::F64
    }

    fn finish<'a>(&self, states: &WordColumns<'a>, counts: &mut Vec<u64>) -> Result<WordColumns<'a>> {
        let of_sample = matches!(self.spread, Spread::VarSamp | Spread::StddevSamp);
        let finish = |(count, &word): (&mut u64, &u64)| {
            // This also makes NULL of a sample of one row.
            *count = count.saturating_sub(of_sample.into());
            let variance = if *count == 0 { 0.0 } else { float(word) / *count as f64 };
            let result = match self.spread {
                Spread::Mean | Spread::Squares => float(word),
                Spread::VarPop | Spread::StddevPop if *count == 1 => 0.0,
                Spread::VarSamp | Spread::VarPop => variance,
                Spread::StddevSamp | Spread::StddevPop => variance.sqrt(),
                Spread::StandardError => variance.sqrt() / ((*count).max(1) as f64).sqrt(),
            };
            result.to_bits()
        };
        let word = self.word + if self.spread == Spread::Mean { MEAN } else { SQUARES };
        Ok(WordColumns::numbers([counts.iter_mut().zip(&*states[word]).map(finish).collect()]))
    }
}
