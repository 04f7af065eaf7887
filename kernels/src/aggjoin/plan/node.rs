//! Each leaf's work, in terms of the word columns of its batch:
//!
//! ```text
//! | input 0: words, not NULL | input 1 ... | probe 0: the child's states, its carried groups | probe 1 ... |
//! ```

use std::ops::Range;

use super::terms::Part;
use crate::aggjoin::query::{Input, JoinKind};
use crate::aggjoin::state::Op;
use crate::column::{Kind, Words};
use crate::keys::{Bounds, KeyColumn};

#[derive(Clone, Default)]
pub struct Node {
    pub inputs: Vec<Input>,
    /// The first column of each input.
    pub input_columns: Vec<usize>,
    /// A row takes part only if it is not zero in these columns.
    pub required: Vec<usize>,
    pub probes: Vec<Probe>,
    /// The table's key: the edge towards the parent, then the leaf's own groups, then those that its children carry.
    pub key_columns: Vec<KeyColumn>,
    pub edge_inputs: Vec<usize>,
    pub group_inputs: Vec<usize>,
    /// The first is the weight.
    pub steps: Vec<Step>,
    pub state_words: usize,
    /// By column, the last probe that reads it; the number of probes if the table does.
    pub last_use: Vec<Option<usize>>,
    /// The first column of each text.
    pub texts: Vec<usize>,
    pub null_extended: bool,
    /// Estimates: the rows that it reads, those that reach its table, and the entries that they make.
    pub rows: f64,
    pub expected_rows: usize,
    pub expected_keys: usize,
    /// The rows that it reads, or that its parent does if those are more.
    pub expected_visits: usize,
    /// By key column, if statistics give one.
    pub expected_ranges: Vec<Option<(i64, i64)>>,
    /// Up to how many entries its lists may have for it to pay to give their groups codes.
    pub most_coded: usize,
}

#[derive(Clone)]
pub struct Probe {
    pub child: usize,
    pub kind: JoinKind,
    pub keys: Vec<usize>,
    /// A row has a partner only if it is not zero in these columns.
    pub required: Vec<usize>,
    pub states: Range<usize>,
    pub carried: Range<usize>,
    /// Which of the table's key columns those are.
    pub groups: Range<usize>,
    /// Under a LEFT join that carries no groups, a column with the child's weight, and zero for a miss.
    pub matches: Option<usize>,
}

/// Accumulates one term: the product of the values, as often as the product of the counts.
#[derive(Clone)]
pub struct Step {
    pub op: Op,
    /// Where the state lies in the table's rows.
    pub offset: usize,
    pub counts: Vec<usize>,
    pub values: Vec<Operand>,
}

#[derive(Clone, Copy)]
pub enum Operand {
    Input {
        column: usize,
        kind: Kind,
        part: Part,
    },
    /// A child's state.
    State {
        column: usize,
        words: usize,
    },
}

impl Step {
    /// Its columns among those of all the state words.
    pub fn state_among<'a>(&self, states: &'a [Words]) -> Vec<Words<'a>> {
        states[self.offset..][..self.op.words()].iter().map(|words| Words::Borrowed(words)).collect()
    }
}

impl Node {
    pub fn not_null_column(&self, input: usize) -> usize {
        self.input_columns[input] + self.inputs[input].kind.words()
    }

    /// Whether its summary has a list of groups for each key.
    pub fn carries_groups(&self) -> bool {
        self.key_columns.len() > self.edge_inputs.len()
    }

    /// The first word of each text in a summary's entry, which is the states and then the carried groups.
    pub fn entry_texts(&self) -> Vec<usize> {
        let mut texts = self.state_texts();
        let mut word = self.state_words;
        for key in &self.key_columns[self.edge_inputs.len()..] {
            texts.extend((key.kind == Kind::Text).then_some(word));
            word += key.words();
        }
        texts
    }

    pub fn state_texts(&self) -> Vec<usize> {
        self.steps.iter().flat_map(|step| step.op.texts().into_iter().map(|word| step.offset + word)).collect()
    }

    /// Of the table's key words.
    pub fn expected_bounds(&self) -> Option<Bounds> {
        let axes = |(&range, key): (_, &KeyColumn)| [range].into_iter().chain(key.nullable.then_some(Some((1, 1))));
        self.expected_ranges.iter().zip(&self.key_columns).flat_map(axes).collect::<Option<_>>().map(Bounds)
    }

    /// The node for children that carry one code in the place of their groups. `codes` has their number, by probe.
    pub fn with_codes(&self, codes: &[Option<usize>]) -> Self {
        let mut node = self.clone();
        // Backwards, so that the key columns still to be replaced stay where they are.
        for (probe, &codes) in node.probes.iter_mut().zip(codes).rev() {
            let Some(codes) = codes else { continue };
            node.key_columns.splice(probe.groups.clone(), [KeyColumn { kind: Kind::I64, nullable: false }]);
            node.expected_ranges.splice(probe.groups.clone(), [Some((0, codes as i64 - 1))]);
            node.texts.retain(|column| !probe.carried.contains(column));
            node.last_use[probe.carried.clone()][1..].fill(None);
            probe.carried.end = probe.carried.start + 1;
        }
        node
    }

    pub(super) fn add_columns(&mut self, count: usize) -> Range<usize> {
        let start = self.last_use.len();
        self.last_use.resize(start + count, None);
        start..start + count
    }

    fn columns_of(&self, input: usize) -> Range<usize> {
        self.input_columns[input]..self.not_null_column(input) + 1
    }

    pub(super) fn note_uses(&mut self) {
        let mut uses: Vec<(Range<usize>, usize)> = Vec::new();
        for (index, probe) in self.probes.iter().enumerate() {
            uses.extend(probe.keys.iter().map(|&input| (self.columns_of(input), index)));
            uses.extend(probe.required.iter().map(|&column| (column..column + 1, index)));
        }
        let end = self.probes.len();
        uses.extend(self.edge_inputs.iter().chain(&self.group_inputs).map(|&input| (self.columns_of(input), end)));
        uses.extend(self.probes.iter().map(|probe| (probe.carried.clone(), end)));
        for step in &self.steps {
            uses.extend(step.counts.iter().map(|&column| (column..column + 1, end)));
            uses.extend(step.values.iter().map(|value| match *value {
                Operand::Input { column, kind, .. } => (column..column + kind.words() + 1, end),
                Operand::State { column, words } => (column..column + words, end),
            }));
        }
        for (columns, stage) in uses {
            self.last_use[columns].fill(Some(stage));
        }
    }
}
