//! One share of a node's entries, before they are merged.

use super::Scope;
use super::accumulate::Additions;
use super::backlog::{Backlog, FIRST_KEYS};
use super::spill::{PARTITIONS, Spill, partition_of, partitions_of};
use crate::error::Result;
use crate::host::Buffer;
use crate::keys::KeyTable;

/// A table, what the table held each time that it was full, and the rows that have not been added to it.
pub struct Partial {
    pub table: KeyTable,
    /// Each row is an entry's states and then its key.
    pub spill: Option<Spill>,
    pub backlog: Option<Backlog>,
}

impl Partial {
    pub fn new(table: KeyTable) -> Self {
        Self { table, spill: None, backlog: None }
    }

    /// Returns false, and adds nothing, if the table would outgrow `limit` bytes.
    pub fn add(&mut self, scope: Scope, additions: &Additions, limit: usize) -> Result<bool> {
        if self.backlog.as_mut().map_or(Ok(false), |backlog| backlog.add(scope, &self.table, additions))? {
            return Ok(true);
        }
        let keys_before = self.table.key_count();
        let added = additions.add_to(scope, &mut self.table, limit)?;
        if (keys_before + 1..=self.table.key_count()).contains(&FIRST_KEYS) && !self.has_spilled() {
            self.backlog = Backlog::after(scope, &self.table);
        }
        Ok(added)
    }

    pub fn has_spilled(&self) -> bool {
        self.spill.is_some()
    }

    /// A key counts once for each flush that had it, and for each of its rows in the backlog.
    pub fn entries(&self) -> usize {
        let spilled = self.spill.as_ref().map_or(0, |spill| spill.rows(partitions_of(0, 0)));
        self.table.key_count() + spilled + self.backlog.as_ref().map_or(0, Backlog::rows)
    }

    /// Moves the entries of the table and the backlog to the spill, and goes on with the `empty` table.
    pub fn flush(&mut self, scope: Scope, empty: KeyTable) -> Result<()> {
        let (pool, formats) = (&scope.context.pool, scope.formats);
        let table = std::mem::replace(&mut self.table, empty);
        let mut partitions = Buffer::with_capacity(pool, table.key_count())?;
        for slots in table.scan(0..table.slots()) {
            // All the entries of one list must go to one partition.
            let keys = table.keys_at(&slots);
            let edge_keys = scope.has_lists().then(|| formats.edge_keys(&keys));
            let hashes = formats.edge.hashes(edge_keys.as_ref().unwrap_or(&keys));
            partitions.grow(slots.len())?.iter_mut().zip(&hashes).for_each(|(into, &hash)| *into = partition_of(hash));
        }
        let spill = self.spill.get_or_insert_with(|| Spill::new(pool, scope.entry_layout()));
        if let Some(mut backlog) = self.backlog.take() {
            backlog.end_bundle()?;
            for partition in 0..PARTITIONS {
                backlog.read(partition..partition + 1, |entries| {
                    pool.poll()?;
                    spill.write_piece(partition, &entries)
                })?;
            }
        }
        spill.write(table.scan(0..table.slots()).flatten(), &partitions, |slots| {
            pool.poll()?;
            let mut entries = table.states_at(slots, 0..table.state_words());
            entries.append(table.keys_at(slots));
            Ok(entries)
        })
    }
}

pub fn table_bytes(partials: &[Partial]) -> usize {
    partials.iter().map(|partial| partial.table.bytes() + partial.backlog.as_ref().map_or(0, Backlog::bytes)).sum()
}

/// A guess at the keys of partials that have not spilled. Each backlog has a guess at those of all.
pub fn likely_keys(partials: &[Partial]) -> usize {
    let backlogs = || partials.iter().filter_map(|partial| partial.backlog.as_ref());
    let waiting = backlogs().map(Backlog::expected_keys).max().unwrap_or(0).min(backlogs().map(Backlog::rows).sum());
    partials.iter().map(|partial| partial.table.key_count()).fold(waiting, usize::max)
}
