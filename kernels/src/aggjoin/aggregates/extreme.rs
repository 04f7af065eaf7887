//! `min` and `max` of values of one word. Wider values are [`best`]'s.

use super::terms::Terms;
use super::{Argument, Finish, State, StateKind, Target, best, float, map, unless_none};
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

pub(super) fn lower(mut terms: Terms, greatest: bool) -> Box<dyn Finish> {
    let (branch, value) = terms.arguments();
    let (kind, extreme) = (terms.query.input(value[0]).kind, Extreme { greatest });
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
