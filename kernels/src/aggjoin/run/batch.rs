//! The rows of a leaf on their way through its probes, laid out as [`Node`] says.

use std::borrow::Cow;

use crate::aggjoin::plan::Node;
use crate::column::{Column, Words, canonical_float, gather, select};
use crate::keys::{KeyColumn, KeyFormat, Keys};

pub struct Batch<'a> {
    pub rows: usize,
    /// `None` stands for all ones, as most weights and not-NULL flags are, or for a column that is not needed.
    pub columns: Vec<Option<Words<'a>>>,
}

impl<'a> Batch<'a> {
    pub fn new(node: &Node, rows: usize, inputs: &[Column<'a>]) -> Self {
        assert_eq!(inputs.len(), node.inputs.len());
        let mut columns = Vec::with_capacity(node.last_use.len());
        for (input, column) in node.inputs.iter().zip(inputs) {
            assert!(input.kind == column.kind() && rows == column.rows());
            assert!(input.nullable || column.validity().is_none(), "the statistics of a column deny its NULLs");
            columns.extend((0..input.kind.words()).map(|word| Some(column.words(word))));
            columns.push(column.presence().map(Cow::Owned));
        }
        columns.resize(node.last_use.len(), None);
        Self { rows, columns }
    }

    pub fn words(&self, column: usize) -> Words<'_> {
        self.columns[column].as_deref().map_or_else(|| vec![1; self.rows].into(), Cow::Borrowed)
    }

    /// The product of these columns, saturating; `None` if it is all ones.
    pub fn product(&self, columns: &[usize]) -> Option<Words<'_>> {
        columns.iter().filter_map(|&column| self.columns[column].as_deref()).map(Cow::Borrowed).reduce(|a, b| {
            let pairs = || a.iter().zip(&*b);
            if pairs().fold(0, |bits, (a, b)| bits | a | b) >> 32 == 0 {
                pairs().map(|(&a, &b)| u64::from(a as u32) * u64::from(b as u32)).collect()
            } else {
                pairs().map(|(a, &b)| a.saturating_mul(b)).collect()
            }
        })
    }

    /// Appends the words that `input` has as a key.
    pub fn key_words<'b>(&'b self, node: &Node, input: usize, key: KeyColumn, into: &mut Vec<Words<'b>>) {
        let words = (0..key.words()).map(|word| self.words(node.input_columns[input] + word));
        into.extend(words.enumerate().map(|(word, words)| {
            if word == 0 && key.kind.is_float() {
                words.iter().map(|&word| canonical_float(word)).collect()
            } else {
                words
            }
        }));
    }

    pub fn keys(&self, node: &Node, inputs: &[usize], format: &KeyFormat) -> Keys<'_> {
        let mut words = Vec::with_capacity(format.words());
        inputs.iter().zip(format.columns()).for_each(|(&input, &key)| self.key_words(node, input, key, &mut words));
        format.complete(self.rows, words)
    }

    /// Drops the columns that nothing from probe `stage` on reads.
    pub fn forget_before(&mut self, node: &Node, stage: usize) {
        for (column, last_use) in self.columns.iter_mut().zip(&node.last_use) {
            column.take_if(|_| *last_use < Some(stage));
        }
    }

    /// A batch of `rows` rows, each column of which `map` makes from ours.
    pub fn map(&self, rows: usize, map: impl Fn(&[u64]) -> Vec<u64>) -> Batch<'static> {
        Batch {
            rows,
            columns: self.columns.iter().map(|column| column.as_deref().map(|words| map(words).into())).collect(),
        }
    }

    pub fn select(&self, rows: &[u32]) -> Batch<'static> {
        self.map(rows.len(), |words| gather(words, rows))
    }
}

/// The rows whose flag is not zero; `None` if that is all of them.
pub fn nonzero(flags: &[u64]) -> Option<Vec<u32>> {
    flags.iter().fold(false, |any, &flag| any | (flag == 0)).then(|| select(0..flags.len(), |row| flags[row] != 0))
}

/// `None` for counts that are all one, which then cost nothing to multiply by.
pub fn unless_ones(counts: Vec<u64>) -> Option<Words<'static>> {
    (counts.iter().fold(0, |bits, &count| bits | (count ^ 1)) != 0).then_some(counts.into())
}
