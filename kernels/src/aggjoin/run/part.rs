//! Dividing a streamed table among threads: the root's, or that of a hub's first child.

use std::ops::Range;
use std::sync::Arc;

use super::nodes::Nodes;
use crate::aggjoin::edges::Summary;
use crate::column::{BATCH_ROWS, select};
use crate::error::Result;
use crate::host::scheduler::Phase;
use crate::keys::KeyTable;

/// A part has at most this many slots.
const SLOTS_PER_PART: usize = 1 << 17;
/// A part is cut smaller if its entries would make more than this many pairs with a hub's lists.
const PAIRS_PER_PART: f64 = (1 << 14) as f64;
/// That many parts for each thread are enough to even out their work.
const MOST_PARTS_PER_THREAD: usize = 16;

/// The slots that one thread reads at a time: some of a table in memory, or all of one shard.
pub struct Part {
    pub summary: Arc<Summary>,
    slots: Range<usize>,
}

/// The parts of one node's table.
#[derive(Clone, Copy)]
pub struct Parts {
    node: usize,
    /// Each part is a step.
    pub phase: Phase,
}

impl Parts {
    /// `fan_out` is how many rows each entry is expected to become, if it is paired with lists.
    pub fn new(nodes: &Nodes, node: usize, fan_out: Option<f64>) -> Self {
        let Some(summary) = nodes.summary(node) else {
            let strategy = &nodes.unmerged(node).strategy;
            return Self { node, phase: Phase { steps: strategy.shards.count(), threads: strategy.threads } };
        };
        let (table, threads) = (&summary.index().tables()[0], nodes.context.limits.threads);
        let pairs = fan_out.unwrap_or(0.0) * table.key_count() as f64;
        let for_pairs = ((pairs / PAIRS_PER_PART) as usize).min(table.key_count()).min(MOST_PARTS_PER_THREAD * threads);
        Self { node, phase: Phase { steps: table.slots().div_ceil(SLOTS_PER_PART).max(for_pairs), threads } }
    }

    pub fn load(self, nodes: &Nodes, part: usize) -> Result<Part> {
        let (index, count) = if nodes.summary(self.node).is_some() { (part, self.phase.steps) } else { (0, 1) };
        let summary = nodes.summary_or_shard(self.node, part)?;
        let start = |index: usize| (summary.index().tables()[0].slots() as u64 * index as u64 / count as u64) as usize;
        Ok(Part { slots: start(index)..start(index + 1), summary })
    }
}

impl Part {
    pub fn table(&self) -> &KeyTable {
        &self.summary.index().tables()[0]
    }

    /// The slots of the next entries, at most a batch of them.
    pub fn next_slots(&mut self) -> Option<Vec<u32>> {
        let table = &self.summary.index().tables()[0];
        let (rows, stride) = (table.rows(), table.stride());
        let mut slots = Vec::new();
        if table.format().words() == 0 {
            // With no groups there is a result even if nothing joined, and then the slot is all zeros.
            slots.extend(self.slots.next().map(|_| 0));
            self.slots = 0..0;
        }
        while slots.len() < BATCH_ROWS * 3 / 4 && !self.slots.is_empty() {
            let end = self.slots.end.min(self.slots.start + BATCH_ROWS - slots.len());
            slots.extend(select(self.slots.start..end, |slot| rows[slot * stride] != 0));
            self.slots.start = end;
        }
        (!slots.is_empty()).then_some(slots)
    }
}
