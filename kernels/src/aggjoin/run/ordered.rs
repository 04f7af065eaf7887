//! The memory of an ordered node, which keeps its rows and has no table.
//!
//! The rows stay in memory until the budget is used up, and those that follow are spilled by key. The parent's rows then
//! wait too. Each shard of them meets that shard of the spilled rows, in *blocks* that fit in memory, and last the rows
//! that stayed. So a key of any size can be joined, at one pass over its parent rows for each block.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::Scope;
use super::accumulate::{contribution, table_key_words};
use super::repeats::Merger;
use super::shared::Shared;
use super::spill::{PARTITION_BITS, Spill, partitions_of};
use crate::aggjoin::edges::{Batch, Ordered, OrderedWriter, ordered_rows};
use crate::error::Result;
use crate::host::scheduler::{AsyncJob, Phase};
use crate::words::WordColumns;

/// Row numbers have 32 bits, and some go unused between threads.
const MOST_ROWS: usize = 1 << 31;
/// A thread is given a shard only if it can have a block of this size.
const LEAST_BLOCK_BYTES: usize = 8 << 20;
const MOST_BLOCK_BYTES: usize = 1 << 30;
/// A spilled row takes about this many times its bytes while its block is built.
const BUILDING_FACTOR: usize = 3;
/// Forced spilling cuts even the smallest shard into so many blocks.
const FORCED_BLOCKS: usize = 3;

/// How much of the budget the rows of one node have taken.
#[derive(Default)]
pub struct Admission {
    bytes: AtomicUsize,
    rows: AtomicUsize,
    /// The budget is asked again when `bytes` pass this.
    granted: AtomicUsize,
    is_full: AtomicBool,
}

/// What a finished ordered node leaves for its parent.
pub struct OrderedOutcome {
    pub resident: Arc<Ordered>,
    pub spills: Vec<Spill>,
}

/// How the parent of a spilled node divides its work.
#[derive(Clone, Copy)]
pub struct Blocks {
    pub phase: Phase,
    bytes: usize,
}

/// Where one thread's rows of an ordered node go.
pub struct Collector {
    pub writer: OrderedWriter,
    merger: Option<Merger>,
}

impl Collector {
    pub fn new(scope: Scope) -> Result<Self> {
        let merger = scope.node.repeats.map(|repeats| Merger::new(scope, repeats)).transpose()?;
        Ok(Self { writer: new_writer(scope)?, merger })
    }

    /// Takes a batch that has passed every probe.
    pub fn add(&mut self, scope: Scope, shared: &Shared, batch: &Batch) -> Result<()> {
        let output = &mut |rows: &WordColumns| keep(scope, shared, &mut self.writer, rows);
        let rest = self.merger.as_mut().map(|merger| merger.add(scope, batch, output)).transpose()?;
        let Some(batch) = rest.as_ref().map_or(Some(batch), Option::as_ref) else { return Ok(()) };
        let keys = scope.formats.table.complete(table_key_words(batch, scope.node.probes.len()));
        output(&ordered_rows(batch, keys, |accumulation| contribution(batch, accumulation)))
    }

    /// Passes on the rows that are still being merged.
    pub fn flush(&mut self, scope: Scope, shared: &Shared) -> Result<()> {
        let output = &mut |rows: &WordColumns| keep(scope, shared, &mut self.writer, rows);
        self.merger.as_mut().map_or(Ok(()), |merger| merger.drain(scope, output))
    }
}

/// Gives the rows to the writer, or spills them.
fn keep(scope: Scope, shared: &Shared, writer: &mut OrderedWriter, rows: &WordColumns) -> Result<()> {
    let (Scope { context, node, formats }, admission) = (scope, &shared.admission);
    if rows.rows == 0 {
        return Ok(());
    }
    if admission.is_full.load(Relaxed) || context.limits.forces_spilling() {
        let keys = rows.view(0..formats.table.words());
        let edge_keys = (!formats.group_words.is_empty()).then(|| formats.edge_keys(&keys));
        return shared.defer(scope, node.probes.len(), rows, &formats.edge.hashes(edge_keys.as_ref().unwrap_or(&keys)));
    }
    let before = if writer.rows() == 0 { 0 } else { writer.footprint() };
    writer.append(rows)?;
    let growth = writer.footprint().saturating_sub(before);
    context.limits.budget.add_resident(growth);
    let bytes = admission.bytes.fetch_add(growth, Relaxed) + growth;
    let is_due = bytes > admission.granted.load(Relaxed);
    if is_due {
        admission.granted.store(bytes + bytes / 8, Relaxed);
    }
    if admission.rows.fetch_add(rows.rows, Relaxed) > MOST_ROWS || is_due && !context.limits.can_keep(bytes / 3) {
        admission.is_full.store(true, Relaxed);
    }
    Ok(())
}

impl Admission {
    /// Gives back what the rows were counted for, now that they are a summary.
    pub fn release(&self, scope: Scope) {
        scope.context.limits.budget.remove_resident(self.bytes.swap(0, Relaxed));
    }
}

fn new_writer(scope: Scope) -> Result<OrderedWriter> {
    OrderedWriter::new(&scope.context.pool, scope.node, &scope.formats.table)
}

/// The job that makes a summary of the `writers`.
pub fn build(scope: Scope, mut writers: Vec<OrderedWriter>, threads: usize) -> Result<AsyncJob<Ordered>> {
    if writers.is_empty() {
        writers.push(new_writer(scope)?);
    }
    let (pool, node, formats) = (scope.context.pool.clone(), scope.node.clone(), scope.formats.clone());
    Ok(AsyncJob::new(
        threads,
        |workers| async move { Ordered::build(&pool, (&node, &formats), writers, &workers).await },
    ))
}

impl OrderedOutcome {
    pub fn spilled_rows(&self, partitions: Range<usize>) -> usize {
        self.spills.iter().map(|spill| spill.rows(partitions.clone())).sum()
    }

    pub fn plan_blocks(&self, scope: Scope) -> Blocks {
        let limits = &scope.context.limits;
        let partitions = (0..1 << PARTITION_BITS).filter(|&partition| self.spilled_rows(partition..partition + 1) > 0);
        let threads = limits.threads_for_shards(LEAST_BLOCK_BYTES).min(partitions.count()).max(1);
        let needed =
            self.spills.iter().map(Spill::bytes).fold(0, usize::saturating_add).saturating_mul(BUILDING_FACTOR);
        // The other half is for the table that the parent fills meanwhile.
        let grantable = limits.budget.beside_resident(limits.budget.host().operator_limit() / 4 * 3);
        let available = limits.budget.available(needed.saturating_mul(2 * threads).min(grantable));
        let bytes = (available / (2 * threads)).clamp(LEAST_BLOCK_BYTES, MOST_BLOCK_BYTES);
        let steps = needed.div_ceil(bytes).max(2 * threads).min(1 << PARTITION_BITS).next_power_of_two();
        Blocks { phase: Phase { steps, threads }, bytes }
    }

    /// Calls `visit` with each block of one shard, and whether it is the last.
    pub fn visit_blocks(
        &self,
        scope: Scope,
        blocks: Blocks,
        shard: usize,
        mut visit: impl FnMut(Arc<Ordered>, bool) -> Result<()>,
    ) -> Result<()> {
        let partitions = partitions_of(shard, blocks.phase.steps.ilog2());
        let forced = scope.context.limits.forces_spilling();
        let most_rows = if forced { self.spilled_rows(partitions.clone()).div_ceil(FORCED_BLOCKS) } else { MOST_ROWS };
        let mut flush = |writer: &mut OrderedWriter| {
            let full = std::mem::replace(writer, new_writer(scope)?);
            if full.rows() == 0 { Ok(()) } else { visit(Arc::new(build(scope, vec![full], 1)?.finish()?), false) }
        };
        let mut writer = new_writer(scope)?;
        for spill in &self.spills {
            spill.read(partitions.clone(), |rows| {
                for chosen in Vec::from_iter(0..rows.rows as u32).chunks(most_rows) {
                    writer.append(&rows.select(chosen))?;
                    if writer.rows() >= most_rows || writer.footprint() > blocks.bytes {
                        flush(&mut writer)?;
                    }
                }
                scope.context.pool.poll()
            })?;
        }
        flush(&mut writer)?;
        visit(self.resident.clone(), true)
    }
}
