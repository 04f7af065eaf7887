//! The keys and times of a batch of rows.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::Time;
use crate::column::{Codes, Column, select};
use crate::keys::{KeyFormat, Keys};

/// A row is *usable* unless a NULL keeps it from matching.
pub struct Points<'a, T: Time> {
    /// The keys of the usable rows.
    keys: OnceCell<Keys<'a>>,
    /// The only key column, if that has codes. It is encoded only when the keys are asked for.
    coded: Option<(KeyFormat, Column<'a>)>,
    /// The times of all rows.
    pub(crate) times: Cow<'a, [T]>,
    /// The usable rows, unless that is all of them.
    usable: Option<Vec<u32>>,
}

impl<'a, T: Time> Points<'a, T> {
    /// `columns` end with the keys and then the time.
    pub fn new(format: &KeyFormat, columns: &[Column<'a>]) -> Self {
        let (time, others) = columns.split_last().expect("a time column");
        let (rows, keys) = (time.rows(), &others[others.len() - format.columns().len()..]);
        let strict_keys = keys.iter().zip(format.columns()).filter(|(_, key)| !key.nullable).map(|pair| pair.0);
        let with_nulls: Vec<&Column> = strict_keys.chain([time]).filter(|column| column.validity().is_some()).collect();
        let usable = (!with_nulls.is_empty())
            .then(|| select(0..rows, |row| with_nulls.iter().all(|column| column.is_valid(row))));
        if let &[column] = keys
            && column.codes().is_some()
        {
            return Self { keys: OnceCell::new(), coded: Some((format.clone(), column)), times: T::read(time), usable };
        }
        let keys = format.encode(rows, keys);
        let keys = usable.as_ref().map(|rows| keys.select(rows)).unwrap_or(keys);
        Self { keys: keys.into(), coded: None, times: T::read(time), usable }
    }

    /// The points of rows that are all usable.
    pub fn of(keys: Keys<'a>, times: &'a [T]) -> Self {
        Self { keys: keys.into(), coded: None, times: times.into(), usable: None }
    }

    /// The same points with [codes](Self::codes), of which only these `rows` are usable.
    pub(super) fn only(&self, rows: Vec<u32>) -> Points<'_, T> {
        let (format, column) = self.coded.as_ref().expect("the key has codes");
        let keys = format.encode_rows(column, &rows).into();
        Points { keys, coded: None, times: self.times().into(), usable: Some(rows) }
    }

    pub(crate) fn keys(&self) -> &Keys<'a> {
        self.keys.get_or_init(|| match (self.coded.as_ref().expect("other keys are encoded at once"), self.usable()) {
            ((format, column), Some(rows)) => format.encode_rows(column, rows),
            ((format, column), None) => format.encode(column.rows(), &[*column]),
        })
    }

    pub(super) fn codes(&self) -> Option<Codes<'a>> {
        self.coded.as_ref()?.1.codes()
    }

    pub(super) fn usable(&self) -> Option<&[u32]> {
        self.usable.as_deref()
    }

    pub fn times(&self) -> &[T] {
        &self.times
    }

    pub fn usable_rows(&self) -> usize {
        self.usable.as_ref().map_or(self.times.len(), Vec::len)
    }

    /// The number of the usable row at `index`.
    pub(crate) fn row_of(&self, index: usize) -> usize {
        self.usable.as_ref().map_or(index, |rows| rows[index] as usize)
    }

    /// A value for every row, from the `values` of the usable ones.
    pub(crate) fn spread(&self, values: Vec<u32>, otherwise: u32) -> Vec<u32> {
        let Some(rows) = &self.usable else { return values };
        let mut all = vec![otherwise; self.times.len()];
        rows.iter().zip(values).for_each(|(&row, value)| all[row as usize] = value);
        all
    }
}
