//! One thread's slots for the values of a dictionary, so that a key with [`Codes`](crate::column::Codes) is hashed once
//! for each dictionary and not for each row.

use super::directory::NO_SLOT;
use super::{Points, Time};
use crate::column::{gather, select};

const UNKNOWN: u32 = u32::MAX;

#[derive(Default)]
pub struct SlotCache {
    dictionary: Option<u64>,
    /// By code.
    slots: Vec<u32>,
}

impl SlotCache {
    /// The slot of every row. `find` gives the same for other points, and always the same slot for one key.
    pub fn slots<T: Time, E>(
        &mut self,
        points: &Points<T>,
        find: impl FnOnce(&Points<T>) -> Result<Vec<u32>, E>,
    ) -> Result<Vec<u32>, E> {
        let Some(codes) = points.codes() else { return find(points) };
        if self.dictionary.replace(codes.dictionary) != Some(codes.dictionary) {
            self.slots.clear();
            self.slots.resize(codes.count, UNKNOWN);
        }
        let mut slots = match points.usable() {
            None => gather(&self.slots, codes.rows),
            Some(rows) => points.spread(gather(&self.slots, &gather(codes.rows, rows)), NO_SLOT),
        };
        let unknown = select(0..slots.len(), |row| slots[row] == UNKNOWN);
        if !unknown.is_empty() {
            let found = find(&points.only(unknown.clone()))?;
            for row in unknown.into_iter().map(|row| row as usize) {
                (slots[row], self.slots[codes.rows[row] as usize]) = (found[row], found[row]);
            }
        }
        Ok(slots)
    }
}
