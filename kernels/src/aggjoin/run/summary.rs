//! What a leaf hands to its parent.
//!
//! ```text
//! plain    index: key -> | weight | states |
//! lists    index: key -> | length | start |      entries, by column: | weight | states | carried groups |
//! ```

use super::Leaf;
use super::budget::Budget;
use super::codes::Dictionary;
use crate::cache::gather_ahead;
use crate::column::{Words, gather};
use crate::error::Result;
use crate::host::{Buffer, SharedPool};
use crate::keys::{Bounds, KeyTable, Keys, Shards};
use crate::text::Arena;

/// One thread copies this much in about three milliseconds, and each look-up then saves two nanoseconds.
const MOST_COMPACTED_BYTES: usize = 32 << 20;

/// The words of a list index's rows.
pub const LIST_LENGTH: usize = 0;
pub const LIST_START: usize = 1;

/// States and then carried groups, a column for each word.
pub struct Entries {
    pub columns: Vec<Buffer<u64>>,
    /// By state word.
    pub greatest: Vec<u64>,
    pub carried_bounds: Bounds,
    arena: Arena,
}

pub struct Shard {
    index: KeyTable,
    entries: Option<Entries>,
}

pub struct Summary {
    shards: Shards,
    pub indexes: Vec<KeyTable>,
    /// For each index, if the leaf carries groups.
    pub lists: Vec<Entries>,
    /// If the lists have codes in the place of their groups.
    pub dictionary: Option<Dictionary>,
}

/// Where each key of a batch lies in a summary.
pub struct Hits {
    /// `None` if there is only one.
    pub shards: Option<Vec<u32>>,
    pub slots: Vec<u32>,
}

impl Entries {
    /// Copies the table's entries. `place` says where each batch of them goes.
    pub fn new(leaf: Leaf, table: KeyTable, mut place: impl FnMut(&Keys) -> Result<Vec<usize>>) -> Result<Self> {
        let node = leaf.node;
        let carried = leaf.table_format.words_of(node.edge_inputs.len()..node.key_columns.len());
        let column = |_| Buffer::unset(&leaf.context.pool, table.key_count());
        let mut columns = (0..node.state_words + carried.len()).map(column).collect::<Result<Vec<_>>>()?;
        for slots in table.scan(0..table.slots()) {
            let keys = table.keys_at(&slots);
            let positions = place(&keys)?;
            let states = (0..node.state_words).map(|word| Words::from(table.words_at(&slots, word)));
            for (column, words) in columns.iter_mut().zip(states.chain(keys.words[carried.clone()].iter().cloned())) {
                let column = &mut **column;
                positions.iter().zip(&*words).for_each(|(&position, &word)| column[position] = word);
            }
        }
        Ok(Self {
            carried_bounds: bounds_of(&columns[node.state_words..]),
            greatest: columns[..node.state_words].iter().map(|words| words.iter().copied().fold(0, u64::max)).collect(),
            columns,
            arena: table.into_arena(),
        })
    }

    /// A copy whose texts point into this.
    pub fn borrowed_copy(&self, pool: &SharedPool) -> Result<Self> {
        let copy = |words: &Buffer<u64>| {
            let mut copy = Buffer::new(pool);
            copy.extend_from_slice(words).map(|()| copy)
        };
        Ok(Self {
            columns: self.columns.iter().map(copy).collect::<Result<_>>()?,
            greatest: self.greatest.clone(),
            carried_bounds: self.carried_bounds.clone(),
            arena: Arena::new(pool),
        })
    }

    pub fn replace_groups(&mut self, codes: Buffer<u64>) {
        self.carried_bounds = bounds_of(std::slice::from_ref(&codes));
        self.columns.splice(self.greatest.len().., [codes]);
    }

    pub fn count(&self) -> usize {
        self.columns[0].len()
    }

    pub fn has_unit_weights(&self) -> bool {
        self.greatest[0] <= 1
    }

    fn bytes(&self) -> usize {
        self.columns.iter().map(Buffer::bytes).sum::<usize>() + self.arena.bytes()
    }
}

fn bounds_of(columns: &[Buffer<u64>]) -> Bounds {
    let mut bounds = Bounds::empty(columns.len());
    let words = columns.iter().map(|column| Words::Borrowed(column)).collect();
    bounds.include(&Keys { rows: columns.first().map_or(0, |column| column.len()), words });
    bounds
}

impl Shard {
    /// From the merged table of one of `shards`.
    pub fn new(leaf: Leaf, table: KeyTable, shards: &Shards) -> Result<Self> {
        if !leaf.has_lists {
            return Ok(Self { index: table, entries: None });
        }
        let pool = &leaf.context.pool;
        let mut index = match shards {
            Shards::Hashed { bits: 0 } => KeyTable::new(pool, leaf.edge_format, 2, table.key_count())?,
            _ => shards.table(0, pool, leaf.edge_format, 2)?,
        };
        for slots in table.scan(0..table.slots()) {
            pool.poll()?;
            index.upsert(&leaf.edge_keys(&table.keys_at(&slots)), None)?;
        }
        // Each start begins at the list's end, and moves back as entries are placed.
        let (stride, mut end) = (index.stride(), 0);
        for row in index.rows_mut().0.chunks_exact_mut(stride).filter(|row| row[LIST_LENGTH] != 0) {
            end += row[LIST_LENGTH];
            row[LIST_START] = end;
        }
        let entries = Entries::new(leaf, table, |keys| {
            pool.poll()?;
            let slots = index.find(&leaf.edge_keys(keys));
            let rows = index.rows_mut().0;
            // Backwards, so that a list keeps the order in which a direct table had its groups.
            let mut positions = vec![0; slots.len()];
            for (position, &slot) in positions.iter_mut().zip(&slots).rev() {
                let start = &mut rows[slot as usize * stride + LIST_START];
                *start -= 1;
                *position = *start as usize;
            }
            Ok(positions)
        })?;
        Ok(Self { index, entries: Some(entries) })
    }
}

impl Summary {
    pub fn new(shards: Shards, parts: impl IntoIterator<Item = Shard>) -> Self {
        let (indexes, lists): (Vec<_>, Vec<_>) = parts.into_iter().map(|shard| (shard.index, shard.entries)).unzip();
        Self { shards, indexes, lists: lists.into_iter().flatten().collect(), dictionary: None }
    }

    /// Joins the shards into one, if that is possible and cheap.
    pub fn compacted(self, budget: &Budget) -> Result<Self> {
        let cheap = self.bytes() <= MOST_COMPACTED_BYTES && budget.can_keep(2 * self.bytes());
        let whole = if cheap { self.shards.concatenate(&self.indexes)? } else { None };
        Ok(whole.map_or(self, |index| Self::new(Shards::ONE, [Shard { index, entries: None }])))
    }

    pub fn key_count(&self) -> usize {
        self.indexes.iter().map(KeyTable::key_count).sum()
    }

    pub fn bytes(&self) -> usize {
        let lists = self.lists.iter().map(Entries::bytes).chain(self.dictionary.iter().map(Dictionary::bytes));
        self.indexes.iter().map(KeyTable::bytes).chain(lists).sum()
    }

    pub fn bounds(&self) -> Option<Bounds> {
        let mut bounds = self.indexes[0].bounds()?.clone();
        self.indexes.iter().filter_map(KeyTable::bounds).for_each(|more| bounds.unite(more));
        Some(bounds)
    }

    pub fn find(&self, keys: &Keys) -> Hits {
        if let [index] = &self.indexes[..] {
            return Hits { shards: None, slots: index.find(keys) };
        }
        let (shards, slots) = self.shards.find(&self.indexes, keys);
        Hits { shards: Some(shards), slots }
    }

    /// One word of the index rows; zero where the key is absent.
    pub fn index_words(&self, hits: &Hits, word: usize) -> Vec<u64> {
        let Some(shards) = &hits.shards else { return self.indexes[0].words_at(&hits.slots, word) };
        let stride = self.indexes[0].stride();
        let rows: Vec<&[u64]> = self.indexes.iter().map(|index| &index.rows()[word..]).collect();
        let (rows, shards, slots) = (&rows[..], &shards[..], &hits.slots[..shards.len()]);
        gather_ahead(shards.len(), move |row| (rows[shards[row] as usize], slots[row] as usize * stride))
    }
}

impl Hits {
    pub fn select(&self, rows: &[u32]) -> Self {
        Self { shards: self.shards.as_ref().map(|shards| gather(shards, rows)), slots: gather(&self.slots, rows) }
    }
}
