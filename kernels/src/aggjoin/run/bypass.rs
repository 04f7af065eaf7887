//! The summary of a leaf in which no key repeats, as in a dimension table.
//!
//! There is then nothing to accumulate and nothing to merge. All threads write their rows straight into one table,
//! each with a code for its groups, and that table is the summary.
//!
//! Only statistics promise this, or there are none to deny it. At the first row that breaks the promise, the threads go back to tables of their own,
//! and what the one table has by then is added to those.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use super::accumulate::{Additions, states_of, table_key_words};
use super::coding::Coding;
use super::{Scope, lock};
use crate::aggjoin::edges::{Batch, Dictionary, Entries, Index, Keyed, Summary};
use crate::aggjoin::plan::Uniqueness;
use crate::error::Result;
use crate::keys::{Bounds, KeyFormat, Numbering, Shards, SharedGrid, SharedShards};

/// Each thread keeps its own numbers for the groups, beside the shared ones.
const MOST_GROUP_BYTES: usize = 4 << 20;
/// A hashed table may take so many times what is expected of it, for its texts and for a wrong estimate.
const HASHED_LEEWAY: usize = 2;

#[expect(clippy::large_enum_variant, reason = "a node has one")]
enum Table {
    Direct(SharedGrid),
    /// With the bytes that the budget has allowed it.
    Hashed(SharedShards, usize),
}

pub struct Unique {
    table: Table,
    /// `None` if the node carries no groups.
    groups: Option<Mutex<Numbering>>,
    is_abandoned: AtomicBool,
}

/// One thread's way into a [`Unique`].
pub struct UniqueWriter {
    unique: Arc<Unique>,
    /// The groups as the thread's batches have them, and the shared code of each.
    seen: Numbering,
    codes: Vec<u64>,
}

fn group_numbering(scope: Scope) -> Result<Numbering> {
    Numbering::new(&scope.context.pool, &KeyFormat::new(scope.node.carried_groups().to_vec()), 0)
}

impl Unique {
    /// `None` if the plan does not expect unique keys, or their table does not fit.
    pub fn new(scope: Scope) -> Result<Option<Self>> {
        let Scope { context, node, formats } = scope;
        let has_groups = !node.carried_groups().is_empty();
        let words = node.states.words() + usize::from(has_groups);
        let (pool, limits, expected) = (&context.pool, &context.limits, &node.expected);
        let fits = |bounds: &Bounds| {
            (1..1 << 31).contains(&bounds.volume()) && limits.can_keep(bounds.volume().saturating_mul(8 * words))
        };
        let most_bytes = scope.hashed_bytes(expected.table_rows).saturating_mul(HASHED_LEEWAY);
        let table = match (expected.uniqueness, node.expected_edge_bounds()) {
            (Uniqueness::Dense, Some(bounds)) if fits(&bounds) => {
                Table::Direct(SharedGrid::new(pool, &formats.edge, words, bounds)?)
            }
            (Uniqueness::Sparse, _) if limits.can_keep(most_bytes) => {
                let shards = SharedShards::new(pool, &formats.edge, words, expected.table_rows, limits.threads)?;
                Table::Hashed(shards, most_bytes)
            }
            _ => return Ok(None),
        };
        Ok(Some(Self {
            table,
            groups: has_groups.then(|| group_numbering(scope).map(Mutex::new)).transpose()?,
            is_abandoned: AtomicBool::new(false),
        }))
    }

    /// The summary, if every row came here. Otherwise `add` is given those that did.
    pub fn finish(
        self,
        scope: Scope,
        null_entry: Option<&Entries>,
        mut add: impl FnMut(&Additions) -> Result<()>,
    ) -> Result<Option<Summary>> {
        let groups = self.groups.map(|groups| groups.into_inner().unwrap_or_else(PoisonError::into_inner));
        let (shards, tables) = match self.table {
            Table::Direct(grid) => (Shards::ONE, vec![grid.into_table()]),
            Table::Hashed(shards, _) => shards.into_tables(),
        };
        if !self.is_abandoned.into_inner() {
            let dictionary = groups.map(|groups| Dictionary::build(&scope.context.pool, groups, &mut [], null_entry));
            let index = Index::new(shards, tables);
            return Ok(Some(Summary::Keyed(Keyed { index, dictionary: dictionary.transpose()? })));
        }
        let code = scope.node.states.words();
        for table in tables {
            for slots in table.scan(0..table.slots()) {
                let mut words = table.keys_at(&slots).copy(0..scope.formats.group_words.start);
                groups.iter().for_each(|groups| words.append(groups.values(&table.words_at(&slots, code))));
                add(&Additions::Entries {
                    keys: scope.formats.table.complete(words),
                    states: table.states_at(&slots, 0..code),
                })?;
            }
        }
        Ok(None)
    }
}

impl UniqueWriter {
    /// `scope` is that of the thread's batches.
    pub fn new(scope: Scope, unique: Arc<Unique>) -> Result<Self> {
        Ok(Self { unique, seen: group_numbering(scope)?, codes: Vec::new() })
    }

    pub fn unique(&self) -> Arc<Unique> {
        self.unique.clone()
    }

    pub fn is_abandoned(&self) -> bool {
        self.unique.is_abandoned.load(Relaxed)
    }

    /// Takes a batch that has passed every probe, but for the rows that it returns.
    pub fn add(&mut self, scope: Scope, coding: Option<&Coding>, batch: &Batch) -> Result<Vec<u32>> {
        let (mut keys, mut states) = (table_key_words(batch, scope.node.probes.len()), states_of(batch));
        let groups = keys.split_off(scope.formats.group_words.start);
        if let Some(shared) = &self.unique.groups {
            let mut numbers = self.seen.number(&self.seen.format().complete(groups))?;
            if self.seen.count() > self.codes.len() {
                let new = self.seen.values(&Vec::from_iter(self.codes.len() as u64..self.seen.count() as u64));
                let (new, mut shared) =
                    (coding.map_or(new.view(0..new.len()), |coding| coding.decode(&new)), lock(shared));
                let new = shared.format().complete(new);
                self.codes.extend(shared.number(&new)?);
            }
            numbers.iter_mut().for_each(|number| *number = self.codes[*number as usize]);
            states.push(numbers);
        }
        let (refused, is_too_large) = match &self.unique.table {
            Table::Direct(grid) => (grid.insert(&keys, &states), false),
            Table::Hashed(shards, most_bytes) => {
                (shards.insert(&scope.formats.edge.complete(keys), &states)?, shards.bytes() > *most_bytes)
            }
        };
        if !refused.is_empty() || is_too_large || self.seen.bytes() > MOST_GROUP_BYTES {
            self.unique.is_abandoned.store(true, Relaxed);
        }
        Ok(refused)
    }
}
