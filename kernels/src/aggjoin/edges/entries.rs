//! The entries of a table, copied into a column for each word.

use std::ops::Range;
use std::sync::Arc;

use crate::column::Words;
use crate::error::Result;
use crate::host::{Buffer, SharedPool};
use crate::keys::{Bounds, KeyTable, Keys};
use crate::text::Arena;
use crate::words::{Layout, WordColumns};

/// Each entry is its states, and then the groups that it carries.
pub struct Entries {
    layout: Layout,
    columns: Vec<Buffer<u64>>,
    /// The greatest value of each state word.
    pub greatest: Vec<u64>,
    pub carried_bounds: Bounds,
    /// Owns the long texts.
    arena: Arc<Arena>,
}

impl Entries {
    /// `carried` are the words of the table's key to keep. `place` says where each batch of entries goes, and gives
    /// every position once.
    pub(super) fn new(
        pool: &SharedPool,
        table: KeyTable,
        carried: Range<usize>,
        mut place: impl FnMut(&Keys) -> Result<Vec<usize>>,
    ) -> Result<Self> {
        let (state_words, mut layout) = (table.state_words(), table.state_layout().clone());
        layout.append(&table.format().layout().slice(carried.clone()));
        let columns = (0..layout.words()).map(|_| Buffer::unset(pool, table.key_count()));
        let mut columns = columns.collect::<Result<Vec<_>>>()?;
        for slots in table.scan(0..table.slots()) {
            let (states, keys) = (table.states_at(&slots, 0..state_words), table.keys_at(&slots));
            let positions = place(&keys)?;
            for (column, words) in columns.iter_mut().zip(states.iter().chain(&keys[carried.clone()])) {
                let column = &mut **column;
                positions.iter().zip(&**words).for_each(|(&position, &word)| column[position] = word);
            }
        }
        Ok(Self {
            layout,
            carried_bounds: bounds_of(&columns[state_words..]),
            greatest: columns[..state_words].iter().map(|words| words.iter().copied().fold(0, u64::max)).collect(),
            columns,
            arena: Arc::new(table.into_arena()),
        })
    }

    /// Takes the states of each entry from that slot of a table, and its groups as a code. No state is a text.
    pub fn of_codes(pool: &SharedPool, states: &KeyTable, codes: Buffer<u64>) -> Result<Self> {
        assert!(states.state_layout().texts().is_empty() && codes.len() <= states.slots());
        let column = |word: usize| {
            let mut column = Buffer::unset(pool, codes.len())?;
            let words = states.rows()[word..].iter().step_by(states.stride());
            column.iter_mut().zip(words).for_each(|(into, &word)| *into = word);
            Ok(column)
        };
        let mut columns = (0..states.state_words()).map(column).collect::<Result<Vec<_>>>()?;
        let greatest = columns.iter().map(|words| words.iter().copied().fold(0, u64::max)).collect();
        let carried_bounds = bounds_of(std::slice::from_ref(&codes));
        columns.push(codes);
        let arena = Arc::new(Arena::new(pool));
        Ok(Self { layout: Layout::numbers(columns.len()), columns, greatest, carried_bounds, arena })
    }

    /// The entry of a table that has one key.
    pub fn single(pool: &SharedPool, table: KeyTable, carried: Range<usize>) -> Result<Self> {
        assert_eq!(table.key_count(), 1);
        Self::new(pool, table, carried, |_| Ok(vec![0]))
    }

    pub(super) fn try_clone(&self, pool: &SharedPool) -> Result<Self> {
        let copy = |words: &Buffer<u64>| {
            let mut copy = Buffer::new(pool);
            copy.extend_from_slice(words).map(|()| copy)
        };
        Ok(Self {
            layout: self.layout.clone(),
            columns: self.columns.iter().map(copy).collect::<Result<_>>()?,
            greatest: self.greatest.clone(),
            carried_bounds: self.carried_bounds.clone(),
            arena: self.arena.clone(),
        })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn count(&self) -> usize {
        self.columns[0].len()
    }

    pub fn column(&self, word: usize) -> &[u64] {
        &self.columns[word]
    }

    pub fn view(&self, entries: Range<usize>, words: Range<usize>) -> WordColumns<'_> {
        let columns = self.columns[words.clone()].iter().map(|column| column[entries.clone()].into()).collect();
        // SAFETY: `new` copied whole entries to every position, and kept the arena of their table.
        unsafe { WordColumns::from_raw(entries.len(), self.layout.slice(words), columns) }
    }

    /// The words that hold the carried groups.
    pub fn group_words(&self) -> Range<usize> {
        self.greatest.len()..self.columns.len()
    }

    pub(super) fn replace_groups(&mut self, codes: Buffer<u64>) {
        let states = self.greatest.len();
        self.carried_bounds = bounds_of(std::slice::from_ref(&codes));
        self.columns.splice(states.., [codes]);
        self.layout = self.layout.slice(0..states);
        self.layout.append(&Layout::numbers(1));
    }

    pub fn has_unit_weights(&self) -> bool {
        self.greatest[0] <= 1
    }

    pub(super) fn bytes(&self) -> usize {
        self.columns.iter().map(Buffer::bytes).sum::<usize>() + self.arena.bytes()
    }
}

fn bounds_of(columns: &[Buffer<u64>]) -> Bounds {
    let mut bounds = Bounds::empty(columns.len());
    bounds.include(&columns.iter().map(|column| Words::Borrowed(column)).collect::<Vec<_>>());
    bounds
}
