//! One thread's work on one leaf: probe each child in turn, then accumulate.
//!
//! A child whose summary does not fit in memory cannot be probed yet. The batch is then put aside as it stands,
//! partitioned by that child's key, and later taken up again at that probe, with one shard of the summary loaded.

use std::borrow::Cow;
use std::sync::Arc;

use super::accumulate::{add_rows, contribution, table_keys};
use super::batch::{Batch, nonzero};
use super::merge::Partial;
use super::outer_product::accumulate_runs;
use super::probe::{Child, Next, Run, probe};
use super::spill::{Spill, SpillWriter};
use super::summary::{Entries, Summary};
use super::{Context, Leaf};
use crate::aggjoin::plan::Node;
use crate::aggjoin::query::JoinKind;
use crate::column::{Column, Words};
use crate::error::Result;
use crate::keys::KeyTable;

/// Rows put aside are collected up to this size, so that a piece fills a good part of a block.
const DEFERRED_BYTES: usize = 64 << 20;

/// What a probe finds of its child.
#[derive(Clone, Default)]
pub(super) struct Lookup {
    /// `None` if it does not fit in memory.
    pub summary: Option<Arc<Summary>>,
    pub null_entry: Option<Arc<Entries>>,
}

pub struct Sink {
    context: Arc<Context>,
    pub(super) leaf: usize,
    /// By probe.
    pub(super) lookups: Vec<Lookup>,
    pub(super) output: Output,
    pub(super) rows: usize,
}

pub(super) struct Output {
    pub partial: Partial,
    table_limit: usize,
    /// By probe, the rows put aside.
    pub deferred: Vec<Option<SpillWriter>>,
}

impl Sink {
    pub(super) fn new(context: Arc<Context>, leaf: usize, lookups: Vec<Lookup>) -> Result<Self> {
        let output = Output {
            partial: Partial::new(context.leaf(leaf))?,
            table_limit: context
                .budget
                .table_limit(context.leaf(leaf).hashed_bytes(context.plan.nodes[leaf].expected_keys)),
            deferred: lookups.iter().map(|_| None).collect(),
        };
        Ok(Self { context, leaf, lookups, output, rows: 0 })
    }

    /// Takes one column for each of the leaf's inputs.
    pub fn push(&mut self, rows: usize, inputs: &[Column]) -> Result<()> {
        let leaf = self.context.leaf(self.leaf);
        self.rows += rows;
        let mut batch = Batch::new(leaf.node, rows, inputs);
        let kept = batch.product(&leaf.node.required).and_then(|flags| nonzero(&flags));
        batch.forget_before(leaf.node, 0);
        if let Some(kept) = kept {
            batch = batch.select(&kept);
        }
        if batch.rows == 0 { Ok(()) } else { self.output.run(leaf, &self.lookups, 0, batch) }
    }

    /// Takes up rows that were put aside at probe `stage`.
    pub(super) fn resume(&mut self, stage: usize, rows: usize, columns: Vec<Words>) -> Result<()> {
        let leaf = self.context.leaf(self.leaf);
        let mut batch = Batch { rows, columns: vec![None; leaf.node.last_use.len()] };
        live_columns(leaf.node, stage)
            .into_iter()
            .zip(columns)
            .for_each(|(column, words)| batch.columns[column] = Some(words));
        self.output.run(leaf, &self.lookups, stage, batch)
    }
}

/// The columns that exist before probe `stage` and are read from then on.
fn live_columns(node: &Node, stage: usize) -> Vec<usize> {
    let always_one = |column| {
        (0..node.inputs.len()).any(|input| !node.inputs[input].nullable && node.not_null_column(input) == column)
    };
    (0..node.probes[stage].states.start)
        .filter(|&column| node.last_use[column] >= Some(stage) && !always_one(column))
        .collect()
}

/// The probes from `stage` on, and then the table.
struct Rest<'a> {
    output: &'a mut Output,
    leaf: Leaf<'a>,
    lookups: &'a [Lookup],
    stage: usize,
}

impl Next for Rest<'_> {
    fn take(&mut self, batch: Batch) -> Result<()> {
        self.output.run(self.leaf, self.lookups, self.stage, batch)
    }

    fn take_runs(&mut self, batch: &Batch, lists: &[&Entries], runs: &[Run]) -> Result<bool> {
        Ok(self.stage == self.lookups.len()
            && accumulate_runs(self.leaf, &mut self.output.partial.table, batch, lists, runs)?)
    }
}

impl Output {
    fn run(&mut self, leaf: Leaf, lookups: &[Lookup], stage: usize, batch: Batch) -> Result<()> {
        let Some(lookup) = lookups.get(stage) else { return self.accumulate(leaf, &batch) };
        let Some(summary) = &lookup.summary else { return self.defer(leaf, stage, &batch) };
        let format = &leaf.context.edge_formats[leaf.node.probes[stage].child];
        let child = Child { summary, format, null_entry: lookup.null_entry.as_deref() };
        probe(leaf.node, stage, child, batch, &mut Rest { output: self, leaf, lookups, stage: stage + 1 })
    }

    fn accumulate(&mut self, leaf: Leaf, batch: &Batch) -> Result<()> {
        let budget = &leaf.context.budget;
        leaf.context.pool.poll()?;
        let keys = table_keys(leaf, batch);
        let weights = batch.product(&leaf.node.steps[0].counts);
        while !add_rows(leaf, &mut self.partial.table, self.table_limit, &keys, weights.as_deref(), |step| {
            contribution(batch, step)
        })? {
            let limit = budget.table_limit(16 * self.table_limit);
            if limit <= self.table_limit {
                self.partial.flush(leaf)?;
            }
            self.table_limit = limit;
        }
        Ok(())
    }

    fn defer(&mut self, leaf: Leaf, stage: usize, batch: &Batch) -> Result<()> {
        let (context, node) = (leaf.context, leaf.node);
        let live = live_columns(node, stage);
        let writer = self.deferred[stage].get_or_insert_with(|| {
            let texts = (0..live.len()).filter(|&index| node.texts.contains(&live[index])).collect();
            SpillWriter::new(Spill::new(&context.pool, live.len(), texts), context.budget.table_limit(DEFERRED_BYTES))
        });
        let format = &context.edge_formats[node.probes[stage].child];
        let columns: Vec<Words> = live.iter().map(|&column| batch.words(column)).collect();
        writer.push(&columns, &format.hashes(&batch.keys(node, &node.probes[stage].keys, format)))
    }
}

/// The entry of the one row in which every column of this leaf, and of those below it, is NULL.
pub(super) fn null_entry(leaf: Leaf, lookups: &[Lookup], inputs: &[Column]) -> Result<Entries> {
    let mut batch = Batch::new(leaf.node, 1, inputs);
    for (probe, lookup) in leaf.node.probes.iter().zip(lookups) {
        if matches!(probe.kind, JoinKind::Inner | JoinKind::Left) {
            let entry = lookup.null_entry.as_ref().expect("what lies below a LEFT join has its row of NULLs");
            for (column, words) in batch.columns[probe.states.start..].iter_mut().zip(&entry.columns) {
                *column = Some(Cow::Borrowed(words));
            }
        }
        if let Some(column) = probe.matches {
            batch.columns[column] = Some(Cow::Borrowed(&[0]));
        }
    }
    let mut table = KeyTable::new(&leaf.context.pool, leaf.table_format, leaf.node.state_words, 0)?;
    add_rows(leaf, &mut table, usize::MAX, &table_keys(leaf, &batch), None, |step| contribution(&batch, step))?;
    Entries::new(leaf, table, |_| Ok(vec![0]))
}
