//! One run of a plan, as the host drives it.

use std::sync::{Arc, OnceLock};

use super::Context;
use super::emit::{Emitter, Source};
use super::hub::HubRun;
use super::limits::Limits;
use super::nodes::Nodes;
use super::part::Parts;
use super::report::NodeReport;
use super::sink::Sink;
use super::unpack::Unpacker;
use crate::aggjoin::edges::Formats;
use crate::aggjoin::plan::{Plan, Reading};
use crate::column::Column;
use crate::error::Result;
use crate::host::scheduler::{Job, Phase};
use crate::host::{Budget, SharedPool};

pub struct Execution {
    pub(super) nodes: Nodes,
    hub: Option<HubRun>,
}

/// Finishes a leaf's table, and then the hub's if the leaf is the last of its children to get that far.
struct LeafJob<'a> {
    execution: &'a Execution,
    leaf: usize,
}

impl Execution {
    pub fn new(plan: Arc<Plan>, pool: SharedPool, budget: Budget) -> Self {
        let mut formats: Vec<_> = plan.nodes.iter().map(Formats::new).collect();
        // Siblings that are sharded alike need one hash function.
        let root = formats[plan.root()].table.clone();
        for (formats, _) in
            formats.iter_mut().zip(&plan.nodes).filter(|(_, node)| node.reading == Reading::WithSiblings)
        {
            (formats.table, formats.edge) = (root.clone(), root.clone());
        }
        let hub = plan.hub.as_ref().map(HubRun::new);
        let context = Context { plan, pool, limits: Limits::new(budget), formats, root_coding: OnceLock::new() };
        Self { nodes: Nodes::new(context), hub }
    }

    /// The most threads that should read one leaf.
    pub fn threads(&self) -> usize {
        self.nodes.context.limits.threads
    }

    pub fn sink(&self, leaf: usize) -> Result<Sink> {
        self.nodes.sink(leaf)
    }

    pub fn combine(&self, sink: Sink) -> Result<()> {
        self.nodes.combine(sink)
    }

    /// Takes the leaf's inputs as they are for a row of NULLs, before its [`job`](Self::job) begins.
    pub fn set_null_row(&self, leaf: usize, inputs: &[Column]) -> Result<()> {
        self.nodes.set_null_row(leaf, inputs)
    }

    /// What is left to do once all the leaf's sinks are combined. The execution keeps the job's progress.
    pub fn job(&self, leaf: usize) -> impl Job {
        LeafJob { execution: self, leaf }
    }

    /// What each finished node did, children first. A hub without a table has no report.
    pub fn reports(&self) -> impl Iterator<Item = (usize, NodeReport)> {
        self.nodes.context.plan.order().iter().filter_map(|&node| Some((node, self.nodes.report(node)?)))
    }

    /// Once every leaf is finished: a step for each part of the result, and how many may be emitted at once.
    pub fn parts(&self) -> Phase {
        self.tableless_hub().map_or_else(|| self.root_parts(), |hub| hub.parts(&self.nodes)).phase
    }

    pub fn emitter(&self, part: usize) -> Result<Emitter> {
        let source = match self.tableless_hub() {
            Some(hub) => Source::Hub(hub.join(&self.nodes, part)?),
            None => Source::Table(self.root_parts().load(&self.nodes, part)?),
        };
        Ok(Emitter { context: self.nodes.context.clone(), source, unpacker: Unpacker::default() })
    }

    fn tableless_hub(&self) -> Option<&HubRun> {
        self.hub.as_ref().filter(|hub| hub.is_tableless())
    }

    fn root_parts(&self) -> Parts {
        Parts::new(&self.nodes, self.nodes.context.plan.root(), None)
    }
}

impl LeafJob<'_> {
    fn hub(&self) -> Option<&HubRun> {
        self.execution.hub.as_ref().filter(|hub| hub.follows(self.leaf))
    }
}

impl Job for LeafJob<'_> {
    fn advance(&self) -> Result<Phase> {
        let Execution { nodes, hub } = self.execution;
        if self.hub().is_none() {
            let phase = nodes.advance(self.leaf)?;
            if phase.steps > 0 {
                return Ok(phase);
            }
            hub.iter().for_each(|hub| hub.note_finished(self.leaf));
        }
        self.hub().map_or(Ok(Phase::END), |hub| hub.advance(nodes))
    }

    fn step(&self, step: usize) -> Result<()> {
        match self.hub() {
            Some(hub) => hub.step(&self.execution.nodes, step),
            None => self.execution.nodes.step(self.leaf, step),
        }
    }
}
