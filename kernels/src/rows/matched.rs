//! Which stored rows have found a partner, for the outer side of a join.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::is_row;
use crate::error::Result;
use crate::host::{Reservation, SharedPool};

pub struct MatchedFlags {
    bits: Vec<AtomicU64>,
    _reservation: Reservation,
}

impl MatchedFlags {
    pub fn new(pool: &SharedPool, rows: usize) -> Result<Self> {
        let words = rows.div_ceil(64);
        let reservation = Reservation::new(pool, 8 * words)?;
        Ok(Self { bits: (0..words).map(|_| AtomicU64::new(0)).collect(), _reservation: reservation })
    }

    fn is_marked(&self, row: u32) -> bool {
        self.bits[row as usize / 64].load(Relaxed) >> (row % 64) & 1 == 1
    }

    pub fn mark(&self, found: &[u32]) {
        // Neighbours share a word, and a locked write costs as much as the search did.
        for rows in found.chunk_by(|a, b| a / 64 == b / 64).filter(|rows| is_row(rows[0])) {
            let (word, bits) =
                (&self.bits[rows[0] as usize / 64], rows.iter().fold(0, |bits, row| bits | 1 << (row % 64)));
            if word.load(Relaxed) & bits != bits {
                word.fetch_or(bits, Relaxed);
            }
        }
    }

    /// Those of `rows` that were never marked.
    pub fn unmarked(&self, rows: Range<u32>) -> Vec<u32> {
        rows.filter(|&row| !self.is_marked(row)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::PlainPool;
    use crate::rows::NO_ROW;

    #[test]
    fn the_unmarked_rows_are_those_never_found() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let rows = random.u32(1..500);
            let mut found: Vec<u32> = (0..random.usize(..600)).map(|_| random.u32(..rows)).collect();
            found[..].chunks_mut(random.usize(1..300)).for_each(<[u32]>::sort_unstable);
            found.iter_mut().step_by(7).for_each(|row| *row = [NO_ROW, NO_ROW - 1][random.usize(..2)]);
            let flags = MatchedFlags::new(&PlainPool::unlimited(), rows as usize).unwrap();
            found.chunks(50).for_each(|found| flags.mark(found));

            let range = random.u32(..rows)..rows;
            let listed = flags.unmarked(range.clone());
            assert!(range.filter(|row| !found.contains(row)).eq(listed), "seed {seed}");
        }
    }
}
