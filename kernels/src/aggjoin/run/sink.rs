//! One thread's work on one leaf: probe each child in turn, then accumulate.
//!
//! A child whose summary does not fit in memory cannot be probed yet. The batch is then put aside as it stands,
//! partitioned by that child's key, and later taken up again at that probe, with one shard of the summary loaded.

use std::borrow::Cow;
use std::sync::Arc;

use super::accumulate::{add_rows, contribution, table_keys};
use super::batch::{Batch, nonzero};
use super::codes::Coding;
use super::merge::Partial;
use super::outer_product::accumulate_runs;
use super::probe::{Lookup, Probed, probe};
use super::spill::{Spill, SpillWriter};
use super::summary::Entries;
use super::{Context, Leaf};
use crate::aggjoin::plan::Node;
use crate::aggjoin::query::JoinKind;
use crate::column::{Column, Words};
use crate::error::Result;
use crate::keys::KeyTable;

/// Rows put aside are collected up to this size, so that a piece fills a good part of a block.
const DEFERRED_BYTES: usize = 64 << 20;

pub struct Sink {
    context: Arc<Context>,
    pub(super) leaf: usize,
    coding: Option<Coding>,
    /// By probe.
    pub(super) lookups: Vec<Lookup>,
    pub(super) output: Output,
    pub(super) rows: usize,
}

pub(super) struct Output {
    pub partial: Partial,
    /// The table of codes, if there is a [`Coding`].
    front: Option<KeyTable>,
    /// By probe, the rows put aside.
    pub deferred: Vec<Option<SpillWriter>>,
}

/// The way of a batch from a probe to the table.
struct Passage<'a> {
    /// With the coding applied.
    leaf: Leaf<'a>,
    /// With the leaf as it is without.
    coding: Option<(&'a Coding, Leaf<'a>)>,
    lookups: &'a [Lookup],
    output: &'a mut Output,
}

impl Sink {
    pub(super) fn new(context: Arc<Context>, index: usize, lookups: Vec<Lookup>) -> Result<Self> {
        let leaf = context.leaf(index);
        let coding = Coding::new(leaf, &lookups);
        let output = Output {
            partial: Partial::new(leaf)?,
            front: coding.as_ref().map(|coding| coding.apply(leaf).new_table()).transpose()?,
            deferred: lookups.iter().map(|_| None).collect(),
        };
        Ok(Self { context, leaf: index, coding, lookups, output, rows: 0 })
    }

    fn passage(&mut self) -> Passage<'_> {
        let (leaf, coding) = (self.context.leaf(self.leaf), self.coding.as_ref());
        Passage {
            leaf: coding.map_or(leaf, |coding| coding.apply(leaf)),
            coding: coding.map(|coding| (coding, leaf)),
            lookups: &self.lookups,
            output: &mut self.output,
        }
    }

    /// Takes one column for each of the leaf's inputs.
    pub fn push(&mut self, rows: usize, inputs: &[Column]) -> Result<()> {
        let node = self.context.leaf(self.leaf).node;
        self.rows += rows;
        let mut batch = Batch::new(node, rows, inputs);
        let kept = batch.product(&node.required).and_then(|flags| nonzero(&flags));
        batch.forget_before(node, 0);
        if let Some(kept) = kept {
            batch = batch.select(&kept);
        }
        if batch.rows == 0 { Ok(()) } else { self.passage().run(0, batch) }
    }

    /// Takes entries of a hub's first child, which have thus passed the first probe.
    pub(super) fn feed(&mut self, batch: Batch) -> Result<()> {
        self.rows += batch.rows;
        self.passage().run(1, batch)
    }

    /// Takes up rows that were put aside at probe `stage`.
    pub(super) fn resume(&mut self, stage: usize, rows: usize, columns: Vec<Words>) -> Result<()> {
        let mut passage = self.passage();
        let node = passage.leaf.node;
        let mut batch = Batch { rows, columns: vec![None; node.last_use.len()] };
        live_columns(node, stage)
            .into_iter()
            .zip(columns)
            .for_each(|(column, words)| batch.columns[column] = Some(words));
        passage.run(stage, batch)
    }

    /// Afterwards the partial has all that was accumulated.
    pub(super) fn settle(&mut self) -> Result<()> {
        match (&self.coding, &mut self.output.front) {
            (Some(coding), Some(front)) => coding.drain(self.context.leaf(self.leaf), front, &mut self.output.partial),
            _ => Ok(()),
        }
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

impl Passage<'_> {
    fn run(&mut self, stage: usize, batch: Batch) -> Result<()> {
        let Some(lookup) = self.lookups.get(stage) else { return self.accumulate(&batch) };
        let Some(child) = lookup.child() else { return self.defer(stage, &batch) };
        let mut expansion = match probe(self.leaf, stage, child, batch) {
            Probed::Nothing => return Ok(()),
            Probed::Rows(batch) => return self.run(stage + 1, batch),
            Probed::Lists(expansion) => expansion,
        };
        let (lists, table) = (child.lists(), self.output.front.as_mut().unwrap_or(&mut self.output.partial.table));
        if stage + 1 < self.lookups.len() || !accumulate_runs(self.leaf, table, &expansion, &lists)? {
            while let Some(piece) = expansion.next_piece(&self.leaf.node.probes[stage], &lists) {
                self.leaf.context.pool.poll()?;
                self.run(stage + 1, piece)?;
            }
        }
        Ok(())
    }

    fn accumulate(&mut self, batch: &Batch) -> Result<()> {
        let (leaf, Output { partial, front, .. }) = (self.leaf, &mut *self.output);
        let (keys, weights) = (table_keys(leaf, batch), batch.product(&leaf.node.steps[0].counts));
        let states = |step: &_| contribution(batch, step);
        let Some(((coding, plain), front)) = self.coding.zip(front.as_mut()) else {
            return partial.add(leaf, &keys, weights.as_deref(), states);
        };
        while !add_rows(leaf, front, partial.limit / 2, &keys, weights.as_deref(), states)? {
            coding.drain(plain, front, partial)?;
        }
        Ok(())
    }

    fn defer(&mut self, stage: usize, batch: &Batch) -> Result<()> {
        let (context, node) = (self.leaf.context, self.leaf.node);
        let live = live_columns(node, stage);
        let writer = self.output.deferred[stage].get_or_insert_with(|| {
            let texts = (0..live.len()).filter(|&index| node.texts.contains(&live[index])).collect();
            SpillWriter::new(Spill::new(&context.pool, live.len(), texts), context.budget.table_limit(DEFERRED_BYTES))
        });
        let format = &context.edge_formats[node.probes[stage].child];
        let columns: Vec<Words> = live.iter().map(|&column| batch.words(column)).collect();
        writer.push(&columns, &format.hashes(&batch.keys(node, &node.probes[stage].keys, format)), &context.budget)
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
