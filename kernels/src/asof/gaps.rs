//! With a small left side, drops the right rows that no left row can choose, as they stream by.
//!
//! The left times cut each key's time line into *gaps*, and of all right rows in a gap only the best can be chosen.
//! A thread keeps as *candidates* the rows that were the best of their gap at the end of their batch, and from time
//! to time weeds out those that have been beaten since. What is left joins as any right side does.

use super::{Comparison, Searcher};
use crate::column::{gather, select};
use crate::error::Result;
use crate::host::{Buffer, SharedPool};
use crate::ordered::{Index, NO_SLOT, Points, Time};
use crate::rows::NO_ROW;

/// Weeding fewer candidates than this would free next to nothing.
const FEWEST_TO_WEED: usize = if cfg!(test) { 1 << 4 } else { 1 << 14 };

pub struct GapFilter<T> {
    /// It searches the left rows, so a gap is named by the place of the left row that is nearest to it.
    searcher: Searcher,
    /// For each gap, the time and the number of its best right row. Rows are numbered from one as they arrive. One more
    /// place takes the rows that are in no gap, which saves a branch.
    best_times: Buffer<T>,
    best_numbers: Buffer<u64>,
    /// The gap and the number of each candidate.
    candidates: Buffer<[u64; 2]>,
    rows_seen: u64,
    /// The number of candidates at which to weed next.
    weed_at: usize,
}

impl<T: Time> GapFilter<T> {
    /// `left` indexes the left side, and `comparison` is that of the join.
    pub fn new(pool: &SharedPool, left: &Index<T>, comparison: Comparison) -> Result<Self> {
        Ok(Self {
            searcher: Searcher::new(pool, left, comparison.mirrored())?,
            best_times: Buffer::zeroed(pool, left.rows().len() + 1)?,
            best_numbers: Buffer::zeroed(pool, left.rows().len() + 1)?,
            candidates: Buffer::new(pool),
            rows_seen: 0,
            weed_at: FEWEST_TO_WEED,
        })
    }

    /// The rows that fall in some gap. With an extra predicate, any of them may be chosen.
    pub fn eligible(&mut self, left: &Index<T>, points: &Points<T>) -> Vec<u32> {
        let gaps = self.searcher.nearest_places(left, points);
        select(0..gaps.len(), |row| gaps[row] != NO_ROW)
    }

    /// The rows that become candidates.
    pub fn admit(&mut self, left: &Index<T>, points: &Points<T>) -> Result<Vec<u32>> {
        let (slots, times, first) = (self.searcher.slots(left, points), points.times(), self.rows_seen + 1);
        self.rows_seen += slots.len() as u64;
        // A left side with few of the keys leaves most rows without a slot, and those are spared the search.
        if 2 * slots.iter().filter(|&&slot| slot != NO_SLOT).count() > slots.len() {
            return self.admit_among(left, &slots, times, |row| first + row as u64);
        }
        let rows = select(0..slots.len(), |row| slots[row] != NO_SLOT);
        let number_of = |index: usize| first + u64::from(rows[index]);
        Ok(gather(&rows, &self.admit_among(left, &gather(&slots, &rows), &gather(times, &rows), number_of)?))
    }

    /// The same for rows with these slots and times, each of which has a number.
    fn admit_among(
        &mut self,
        left: &Index<T>,
        slots: &[u32],
        times: &[T],
        number_of: impl Fn(usize) -> u64,
    ) -> Result<Vec<u32>> {
        let gaps = self.searcher.nearest_places_of(left, slots, times);
        let (best_times, best_numbers) = (&mut *self.best_times, &mut *self.best_numbers);
        let (no_gap, earliest_wins) = (best_numbers.len() - 1, !self.searcher.comparison.forward);
        let place = |gap: u32| no_gap.min(gap as usize);
        for (row, (&gap, &time)) in gaps.iter().zip(times).enumerate() {
            let (best_time, best) = (&mut best_times[place(gap)], &mut best_numbers[place(gap)]);
            if *best == 0 || (time < *best_time) == earliest_wins {
                (*best_time, *best) = (time, number_of(row));
            }
        }
        best_numbers[no_gap] = 0;

        let admitted = select(0..gaps.len(), |row| best_numbers[place(gaps[row])] == number_of(row));
        for (candidate, &row) in self.candidates.grow(admitted.len())?.iter_mut().zip(&admitted) {
            *candidate = [gaps[row as usize].into(), number_of(row as usize)];
        }
        Ok(admitted)
    }

    pub fn needs_weeding(&self) -> bool {
        self.candidates.len() >= self.weed_at
    }

    /// Which of the `count` candidates from `first` are still the best of their gap, counted from `first`.
    pub fn survivors(&self, first: usize, count: usize) -> Vec<u32> {
        let (candidates, best_numbers) = (&self.candidates[first..], &*self.best_numbers);
        select(0..count, |index| best_numbers[candidates[index][0] as usize] == candidates[index][1])
    }

    /// Returns the [`survivors`](Self::survivors) of these candidates, and forgets the others among them.
    pub fn weed_some(&mut self, first: usize, count: usize) -> Vec<u32> {
        let (survivors, length) = (self.survivors(first, count), self.candidates.len());
        let candidates = &mut self.candidates[first..];
        survivors.iter().enumerate().for_each(|(place, &index)| candidates[place] = candidates[index as usize]);
        candidates.copy_within(count.., survivors.len());
        self.candidates.truncate(length - count + survivors.len());
        survivors
    }

    /// Forgets the candidates that are not survivors.
    pub fn weed(&mut self, pool: &SharedPool) -> Result<()> {
        let best_numbers = &*self.best_numbers;
        let survivors = self.candidates.iter().filter(|&&[gap, number]| best_numbers[gap as usize] == number);
        let mut kept = Buffer::zeroed(pool, survivors.clone().count())?;
        kept.iter_mut().zip(survivors).for_each(|(kept, survivor)| *kept = *survivor);
        self.weed_at = (4 * kept.len()).max(FEWEST_TO_WEED);
        self.candidates = kept;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::asof::model::{Case, Chunk, Indexed, for_cases};
    use crate::host::PlainPool;

    fn index_left(case: &mut Case) -> Index<u64> {
        let batches = case.batches(case.left.len());
        Indexed::new(&mut case.random, &case.format, &case.left, &batches).index
    }

    #[test]
    fn it_keeps_every_answer_and_at_most_a_row_for_each_left_row() {
        for_cases(200, |mut case| {
            let (pool, left) = (PlainPool::unlimited(), index_left(&mut case));
            let (mut filter, mut kept) = (GapFilter::new(&pool, &left, case.comparison).unwrap(), Vec::new());
            for rows in case.batches(case.right.len()) {
                kept.extend(gather(
                    &rows,
                    &filter.admit(&left, &Chunk::new(&case.right, &rows).points(&case.format)).unwrap(),
                ));
                let first = case.random.usize(..=kept.len());
                let some = Vec::from_iter(kept.drain(first..case.random.usize(first..=kept.len())));
                kept.splice(first..first, gather(&some, &filter.weed_some(first, some.len())));
                if filter.needs_weeding() {
                    kept = gather(&kept, &filter.survivors(0, kept.len()));
                    filter.weed(&pool).unwrap();
                }
            }
            let kept = gather(&kept, &filter.survivors(0, kept.len()));
            assert!(kept.len() <= case.left.len());
            assert!(case.answers(|_, _| true).iter().flatten().all(|answer| kept.contains(answer)));
        });
    }

    #[test]
    fn the_eligible_rows_are_those_that_some_left_row_may_take() {
        for_cases(100, |mut case| {
            let left = index_left(&mut case);
            let mut filter = GapFilter::new(&PlainPool::unlimited(), &left, case.comparison).unwrap();
            for rows in case.batches(case.right.len()) {
                let has_taker = |row: usize| case.left.iter().any(|&left| case.eligible(left, case.right[rows[row]]));
                let eligible = filter.eligible(&left, &Chunk::new(&case.right, &rows).points(&case.format));
                assert_eq!(eligible, select(0..rows.len(), has_taker));
            }
        });
    }
}
