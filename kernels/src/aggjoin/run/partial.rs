//! One share of a node's entries, before they are merged.

use super::Scope;
use super::accumulate::Additions;
use super::spill::{Spill, partition_of, partitions_of};
use crate::error::Result;
use crate::host::Buffer;
use crate::keys::KeyTable;

/// A table, and what the table held each time that it was full.
pub struct Partial {
    pub table: KeyTable,
    /// Each row is an entry's states and then its key.
    pub spill: Option<Spill>,
}

impl Partial {
    pub fn new(table: KeyTable) -> Self {
        Self { table, spill: None }
    }

    pub fn has_spilled(&self) -> bool {
        self.spill.is_some()
    }

    /// A key counts once for each flush that had it.
    pub fn entries(&self) -> usize {
        self.table.key_count() + self.spill.as_ref().map_or(0, |spill| spill.rows(partitions_of(0, 0)))
    }

    /// Moves the table's entries to the spill, and goes on with the `empty` table.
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
        let spill = self.spill.get_or_insert_with(|| {
            let mut layout = scope.node.states.clone();
            layout.append(formats.table.layout());
            Spill::new(pool, layout)
        });
        spill.write(table.scan(0..table.slots()).flatten(), &partitions, |slots| {
            pool.poll()?;
            let mut entries = table.states_at(slots, 0..table.state_words());
            entries.append(table.keys_at(slots));
            Ok(entries)
        })
    }

    /// Calls `visit` with the entries that were flushed to the shard `index` of `1 << bits`.
    pub fn read_spill(&self, index: usize, bits: u32, mut visit: impl FnMut(Additions) -> Result<()>) -> Result<()> {
        let Some(spill) = &self.spill else { return Ok(()) };
        spill.read(partitions_of(index, bits), |mut states| {
            let keys = states.split_off(self.table.state_words());
            visit(Additions::Entries { keys, states })
        })
    }
}

pub fn table_bytes(partials: &[Partial]) -> usize {
    partials.iter().map(|partial| partial.table.bytes()).sum()
}
