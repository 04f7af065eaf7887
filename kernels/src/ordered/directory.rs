//! From keys to slots, for all threads' logs together.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::disjoint::Disjoint;
use super::{Points, Time};
use crate::error::Result;
use crate::host::scheduler::Workers;
use crate::host::{Buffer, SharedPool};
use crate::keys::{KeyTable, Keys, Shards};

/// The slot of a row that cannot match, and of a key that is absent. Its run is empty.
pub(crate) const NO_SLOT: u32 = 0;
/// A table's row is its weight, which is not used here, and the slot.
pub(super) const SLOT_WORD: usize = 1;
pub(super) const STATE_WORDS: usize = 2;

/// A shard of about this many keys is built within the second-level cache.
const SHARD_KEYS: usize = if cfg!(test) { 1 << 6 } else { 1 << 15 };
const MOST_SHARD_BITS: u32 = 8;

pub(super) struct Directory {
    shards: Shards,
    /// There is no table if the index has no key.
    tables: Vec<KeyTable>,
    /// How many slots there are, [`NO_SLOT`] included.
    slots: usize,
}

/// For each slot of one log, that of the directory; `None` if they are the same.
pub(super) type Renumbering = Option<Buffer<u32>>;

impl Directory {
    /// `tables` has the table of each log, and is not empty.
    pub async fn merge(
        pool: &SharedPool,
        tables: Vec<KeyTable>,
        workers: &Workers,
    ) -> Result<(Self, Vec<Renumbering>)> {
        let has_keys = tables[0].format().words() > 0;
        if !has_keys || tables.iter().filter(|table| table.key_count() > 0).count() <= 1 {
            let unchanged = tables.iter().map(|_| None).collect();
            let table = tables.into_iter().max_by_key(KeyTable::key_count).filter(|_| has_keys);
            let slots = 1 + table.as_ref().map_or(1, KeyTable::key_count);
            return Ok((Self { shards: Shards::ONE, tables: table.into_iter().collect(), slots }, unchanged));
        }

        let keys: usize = tables.iter().map(KeyTable::key_count).sum();
        let bits = (keys / SHARD_KEYS).next_power_of_two().ilog2().min(MOST_SHARD_BITS);
        let shards = Shards::Hashed { bits };
        let tables =
            if bits > 0 { workers.map(tables, |mut table| table.make_hashed().map(|()| table)).await? } else { tables };
        // The log with the most keys keeps its slots.
        let base = (0..tables.len()).max_by_key(|&log| tables[log].key_count()).expect("there are several");
        let renumbering = |log: usize| (log != base).then(|| Buffer::zeroed(pool, tables[log].key_count() + 1));
        let mut renumberings: Vec<Renumbering> =
            (0..tables.len()).map(|log| renumbering(log).transpose()).collect::<Result<_>>()?;
        let others = tables.iter().zip(&mut renumberings);
        let others: Vec<_> =
            others.filter_map(|(table, slots)| Some((table, Disjoint::new(slots.as_mut()?)))).collect();
        let next_slot = AtomicU32::new(NO_SLOT + 1 + tables[base].key_count() as u32);

        let merge_shard = |index: usize| {
            let mut shard = tables[base].copy_shard(&shards, index)?;
            for &(table, target) in &others {
                for (number, places) in table.slots_of(&shards, index).enumerate() {
                    pool.poll()?;
                    let keys = table.keys_at(&places);
                    if number == 0 {
                        shard.reserve_for(table.key_count() >> bits, &keys)?;
                    }
                    let new_slots = assign_slots(&mut shard, &keys, &next_slot)?;
                    for (old, new) in table.words_at(&places, SLOT_WORD).into_iter().zip(new_slots) {
                        // SAFETY: each key of a log has its own old slot, and belongs to one shard.
                        unsafe { target.set(old as usize, new) };
                    }
                }
            }
            Ok(shard)
        };
        let merged = workers.map((0..shards.count()).collect(), merge_shard).await?;
        let directory = Self { shards, tables: merged, slots: next_slot.into_inner() as usize };
        Ok((directory, renumberings))
    }

    /// A directory that has so many slots and finds no key.
    pub fn without_keys(slots: usize) -> Self {
        Self { shards: Shards::ONE, tables: Vec::new(), slots }
    }

    /// Calls `visit` with every key and its slot, in batches.
    pub fn visit(&self, mut visit: impl FnMut(Keys, Vec<u64>) -> Result<()>) -> Result<()> {
        self.tables.iter().try_for_each(|table| {
            table
                .scan(0..table.slots())
                .try_for_each(|rows| visit(table.keys_at(&rows), table.words_at(&rows, SLOT_WORD)))
        })
    }

    pub fn bytes(&self) -> usize {
        self.tables.iter().map(KeyTable::bytes).sum()
    }

    pub fn slots(&self) -> usize {
        self.slots
    }

    /// The slot of every row.
    pub fn find<T: Time>(&self, points: &Points<T>) -> Vec<u32> {
        let slots = match &self.tables[..] {
            [] => vec![1; points.usable_rows()],
            [table] => {
                table.words_at(&table.find(points.keys()), SLOT_WORD).into_iter().map(|slot| slot as u32).collect()
            }
            tables => {
                let (words, stride): (Vec<_>, _) = (tables.iter().map(KeyTable::rows).collect(), tables[0].stride());
                let (shards, places) = self.shards.find(tables, points.keys());
                let slot = |(shard, place)| words[shard as usize][place as usize * stride + SLOT_WORD] as u32;
                shards.into_iter().zip(places).map(slot).collect()
            }
        };
        points.spread(slots, NO_SLOT)
    }
}

/// The slots of distinct `keys`. Those that `shard` lacks are added, and draw their slots from `next_slot`.
fn assign_slots(shard: &mut KeyTable, keys: &Keys, next_slot: &AtomicU32) -> Result<Vec<u32>> {
    let (before, places) = (shard.key_count(), shard.upsert(keys, None)?);
    let mut next = next_slot.fetch_add((shard.key_count() - before) as u32, Relaxed);
    let stride = shard.stride();
    let (words, _) = shard.rows_mut();
    let slot_at = |place: u32| {
        let slot = &mut words[place as usize * stride + SLOT_WORD];
        if *slot == u64::from(NO_SLOT) {
            *slot = next.into();
            next += 1;
        }
        *slot as u32
    };
    Ok(places.into_iter().map(slot_at).collect())
}
