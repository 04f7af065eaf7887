//! A batch of columns in a [`SpillFile`].
//!
//! ```text
//! | a word for each column: its kind, and whether it has a NULL | each column's values, and validity if so | long texts |
//! ```

use std::ops::Range;

use super::{Span, SpillFile};
use crate::column::{Column, Kind};
use crate::error::Result;
use crate::host::{Buffer, SharedPool};
use crate::text::{Text, long_length};

/// The texts of a column that lie outside their words, each with its row.
fn long_texts<'a>(column: &'a Column) -> impl Iterator<Item = (usize, Text<'a>)> {
    let rows = if column.kind() == Kind::Text { column.rows() } else { 0 };
    (0..rows).map(|row| (row, column.text(row))).filter(|(_, text)| !text.is_inline())
}

/// Adds to `bytes` what each row of the columns takes.
pub fn row_bytes(columns: &[Column], bytes: &mut [usize]) {
    let fixed: usize = columns.iter().map(|column| column.kind().bytes()).sum();
    bytes.iter_mut().for_each(|bytes| *bytes += fixed);
    columns.iter().flat_map(long_texts).for_each(|(row, text)| bytes[row] += text.length());
}

fn header(kind: Kind, has_null: bool) -> u64 {
    (kind as u64) << 1 | u64::from(has_null)
}

/// Appends the columns, and returns where they lie.
pub fn write_columns(file: &mut SpillFile, columns: &[Column]) -> Result<Range<u64>> {
    let start = file.position();
    let headers: Vec<u64> = columns.iter().map(|column| header(column.kind(), column.validity().is_some())).collect();
    file.write(bytemuck::cast_slice(&headers))?;
    for column in columns {
        file.write(column.bytes())?;
        file.write(&[0; 8][..column.bytes().len().wrapping_neg() % 8])?;
        file.write(bytemuck::cast_slice(column.validity().map_or(&[], |mask| &mask[..column.rows().div_ceil(64)])))?;
    }
    for (_, text) in columns.iter().flat_map(long_texts) {
        file.write(text.bytes())?;
    }
    Ok(start..file.position())
}

/// Memory for one batch at a time that is read back.
pub struct ColumnReader {
    pool: SharedPool,
    words: Buffer<u64>,
}

impl ColumnReader {
    pub fn new(pool: &SharedPool) -> Self {
        Self { pool: pool.clone(), words: Buffer::new(pool) }
    }

    /// The columns that were written to `span`, which had these `kinds` and so many `rows`. With no kinds, nothing is read.
    pub fn read(&mut self, span: &Span, kinds: &[Kind], rows: usize) -> Result<Vec<Column<'_>>> {
        self.pool.poll()?;
        if kinds.is_empty() {
            return Ok(Vec::new());
        }
        let length = span.bytes().div_ceil(8);
        if self.words.len() < length {
            self.words = Buffer::new(&self.pool);
            self.words = Buffer::zeroed(&self.pool, length + length / 8)?;
        }
        span.read(bytemuck::cast_slice_mut(&mut self.words))?;

        let (headers, mut rest) = self.words[..length].split_at_mut(kinds.len());
        let mut take = |words: usize| rest.split_off_mut(..words).expect("the span has all its columns");
        let mut parts = Vec::with_capacity(kinds.len());
        for (&kind, &written) in kinds.iter().zip(&*headers) {
            assert_eq!(written | 1, header(kind, true), "a column is read as it was written");
            let values = take((rows * kind.bytes()).div_ceil(8));
            parts.push((kind, values, (written & 1 == 1).then(|| &*take(rows.div_ceil(64)))));
        }
        let mut texts: &[u8] = bytemuck::cast_slice(rest);
        let mut columns = Vec::with_capacity(kinds.len());
        for (kind, values, validity) in parts {
            if kind == Kind::Text {
                for (row, words) in values.as_chunks_mut::<2>().0.iter_mut().enumerate() {
                    if let Some(length) = long_length(words[0])
                        && validity.is_none_or(|mask| mask[row / 64] >> (row % 64) & 1 == 1)
                    {
                        *words = Text::new(texts.split_off(..length).expect("the span has its texts")).words();
                    }
                }
            }
            // SAFETY: every valid long text has just been pointed at bytes of this reader.
            columns.push(unsafe { Column::new(kind, &bytemuck::cast_slice(values)[..rows * kind.bytes()], validity) });
        }
        Ok(columns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::PlainPool;
    use crate::rows::values::model::{KINDS, column_of, random_values, read};
    use crate::rows::{Values, columns_of};

    #[test]
    fn picked_rows_read_back() {
        let (pool, mut random) = (PlainPool::unlimited(), fastrand::Rng::with_seed(1));
        let (mut file, mut written) = (SpillFile::new(&pool), Vec::new());
        for _ in 0..200 {
            let kinds: Vec<Kind> = (0..random.usize(..5)).map(|_| KINDS[random.usize(..KINDS.len())]).collect();
            let all: Vec<_> = kinds.iter().map(|&kind| random_values(&mut random, kind, 300)).collect();
            let rows: Vec<u32> = (0..random.usize(..200)).map(|_| random.u32(..300)).collect();
            let values: Vec<_> = kinds.iter().zip(&all).map(|(&kind, values)| column_of(kind, values)).collect();
            let bytes = write_columns(&mut file, &columns_of(&Values::pick(&columns_of(&values), &rows))).unwrap();
            let pick =
                |values: &Vec<_>| rows.iter().map(|&row| Option::clone(&values[row as usize])).collect::<Vec<_>>();
            written.push((bytes, kinds, rows.len(), all.iter().map(pick).collect::<Vec<_>>()));
        }
        let (file, mut reader) = (file.seal().unwrap(), ColumnReader::new(&pool));
        for (bytes, kinds, rows, expected) in written {
            assert!(reader.read(&file.span(bytes), &kinds, rows).unwrap().iter().map(read).eq(expected));
        }
    }
}
