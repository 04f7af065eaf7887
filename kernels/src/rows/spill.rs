//! An append-only run of bytes that the host may move to disk, block by block. All operators spill to these.

use std::ops::Range;
use std::sync::Arc;

use crate::error::Result;
use crate::host::{Block, Buffer, SharedPool};

/// A last block that would be emptier than one part in this many stays in memory, so a small input takes no block.
const KEPT_TAIL_DIVISOR: usize = 16;

pub struct SpillFile {
    pool: SharedPool,
    block_size: usize,
    blocks: Vec<Arc<dyn Block>>,
    /// What follows the last full block.
    tail: Buffer<u8>,
}

impl SpillFile {
    pub fn new(pool: &SharedPool) -> Self {
        Self { pool: pool.clone(), block_size: pool.block_size(), blocks: Vec::new(), tail: Buffer::new(pool) }
    }

    /// The offset at which the next bytes will lie. A file can be larger than the address space.
    pub fn position(&self) -> u64 {
        self.blocks.len() as u64 * self.block_size as u64 + self.tail.len() as u64
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let (piece, rest) = bytes.split_at(bytes.len().min(self.block_size - self.tail.len()));
            if piece.len() == self.block_size {
                self.blocks.push(self.pool.store(piece)?.into());
            } else {
                if self.tail.capacity() < self.block_size && 2 * (self.tail.len() + piece.len()) > self.block_size {
                    // Doubling once more would overshoot the block.
                    let mut whole = Buffer::with_capacity(&self.pool, self.block_size)?;
                    whole.extend_from_slice(&self.tail)?;
                    self.tail = whole;
                }
                self.tail.extend_from_slice(piece)?;
                if self.tail.len() == self.block_size {
                    self.blocks.push(self.pool.store(&self.tail)?.into());
                    self.tail.clear();
                }
            }
            bytes = rest;
        }
        Ok(())
    }

    pub fn read(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        read_blocks(self.block_size, offset, into, |block| self.blocks.get(block).map_or(&self.tail, |block| &**block))
    }

    /// Ends the writing, and gives up the memory that it needed.
    pub fn seal(mut self) -> Result<SealedFile> {
        self.blocks.push(if self.tail.len() < self.block_size / KEPT_TAIL_DIVISOR {
            let mut kept = Buffer::new(&self.pool);
            kept.extend_from_slice(&self.tail)?;
            Arc::new(kept)
        } else {
            self.pool.store(&self.tail)?.into()
        });
        Ok(SealedFile { block_size: self.block_size, blocks: self.blocks })
    }
}

pub struct SealedFile {
    block_size: usize,
    blocks: Vec<Arc<dyn Block>>,
}

impl SealedFile {
    /// `bytes` are few enough to be read at once.
    pub fn span(&self, bytes: Range<u64>) -> Span {
        if bytes.is_empty() {
            return Span::default();
        }
        let size = self.block_size as u64;
        let blocks = self.blocks[(bytes.start / size) as usize..bytes.end.div_ceil(size) as usize].to_vec();
        Span {
            block_size: self.block_size,
            blocks,
            start: bytes.start % size,
            bytes: (bytes.end - bytes.start) as usize,
        }
    }
}

/// Some bytes of a file. A block is freed with its last span, so temporary space shrinks as spans are used up.
#[derive(Clone, Default)]
pub struct Span {
    block_size: usize,
    blocks: Vec<Arc<dyn Block>>,
    start: u64,
    bytes: usize,
}

impl Span {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Fills the first [`bytes`](Self::bytes) of `into`.
    pub fn read(&self, into: &mut [u8]) -> Result<()> {
        read_blocks(self.block_size, self.start, &mut into[..self.bytes], |block| &*self.blocks[block])
    }
}

fn read_blocks<'a>(
    block_size: usize,
    mut offset: u64,
    mut into: &mut [u8],
    block: impl Fn(usize) -> &'a dyn Block,
) -> Result<()> {
    while !into.is_empty() {
        let start = (offset % block_size as u64) as usize;
        let (piece, rest) = into.split_at_mut(into.len().min(block_size - start));
        block((offset / block_size as u64) as usize).read(start, piece)?;
        offset += piece.len() as u64;
        into = rest;
    }
    Ok(())
}

impl Block for Buffer<u8> {
    fn read(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        into.copy_from_slice(&self[offset..][..into.len()]);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::PlainPool;

    #[test]
    fn any_range_reads_back_before_and_after_sealing() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut file, mut model, mut ranges) = (SpillFile::new(&PlainPool::unlimited()), Vec::new(), Vec::new());
            for _ in 0..random.usize(..20) {
                let piece: Vec<u8> = (0..random.usize(..10_000)).map(|_| random.u8(..)).collect();
                file.write(&piece).unwrap();
                model.extend(piece);
                assert_eq!(file.position(), model.len() as u64);
                let start = random.usize(..=model.len());
                let mut read = vec![0; random.usize(..=model.len() - start)];
                file.read(start as u64, &mut read).unwrap();
                assert_eq!(read, model[start..][..read.len()]);
                ranges.extend([start..start + read.len(), start..model.len()]);
            }
            let file = file.seal().unwrap();
            for range in ranges {
                let mut read = vec![0; range.len()];
                file.span(range.start as u64..range.end as u64).read(&mut read).unwrap();
                assert_eq!(read, model[range]);
            }
        }
    }
}
