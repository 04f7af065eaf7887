//! Small integers in the place of the groups that lists carry.
//!
//! A fact table that is grouped by texts of its dimensions would hash those texts for every row. Instead each list
//! numbers its distinct groups once. The parent accumulates by these *codes*, mostly in a direct table, which stands in
//! front of its real one and is decoded into it when it is full or finished.

use std::sync::Arc;

use super::merge::Partial;
use super::probe::Lookup;
use super::summary::{Entries, Summary};
use super::{BATCH_ROWS, Leaf};
use crate::aggjoin::plan::Node;
use crate::column::Words;
use crate::error::Result;
use crate::host::Buffer;
use crate::keys::{KeyFormat, KeyTable};

/// The word of a row that holds its key's code, while a dictionary is built.
const CODE: usize = 1;

pub struct Dictionary {
    /// By word of the groups, and then by code. Texts point into the lists.
    columns: Vec<Buffer<u64>>,
    pub null_entry: Option<Entries>,
}

impl Dictionary {
    /// Replaces the groups in the leaf's lists with codes, if that pays.
    pub fn build(leaf: Leaf, lists: &mut [Entries], null_entry: Option<&Entries>) -> Result<Option<Self>> {
        let (node, pool) = (leaf.node, &leaf.context.pool);
        let entries = lists.iter().map(Entries::count).sum();
        if !(1..=node.most_coded).contains(&entries) || !leaf.context.budget.can_keep(leaf.hashed_bytes(entries)) {
            return Ok(None);
        }
        let format = KeyFormat::new(node.key_columns[node.edge_inputs.len()..].to_vec());
        let mut table = KeyTable::new(pool, &format, CODE + 1, entries)?;
        let mut columns: Vec<_> = lists[0].columns[node.state_words..].iter().map(|_| Buffer::new(pool)).collect();
        let mut null_entry = null_entry.map(|entry| entry.borrowed_copy(pool)).transpose()?;
        for list in lists.iter_mut().chain(&mut null_entry) {
            let mut codes = Buffer::with_capacity(pool, list.count())?;
            for start in (0..list.count()).step_by(BATCH_ROWS) {
                pool.poll()?;
                let rows = BATCH_ROWS.min(list.count() - start);
                let groups = list.columns[node.state_words..].iter().map(|words| words[start..][..rows].into());
                let keys = format.complete(rows, groups.collect());
                let (slots, stride) = (table.upsert(&keys, None)?, table.stride());
                for (row, (code, slot)) in codes.grow(rows)?.iter_mut().zip(slots).enumerate() {
                    // One more than the code, as a new row has zero.
                    let known = &mut table.rows_mut().0[slot as usize * stride + CODE];
                    if *known == 0 {
                        let mut words = columns.iter_mut().zip(&keys.words);
                        words.try_for_each(|(column, words)| column.extend_from_slice(&[words[row]]))?;
                        *known = columns[0].len() as u64;
                    }
                    *code = *known - 1;
                }
            }
            list.replace_groups(codes);
        }
        Ok(Some(Self { columns, null_entry }))
    }

    pub fn bytes(&self) -> usize {
        self.columns.iter().map(Buffer::bytes).sum()
    }

    fn decode<'a>(&self, codes: &[u64]) -> impl Iterator<Item = Words<'a>> {
        self.columns.iter().map(|words| codes.iter().map(|&code| words[code as usize]).collect())
    }
}

/// A leaf as it runs when some of its children have dictionaries.
pub struct Coding {
    node: Node,
    format: KeyFormat,
    /// By probe, the summaries that have one.
    summaries: Vec<Option<Arc<Summary>>>,
}

impl Coding {
    pub fn new(leaf: Leaf, lookups: &[Lookup]) -> Option<Self> {
        let coded = |lookup: &Lookup| lookup.summary.clone().filter(|summary| summary.dictionary.is_some());
        let summaries: Vec<_> = lookups.iter().map(coded).collect();
        let codes: Vec<_> = dictionaries(&summaries).map(|dictionary| Some(dictionary?.columns[0].len())).collect();
        let node = codes.iter().any(Option::is_some).then(|| leaf.node.with_codes(&codes))?;
        Some(Self { format: KeyFormat::new(node.key_columns.clone()), node, summaries })
    }

    pub fn apply<'a>(&'a self, leaf: Leaf<'a>) -> Leaf<'a> {
        Leaf { node: &self.node, table_format: &self.format, ..leaf }
    }

    /// Moves the entries of the `front` table to the leaf's real one.
    pub fn drain(&self, leaf: Leaf, front: &mut KeyTable, partial: &mut Partial) -> Result<()> {
        let front = std::mem::replace(front, self.apply(leaf).new_table()?);
        let own_words = self.format.words_of(0..leaf.node.edge_inputs.len() + leaf.node.group_inputs.len()).len();
        for slots in front.scan(0..front.slots()) {
            let mut coded = front.keys_at(&slots).words.into_iter();
            let mut words: Vec<Words> = coded.by_ref().take(own_words).collect();
            for (probe, dictionary) in self.node.probes.iter().zip(dictionaries(&self.summaries)) {
                let carried = coded.by_ref().take(probe.carried.len());
                match dictionary {
                    Some(dictionary) => carried.for_each(|codes| words.extend(dictionary.decode(&codes))),
                    None => words.extend(carried),
                }
            }
            let (keys, states) = (leaf.table_format.complete(slots.len(), words), leaf.states_at(&front, &slots));
            partial.add(leaf, &keys, Some(&states[0]), |step| step.state_among(&states))?;
        }
        Ok(())
    }
}

fn dictionaries(summaries: &[Option<Arc<Summary>>]) -> impl Iterator<Item = Option<&Dictionary>> {
    summaries.iter().map(|summary| summary.as_ref()?.dictionary.as_ref())
}
