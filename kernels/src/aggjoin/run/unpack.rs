//! Turning the root's [bitmaps](crate::aggjoin::plan::Bitmaps) back into rows.

use super::Context;
use super::emit::root_keys;
use super::part::Part;
use crate::aggjoin::aggregates::TILE_BITS;
use crate::column::BATCH_ROWS;
use crate::error::Result;
use crate::keys::Keys;

/// The entries of a part that have been read, and not yet emitted.
#[derive(Default)]
pub struct Unpacker {
    slots: Vec<u32>,
    bitmaps: Vec<u64>,
    emitted: usize,
}

impl Unpacker {
    /// The keys of the next rows. Their word number `tile` holds a value, and not its tile.
    pub fn next_keys<'a>(&mut self, context: &'a Context, part: &'a mut Part, tile: usize) -> Result<Option<Keys<'a>>> {
        if self.emitted == self.slots.len() {
            let Some(slots) = part.next_slots() else { return Ok(None) };
            let states = part.table().states_at(&slots, 0..part.table().state_words());
            *self = Self { bitmaps: context.plan.outputs[0].finish(&states)?.0[0].to_vec(), slots, emitted: 0 };
        }
        // For each row: its entry, counted from `first`, and the number of its bit.
        let (first, mut entries, mut bits) =
            (self.emitted, Vec::with_capacity(BATCH_ROWS), Vec::with_capacity(BATCH_ROWS));
        for (entry, mut rest) in (0..).zip(self.bitmaps[first..].iter().copied()) {
            if entries.len() + rest.count_ones() as usize > BATCH_ROWS {
                break;
            }
            while rest != 0 {
                entries.push(entry);
                bits.push(u64::from(rest.trailing_zeros()));
                rest &= rest - 1;
            }
            self.emitted += 1;
        }
        let mut keys = root_keys(context, Part::table(part), &self.slots[first..self.emitted]).select(&entries);
        keys.numbers_mut(tile).iter_mut().zip(bits).for_each(|(word, bit)| *word = *word << TILE_BITS | bit);
        Ok(Some(keys))
    }
}
