//! What an ASOF join asks for, and a batch of rows as the search sees it.

use std::borrow::Cow;

use super::Time;
use crate::column::{Column, select};
use crate::keys::{KeyColumn, KeyFormat, Keys};

/// The inequality, read as `left.time OP right.time`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    /// `<=` or `<`: the match is the earliest right row that qualifies, and of ties the first. Otherwise it is the
    /// latest, and of ties the last.
    pub forward: bool,
    pub strict: bool,
}

impl Comparison {
    /// The same inequality, read from the right side.
    pub fn mirrored(self) -> Self {
        Self { forward: !self.forward, ..self }
    }

    /// A left time cuts a run at a *boundary*; the match is just before it, or going forward just after.
    /// This tells whether right rows with the very same time lie before the boundary.
    pub(super) fn ties_precede(self) -> bool {
        self.forward == self.strict
    }
}

#[derive(Clone)]
pub struct Rule {
    pub(super) format: KeyFormat,
    pub(super) comparison: Comparison,
}

impl Rule {
    pub fn new(keys: Vec<KeyColumn>, comparison: Comparison) -> Self {
        Self { format: KeyFormat::new(keys), comparison }
    }

    pub fn comparison(&self) -> Comparison {
        self.comparison
    }

    pub(super) fn has_keys(&self) -> bool {
        !self.format.columns().is_empty()
    }

    /// `columns` are the keys, then the time.
    pub fn batch<'a, T: Time>(&self, columns: &[Column<'a>]) -> Batch<'a, T> {
        let (time, keys) = columns.split_last().expect("a time column");
        let rows = time.rows();
        let strict_keys = keys.iter().zip(self.format.columns()).filter(|(_, key)| !key.nullable).map(|pair| pair.0);
        let with_nulls: Vec<&Column> = strict_keys.chain([time]).filter(|column| column.validity().is_some()).collect();
        let usable = (!with_nulls.is_empty())
            .then(|| select(0..rows, |row| with_nulls.iter().all(|column| column.is_valid(row))));
        let keys = self.format.encode(rows, keys);
        let keys = usable.as_ref().map(|rows| keys.select(rows)).unwrap_or(keys);
        Batch { keys, times: T::read(time), usable }
    }
}

pub struct Batch<'a, T: Time> {
    /// Of the usable rows.
    pub(super) keys: Keys<'a>,
    /// Of all rows.
    pub(super) times: Cow<'a, [T]>,
    /// The rows that no NULL keeps from matching, unless that is all of them.
    pub(super) usable: Option<Vec<u32>>,
}

impl<T: Time> Batch<'_, T> {
    /// The row whose key is at `index` in `keys`.
    pub(super) fn row_of(&self, index: usize) -> usize {
        self.usable.as_ref().map_or(index, |rows| rows[index] as usize)
    }

    /// A value for every row, from the `values` of the usable ones.
    pub(super) fn spread(&self, values: Vec<u32>, otherwise: u32) -> Vec<u32> {
        let Some(rows) = &self.usable else { return values };
        let mut all = vec![otherwise; self.times.len()];
        rows.iter().zip(values).for_each(|(&row, value)| all[row as usize] = value);
        all
    }

    /// The usable row that leaves the most right rows eligible: the latest, or going forward the earliest.
    pub fn furthest(&self, comparison: Comparison) -> Option<usize> {
        let rows = (0..self.keys.rows).map(|index| self.row_of(index));
        if comparison.forward {
            rows.min_by_key(|&row| self.times[row])
        } else {
            rows.max_by_key(|&row| self.times[row])
        }
    }
}
