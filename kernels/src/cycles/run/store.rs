//! The rows of the inputs, as they came. They lie in blocks that the host moves to disk when it needs the memory.

use std::ops::Range;

use crate::column::{Column, Kind};
use crate::cycles::shape::Input;
use crate::error::Result;
use crate::host::SharedPool;
use crate::keys::KeyColumn;
use crate::rows::{Span, SpillFile, write_columns};

pub struct Batch {
    pub rows: usize,
    pub keys: Span,
    pub payload: Span,
}

/// Writes batches of one input.
pub struct BatchWriter {
    file: SpillFile,
    /// The rows of each, and where its keys and its payload lie.
    written: Vec<(usize, [Range<u64>; 2])>,
}

impl BatchWriter {
    pub fn new(pool: &SharedPool) -> Self {
        Self { file: SpillFile::new(pool), written: Vec::new() }
    }

    pub fn write(&mut self, rows: usize, keys: &[Column], payload: &[Column]) -> Result<()> {
        if rows > 0 {
            self.written.push((rows, [write_columns(&mut self.file, keys)?, write_columns(&mut self.file, payload)?]));
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<Batch>> {
        let file = self.file.seal()?;
        let batch = |(rows, [keys, payload]): (usize, [Range<u64>; 2])| Batch {
            rows,
            keys: file.span(keys),
            payload: file.span(payload),
        };
        Ok(self.written.into_iter().map(batch).collect())
    }
}

pub fn rows_in(batches: &[Batch]) -> usize {
    batches.iter().map(|batch| batch.rows).sum()
}

/// The least and the greatest value of a key that is one integer. The first is the greater if it has no value.
#[derive(Clone, Copy)]
pub struct Extent(pub [i64; 2]);

impl Extent {
    pub const EMPTY: Self = Self([i64::MAX, i64::MIN]);
    /// That of any other key.
    const UNBOUNDED: Self = Self([i64::MIN, i64::MAX]);

    fn of(key: &[KeyColumn], column: &Column) -> Self {
        if !matches!(key, [KeyColumn { kind, nullable: false }] if kind.words() == 1 && !kind.is_float()) {
            return Self::UNBOUNDED;
        }
        let words = column.words(0);
        let of_word = |&word: &u64| Self([word as i64; 2]);
        let extent = match column.validity() {
            None => words.iter().map(of_word).fold(Self::EMPTY, Self::unite),
            Some(_) => {
                let valid = words.iter().enumerate().filter(|(row, _)| column.is_valid(*row));
                valid.map(|(_, word)| of_word(word)).fold(Self::EMPTY, Self::unite)
            }
        };
        // The upper half of the unsigned integers would seem to lie below the lower.
        if column.kind() == Kind::U64 && extent.0[0] < 0 { Self::UNBOUNDED } else { extent }
    }

    pub fn unite(self, other: Self) -> Self {
        Self([self.0[0].min(other.0[0]), self.0[1].max(other.0[1])])
    }

    /// How many integers it holds, saturating.
    pub fn width(self) -> u64 {
        let [low, high] = self.0;
        if low > high { 0 } else { high.abs_diff(low).saturating_add(1) }
    }
}

/// All rows of one input.
pub struct Stored {
    pub batches: Vec<Batch>,
    /// By key.
    pub extents: Vec<Extent>,
}

impl Stored {
    pub fn new(input: &Input) -> Self {
        Self { batches: Vec::new(), extents: vec![Extent::EMPTY; input.keys.len()] }
    }
}

/// One thread's share of one input.
pub struct Sink {
    pub(super) number: usize,
    input: Input,
    writer: BatchWriter,
    extents: Vec<Extent>,
}

impl Sink {
    pub(super) fn new(pool: &SharedPool, number: usize, input: &Input) -> Self {
        Self { number, input: input.clone(), writer: BatchWriter::new(pool), extents: Stored::new(input).extents }
    }

    /// Takes the columns of the keys, and then those of the payload.
    pub fn push(&mut self, rows: usize, columns: &[Column]) -> Result<()> {
        let (keys, payload) = columns.split_at(columns.len() - self.input.payload.len());
        for (key, extent) in self.extents.iter_mut().enumerate() {
            *extent = extent.unite(Extent::of(&self.input.keys[key], &keys[self.input.columns_of(key).start]));
        }
        self.writer.write(rows, keys, payload)
    }

    pub(super) fn finish(self) -> Result<Stored> {
        Ok(Stored { batches: self.writer.finish()?, extents: self.extents })
    }
}
