//! Keys divided among several tables.

use super::{Form, KeyTable};
use crate::error::Result;
use crate::host::SharedPool;
use crate::keys::compare::dispatch;
use crate::keys::hashed::{Find, View};
use crate::keys::{Bounds, Grid, KeyFormat, Keys};

/// A division of the keys among tables, so that each can be built by one thread, or loaded alone.
#[derive(Clone, Debug)]
pub enum Shards {
    /// By the first `bits` bits of the hash.
    Hashed { bits: u32 },
    /// Direct tables, each for `1 << bits` consecutive values of the first word.
    Ranges { bounds: Bounds, bits: u32 },
}

impl Shards {
    pub const ONE: Self = Self::Hashed { bits: 0 };

    pub fn count(&self) -> usize {
        match self {
            Self::Hashed { bits } => 1 << bits,
            Self::Ranges { bounds, bits } => (bounds.0[0].1.abs_diff(bounds.0[0].0) >> bits) as usize + 1,
        }
    }

    #[inline]
    pub fn of_hash(hash: u64, bits: u32) -> usize {
        (hash >> 32 >> (32 - bits)) as usize
    }

    /// The bounds of one of [`Ranges`](Self::Ranges).
    pub(super) fn bounds(&self, index: usize) -> Bounds {
        let Self::Ranges { bounds, bits } = self else { panic!("hashed shards have no bounds") };
        let mut bounds = bounds.clone();
        let (first, last) = bounds.0[0];
        let low = first + ((index as i64) << bits);
        bounds.0[0] = (low, low.saturating_add((1 << bits) - 1).min(last));
        bounds
    }

    /// An empty table for shard `index`.
    pub fn table(&self, index: usize, pool: &SharedPool, format: &KeyFormat, state_words: usize) -> Result<KeyTable> {
        match *self {
            Self::Hashed { bits } => KeyTable::hashed_shard(pool, format, state_words, bits),
            Self::Ranges { .. } => KeyTable::direct(pool, format, state_words, self.bounds(index)),
        }
    }

    /// One table with the rows of all, which is quicker to look up. `None` unless they are ranges that keep no text.
    pub fn concatenate(&self, tables: &[KeyTable]) -> Result<Option<KeyTable>> {
        let Self::Ranges { bounds, .. } = self else { return Ok(None) };
        if tables.iter().any(|table| table.text_bytes() > 0) {
            return Ok(None);
        }
        let KeyTable { pool, format, state_words, states, .. } = &tables[0];
        assert!(tables.iter().all(|table| table.grid().is_some() && table.states == *states));
        let mut whole = KeyTable::direct(pool, format, *state_words, bounds.clone())?.with_states(states);
        let mut start = 0;
        for table in tables {
            let rows = &table.rows[..table.slots() * state_words];
            whole.rows[start..][..rows.len()].copy_from_slice(rows);
            start += rows.len();
            whole.keys += table.keys;
            whole.seen.iter_mut().zip(&table.seen).for_each(|(seen, more)| seen.unite(more));
        }
        assert_eq!(start, whole.slots() * state_words);
        Ok(Some(whole))
    }

    /// For each key, which of the `tables` and which slot in it: as with [`KeyTable::find`], a row of zeros if absent.
    pub fn find(&self, tables: &[KeyTable], keys: &Keys) -> (Vec<u32>, Vec<u32>) {
        match self {
            &Self::Hashed { bits } => {
                assert!(tables.iter().all(|table| table.format.layout() == keys.layout()));
                let views: Vec<View> = tables
                    .iter()
                    .map(|table| match table.form {
                        Form::Hashed(buckets) => View::new(buckets, table.rows()),
                        Form::Direct(_) => panic!("a hashed shard stays hashed"),
                    })
                    .collect();
                let hashes = &tables[0].format.hashes(keys);
                let shards: Vec<u32> = hashes.iter().map(|&hash| Self::of_hash(hash, bits) as u32).collect();
                let bytes = tables.iter().map(KeyTable::bytes).sum();
                let slots = dispatch(
                    &tables[0].format,
                    keys,
                    Find { hashes, bytes, table: |key: usize| views[shards[key] as usize] },
                );
                (shards, slots)
            }
            Self::Ranges { bounds, bits } => {
                // The row of zeros that follows the whole grid is the one that follows the last shard.
                let mut slots = Grid::new(bounds.clone()).locate(keys);
                let (first, last) = bounds.0[0];
                let inner = (bounds.volume() / (last.abs_diff(first) as usize + 1)) as u32;
                let last_shard = tables.len() as u32 - 1;
                let shards: Vec<u32> = if inner == 1 {
                    slots.iter().map(|slot| (slot >> bits).min(last_shard)).collect()
                } else {
                    slots.iter().map(|slot| ((slot >> bits) / inner).min(last_shard)).collect()
                };
                slots.iter_mut().zip(&shards).for_each(|(slot, shard)| *slot -= (shard * inner) << bits);
                (shards, slots)
            }
        }
    }
}
