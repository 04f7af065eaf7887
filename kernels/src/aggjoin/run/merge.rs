//! From the tables that the threads filled, and what they spilled, to shards that hold each key once.

use std::borrow::Cow;
use std::ops::Range;

use super::Leaf;
use super::accumulate::add_rows;
use super::spill::{PARTITION_BITS, Spill, partition_of, partitions_of};
use crate::aggjoin::plan::Step;
use crate::column::Words;
use crate::error::Result;
use crate::host::Buffer;
use crate::keys::{Bounds, Grid, KeyTable, Keys, Shards};

/// Up to this many entries, one thread merges them in about a millisecond.
const SERIAL_ENTRIES: usize = 1 << 17;
/// Lists are sharded by way of a spill, which pays off later.
const SERIAL_LIST_ENTRIES: usize = 1 << 19;
/// A shard is built within the last-level cache, and is large enough for huge pages.
const SHARD_BYTES: usize = 4 << 20;
/// One of lists keeps a column for each word, and each of those must be large enough.
const LIST_SHARD_ENTRIES: usize = 1 << 19;
/// One that is emitted at once stays in a core's own cache, and reuses the memory of the one before.
const TRANSIENT_SHARD_BYTES: usize = 512 << 10;
/// More entries than one flush writes to one partition, which is as many as arrive in hash order.
const LONGEST_RUN: usize = 1 << 15;
/// A hashed table is between a quarter and a half full.
const SLOTS_PER_KEY: usize = 3;

/// One thread's share of a leaf's entries: a table, and what the table held each time that it was full.
pub struct Partial {
    pub table: KeyTable,
    /// The bytes that the table may take before the host is asked again.
    pub limit: usize,
    spill: Option<Spill>,
}

impl Leaf<'_> {
    pub fn new_table(self) -> Result<KeyTable> {
        let expected_rows = self.node.expected_rows / self.context.budget.host.threads();
        let table = KeyTable::new(&self.context.pool, self.table_format, self.node.state_words, expected_rows)?;
        Ok(table.expecting(self.node.expected_keys, self.node.expected_visits, self.node.expected_bounds()))
    }

    /// Of a table's keys, the part towards the parent.
    pub fn edge_keys<'a>(self, keys: &'a Keys) -> Keys<'a> {
        let words = &keys.words[self.table_format.words_of(0..self.node.edge_inputs.len())];
        self.edge_format.complete(keys.rows, words.iter().map(|words| Cow::Borrowed(&**words)).collect())
    }

    /// Adds entries, given as their states and keys, to a table that can take them all.
    fn add_entries(self, table: &mut KeyTable, states: &[Words], keys: &Keys) -> Result<()> {
        self.context.pool.poll()?;
        add_rows(self, table, usize::MAX, keys, Some(&states[0]), |step| step.state_among(states)).map(drop)
    }

    pub fn states_at(self, table: &KeyTable, slots: &[u32]) -> Vec<Words<'static>> {
        (0..self.node.state_words).map(|word| table.words_at(slots, word).into()).collect()
    }

    /// What so many entries take in a hashed table and, if there are any, in lists.
    pub fn hashed_bytes(self, entries: usize) -> usize {
        entries.saturating_mul(
            8 * (self.node.state_words + self.table_format.words()) * (SLOTS_PER_KEY + usize::from(self.has_lists)),
        )
    }
}

impl Partial {
    pub fn new(leaf: Leaf) -> Result<Self> {
        let limit = leaf.context.budget.table_limit(leaf.hashed_bytes(leaf.node.expected_keys));
        Ok(Self { table: leaf.new_table()?, limit, spill: None })
    }

    /// As [`add_rows`], and flushes a table that is full and may not grow.
    pub fn add<'a>(
        &mut self,
        leaf: Leaf,
        keys: &Keys,
        weights: Option<&[u64]>,
        states: impl Fn(&Step) -> Vec<Words<'a>>,
    ) -> Result<()> {
        leaf.context.pool.poll()?;
        while !add_rows(leaf, &mut self.table, self.limit, keys, weights, &states)? {
            let budget = &leaf.context.budget;
            let limit = budget.table_limit(16 * self.limit);
            if limit <= self.limit {
                self.flush(leaf)?;
            }
            self.limit = limit.max(budget.forced_limit(self.spill.as_ref().map_or(0, Spill::bytes)));
        }
        Ok(())
    }

    pub fn has_spilled(&self) -> bool {
        self.spill.is_some()
    }

    pub fn entries(&self) -> usize {
        self.table.key_count() + self.spill.as_ref().map_or(0, |spill| spill.rows(partitions_of(0, 0)))
    }

    /// Moves the table's entries to the spill. Lists are partitioned by their key towards the parent.
    pub fn flush(&mut self, leaf: Leaf) -> Result<()> {
        let (pool, state_words) = (&leaf.context.pool, leaf.node.state_words);
        let table = std::mem::replace(&mut self.table, leaf.new_table()?);
        let mut partitions = Buffer::with_capacity(pool, table.key_count())?;
        for slots in table.scan(0..table.slots()) {
            let keys = table.keys_at(&slots);
            let hashes = if leaf.has_lists {
                leaf.edge_format.hashes(&leaf.edge_keys(&keys)).into_owned().into()
            } else {
                leaf.table_format.hashes(&keys)
            };
            partitions.grow(slots.len())?.iter_mut().zip(&*hashes).for_each(|(into, &hash)| *into = partition_of(hash));
        }
        let spill = self.spill.get_or_insert_with(|| {
            let key_texts = leaf.table_format.texts().iter().map(|word| state_words + word);
            Spill::new(
                pool,
                state_words + leaf.table_format.words(),
                leaf.node.state_texts().into_iter().chain(key_texts).collect(),
            )
        });
        spill.write(table.scan(0..table.slots()).flatten(), &partitions, |slots| {
            leaf.context.pool.poll()?;
            Ok(leaf.states_at(&table, slots).into_iter().chain(table.keys_at(slots).words).collect())
        })
    }
}

/// What must happen to each thread's table before shards can be cut from it.
#[derive(Clone, Copy, PartialEq)]
pub enum Preparation {
    None,
    Direct,
    Hash,
    Flush,
}

#[derive(Clone)]
pub struct Strategy {
    pub shards: Shards,
    pub preparation: Preparation,
    /// All the shards fit in memory at once.
    pub resident: bool,
}

impl Strategy {
    /// One strategy for all these leaves: one leaf, or the children of a hub. Shards are `transient` if each is dropped
    /// as soon as it has been emitted.
    pub fn choose(leaves: &[(Leaf, &[Partial])], transient: bool) -> Self {
        let leaf = leaves[0].0;
        let budget = &leaf.context.budget;
        let partials = || leaves.iter().flat_map(|(_, partials)| *partials);
        let tables = || partials().map(|partial| &partial.table).filter(|table| table.key_count() > 0);
        let spills = || partials().filter_map(|partial| partial.spill.as_ref());
        let entries: usize = partials().map(Partial::entries).sum();
        let table_bytes: usize = tables().map(KeyTable::bytes).sum();
        let text_bytes =
            spills().map(Spill::text_bytes).sum::<usize>() + tables().map(KeyTable::text_bytes).sum::<usize>();
        let hashed =
            |(leaf, partials): &(Leaf, &[Partial])| leaf.hashed_bytes(partials.iter().map(Partial::entries).sum());
        let hashed_bytes = leaves.iter().map(hashed).sum::<usize>() + text_bytes;
        let spilled = spills().next().is_some();
        let ranges = Self::common_bounds(tables().collect()).filter(|_| !leaf.has_lists);
        let state_words: usize = leaves.iter().map(|(leaf, _)| leaf.node.state_words).sum();
        let merged_bytes =
            ranges.as_ref().map_or(hashed_bytes, |bounds| bounds.volume() * 8 * state_words + text_bytes);
        let strategy = |shards, preparation, resident| Self { shards, preparation, resident };

        let small = entries <= if leaf.has_lists { SERIAL_LIST_ENTRIES } else { SERIAL_ENTRIES };
        let alone = leaves.iter().all(|(leaf, partials)| {
            !leaf.has_lists && partials.iter().filter(|partial| partial.entries() > 0).count() <= 1
        });
        let fits = |bytes| entries == 0 || leaf.table_format.words() == 0 || budget.can_keep(bytes);
        if !spilled && (small || alone) && fits(table_bytes + if alone { 0 } else { merged_bytes }) {
            return strategy(Shards::ONE, Preparation::None, true);
        }
        let shard_bits = |bytes: usize, each: usize| {
            bytes.div_ceil(each.max(1)).max(2 * budget.host.threads()).next_power_of_two().ilog2().min(PARTITION_BITS)
        };
        if !spilled && !leaf.has_lists && fits(table_bytes + if transient { 0 } else { merged_bytes }) {
            let bits = shard_bits(merged_bytes, if transient { TRANSIENT_SHARD_BYTES } else { SHARD_BYTES });
            return match ranges {
                Some(bounds) => {
                    let extent = bounds.0[0].1.abs_diff(bounds.0[0].0) + 1;
                    let bits = extent.next_power_of_two().ilog2().saturating_sub(bits);
                    let all_direct = tables().all(|table| table.grid().is_some());
                    strategy(
                        Shards::Ranges { bounds, bits },
                        if all_direct { Preparation::None } else { Preparation::Direct },
                        true,
                    )
                }
                None => strategy(Shards::Hashed { bits }, Preparation::Hash, true),
            };
        }
        let shard_bytes = if budget.host.forces_spilling() { SHARD_BYTES } else { budget.table_limit(SHARD_BYTES) };
        let resident = !transient && fits(hashed_bytes);
        let bits = if resident && leaf.has_lists {
            shard_bits(entries, LIST_SHARD_ENTRIES)
        } else {
            shard_bits(hashed_bytes, shard_bytes)
        };
        strategy(Shards::Hashed { bits }, Preparation::Flush, resident)
    }

    /// The bounds of all the tables, if one grid for all would not be much larger than those that they have.
    fn common_bounds(tables: Vec<&KeyTable>) -> Option<Bounds> {
        let mut bounds = tables.first()?.bounds()?.clone();
        let mut slots = 0;
        for table in tables {
            slots += table.grid().map_or(0, Grid::slots);
            bounds.unite(table.bounds()?);
        }
        (!bounds.0.is_empty() && bounds.volume() <= (2 * slots).min(1 << 31)).then_some(bounds)
    }

    pub fn prepare(&self, leaf: Leaf, partial: &mut Partial) -> Result<()> {
        match self.preparation {
            Preparation::None => Ok(()),
            Preparation::Direct => partial.table.make_direct(),
            Preparation::Hash => partial.table.make_hashed(),
            Preparation::Flush => partial.flush(leaf),
        }
    }
}

/// Merges tables that spilled nothing into the largest of them.
pub fn merge_whole(leaf: Leaf, mut partials: Vec<Partial>) -> Result<KeyTable> {
    partials.sort_by_key(|partial| partial.table.key_count());
    let mut merged = partials.pop().map_or_else(|| leaf.new_table(), |partial| Ok(partial.table))?;
    partials.iter().try_for_each(|partial| add_shard(leaf, &mut merged, &partial.table, &Shards::ONE, 0))?;
    Ok(merged)
}

pub fn merge_shard(leaf: Leaf, partials: &[Partial], shards: &Shards, index: usize) -> Result<KeyTable> {
    if let &Shards::Hashed { bits } = shards
        && partials.iter().any(Partial::has_spilled)
    {
        return merge_spills(leaf, partials, partitions_of(index, bits));
    }
    let mut tables: Vec<&KeyTable> = partials.iter().map(|partial| &partial.table).collect();
    tables.sort_by_key(|table| table.key_count());
    let Some(largest) = tables.pop() else { return leaf.new_table() };
    let mut merged = largest.copy_shard(shards, index, &leaf.node.state_texts())?;
    tables.into_iter().try_for_each(|table| add_shard(leaf, &mut merged, table, shards, index))?;
    Ok(merged)
}

fn add_shard(leaf: Leaf, merged: &mut KeyTable, table: &KeyTable, shards: &Shards, index: usize) -> Result<()> {
    for (number, slots) in table.slots_of(shards, index).enumerate() {
        let keys = table.keys_at(&slots);
        if number == 0 {
            merged.reserve_for(table.key_count() / shards.count(), &keys)?;
        }
        leaf.add_entries(merged, &leaf.states_at(table, &slots), &keys)?;
    }
    Ok(())
}

/// The partials have been flushed.
fn merge_spills(leaf: Leaf, partials: &[Partial], partitions: Range<usize>) -> Result<KeyTable> {
    let state_words = leaf.node.state_words;
    // Partitions come one after the other, so each must spread over the whole table. Those of lists do anyway.
    let skip = if leaf.has_lists { 0 } else { PARTITION_BITS };
    let mut merged = KeyTable::hashed_shard(&leaf.context.pool, leaf.table_format, state_words, skip)?;
    for Partial { table, spill, .. } in partials {
        assert_eq!(table.key_count(), 0);
        let Some(spill) = spill else { continue };
        let rows = spill.rows(partitions.clone());
        merged.reserve(if leaf.has_lists { rows } else { rows.min(LONGEST_RUN) })?;
        spill.read(partitions.clone(), |rows, mut states| {
            let keys = Keys { rows, words: states.split_off(state_words) };
            leaf.add_entries(&mut merged, &states, &keys)
        })?;
    }
    Ok(merged)
}
