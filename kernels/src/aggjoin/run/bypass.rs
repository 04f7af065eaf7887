//! A summary that all threads write straight into, each row with a code for its groups. It *bypasses* the threads' own
//! tables, and their merging.
//!
//! | The leaf | Its rows go to |
//! |---|---|
//! | has one row for each key, as a dimension table does | one table, which is the summary |
//! | has lists on a dense key | a [log](super::list_log), which is then sorted |
//!
//! Only statistics promise this, or there are none to deny it. At the first row that breaks the promise, the threads go
//! back to tables of their own, and what the bypass has by then is added to those.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::accumulate::{Additions, states_of, table_key_words};
use super::coding::Coding;
use super::list_log::{ListLog, Logged};
use super::{Scope, lock};
use crate::aggjoin::edges::{Batch, Dictionary, Entries, Index, Keyed, Shard, Summary};
use crate::aggjoin::plan::Shortcut;
use crate::error::Result;
use crate::keys::{Bounds, KeyFormat, Numbering, Shards, SharedGrid, SharedShards};
use crate::words::WordColumns;

/// Each thread keeps its own numbers for the groups, beside the shared ones.
const MOST_GROUP_BYTES: usize = 4 << 20;
/// A hashed table may take so many times what is expected of it, for its texts and for a wrong estimate.
const HASHED_LEEWAY: usize = 2;

#[expect(clippy::large_enum_variant, reason = "a node has one")]
enum Store {
    Direct(SharedGrid),
    /// With the bytes that the budget has allowed it.
    Hashed(SharedShards, usize),
    Log(ListLog),
}

pub struct Bypass {
    store: Store,
    /// `None` if the node carries no groups.
    groups: Option<Mutex<Numbering>>,
    is_abandoned: AtomicBool,
}

/// One thread's way into a [`Bypass`].
pub struct BypassWriter {
    bypass: Arc<Bypass>,
    /// The groups as the thread's batches have them, and the shared code of each.
    seen: Numbering,
    codes: Vec<u64>,
}

/// What has become of a [`Bypass`].
pub enum Bypassed {
    Summary(Summary),
    Unsorted(Listing),
    Abandoned,
}

/// The phase in which a log becomes lists. Each shard is a step.
pub struct Listing {
    log: Logged,
    shards: Shards,
    built: Vec<OnceLock<Shard>>,
    dictionary: Arc<Dictionary>,
}

fn group_numbering(scope: Scope) -> Result<Numbering> {
    Numbering::new(&scope.context.pool, &KeyFormat::new(scope.node.carried_groups().to_vec()), 0)
}

impl Bypass {
    /// `None` if the plan has no shortcut for the node, or that does not fit in memory.
    pub fn new(scope: Scope) -> Result<Option<Self>> {
        let Scope { context, node, formats } = scope;
        let has_groups = !node.carried_groups().is_empty();
        let words = node.states.words() + usize::from(has_groups);
        let (pool, limits, expected) = (&context.pool, &context.limits, &node.expected);
        let fits = |bounds: &Bounds| {
            (1..1 << 31).contains(&bounds.volume()) && limits.can_keep(bounds.volume().saturating_mul(8 * words))
        };
        let most_bytes = scope.hashed_bytes(expected.table_rows).saturating_mul(HASHED_LEEWAY);
        let store = match (expected.shortcut, node.expected_edge_bounds()) {
            (Shortcut::DenseUnique, Some(bounds)) if fits(&bounds) => {
                Some(Store::Direct(SharedGrid::new(pool, &formats.edge, words, bounds)?))
            }
            (Shortcut::SparseUnique, _) if limits.can_keep(most_bytes) => {
                let shards = SharedShards::new(pool, &formats.edge, words, expected.table_rows, limits.threads)?;
                Some(Store::Hashed(shards, most_bytes))
            }
            (Shortcut::LoggedLists, _) if formats.edge.words() == 1 => ListLog::new(scope).map(Store::Log),
            _ => None,
        };
        let Some(store) = store else { return Ok(None) };
        Ok(Some(Self {
            store,
            groups: has_groups.then(|| group_numbering(scope).map(Mutex::new)).transpose()?,
            is_abandoned: AtomicBool::new(false),
        }))
    }

    /// If not every row came here, `add` is given those that did.
    pub fn finish(
        self,
        scope: Scope,
        null_entry: Option<&Entries>,
        mut add: impl FnMut(&Additions) -> Result<()>,
    ) -> Result<Bypassed> {
        let groups = self.groups.map(|groups| groups.into_inner().unwrap_or_else(PoisonError::into_inner));
        let is_abandoned = self.is_abandoned.into_inner();
        let dictionary = |groups| Dictionary::build(&scope.context.pool, groups, &mut [], null_entry).map(Arc::new);
        let (shards, tables) = match self.store {
            Store::Direct(grid) => (Shards::ONE, vec![grid.into_table()]),
            Store::Hashed(shards, _) => shards.into_tables(),
            Store::Log(log) => {
                let (log, groups) = (log.close(), groups.expect("lists have groups"));
                if let Some(shards) = log.shards(scope.context.limits.threads).filter(|_| !is_abandoned) {
                    let built = (0..shards.count()).map(|_| OnceLock::new()).collect();
                    return Ok(Bypassed::Unsorted(Listing { log, shards, built, dictionary: dictionary(groups)? }));
                }
                log.replay(|keys, codes, states| {
                    let mut words = WordColumns::numbers([keys.into()]);
                    words.append(groups.values(codes));
                    add(&Additions::Entries { keys: scope.formats.table.complete(words), states })
                })?;
                return Ok(Bypassed::Abandoned);
            }
        };
        if !is_abandoned {
            let (index, dictionary) = (Index::new(shards, tables), groups.map(dictionary).transpose()?);
            return Ok(Bypassed::Summary(Summary::Keyed(Keyed { index, dictionary })));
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
        Ok(Bypassed::Abandoned)
    }
}

impl Listing {
    pub fn steps(&self) -> usize {
        self.built.len()
    }

    pub fn step(&self, scope: Scope, step: usize) -> Result<()> {
        let shard = self.log.build_shard(scope, &self.shards, step, self.dictionary.code_count())?;
        assert!(self.built[step].set(shard).is_ok(), "a step runs once");
        Ok(())
    }

    pub fn into_summary(self) -> Summary {
        let built = self.built.into_iter().map(|shard| shard.into_inner().expect("every step has run"));
        Summary::of_coded_lists(self.shards, built, self.dictionary)
    }
}

impl BypassWriter {
    /// `scope` is that of the thread's batches.
    pub fn new(scope: Scope, bypass: Arc<Bypass>) -> Result<Self> {
        Ok(Self { bypass, seen: group_numbering(scope)?, codes: Vec::new() })
    }

    pub fn bypass(&self) -> Arc<Bypass> {
        self.bypass.clone()
    }

    pub fn is_abandoned(&self) -> bool {
        self.bypass.is_abandoned.load(Relaxed)
    }

    /// Takes a batch that has passed every probe, but for the rows that it returns.
    pub fn add(&mut self, scope: Scope, coding: Option<&Coding>, batch: &Batch) -> Result<Vec<u32>> {
        let (mut keys, mut states) = (table_key_words(batch, scope.node.probes.len()), states_of(batch));
        let groups = keys.split_off(scope.formats.group_words.start);
        let codes = self.shared_codes(coding, groups)?;
        let (refused, is_too_large) = match &self.bypass.store {
            Store::Direct(grid) => {
                codes.into_iter().for_each(|codes| states.push(codes));
                (grid.insert(&keys, &states), false)
            }
            Store::Hashed(shards, most_bytes) => {
                codes.into_iter().for_each(|codes| states.push(codes));
                (shards.insert(&scope.formats.edge.complete(keys), &states)?, shards.bytes() > *most_bytes)
            }
            Store::Log(log) => {
                let (codes, shared) = codes.zip(self.bypass.groups.as_ref()).expect("lists have groups");
                let groups = lock(shared).count();
                let is_logged = log.append(scope, &keys, (&codes, groups), &states)?;
                (if is_logged { Vec::new() } else { (0..batch.rows as u32).collect() }, false)
            }
        };
        if !refused.is_empty() || is_too_large || self.seen.bytes() > MOST_GROUP_BYTES {
            self.bypass.is_abandoned.store(true, Relaxed);
        }
        Ok(refused)
    }

    /// `None` if the node carries no groups.
    fn shared_codes(&mut self, coding: Option<&Coding>, groups: WordColumns) -> Result<Option<Vec<u64>>> {
        let Some(shared) = &self.bypass.groups else { return Ok(None) };
        let mut numbers = self.seen.number(&self.seen.format().complete(groups))?;
        if self.seen.count() > self.codes.len() {
            let new = self.seen.values(&Vec::from_iter(self.codes.len() as u64..self.seen.count() as u64));
            let (new, mut shared) = (coding.map_or(new.view(0..new.len()), |coding| coding.decode(&new)), lock(shared));
            let new = shared.format().complete(new);
            self.codes.extend(shared.number(&new)?);
        }
        numbers.iter_mut().for_each(|number| *number = self.codes[*number as usize]);
        Ok(Some(numbers))
    }
}
