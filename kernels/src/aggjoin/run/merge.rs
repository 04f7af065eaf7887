//! From the tables that the threads filled, and what they spilled, to shards that hold each key once.

use super::Scope;
use super::accumulate::Additions;
use super::partial::{Partial, likely_keys};
use super::spill::{PARTITION_BITS, partitions_of};
use super::strategy::Strategy;
use crate::aggjoin::edges::{Shard, Summary};
use crate::error::Result;
use crate::keys::{KeyTable, Shards};
use crate::words::WordColumns;

/// More entries than one flush writes to one partition, which is as many as arrive in hash order.
const LONGEST_RUN: usize = 1 << 15;

/// A node's partials, prepared so that any shard can be merged from them.
pub struct Unmerged {
    pub strategy: Strategy,
    pub partials: Vec<Partial>,
}

impl Unmerged {
    pub fn has_spilled(&self) -> bool {
        self.partials.iter().any(Partial::has_spilled)
    }

    /// For a strategy of one shard: merges the tables into the largest of them.
    pub fn into_summary(mut self, scope: Scope) -> Result<Summary> {
        self.partials.sort_by_key(|partial| partial.table.key_count());
        let empty = scope.new_table()?;
        let mut merged = match self.partials.last_mut() {
            Some(largest) => std::mem::replace(&mut largest.table, empty),
            None => empty,
        };
        self.partials.iter().try_for_each(|partial| add_shard(scope, &mut merged, &partial.table, &Shards::ONE, 0))?;
        add_backlogs(scope, &mut merged, &self.partials, 0, 0)?;
        self.partials.clear();
        Ok(Summary::new(scope.node.offer, Shards::ONE, [self.finish(scope, merged)?]))
    }

    pub fn shard(&self, scope: Scope, index: usize) -> Result<Shard> {
        let merged = match self.strategy.shards {
            Shards::Hashed { bits } if self.has_spilled() => self.merge_spills(scope, index, bits)?,
            _ => self.merge_tables(scope, index)?,
        };
        self.finish(scope, merged)
    }

    /// One shard, as a summary of its own.
    pub fn load(&self, scope: Scope, index: usize) -> Result<Summary> {
        Ok(Summary::new(scope.node.offer, Shards::ONE, [self.shard(scope, index)?]))
    }

    fn finish(&self, scope: Scope, merged: KeyTable) -> Result<Shard> {
        Shard::new(scope.node, &scope.context.pool, scope.formats, merged, &self.strategy.shards)
    }

    fn merge_tables(&self, scope: Scope, index: usize) -> Result<KeyTable> {
        let mut tables: Vec<&KeyTable> = self.partials.iter().map(|partial| &partial.table).collect();
        tables.sort_by_key(|table| table.key_count());
        let Some(largest) = tables.pop() else { return scope.new_table() };
        let mut merged = largest.copy_shard(&self.strategy.shards, index)?;
        tables.into_iter().try_for_each(|table| add_shard(scope, &mut merged, table, &self.strategy.shards, index))?;
        if let Shards::Hashed { bits } = self.strategy.shards {
            add_backlogs(scope, &mut merged, &self.partials, index, bits)?;
        }
        Ok(merged)
    }

    fn merge_spills(&self, scope: Scope, index: usize, bits: u32) -> Result<KeyTable> {
        // Partitions come one after the other, so each must spread over the whole table. Those of lists do anyway.
        let (skip, states) = (if scope.has_lists() { 0 } else { PARTITION_BITS }, &scope.node.states);
        let mut merged = KeyTable::hashed_shard(&scope.context.pool, &scope.formats.table, states.words(), skip)?
            .with_states(states);
        for partial in &self.partials {
            assert_eq!(partial.table.key_count(), 0, "the partial has been flushed");
            let Some(spill) = &partial.spill else { continue };
            let rows = spill.rows(partitions_of(index, bits));
            merged.reserve(if scope.has_lists() { rows } else { rows.min(LONGEST_RUN) })?;
            spill.read(partitions_of(index, bits), |entries| add_entries(scope, &mut merged, entries))?;
        }
        Ok(merged)
    }
}

fn add_shard(scope: Scope, merged: &mut KeyTable, table: &KeyTable, shards: &Shards, index: usize) -> Result<()> {
    for (number, slots) in table.slots_of(shards, index).enumerate() {
        let entries = Additions::of_table(table, &slots);
        if number == 0 {
            merged.reserve_for(table.key_count() / shards.count(), entries.keys())?;
        }
        entries.add_to(scope, merged, usize::MAX)?;
    }
    Ok(())
}

/// Adds the rows that wait in the backlogs for the shard `index` of `1 << bits`.
fn add_backlogs(scope: Scope, merged: &mut KeyTable, partials: &[Partial], index: usize, bits: u32) -> Result<()> {
    let mut backlogs = partials.iter().filter_map(|partial| partial.backlog.as_ref()).peekable();
    if backlogs.peek().is_some() {
        // A backlog's rows come in the order of their partitions, and would pile up in a table that grows later.
        let keys = likely_keys(partials) >> bits;
        merged.reserve((keys + keys / 2).saturating_sub(merged.key_count()))?;
    }
    backlogs
        .try_for_each(|backlog| backlog.read(partitions_of(index, bits), |entries| add_entries(scope, merged, entries)))
}

fn add_entries(scope: Scope, merged: &mut KeyTable, entries: WordColumns) -> Result<()> {
    Additions::of_entries(scope, entries).add_to(scope, merged, usize::MAX).map(drop)
}
