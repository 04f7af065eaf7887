//! One thread's search of an index, a batch of left rows at a time.

use std::ops::Range;

use super::log::Slots;
use super::search::{LANES, WINDOW, adjacent, bisect};
use super::{Batch, Index, NO_ROW, Time};
use crate::error::Result;
use crate::keys::prefetch;
use crate::memory::{Buffer, SharedPool};

/// Runs that average fewer rows than this are bisected in less time than it takes to fetch a cursor.
const SHORT_RUN: usize = 32;
/// A boundary further than this from its cursor is *far*: galloping there costs more than a bisection among others.
const NEAR: u32 = 64;

pub struct Prober {
    /// For each slot, its last boundary as an offset into its run. Empty if the runs are short.
    cursors: Buffer<u32>,
    /// Most boundaries of the last batch were far.
    scattered: bool,
}

/// Where the rows of a batch cut their runs.
pub(super) struct Boundaries {
    slots: Vec<u32>,
    places: Vec<u32>,
}

impl Prober {
    pub fn new<T: Time>(pool: &SharedPool, index: &Index<T>) -> Result<Self> {
        let has_cursors = index.usable_rows() >= SHORT_RUN * index.runs();
        Ok(Self { cursors: Buffer::zeroed(pool, if has_cursors { index.starts.len() } else { 0 })?, scattered: false })
    }

    /// The nearest right row of each left row, or [`NO_ROW`].
    pub fn nearest<T: Time>(&mut self, index: &Index<T>, batch: &Batch<T>, found: &mut [u32]) {
        self.search(index, batch).nearest_places(index, found);
        let rows = &*index.rows;
        found.iter_mut().for_each(|found| *found = rows.get(*found as usize).copied().unwrap_or(NO_ROW));
    }

    pub(super) fn search<T: Time>(&mut self, index: &Index<T>, batch: &Batch<T>) -> Boundaries {
        let slots = index.directory.find(batch);
        let mut places = vec![0; slots.len()];
        if index.comparison.ties_precede() {
            self.search_as::<T, true>(index, &slots, &batch.times, &mut places);
        } else {
            self.search_as::<T, false>(index, &slots, &batch.times, &mut places);
        }
        Boundaries { slots, places }
    }

    fn search_as<T: Time, const TIES: bool>(
        &mut self,
        index: &Index<T>,
        slots: &[u32],
        times: &[T],
        places: &mut [u32],
    ) {
        let (runs, cursors) = (Runs { starts: &index.starts, times: &index.times }, &mut *self.cursors);
        let far = if cursors.is_empty() || self.scattered {
            runs.bisect::<TIES>(slots, times, places);
            runs.move_cursors(cursors, slots, places)
        } else if let Slots::Same(slot) = Slots::of(slots) {
            runs.follow_one::<TIES>(&mut cursors[slot as usize], slot, times, places)
        } else {
            runs.follow::<TIES>(cursors, slots, times, places)
        };
        self.scattered = 2 * far > slots.len();
    }
}

impl Boundaries {
    /// For each row, the places of all right rows that satisfy the inequality.
    pub fn eligible<'a, T: Time>(&'a self, index: &'a Index<T>) -> impl Iterator<Item = Range<u32>> + 'a {
        let (starts, forward) = (&*index.starts, index.comparison.forward);
        let eligible = move |(&slot, &place): (&u32, &u32)| {
            if forward { place..starts[slot as usize + 1] } else { starts[slot as usize]..place }
        };
        self.slots.iter().zip(&self.places).map(eligible)
    }

    /// The place of each row's nearest right row, or [`NO_ROW`].
    pub fn nearest_places<T: Time>(&self, index: &Index<T>, into: &mut [u32]) {
        let forward = index.comparison.forward;
        for (nearest, places) in into.iter_mut().zip(self.eligible(index)) {
            let place = if forward { places.start } else { places.end.wrapping_sub(1) };
            *nearest = if places.is_empty() { NO_ROW } else { place };
        }
    }
}

/// The searches that use cursors return how many boundaries were far.
#[derive(Clone, Copy)]
struct Runs<'a, T> {
    starts: &'a [u32],
    times: &'a [T],
}

impl<'a, T: Time> Runs<'a, T> {
    #[inline(always)]
    fn run(self, slot: u32) -> (u32, &'a [T]) {
        let (start, end) = (self.starts[slot as usize], self.starts[slot as usize + 1]);
        (start, &self.times[start as usize..end as usize])
    }

    fn follow<const TIES: bool>(self, cursors: &mut [u32], slots: &[u32], times: &[T], places: &mut [u32]) -> usize {
        let mut far = 0;
        for ((&slot, &time), place) in slots.iter().zip(times).zip(places) {
            let ((start, run), cursor) = (self.run(slot), &mut cursors[slot as usize]);
            let boundary = adjacent::<T, TIES>(run, *cursor as usize, time);
            // The hardware follows a few dozen streams of reads, and there is one for every key.
            prefetch(run.as_ptr().wrapping_add(boundary + 2 * WINDOW));
            far += usize::from(cursor.abs_diff(boundary as u32) > NEAR);
            *cursor = boundary as u32;
            *place = start + *cursor;
        }
        far
    }

    /// With one key, each search would wait for the one before. So the batch is followed from several points at once.
    fn follow_one<const TIES: bool>(self, cursor: &mut u32, slot: u32, times: &[T], places: &mut [u32]) -> usize {
        const POINTS: usize = 4;
        let ((start, run), share) = (self.run(slot), times.len() / POINTS);
        let (mut cursors, mut far) = ([*cursor as usize; POINTS], 0);
        let mut advance = |cursor: &mut usize, row: usize| {
            let boundary = adjacent::<T, TIES>(run, *cursor, times[row]);
            far += usize::from(cursor.abs_diff(boundary) > NEAR as usize);
            (*cursor, places[row]) = (boundary, start + boundary as u32);
        };
        for step in 0..share {
            cursors.iter_mut().enumerate().for_each(|(point, cursor)| advance(cursor, point * share + step));
        }
        (POINTS * share..times.len()).for_each(|row| advance(&mut cursors[POINTS - 1], row));
        *cursor = cursors[POINTS - 1] as u32;
        far
    }

    fn bisect<const TIES: bool>(self, slots: &[u32], times: &[T], places: &mut [u32]) {
        let mut lengths = vec![0; slots.len()];
        for ((&slot, place), length) in slots.iter().zip(&mut *places).zip(&mut lengths) {
            *place = self.starts[slot as usize];
            *length = self.starts[slot as usize + 1] - *place;
        }
        for ((places, lengths), times) in
            places.chunks_mut(LANES).zip(lengths.chunks_mut(LANES)).zip(times.chunks(LANES))
        {
            bisect::<T, TIES>(self.times, places, lengths, times);
        }
    }

    fn move_cursors(self, cursors: &mut [u32], slots: &[u32], places: &[u32]) -> usize {
        if cursors.is_empty() {
            return 0;
        }
        let is_far = |(&slot, &place): (&u32, &u32)| {
            let boundary = place - self.starts[slot as usize];
            usize::from(std::mem::replace(&mut cursors[slot as usize], boundary).abs_diff(boundary) > NEAR)
        };
        slots.iter().zip(places).map(is_far).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::asof::model::{Case, Chunk, Indexed, for_cases};
    use crate::memory::PlainPool;

    fn check<T: Time>(mut case: Case) {
        let right = Indexed::<T>::of_right(&mut case);
        let mut prober = Prober::new(&PlainPool::unlimited(), &right.index).unwrap();
        let mut answers = Vec::new();
        for rows in case.batches(case.left.len()) {
            let mut found = vec![0; rows.len()];
            prober.nearest(&right.index, &Chunk::new(&case.left, &rows).batch(&case.rule), &mut found);
            answers.extend(found.into_iter().map(|found| right.number_of(found)));
        }
        assert_eq!(answers, case.answers(|_, _| true));
    }

    #[test]
    fn it_finds_what_a_naive_search_does() {
        for_cases(400, check::<u64>);
    }

    #[test]
    fn it_does_so_with_wide_times() {
        for_cases(100, check::<u128>);
    }
}
