//! Hashed shards that all threads fill at once, as long as no key comes twice.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::{KeyTable, Shards};
use crate::error::Result;
use crate::host::SharedPool;
use crate::keys::{KeyFormat, Keys};
use crate::words::WordColumns;

/// With more shards, a batch has too few rows for each.
const MOST_SHARD_BITS: u32 = 5;
/// Keys that repeat mostly show it within so many rows. Only then do the shards take the size that is expected of them.
const TRIAL_KEYS: usize = 1 << 15;

pub struct SharedShards {
    format: KeyFormat,
    shards: Vec<Mutex<SharedShard>>,
    expected_keys: usize,
    /// The shard with which the next batch begins, so that threads seldom meet.
    next_start: AtomicUsize,
    bytes: AtomicUsize,
}

struct SharedShard {
    table: KeyTable,
    /// After a repeated key the table can be scanned, but not searched.
    has_repeats: bool,
}

impl SharedShards {
    pub fn new(
        pool: &SharedPool,
        format: &KeyFormat,
        state_words: usize,
        expected_keys: usize,
        threads: usize,
    ) -> Result<Self> {
        let bits = (4 * threads).next_power_of_two().ilog2().min(MOST_SHARD_BITS);
        let shard = |_| {
            let table = KeyTable::hashed_shard(pool, format, state_words, bits)?;
            Ok(Mutex::new(SharedShard { table, has_repeats: false }))
        };
        let shards = (0..1 << bits).map(shard).collect::<Result<_>>()?;
        Ok(Self { format: format.clone(), shards, expected_keys, next_start: 0.into(), bytes: 0.into() })
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Gives each key its row of `states`, which are numbers and begin with a weight that is not zero. Returns the rows
    /// that it has not taken: all those of each shard in which a key repeats.
    pub fn insert(&self, keys: &Keys, states: &WordColumns) -> Result<Vec<u32>> {
        let count = self.shards.len();
        let mut rows = vec![Vec::with_capacity(2 * keys.rows / count); count];
        for (hash, row) in self.format.hashes(keys).into_iter().zip(0..) {
            rows[Shards::of_hash(hash, count.ilog2())].push(row);
        }
        let (start, mut refused) = (self.next_start.fetch_add(count / 2 + 1, Relaxed), Vec::new());
        let mut waiting: Vec<usize> = (0..count).map(|step| start.wrapping_add(step) % count).collect();
        while !waiting.is_empty() {
            let free =
                waiting.iter().enumerate().find_map(|(at, &index)| Some((at, self.shards[index].try_lock().ok()?)));
            let (at, mut shard) =
                free.unwrap_or_else(|| (0, self.shards[waiting[0]].lock().unwrap_or_else(PoisonError::into_inner)));
            let (rows, before) = (&rows[waiting.remove(at)], shard.table.bytes());
            if shard.table.keys * count > TRIAL_KEYS && !shard.has_repeats {
                let more = (self.expected_keys / count).saturating_sub(shard.table.keys);
                shard.table.reserve(more)?;
            }
            if !shard.insert(&keys.select(rows), &states.select(rows))? {
                refused.extend(rows);
            }
            self.bytes.fetch_add(shard.table.bytes().saturating_sub(before), Relaxed);
        }
        refused.sort_unstable();
        Ok(refused)
    }

    /// The tables can be searched only if no row was refused.
    pub fn into_tables(self) -> (Shards, Vec<KeyTable>) {
        let table = |shard: Mutex<SharedShard>| shard.into_inner().unwrap_or_else(PoisonError::into_inner).table;
        (Shards::Hashed { bits: self.shards.len().ilog2() }, self.shards.into_iter().map(table).collect())
    }
}

impl SharedShard {
    /// Takes all the rows or none.
    fn insert(&mut self, keys: &Keys, states: &WordColumns) -> Result<bool> {
        assert_eq!(states.layout(), self.table.state_layout());
        if self.has_repeats {
            return Ok(false);
        }
        let before = self.table.keys;
        let slots = self.table.upsert(keys, None)?;
        self.has_repeats = self.table.keys - before < keys.rows;
        let (rows, stride) = self.table.rows_mut();
        if self.has_repeats {
            slots.iter().for_each(|&slot| rows[slot as usize * stride] -= 1);
            self.table.keys = before;
            return Ok(false);
        }
        for (word, values) in states.iter().enumerate() {
            slots.iter().zip(&**values).for_each(|(&slot, &value)| rows[slot as usize * stride + word] = value);
        }
        Ok(true)
    }
}
