//! The caller's words in a table's rows, and the texts among them.
//!
//! A text in a state can be replaced, as that of `max` is. Its bytes are given back, so that a table's memory follows
//! its keys and not the rows that went into it.

use std::ops::Range;

use super::KeyTable;
use crate::error::Result;
use crate::host::SharedPool;
use crate::text::{Arena, Text, long_length};
use crate::words::{Layout, WordColumns};

/// Fewer bytes of replaced texts than this are not worth a new arena.
const LEAST_RECLAIMED_BYTES: usize = 256 << 10;

/// Owns the long texts of a table's states.
pub(super) struct StateTexts {
    pub arena: Arena,
    /// The bytes in the arena to which no row points any more.
    replaced: usize,
}

/// Some of the state words of one row.
#[derive(Clone, Copy)]
pub struct StoredState<'a> {
    pub words: &'a [u64],
    /// Private copies of the above and of their layout, which [`text`](Self::text) can rely on.
    checked: (&'a [u64], &'a Layout),
}

impl<'a> StoredState<'a> {
    /// One row of `columns`, whose words are copied to `scratch`.
    pub fn of_row(columns: &'a WordColumns, row: usize, scratch: &'a mut Vec<u64>) -> Self {
        scratch.clear();
        scratch.extend(columns.iter().map(|words| words[row]));
        Self { words: scratch, checked: (scratch, columns.layout()) }
    }

    #[inline]
    pub fn text(self, word: usize) -> Text<'a> {
        let (words, layout) = self.checked;
        assert!(layout.texts().contains(&word));
        // SAFETY: a text of a state is all zeros, points into the table's arena, or is one of the columns'.
        unsafe { Text::from_words([words[word], words[word + 1]]) }
    }
}

impl StateTexts {
    pub fn new(pool: &SharedPool) -> Self {
        Self { arena: Arena::new(pool), replaced: 0 }
    }

    /// Reclaiming reads every row and copies every live text, so it waits until it frees more bytes than either.
    fn is_wasteful(&self, rows: &[u64]) -> bool {
        self.replaced > LEAST_RECLAIMED_BYTES.max(size_of_val(rows)).max(self.arena.bytes() / 2)
    }

    /// Moves the live texts to a new arena. `texts` are their first words in each row.
    fn reclaim(&mut self, pool: &SharedPool, rows: &mut [u64], stride: usize, texts: &[usize]) -> Result<()> {
        let lengths = rows.chunks_exact(stride).flat_map(|row| texts.iter().filter_map(|&word| long_length(row[word])));
        // There is one allocation and it comes first, so that a failure leaves every row as it was.
        let mut fresh = Self::new(pool);
        let mut room = fresh.arena.allocate(lengths.sum())?;
        for row in rows.chunks_exact_mut(stride) {
            for &word in texts {
                // SAFETY: the text is all zeros, or points into the old arena.
                let text = unsafe { Text::from_words([row[word], row[word + 1]]) };
                if !text.is_inline() {
                    let copy = room.split_off_mut(..text.length()).expect("the lengths were summed");
                    copy.copy_from_slice(text.bytes());
                    row[word + 1] = Text::new(copy).words()[1];
                }
            }
        }
        *self = fresh;
        Ok(())
    }
}

impl KeyTable {
    /// Says which of an empty table's state words are texts. The first word is the weight.
    pub fn with_states(self, states: &Layout) -> Self {
        assert!(self.keys == 0 && states.words() == self.state_words && states.has_numbers_at(0..1));
        assert!(states.texts().is_empty() || self.rows.iter().all(|&word| word == 0));
        Self { states: states.clone(), ..self }
    }

    pub fn state_layout(&self) -> &Layout {
        &self.states
    }

    /// The state words of the rows at `slots`.
    pub fn states_at(&self, slots: &[u32], words: Range<usize>) -> WordColumns<'_> {
        let columns = words.clone().map(|word| self.words_at(slots, word).into()).collect();
        // SAFETY: a text of a state is all zeros, or points into the table's arena.
        unsafe { WordColumns::from_raw(slots.len(), self.states.slice(words), columns) }
    }

    /// Calls `update` with each value and the `WORDS` numbers that begin at state word `first` of its slot.
    #[inline]
    pub fn update_numbers<const WORDS: usize, V>(
        &mut self,
        first: usize,
        values: impl Iterator<Item = (u32, V)>,
        mut update: impl FnMut(&mut [u64; WORDS], V),
    ) {
        assert!(first > 0 && self.states.has_numbers_at(first..first + WORDS));
        let (stride, rows) = (self.stride(), &mut self.rows[first..]);
        values.for_each(|(slot, value)| {
            update(rows[slot as usize * stride..].first_chunk_mut().expect("the slot is in the table"), value);
        });
    }

    /// For each of `rows` of `states` and its slot, in turn: if `replaces` says so of the row and what the slot has from
    /// state word `first` on, copies the row there. The table keeps its own copy of a text.
    #[inline]
    pub fn replace_states(
        &mut self,
        first: usize,
        states: &WordColumns,
        rows: impl Iterator<Item = (usize, u32)>,
        replaces: impl Fn(usize, StoredState) -> bool,
    ) -> Result<()> {
        let (layout, stride) = (states.layout(), self.stride());
        assert!(first > 0 && *layout == self.states.slice(first..first + layout.words()));
        let (table, texts) = (&mut *self.rows, &mut self.state_texts);
        for (row, slot) in rows {
            let stored = &mut table[slot as usize * stride + first..][..layout.words()];
            if !replaces(row, StoredState { words: stored, checked: (stored, layout) }) {
                continue;
            }
            let mut word = 0;
            while word < stored.len() {
                if layout.texts().contains(&word) {
                    let kept = texts.arena.keep(states.text(word, row))?.words();
                    texts.replaced += long_length(stored[word]).unwrap_or(0);
                    stored[word..word + 2].copy_from_slice(&kept);
                    word += 2;
                } else {
                    stored[word] = states[word][row];
                    word += 1;
                }
            }
            if texts.is_wasteful(table) {
                texts.reclaim(&self.pool, table, stride, self.states.texts())?;
            }
        }
        Ok(())
    }
}
