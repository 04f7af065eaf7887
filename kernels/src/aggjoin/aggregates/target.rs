//! The loops that merge states: a batch of them into a table, or stretches of them into the rows of a batch.

use std::ops::Range;

use crate::cache::prefetch;
use crate::error::Result;
use crate::keys::{KeyTable, StoredState};
use crate::words::WordColumns;

/// How many stretches ahead to prefetch. Each takes some tens of nanoseconds.
const STRETCHES_AHEAD: usize = 8;

/// Ranges of states, each with the row of a batch that it is merged into.
#[derive(Default)]
pub struct Stretches {
    pub rows: Vec<u32>,
    pub starts: Vec<u32>,
    pub ends: Vec<u32>,
}

impl Stretches {
    #[inline]
    pub fn push(&mut self, row: u32, range: Range<u32>) {
        self.rows.push(row);
        self.starts.push(range.start);
        self.ends.push(range.end);
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, Range<u32>)> {
        self.rows.iter().zip(self.starts.iter().zip(&self.ends)).map(|(&row, (&start, &end))| (row, start..end))
    }
}

/// Where one term's states are merged to.
pub struct Target<'a, 't>(Destination<'a, 't>);

enum Destination<'a, 't> {
    Table {
        table: &'a mut KeyTable,
        first_word: usize,
        /// The slot of each state. `None` if the table has no key, and all go to slot zero.
        slots: Option<&'a [u32]>,
    },
    Rows {
        /// The states that are being merged.
        states: &'a WordColumns<'t>,
        stretches: &'a Stretches,
        rows: &'a mut WordColumns<'t>,
    },
}

impl<'a, 't> Target<'a, 't> {
    pub fn new(table: &'a mut KeyTable, first_word: usize, slots: Option<&'a [u32]>) -> Self {
        Self(Destination::Table { table, first_word, slots })
    }

    /// `states` have their whole layout, and are those that [`merge`](super::State::merge) is given.
    pub fn of_stretches(states: &'a WordColumns<'t>, stretches: &'a Stretches, rows: &'a mut WordColumns<'t>) -> Self {
        Self(Destination::Rows { states, stretches, rows })
    }

    /// Merges states that are `WORDS` numbers.
    #[inline]
    pub(super) fn fold<const WORDS: usize>(
        self,
        states: impl Iterator<Item = [u64; WORDS]>,
        merge: impl Fn([u64; WORDS], [u64; WORDS]) -> [u64; WORDS],
    ) -> Result<()> {
        let update = |stored: &mut [u64; WORDS], state| *stored = merge(*stored, state);
        match self.0 {
            Destination::Table { table, first_word, slots: Some(slots) } => {
                table.update_numbers(first_word, slots.iter().copied().zip(states), update);
            }
            Destination::Table { table, first_word, slots: None } => {
                let total = states.fold([0; WORDS], &merge);
                table.update_numbers(first_word, std::iter::once((0, total)), update);
            }
            Destination::Rows { states, stretches, rows } => fold_stretches(states, stretches, rows, &merge),
        }
        Ok(())
    }

    /// Merges states that are one number.
    #[inline]
    pub(super) fn fold_word(self, words: &[u64], merge: impl Fn(u64, u64) -> u64) -> Result<()> {
        let merge_one = |[a]: [u64; 1], [b]: [u64; 1]| [merge(a, b)];
        if !matches!(self.0, Destination::Table { slots: None, .. }) {
            return self.fold(words.iter().map(|&word| [word]), merge_one);
        }
        // The lanes are independent, so that no merge waits for the one before.
        let (chunks, rest) = words.as_chunks::<16>();
        let lanes =
            chunks.iter().fold([0; 16], |lanes, chunk| std::array::from_fn(|lane| merge(lanes[lane], chunk[lane])));
        self.fold(lanes.iter().chain(rest).map(|&word| [word]), merge_one)
    }

    /// Merges states of any layout by keeping one of them. Of the rows whose flag in `candidates` is not zero, each that
    /// `replaces` the stored state takes its place.
    #[inline]
    pub(super) fn replace(
        self,
        states: &WordColumns,
        candidates: &[u64],
        replaces: impl Fn(usize, StoredState) -> bool,
    ) -> Result<()> {
        let is_candidate = |&row: &usize| candidates[row] != 0;
        match self.0 {
            Destination::Table { table, first_word, slots } => {
                let rows = (0..states.rows).filter(is_candidate).map(|row| (row, slots.map_or(0, |slots| slots[row])));
                table.replace_states(first_word, states, rows, replaces)
            }
            Destination::Rows { states, stretches, rows } => {
                let mut scratch = Vec::new();
                for (row, range) in stretches.iter() {
                    let (mut stored, mut winner) = (StoredState::of_row(rows, row as usize, &mut scratch), None);
                    // Backwards, because the latest row is the winner more often than the earliest.
                    for place in (range.start as usize..range.end as usize).rev().filter(is_candidate) {
                        if replaces(place, stored) {
                            (stored, winner) = (StoredState::of_row(states, place, &mut scratch), Some(place));
                        }
                    }
                    winner.inspect(|&winner| rows.set_row(row as usize, states, winner));
                }
                Ok(())
            }
        }
    }
}

#[inline]
fn fold_stretches<const WORDS: usize>(
    states: &WordColumns,
    stretches: &Stretches,
    rows: &mut WordColumns,
    merge: impl Fn([u64; WORDS], [u64; WORDS]) -> [u64; WORDS],
) {
    let columns: [&[u64]; WORDS] = std::array::from_fn(|word| &*states[word]);
    let mut totals: Vec<[u64; WORDS]> = (0..rows.rows).map(|row| std::array::from_fn(|word| rows[word][row])).collect();
    for (number, (row, range)) in stretches.iter().enumerate() {
        for ends in [&stretches.starts, &stretches.ends] {
            let ahead = ends.get(number + STRETCHES_AHEAD).map_or(0, |&place| place as usize);
            columns.iter().for_each(|column| prefetch(column.as_ptr().wrapping_add(ahead)));
        }
        let stretch = columns.map(|column| &column[range.start as usize..range.end as usize]);
        let total = &mut totals[row as usize];
        *total = (0..range.len()).map(|place| stretch.map(|column| column[place])).fold(*total, &merge);
    }
    for word in 0..WORDS {
        rows.numbers_mut(word).iter_mut().zip(&totals).for_each(|(into, total)| *into = total[word]);
    }
}
