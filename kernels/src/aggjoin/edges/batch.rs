//! The rows of a node on their way through its probes, laid out as [`Node`] says.

use std::borrow::Cow;
use std::ops::Range;

use crate::aggjoin::aggregates::TILE_BITS;
use crate::aggjoin::plan::Node;
use crate::column::{Column, Kind, Words, gather, select};
use crate::keys::{KeyColumn, KeyFormat, Keys};
use crate::ordered::Times;
use crate::words::WordColumns;

/// Wherever the node's layout has a text, the batch has texts that live for `'a`, or neither of the two columns.
pub struct Batch<'a> {
    pub rows: usize,
    node: &'a Node,
    /// `None` stands for all ones, as most weights and not-NULL flags are, or for a column that is not needed.
    columns: Vec<Option<Words<'a>>>,
}

/// Says that the column of an input is a dictionary, and which of its values each row has.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub input: usize,
    pub rows: &'a [u32],
    /// False if the last dictionary that this input had is the same.
    pub is_new: bool,
}

impl<'a> Batch<'a> {
    /// A batch whose columns are all still to be [filled](Self::fill).
    pub fn new(node: &'a Node, rows: usize) -> Self {
        Self { rows, node, columns: vec![None; node.layout.words()] }
    }

    pub fn of_inputs(node: &'a Node, rows: usize, inputs: &[Column<'a>]) -> Self {
        assert_eq!(inputs.len(), node.host_inputs());
        let mut batch = Self::new(node, rows);
        inputs.iter().enumerate().for_each(|(input, column)| batch.set_input(input, column, None));
        batch.set_tile();
        batch
    }

    /// Computes the node's last input, if that is the tile of another.
    pub fn set_tile(&mut self) {
        let (node, tile) = (self.node, self.node.host_inputs());
        let Some(value) = node.tile_of else { return };
        let tiles =
            self.words(node.input_columns[value]).iter().map(|&word| (word as i64 >> TILE_BITS) as u64).collect();
        self.fill(node.input_columns[tile], WordColumns::numbers([tiles]));
        self.columns[node.not_null_column(tile)] = self.columns[node.not_null_column(value)].clone();
    }

    /// The input has the values of `column`, or those at `selected`.
    pub fn set_input(&mut self, input: usize, column: &Column<'a>, selected: Option<&[u32]>) {
        let words = selected.map_or_else(|| WordColumns::of_column(column), |rows| WordColumns::of_rows(column, rows));
        let presence = presence_at(column, selected);
        let description = self.node.inputs[input];
        assert!(description.kind == column.kind() && self.rows == words.rows);
        assert!(description.nullable || presence.is_none(), "the statistics of a column deny its NULLs");
        self.fill(self.node.input_columns[input], words);
        self.columns[self.node.not_null_column(input)] = presence.map(Cow::Owned);
    }

    /// The input has `codes` in the place of those values.
    pub fn set_codes(&mut self, input: usize, codes: Vec<u64>, column: &Column, selected: Option<&[u32]>) {
        self.fill(self.node.input_columns[input], WordColumns::numbers([codes.into()]));
        let not_null = self.node.not_null_column(input);
        if self.node.required.contains(&not_null) {
            self.columns[not_null] = presence_at(column, selected).map(Cow::Owned);
        }
    }

    pub fn node(&self) -> &'a Node {
        self.node
    }

    /// Sets the columns from `first` on.
    pub fn fill(&mut self, first: usize, words: WordColumns<'a>) {
        assert_eq!(*words.layout(), self.node.layout.slice(first..first + words.len()));
        self.columns[first..].iter_mut().zip(words.into_words()).for_each(|(column, words)| *column = Some(words));
    }

    /// Sets a column of counts. If they are all one it is left out, and then costs nothing to multiply by.
    pub fn set_counts(&mut self, column: usize, counts: Vec<u64>) {
        assert!(self.node.layout.has_numbers_at(column..column + 1));
        self.columns[column] = (counts.iter().fold(0, |bits, &count| bits | (count ^ 1)) != 0).then_some(counts.into());
    }

    pub fn view(&self, columns: Range<usize>) -> WordColumns<'_> {
        let words = columns.clone().map(|column| self.words(column)).collect();
        // SAFETY: the type's invariant. Two words of one are an inline text.
        unsafe { WordColumns::from_raw(self.rows, self.node.layout.slice(columns), words) }
    }

    /// `None` if the column is all ones.
    pub fn column(&self, column: usize) -> Option<&[u64]> {
        self.columns[column].as_deref()
    }

    fn words(&self, column: usize) -> Words<'_> {
        self.column(column).map_or_else(|| vec![1; self.rows].into(), Cow::Borrowed)
    }

    /// The product of these columns, saturating; `None` if it is all ones.
    pub fn product(&self, columns: &[usize]) -> Option<Words<'_>> {
        columns.iter().filter_map(|&column| self.column(column)).map(Cow::Borrowed).reduce(|a, b| {
            let pairs = || a.iter().zip(&*b);
            if pairs().fold(0, |bits, (a, b)| bits | a | b) >> 32 == 0 {
                pairs().map(|(&a, &b)| u64::from(a as u32) * u64::from(b as u32)).collect()
            } else {
                pairs().map(|(a, &b)| a.saturating_mul(b)).collect()
            }
        })
    }

    /// The words that `input` has as a key.
    pub fn key_words(&self, input: usize, key: KeyColumn) -> WordColumns<'_> {
        let first = self.node.input_columns[input];
        key.canonical(self.view(first..first + key.words()))
    }

    /// The values of an `input` of one word, as times.
    pub fn times(&self, input: usize) -> Times<'_, u64> {
        let kind = match self.node.inputs[input].kind {
            kind if kind.is_float() => Kind::F64,
            kind if kind.is_signed() => Kind::I64,
            _ => Kind::U64,
        };
        let words = self.column(self.node.input_columns[input]).expect("the input is still needed");
        let values = Column::of_numbers(kind, words, None).ordered_words(0);
        Times { values, presence: self.column(self.node.not_null_column(input)).map(Cow::Borrowed) }
    }

    pub fn keys(&self, inputs: &[usize], format: &KeyFormat) -> Keys<'_> {
        let mut words = WordColumns::new(self.rows);
        inputs.iter().zip(format.columns()).for_each(|(&input, &key)| words.append(self.key_words(input, key)));
        format.complete(words)
    }

    /// Drops the columns that nothing from probe `stage` on reads. The two words of a text are always read together.
    pub fn forget_before(&mut self, stage: usize) {
        for (column, last_use) in self.columns.iter_mut().zip(&self.node.last_use) {
            column.take_if(|_| *last_use < Some(stage));
        }
    }

    /// A batch of `rows` rows, each column of which `pick` makes from ours.
    ///
    /// # Safety
    /// `pick` takes the same rows of every column.
    pub(super) unsafe fn map(&self, rows: usize, pick: impl Fn(&[u64]) -> Vec<u64>) -> Self {
        let columns = self.columns.iter().map(|column| column.as_deref().map(|words| pick(words).into()));
        Self { rows, node: self.node, columns: columns.collect() }
    }

    pub fn select(&self, rows: &[u32]) -> Self {
        // SAFETY: every column is gathered by `rows`.
        unsafe { self.map(rows.len(), |words| gather(words, rows)) }
    }
}

/// [`Column::presence`] of all its rows, or of those that are `selected`.
fn presence_at(column: &Column, selected: Option<&[u32]>) -> Option<Vec<u64>> {
    let Some(rows) = selected else { return column.presence() };
    let mask = column.validity()?;
    let flags = rows.iter().map(|&row| mask[row as usize / 64] >> (row % 64) & 1);
    Some(Vec::from_iter(flags)).filter(|flags| flags.contains(&0))
}

/// The rows whose flag is not zero; `None` if that is all of them.
pub fn nonzero(flags: &[u64]) -> Option<Vec<u32>> {
    flags.iter().fold(false, |any, &flag| any | (flag == 0)).then(|| select(0..flags.len(), |row| flags[row] != 0))
}
