//! The search for the nearest right row that passes an extra predicate, which only the host can evaluate.
//!
//! The walk proposes pairs, nearest first; the host says which are within its *bounds* (conditions that, once they fail,
//! fail for every row further away) and which of those pass the rest; and so on until no left row is open.

use std::ops::Range;

use super::{OUT_OF_BOUNDS, Searcher};
use crate::column::BATCH_ROWS;
use crate::error::Result;
use crate::ordered::{Index, Points, Time};
use crate::rows::NO_ROW;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    OutOfBounds,
    Fails,
    Passes,
}

/// A left row that has no answer yet.
struct Open {
    left: u32,
    /// The places not yet proposed.
    rest: Range<u32>,
    proposed: usize,
}

#[derive(Default)]
pub struct Walk {
    open: Vec<Open>,
    left: Vec<u32>,
    right: Vec<u32>,
}

impl Walk {
    /// The answer for each left row: a right row, or a number that is no row. `judge` gets the left and the right rows
    /// of at most a batch of pairs.
    pub fn run<T: Time>(
        &mut self,
        searcher: &mut Searcher,
        index: &Index<T>,
        points: &Points<T>,
        mut judge: impl FnMut(&[u32], &[u32]) -> Result<Vec<Verdict>>,
    ) -> Result<Vec<u32>> {
        let rows = searcher.eligible(index, points).zip(0..).filter(|(rest, _)| !rest.is_empty());
        self.open.clear();
        self.open.extend(rows.map(|(rest, left)| Open { left, rest, proposed: 0 }));
        let mut found = vec![NO_ROW; points.times().len()];
        // The pairs that one left row gets in a round. It doubles, so at most half of them are wasted.
        let mut stride = 1;
        while !self.open.is_empty() {
            stride = stride.min(BATCH_ROWS / self.open.len()).max(1);
            self.propose(index.rows(), searcher.comparison.forward, stride);
            let verdicts = judge(&self.left, &self.right)?;
            self.settle(&verdicts, &mut found);
            stride *= 2;
        }
        Ok(found)
    }

    fn propose(&mut self, rows: &[u32], forward: bool, stride: usize) {
        self.left.clear();
        self.right.clear();
        for open in &mut self.open {
            open.proposed = open.rest.len().min(stride);
            for _ in 0..open.proposed {
                let place = if forward { open.rest.next() } else { open.rest.next_back() };
                self.left.push(open.left);
                self.right.push(rows[place.expect("no more are taken than are left") as usize]);
            }
        }
    }

    fn settle(&mut self, verdicts: &[Verdict], found: &mut [u32]) {
        let mut next = 0;
        self.open.retain(|open| {
            let decisive = (next..next + open.proposed).find(|&pair| verdicts[pair] != Verdict::Fails);
            next += open.proposed;
            if let Some(pair) = decisive {
                found[open.left as usize] =
                    if verdicts[pair] == Verdict::Passes { self.right[pair] } else { OUT_OF_BOUNDS };
            }
            decisive.is_none() && !open.rest.is_empty()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::asof::model::{Chunk, Indexed, for_cases};
    use crate::host::PlainPool;

    #[test]
    fn it_ends_at_the_nearest_row_that_passes() {
        for_cases(200, |mut case| {
            let indexed = Indexed::<u64>::of_right(&mut case);
            let batches = case.batches(case.left.len());
            let (age, rarity) = ([1, 30, u64::MAX][case.random.usize(..3)], [1, 3, 200][case.random.usize(..3)]);
            let verdict = |left: usize, right: usize| match case.left[left].time.zip(case.right[right].time) {
                Some((l, r)) if l.abs_diff(r) > age => Verdict::OutOfBounds,
                _ if (left * 31 + right * 17).is_multiple_of(rarity) => Verdict::Passes,
                _ => Verdict::Fails,
            };

            let mut searcher = Searcher::new(&PlainPool::unlimited(), &indexed.index, case.comparison).unwrap();
            let (mut walk, mut answers) = (Walk::default(), Vec::new());
            for rows in batches {
                let judge = |left: &[u32], right: &[u32]| {
                    let pairs = left.iter().zip(right);
                    Ok(pairs.map(|(&l, &r)| verdict(rows[l as usize], indexed.number_of(r).unwrap())).collect())
                };
                let chunk = Chunk::new(&case.left, &rows);
                let found = walk.run(&mut searcher, &indexed.index, &chunk.points(&case.format), judge).unwrap();
                answers.extend(found.into_iter().map(|found| indexed.number_of(found)));
            }
            assert_eq!(answers, case.answers(|left, right| verdict(left, right) == Verdict::Passes));
        });
    }
}
