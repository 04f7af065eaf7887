//! The search for the nearest right row that passes an extra predicate, which only the host can evaluate.
//!
//! The walk proposes candidates, nearest first; the host says which are within its *bounds* (conditions that, once
//! they fail, fail for every row further away) and which of those pass the rest; and so on until no left row is open.

use std::ops::Range;

use super::{Batch, Index, NO_ROW, OUT_OF_BOUNDS, Prober, Time};

struct Open {
    left: u32,
    /// The places not yet proposed.
    rest: Range<u32>,
    proposed: u32,
}

#[derive(Default)]
pub struct Walk {
    open: Vec<Open>,
    /// The most candidates that one left row gets in the next round. It doubles, so at most half are wasted.
    stride: usize,
}

impl Walk {
    /// Sets all of `found` to [`NO_ROW`].
    pub fn start<T: Time>(&mut self, prober: &mut Prober, index: &Index<T>, batch: &Batch<T>, found: &mut [u32]) {
        let boundaries = prober.search(index, batch);
        let rows = boundaries.eligible(index).zip(0..).filter(|(rest, _)| !rest.is_empty());
        self.open.clear();
        self.open.extend(rows.map(|(rest, left)| Open { left, rest, proposed: 0 }));
        self.stride = 1;
        found.fill(NO_ROW);
    }

    /// Fills in pairs of a left and a right row, and returns how many: zero when the walk is over. There is room for
    /// as many pairs as the batch has rows.
    pub fn propose<T: Time>(&mut self, index: &Index<T>, left: &mut [u32], right: &mut [u32]) -> usize {
        let stride = self.stride.min(left.len() / self.open.len().max(1));
        let (rows, forward, mut count) = (&*index.rows, index.comparison.forward, 0);
        for open in &mut self.open {
            open.proposed = open.rest.len().min(stride) as u32;
            for _ in 0..open.proposed {
                let place = if forward { open.rest.next() } else { open.rest.next_back() };
                (left[count], right[count]) =
                    (open.left, rows[place.expect("no more are taken than are left") as usize]);
                count += 1;
            }
        }
        self.stride = 2 * stride;
        count
    }

    /// `within` and `passed` are numbers of the pairs last proposed, whose right rows were `right`.
    pub fn settle(&mut self, right: &[u32], within: &[u32], passed: &[u32], found: &mut [u32]) {
        let mut verdicts = vec![OUT_OF_BOUNDS; right.len()];
        within.iter().for_each(|&pair| verdicts[pair as usize] = NO_ROW);
        passed.iter().for_each(|&pair| verdicts[pair as usize] = right[pair as usize]);
        let mut verdicts = &verdicts[..];
        self.open.retain(|open| {
            let ours = verdicts.split_off(..open.proposed as usize).expect("a verdict for every pair");
            let verdict = ours.iter().copied().find(|&verdict| verdict != NO_ROW);
            found[open.left as usize] = verdict.unwrap_or(NO_ROW);
            verdict.is_none() && !open.rest.is_empty()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::asof::model::{Chunk, Indexed, for_cases};
    use crate::column::select;
    use crate::host::PlainPool;

    #[test]
    fn it_ends_at_the_nearest_row_that_passes() {
        for_cases(200, |mut case| {
            let indexed = Indexed::<u64>::of_right(&mut case);
            let batches = case.batches(case.left.len());
            let (age, rarity) = ([1, 30, u64::MAX][case.random.usize(..3)], [1, 3, 200][case.random.usize(..3)]);
            let is_within = |left: usize, right: usize| {
                case.left[left].time.zip(case.right[right].time).is_some_and(|(l, r)| l.abs_diff(r) <= age)
            };
            let passes = |left, right| is_within(left, right) && (left * 31 + right * 17) % rarity == 0;

            let mut prober = Prober::new(&PlainPool::unlimited(), &indexed.index).unwrap();
            let (mut walk, mut answers) = (Walk::default(), Vec::new());
            for rows in batches {
                let [mut found, mut left, mut right] = [rows.len(), 2048, 2048].map(|len| vec![0; len]);
                walk.start(&mut prober, &indexed.index, &Chunk::new(&case.left, &rows).batch(&case.rule), &mut found);
                while let count @ 1.. = walk.propose(&indexed.index, &mut left, &mut right) {
                    let pairs = |test: &dyn Fn(usize, usize) -> bool| {
                        select(0..count, |pair| {
                            test(rows[left[pair] as usize], indexed.number_of(right[pair]).unwrap())
                        })
                    };
                    walk.settle(&right[..count], &pairs(&is_within), &pairs(&passes), &mut found);
                }
                answers.extend(found.into_iter().map(|found| indexed.number_of(found)));
            }
            assert_eq!(answers, case.answers(passes));
        });
    }
}
