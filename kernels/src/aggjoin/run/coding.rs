//! Accumulating by codes in the place of groups: those of a child's [`Dictionary`], and those of the node's own inputs.
//!
//! The table of codes is mostly a direct one. It is decoded into the node's real table when it is full or finished.

use std::sync::Arc;

use super::Scope;
use super::accumulate::Additions;
use super::input_codes::InputCodes;
use crate::aggjoin::edges::{Dictionary, Formats, Lookup, Summary};
use crate::aggjoin::plan::Node;
use crate::error::Result;
use crate::keys::KeyTable;
use crate::words::WordColumns;

/// A node as it runs when some of its groups are codes.
pub struct Coding {
    node: Node,
    formats: Formats,
    /// For each probe, the child's summary if its codes are taken.
    summaries: Vec<Option<Arc<Summary>>>,
    pub inputs: Vec<InputCodes>,
}

impl Coding {
    /// `None` if nothing is coded.
    pub fn new(scope: Scope, lookups: &[Lookup], inputs: Vec<InputCodes>) -> Option<Self> {
        // Lists that have codes have nothing else.
        let takes_codes = |summary: &Summary, child: &Node| {
            summary.dictionary().is_some_and(|dictionary| dictionary.code_count() > 0)
                && (matches!(summary, Summary::Listed(_)) || child.expected.offers_codes)
        };
        let children = scope.node.probes.iter().map(|probe| &scope.context.plan.nodes[probe.child]);
        let coded = |(lookup, child): (&Lookup, _)| lookup.summary.clone().filter(|found| takes_codes(found, child));
        let summaries: Vec<_> = lookups.iter().zip(children).map(coded).collect();
        let codes: Vec<_> = dictionaries(&summaries).map(|dictionary| dictionary.map(Dictionary::code_count)).collect();
        let own: Vec<_> = inputs.iter().map(|codes| codes.input).collect();
        let node =
            (codes.iter().any(Option::is_some) || !own.is_empty()).then(|| scope.node.with_codes(&codes, &own))?;
        Some(Self { formats: Formats::new(&node), node, summaries, inputs })
    }

    /// The scope in which the key has codes.
    pub fn apply<'a>(&'a self, scope: Scope<'a>) -> Scope<'a> {
        Scope { node: &self.node, formats: &self.formats, ..scope }
    }

    /// The words of the groups, given those that they have with codes.
    pub fn decode<'a>(&'a self, coded: &'a WordColumns) -> WordColumns<'a> {
        let (mut words, mut next) = (WordColumns::new(coded.rows), 0);
        let mut take = |count: usize| {
            next += count;
            coded.view(next - count..next)
        };
        for (&input, key) in self.node.group_inputs.iter().zip(self.node.carried_groups()) {
            let (own, codes) = (take(key.words()), self.inputs.iter().find(|codes| codes.input == input));
            words.append(codes.map(|codes| codes.decode(&own[0])).unwrap_or(own));
        }
        for (probe, dictionary) in self.node.probes.iter().zip(dictionaries(&self.summaries)) {
            let carried = take(probe.carried.len());
            words.append(dictionary.map(|dictionary| dictionary.decode(&carried[0])).unwrap_or(carried));
        }
        words
    }

    /// Empties the table of codes, and gives its entries to `add` with the keys that they have in the uncoded `scope`.
    pub fn drain(
        &self,
        scope: Scope,
        table: &mut KeyTable,
        mut add: impl FnMut(&Additions) -> Result<()>,
    ) -> Result<()> {
        let table = std::mem::replace(table, self.apply(scope).new_table()?);
        for slots in table.scan(0..table.slots()) {
            let coded = table.keys_at(&slots);
            let groups = coded.view(self.formats.group_words.clone());
            let mut words = coded.view(0..self.formats.group_words.start);
            words.append(self.decode(&groups));
            let states = table.states_at(&slots, 0..table.state_words());
            add(&Additions::Entries { keys: scope.formats.table.complete(words), states })?;
        }
        Ok(())
    }
}

fn dictionaries(summaries: &[Option<Arc<Summary>>]) -> impl Iterator<Item = Option<&Dictionary>> {
    summaries.iter().map(|summary| summary.as_ref()?.dictionary())
}
