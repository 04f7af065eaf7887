//! Columns of rows that are written in order, by several threads, and then read at random.

use std::ops::Range;

use bytemuck::Pod;

use super::pages::{PageTable, Pages, row_ranges};
use super::{ColumnSink, Values, is_row};
use crate::column::{BATCH_ROWS, Column, Kind, pack_bits};
use crate::error::Result;
use crate::host::scheduler::Workers;
use crate::host::{Buffer, SharedPool};
use crate::text::{Arena, Text, long_length};

/// One step of [`RowStore::numbers`] gathers so many rows, in about a millisecond.
const ROWS_PER_STEP: usize = if cfg!(test) { 1 << 8 } else { 1 << 17 };

/// One column of one writer. Values are copied bit for bit, so they are just bytes.
struct ColumnWriter {
    kind: Kind,
    values: Pages<u8>,
    /// A byte for each row, which is one for a NULL. They end at the last batch that had one.
    nulls: Pages<u8>,
}

pub struct RowWriter {
    columns: Vec<ColumnWriter>,
    arena: Arena,
    rows: usize,
}

impl RowWriter {
    pub fn new(pool: &SharedPool, kinds: &[Kind]) -> Self {
        let column = |&kind| ColumnWriter { kind, values: Pages::new(pool), nulls: Pages::new(pool) };
        Self { columns: kinds.iter().map(column).collect(), arena: Arena::new(pool), rows: 0 }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The memory that the rows take, and what the next batch may add.
    pub fn footprint(&self) -> usize {
        self.arena.bytes()
            + self.columns.iter().map(|column| column.values.footprint() + column.nulls.footprint()).sum::<usize>()
    }

    pub fn append(&mut self, rows: usize, columns: &[Column]) -> Result<()> {
        assert_eq!(columns.len(), self.columns.len());
        for (writer, column) in self.columns.iter_mut().zip(columns) {
            assert!(column.kind() == writer.kind && column.rows() == rows);
            let bytes = column.bytes();
            writer.values.append(bytes.len(), |range, into| {
                into.copy_from_slice(&bytes[range.clone()]);
                match writer.kind {
                    Kind::Text => keep_texts(into, |index| column.is_valid(range.start / 16 + index), &mut self.arena),
                    _ => Ok(()),
                }
            })?;
            if column.validity().is_some() {
                writer.nulls.pad(self.rows)?;
                writer.nulls.append(rows, |range, into| {
                    into.iter_mut().zip(range).for_each(|(null, row)| *null = u8::from(!column.is_valid(row)));
                    Ok(())
                })?;
            }
        }
        self.rows += rows;
        Ok(())
    }
}

/// Makes the texts in `bytes` point into the arena.
fn keep_texts(bytes: &mut [u8], is_valid: impl Fn(usize) -> bool, arena: &mut Arena) -> Result<()> {
    for (index, raw) in bytes.as_chunks_mut::<16>().0.iter_mut().enumerate() {
        let words: [u64; 2] = bytemuck::cast(*raw);
        if long_length(words[0]).is_some() {
            // SAFETY: a valid value of a live column.
            let kept = if is_valid(index) { arena.keep(unsafe { Text::from_words(words) })? } else { Text::default() };
            *raw = bytemuck::cast(kept.words());
        }
    }
    Ok(())
}

struct StoredColumn {
    kind: Kind,
    values: PageTable,
    nulls: PageTable,
}

pub struct RowStore {
    columns: Vec<StoredColumn>,
    ranges: Vec<Range<u32>>,
    _arenas: Vec<Arena>,
}

impl RowStore {
    /// Rows are numbered as [`row_ranges`] says. `writers` is not empty.
    pub fn new(writers: Vec<RowWriter>) -> Result<Self> {
        let ranges = row_ranges(writers.iter().map(|writer| writer.rows))?;
        let empty = |column: &ColumnWriter| StoredColumn {
            kind: column.kind,
            values: PageTable::new(),
            nulls: PageTable::new(),
        };
        let mut columns: Vec<StoredColumn> = writers[0].columns.iter().map(empty).collect();
        let mut arenas = Vec::new();
        for (writer, range) in writers.into_iter().zip(&ranges) {
            for (stored, written) in columns.iter_mut().zip(writer.columns) {
                stored.values.add(range.start, stored.kind.bytes(), written.values);
                stored.nulls.add(range.start, 1, written.nulls);
            }
            arenas.push(writer.arena);
        }
        Ok(Self { columns, ranges, _arenas: arenas })
    }

    /// The row numbers of each writer.
    pub fn ranges(&self) -> &[Range<u32>] {
        &self.ranges
    }

    /// A column's values at `rows`, with NULL for what is not a row.
    pub fn values(&self, column: usize, rows: &[u32]) -> Values<'_> {
        // SAFETY: the long texts among stored values point into this store.
        unsafe { Values::filled(self.columns[column].kind, rows.len(), |into| self.gather(column, rows, into)) }
    }

    /// The [`values`](Self::values) of each of the `columns`.
    pub fn values_of(&self, columns: impl IntoIterator<Item = usize>, rows: &[u32]) -> Vec<Values<'_>> {
        columns.into_iter().map(|column| self.values(column, rows)).collect()
    }

    /// Gives the same to a sink, as its columns from `first`, with no copy in between.
    pub fn write(
        &self,
        columns: impl IntoIterator<Item = usize>,
        rows: &[u32],
        sink: &mut dyn ColumnSink,
        first: usize,
    ) -> Result<()> {
        columns.into_iter().zip(first..).try_for_each(|(column, target)| {
            let validity = self.gather(column, rows, sink.room(target, rows.len())?);
            sink.finish(target, rows.len(), validity.as_deref())
        })
    }

    /// A column of numbers at all the `rows`, gathered in parallel. What is not a row gives zero.
    pub(crate) async fn numbers<N: Pod + Send>(
        &self,
        pool: &SharedPool,
        column: usize,
        rows: &[u32],
        workers: &Workers,
    ) -> Result<Buffer<N>> {
        assert!(self.columns[column].kind != Kind::Text && self.columns[column].kind.bytes() == size_of::<N>());
        let mut numbers = Buffer::<N>::unset(pool, rows.len())?;
        let steps: Vec<_> = numbers.chunks_mut(ROWS_PER_STEP).zip(rows.chunks(ROWS_PER_STEP)).collect();
        let gather = |(into, rows): (&mut [N], &[u32])| {
            for (into, rows) in into.chunks_mut(BATCH_ROWS).zip(rows.chunks(BATCH_ROWS)) {
                self.gather(column, rows, bytemuck::cast_slice_mut(into));
            }
            pool.poll()
        };
        workers.map(steps, gather).await?;
        Ok(numbers)
    }

    /// Returns the validity, if there is a NULL.
    fn gather(&self, column: usize, rows: &[u32], into: &mut [u8]) -> Option<Vec<u64>> {
        let StoredColumn { kind, values, nulls } = &self.columns[column];
        match kind.bytes() {
            1 => values.gather::<1>(rows, into.as_chunks_mut().0),
            2 => values.gather::<2>(rows, into.as_chunks_mut().0),
            4 => values.gather::<4>(rows, into.as_chunks_mut().0),
            8 => values.gather::<8>(rows, into.as_chunks_mut().0),
            _ => values.gather::<16>(rows, into.as_chunks_mut().0),
        }
        if nulls.is_empty() && rows.iter().copied().max().is_none_or(is_row) {
            return None;
        }
        let mut flags = vec![[0]; rows.len().next_multiple_of(64)];
        if !nulls.is_empty() {
            nulls.gather(rows, &mut flags);
        }
        flags.iter_mut().zip(rows).for_each(|([null], &row)| *null |= u8::from(!is_row(row)));
        let validity: Vec<u64> = flags.as_flattened().as_chunks().0.iter().map(|flags| !pack_bits(flags)).collect();
        validity.iter().any(|&bits| bits != u64::MAX).then_some(validity)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::PlainPool;
    use crate::rows::NO_ROW;
    use crate::rows::values::model::{KINDS, Value, column_of, random_values, read};

    #[test]
    fn any_row_reads_back() {
        for seed in 0..40 {
            let (mut random, kind) = (fastrand::Rng::with_seed(seed), KINDS[seed as usize % KINDS.len()]);
            let (mut writers, mut written) = (Vec::new(), Vec::new());
            for number in 0..random.usize(1..4) {
                let (mut writer, mut values) = (RowWriter::new(&PlainPool::unlimited(), &[kind]), Vec::new());
                // The first of the widest kinds go on into a second page.
                for _ in 0..if seed < 2 && number == 0 { 70 } else { random.usize(..4) } {
                    let batch = random_values(&mut random, kind, 2000);
                    writer.append(batch.len(), &[column_of(kind, &batch).column()]).unwrap();
                    values.extend(batch);
                }
                writers.push(writer);
                written.push(values);
            }

            let store = RowStore::new(writers).unwrap();
            let mut all: Vec<(u32, Value)> = store.ranges().iter().cloned().flatten().zip(written.concat()).collect();
            all.push((NO_ROW, None));
            if seed % 4 > 1 {
                random.shuffle(&mut all);
            }
            for batch in all.chunks(1500) {
                let (rows, values): (Vec<u32>, Vec<Value>) = batch.iter().cloned().unzip();
                assert_eq!(read(&store.values(0, &rows).column()), values, "seed {seed}");
            }
        }
    }
}
