//! Reading out the root's table as result columns: the groups, then the aggregates.

use std::ops::Range;
use std::sync::Arc;

use super::finish::{Groups, ResultColumn};
use super::hub::HubJoin;
use super::summary::Summary;
use super::{BATCH_ROWS, Context};
use crate::column::{Words, select};
use crate::error::{Error, Result};

/// Some slots of a summary of one shard.
pub(super) struct Part {
    summary: Arc<Summary>,
    slots: Range<usize>,
}

/// Reads out one part of the result.
pub struct Emitter {
    pub(super) context: Arc<Context>,
    /// Of the root's table, or of the first child of a hub that has none.
    pub(super) part: Part,
    pub(super) hub: Option<HubJoin>,
}

impl Part {
    /// Part `index` of `count` equal ones.
    pub fn new(summary: Arc<Summary>, index: usize, count: usize) -> Self {
        let slots = summary.indexes[0].slots();
        Self { summary, slots: slots * index / count..slots * (index + 1) / count }
    }

    /// The next entries, at most a batch of them.
    pub fn next_groups(&mut self) -> Option<Groups> {
        let table = &self.summary.indexes[0];
        let (rows, stride) = (table.rows(), table.stride());
        let mut slots = Vec::new();
        if table.format().words() == 0 {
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
}

impl Emitter {
    /// The next rows, at most [`BATCH_ROWS`], and their number. The texts of a batch hold until the next.
    pub fn next_batch(&mut self) -> Result<Option<(usize, Vec<ResultColumn>)>> {
        let plan = &self.context.plan;
        let groups = match &mut self.hub {
            Some(hub) => hub.next_groups(self.context.leaf(plan.root()), &mut self.part)?,
            None => self.part.next_groups(),
        };
        let Some(groups) = groups else { return Ok(None) };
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
        Ok(Some((groups.rows, columns.collect::<Result<_>>()?)))
    }
}
