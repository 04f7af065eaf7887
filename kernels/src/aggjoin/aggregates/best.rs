//! `arg_min` and `arg_max`, and `min` and `max` of texts and of 128-bit integers.

use std::cmp::Ordering;

use super::extreme::{rank, unrank};
use super::terms::Terms;
use super::{Argument, Finish, State, StateKind, Target, unless_none, wide};
use crate::column::Kind;
use crate::error::Result;
use crate::keys::StoredState;
use crate::words::{Layout, WordColumns};

/// The row that sorts first by a value of any width: `| found | order | payload | payload is not NULL |`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Best {
    greatest: bool,
    order: Kind,
    payload: Option<Kind>,
}

const FOUND: usize = 0;
const ORDER: usize = 1;

impl Best {
    /// `compare` orders a row of the batch against a stored state.
    fn keep(
        self,
        target: Target,
        states: &WordColumns,
        compare: impl Fn(usize, StoredState) -> Ordering,
    ) -> Result<()> {
        let (found, wanted) = (&*states[FOUND], if self.greatest { Ordering::Greater } else { Ordering::Less });
        target.replace(states, found, |row, stored| stored.words[FOUND] == 0 || compare(row, stored) == wanted)
    }
}

impl State for Best {
    fn layout(&self) -> Layout {
        Layout::of([Kind::U8, self.order].into_iter().chain(self.payload.into_iter().flat_map(|kind| [kind, Kind::U8])))
    }

    fn ignores_weight(&self) -> bool {
        true
    }

    /// The first argument gives the state's words up to the order, and the second the rest.
    fn value<'a>(&self, Argument { position, kind, mut words, presence }: Argument<'a>) -> WordColumns<'a> {
        let rows = words.rows;
        if position > 0 {
            words.push(presence.map_or_else(|| vec![1; rows], <[u64]>::to_vec));
            return words;
        }
        if kind != Kind::Text {
            words.update(kind.words() - 1, |high| rank(kind, high));
        }
        self.multiply(WordColumns::numbers([vec![1; rows].into()]), words)
    }

    fn multiply<'a>(&self, mut a: WordColumns<'a>, b: WordColumns<'a>) -> WordColumns<'a> {
        a.append(b);
        a
    }

    fn repeat<'a>(&self, mut states: WordColumns<'a>, counts: &[u64]) -> WordColumns<'a> {
        states.update(FOUND, |found| unless_none(&found, counts));
        states
    }

    fn merge(&self, target: Target, states: &WordColumns) -> Result<()> {
        let low = &*states[ORDER];
        match self.order {
            Kind::Text => {
                self.keep(target, states, |row, stored| states.text(ORDER, row).bytes().cmp(stored.text(ORDER).bytes()))
            }
            Kind::I128 | Kind::U128 => self.keep(target, states, |row, stored| {
                wide(low[row], states[ORDER + 1][row]).cmp(&wide(stored.words[ORDER], stored.words[ORDER + 1]))
            }),
            _ => self.keep(target, states, |row, stored| low[row].cmp(&stored.words[ORDER])),
        }
    }
}

pub(super) fn lower(mut terms: Terms, greatest: bool) -> Box<dyn Finish> {
    let (branch, values) = terms.arguments();
    let kind = |&value| terms.query.input(value).kind;
    let best = Best { greatest, order: kind(&values[0]), payload: values.get(1).map(kind) };
    Box::new(Winner { best, word: terms.add(StateKind::Best(best), branch, values) })
}

struct Winner {
    best: Best,
    word: usize,
}

impl Finish for Winner {
    fn kind(&self) -> Kind {
        self.best.payload.unwrap_or(self.best.order)
    }

    fn ignores_weight(&self) -> bool {
        true
    }

    fn finish<'a>(&self, states: &WordColumns<'a>, counts: &mut Vec<u64>) -> Result<WordColumns<'a>> {
        let (kind, Best { order, payload, .. }) = (self.kind(), self.best);
        let first = self.word + ORDER + payload.map_or(0, |_| order.words());
        let mut values = states.copy(first..first + kind.words());
        if payload.is_some() {
            // The count still decides too, because a state that was repeated no times keeps its payload.
            counts.iter_mut().zip(&*states[first + kind.words()]).for_each(|(count, &present)| *count *= present);
        } else if kind != Kind::Text {
            values.update(kind.words() - 1, |high| unrank(kind, high));
        }
        Ok(values)
    }
}
