//! Consecutive numbers for keys, in the order in which the keys first come.

use super::{KeyFormat, KeyTable, Keys};
use crate::column::gather;
use crate::error::Result;
use crate::host::{Buffer, SharedPool};

/// This word of a table's row holds one more than its key's number.
const NUMBER: usize = 1;

pub struct Numbering {
    table: KeyTable,
}

/// A finished [`Numbering`], which gives the keys back.
pub struct NumberedKeys {
    table: KeyTable,
    /// By number, the key's slot in the table.
    slots: Buffer<u32>,
}

impl Numbering {
    /// `expected_rows` is a guess, and zero will do.
    pub fn new(pool: &SharedPool, format: &KeyFormat, expected_rows: usize) -> Result<Self> {
        Ok(Self { table: KeyTable::new(pool, format, NUMBER + 1, expected_rows)? })
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes()
    }

    /// The number of each key, from zero.
    pub fn number(&mut self, keys: &Keys) -> Result<Vec<u64>> {
        let mut next = self.table.key_count() as u64;
        let slots = self.table.upsert(keys, None)?;
        if next < self.table.key_count() as u64 {
            self.table.update_numbers(NUMBER, slots.iter().map(|&slot| (slot, ())), |[stored], ()| {
                if *stored == 0 {
                    next += 1;
                    *stored = next;
                }
            });
        }
        let mut numbers = self.table.words_at(&slots, NUMBER);
        numbers.iter_mut().for_each(|number| *number -= 1);
        Ok(numbers)
    }

    pub fn finish(self, pool: &SharedPool) -> Result<NumberedKeys> {
        let (mut slots, table) = (Buffer::zeroed(pool, self.table.key_count())?, self.table);
        for found in table.scan(0..table.slots()) {
            for (stored, slot) in table.words_at(&found, NUMBER).into_iter().zip(found) {
                slots[stored as usize - 1] = slot;
            }
        }
        Ok(NumberedKeys { table, slots })
    }
}

impl NumberedKeys {
    pub fn count(&self) -> usize {
        self.slots.len()
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes() + self.slots.bytes()
    }

    pub fn keys(&self, numbers: &[u64]) -> Keys<'_> {
        let numbers: Vec<u32> = numbers.iter().map(|&number| number as u32).collect();
        self.table.keys_at(&gather(&self.slots, &numbers))
    }
}
