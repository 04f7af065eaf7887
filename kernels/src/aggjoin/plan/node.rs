//! The work of one node of the join tree, which is a leaf or a hub, in terms of the word columns of its batch:
//!
//! ```text
//! | input 0: words, not NULL | input 1 ... | probe 0: the child's states, its carried groups | probe 1 ... |
//! ```

use std::ops::Range;

use super::cost::ROWS_PER_CODED_ENTRY;
use crate::aggjoin::aggregates::StateKind;
use crate::aggjoin::query::{Input, InputRef, JoinKind};
use crate::column::Kind;
use crate::keys::{Bounds, KeyColumn};
use crate::ordered::PlannedAxis;
use crate::words::Layout;

/// What a node's finished table offers to whoever reads it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Offer {
    /// One entry for each key.
    #[default]
    Keyed,
    /// For each key towards the parent, a list with an entry for each combination of the groups below.
    Listed,
    /// For each key, and each combination of the groups below, the rows in order of time.
    Ordered,
}

/// How a node's finished table is read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Reading {
    /// Its parent looks up keys in it.
    #[default]
    Probed,
    /// It is read once from end to end, so its shards need never be in memory together.
    Streamed,
    /// It stays unmerged until its siblings are finished, and they are then all sharded alike.
    WithSiblings,
}

/// How the rows of an ordered node are merged before they are sorted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Repeats {
    /// There is one axis, and rows with the same key and time are merged.
    Times,
    /// The axes are the start and the end of an interval that must hold a point, and every state is an integer total.
    /// An interval that starts at another's end plus `beyond` is the first to have no point in common with it.
    Intervals { beyond: i64 },
}

#[derive(Clone, Default)]
pub struct Node {
    pub inputs: Vec<Input>,
    /// If its last input does not come from the host, but is the [tile](super::Bitmaps) of another: that other.
    pub tile_of: Option<usize>,
    /// The columns of its batch.
    pub layout: Layout,
    /// The first column of each input.
    pub input_columns: Vec<usize>,
    /// A row takes part only if it is not zero in these columns.
    pub required: Vec<usize>,
    pub probes: Vec<Probe>,
    /// The table's key: the edge towards the parent, then the node's own groups, then those that its children carry.
    pub key_columns: Vec<KeyColumn>,
    pub edge_inputs: Vec<usize>,
    pub group_inputs: Vec<usize>,
    /// The inequalities of the edge towards the parent: one axis or two, if the node is ordered.
    pub axes: Vec<PlannedAxis<InputRef>>,
    /// `Some` if it is ordered, and has many rows for each key and time.
    pub repeats: Option<Repeats>,
    /// One for each term. The first is the weight.
    pub accumulations: Vec<Accumulation>,
    /// The state words of the table's rows.
    pub states: Layout,
    /// For each column, the last probe that reads it, or the number of probes if the table does.
    pub last_use: Vec<Option<usize>>,
    /// Whether it lies below a LEFT join, and so has an entry for the row of NULLs.
    pub null_extended: bool,
    pub offer: Offer,
    pub reading: Reading,
    pub expected: Expected,
}

/// What lets the rows of a node go straight into its summary.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Shortcut {
    #[default]
    None,
    /// Statistics say that no two rows have the same key towards the parent, and that the keys are dense.
    DenseUnique,
    /// The keys are not dense, and nothing says that they repeat.
    SparseUnique,
    /// It has many lists on a key that may be dense, and few rows for each of their entries.
    LoggedLists,
}

/// The planner's estimates for a node. They affect only its speed.
#[derive(Clone, Default)]
pub struct Expected {
    pub rows_read: f64,
    pub parent_rows: f64,
    /// The rows that reach its table, and the keys that they make there.
    pub table_rows: usize,
    pub keys: usize,
    /// The rows that it reads, or that its parent does if those are more.
    pub visits: usize,
    /// The range of each key column, if statistics give one.
    pub ranges: Vec<Option<(i64, i64)>>,
    /// It pays to give codes to the groups of its lists if they have at most so many entries. Zero if it never does.
    pub coding_limit: usize,
    pub shortcut: Shortcut,
    /// Its parent does better with codes than with the groups that it carries, if it has codes anyway.
    pub offers_codes: bool,
}

impl Expected {
    /// Whether the groups of lists of this size should get codes. They may be far longer than was expected.
    pub fn pays_to_code(&self, keys: usize, entries: usize) -> bool {
        let has_many_pairs = self.parent_rows >= ROWS_PER_CODED_ENTRY * keys as f64;
        self.coding_limit > 0 && entries > 0 && (entries <= self.coding_limit || has_many_pairs)
    }
}

/// The look-up of one child's summary.
#[derive(Clone)]
pub struct Probe {
    pub child: usize,
    pub kind: JoinKind,
    pub keys: Vec<usize>,
    /// The inputs that bound the axes of an ordered child.
    pub limits: Vec<usize>,
    /// A row has a partner only if it is not zero in these columns.
    pub required: Vec<usize>,
    /// The columns that take the child's states, and the groups that it carries.
    pub states: Range<usize>,
    pub carried: Range<usize>,
    /// Which of the table's key columns the carried groups are.
    pub groups: Range<usize>,
    /// Under a LEFT join that carries no groups, a column with the child's weight, and zero for a miss.
    pub matches: Option<usize>,
    /// The carried groups are one code.
    pub takes_codes: bool,
}

/// Accumulates one term: the product of the values, as often as the product of the counts.
#[derive(Clone)]
pub struct Accumulation {
    pub kind: StateKind,
    /// Where the state lies in the table's rows.
    pub words: Range<usize>,
    pub counts: Vec<usize>,
    pub values: Vec<Operand>,
}

#[derive(Clone, Copy)]
pub enum Operand {
    Input {
        column: usize,
        kind: Kind,
    },
    /// A child's state.
    State {
        column: usize,
        words: usize,
    },
}

impl Node {
    /// How many of its inputs come from the host.
    pub fn host_inputs(&self) -> usize {
        self.inputs.len() - usize::from(self.tile_of.is_some())
    }

    pub fn not_null_column(&self, input: usize) -> usize {
        self.input_columns[input] + self.inputs[input].kind.words()
    }

    /// The groups that each entry of its lists carries.
    pub fn carried_groups(&self) -> &[KeyColumn] {
        &self.key_columns[self.edge_inputs.len()..]
    }

    /// The bounds that statistics give to the words of the table's key.
    pub fn expected_bounds(&self) -> Option<Bounds> {
        self.bounds_of(self.key_columns.len())
    }

    /// The same for the key towards the parent.
    pub fn expected_edge_bounds(&self) -> Option<Bounds> {
        self.bounds_of(self.edge_inputs.len())
    }

    fn bounds_of(&self, columns: usize) -> Option<Bounds> {
        let axes = |(&range, key): (_, &KeyColumn)| [range].into_iter().chain(key.nullable.then_some(Some((1, 1))));
        self.expected.ranges.iter().zip(&self.key_columns[..columns]).flat_map(axes).collect::<Option<_>>().map(Bounds)
    }

    /// The node in which some groups are codes. `codes` has their number for each probe that takes them, and `inputs`
    /// are those of the node's own in its key that are coded.
    pub fn with_codes(&self, codes: &[Option<usize>], inputs: &[usize]) -> Self {
        const CODE: KeyColumn = KeyColumn { kind: Kind::I64, nullable: false };
        let mut node = self.clone();
        // The last probe comes first, so that the key columns still to be replaced stay where they are.
        for (probe, &codes) in node.probes.iter_mut().zip(codes).rev() {
            let Some(codes) = codes else { continue };
            node.key_columns.splice(probe.groups.clone(), [CODE]);
            node.expected.ranges.splice(probe.groups.clone(), [Some((0, codes as i64 - 1))]);
            node.layout.make_numbers(probe.carried.clone());
            node.last_use[probe.carried.clone()][1..].fill(None);
            (probe.carried.end, probe.takes_codes) = (probe.carried.start + 1, true);
        }
        for (column, input) in self.key_inputs().enumerate() {
            if inputs.contains(&input) {
                (node.key_columns[column], node.expected.ranges[column]) = (CODE, None);
                node.layout.make_numbers(self.columns_of(input));
            }
        }
        node
    }

    /// The inputs with which the table's key begins.
    pub fn key_inputs(&self) -> impl Iterator<Item = usize> {
        self.edge_inputs.iter().chain(&self.group_inputs).copied()
    }

    /// Which column of the table's key the input is, if nothing else reads its values.
    pub fn only_key_column(&self, input: usize) -> Option<usize> {
        let columns = self.columns_of(input);
        let is_apart = |other: &Range<usize>| other.end <= columns.start || columns.end <= other.start;
        let is_only_keyed = self.key_inputs().filter(|&own| own == input).count() == 1
            && !self.required.contains(&columns.start)
            && self.uses_beside_key().iter().all(|(used, _)| is_apart(used));
        self.key_inputs().position(|own| own == input).filter(|_| is_only_keyed)
    }

    /// The columns that exist before probe `stage` and are read from then on: a range for each number or text.
    pub fn live_columns(&self, stage: usize) -> Vec<Range<usize>> {
        let always_one = |column| {
            (0..self.inputs.len()).any(|input| !self.inputs[input].nullable && self.not_null_column(input) == column)
        };
        let begins_text = |column| self.layout.texts().contains(&column);
        (0..self.probes[stage].states.start)
            .filter(|&column| self.last_use[column] >= Some(stage) && !always_one(column))
            .filter(|&column| !begins_text(column.wrapping_sub(1)))
            .map(|column| column..column + 1 + usize::from(begins_text(column)))
            .collect()
    }

    fn columns_of(&self, input: usize) -> Range<usize> {
        self.input_columns[input]..self.not_null_column(input) + 1
    }

    pub(super) fn note_uses(&mut self) {
        self.last_use = vec![None; self.layout.words()];
        let key: Vec<_> = self.key_inputs().map(|input| (self.columns_of(input), self.probes.len())).collect();
        for (columns, stage) in self.uses_beside_key().into_iter().chain(key) {
            self.last_use[columns].fill(Some(stage));
        }
    }

    /// Columns with a stage that reads them, in the order of the stages.
    fn uses_beside_key(&self) -> Vec<(Range<usize>, usize)> {
        let mut uses = Vec::new();
        for (index, probe) in self.probes.iter().enumerate() {
            uses.extend(probe.keys.iter().chain(&probe.limits).map(|&input| (self.columns_of(input), index)));
            uses.extend(probe.required.iter().map(|&column| (column..column + 1, index)));
        }
        let end = self.probes.len();
        uses.extend(self.axes.iter().map(|planned| (self.columns_of(planned.time.input), end)));
        uses.extend(self.probes.iter().map(|probe| (probe.carried.clone(), end)));
        for accumulation in &self.accumulations {
            uses.extend(accumulation.counts.iter().map(|&column| (column..column + 1, end)));
            uses.extend(accumulation.values.iter().map(|value| match *value {
                Operand::Input { column, kind } => (column..column + kind.words() + 1, end),
                Operand::State { column, words } => (column..column + words, end),
            }));
        }
        uses
    }
}
