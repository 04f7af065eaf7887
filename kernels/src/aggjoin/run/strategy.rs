//! How the partials of a node are cut into shards, and whether those stay in memory.

use std::sync::{Mutex, PoisonError};

use super::partial::{Partial, likely_keys, table_bytes};
use super::spill::{PARTITION_BITS, Spill};
use super::{Context, Scope, lock};
use crate::error::Result;
use crate::host::scheduler::Phase;
use crate::keys::{Bounds, Grid, KeyTable, Shards};

/// Up to this many entries, one thread merges them in about a millisecond.
const SERIAL_ENTRIES: usize = 1 << 17;
/// Lists are sharded by way of a spill, so they are merged by one thread up to a larger size.
const SERIAL_LIST_ENTRIES: usize = 1 << 19;
/// A shard is built within the last-level cache, and is large enough for huge pages.
const SHARD_BYTES: usize = 4 << 20;
/// A shard of lists keeps a column for each word, and each column must be large enough for huge pages.
const LIST_SHARD_ENTRIES: usize = 1 << 19;
/// A shard that is dropped once it is read stays in a core's own cache, and reuses the memory of the one before.
const STREAMED_SHARD_BYTES: usize = 512 << 10;

/// What must happen to each partial's table before shards can be cut from it.
#[derive(Clone, Copy, PartialEq)]
pub enum Preparation {
    None,
    Direct,
    Hash,
    Flush,
}

#[derive(Clone)]
pub struct Strategy {
    pub shards: Shards,
    pub preparation: Preparation,
    /// Whether all the shards fit in memory at once.
    pub resident: bool,
    /// How many shards may be merged at the same time.
    pub threads: usize,
}

impl Strategy {
    /// One strategy for all these nodes, which are one node or the children of a hub. Their shards are `streamed` if
    /// each is dropped as soon as it has been read.
    pub fn choose(context: &Context, nodes: &[(usize, Vec<Partial>)], streamed: bool) -> Self {
        let (scope, limits) = (context.scope(nodes[0].0), &context.limits);
        let partials = || nodes.iter().flat_map(|(_, partials)| partials);
        let tables = || partials().map(|partial| &partial.table).filter(|table| table.key_count() > 0);
        let spills = || partials().filter_map(|partial| partial.spill.as_ref());
        let entries: usize = partials().map(Partial::entries).sum();
        let table_bytes: usize = nodes.iter().map(|(_, partials)| table_bytes(partials)).sum();
        let text_bytes =
            spills().map(Spill::text_bytes).chain(tables().map(KeyTable::text_bytes)).fold(0, usize::saturating_add);
        let hashed = |count: fn(&[Partial]) -> usize| {
            let of_node = |(node, partials): &(usize, Vec<Partial>)| context.scope(*node).hashed_bytes(count(partials));
            nodes.iter().map(of_node).fold(text_bytes, usize::saturating_add)
        };
        let hashed_bytes = hashed(|partials| partials.iter().map(Partial::entries).sum());
        let has_backlog = partials().any(|partial| partial.backlog.is_some());
        let spilled = spills().next().is_some();
        let ranges = common_bounds(tables().collect()).filter(|_| !scope.has_lists() && !has_backlog);
        let state_words: usize = nodes.iter().map(|(node, _)| context.plan.nodes[*node].states.words()).sum();
        let grid_bytes = |bounds: &Bounds| bounds.volume().saturating_mul(8 * state_words).saturating_add(text_bytes);
        let merged_bytes = ranges.as_ref().map_or(hashed_bytes, grid_bytes);
        let in_memory = |shards, preparation| Self { shards, preparation, resident: true, threads: limits.threads };

        let small = entries <= if scope.has_lists() { SERIAL_LIST_ENTRIES } else { SERIAL_ENTRIES };
        let alone = !scope.has_lists() && !has_backlog && nodes.iter().all(|(_, partials)| partials.len() <= 1);
        let fits = |bytes| entries == 0 || scope.formats.table.words() == 0 || limits.can_keep(bytes);
        let fits_beside_tables = |bytes| fits(table_bytes.saturating_add(bytes));
        if !spilled && (small || alone) && fits_beside_tables(if alone { 0 } else { merged_bytes }) {
            return in_memory(Shards::ONE, Preparation::None);
        }
        let shard_bits = |total: usize, each: usize| {
            total.div_ceil(each.max(1)).max(2 * limits.threads).min(1 << PARTITION_BITS).next_power_of_two().ilog2()
        };
        if !spilled && !scope.has_lists() && fits_beside_tables(if streamed { 0 } else { merged_bytes }) {
            let likely_bytes = if has_backlog { hashed(likely_keys) } else { merged_bytes };
            let bits = shard_bits(likely_bytes, if streamed { STREAMED_SHARD_BYTES } else { SHARD_BYTES });
            let Some(bounds) = ranges else { return in_memory(Shards::Hashed { bits }, Preparation::Hash) };
            let extent = bounds.0[0].1.abs_diff(bounds.0[0].0) + 1;
            let bits = extent.next_power_of_two().ilog2().saturating_sub(bits);
            let all_direct = tables().all(|table| table.grid().is_some());
            return in_memory(
                Shards::Ranges { bounds, bits },
                if all_direct { Preparation::None } else { Preparation::Direct },
            );
        }
        let shard_bytes = if limits.forces_spilling() { SHARD_BYTES } else { limits.table_limit(SHARD_BYTES) };
        let resident = !streamed && fits(hashed_bytes);
        let bits = if resident && scope.has_lists() {
            shard_bits(entries, LIST_SHARD_ENTRIES)
        } else {
            shard_bits(hashed_bytes, shard_bytes)
        };
        let threads = if resident { limits.threads } else { limits.threads_for_shards(hashed_bytes >> bits) };
        Self { shards: Shards::Hashed { bits }, preparation: Preparation::Flush, resident, threads }
    }

    fn prepare(&self, scope: Scope, partial: &mut Partial) -> Result<()> {
        match self.preparation {
            Preparation::None => Ok(()),
            Preparation::Direct => partial.table.make_direct(),
            Preparation::Hash => partial.table.make_hashed(),
            Preparation::Flush => partial.flush(scope, scope.new_table()?),
        }
    }
}

/// The bounds of all the tables, if one grid for all would not be much larger than those that they have.
fn common_bounds(tables: Vec<&KeyTable>) -> Option<Bounds> {
    let mut bounds = tables.first()?.bounds()?.clone();
    let mut slots = 0;
    for table in tables {
        slots += table.grid().map_or(0, Grid::slots);
        bounds.unite(table.bounds()?);
    }
    (!bounds.0.is_empty() && bounds.volume() <= (2 * slots).min(1 << 31)).then_some(bounds)
}

/// The phase in which partials get the form that a strategy needs. Each is one step.
pub struct Preparing {
    pub strategy: Strategy,
    /// Each with the node that it belongs to.
    partials: Vec<(usize, Mutex<Partial>)>,
}

impl Preparing {
    pub fn new(strategy: Strategy, nodes: Vec<(usize, Vec<Partial>)>) -> Self {
        let of_node = |(node, partials): (usize, Vec<_>)| partials.into_iter().map(move |one| (node, Mutex::new(one)));
        Self { strategy, partials: nodes.into_iter().flat_map(of_node).collect() }
    }

    /// `None` if there is nothing to do.
    pub fn phase(&self, context: &Context) -> Option<Phase> {
        let steps = if self.strategy.preparation == Preparation::None { 0 } else { self.partials.len() };
        (steps > 0).then_some(Phase { steps, threads: context.limits.threads })
    }

    pub fn step(&self, context: &Context, step: usize) -> Result<()> {
        let (node, partial) = &self.partials[step];
        self.strategy.prepare(context.scope(*node), &mut lock(partial))
    }

    pub fn take(&mut self, node: usize) -> Vec<Partial> {
        let ours = self.partials.extract_if(.., |(owner, _)| *owner == node);
        ours.map(|(_, partial)| partial.into_inner().unwrap_or_else(PoisonError::into_inner)).collect()
    }
}
