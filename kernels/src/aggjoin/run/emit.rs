//! Reading out the root's table as result columns: the groups, then the aggregates.

use std::ops::Range;
use std::sync::Arc;

use super::accumulate::{contribution, widen};
use super::batch::Batch;
use super::finish::{Groups, ResultColumn};
use super::probe::{Child, probe};
use super::sink::Lookup;
use super::summary::Summary;
use super::{BATCH_ROWS, Context};
use crate::aggjoin::state::Op;
use crate::column::{Words, select};
use crate::error::{Error, Result};

/// Reads out one part of the result.
pub struct Emitter {
    context: Arc<Context>,
    /// The root's table, or that of a hub's first child.
    groups: Arc<Summary>,
    slots: Range<usize>,
    /// A hub's other children.
    others: Vec<Lookup>,
}

impl Emitter {
    pub(super) fn new(context: Arc<Context>, groups: Arc<Summary>, slots: Range<usize>, others: Vec<Lookup>) -> Self {
        let slots = slots.start..slots.end.min(groups.indexes[0].slots());
        Self { context, groups, slots, others }
    }

    /// The next rows, at most [`BATCH_ROWS`], and their number. The texts of a batch hold until the next.
    pub fn next_batch(&mut self) -> Result<Option<(usize, Vec<ResultColumn>)>> {
        while let Some(mut groups) = self.next_groups() {
            let plan = &self.context.plan;
            if plan.is_hub(plan.root()) {
                let Some(joined) = self.join_at_hub(groups)? else { continue };
                groups = joined;
            }
            if plan.checks.iter().any(|&check| groups.states[check].contains(&1)) {
                return Err(Error::OutOfRange(
                    "Overflow in multiplication: the product of two joined values does not fit its type. Cast one of them to a wider type".into(),
                ));
            }
            let format = &self.context.table_formats[plan.root()];
            let group = |&column: &usize| {
                let key = format.columns()[column];
                let mut words: Vec<Words> =
                    groups.keys[format.words_of(column..column + 1)].iter().cloned().map(Words::from).collect();
                Ok(ResultColumn { kind: key.kind, presence: if key.nullable { words.pop() } else { None }, words })
            };
            let columns = plan.groups.iter().map(group).chain(plan.outputs.iter().map(|output| groups.finish(output)));
            return Ok(Some((groups.rows, columns.collect::<Result<_>>()?)));
        }
        Ok(None)
    }

    fn next_groups(&mut self) -> Option<Groups> {
        let table = &self.groups.indexes[0];
        let (rows, stride) = (table.rows(), table.stride());
        let mut slots = Vec::new();
        if self.context.plan.groups.is_empty() {
            // There is a result even if nothing joined, and then the slot is all zeros.
            slots.extend(self.slots.next().map(|_| 0));
            self.slots = 0..0;
        }
        while slots.len() < BATCH_ROWS * 3 / 4 && !self.slots.is_empty() {
            let end = self.slots.end.min(self.slots.start + BATCH_ROWS - slots.len());
            slots.extend(select(self.slots.start..end, |slot| rows[slot * stride] != 0));
            self.slots.start = end;
        }
        (!slots.is_empty()).then(|| Groups {
            rows: slots.len(),
            keys: table.keys_at(&slots).words.into_iter().map(Words::into_owned).collect(),
            states: (0..table.state_words()).map(|word| table.words_at(&slots, word)).collect(),
        })
    }

    /// Takes entries of the hub's first child through its other probes. No key repeats, so no table is needed.
    fn join_at_hub(&self, entries: Groups) -> Result<Option<Groups>> {
        let node = self.context.leaf(self.context.plan.root()).node;
        let mut batch = Batch { rows: entries.rows, columns: vec![None; node.last_use.len()] };
        let key_columns =
            node.input_columns.iter().zip(&node.key_columns).flat_map(|(&first, key)| first..first + key.words());
        for (column, words) in
            key_columns.clone().zip(entries.keys).chain(node.probes[0].states.clone().zip(entries.states))
        {
            batch.columns[column] = Some(words.into());
        }
        let mut joined = None;
        self.probe_from(1, batch, &mut |batch: Batch| {
            let states = node.steps.iter().flat_map(|step| {
                let mut state = contribution(&batch, step);
                if step.op == Op::IntegerSum {
                    widen(&mut state);
                }
                state
            });
            joined = Some(Groups {
                rows: batch.rows,
                keys: key_columns.clone().map(|column| batch.words(column).into_owned()).collect(),
                states: states.map(Words::into_owned).collect(),
            });
            Ok(())
        })?;
        Ok(joined)
    }

    fn probe_from(&self, stage: usize, batch: Batch, done: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
        let hub = self.context.leaf(self.context.plan.root());
        let Some(lookup) = self.others.get(stage - 1) else { return done(batch) };
        let summary = lookup.summary.as_ref().expect("the shard is loaded");
        let child = Child { summary, format: hub.table_format, null_entry: lookup.null_entry.as_deref() };
        probe(hub.node, stage, child, batch, &mut |batch: Batch| self.probe_from(stage + 1, batch, done))
    }
}
