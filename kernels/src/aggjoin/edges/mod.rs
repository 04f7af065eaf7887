//! What a child offers its parent, and how the parent's rows cross the edge to it.
//!
//! ```text
//! Keyed    index: key -> | weight | states | any code of its groups |
//! Listed   index: key -> | length | start |      entries, by column: | weight | states | carried groups |
//! Ordered  index: key -> rows in order of time, and the states of any stretch of them
//! ```
//!
//! [`probe`] finds each row's partners in the index and applies the kind of join. The kind of [`Summary`] then gives
//! the rows that are left their partners' columns. An [`Ordered`] summary is no table, and has a search of its own.

mod batch;
mod dictionary;
mod entries;
mod expand;
mod index;
mod keyed;
mod listed;
mod ordered;
mod probe;

use std::ops::Range;
use std::sync::Arc;

pub use batch::{Batch, Selection, nonzero};
pub use dictionary::Dictionary;
pub use entries::Entries;
pub use expand::{Expansion, Run};
pub use index::Index;
pub use keyed::Keyed;
pub use listed::Listed;
pub use ordered::{Block, Ordered, OrderedSearch, OrderedWriter, ordered_rows};
pub use probe::{Lookup, Probed, probe};

use super::plan::{Node, Offer};
use crate::error::Result;
use crate::host::SharedPool;
use crate::keys::{KeyFormat, KeyTable, Keys, Shards};

/// A node's finished table, in the form that its [`Offer`] names.
pub enum Summary {
    Keyed(Keyed),
    Listed(Listed),
}

/// The share of a summary that one thread builds.
pub struct Shard {
    index: KeyTable,
    entries: Option<Entries>,
}

/// The formats of one node's keys, in one execution.
#[derive(Clone)]
pub struct Formats {
    pub table: KeyFormat,
    /// The key that the parent looks up. It is the table's, but for the groups that lists carry.
    pub edge: KeyFormat,
    /// The words of the table's key that follow those towards the parent.
    pub group_words: Range<usize>,
}

impl Formats {
    pub fn new(node: &Node) -> Self {
        let (table, edge_columns) = (KeyFormat::new(node.key_columns.clone()), node.edge_inputs.len());
        let edge = match node.offer {
            Offer::Keyed => table.clone(),
            Offer::Ordered if node.carried_groups().is_empty() => table.clone(),
            Offer::Listed | Offer::Ordered => KeyFormat::new(node.key_columns[..edge_columns].to_vec()),
        };
        Self { group_words: table.words_of(edge_columns..node.key_columns.len()), table, edge }
    }

    /// The keys towards the parent, given those of a table that becomes lists.
    pub fn edge_keys<'a>(&self, keys: &'a Keys) -> Keys<'a> {
        self.edge.complete(keys.view(0..self.group_words.start))
    }
}

impl Shard {
    /// Takes the merged table of one of `shards`.
    pub fn new(node: &Node, pool: &SharedPool, formats: &Formats, table: KeyTable, shards: &Shards) -> Result<Self> {
        match node.offer {
            Offer::Keyed => Ok(Self { index: table, entries: None }),
            Offer::Listed => listed::build_shard(pool, formats, table, shards, node.expected.visits),
            Offer::Ordered => panic!("an ordered node has no table"),
        }
    }

    fn unite(shards: Shards, built: impl IntoIterator<Item = Self>) -> (Index, Vec<Entries>) {
        let (tables, lists): (Vec<_>, Vec<_>) = built.into_iter().map(|shard| (shard.index, shard.entries)).unzip();
        (Index::new(shards, tables), lists.into_iter().flatten().collect())
    }

    fn entries(&self) -> &Entries {
        self.entries.as_ref().expect("the shard has lists")
    }
}

impl Summary {
    pub fn new(offer: Offer, shards: Shards, built: impl IntoIterator<Item = Shard>) -> Self {
        let (index, lists) = Shard::unite(shards, built);
        match offer {
            Offer::Keyed => Self::Keyed(Keyed { index, dictionary: None }),
            Offer::Listed => Self::Listed(Listed::new(index, lists, None)),
            Offer::Ordered => panic!("an ordered node has no table"),
        }
    }

    pub fn of_coded_lists(shards: Shards, built: impl IntoIterator<Item = Shard>, dictionary: Arc<Dictionary>) -> Self {
        let (index, lists) = Shard::unite(shards, built);
        Self::Listed(Listed::new(index, lists, Some(dictionary)))
    }

    pub fn index(&self) -> &Index {
        match self {
            Self::Keyed(keyed) => &keyed.index,
            Self::Listed(listed) => &listed.index,
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Keyed(keyed) => keyed.index.bytes() + keyed.dictionary.as_deref().map_or(0, Dictionary::bytes),
            Self::Listed(listed) => listed.bytes(),
        }
    }

    /// The entries for each key on average, if there can be several.
    pub fn fan_out(&self) -> Option<f64> {
        match self {
            Self::Keyed(_) => None,
            Self::Listed(listed) => Some(listed.entry_count().max(1) as f64 / listed.index.key_count().max(1) as f64),
        }
    }

    /// The meaning of the codes that the summary carries in the place of its groups, if it does.
    pub fn dictionary(&self) -> Option<&Arc<Dictionary>> {
        match self {
            Self::Keyed(keyed) => keyed.dictionary.as_ref(),
            Self::Listed(listed) => listed.dictionary(),
        }
    }
}
