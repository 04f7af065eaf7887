//! The tables in which a parent looks up its keys: one for each shard.

use std::ops::Range;

use crate::cache::gather_ahead;
use crate::column::gather;
use crate::error::Result;
use crate::keys::{Bounds, KeyFormat, KeyTable, Keys, Shards};
use crate::words::WordColumns;

pub struct Index {
    shards: Shards,
    tables: Vec<KeyTable>,
}

/// Where each key of a batch lies in an index.
pub struct Hits {
    /// `None` if there is only one shard.
    pub shards: Option<Vec<u32>>,
    slots: Vec<u32>,
}

impl Index {
    pub fn new(shards: Shards, tables: Vec<KeyTable>) -> Self {
        let is_like_first =
            |table: &KeyTable| table.state_layout() == tables[0].state_layout() && table.stride() == tables[0].stride();
        assert!(tables.iter().all(is_like_first));
        Self { shards, tables }
    }

    pub fn tables(&self) -> &[KeyTable] {
        &self.tables
    }

    pub fn format(&self) -> &KeyFormat {
        self.tables[0].format()
    }

    pub fn key_count(&self) -> usize {
        self.tables.iter().map(KeyTable::key_count).sum()
    }

    pub fn bytes(&self) -> usize {
        self.tables.iter().map(KeyTable::bytes).sum()
    }

    pub fn bounds(&self) -> Option<Bounds> {
        let mut bounds = self.tables[0].bounds()?.clone();
        self.tables.iter().filter_map(KeyTable::bounds).for_each(|more| bounds.unite(more));
        Some(bounds)
    }

    /// Makes one table of the shards, if they are ranges of one grid.
    pub fn concatenate(&mut self) -> Result<()> {
        if let Some(whole) = self.shards.concatenate(&self.tables)? {
            *self = Self::new(Shards::ONE, vec![whole]);
        }
        Ok(())
    }

    pub(super) fn find(&self, keys: &Keys) -> Hits {
        if let [table] = &self.tables[..] {
            return Hits { shards: None, slots: table.find(keys) };
        }
        let (shards, slots) = self.shards.find(&self.tables, keys);
        Hits { shards: Some(shards), slots }
    }

    /// One word of the rows that were hit. It is zero where the key is absent.
    pub(super) fn words_at(&self, hits: &Hits, word: usize) -> Vec<u64> {
        let Some(shards) = &hits.shards else { return self.tables[0].words_at(&hits.slots, word) };
        let stride = self.tables[0].stride();
        let rows: Vec<&[u64]> = self.tables.iter().map(|table| &table.rows()[word..]).collect();
        let (rows, shards, slots) = (&rows[..], &shards[..], &hits.slots[..shards.len()]);
        gather_ahead(shards.len(), move |row| (rows[shards[row] as usize], slots[row] as usize * stride))
    }

    pub(super) fn states_at(&self, hits: &Hits, words: Range<usize>) -> WordColumns<'_> {
        let columns = words.clone().map(|word| self.words_at(hits, word).into()).collect();
        // SAFETY: these are whole rows of tables that `new` found to have one layout, and that own their texts.
        unsafe { WordColumns::from_raw(hits.slots.len(), self.tables[0].state_layout().slice(words), columns) }
    }
}

impl Hits {
    pub fn select(&self, rows: &[u32]) -> Self {
        Self { shards: self.shards.as_ref().map(|shards| gather(shards, rows)), slots: gather(&self.slots, rows) }
    }
}
