//! Rows of word columns in a [`SpillFile`], by partition.
//!
//! A piece in the file is its columns one after the other, then the bytes of its long texts in the same order.

use std::borrow::Cow;
use std::ops::Range;

use super::limits::Limits;
use crate::column::{BATCH_ROWS, gather};
use crate::error::{Error, Result};
use crate::host::{Buffer, SharedPool};
use crate::keys::Shards;
use crate::rows::SpillFile;
use crate::text::{Arena, Text, long_length};
use crate::words::{Layout, WordColumns};

/// What is spilled can be read back in up to this many shards, one at a time.
pub const PARTITION_BITS: u32 = 8;
pub const PARTITIONS: usize = 1 << PARTITION_BITS;

#[derive(Clone, Copy)]
struct Piece {
    offset: u64,
    rows: usize,
    text_bytes: usize,
}

pub struct Spill {
    pool: SharedPool,
    file: SpillFile,
    layout: Layout,
    /// The pieces of each partition.
    pieces: Vec<Vec<Piece>>,
}

/// The partitions that make up one of `1 << bits` shards.
pub fn partitions_of(shard: usize, bits: u32) -> Range<usize> {
    shard << (PARTITION_BITS - bits)..(shard + 1) << (PARTITION_BITS - bits)
}

pub fn partition_of(hash: u64) -> u8 {
    Shards::of_hash(hash, PARTITION_BITS) as u8
}

impl Spill {
    pub fn new(pool: &SharedPool, layout: Layout) -> Self {
        Self { pool: pool.clone(), file: SpillFile::new(pool), layout, pieces: vec![Vec::new(); PARTITIONS] }
    }

    pub fn rows(&self, partitions: Range<usize>) -> usize {
        self.pieces[partitions].iter().flatten().map(|piece| piece.rows).sum()
    }

    pub fn text_bytes(&self) -> usize {
        self.pieces.iter().flatten().map(|piece| piece.text_bytes).sum()
    }

    pub fn bytes(&self) -> usize {
        usize::try_from(self.file.position()).unwrap_or(usize::MAX)
    }

    /// Writes the rows with the numbers `ids`, each to its partition. `fetch` gives the columns of some of them.
    pub fn write<'a>(
        &mut self,
        ids: impl Iterator<Item = u32>,
        partitions: &[u8],
        mut fetch: impl FnMut(&[u32]) -> Result<WordColumns<'a>>,
    ) -> Result<()> {
        let mut ends = [0; PARTITIONS];
        partitions.iter().for_each(|&partition| ends[usize::from(partition)] += 1);
        let mut total = 0;
        ends.iter_mut().for_each(|end| (*end, total) = (total, total + *end));
        let mut buffer = Buffer::zeroed(&self.pool, total)?;
        let sorted = &mut *buffer;
        for (id, &partition) in ids.zip(partitions) {
            sorted[ends[usize::from(partition)]] = id;
            ends[usize::from(partition)] += 1;
        }
        let mut start = 0;
        for (partition, end) in ends.into_iter().enumerate() {
            for ids in sorted[start..end].chunks(BATCH_ROWS) {
                self.write_piece(partition, &fetch(ids)?)?;
            }
            start = end;
        }
        Ok(())
    }

    pub fn write_piece(&mut self, partition: usize, columns: &WordColumns) -> Result<()> {
        assert_eq!(*columns.layout(), self.layout);
        let offset = self.file.position();
        columns.iter().try_for_each(|words| self.file.write(bytemuck::cast_slice(words)))?;
        let texts_offset = self.file.position();
        for &column in self.layout.texts() {
            columns
                .texts(column)
                .filter(|text| !text.is_inline())
                .try_for_each(|text| self.file.write(text.bytes()))?;
        }
        self.pieces[partition].push(Piece {
            offset,
            rows: columns.rows,
            text_bytes: (self.file.position() - texts_offset) as usize,
        });
        Ok(())
    }

    /// Calls `visit` with each piece.
    pub fn read(&self, partitions: Range<usize>, mut visit: impl FnMut(WordColumns) -> Result<()>) -> Result<()> {
        for piece in self.pieces[partitions].iter().flatten() {
            let word_count = piece.rows * self.layout.words();
            let mut buffer = Buffer::<u64>::zeroed(&self.pool, word_count + piece.text_bytes.div_ceil(8))?;
            self.file
                .read(piece.offset, &mut bytemuck::cast_slice_mut(&mut buffer)[..8 * word_count + piece.text_bytes])?;
            let (words, bytes) = buffer.split_at_mut(word_count);
            let mut bytes: &[u8] = bytemuck::cast_slice(bytes);
            for head in self.layout.texts().iter().flat_map(|&column| column * piece.rows..(column + 1) * piece.rows) {
                if let Some(length) = long_length(words[head]) {
                    let own = bytes.split_off(..length).expect("the piece has its texts");
                    words[head + piece.rows] = Text::new(own).words()[1];
                }
            }
            let columns = words.chunks(piece.rows).map(Cow::Borrowed).collect();
            // SAFETY: every long text now points into `buffer`.
            visit(unsafe { WordColumns::from_raw(piece.rows, self.layout.clone(), columns) })?;
        }
        Ok(())
    }
}

/// Collects batches until there are enough rows to write pieces of a useful size.
pub struct SpillWriter {
    spill: Spill,
    columns: Vec<Buffer<u64>>,
    partitions: Buffer<u8>,
    arena: Arena,
    limit: usize,
}

impl SpillWriter {
    /// It holds at most about `limit` bytes.
    pub fn new(spill: Spill, limit: usize) -> Self {
        let columns = (0..spill.layout.words()).map(|_| Buffer::new(&spill.pool)).collect();
        Self { columns, partitions: Buffer::new(&spill.pool), arena: Arena::new(&spill.pool), spill, limit }
    }

    pub fn push(&mut self, columns: &WordColumns, hashes: &[u64], limits: &Limits) -> Result<()> {
        assert!(*columns.layout() == self.spill.layout && columns.rows == hashes.len());
        let start = self.partitions.len();
        if self.columns.iter().any(|buffer| buffer.len() != start) {
            // Another thread's batch was left half written, which has failed the query already.
            return Err(Error::OutOfMemory("there is no room for the rows that wait to be spilled".into()));
        }
        self.columns.iter_mut().zip(columns.iter()).try_for_each(|(buffer, words)| buffer.extend_from_slice(words))?;
        for &column in self.spill.layout.texts() {
            for (text, tail) in columns.texts(column).zip(&mut self.columns[column + 1][start..]) {
                *tail = self.arena.keep(text)?.words()[1];
            }
        }
        self.partitions.grow(hashes.len())?.iter_mut().zip(hashes).for_each(|(into, &hash)| *into = partition_of(hash));
        // A buffer doubles, and is then rounded up to a huge page.
        let bytes = 4 * self.partitions.len() * (8 * self.columns.len() + 5) + self.arena.bytes();
        if bytes >= self.limit {
            self.flush()?;
            self.limit = self.limit.max(limits.forced_limit(self.spill.bytes()));
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let layout = self.spill.layout.clone();
        let fetch = |rows: &[u32]| {
            let columns = self.columns.iter().map(|words| gather(words, rows).into()).collect();
            // SAFETY: `push` counts a row only once its texts are in the arena.
            Ok(unsafe { WordColumns::from_raw(rows.len(), layout.clone(), columns) })
        };
        self.spill.write(0.., &self.partitions, fetch)?;
        self.columns.iter_mut().for_each(Buffer::clear);
        self.partitions.clear();
        self.arena = Arena::new(&self.spill.pool);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Spill> {
        self.flush()?;
        Ok(self.spill)
    }
}
