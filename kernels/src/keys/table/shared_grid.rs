//! A direct table that all threads fill at once, as long as no key comes twice.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::KeyTable;
use crate::cache::{LOOKAHEAD, prefetch};
use crate::error::Result;
use crate::host::SharedPool;
use crate::keys::{Bounds, Grid, KeyFormat, Keys};
use crate::words::WordColumns;

pub struct SharedGrid {
    /// Until it is given back, its rows are reached only through `words`.
    table: KeyTable,
    words: *const [AtomicU64],
    grid: Grid,
    /// How many keys there are, and bounds that hold them.
    added: Mutex<(usize, Bounds)>,
}

// SAFETY: `words` are atomics, which the table owns.
unsafe impl Send for SharedGrid {}
unsafe impl Sync for SharedGrid {}

const _: () = assert!(align_of::<AtomicU64>() == align_of::<u64>());

impl SharedGrid {
    pub fn new(pool: &SharedPool, format: &KeyFormat, state_words: usize, bounds: Bounds) -> Result<Self> {
        let mut table = KeyTable::direct(pool, format, state_words, bounds.clone())?;
        let words = std::ptr::from_mut(&mut *table.rows) as *const [AtomicU64];
        Ok(Self { table, words, grid: Grid::new(bounds), added: Mutex::new((0, Bounds::empty(format.words()))) })
    }

    /// Gives each key its row of `states`, which are numbers and begin with a weight that is not zero. Returns the rows
    /// that it has not taken: those whose key is there already, or all if one lies outside the bounds.
    pub fn insert(&self, keys: &Keys, states: &WordColumns) -> Vec<u32> {
        let (mut bounds, stride) = (Bounds::empty(keys.len()), states.len());
        assert!(states.layout() == self.table.state_layout() && states.rows == keys.rows);
        bounds.include(keys);
        if !self.grid.bounds().contains(&bounds) {
            return (0..keys.rows as u32).collect();
        }
        // SAFETY: the rows stay where they are while the table is ours, and nothing else reads or writes them.
        let (words, slots, mut refused) = (unsafe { &*self.words }, self.grid.place(keys), Vec::new());
        let columns: Vec<&[u64]> = states.iter().map(|words| &**words).collect();
        for (row, &slot) in slots.iter().enumerate() {
            slots.get(row + LOOKAHEAD).inspect(|&&ahead| prefetch(&raw const words[ahead as usize * stride]));
            let stored = &words[slot as usize * stride..][..stride];
            if stored[0].compare_exchange(0, columns[0][row], Relaxed, Relaxed).is_ok() {
                stored.iter().zip(&columns).skip(1).for_each(|(word, column)| word.store(column[row], Relaxed));
            } else {
                refused.push(row as u32);
            }
        }
        let (count, seen) = &mut *self.added.lock().unwrap_or_else(PoisonError::into_inner);
        *count += keys.rows - refused.len();
        seen.unite(&bounds);
        refused
    }

    pub fn into_table(self) -> KeyTable {
        let (keys, seen) = self.added.into_inner().unwrap_or_else(PoisonError::into_inner);
        KeyTable { keys, seen: Some(seen), ..self.table }
    }
}
