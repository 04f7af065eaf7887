//! The stages that each node goes through, from its first row to its finished table.
//!
//! ```text
//! Reading -> Resuming (once for each spilled child) -> Preparing -+-> Merging -> Resident
//!                                                                 +-> Unmerged: a shard is merged when it is read
//!                                                                 +-> Waiting: it is sharded with its siblings later
//! ```
//!
//! An ordered node has no table, and goes from Resuming to Ordering. A log of lists goes to Listing.

use std::mem;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use super::bypass::{Bypassed, Listing};
use super::coding::Coding;
use super::merge::Unmerged;
use super::ordered::{self, Blocks, OrderedOutcome};
use super::partial::{Partial, table_bytes};
use super::report::NodeReport;
use super::shared::Shared;
use super::sink::{Sink, null_entry};
use super::spill::{Spill, partitions_of};
use super::strategy::{Preparation, Preparing, Strategy};
use super::{Context, lock};
use crate::aggjoin::edges::{Block, Entries, Lookup, Ordered, OrderedSearch, Shard, Summary};
use crate::aggjoin::plan::{Offer, Reading};
use crate::column::Column;
use crate::error::Result;
use crate::host::Buffer;
use crate::host::scheduler::{AsyncJob, Job, Phase};
use crate::keys::{KeyFormat, Shards};

/// One thread copies this much in about three milliseconds, and each look-up then saves two nanoseconds.
const MOST_CONCATENATED_BYTES: usize = 32 << 20;

#[expect(clippy::large_enum_variant, reason = "a node has one")]
enum Stage {
    Reading,
    /// Each step loads one shard of the child of probe `stage`, and takes up the rows that were put aside for it.
    Resuming {
        stage: usize,
        child: Arc<Unmerged>,
        spills: Vec<Spill>,
    },
    /// The same for an ordered child, one block at a time.
    ResumingOrdered {
        stage: usize,
        child: Arc<OrderedOutcome>,
        blocks: Blocks,
        spills: Vec<Spill>,
    },
    Ordering(AsyncJob<Ordered>),
    Listing(Listing),
    Preparing(Preparing),
    Merging {
        unmerged: Unmerged,
        shards: Vec<OnceLock<Shard>>,
    },
    Finished,
}

/// What a finished node leaves for its reader.
pub enum Outcome {
    Resident(Arc<Summary>),
    Unmerged(Arc<Unmerged>),
    Waiting(Vec<Partial>),
    Ordered(Arc<OrderedOutcome>),
}

struct NodeRun {
    stage: RwLock<Stage>,
    /// `None` until the node is finished, and again once its parent has read it.
    outcome: Mutex<Option<Outcome>>,
    shared: Arc<Shared>,
    /// The sinks that no thread is using.
    idle: Mutex<Vec<Sink>>,
    null_entry: OnceLock<Arc<Entries>>,
    rows: AtomicUsize,
    has_backlog: AtomicBool,
    report: OnceLock<NodeReport>,
}

/// The state of every node of one execution.
pub struct Nodes {
    pub context: Arc<Context>,
    runs: Vec<NodeRun>,
}

impl Outcome {
    fn bytes(&self) -> usize {
        match self {
            Self::Resident(summary) => summary.bytes(),
            Self::Unmerged(unmerged) => table_bytes(&unmerged.partials),
            Self::Waiting(partials) => table_bytes(partials),
            Self::Ordered(ordered) => ordered.resident.bytes(),
        }
    }
}

impl Nodes {
    pub fn new(context: Context) -> Self {
        let run = |node| NodeRun {
            stage: RwLock::new(Stage::Reading),
            outcome: Mutex::default(),
            shared: Arc::new(Shared::new(context.scope(node))),
            idle: Mutex::default(),
            null_entry: OnceLock::new(),
            rows: AtomicUsize::new(0),
            has_backlog: AtomicBool::new(false),
            report: OnceLock::new(),
        };
        Self { runs: (0..context.plan.nodes.len()).map(run).collect(), context: Arc::new(context) }
    }

    pub fn report(&self, node: usize) -> Option<NodeReport> {
        self.runs[node].report.get().copied()
    }

    /// The node's summary, if it is in memory as a whole.
    pub fn summary(&self, node: usize) -> Option<Arc<Summary>> {
        if let Some(Outcome::Resident(summary)) = &*lock(&self.runs[node].outcome) {
            Some(summary.clone())
        } else {
            None
        }
    }

    /// The partials of a finished node that has no [`summary`](Self::summary).
    pub fn unmerged(&self, node: usize) -> Arc<Unmerged> {
        match &*lock(&self.runs[node].outcome) {
            Some(Outcome::Unmerged(unmerged)) => unmerged.clone(),
            _ => panic!("node {node} is not waiting to be merged"),
        }
    }

    /// The node's summary or, if that is not in memory, one shard of it.
    pub fn summary_or_shard(&self, node: usize, shard: usize) -> Result<Arc<Summary>> {
        self.summary(node).map_or_else(|| self.unmerged(node).load(self.context.scope(node), shard).map(Arc::new), Ok)
    }

    fn ordered(&self, node: usize) -> Option<Arc<OrderedOutcome>> {
        if let Some(Outcome::Ordered(ordered)) = &*lock(&self.runs[node].outcome) {
            Some(ordered.clone())
        } else {
            None
        }
    }

    pub fn lookup(&self, node: usize) -> Lookup {
        let ordered = self.ordered(node).filter(|child| child.spills.is_empty()).map(|child| child.resident.clone());
        Lookup { summary: self.summary(node), ordered, null_entry: self.runs[node].null_entry.get().cloned() }
    }

    fn lookups(&self, node: usize) -> Vec<Lookup> {
        self.context.plan.nodes[node].probes.iter().map(|probe| self.lookup(probe.child)).collect()
    }

    pub fn take_outcome(&self, node: usize) -> Outcome {
        let outcome = lock(&self.runs[node].outcome).take().expect("a child finishes before its parent");
        self.context.limits.budget.remove_resident(outcome.bytes());
        outcome
    }

    fn set_outcome(&self, node: usize, outcome: Outcome) {
        self.context.limits.budget.add_resident(outcome.bytes());
        *lock(&self.runs[node].outcome) = Some(outcome);
    }

    /// An idle sink if there is one, so that there are no more tables than threads.
    pub fn sink(&self, node: usize) -> Result<Sink> {
        let context = &self.context;
        if node == context.plan.root() && context.plan.hub.is_none() {
            context.root_coding.get_or_init(|| Coding::new(context.scope(node), &self.lookups(node), Vec::new()));
        }
        let (run, idle) = (&self.runs[node], lock(&self.runs[node].idle).pop());
        idle.map_or_else(|| Sink::new(self.context.clone(), node, run.shared.clone(), self.lookups(node)), Ok)
    }

    pub fn combine(&self, mut sink: Sink) -> Result<()> {
        sink.pipeline().flush()?;
        let run = &self.runs[sink.node];
        run.rows.fetch_add(mem::take(&mut sink.rows), Relaxed);
        lock(&run.idle).push(sink);
        Ok(())
    }

    pub fn set_null_row(&self, node: usize, inputs: &[Column]) -> Result<()> {
        let entry = null_entry(self.context.scope(node), &self.lookups(node), inputs)?;
        assert!(self.runs[node].null_entry.set(Arc::new(entry)).is_ok(), "a leaf has one row of NULLs");
        Ok(())
    }

    /// Moves the node to its next stage that has steps, or to its end.
    pub fn advance(&self, node: usize) -> Result<Phase> {
        let mut stage = self.runs[node].stage.write().unwrap_or_else(PoisonError::into_inner);
        loop {
            *stage = self.next_stage(node, mem::replace(&mut *stage, Stage::Finished))?;
            let of_shards = |Unmerged { strategy, .. }: &Unmerged| Phase {
                steps: strategy.shards.count(),
                threads: strategy.threads,
            };
            let phase = match &*stage {
                Stage::Reading => None,
                Stage::Resuming { child, .. } => Some(of_shards(child)),
                Stage::ResumingOrdered { blocks, .. } => Some(blocks.phase),
                Stage::Ordering(job) => Some(job.advance()?).filter(|&phase| phase != Phase::END),
                Stage::Listing(listing) => Some(Phase { steps: listing.steps(), threads: self.context.limits.threads }),
                Stage::Preparing(preparing) => preparing.phase(&self.context),
                Stage::Merging { unmerged, .. } => Some(of_shards(unmerged)),
                Stage::Finished => Some(Phase::END),
            };
            if let Some(phase) = phase {
                return Ok(phase);
            }
        }
    }

    fn next_stage(&self, node: usize, stage: Stage) -> Result<Stage> {
        let scope = self.context.scope(node);
        match stage {
            Stage::Reading => self.after_probes(node, 0),
            Stage::Resuming { stage, child, spills } => {
                drop((child, spills));
                self.after_probes(node, stage + 1)
            }
            Stage::ResumingOrdered { stage, child, spills, .. } => {
                drop((child, spills));
                self.after_probes(node, stage + 1)
            }
            Stage::Ordering(job) => match job.take() {
                Some(summary) => self.keep_ordered(node, summary).map(|()| Stage::Finished),
                None => Ok(Stage::Ordering(job)),
            },
            Stage::Listing(listing) => self.keep(node, listing.into_summary(), false).map(|()| Stage::Finished),
            Stage::Preparing(mut preparing) => {
                let unmerged = Unmerged { partials: preparing.take(node), strategy: preparing.strategy };
                let count = unmerged.strategy.shards.count();
                match scope.node.reading {
                    Reading::WithSiblings => self.set_outcome(node, Outcome::Waiting(unmerged.partials)),
                    Reading::Probed if unmerged.strategy.resident && !is_whole(&unmerged) => {
                        return Ok(Stage::Merging { unmerged, shards: (0..count).map(|_| OnceLock::new()).collect() });
                    }
                    Reading::Probed | Reading::Streamed => self.finish(node, unmerged)?,
                }
                Ok(Stage::Finished)
            }
            Stage::Merging { unmerged, shards } => {
                let (spilled, division) = (unmerged.has_spilled(), unmerged.strategy.shards.clone());
                drop(unmerged);
                let shards = shards.into_iter().map(|shard| shard.into_inner().expect("every step has run"));
                self.keep(node, Summary::new(scope.node.offer, division, shards), spilled).map(|()| Stage::Finished)
            }
            Stage::Finished => Ok(Stage::Finished),
        }
    }

    /// The stage that follows when every row has passed the probes before `first`.
    fn after_probes(&self, node: usize, first: usize) -> Result<Stage> {
        let (scope, run) = (self.context.scope(node), &self.runs[node]);
        for (stage, probe) in scope.node.probes.iter().enumerate().skip(first) {
            let spills = run.shared.take_deferred(stage)?;
            if spills.is_empty() {
                continue;
            }
            return Ok(match self.ordered(probe.child) {
                Some(child) => Stage::ResumingOrdered { stage, blocks: child.plan_blocks(scope), child, spills },
                None => Stage::Resuming { stage, child: self.unmerged(probe.child), spills },
            });
        }
        let (mut accumulators, writers): (Vec<_>, Vec<_>) =
            lock(&run.idle).drain(..).map(|sink| (sink.accumulator, sink.collector.map(|rows| rows.writer))).unzip();
        scope.node.probes.iter().for_each(|probe| drop(self.take_outcome(probe.child)));
        if scope.node.offer == Offer::Ordered {
            let writers = writers.into_iter().flatten().collect();
            return ordered::build(scope, writers, self.context.limits.threads).map(Stage::Ordering);
        }
        if let Some(bypass) = run.shared.take_bypass() {
            let null_entry = run.null_entry.get().map(Arc::as_ref);
            match bypass.finish(scope, null_entry, |rows| accumulators[0].add(scope, &run.shared, rows))? {
                Bypassed::Summary(summary) => return self.keep(node, summary, false).map(|()| Stage::Finished),
                Bypassed::Unsorted(listing) => return Ok(Stage::Listing(listing)),
                Bypassed::Abandoned => {}
            }
        }
        let partials = vec![(node, run.shared.take_partials(scope, accumulators)?)];
        run.has_backlog.store(partials[0].1.iter().any(|partial| partial.backlog.is_some()), Relaxed);
        let mut strategy = Strategy::choose(&self.context, &partials, scope.node.reading != Reading::Probed);
        // Siblings are prepared together later. Until then, one is only flushed if it cannot wait in memory.
        if scope.node.reading == Reading::WithSiblings && strategy.preparation != Preparation::Flush {
            strategy.preparation = Preparation::None;
        }
        Ok(Stage::Preparing(Preparing::new(strategy, partials)))
    }

    /// Merges the partials at once if they make one shard, and otherwise leaves that to whoever reads a shard.
    pub fn finish(&self, node: usize, unmerged: Unmerged) -> Result<()> {
        let (scope, run) = (self.context.scope(node), &self.runs[node]);
        if is_whole(&unmerged) {
            return self.keep(node, unmerged.into_summary(scope)?, false);
        }
        run.report.get_or_init(|| NodeReport {
            rows: run.rows.load(Relaxed),
            keys: unmerged.partials.iter().map(Partial::entries).sum(),
            merged: false,
            direct: matches!(unmerged.strategy.shards, Shards::Ranges { .. }),
            shards: unmerged.strategy.shards.count(),
            lists: scope.has_lists(),
            coded: false,
            bitmaps: scope.node.tile_of.is_some(),
            backlog: run.has_backlog.load(Relaxed),
            spilled: unmerged.has_spilled(),
            orders: 0,
            merged_times: false,
        });
        self.set_outcome(node, Outcome::Unmerged(Arc::new(unmerged)));
        Ok(())
    }

    /// Makes a summary as quick to look up as the budget allows, and leaves it for its reader.
    fn keep(&self, node: usize, summary: Summary, spilled: bool) -> Result<()> {
        let (scope, run, limits) = (self.context.scope(node), &self.runs[node], &self.context.limits);
        let (bytes, shards) = (summary.bytes(), summary.index().tables().len());
        let keys = summary.index().key_count();
        let pays_to_code =
            |entries| scope.node.expected.pays_to_code(keys, entries) && limits.can_keep(scope.hashed_bytes(entries));
        let summary = match summary {
            Summary::Keyed(mut keyed) if bytes <= MOST_CONCATENATED_BYTES && limits.can_keep(2 * bytes) => {
                keyed.index.concatenate().map(|()| Summary::Keyed(keyed))?
            }
            Summary::Listed(listed) if listed.dictionary().is_none() && pays_to_code(listed.entry_count()) => {
                let groups = KeyFormat::new(scope.node.carried_groups().to_vec());
                Summary::Listed(listed.encode(&self.context.pool, &groups, run.null_entry.get().map(Arc::as_ref))?)
            }
            Summary::Keyed(_) | Summary::Listed(_) => summary,
        };
        run.report.get_or_init(|| NodeReport {
            rows: run.rows.load(Relaxed),
            keys: summary.index().key_count(),
            merged: true,
            direct: summary.index().tables()[0].grid().is_some(),
            shards,
            lists: matches!(summary, Summary::Listed(_)),
            coded: summary.dictionary().is_some(),
            bitmaps: scope.node.tile_of.is_some(),
            backlog: run.has_backlog.load(Relaxed),
            spilled,
            orders: 0,
            merged_times: false,
        });
        self.set_outcome(node, Outcome::Resident(Arc::new(summary)));
        Ok(())
    }

    fn keep_ordered(&self, node: usize, summary: Ordered) -> Result<()> {
        let (scope, run) = (self.context.scope(node), &self.runs[node]);
        let spills = run.shared.take_deferred(scope.node.probes.len())?;
        let outcome = OrderedOutcome { resident: Arc::new(summary), spills };
        run.report.get_or_init(|| NodeReport {
            rows: run.rows.load(Relaxed),
            keys: outcome.resident.runs() + outcome.spilled_rows(partitions_of(0, 0)),
            merged: outcome.spills.is_empty(),
            direct: false,
            shards: 1,
            lists: !scope.node.carried_groups().is_empty(),
            coded: false,
            bitmaps: scope.node.tile_of.is_some(),
            backlog: false,
            spilled: !outcome.spills.is_empty(),
            orders: 1 + usize::from(outcome.resident.has_two_orders()),
            merged_times: scope.node.repeats.is_some(),
        });
        run.shared.admission.release(scope);
        self.set_outcome(node, Outcome::Ordered(Arc::new(outcome)));
        Ok(())
    }

    pub fn step(&self, node: usize, step: usize) -> Result<()> {
        match &*self.runs[node].stage.read().unwrap_or_else(PoisonError::into_inner) {
            Stage::Resuming { stage, child, spills } => self.resume(node, *stage, child, spills, step),
            Stage::ResumingOrdered { stage, child, blocks, spills } => {
                self.resume_ordered(node, *stage, (child, *blocks), spills, step)
            }
            Stage::Ordering(job) => job.step(step),
            Stage::Listing(listing) => listing.step(self.context.scope(node), step),
            Stage::Preparing(preparing) => preparing.step(&self.context, step),
            Stage::Merging { unmerged, shards } => {
                assert!(shards[step].set(unmerged.shard(self.context.scope(node), step)?).is_ok(), "a step runs once");
                Ok(())
            }
            Stage::Reading | Stage::Finished => panic!("node {node} has no steps to run"),
        }
    }

    fn resume(&self, node: usize, stage: usize, child: &Unmerged, spills: &[Spill], shard: usize) -> Result<()> {
        let partitions = partitions_of(shard, child.strategy.shards.count().ilog2());
        if spills.iter().all(|spill| spill.rows(partitions.clone()) == 0) {
            return Ok(());
        }
        let (mut sink, scope) =
            (self.sink(node)?, self.context.scope(self.context.plan.nodes[node].probes[stage].child));
        sink.lookups[stage].summary = Some(Arc::new(child.load(scope, shard)?));
        for spill in spills {
            spill.read(partitions.clone(), |rows| {
                self.context.pool.poll()?;
                sink.resume(stage, rows, None)
            })?;
        }
        sink.lookups[stage].summary = None;
        self.combine(sink)
    }

    fn resume_ordered(
        &self,
        node: usize,
        stage: usize,
        (child, blocks): (&OrderedOutcome, Blocks),
        spills: &[Spill],
        shard: usize,
    ) -> Result<()> {
        let (pool, partitions) = (&self.context.pool, partitions_of(shard, blocks.phase.steps.ilog2()));
        let mut matched = Buffer::zeroed(pool, spills.iter().map(|spill| spill.rows(partitions.clone())).sum())?;
        if matched.is_empty() {
            return Ok(());
        }
        let (mut sink, scope) =
            (self.sink(node)?, self.context.scope(self.context.plan.nodes[node].probes[stage].child));
        child.visit_blocks(scope, blocks, shard, |block, is_last| {
            sink.searches[stage] = Some(OrderedSearch::new(pool, block)?);
            let mut rest = &mut *matched;
            for spill in spills {
                spill.read(partitions.clone(), |rows| {
                    let matched = rest.split_off_mut(..rows.rows).expect("the rows were counted");
                    sink.resume(stage, rows, Some(Block { matched, is_last }))
                })?;
            }
            sink.searches[stage] = None;
            Ok(())
        })?;
        self.combine(sink)
    }
}

fn is_whole(unmerged: &Unmerged) -> bool {
    matches!(unmerged.strategy.shards, Shards::Hashed { bits: 0 })
}
