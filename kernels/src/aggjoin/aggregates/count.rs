//! `count`, and the weight that every entry has.

use super::{Argument, Finish, State, Target, zip};
use crate::column::Kind;
use crate::error::Result;
use crate::words::{Layout, WordColumns};

/// A count saturates, and a saturated count is an error only if it reaches a result.
pub struct Count;

impl State for Count {
    fn layout(&self) -> Layout {
        Layout::numbers(1)
    }

    fn is_integer_total(&self) -> bool {
        true
    }

    fn value<'a>(&self, argument: Argument<'a>) -> WordColumns<'a> {
        WordColumns::numbers([vec![1; argument.words.rows].into()])
    }

    fn repeat<'a>(&self, states: WordColumns<'a>, counts: &[u64]) -> WordColumns<'a> {
        WordColumns::numbers([zip(&states[0], counts, u64::saturating_mul)])
    }

    fn merge(&self, target: Target, states: &WordColumns) -> Result<()> {
        target.fold_word(&states[0], u64::saturating_add)
    }
}

pub(super) fn lower() -> Box<dyn Finish> {
    Box::new(Count)
}

impl Finish for Count {
    fn kind(&self) -> Kind {
        Kind::I64
    }

    /// Taking the counts away leaves no zero among them, and so no NULL.
    fn finish<'a>(&self, _: &WordColumns<'a>, counts: &mut Vec<u64>) -> Result<WordColumns<'a>> {
        Ok(WordColumns::numbers([std::mem::take(counts).into()]))
    }
}
