//! Consecutive numbers for keys, in the order in which the keys first come.

use super::{KeyFormat, KeyTable, Keys};
use crate::error::Result;
use crate::host::{Buffer, SharedPool};
use crate::words::WordColumns;

/// This word of a table's row holds one more than its key's number.
const NUMBER: usize = 1;

pub struct Numbering {
    table: KeyTable,
    /// For each word of the keys, its value for each number.
    columns: Vec<Buffer<u64>>,
}

impl Numbering {
    /// `expected_rows` is a guess, and zero will do.
    pub fn new(pool: &SharedPool, format: &KeyFormat, expected_rows: usize) -> Result<Self> {
        let columns = (0..format.words()).map(|_| Buffer::new(pool)).collect();
        Ok(Self { table: KeyTable::new(pool, format, NUMBER + 1, expected_rows)?, columns })
    }

    pub fn format(&self) -> &KeyFormat {
        self.table.format()
    }

    pub fn count(&self) -> usize {
        self.table.key_count()
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes() + self.columns.iter().map(Buffer::bytes).sum::<usize>()
    }

    /// The number of each key, from zero.
    pub fn number(&mut self, keys: &Keys) -> Result<Vec<u64>> {
        let known = self.count();
        let slots = self.table.upsert(keys, None)?;
        if self.count() > known {
            let mut new_slots = Vec::new();
            self.table.update_numbers(NUMBER, slots.iter().map(|&slot| (slot, slot)), |[stored], slot| {
                if *stored == 0 {
                    new_slots.push(slot);
                    *stored = (known + new_slots.len()) as u64;
                }
            });
            let new_keys = self.table.keys_at(&new_slots);
            self.columns.iter_mut().zip(&*new_keys).try_for_each(|(column, words)| column.extend_from_slice(words))?;
        }
        let mut numbers = self.table.words_at(&slots, NUMBER);
        numbers.iter_mut().for_each(|number| *number -= 1);
        Ok(numbers)
    }

    /// The number of each key that has one.
    pub fn find(&self, keys: &Keys) -> impl Iterator<Item = Option<u64>> {
        self.table.words_at(&self.table.find(keys), NUMBER).into_iter().map(|stored| stored.checked_sub(1))
    }

    /// The keys that have these numbers.
    pub fn keys(&self, numbers: &[u64]) -> Keys<'_> {
        self.words(numbers, self.columns.len())
    }

    /// The same, without the hash that [completes](KeyFormat::complete) a key.
    pub fn values(&self, numbers: &[u64]) -> WordColumns<'_> {
        self.words(numbers, self.format().words_of(0..self.format().columns().len()).end)
    }

    fn words(&self, numbers: &[u64], words: usize) -> WordColumns<'_> {
        let column = |words: &Buffer<u64>| numbers.iter().map(|&number| words[number as usize]).collect();
        let columns = self.columns[..words].iter().map(column).collect();
        // SAFETY: each number has the words of one whole key, whose texts lie in the table's arena.
        unsafe { WordColumns::from_raw(numbers.len(), self.format().layout().slice(0..words), columns) }
    }
}
