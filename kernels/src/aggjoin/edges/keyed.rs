//! A summary with one entry for each key. A row that finds it gains its states, and stays one row.

use std::sync::Arc;

use super::batch::Batch;
use super::dictionary::Dictionary;
use super::entries::Entries;
use super::index::{Hits, Index};
use crate::aggjoin::plan::Probe;
use crate::words::WordColumns;

pub struct Keyed {
    pub index: Index,
    /// If the entries carry groups, each ends with a code of this dictionary.
    pub dictionary: Option<Arc<Dictionary>>,
}

impl Keyed {
    pub(super) fn attach<'a>(
        &'a self,
        probe: &Probe,
        null_entry: Option<&'a Entries>,
        batch: &mut Batch<'a>,
        hits: &Hits,
        weights: Vec<u64>,
    ) {
        let Some(dictionary) = &self.dictionary else {
            return attach_states(probe, null_entry, batch, weights, self.index.states_at(hits, 1..probe.states.len()));
        };
        let (null_entry, code) = (dictionary.null_entry.as_ref(), probe.states.len());
        let mut codes = self.index.states_at(hits, code..code + 1);
        if let Some(null_entry) = null_entry.filter(|_| probe.kind.pads_with_nulls()) {
            codes = codes.or_where_zero(&weights, &null_entry.view(0..1, code..code + 1));
        }
        batch.fill(probe.carried.start, if probe.takes_codes { codes } else { dictionary.decode(&codes[0]) });
        attach_states(probe, null_entry, batch, weights, self.index.states_at(hits, 1..code));
    }
}

/// Gives the batch the child's columns: its `weights`, and the `states` that follow those. A weight of zero is a LEFT
/// join's miss, which takes the `null_entry`.
pub(super) fn attach_states<'a>(
    probe: &Probe,
    null_entry: Option<&'a Entries>,
    batch: &mut Batch<'a>,
    mut weights: Vec<u64>,
    mut states: WordColumns<'a>,
) {
    if let Some(column) = probe.matches.filter(|&column| batch.node().last_use[column].is_some()) {
        batch.set_counts(column, weights.clone());
    }
    if let Some(null_entry) = null_entry.filter(|_| probe.kind.pads_with_nulls() && weights.contains(&0)) {
        states = states.or_where_zero(&weights, &null_entry.view(0..1, 1..probe.states.len()));
        weights.iter_mut().for_each(|weight| *weight = (*weight).max(1));
    }
    batch.set_counts(probe.states.start, weights);
    batch.fill(probe.states.start + 1, states);
}
