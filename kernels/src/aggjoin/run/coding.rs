//! Accumulating by codes in the place of groups: those of a child's [`Dictionary`], and those of the node's own inputs.
//!
//! The table of codes is mostly a direct one. It is decoded into the node's real table when it is full or finished. But
//! a child's codes are the same for every thread, so the root keeps those, and decodes them only as it emits.

use std::sync::Arc;

use super::Scope;
use super::accumulate::Additions;
use super::input_codes::InputCodes;
use crate::aggjoin::edges::{Dictionary, Formats, Lookup, Summary};
use crate::aggjoin::plan::{Node, Probe};
use crate::error::Result;
use crate::keys::KeyTable;
use crate::words::WordColumns;

/// A node as it runs when some of its groups are codes.
pub struct Coding {
    node: Node,
    formats: Formats,
    /// For each probe, the child's dictionary if its codes are taken.
    dictionaries: Vec<Option<Arc<Dictionary>>>,
    pub inputs: Vec<InputCodes>,
}

impl Coding {
    /// `None` if nothing is coded.
    pub fn new(scope: Scope, lookups: &[Lookup], inputs: Vec<InputCodes>) -> Option<Self> {
        let taken = |(probe, lookup): (&Probe, &Lookup)| {
            let summary = lookup.summary.as_deref().filter(|_| !probe.takes_codes)?;
            // Lists that have codes have nothing else.
            let is_offered =
                matches!(summary, Summary::Listed(_)) || scope.context.plan.nodes[probe.child].expected.offers_codes;
            summary.dictionary().filter(|dictionary| is_offered && dictionary.code_count() > 0).cloned()
        };
        let dictionaries: Vec<_> = scope.node.probes.iter().zip(lookups).map(taken).collect();
        let codes: Vec<_> = dictionaries.iter().map(|taken| taken.as_deref().map(Dictionary::code_count)).collect();
        let own: Vec<_> = inputs.iter().map(|codes| codes.input).collect();
        let node =
            (codes.iter().any(Option::is_some) || !own.is_empty()).then(|| scope.node.with_codes(&codes, &own))?;
        Some(Self { formats: Formats::new(&node), node, dictionaries, inputs })
    }

    /// The scope in which the key has codes.
    pub fn apply<'a>(&'a self, scope: Scope<'a>) -> Scope<'a> {
        Scope { node: &self.node, formats: &self.formats, ..scope }
    }

    /// The words of the groups, given those that they have with codes.
    pub fn decode<'a>(&'a self, coded: &WordColumns<'a>) -> WordColumns<'a> {
        self.decode_from(self.node.edge_inputs.len(), coded)
    }

    /// The same for the columns of the table's key from `first` on.
    fn decode_from<'a>(&'a self, first: usize, coded: &WordColumns<'a>) -> WordColumns<'a> {
        let (mut words, mut next) = (WordColumns::new(coded.rows), 0);
        let mut take = |count: usize| {
            next += count;
            next - count..next
        };
        for (input, key) in self.node.key_inputs().zip(&self.node.key_columns).skip(first) {
            let (own, codes) = (take(key.words()), self.inputs.iter().find(|codes| codes.input == input));
            words.append(codes.map_or_else(|| coded.copy(own.clone()), |codes| codes.decode(&coded[own.start])));
        }
        for (probe, dictionary) in self.node.probes.iter().zip(&self.dictionaries) {
            let (carried, groups) = (take(probe.carried.len()), dictionary.as_ref());
            words.append(
                groups.map_or_else(|| coded.copy(carried.clone()), |groups| groups.decode(&coded[carried.start])),
            );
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
            let words = self.decode_from(0, &table.keys_at(&slots));
            let states = table.states_at(&slots, 0..table.state_words());
            add(&Additions::Entries { keys: scope.formats.table.complete(words), states })?;
        }
        Ok(())
    }
}
