//! Dividing among threads the table that is read last: the root's, or that of a hub's first child.

use super::emit::{Emitter, Part};
use super::execution::Execution;
use super::hub::HubJoin;
use super::probe::Lookup;
use super::summary::Entries;
use crate::error::Result;

/// The slots that one thread reads at a time.
const SLOTS_PER_PART: usize = 1 << 17;
/// Fewer, if a hub makes more than so many pairs of them.
const PAIRS_PER_PART: f64 = (1 << 14) as f64;
const MOST_PARTS_PER_THREAD: usize = 16;

impl Execution {
    /// How many pieces the result comes in, once the root is finished.
    pub fn parts(&self) -> usize {
        self.parts_of(self.source())
    }

    pub fn emitter(&self, part: usize) -> Result<Emitter> {
        let (source, root) = (self.source(), self.context.plan.root());
        let lookup = |child| {
            let summary = self.summary(child).map_or_else(|| self.load(child, part), Ok)?;
            Ok(Lookup { summary: Some(summary), ..self.lookup(child) })
        };
        let others = self.context.plan.hub_children().skip(1).map(lookup);
        let hub = (source != root).then(|| others.collect::<Result<_>>().map(HubJoin::new)).transpose()?;
        Ok(Emitter { context: self.context.clone(), part: self.part_of(source, part)?, hub })
    }

    fn source(&self) -> usize {
        let root = self.context.plan.root();
        self.context.plan.hub_children().next().filter(|_| !self.has_table(root)).unwrap_or(root)
    }

    pub(super) fn parts_of(&self, leaf: usize) -> usize {
        let Some(summary) = self.summary(leaf) else { return self.unmerged_shards(leaf) };
        let plan = &self.context.plan;
        let others =
            plan.hub_children().skip(1).filter(|_| leaf != plan.root()).filter_map(|child| self.summary(child));
        let fan_outs = others.filter(|other| !other.lists.is_empty()).map(|other| {
            other.lists.iter().map(Entries::count).sum::<usize>().max(1) as f64 / other.key_count().max(1) as f64
        });
        let pairs = fan_outs.reduce(|a, b| a * b).map_or(0.0, |fan_out| fan_out * summary.key_count() as f64);
        let most = summary.key_count().min(MOST_PARTS_PER_THREAD * self.context.budget.host.threads());
        summary.indexes[0].slots().div_ceil(SLOTS_PER_PART).max(((pairs / PAIRS_PER_PART) as usize).min(most))
    }

    pub(super) fn part_of(&self, leaf: usize, part: usize) -> Result<Part> {
        Ok(match self.summary(leaf) {
            Some(summary) => Part::new(summary, part, self.parts_of(leaf)),
            None => Part::new(self.load(leaf, part)?, 0, 1),
        })
    }
}
