//! Rows of word columns on a [`Tape`], by partition.
//!
//! A piece on the tape is its columns one after the other, then the bytes of its long texts in the same order.

use std::borrow::Cow;
use std::ops::Range;

use super::BATCH_ROWS;
use super::budget::Budget;
use crate::column::{Words, gather};
use crate::error::Result;
use crate::host::{Buffer, SharedPool, Tape};
use crate::keys::Shards;
use crate::text::{Arena, Text};

/// What is spilled can be read back in up to this many shards, one at a time.
pub const PARTITION_BITS: u32 = 8;
const PARTITIONS: usize = 1 << PARTITION_BITS;

#[derive(Clone, Copy)]
struct Piece {
    offset: usize,
    rows: usize,
    text_bytes: usize,
}

pub struct Spill {
    pool: SharedPool,
    tape: Tape,
    columns: usize,
    /// The first column of each text.
    texts: Vec<usize>,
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
    pub fn new(pool: &SharedPool, columns: usize, texts: Vec<usize>) -> Self {
        Self { pool: pool.clone(), tape: Tape::new(pool), columns, texts, pieces: vec![Vec::new(); PARTITIONS] }
    }

    pub fn rows(&self, partitions: Range<usize>) -> usize {
        self.pieces[partitions].iter().flatten().map(|piece| piece.rows).sum()
    }

    pub fn text_bytes(&self) -> usize {
        self.pieces.iter().flatten().map(|piece| piece.text_bytes).sum()
    }

    pub fn bytes(&self) -> usize {
        self.tape.position()
    }

    /// Writes the rows with the numbers `ids`, each to its partition. `fetch` gives the columns of some of them.
    pub fn write<'a>(
        &mut self,
        ids: impl Iterator<Item = u32>,
        partitions: &[u8],
        mut fetch: impl FnMut(&[u32]) -> Result<Vec<Words<'a>>>,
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
                self.write_piece(partition, ids.len(), &fetch(ids)?)?;
            }
            start = end;
        }
        Ok(())
    }

    fn write_piece(&mut self, partition: usize, rows: usize, columns: &[Words]) -> Result<()> {
        let offset = self.tape.position();
        columns.iter().try_for_each(|words| self.tape.write(bytemuck::cast_slice(words)))?;
        let texts_offset = self.tape.position();
        for &column in &self.texts {
            let texts = columns[column]
                .iter()
                .zip(&*columns[column + 1])
                .map(|(&head, &tail)| unsafe { Text::from_words([head, tail]) });
            // SAFETY: words in a batch point into what the batch was made from.
            texts.filter(|text| !text.is_inline()).try_for_each(|text| self.tape.write(text.bytes()))?;
        }
        self.pieces[partition].push(Piece { offset, rows, text_bytes: self.tape.position() - texts_offset });
        Ok(())
    }

    /// Calls `visit` with the row count and the columns of each piece.
    pub fn read(&self, partitions: Range<usize>, mut visit: impl FnMut(usize, Vec<Words>) -> Result<()>) -> Result<()> {
        for piece in self.pieces[partitions].iter().flatten() {
            let word_count = piece.rows * self.columns;
            let mut buffer = Buffer::<u64>::zeroed(&self.pool, word_count + piece.text_bytes.div_ceil(8))?;
            self.tape
                .read(piece.offset, &mut bytemuck::cast_slice_mut(&mut buffer)[..8 * word_count + piece.text_bytes])?;
            let (words, bytes) = buffer.split_at_mut(word_count);
            let mut bytes: &[u8] = bytemuck::cast_slice(bytes);
            for head in self.texts.iter().flat_map(|&column| column * piece.rows..(column + 1) * piece.rows) {
                let text = unsafe { Text::from_words([words[head], 0]) };
                if !text.is_inline() {
                    let own = bytes.split_off(..text.length()).expect("the piece has its texts");
                    words[head + piece.rows] = Text::new(own).words()[1];
                }
            }
            visit(piece.rows, words.chunks(piece.rows).map(Cow::Borrowed).collect())?;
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
        let columns = (0..spill.columns).map(|_| Buffer::new(&spill.pool)).collect();
        Self { columns, partitions: Buffer::new(&spill.pool), arena: Arena::new(&spill.pool), spill, limit }
    }

    pub fn push(&mut self, columns: &[Words], hashes: &[u64], budget: &Budget) -> Result<()> {
        let start = self.partitions.len();
        self.partitions.grow(hashes.len())?.iter_mut().zip(hashes).for_each(|(into, &hash)| *into = partition_of(hash));
        self.columns.iter_mut().zip(columns).try_for_each(|(buffer, words)| buffer.extend_from_slice(words))?;
        for &column in &self.spill.texts {
            for (&head, tail) in columns[column].iter().zip(&mut self.columns[column + 1][start..]) {
                // SAFETY: the text is in a live batch.
                *tail = unsafe { self.arena.keep(Text::from_words([head, *tail])) }?.words()[1];
            }
        }
        // A buffer doubles, and is then rounded up to a huge page.
        let bytes = 4 * self.partitions.len() * (8 * self.columns.len() + 5) + self.arena.bytes();
        if bytes >= self.limit {
            self.flush()?;
            self.limit = self.limit.max(budget.forced_limit(self.spill.bytes()));
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let fetch = |rows: &[u32]| Ok(self.columns.iter().map(|words| gather(words, rows).into()).collect());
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
