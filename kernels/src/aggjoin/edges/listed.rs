//! A summary with a list of entries for each key: one for each combination of the groups below it. A row that finds a
//! list becomes one row for each entry.

use std::sync::Arc;

use super::dictionary::Dictionary;
use super::entries::Entries;
use super::index::Index;
use super::{Formats, Shard};
use crate::error::Result;
use crate::host::SharedPool;
use crate::keys::{KeyFormat, KeyTable, Numbering, Shards};

/// The words of an index row. The length takes the place of the weight.
pub(super) const LIST_LENGTH: usize = 0;
pub(super) const LIST_START: usize = 1;

pub struct Listed {
    pub index: Index,
    /// The entries of each of the index's tables.
    lists: Vec<Entries>,
    dictionary: Option<Arc<Dictionary>>,
}

impl Listed {
    pub(super) fn new(index: Index, lists: Vec<Entries>, dictionary: Option<Arc<Dictionary>>) -> Self {
        Self { index, lists, dictionary }
    }

    pub fn entry_count(&self) -> usize {
        self.lists.iter().map(Entries::count).sum()
    }

    /// Replaces the groups, which have this format, with codes.
    pub fn encode(mut self, pool: &SharedPool, groups: &KeyFormat, null_entry: Option<&Entries>) -> Result<Self> {
        let groups = Numbering::new(pool, groups, self.entry_count())?;
        self.dictionary = Some(Arc::new(Dictionary::build(pool, groups, &mut self.lists, null_entry)?));
        Ok(self)
    }

    pub fn dictionary(&self) -> Option<&Arc<Dictionary>> {
        self.dictionary.as_ref()
    }

    /// The entries of each shard and then, under a LEFT join, the one that a miss stands for.
    pub(super) fn lists<'a>(&'a self, null_entry: Option<&'a Entries>) -> Vec<&'a Entries> {
        let coded_null = self.dictionary.as_ref().and_then(|dictionary| dictionary.null_entry.as_ref());
        self.lists.iter().chain(coded_null.or(null_entry)).collect()
    }

    pub(super) fn bytes(&self) -> usize {
        let lists = self.lists.iter().map(Entries::bytes).chain(self.dictionary.iter().map(|groups| groups.bytes()));
        self.index.bytes() + lists.sum::<usize>()
    }
}

impl Shard {
    pub const INDEX_WORDS: usize = 2;

    /// Takes an empty direct `index`, and for each of its slots, where the list ends among the `entries`.
    pub fn of_lists(mut index: KeyTable, ends: &[u32], entries: Entries) -> Self {
        let (mut start, mut keys) = (0, 0);
        for (row, &end) in index.rows_mut().0.chunks_exact_mut(Self::INDEX_WORDS).zip(ends) {
            (row[LIST_LENGTH], row[LIST_START]) = ((end - start).into(), start.into());
            (start, keys) = (end, keys + usize::from(end > start));
        }
        let bounds = index.grid().expect("the index is direct").bounds().clone();
        index.admit(&bounds);
        index.count_added(keys);
        Self { index, entries: Some(entries) }
    }
}

/// Sorts the entries of a merged table into lists, by counting those of each key. The parent has about so many `visits`.
pub(super) fn build_shard(
    pool: &SharedPool,
    formats: &Formats,
    table: KeyTable,
    shards: &Shards,
    visits: usize,
) -> Result<Shard> {
    let mut index = match shards {
        Shards::Hashed { bits: 0 } => {
            KeyTable::new(pool, &formats.edge, Shard::INDEX_WORDS, table.key_count())?.expecting(0, visits, None)
        }
        _ => shards.table(0, pool, &formats.edge, Shard::INDEX_WORDS)?,
    };
    for slots in table.scan(0..table.slots()) {
        pool.poll()?;
        index.upsert(&formats.edge_keys(&table.keys_at(&slots)), None)?;
    }
    // Each start begins at its list's end, and moves back as entries are placed.
    let ((rows, stride), mut end) = (index.rows_mut(), 0);
    for row in rows.chunks_exact_mut(stride).filter(|row| row[LIST_LENGTH] != 0) {
        end += row[LIST_LENGTH];
        row[LIST_START] = end;
    }
    let entries = Entries::new(pool, table, formats.group_words.clone(), |keys| {
        pool.poll()?;
        let slots = index.find(&formats.edge_keys(keys));
        let mut positions = vec![0; slots.len()];
        // The batch is placed backwards, so that a list keeps the order in which a direct table had its groups.
        index.update_numbers(LIST_START, slots.iter().copied().zip(&mut positions).rev(), |[start], position| {
            *start -= 1;
            *position = *start as usize;
        });
        Ok(positions)
    })?;
    Ok(Shard { index, entries: Some(entries) })
}
