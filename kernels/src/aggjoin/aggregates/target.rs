//! The loops that merge a batch of states into a table.

use crate::error::Result;
use crate::keys::{KeyTable, StoredState};
use crate::words::WordColumns;

/// One term's states in a table, and the slot that each row of a batch goes to.
pub struct Target<'a> {
    table: &'a mut KeyTable,
    first_word: usize,
    /// `None` if the table has no key, and all rows go to slot zero.
    slots: Option<&'a [u32]>,
}

impl<'a> Target<'a> {
    pub fn new(table: &'a mut KeyTable, first_word: usize, slots: Option<&'a [u32]>) -> Self {
        Self { table, first_word, slots }
    }

    /// Merges states that are `WORDS` numbers.
    #[inline]
    pub(super) fn fold<const WORDS: usize>(
        self,
        states: impl Iterator<Item = [u64; WORDS]>,
        merge: impl Fn([u64; WORDS], [u64; WORDS]) -> [u64; WORDS],
    ) -> Result<()> {
        let update = |stored: &mut [u64; WORDS], state| *stored = merge(*stored, state);
        match self.slots {
            Some(slots) => self.table.update_numbers(self.first_word, slots.iter().copied().zip(states), update),
            None => {
                let total = states.fold([0; WORDS], &merge);
                self.table.update_numbers(self.first_word, std::iter::once((0, total)), update);
            }
        }
        Ok(())
    }

    /// Merges states that are one number.
    #[inline]
    pub(super) fn fold_word(self, words: &[u64], merge: impl Fn(u64, u64) -> u64) -> Result<()> {
        let merge_one = |[a]: [u64; 1], [b]: [u64; 1]| [merge(a, b)];
        if self.slots.is_some() {
            return self.fold(words.iter().map(|&word| [word]), merge_one);
        }
        // The lanes are independent, so that no merge waits for the one before.
        let (chunks, rest) = words.as_chunks::<16>();
        let lanes =
            chunks.iter().fold([0; 16], |lanes, chunk| std::array::from_fn(|lane| merge(lanes[lane], chunk[lane])));
        self.fold(lanes.iter().chain(rest).map(|&word| [word]), merge_one)
    }

    /// Merges states of any layout by keeping one of them. Of `rows`, each that `replaces` the stored state takes its place.
    #[inline]
    pub(super) fn replace(
        self,
        states: &WordColumns,
        rows: impl Iterator<Item = usize>,
        replaces: impl Fn(usize, StoredState) -> bool,
    ) -> Result<()> {
        let rows = rows.map(|row| (row, self.slots.map_or(0, |slots| slots[row])));
        self.table.replace_states(self.first_word, states, rows, replaces)
    }
}
