//! A hub's rows, which are the entries of its first child, and their way to the result if no group can repeat.

use std::sync::Arc;

use super::Context;
use super::accumulate::{states_of, table_key_words};
use super::part::Part;
use crate::aggjoin::edges::{Batch, Expansion, Lookup, Probed, probe};
use crate::aggjoin::plan::Node;
use crate::error::Result;
use crate::keys::KeyTable;
use crate::words::WordColumns;

/// Some entries of the hub's first child, as a batch that has passed the first probe.
pub fn hub_rows<'a>(hub: &'a Node, table: &'a KeyTable, slots: &[u32]) -> Batch<'a> {
    let (mut batch, mut keys) = (Batch::new(hub, slots.len()), table.keys_at(slots));
    for (input, &column) in hub.input_columns.iter().enumerate().rev() {
        let words = table.format().words_of(input..input + 1);
        // What follows this input's words has been taken already, but for a stored hash.
        keys.split_off(words.end);
        batch.fill(column, keys.split_off(words.start));
    }
    batch.fill(hub.probes[0].states.start, table.states_at(slots, 0..table.state_words()));
    batch
}

/// Joins one part at a hub that has no table, as far as the next batch of the result needs.
///
/// The batches that it keeps between calls borrow from what its `Arc`s own, for which Rust has no lifetime. So they
/// are `'static`, are dropped first, and are lent out only for a borrow of the whole.
pub struct HubJoin {
    joined: Option<Batch<'static>>,
    /// Each with its probe. The one of the latest probe is last.
    unfinished: Vec<(usize, Expansion<'static>)>,
    context: Arc<Context>,
    part: Part,
    /// What each probe after the first finds of its child.
    lookups: Vec<Lookup>,
}

/// # Safety
/// Nothing that is made from the result outlives this `Arc`.
unsafe fn detach<T>(owner: &Arc<T>) -> &'static T {
    // SAFETY: the caller's promise. The value does not move with its `Arc`.
    unsafe { &*Arc::as_ptr(owner) }
}

impl HubJoin {
    pub fn new(context: Arc<Context>, part: Part, lookups: Vec<Lookup>) -> Self {
        Self { joined: None, unfinished: Vec::new(), context, part, lookups }
    }

    /// The keys and the states of the next groups.
    pub fn next_groups(&mut self) -> Result<Option<(WordColumns<'_>, WordColumns<'_>)>> {
        self.joined = None;
        self.joined = self.next_joined()?;
        let Some(batch) = &self.joined else { return Ok(None) };
        Ok(Some((table_key_words(batch, batch.node().probes.len()), states_of(batch))))
    }

    /// The next batch that passes every probe.
    fn next_joined(&mut self) -> Result<Option<Batch<'static>>> {
        'batches: while let Some((first, mut batch)) = self.next_batch() {
            self.context.pool.poll()?;
            for (stage, lookup) in (1..).zip(&self.lookups).skip(first - 1) {
                let summary = lookup.summary.as_ref().expect("the summary or its shard is in memory");
                // SAFETY: the batches stay in `self`, which keeps its lookups until it is dropped.
                let (summary, null_entry) = unsafe { (detach(summary), lookup.null_entry.as_ref().map(|e| detach(e))) };
                batch = match probe(batch, stage, summary, null_entry) {
                    Probed::Rows(batch) => batch,
                    Probed::Nothing => continue 'batches,
                    Probed::Lists(expansion) => {
                        self.unfinished.push((stage, expansion));
                        continue 'batches;
                    }
                };
            }
            return Ok(Some(batch));
        }
        Ok(None)
    }

    /// A batch that is under way or else a new one, with the probe that it is due for.
    fn next_batch(&mut self) -> Option<(usize, Batch<'static>)> {
        while let Some((stage, expansion)) = self.unfinished.last_mut() {
            if let Some(pairs) = expansion.next() {
                return Some((*stage + 1, pairs));
            }
            self.unfinished.pop();
        }
        let slots = self.part.next_slots()?;
        // SAFETY: the batches stay in `self`, which keeps its context and its part until it is dropped.
        let (plan, summary) = unsafe { (detach(&self.context.plan), detach(&self.part.summary)) };
        Some((1, hub_rows(&plan.nodes[plan.root()], &summary.index().tables()[0], &slots)))
    }
}
