//! Accumulating by the codes of a child's [`Dictionary`], in the place of its groups.
//!
//! The table of codes is mostly a direct one. It is decoded into the node's real table when it is full or finished.

use std::sync::Arc;

use super::Scope;
use super::accumulate::Additions;
use crate::aggjoin::edges::{Dictionary, Formats, Lookup, Summary};
use crate::aggjoin::plan::Node;
use crate::error::Result;
use crate::keys::KeyTable;

/// A node as it runs when some of its children have dictionaries.
pub struct Coding {
    node: Node,
    formats: Formats,
    /// For each probe, the child's summary if it has a dictionary.
    summaries: Vec<Option<Arc<Summary>>>,
}

impl Coding {
    pub fn new(scope: Scope, lookups: &[Lookup]) -> Option<Self> {
        let coded = |lookup: &Lookup| lookup.summary.clone().filter(|summary| summary.dictionary().is_some());
        let summaries: Vec<_> = lookups.iter().map(coded).collect();
        let codes: Vec<_> = dictionaries(&summaries).map(|dictionary| dictionary.map(Dictionary::code_count)).collect();
        let node = codes.iter().any(Option::is_some).then(|| scope.node.with_codes(&codes))?;
        Some(Self { formats: Formats::new(&node), node, summaries })
    }

    /// The scope in which the key has codes.
    pub fn apply<'a>(&'a self, scope: Scope<'a>) -> Scope<'a> {
        Scope { node: &self.node, formats: &self.formats, ..scope }
    }

    /// Empties the table of codes, and gives its entries to `add` with the keys that they have in the uncoded `scope`.
    pub fn drain(
        &self,
        scope: Scope,
        table: &mut KeyTable,
        mut add: impl FnMut(&Additions) -> Result<()>,
    ) -> Result<()> {
        let table = std::mem::replace(table, self.apply(scope).new_table()?);
        let own_words = self.formats.table.words_of(0..self.node.edge_inputs.len() + self.node.group_inputs.len());
        for slots in table.scan(0..table.slots()) {
            let (coded, mut next) = (table.keys_at(&slots), own_words.end);
            let mut words = coded.view(own_words.clone());
            for (probe, dictionary) in self.node.probes.iter().zip(dictionaries(&self.summaries)) {
                let carried = coded.view(next..next + probe.carried.len());
                next += carried.len();
                words.append(dictionary.map(|dictionary| dictionary.decode(&carried[0])).unwrap_or(carried));
            }
            let states = table.states_at(&slots, 0..table.state_words());
            add(&Additions::Entries { keys: scope.formats.table.complete(words), states })?;
        }
        Ok(())
    }
}

fn dictionaries(summaries: &[Option<Arc<Summary>>]) -> impl Iterator<Item = Option<&Dictionary>> {
    summaries.iter().map(|summary| summary.as_ref()?.dictionary())
}
