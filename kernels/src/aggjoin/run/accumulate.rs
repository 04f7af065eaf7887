//! The last thing that happens to a batch: each row's contribution to each term goes into a table.

use super::Scope;
use crate::aggjoin::aggregates::{Argument, Target};
use crate::aggjoin::edges::Batch;
use crate::aggjoin::plan::{Accumulation, Operand};
use crate::column::Words;
use crate::error::Result;
use crate::keys::{KeyTable, Keys};
use crate::words::WordColumns;

/// Keys with their states, on their way into a table.
pub enum Additions<'a> {
    /// The rows of a batch that has passed every probe. Their states are computed one term at a time.
    Rows { keys: Keys<'a>, weights: Option<Words<'a>>, batch: &'a Batch<'a> },
    /// Entries of another table, or of a spill.
    Entries { keys: Keys<'a>, states: WordColumns<'a> },
}

impl<'a> Additions<'a> {
    pub fn of_batch(scope: Scope, batch: &'a Batch) -> Self {
        Self::with_keys(scope, batch, scope.formats.table.complete(table_key_words(batch, scope.node.probes.len())))
    }

    /// The rows of a batch, for a table that is not the node's own.
    pub fn with_keys(scope: Scope, batch: &'a Batch, keys: Keys<'a>) -> Self {
        Self::Rows { keys, weights: batch.product(&scope.node.accumulations[0].counts), batch }
    }

    pub fn of_table(table: &'a KeyTable, slots: &[u32]) -> Self {
        Self::Entries { keys: table.keys_at(slots), states: table.states_at(slots, 0..table.state_words()) }
    }

    /// Entries of a spill or a backlog, in the [layout](Scope::entry_layout) that they have there.
    pub fn of_entries(scope: Scope, mut words: WordColumns<'a>) -> Self {
        Self::Entries { keys: words.split_off(scope.node.states.words()), states: words }
    }

    pub fn keys(&self) -> &Keys<'a> {
        let (Self::Rows { keys, .. } | Self::Entries { keys, .. }) = self;
        keys
    }

    /// Each row's states, as a table has them.
    pub fn states(&self) -> WordColumns<'_> {
        match self {
            Self::Rows { batch, .. } => states_of(batch),
            Self::Entries { states, .. } => states.view(0..states.len()),
        }
    }

    /// Returns false, and adds nothing, if the table would outgrow `limit` bytes.
    pub fn add_to(&self, scope: Scope, table: &mut KeyTable, limit: usize) -> Result<bool> {
        scope.context.pool.poll()?;
        let (keys, weights) = match self {
            Self::Rows { keys, weights, .. } => (keys, weights.as_deref()),
            Self::Entries { keys, states } => (keys, Some(&*states[0])),
        };
        let slots = if keys.is_empty() {
            // With no key, the weights are summed first, and the table is visited once.
            let total = weights.map_or(keys.rows as u128, |weights| weights.iter().copied().map(u128::from).sum());
            table.upsert(&Keys::new(1), Some(&[total.try_into().unwrap_or(u64::MAX)]))?;
            None
        } else {
            let Some(slots) = table.upsert_within(keys, weights, limit)? else { return Ok(false) };
            Some(slots)
        };
        for accumulation in &scope.node.accumulations[1..] {
            let states = match self {
                Self::Rows { batch, .. } => contribution(batch, accumulation),
                Self::Entries { states, .. } => states.view(accumulation.words.clone()),
            };
            accumulation.kind.state().merge(Target::new(table, accumulation.words.start, slots.as_deref()), &states)?;
        }
        Ok(true)
    }
}

/// The words of the table's key, as far as the first `probes` probes have brought them.
pub fn table_key_words<'a>(batch: &'a Batch, probes: usize) -> WordColumns<'a> {
    let (node, mut words) = (batch.node(), WordColumns::new(batch.rows));
    for (input, &key) in node.key_inputs().zip(&node.key_columns) {
        words.append(batch.key_words(input, key));
    }
    node.probes[..probes].iter().for_each(|probe| words.append(batch.view(probe.carried.clone())));
    words
}

/// Each row's states, as a table has them.
pub fn states_of<'a>(batch: &'a Batch) -> WordColumns<'a> {
    let mut states = WordColumns::new(batch.rows);
    for accumulation in &batch.node().accumulations {
        let mut state = contribution(batch, accumulation);
        accumulation.kind.state().widen(&mut state);
        states.append(state);
    }
    states
}

/// Each row's state for one term: the product of its values, repeated as often as the product of its counts.
pub fn contribution<'a>(batch: &'a Batch, accumulation: &Accumulation) -> WordColumns<'a> {
    let (state, counts) = (accumulation.kind.state(), batch.product(&accumulation.counts));
    let value = |(position, &operand): (usize, &Operand)| match operand {
        Operand::State { column, words } => batch.view(column..column + words),
        Operand::Input { column, kind } => {
            let end = column + kind.words();
            state.value(Argument { position, kind, words: batch.view(column..end), presence: batch.column(end) })
        }
    };
    match (accumulation.values.iter().enumerate().map(value).reduce(|a, b| state.multiply(a, b)), counts) {
        (Some(product), Some(counts)) => state.repeat(product, &counts),
        (Some(product), None) => product,
        // A term with no value is a count.
        (None, counts) => WordColumns::numbers([counts.unwrap_or_else(|| vec![1; batch.rows].into())]),
    }
}
