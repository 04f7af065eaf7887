//! Running a [`Hub`]. It has no rows of its own, so its work follows on that of whichever child finishes last.
//!
//! ```text
//! Waiting -+-> Sharding (keyed) -> Tableless
//!          +-> Tableless: every pair is a group, and is joined as it is emitted
//!          +-> Feeding -> Tabled: the hub's table is finished as a leaf's is
//! ```

use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};
use std::sync::{Arc, OnceLock, PoisonError, RwLock, RwLockReadGuard};

use super::hub_join::{HubJoin, hub_rows};
use super::merge::Unmerged;
use super::nodes::{Nodes, Outcome};
use super::part::Parts;
use super::strategy::{Preparing, Strategy};
use crate::aggjoin::edges::Lookup;
use crate::aggjoin::plan::{Hub, HubKind};
use crate::error::Result;
use crate::host::scheduler::Phase;

enum Stage {
    Waiting,
    /// The partials of all the children are prepared for the same shards.
    Sharding(Preparing),
    /// Each step takes one part of the first child through the other probes, into the hub's table.
    Feeding(Parts),
    Tabled,
    Tableless,
}

pub struct HubRun {
    hub: Hub,
    stage: RwLock<Stage>,
    unfinished_children: AtomicUsize,
    /// The child whose job goes on with the hub's phases.
    last_child: OnceLock<usize>,
}

impl HubRun {
    pub fn new(hub: &Hub) -> Self {
        let unfinished_children = AtomicUsize::new(hub.children.len());
        Self { hub: hub.clone(), stage: RwLock::new(Stage::Waiting), unfinished_children, last_child: OnceLock::new() }
    }

    fn stage(&self) -> RwLockReadGuard<'_, Stage> {
        self.stage.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Is told once of each leaf that finishes.
    pub fn note_finished(&self, leaf: usize) {
        if self.hub.children.contains(&leaf) && self.unfinished_children.fetch_sub(1, AcqRel) == 1 {
            self.last_child.get_or_init(|| leaf);
        }
    }

    /// Whether this leaf's job has become the hub's.
    pub fn follows(&self, leaf: usize) -> bool {
        self.last_child.get() == Some(&leaf)
    }

    pub fn advance(&self, nodes: &Nodes) -> Result<Phase> {
        let mut stage = self.stage.write().unwrap_or_else(PoisonError::into_inner);
        loop {
            *stage = match mem::replace(&mut *stage, Stage::Waiting) {
                Stage::Waiting => self.start(nodes),
                Stage::Sharding(mut preparing) => {
                    for &child in &self.hub.children {
                        nodes.finish(
                            child,
                            Unmerged { partials: preparing.take(child), strategy: preparing.strategy.clone() },
                        )?;
                    }
                    Stage::Tableless
                }
                Stage::Feeding(_) | Stage::Tabled => Stage::Tabled,
                Stage::Tableless => Stage::Tableless,
            };
            let phase = match &*stage {
                Stage::Waiting => None,
                Stage::Sharding(preparing) => preparing.phase(&nodes.context),
                Stage::Feeding(parts) => Some(parts.phase),
                Stage::Tabled => Some(nodes.advance(self.hub.node)?),
                Stage::Tableless => Some(Phase::END),
            };
            if let Some(phase) = phase {
                return Ok(phase);
            }
        }
    }

    fn start(&self, nodes: &Nodes) -> Stage {
        let others_are_resident = || self.hub.children[1..].iter().all(|&child| nodes.summary(child).is_some());
        match self.hub.kind {
            HubKind::Keyed => {
                let take = |&child: &usize| match nodes.take_outcome(child) {
                    Outcome::Waiting(partials) => (child, partials),
                    Outcome::Resident(_) | Outcome::Unmerged(_) | Outcome::Ordered(_) => {
                        panic!("leaf {child} has not waited for its siblings")
                    }
                };
                let children: Vec<_> = self.hub.children.iter().map(take).collect();
                Stage::Sharding(Preparing::new(Strategy::choose(&nodes.context, &children, true), children))
            }
            HubKind::Pairing { distinct: true } if others_are_resident() => Stage::Tableless,
            HubKind::Pairing { .. } => Stage::Feeding(self.parts(nodes)),
        }
    }

    pub fn step(&self, nodes: &Nodes, step: usize) -> Result<()> {
        match &*self.stage() {
            Stage::Sharding(preparing) => preparing.step(&nodes.context, step),
            Stage::Feeding(parts) => {
                let (mut part, mut sink) = (parts.load(nodes, step)?, nodes.sink(self.hub.node)?);
                while let Some(slots) = part.next_slots() {
                    nodes.context.pool.poll()?;
                    sink.rows += slots.len();
                    let mut pipeline = sink.pipeline();
                    pipeline.run(1, hub_rows(pipeline.scope.node, part.table(), &slots))?;
                }
                nodes.combine(sink)
            }
            Stage::Tabled => nodes.step(self.hub.node, step),
            Stage::Waiting | Stage::Tableless => panic!("the hub has no steps to run"),
        }
    }

    /// Whether the finished hub joins its children while the result is emitted.
    pub fn is_tableless(&self) -> bool {
        matches!(*self.stage(), Stage::Tableless)
    }

    /// The parts of the first child, whose entries are the hub's rows.
    pub fn parts(&self, nodes: &Nodes) -> Parts {
        let fan_outs = self.hub.children[1..].iter().filter_map(|&child| nodes.summary(child)?.fan_out());
        Parts::new(nodes, self.hub.children[0], fan_outs.reduce(|a, b| a * b))
    }

    /// The join of one part at a tableless hub. A child that is not in memory is sharded as the first is.
    pub fn join(&self, nodes: &Nodes, part: usize) -> Result<HubJoin> {
        let lookup =
            |&child: &usize| Ok(Lookup { summary: Some(nodes.summary_or_shard(child, part)?), ..nodes.lookup(child) });
        let lookups = self.hub.children[1..].iter().map(lookup).collect::<Result<_>>()?;
        Ok(HubJoin::new(Arc::clone(&nodes.context), self.parts(nodes).load(nodes, part)?, lookups))
    }
}
