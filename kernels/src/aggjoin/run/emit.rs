//! Reading out the root's entries as result columns: the groups, then the aggregates.

use std::sync::Arc;

use super::Context;
use super::hub_join::HubJoin;
use super::part::Part;
use crate::column::Kind;
use crate::error::{Error, Result};
use crate::words::WordColumns;

pub struct ResultColumn<'a> {
    pub kind: Kind,
    pub words: WordColumns<'a>,
    /// Zero for a NULL; `None` if there is none.
    pub presence: Option<Vec<u64>>,
}

/// Where the root's entries come from.
pub(super) enum Source {
    Table(Part),
    Hub(HubJoin),
}

/// Reads out one part of the result.
pub struct Emitter {
    pub(super) context: Arc<Context>,
    pub(super) source: Source,
}

impl Emitter {
    /// The next rows, at most a batch of them, and their number.
    pub fn next_batch(&mut self) -> Result<Option<(usize, Vec<ResultColumn<'_>>)>> {
        let plan = &self.context.plan;
        let groups = match &mut self.source {
            Source::Hub(join) => join.next_groups()?,
            Source::Table(part) => part.next_slots().map(|slots| {
                let table = Part::table(part);
                (table.keys_at(&slots), table.states_at(&slots, 0..table.state_words()))
            }),
        };
        let Some((keys, states)) = groups else { return Ok(None) };
        if plan.checks.iter().any(|&check| states[check].contains(&1)) {
            return Err(Error::OutOfRange(
                "Overflow in multiplication: the product of two joined values does not fit its type. Cast one of them to a wider type".into(),
            ));
        }
        let format = &self.context.formats[plan.root()].table;
        let groups = plan.groups.iter().map(|&column| {
            let (key, first) = (format.columns()[column], format.words_of(column..column + 1).start);
            let end = first + key.kind.words();
            Ok(ResultColumn {
                kind: key.kind,
                words: keys.copy(first..end),
                presence: key.nullable.then(|| keys[end].to_vec()),
            })
        });
        let aggregates = plan.outputs.iter().map(|output| {
            output.finish(&states).map(|(words, presence)| ResultColumn { kind: output.kind(), words, presence })
        });
        Ok(Some((states.rows, groups.chain(aggregates).collect::<Result<_>>()?)))
    }
}
