//! `min` and `max` of values of one word, and of their sums across leaves. Wider values are [`best`]'s.

use super::float_sum::add_floats;
use super::terms::Terms;
use super::{Argument, Finish, State, StateKind, Target, best, float, map, unless_none, zip};
use crate::column::{Kind, SIGN_BIT, Words, canonical_float, ordered_float, unordered_float};
use crate::error::Result;
use crate::words::{Layout, WordColumns};

/// The greatest [`rank`], or for `min` the greatest complement of one, so that zero is the state of no rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extreme {
    greatest: bool,
}

/// Maps the most significant words of numbers so that they sort as the numbers do. The two zeros of a float stay apart,
/// so that a result is always one of the values.
pub(super) fn rank(kind: Kind, words: Words) -> Words {
    match kind {
        Kind::F32 | Kind::F64 => {
            map(&words, |word| ordered_float(if float(word).is_nan() { canonical_float(word) } else { word }))
        }
        _ if kind.is_signed() => map(&words, |word| word ^ SIGN_BIT),
        _ => words,
    }
}

/// The inverse of [`rank`].
pub(super) fn unrank(kind: Kind, words: Words) -> Words {
    if kind.is_float() { map(&words, unordered_float) } else { rank(kind, words) }
}

impl Extreme {
    fn orient(self, ranks: Words) -> Words {
        if self.greatest { ranks } else { map(&ranks, |rank| !rank) }
    }
}

impl State for Extreme {
    fn layout(&self) -> Layout {
        Layout::numbers(1)
    }

    fn ignores_weight(&self) -> bool {
        true
    }

    fn value<'a>(&self, Argument { kind, mut words, .. }: Argument<'a>) -> WordColumns<'a> {
        words.update(0, |words| self.orient(rank(kind, words)));
        words
    }

    fn repeat<'a>(&self, states: WordColumns<'a>, counts: &[u64]) -> WordColumns<'a> {
        WordColumns::numbers([unless_none(&states[0], counts)])
    }

    fn merge(&self, target: Target, states: &WordColumns) -> Result<()> {
        target.fold_word(&states[0], u64::max)
    }
}

/// The [`Extreme`] of a sum of values of several leaves. Over all pairs of rows, that is the sum of their extremes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExtremeSum {
    pub extreme: Extreme,
    of_floats: bool,
}

impl State for ExtremeSum {
    fn layout(&self) -> Layout {
        self.extreme.layout()
    }

    fn ignores_weight(&self) -> bool {
        true
    }

    fn value<'a>(&self, argument: Argument<'a>) -> WordColumns<'a> {
        self.extreme.value(argument)
    }

    fn multiply<'a>(&self, a: WordColumns<'a>, b: WordColumns<'a>) -> WordColumns<'a> {
        let kind = if self.of_floats { Kind::F64 } else { Kind::I64 };
        let [ours, theirs] = [&a, &b].map(|states| unrank(kind, self.extreme.orient(states[0].clone())));
        let sums =
            if self.of_floats { zip(&ours, &theirs, add_floats) } else { zip(&ours, &theirs, u64::wrapping_add) };
        // No addend is at the end of its type, so a zero is always the state of no rows.
        let both = zip(&a[0], &b[0], u64::min);
        WordColumns::numbers([unless_none(&self.extreme.orient(rank(kind, sums)), &both)])
    }

    fn repeat<'a>(&self, states: WordColumns<'a>, counts: &[u64]) -> WordColumns<'a> {
        self.extreme.repeat(states, counts)
    }

    fn merge(&self, target: Target, states: &WordColumns) -> Result<()> {
        self.extreme.merge(target, states)
    }
}

pub(super) fn lower(mut terms: Terms, greatest: bool) -> Box<dyn Finish> {
    let extreme = Extreme { greatest };
    if let Some((branch, addends)) = terms.addends() {
        let kind = terms.query.input(addends[0]).kind;
        let state = StateKind::ExtremeSum(ExtremeSum { extreme, of_floats: kind.is_float() });
        return Box::new(Value { extreme, kind, word: terms.add(state, branch, &addends) });
    }
    let (branch, value) = terms.arguments();
    let kind = terms.query.input(value[0]).kind;
    if kind.words() > 1 {
        return best::lower(terms, greatest);
    }
    Box::new(Value { extreme, kind, word: terms.add(StateKind::Extreme(extreme), branch, value) })
}

struct Value {
    extreme: Extreme,
    kind: Kind,
    word: usize,
}

impl Finish for Value {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn ignores_weight(&self) -> bool {
        true
    }

    fn finish<'a>(&self, states: &WordColumns<'a>, _: &mut Vec<u64>) -> Result<WordColumns<'a>> {
        Ok(WordColumns::numbers([unrank(self.kind, self.extreme.orient(states[self.word].clone()))]))
    }
}
