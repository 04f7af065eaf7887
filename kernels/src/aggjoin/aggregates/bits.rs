//! `bit_and`, `bit_or` and `bit_xor`, and the bitmaps of a `DISTINCT`.

use super::terms::Terms;
use super::{Argument, Finish, State, StateKind, Target, map, unless_none, zip};
use crate::column::{Kind, Words};
use crate::error::Result;
use crate::words::{Layout, WordColumns};

/// So many of a value's lowest bits give its place in a bitmap of one word.
pub const TILE_BITS: u32 = u64::BITS.ilog2();

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    /// Kept as the OR of the complements, so that zero is the state of no rows.
    And,
    Or,
    Xor,
    /// The OR of one bit for each value.
    Bitmap,
}

/// One word of the values, combined by the operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bits {
    operator: Operator,
    word: usize,
}

impl Operator {
    fn states(self, values: Words) -> Words {
        match self {
            Self::And => map(&values, |value| !value),
            Self::Or | Self::Xor => values,
            Self::Bitmap => map(&values, |value| 1 << (value % (1 << TILE_BITS))),
        }
    }

    fn results(self, states: Words) -> Words {
        match self {
            Self::And => map(&states, |state| !state),
            Self::Or | Self::Xor | Self::Bitmap => states,
        }
    }
}

impl State for Bits {
    fn layout(&self) -> Layout {
        Layout::numbers(1)
    }

    fn ignores_weight(&self) -> bool {
        self.operator != Operator::Xor
    }

    fn value<'a>(&self, argument: Argument<'a>) -> WordColumns<'a> {
        WordColumns::numbers([self.operator.states(argument.words[self.word].clone())])
    }

    fn repeat<'a>(&self, states: WordColumns<'a>, counts: &[u64]) -> WordColumns<'a> {
        WordColumns::numbers([match self.operator {
            Operator::And | Operator::Or | Operator::Bitmap => unless_none(&states[0], counts),
            Operator::Xor => zip(&states[0], counts, |word, count| word & (count & 1).wrapping_neg()),
        }])
    }

    fn merge(&self, target: Target, states: &WordColumns) -> Result<()> {
        match self.operator {
            Operator::And | Operator::Or | Operator::Bitmap => target.fold_word(&states[0], |a, b| a | b),
            Operator::Xor => target.fold_word(&states[0], |a, b| a ^ b),
        }
    }
}

pub(super) fn lower(mut terms: Terms, operator: Operator) -> Box<dyn Finish> {
    let (branch, value) = terms.arguments();
    let kind = terms.query.input(value[0]).kind;
    let words = (0..kind.words()).map(|word| terms.add(StateKind::Bits(Bits { operator, word }), branch, value));
    Box::new(Combined { operator, kind, words: words.collect() })
}

struct Combined {
    operator: Operator,
    kind: Kind,
    words: Vec<usize>,
}

impl Finish for Combined {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn ignores_weight(&self) -> bool {
        self.operator != Operator::Xor
    }

    fn finish<'a>(&self, states: &WordColumns<'a>, _: &mut Vec<u64>) -> Result<WordColumns<'a>> {
        Ok(WordColumns::numbers(self.words.iter().map(|&word| self.operator.results(states[word].clone()))))
    }
}
