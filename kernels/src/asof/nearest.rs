//! From the boundary at which a left time cuts its run to the right rows that satisfy the inequality.

use std::convert::Infallible;
use std::ops::Range;

use super::Comparison;
use crate::cache::gather_strided;
use crate::error::Result;
use crate::host::SharedPool;
use crate::ordered::{Cursors, Index, Points, SlotCache, Slots, Time};
use crate::rows::NO_ROW;

/// One thread's search of one index.
pub struct Searcher {
    cursors: Cursors,
    cache: SlotCache,
    pub(super) comparison: Comparison,
}

impl Searcher {
    pub fn new<T: Time>(pool: &SharedPool, index: &Index<T>, comparison: Comparison) -> Result<Self> {
        Ok(Self { cursors: Cursors::new(pool, index)?, cache: SlotCache::default(), comparison })
    }

    /// The nearest right row of each left row, or [`NO_ROW`].
    pub fn nearest_rows<T: Time>(&mut self, index: &Index<T>, points: &Points<T>) -> Vec<u32> {
        let (mut places, last) = (self.nearest_places(index, points), index.rows().len() as u32 - 1);
        places.iter_mut().for_each(|place| *place = last.min(*place));
        gather_strided(index.rows(), 1, &places)
    }

    /// The place of that row, or [`NO_ROW`].
    pub(super) fn nearest_places<T: Time>(&mut self, index: &Index<T>, points: &Points<T>) -> Vec<u32> {
        let slots = self.slots(index, points);
        self.nearest_places_of(index, &slots, points.times())
    }

    /// The same, for rows with these [`slots`](Self::slots).
    pub(super) fn nearest_places_of<T: Time>(&mut self, index: &Index<T>, slots: &[u32], times: &[T]) -> Vec<u32> {
        let mut places = self.cursors.boundaries(index, slots, times, self.comparison.ties());
        let forward = self.comparison.forward;
        // A boundary at this end of its run has no row on the wanted side.
        let ends = &index.starts()[usize::from(forward)..];
        let nearest = |place: u32, end| if place == end { NO_ROW } else { place - u32::from(!forward) };
        match Slots::of(slots) {
            Slots::Same(slot) => {
                let end = ends[slot as usize];
                places.iter_mut().for_each(|place| *place = nearest(*place, end));
            }
            Slots::Each(slots) => {
                places.iter_mut().zip(slots).for_each(|(place, &slot)| *place = nearest(*place, ends[slot as usize]));
            }
        }
        places
    }

    /// For each left row, the places of all right rows that satisfy the inequality.
    pub(super) fn eligible<'a, T: Time>(
        &mut self,
        index: &'a Index<T>,
        points: &Points<T>,
    ) -> impl Iterator<Item = Range<u32>> + use<'a, T> {
        let (slots, starts, forward) = (self.slots(index, points), index.starts(), self.comparison.forward);
        let places = self.cursors.boundaries(index, &slots, points.times(), self.comparison.ties());
        let eligible = move |(slot, place): (u32, u32)| {
            if forward { place..starts[slot as usize + 1] } else { starts[slot as usize]..place }
        };
        slots.into_iter().zip(places).map(eligible)
    }

    /// Each row's slot.
    pub(super) fn slots<T: Time>(&mut self, index: &Index<T>, points: &Points<T>) -> Vec<u32> {
        let Ok(slots) = self.cache.slots(points, |points| Ok::<_, Infallible>(index.slots(points)));
        slots
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::asof::model::{Case, Chunk, Indexed, for_cases};
    use crate::host::PlainPool;

    fn check<T: Time>(mut case: Case) {
        let right = Indexed::<T>::of_right(&mut case);
        let mut searcher = Searcher::new(&PlainPool::unlimited(), &right.index, case.comparison).unwrap();
        let mut answers = Vec::new();
        for rows in case.batches(case.left.len()) {
            let found = searcher.nearest_rows(&right.index, &Chunk::new(&case.left, &rows).points(&case.format));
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
