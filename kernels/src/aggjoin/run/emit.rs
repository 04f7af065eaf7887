//! Reading out the root's entries as result columns: the groups, then the aggregates.

use std::sync::Arc;

use super::Context;
use super::hub_join::HubJoin;
use super::part::Part;
use super::unpack::Unpacker;
use crate::column::Kind;
use crate::error::{Error, Result};
use crate::keys::{KeyTable, Keys};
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
    pub(super) unpacker: Unpacker,
}

impl Emitter {
    /// The next rows, at most a batch of them, and their number.
    pub fn next_batch(&mut self) -> Result<Option<(usize, Vec<ResultColumn<'_>>)>> {
        let (context, plan) = (&*self.context, &self.context.plan);
        let groups = match (&mut self.source, plan.bitmaps) {
            (Source::Hub(join), _) => join.next_groups()?,
            (Source::Table(part), None) => part.next_slots().map(|slots| {
                let table = Part::table(part);
                (root_keys(context, table, &slots), table.states_at(&slots, 0..table.state_words()))
            }),
            (Source::Table(part), Some(bitmaps)) => {
                let keys = self.unpacker.next_keys(context, part, first_word(context, plan.groups[bitmaps.group]))?;
                return Ok(keys.map(|keys| (keys.rows, group_columns(context, &keys))));
            }
        };
        let Some((keys, states)) = groups else { return Ok(None) };
        if plan.checks.iter().any(|&check| states[check].contains(&1)) {
            return Err(Error::OutOfRange(
                "Overflow in multiplication: the product of two joined values does not fit its type. Cast one of them to a wider type".into(),
            ));
        }
        let mut columns = group_columns(context, &keys);
        for output in &plan.outputs {
            let (words, presence) = output.finish(&states)?;
            columns.push(ResultColumn { kind: output.kind(), words, presence });
        }
        Ok(Some((states.rows, columns)))
    }
}

/// The keys at these slots of the root's table, with the groups themselves in the place of any codes.
pub(super) fn root_keys<'a>(context: &'a Context, table: &'a KeyTable, slots: &[u32]) -> Keys<'a> {
    let keys = table.keys_at(slots);
    context.root_coding().map(|coding| coding.decode(&keys)).unwrap_or(keys)
}

/// Where a column of the root's key begins.
fn first_word(context: &Context, column: usize) -> usize {
    context.formats[context.plan.root()].table.words_of(column..column + 1).start
}

fn group_columns<'a>(context: &Context, keys: &Keys<'a>) -> Vec<ResultColumn<'a>> {
    let group = |&column: &usize| {
        let (key, first) = (context.formats[context.plan.root()].table.columns()[column], first_word(context, column));
        let end = first + key.kind.words();
        ResultColumn {
            kind: key.kind,
            words: keys.copy(first..end),
            presence: key.nullable.then(|| keys[end].to_vec()),
        }
    };
    context.plan.groups.iter().map(group).collect()
}
