//! An append-only run of bytes that the host may move to disk, block by block.

use super::{Block, Buffer, SharedPool};
use crate::error::Result;

pub struct Tape {
    pool: SharedPool,
    blocks: Vec<Box<dyn Block>>,
    /// What follows the last full block.
    tail: Buffer<u8>,
}

impl Tape {
    pub fn new(pool: &SharedPool) -> Self {
        Self { pool: pool.clone(), blocks: Vec::new(), tail: Buffer::new(pool) }
    }

    /// The offset at which the next bytes will lie.
    pub fn position(&self) -> usize {
        self.blocks.len() * self.pool.block_size() + self.tail.len()
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        let block_size = self.pool.block_size();
        while !bytes.is_empty() {
            let (piece, rest) = bytes.split_at(bytes.len().min(block_size - self.tail.len()));
            if piece.len() == block_size {
                self.blocks.push(self.pool.store(piece)?);
            } else {
                self.tail.extend_from_slice(piece)?;
                if self.tail.len() == block_size {
                    self.blocks.push(self.pool.store(&self.tail)?);
                    self.tail.clear();
                }
            }
            bytes = rest;
        }
        Ok(())
    }

    pub fn read(&self, mut offset: usize, mut into: &mut [u8]) -> Result<()> {
        let block_size = self.pool.block_size();
        while !into.is_empty() {
            let start = offset % block_size;
            let (piece, rest) = into.split_at_mut(into.len().min(block_size - start));
            match self.blocks.get(offset / block_size) {
                Some(block) => block.read(start, piece)?,
                None => piece.copy_from_slice(&self.tail[start..][..piece.len()]),
            }
            offset += piece.len();
            into = rest;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::PlainPool;

    #[test]
    fn any_range_reads_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut tape = Tape::new(&PlainPool::unlimited());
        let mut model = Vec::new();
        for _ in 0..200 {
            let piece: Vec<u8> = (0..rng.usize(..10_000)).map(|_| rng.u8(..)).collect();
            tape.write(&piece).unwrap();
            model.extend(piece);
            assert_eq!(tape.position(), model.len());
            let start = rng.usize(..=model.len());
            let mut read = vec![0; rng.usize(..=(model.len() - start).min(20_000))];
            tape.read(start, &mut read).unwrap();
            assert_eq!(read, model[start..][..read.len()]);
        }
    }
}
