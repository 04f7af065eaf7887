//! Open addressing with linear probing. A key lies in the row that holds its state, so a look-up is one cache miss.

use super::compare::{Batch, BatchJob};
use super::prefetch;
use crate::error::Result;
use crate::text::Arena;

/// How many keys ahead a row is prefetched: enough to cover a miss to memory at a few nanoseconds a key.
pub(super) const LOOKAHEAD: usize = 32;

/// Where a hashed table's rows lie.
#[derive(Clone, Copy)]
pub(super) struct Buckets {
    /// There are `1 << bits` of them.
    pub bits: u32,
    /// Leading hash bits that are the same for all keys of this table, because they chose it among shards.
    pub skip: u32,
    pub stride: usize,
    pub key_start: usize,
}

impl Buckets {
    #[inline]
    pub fn home(self, hash: u64) -> usize {
        (hash << self.skip >> (64 - self.bits)) as usize
    }

    /// The slot that holds the key, or the empty one where it belongs.
    #[inline(always)]
    pub fn probe(self, rows: &[u64], hash: u64, matches: impl Fn(&[u64]) -> bool) -> usize {
        let mut slot = self.home(hash);
        loop {
            let row = &rows[slot * self.stride..][..self.stride];
            if row[0] == 0 || matches(&row[self.key_start..]) {
                return slot;
            }
            slot = (slot + 1) & ((1 << self.bits) - 1);
        }
    }

    #[inline(always)]
    pub fn prefetch(self, rows: &[u64], hash: u64) {
        let row = rows.as_ptr().wrapping_add(self.home(hash) * self.stride);
        prefetch(row);
        prefetch(row.wrapping_add(self.stride - 1));
    }

    /// Once a key's row has been prefetched, asks for what comparing it will read: the bytes of a long text.
    #[inline(always)]
    pub fn prefetch_beyond(self, rows: &[u64], hash: u64, batch: impl Batch, index: usize) {
        if batch.reads_beyond(index) {
            let slot = self.probe(rows, hash, |stored| stored.last() == Some(&hash));
            batch.prefetch_beyond(&rows[slot * self.stride..][self.key_start..self.stride]);
        }
    }

    /// Finds or adds each key, and adds its weight to the row's first word. Returns the slots and how many are new.
    #[inline(never)]
    pub fn upsert(
        self,
        rows: &mut [u64],
        arena: &mut Arena,
        batch: impl Batch,
        hashes: &[u64],
        weight: impl Fn(usize) -> u64,
    ) -> Result<(Vec<u32>, usize)> {
        let mut slots = vec![0; hashes.len()];
        let mut added = 0;
        hashes.iter().take(LOOKAHEAD).for_each(|&hash| self.prefetch(rows, hash));
        for (index, (&hash, found)) in hashes.iter().zip(&mut slots).enumerate() {
            if let Some(&ahead) = hashes.get(index + LOOKAHEAD) {
                self.prefetch(rows, ahead);
                self.prefetch_beyond(rows, hashes[index + LOOKAHEAD / 2], batch, index + LOOKAHEAD / 2);
            }
            let slot = self.probe(rows, hash, |stored| batch.matches(index, stored));
            let row = &mut rows[slot * self.stride..][..self.stride];
            if row[0] == 0 {
                batch.store(index, &mut row[self.key_start..], arena)?;
                added += 1;
            }
            row[0] = row[0].saturating_add(weight(index));
            *found = slot as u32;
        }
        Ok((slots, added))
    }
}

pub(super) struct Upsert<'a, W> {
    pub buckets: Buckets,
    pub rows: &'a mut [u64],
    pub arena: &'a mut Arena,
    pub hashes: &'a [u64],
    pub weight: W,
}

impl<W: Fn(usize) -> u64> BatchJob for Upsert<'_, W> {
    type Output = Result<(Vec<u32>, usize)>;

    fn run(self, batch: impl Batch) -> Self::Output {
        self.buckets.upsert(self.rows, self.arena, batch, self.hashes, self.weight)
    }
}

pub(super) struct Find<'a, T> {
    pub hashes: &'a [u64],
    /// The table that a hash belongs to.
    pub table: T,
}

impl<'a, T: Fn(u64) -> (Buckets, &'a [u64])> BatchJob for Find<'a, T> {
    type Output = Vec<u32>;

    fn run(self, batch: impl Batch) -> Vec<u32> {
        let prefetch = |&hash: &u64| {
            let (buckets, rows) = (self.table)(hash);
            buckets.prefetch(rows, hash);
        };
        self.hashes.iter().take(LOOKAHEAD).for_each(prefetch);
        let find = |(index, &hash): (usize, &u64)| {
            if let Some(ahead) = self.hashes.get(index + LOOKAHEAD) {
                prefetch(ahead);
                let near = self.hashes[index + LOOKAHEAD / 2];
                let (buckets, rows) = (self.table)(near);
                buckets.prefetch_beyond(rows, near, batch, index + LOOKAHEAD / 2);
            }
            let (buckets, rows) = (self.table)(hash);
            buckets.probe(rows, hash, |stored| batch.matches(index, stored)) as u32
        };
        self.hashes.iter().enumerate().map(find).collect()
    }
}
