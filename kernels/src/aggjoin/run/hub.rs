//! A hub's rows, which are the entries of its first child, and their way to the result if no group can repeat.

use super::Leaf;
use super::accumulate::{contribution, table_key_words, widen};
use super::batch::Batch;
use super::emit::Part;
use super::expand::Expansion;
use super::finish::Groups;
use super::probe::{Child, Lookup, Probed, probe};
use crate::aggjoin::state::Op;
use crate::column::Words;
use crate::error::Result;

/// The next entries of the hub's first child, as a batch that has passed the first probe.
pub fn next_rows(hub: Leaf, part: &mut Part) -> Option<Batch<'static>> {
    let (node, entries) = (hub.node, part.next_groups()?);
    let keys = &hub.context.plan.nodes[node.probes[0].child].key_columns;
    let key_columns = node.input_columns.iter().zip(keys).flat_map(|(&first, key)| first..first + key.words());
    let mut batch = Batch { rows: entries.rows, columns: vec![None; node.last_use.len()] };
    for (column, words) in key_columns.zip(entries.keys).chain(node.probes[0].states.clone().zip(entries.states)) {
        batch.columns[column] = Some(words.into());
    }
    Some(batch)
}

/// Joins at a hub that has no table, as far as the next batch of the result needs.
pub struct HubJoin {
    /// For each probe after the first.
    lookups: Vec<Lookup>,
    /// With their probes, the last on top.
    unfinished: Vec<(usize, Expansion<'static>)>,
}

impl HubJoin {
    pub fn new(lookups: Vec<Lookup>) -> Self {
        Self { lookups, unfinished: Vec::new() }
    }

    pub fn next_groups(&mut self, hub: Leaf, part: &mut Part) -> Result<Option<Groups>> {
        'batches: while let Some((first, mut batch)) = self.next_batch(hub, part) {
            hub.context.pool.poll()?;
            for stage in first..hub.node.probes.len() {
                batch = match probe(hub, stage, child(&self.lookups, stage), batch) {
                    Probed::Rows(batch) => batch,
                    Probed::Nothing => continue 'batches,
                    Probed::Lists(expansion) => {
                        self.unfinished.push((stage, expansion));
                        continue 'batches;
                    }
                };
            }
            return Ok(Some(as_groups(hub, &batch)));
        }
        Ok(None)
    }

    /// With the probe that it is due for.
    fn next_batch(&mut self, hub: Leaf, part: &mut Part) -> Option<(usize, Batch<'static>)> {
        while let Some((stage, expansion)) = self.unfinished.last_mut() {
            if let Some(piece) = expansion.next_piece(&hub.node.probes[*stage], &child(&self.lookups, *stage).lists()) {
                return Some((*stage + 1, piece));
            }
            self.unfinished.pop();
        }
        Some((1, next_rows(hub, part)?))
    }
}

fn child(lookups: &[Lookup], stage: usize) -> Child<'_> {
    lookups[stage - 1].child().expect("the summary or its shard is in memory")
}

/// What a table would hold of rows that all differ in their keys.
fn as_groups(hub: Leaf, batch: &Batch) -> Groups {
    let states = hub.node.steps.iter().flat_map(|step| {
        let mut state = contribution(batch, step);
        if step.op == Op::IntegerSum {
            widen(&mut state);
        }
        state
    });
    Groups {
        rows: batch.rows,
        keys: table_key_words(hub, batch, hub.node.probes.len()).into_iter().map(Words::into_owned).collect(),
        states: states.map(Words::into_owned).collect(),
    }
}
