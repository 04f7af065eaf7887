//! Columns of rows that are written in order, by several threads, and then read at random.

use std::ops::Range;

use super::is_row;
use super::pages::{PageTable, Pages, row_ranges};
use crate::column::{Column, Kind, pack_bits};
use crate::error::Result;
use crate::host::SharedPool;
use crate::text::{Arena, Text, long_length};

/// One column of one writer. Values are copied bit for bit, so they are just bytes.
struct ColumnWriter {
    kind: Kind,
    values: Pages<u8>,
    /// One for a NULL. It ends at the last batch that had one.
    nulls: Pages<u8>,
}

pub struct PayloadWriter {
    columns: Vec<ColumnWriter>,
    arena: Arena,
    rows: usize,
}

impl PayloadWriter {
    pub fn new(pool: &SharedPool, kinds: &[Kind]) -> Self {
        let column = |&kind| ColumnWriter { kind, values: Pages::new(pool), nulls: Pages::new(pool) };
        Self { columns: kinds.iter().map(column).collect(), arena: Arena::new(pool), rows: 0 }
    }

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
    width: usize,
    values: PageTable,
    nulls: PageTable,
}

pub struct Payload {
    columns: Vec<StoredColumn>,
    ranges: Vec<Range<u32>>,
    _arenas: Vec<Arena>,
}

impl Payload {
    /// Rows are numbered as [`row_ranges`] says. `writers` is not empty.
    pub fn new(writers: Vec<PayloadWriter>) -> Result<Self> {
        let ranges = row_ranges(writers.iter().map(|writer| writer.rows))?;
        let empty = |column: &ColumnWriter| StoredColumn {
            width: column.kind.bytes(),
            values: PageTable::new(),
            nulls: PageTable::new(),
        };
        let mut columns: Vec<StoredColumn> = writers[0].columns.iter().map(empty).collect();
        let mut arenas = Vec::new();
        for (writer, range) in writers.into_iter().zip(&ranges) {
            for (stored, written) in columns.iter_mut().zip(writer.columns) {
                stored.values.add(range.start as usize * stored.width, written.values);
                stored.nulls.add(range.start as usize, written.nulls);
            }
            arenas.push(writer.arena);
        }
        Ok(Self { columns, ranges, _arenas: arenas })
    }

    /// The row numbers of each writer.
    pub fn ranges(&self) -> &[Range<u32>] {
        &self.ranges
    }

    /// Copies out a column's values at `rows`, with NULL for what is not a row. Long texts point into this payload.
    /// Returns whether there is a NULL, and only then has set `validity`.
    pub fn gather(&self, column: usize, rows: &[u32], into: &mut [u8], validity: &mut [u64]) -> bool {
        let StoredColumn { width, values, nulls } = &self.columns[column];
        match width {
            1 => values.gather::<1>(rows, into.as_chunks_mut().0),
            2 => values.gather::<2>(rows, into.as_chunks_mut().0),
            4 => values.gather::<4>(rows, into.as_chunks_mut().0),
            8 => values.gather::<8>(rows, into.as_chunks_mut().0),
            _ => values.gather::<16>(rows, into.as_chunks_mut().0),
        }
        if nulls.is_empty() && rows.iter().copied().max().is_none_or(is_row) {
            return false;
        }
        let mut flags = vec![[0]; rows.len().next_multiple_of(64)];
        if !nulls.is_empty() {
            nulls.gather(rows, &mut flags);
        }
        flags.iter_mut().zip(rows).for_each(|([null], &row)| *null |= u8::from(!is_row(row)));
        for (bits, flags) in validity.iter_mut().zip(flags.as_flattened().as_chunks::<64>().0) {
            *bits = !pack_bits(flags);
        }
        validity[..rows.len().div_ceil(64)].iter().any(|&bits| bits != u64::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::asof::NO_ROW;
    use crate::asof::model::validity;
    use crate::host::PlainPool;

    type Value = Option<Vec<u8>>;

    fn append(writer: &mut PayloadWriter, kind: Kind, values: &[Value]) {
        let raw = |value: &Value| match value {
            Some(text) if kind == Kind::Text => bytemuck::bytes_of(&Text::new(text).words()).to_vec(),
            Some(bytes) => bytes.clone(),
            // As a text, this is long and points nowhere.
            None => vec![0xEE; kind.bytes()],
        };
        let (bytes, mask): (Vec<u8>, _) =
            (values.iter().flat_map(raw).collect(), validity(values.iter().map(Option::is_some)));
        // SAFETY: the valid texts point into `values`.
        writer.append(values.len(), &[unsafe { Column::new(kind, &bytes, Some(&mask)) }]).unwrap();
    }

    fn gather(payload: &Payload, kind: Kind, rows: &[u32]) -> Vec<Value> {
        let (mut bytes, mut mask) = (vec![0; rows.len() * kind.bytes()], vec![0; rows.len().div_ceil(64)]);
        let has_null = payload.gather(0, rows, &mut bytes, &mut mask);
        let value = |(row, raw): (usize, &[u8])| {
            (!has_null || mask[row / 64] >> (row % 64) & 1 == 1).then(|| match kind {
                // SAFETY: a valid text points into the payload.
                Kind::Text => unsafe { Text::from_words(bytemuck::pod_read_unaligned(raw)).bytes().to_vec() },
                _ => raw.to_vec(),
            })
        };
        bytes.chunks(kind.bytes()).enumerate().map(value).collect()
    }

    #[test]
    fn any_row_reads_back() {
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let kind = [Kind::Text, Kind::I128, Kind::F64, Kind::I32, Kind::U16, Kind::I8][seed as usize % 6];
            let (mut writers, mut written) = (Vec::new(), Vec::new());
            for number in 0..random.usize(1..4) {
                let (mut writer, mut values) = (PayloadWriter::new(&PlainPool::unlimited(), &[kind]), Vec::new());
                // The first of the widest kinds go on into a second page.
                for _ in 0..if seed < 2 && number == 0 { 70 } else { random.usize(..4) } {
                    let nulls = random.u8(..3) == 0;
                    let value = |_| {
                        let mut bytes = vec![0; if kind == Kind::Text { random.usize(..30) } else { kind.bytes() }];
                        random.fill(&mut bytes);
                        (!nulls || random.bool()).then_some(bytes)
                    };
                    let batch: Vec<Value> = (0..2000).map(value).collect();
                    append(&mut writer, kind, &batch);
                    values.extend(batch);
                }
                writers.push(writer);
                written.push(values);
            }

            let payload = Payload::new(writers).unwrap();
            let mut all: Vec<(u32, Value)> = payload.ranges().iter().cloned().flatten().zip(written.concat()).collect();
            all.push((NO_ROW, None));
            if seed % 4 > 1 {
                random.shuffle(&mut all);
            }
            for batch in all.chunks(1500) {
                let (rows, values): (Vec<u32>, Vec<Value>) = batch.iter().cloned().unzip();
                assert_eq!(gather(&payload, kind, &rows), values, "seed {seed}");
            }
        }
    }
}
