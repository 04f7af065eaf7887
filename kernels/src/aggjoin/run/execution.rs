//! One run of a plan: the phases that each leaf goes through.
//!
//! ```text
//! Sinking --+-> Resuming (once for each spilled child) -> Preparing -+-> Merging -> Resident
//! Feeding --+                                                        +-> Unmerged: a shard is merged when it is read
//!                                                                    +-> Waiting: a keyed hub shards it later
//! ```

use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock, RwLockReadGuard};

use super::budget::Budget;
use super::codes::Dictionary;
use super::hub::next_rows;
use super::merge::{Partial, Preparation, Strategy, merge_shard, merge_whole};
use super::probe::Lookup;
use super::report::LeafReport;
use super::sink::{Sink, null_entry};
use super::spill::{Spill, partitions_of};
use super::summary::{Entries, Shard, Summary};
use super::{Context, Leaf};
use crate::aggjoin::plan::{Hub, Plan};
use crate::column::Column;
use crate::error::Result;
use crate::host::{Host, SharedPool};
use crate::keys::{KeyFormat, Shards};

#[derive(Default)]
enum Phase {
    #[default]
    Sinking,
    /// A hub takes the entries of this child as its rows.
    Feeding(usize),
    Resuming {
        stage: usize,
        spills: Vec<Spill>,
    },
    Preparing {
        strategy: Strategy,
        /// With the leaves that they belong to: for a hub, its children.
        partials: Vec<(usize, Mutex<Partial>)>,
    },
    Merging {
        shards: Shards,
        partials: Vec<Partial>,
        merged: Vec<OnceLock<Shard>>,
    },
    Resident(Arc<Summary>),
    Unmerged {
        shards: Shards,
        partials: Vec<Partial>,
    },
    /// A child of a keyed hub, until the hub's turn.
    Waiting(Vec<Partial>),
    /// Its parent has read it; or it is a hub that needs no table.
    Consumed,
}

#[derive(Default)]
struct LeafState {
    phase: RwLock<Phase>,
    /// The sinks that no thread is using.
    idle: Mutex<Vec<Sink>>,
    null_entry: OnceLock<Arc<Entries>>,
    rows: AtomicUsize,
    report: OnceLock<LeafReport>,
}

pub struct Execution {
    pub(super) context: Arc<Context>,
    leaves: Vec<LeafState>,
}

/// A panic has failed the query by the time that anyone finds its lock poisoned.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Execution {
    pub fn new(plan: Arc<Plan>, pool: SharedPool, host: Box<dyn Host>) -> Self {
        let mut table_formats: Vec<_> =
            plan.nodes.iter().map(|node| KeyFormat::new(node.key_columns.clone())).collect();
        for child in plan.hub_children().filter(|_| plan.hub == Some(Hub::Keyed)) {
            table_formats[child] = table_formats[plan.root()].clone();
        }
        let edge_formats = plan.nodes.iter().zip(&table_formats).map(|(node, format)| {
            if node.carries_groups() {
                KeyFormat::new(node.key_columns[..node.edge_inputs.len()].to_vec())
            } else {
                format.clone()
            }
        });
        let edge_formats = edge_formats.collect();
        let leaves = plan.nodes.iter().map(|_| LeafState::default()).collect();
        Self {
            context: Arc::new(Context { plan, pool, budget: Budget::new(host), table_formats, edge_formats }),
            leaves,
        }
    }

    fn phase(&self, leaf: usize) -> RwLockReadGuard<'_, Phase> {
        self.leaves[leaf].phase.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn replace_phase(&self, leaf: usize, phase: Phase) -> Phase {
        mem::replace(&mut self.leaves[leaf].phase.write().unwrap_or_else(PoisonError::into_inner), phase)
    }

    pub(super) fn summary(&self, leaf: usize) -> Option<Arc<Summary>> {
        if let Phase::Resident(summary) = &*self.phase(leaf) { Some(summary.clone()) } else { None }
    }

    pub(super) fn has_table(&self, leaf: usize) -> bool {
        !matches!(*self.phase(leaf), Phase::Consumed)
    }

    pub(super) fn lookup(&self, leaf: usize) -> Lookup {
        Lookup { summary: self.summary(leaf), null_entry: self.leaves[leaf].null_entry.get().cloned() }
    }

    fn lookups(&self, leaf: usize) -> Vec<Lookup> {
        self.context.plan.nodes[leaf].probes.iter().map(|probe| self.lookup(probe.child)).collect()
    }

    pub fn report(&self, leaf: usize) -> Option<LeafReport> {
        self.leaves[leaf].report.get().copied()
    }

    pub fn sink(&self, leaf: usize) -> Result<Sink> {
        Sink::new(self.context.clone(), leaf, self.lookups(leaf))
    }

    pub fn combine(&self, mut sink: Sink) -> Result<()> {
        sink.settle()?;
        let state = &self.leaves[sink.leaf];
        state.rows.fetch_add(mem::take(&mut sink.rows), Relaxed);
        lock(&state.idle).push(sink);
        Ok(())
    }

    fn idle_sink(&self, leaf: usize) -> Result<Sink> {
        let idle = lock(&self.leaves[leaf].idle).pop();
        idle.map_or_else(|| self.sink(leaf), Ok)
    }

    /// Takes the leaf's inputs as they are for a row of NULLs, before the first [`advance`](Self::advance).
    pub fn set_null_row(&self, leaf: usize, inputs: &[Column]) -> Result<()> {
        let entry = null_entry(self.context.leaf(leaf), &self.lookups(leaf), inputs)?;
        assert!(self.leaves[leaf].null_entry.set(Arc::new(entry)).is_ok(), "a leaf has one row of NULLs");
        Ok(())
    }

    /// Moves the leaf to its next phase, and returns how many steps that has: none once the leaf is finished.
    pub fn advance(&self, leaf: usize) -> Result<usize> {
        let next = match self.replace_phase(leaf, Phase::Sinking) {
            Phase::Sinking if self.context.plan.is_hub(leaf) => self.start_hub(leaf)?,
            Phase::Sinking | Phase::Feeding(_) => self.after_probes(leaf, 0)?,
            Phase::Resuming { stage, spills } => {
                drop(spills);
                self.after_probes(leaf, stage + 1)?
            }
            Phase::Preparing { strategy, partials } => self.after_preparing(leaf, &strategy, partials)?,
            Phase::Merging { shards, partials, merged } => {
                let merged = merged.into_iter().map(|shard| shard.into_inner().expect("every step has run"));
                let spilled = partials.iter().any(Partial::has_spilled);
                drop(partials);
                self.keep(leaf, Summary::new(shards, merged), spilled)?
            }
            finished => finished,
        };
        let steps = match &next {
            Phase::Feeding(child) => self.parts_of(*child),
            Phase::Resuming { stage, .. } => self.unmerged_shards(self.context.plan.nodes[leaf].probes[*stage].child),
            Phase::Preparing { partials, .. } => partials.len(),
            Phase::Merging { merged, .. } => merged.len(),
            _ => 0,
        };
        self.replace_phase(leaf, next);
        Ok(steps)
    }

    /// The phase that follows when every row has passed the probes before `first`.
    fn after_probes(&self, index: usize, first: usize) -> Result<Phase> {
        let leaf = self.context.leaf(index);
        let mut sinks = lock(&self.leaves[index].idle);
        for stage in first..leaf.node.probes.len() {
            let writers = sinks.iter_mut().filter_map(|sink| sink.output.deferred[stage].take());
            let spills = writers.map(|writer| writer.finish()).collect::<Result<Vec<_>>>()?;
            if !spills.is_empty() {
                return Ok(Phase::Resuming { stage, spills });
            }
        }
        let partials: Vec<Partial> = sinks.drain(..).map(|sink| sink.output.partial).collect();
        for probe in &leaf.node.probes {
            self.context.budget.free(match self.replace_phase(probe.child, Phase::Consumed) {
                Phase::Resident(summary) => summary.bytes(),
                Phase::Unmerged { partials, .. } => table_bytes(&partials),
                _ => panic!("leaf {} has not finished", probe.child),
            });
        }
        let mut strategy = Strategy::choose(&[(leaf, &partials)], self.is_transient(index));
        if self.waits_for_hub(index) && strategy.preparation != Preparation::Flush {
            strategy.preparation = Preparation::None;
        }
        self.prepare(index, strategy, vec![(index, partials)])
    }

    fn waits_for_hub(&self, leaf: usize) -> bool {
        self.context.plan.hub == Some(Hub::Keyed) && self.context.plan.hub_children().any(|child| child == leaf)
    }

    /// Whether the leaf's table is read once, in order, and never looked up as a whole.
    fn is_transient(&self, leaf: usize) -> bool {
        let plan = &self.context.plan;
        leaf == plan.root() || plan.hub_children().next() == Some(leaf) || self.waits_for_hub(leaf)
    }

    fn start_hub(&self, hub: usize) -> Result<Phase> {
        // The host may have made a sink for the rows that never came.
        lock(&self.leaves[hub].idle).clear();
        let mut children = self.context.plan.hub_children();
        let first = children.next().expect("a hub has the former root as a child");
        Ok(match self.context.plan.hub {
            Some(Hub::Keyed) => self.gather_at_hub(hub)?,
            Some(Hub::Pairing { distinct: true }) if children.all(|child| self.summary(child).is_some()) => {
                Phase::Consumed
            }
            _ => Phase::Feeding(first),
        })
    }

    /// Takes over the partials of the hub's children, to shard them all alike.
    fn gather_at_hub(&self, hub: usize) -> Result<Phase> {
        let take = |child| {
            let Phase::Waiting(partials) = self.replace_phase(child, Phase::Consumed) else {
                panic!("leaf {child} has not finished")
            };
            self.context.budget.free(table_bytes(&partials));
            (child, partials)
        };
        let children: Vec<_> = self.context.plan.hub_children().map(take).collect();
        let leaves: Vec<_> =
            children.iter().map(|(child, partials)| (self.context.leaf(*child), &partials[..])).collect();
        self.prepare(hub, Strategy::choose(&leaves, true), children)
    }

    fn prepare(&self, leaf: usize, strategy: Strategy, owners: Vec<(usize, Vec<Partial>)>) -> Result<Phase> {
        let partials = owners
            .into_iter()
            .flat_map(|(owner, partials)| partials.into_iter().map(move |partial| (owner, Mutex::new(partial))));
        let partials: Vec<_> = partials.collect();
        if strategy.preparation == Preparation::None || partials.is_empty() {
            return self.after_preparing(leaf, &strategy, partials);
        }
        Ok(Phase::Preparing { strategy, partials })
    }

    fn after_preparing(
        &self,
        leaf: usize,
        strategy: &Strategy,
        mut prepared: Vec<(usize, Mutex<Partial>)>,
    ) -> Result<Phase> {
        let mut take = |leaf| -> Vec<Partial> {
            let ours = prepared.extract_if(.., |(owner, _)| *owner == leaf);
            ours.map(|(_, partial)| partial.into_inner().unwrap_or_else(PoisonError::into_inner)).collect()
        };
        if self.waits_for_hub(leaf) {
            let partials = take(leaf);
            self.context.budget.hold(table_bytes(&partials));
            return Ok(Phase::Waiting(partials));
        }
        if !self.context.plan.is_hub(leaf) || self.context.plan.hub != Some(Hub::Keyed) {
            return self.merge(leaf, strategy, take(leaf));
        }
        for child in self.context.plan.hub_children() {
            self.replace_phase(child, self.merge(child, strategy, take(child))?);
        }
        Ok(Phase::Consumed)
    }

    fn merge(&self, index: usize, strategy: &Strategy, partials: Vec<Partial>) -> Result<Phase> {
        let (leaf, shards) = (self.context.leaf(index), strategy.shards.clone());
        if let Shards::Hashed { bits: 0 } = shards {
            let shard = Shard::new(leaf, merge_whole(leaf, partials)?, &shards)?;
            return self.keep(index, Summary::new(shards, [shard]), false);
        }
        if strategy.resident && !self.is_transient(index) {
            return Ok(Phase::Merging {
                merged: (0..shards.count()).map(|_| OnceLock::new()).collect(),
                shards,
                partials,
            });
        }
        self.leaves[index].report.get_or_init(|| LeafReport {
            rows: self.leaves[index].rows.load(Relaxed),
            keys: partials.iter().map(Partial::entries).sum(),
            merged: false,
            direct: matches!(shards, Shards::Ranges { .. }),
            shards: shards.count(),
            lists: leaf.has_lists,
            coded: false,
            spilled: partials.iter().any(Partial::has_spilled),
        });
        self.context.budget.hold(table_bytes(&partials));
        Ok(Phase::Unmerged { shards, partials })
    }

    fn keep(&self, leaf: usize, mut summary: Summary, spilled: bool) -> Result<Phase> {
        let null_entry = self.leaves[leaf].null_entry.get().map(Arc::as_ref);
        summary.dictionary = Dictionary::build(self.context.leaf(leaf), &mut summary.lists, null_entry)?;
        self.leaves[leaf].report.get_or_init(|| LeafReport {
            rows: self.leaves[leaf].rows.load(Relaxed),
            keys: summary.key_count(),
            merged: true,
            direct: summary.indexes[0].grid().is_some(),
            shards: summary.indexes.len(),
            lists: !summary.lists.is_empty(),
            coded: summary.dictionary.is_some(),
            spilled,
        });
        let summary = summary.compacted(&self.context.budget)?;
        self.context.budget.hold(summary.bytes());
        Ok(Phase::Resident(Arc::new(summary)))
    }

    pub(super) fn unmerged_shards(&self, leaf: usize) -> usize {
        let Phase::Unmerged { shards, .. } = &*self.phase(leaf) else {
            panic!("leaf {leaf} is not waiting to be merged")
        };
        shards.count()
    }

    /// One shard of an unmerged leaf, as a summary of its own.
    pub(super) fn load(&self, leaf: usize, shard: usize) -> Result<Arc<Summary>> {
        let Phase::Unmerged { shards, partials } = &*self.phase(leaf) else {
            panic!("leaf {leaf} is not waiting to be merged")
        };
        Ok(Arc::new(Summary::new(Shards::ONE, [build_shard(self.context.leaf(leaf), partials, shards, shard)?])))
    }

    /// The steps of one phase may run at the same time.
    pub fn step(&self, index: usize, step: usize) -> Result<()> {
        let leaf = self.context.leaf(index);
        match &*self.phase(index) {
            Phase::Feeding(child) => {
                let (mut part, mut sink) = (self.part_of(*child, step)?, self.idle_sink(index)?);
                while let Some(batch) = next_rows(leaf, &mut part) {
                    self.context.pool.poll()?;
                    sink.feed(batch)?;
                }
                self.combine(sink)
            }
            Phase::Resuming { stage, spills } => self.resume(index, *stage, spills, step),
            Phase::Preparing { strategy, partials } => {
                strategy.prepare(self.context.leaf(partials[step].0), &mut lock(&partials[step].1))
            }
            Phase::Merging { shards, partials, merged } => {
                assert!(merged[step].set(build_shard(leaf, partials, shards, step)?).is_ok(), "a step runs once");
                Ok(())
            }
            _ => panic!("leaf {index} has no steps to run"),
        }
    }

    /// Loads one shard of a spilled child, and takes up the rows that were put aside for it.
    fn resume(&self, leaf: usize, stage: usize, spills: &[Spill], shard: usize) -> Result<()> {
        let child = self.context.plan.nodes[leaf].probes[stage].child;
        let partitions = partitions_of(shard, self.unmerged_shards(child).ilog2());
        if spills.iter().all(|spill| spill.rows(partitions.clone()) == 0) {
            return Ok(());
        }
        let mut sink = self.idle_sink(leaf)?;
        sink.lookups[stage].summary = Some(self.load(child, shard)?);
        for spill in spills {
            spill.read(partitions.clone(), |rows, columns| {
                self.context.pool.poll()?;
                sink.resume(stage, rows, columns)
            })?;
        }
        sink.lookups[stage].summary = None;
        self.combine(sink)
    }
}

fn table_bytes(partials: &[Partial]) -> usize {
    partials.iter().map(|partial| partial.table.bytes()).sum()
}

fn build_shard(leaf: Leaf, partials: &[Partial], shards: &Shards, index: usize) -> Result<Shard> {
    Shard::new(leaf, merge_shard(leaf, partials, shards, index)?, shards)
}
