//! A batch of one column's values, copied out of a store or picked from another batch.

use std::marker::PhantomData;

use crate::column::{Column, Kind};
use crate::error::Result;

/// Where the host takes a batch of rows, one column at a time. Long texts stay where the kernels keep them, which is
/// until the object that wrote them is next used.
pub trait ColumnSink {
    /// The bytes of `rows` values, to be filled.
    fn room(&mut self, column: usize, rows: usize) -> Result<&mut [u8]>;
    /// `validity` has a set bit for each row that is not NULL; `None` means that no row is NULL.
    fn finish(&mut self, column: usize, rows: usize, validity: Option<&[u64]>) -> Result<()>;

    fn copy(&mut self, column: usize, values: &Column) -> Result<()> {
        self.room(column, values.rows())?.copy_from_slice(values.bytes());
        self.finish(column, values.rows(), values.validity())
    }

    fn nulls(&mut self, column: usize, rows: usize) -> Result<()> {
        self.room(column, rows)?.fill(0);
        self.finish(column, rows, Some(&vec![0; rows.div_ceil(64)]))
    }
}

/// Long texts are not copied, so they borrow for `'a`.
pub struct Values<'a> {
    kind: Kind,
    rows: usize,
    words: Vec<u64>,
    validity: Option<Vec<u64>>,
    texts: PhantomData<&'a [u8]>,
}

impl<'a> Values<'a> {
    /// `fill` writes the values and returns their validity.
    ///
    /// # Safety
    /// As for [`Column::new`], of what `fill` gives.
    pub(crate) unsafe fn filled(kind: Kind, rows: usize, fill: impl FnOnce(&mut [u8]) -> Option<Vec<u64>>) -> Self {
        let mut words = vec![0; (rows * kind.bytes()).div_ceil(8)];
        let validity = fill(&mut bytemuck::cast_slice_mut(&mut words)[..rows * kind.bytes()]);
        Self { kind, rows, words, validity, texts: PhantomData }
    }

    /// The values of each column at `rows`.
    pub fn pick(columns: &[Column<'a>], rows: &[u32]) -> Vec<Self> {
        fn copy<const WIDTH: usize>(from: &[u8], rows: &[u32], into: &mut [u8]) {
            let from = from.as_chunks::<WIDTH>().0;
            into.as_chunks_mut().0.iter_mut().zip(rows).for_each(|(value, &row)| *value = from[row as usize]);
        }
        let pick = |column: &Column<'a>| {
            let fill = |into: &mut [u8]| {
                match column.kind().bytes() {
                    1 => copy::<1>(column.bytes(), rows, into),
                    2 => copy::<2>(column.bytes(), rows, into),
                    4 => copy::<4>(column.bytes(), rows, into),
                    8 => copy::<8>(column.bytes(), rows, into),
                    _ => copy::<16>(column.bytes(), rows, into),
                }
                let push_bit = |bits: u64, &row: &u32| bits << 1 | u64::from(column.is_valid(row as usize));
                column.validity().map(|_| rows.chunks(64).map(|rows| rows.iter().rev().fold(0, push_bit)).collect())
            };
            // SAFETY: the values and their validity are those of a column that lives for `'a`.
            unsafe { Self::filled(column.kind(), rows.len(), fill) }
        };
        columns.iter().map(pick).collect()
    }

    /// Copies that outlive the columns. `None` if there is a long text among the values.
    pub fn detach(columns: &[Column]) -> Option<Vec<Values<'static>>> {
        let detach = |column: &Column| {
            let is_inline = column.kind() != Kind::Text || (0..column.rows()).all(|row| column.text(row).is_inline());
            let fill = |into: &mut [u8]| {
                into.copy_from_slice(column.bytes());
                column.validity().map(<[u64]>::to_vec)
            };
            // SAFETY: the values and their validity are those of a column, and no valid one points anywhere.
            is_inline.then(|| unsafe { Values::filled(column.kind(), column.rows(), fill) })
        };
        columns.iter().map(detach).collect()
    }

    pub fn column(&self) -> Column<'_> {
        let bytes = &bytemuck::cast_slice(&self.words)[..self.rows * self.kind.bytes()];
        // SAFETY: the promise made to `filled`.
        unsafe { Column::new(self.kind, bytes, self.validity.as_deref()) }
    }
}

pub fn columns_of<'a>(values: &'a [Values]) -> Vec<Column<'a>> {
    values.iter().map(Values::column).collect()
}

/// Values as plain bytes, for the tests of the stores.
#[cfg(test)]
pub(crate) mod model {
    use super::*;
    use crate::asof::model::validity;
    use crate::text::Text;

    pub type Value = Option<Vec<u8>>;
    pub const KINDS: [Kind; 6] = [Kind::Text, Kind::I128, Kind::F64, Kind::I32, Kind::U16, Kind::I8];

    pub fn random_values(random: &mut fastrand::Rng, kind: Kind, rows: usize) -> Vec<Value> {
        let nulls = random.u8(..3) == 0;
        let value = |_| {
            let mut bytes = vec![0; if kind == Kind::Text { random.usize(..30) } else { kind.bytes() }];
            random.fill(&mut bytes);
            (!nulls || random.bool()).then_some(bytes)
        };
        (0..rows).map(value).collect()
    }

    pub fn column_of(kind: Kind, values: &[Value]) -> Values<'_> {
        let fill = |into: &mut [u8]| {
            for (raw, value) in into.chunks_mut(kind.bytes()).zip(values) {
                match value {
                    Some(text) if kind == Kind::Text => {
                        raw.copy_from_slice(bytemuck::bytes_of(&Text::new(text).words()))
                    }
                    Some(bytes) => raw.copy_from_slice(bytes),
                    // As a text, this is long and points nowhere.
                    None => raw.fill(0xEE),
                }
            }
            Some(validity(values.iter().map(Option::is_some)))
        };
        // SAFETY: the valid texts point into `values`.
        unsafe { Values::filled(kind, values.len(), fill) }
    }

    pub fn read(column: &Column) -> Vec<Value> {
        let value = |(row, raw): (usize, &[u8])| {
            column.is_valid(row).then(|| match column.kind() {
                Kind::Text => column.text(row).bytes().to_vec(),
                _ => raw.to_vec(),
            })
        };
        column.bytes().chunks(column.kind().bytes()).enumerate().map(value).collect()
    }
}
