//! One thread's search of an index, a batch of left rows at a time.

use std::ops::Range;

use super::log::Slots;
use super::search::{WINDOW, adjacent, bisect, gallop, is_boundary, within_window};
use super::{Batch, Index, NO_ROW, Time};
use crate::cache::{gather_strided, prefetch};
use crate::column::gather;
use crate::error::Result;
use crate::host::{Buffer, SharedPool};

/// Runs that average fewer rows than this are bisected in less time than it takes to follow a cursor.
const SHORT_RUN: usize = 32;
/// The cursors of up to this many runs stay in cache, and are worth keeping however short the runs are.
const CACHED_RUNS: usize = if cfg!(test) { 1 << 3 } else { 1 << 14 };
/// A boundary further than this from its cursor is *far*: galloping there costs more than a bisection among others.
const NEAR: u32 = 64;
/// While the boundaries are scattered, only two batches in this many move the cursors, to see whether they still are.
const WATCH_PERIOD: usize = 16;

/// How the boundaries of the last batch lay to their cursors, which decides the search for the next.
#[derive(Clone, Copy, PartialEq)]
enum Pace {
    /// Nearly all were at them.
    Still,
    Near,
    /// For so many batches, most have been far.
    Scattered(usize),
}

/// How many boundaries were not at their cursors, and how many of those were far.
#[derive(Default)]
struct Moves {
    any: usize,
    far: usize,
}

impl Moves {
    #[inline(always)]
    fn advance(&mut self, cursor: &mut u32, boundary: u32) {
        let distance = std::mem::replace(cursor, boundary).abs_diff(boundary);
        self.any += usize::from(distance > 0);
        self.far += usize::from(distance > NEAR);
    }
}

pub struct Prober {
    /// For each slot, its last boundary as an offset into its run. Empty if the runs are many and short.
    cursors: Buffer<u32>,
    short_runs: bool,
    pace: Pace,
}

/// Where the rows of a batch cut their runs.
pub(super) struct Boundaries {
    slots: Vec<u32>,
    places: Vec<u32>,
}

impl Prober {
    pub fn new<T: Time>(pool: &SharedPool, index: &Index<T>) -> Result<Self> {
        let short_runs = index.usable_rows() < SHORT_RUN * index.runs();
        let cursors = if short_runs && index.runs() > CACHED_RUNS { 0 } else { index.starts.len() };
        Ok(Self { cursors: Buffer::zeroed(pool, cursors)?, short_runs, pace: Pace::Scattered(0) })
    }

    /// The nearest right row of each left row, or [`NO_ROW`].
    pub fn nearest<T: Time>(&mut self, index: &Index<T>, batch: &Batch<T>, found: &mut [u32]) {
        self.search(index, batch).nearest_places(index, found);
        let last = index.rows.len() as u32 - 1;
        found.iter_mut().for_each(|place| *place = last.min(*place));
        found.copy_from_slice(&gather_strided(&index.rows, 1, found));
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
        let moves = match (self.pace, Slots::of(slots)) {
            (Pace::Scattered(batches), _) => {
                bisect_all::<T, TIES>(index, slots, times, places);
                if cursors.is_empty() || batches % WATCH_PERIOD > 1 {
                    self.pace = Pace::Scattered(batches + 1);
                    return;
                }
                runs.move_cursors(cursors, slots, places)
            }
            (Pace::Still, _) => runs.stay::<TIES>(cursors, slots, times, places),
            (Pace::Near, Slots::Same(slot)) => {
                runs.follow_one::<TIES>(&mut cursors[slot as usize], slot, times, places)
            }
            (Pace::Near, _) => runs.follow::<TIES>(cursors, slots, times, places),
        };
        self.pace = match self.pace {
            _ if 16 * moves.any < slots.len() => Pace::Still,
            _ if !self.short_runs && 2 * moves.far <= slots.len() => Pace::Near,
            Pace::Scattered(batches) => Pace::Scattered(batches + 1),
            _ => Pace::Scattered(0),
        };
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
        if let Slots::Same(slot) = Slots::of(&self.slots) {
            let none = index.starts[slot as usize + usize::from(forward)];
            let nearest = |place: u32| if place == none { NO_ROW } else { place - u32::from(!forward) };
            return into.iter_mut().zip(&self.places).for_each(|(into, &place)| *into = nearest(place));
        }
        for (nearest, places) in into.iter_mut().zip(self.eligible(index)) {
            let place = if forward { places.start } else { places.end.wrapping_sub(1) };
            *nearest = if places.is_empty() { NO_ROW } else { place };
        }
    }
}

fn bisect_all<T: Time, const TIES: bool>(index: &Index<T>, slots: &[u32], times: &[T], places: &mut [u32]) {
    let mut ends = vec![0; slots.len()];
    if let Some(trends) = &index.trends {
        trends.narrow(slots, times, places, &mut ends);
    } else {
        places.copy_from_slice(&gather_strided(&index.starts, 1, slots));
        ends = gather(&index.starts[1..], slots);
    }
    bisect::<T, TIES>(&index.times, places, &ends, times);
}

/// The searches that use cursors.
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

    fn stay<const TIES: bool>(self, cursors: &mut [u32], slots: &[u32], times: &[T], places: &mut [u32]) -> Moves {
        let mut moves = Moves::default();
        for ((&slot, &time), place) in slots.iter().zip(times).zip(places) {
            let ((start, run), cursor) = (self.run(slot), &mut cursors[slot as usize]);
            if !is_boundary::<T, TIES>(run, *cursor as usize, time) {
                moves.advance(cursor, gallop::<T, TIES>(run, *cursor as usize, time) as u32);
            }
            *place = start + *cursor;
        }
        moves
    }

    fn follow<const TIES: bool>(self, cursors: &mut [u32], slots: &[u32], times: &[T], places: &mut [u32]) -> Moves {
        let mut moves = Moves::default();
        for ((&slot, &time), place) in slots.iter().zip(times).zip(places) {
            let ((start, run), cursor) = (self.run(slot), &mut cursors[slot as usize]);
            let boundary = adjacent::<T, TIES>(run, *cursor as usize, time);
            // The hardware follows a few dozen streams of reads, and there is one for every key.
            prefetch(run.as_ptr().wrapping_add(boundary + 2 * WINDOW));
            moves.advance(cursor, boundary as u32);
            *place = start + *cursor;
        }
        moves
    }

    /// With one key, each search would wait for the one before. So the batch is followed from several points at once.
    fn follow_one<const TIES: bool>(self, cursor: &mut u32, slot: u32, times: &[T], places: &mut [u32]) -> Moves {
        const POINTS: usize = 4;
        let ((start, run), share) = (self.run(slot), times.len() / POINTS);
        let places = &mut places[..times.len()];
        let (mut cursors, mut moves) = ([*cursor; POINTS], Moves::default());
        // The next batch will cover about as much of the run as this one.
        let span = gallop::<T, TIES>(run, *cursor as usize, times[times.len() - 1]).saturating_sub(*cursor as usize);
        let mut advance = |cursor: &mut u32, row: usize| {
            prefetch(run.as_ptr().wrapping_add(*cursor as usize + span));
            match within_window::<T, TIES>(run, *cursor as usize, times[row]) {
                Some(boundary) => *cursor = boundary as u32,
                None => moves.advance(cursor, gallop::<T, TIES>(run, *cursor as usize, times[row]) as u32),
            }
            places[row] = start + *cursor;
        };
        for step in 0..share {
            cursors.iter_mut().enumerate().for_each(|(point, cursor)| advance(cursor, point * share + step));
        }
        (POINTS * share..times.len()).for_each(|row| advance(&mut cursors[POINTS - 1], row));
        *cursor = cursors[POINTS - 1];
        // Counting the short moves one by one would take a third of the loop.
        Moves { any: moves.any + span, ..moves }
    }

    fn move_cursors(self, cursors: &mut [u32], slots: &[u32], places: &[u32]) -> Moves {
        let mut moves = Moves::default();
        for (&slot, &place) in slots.iter().zip(places) {
            moves.advance(&mut cursors[slot as usize], place - self.starts[slot as usize]);
        }
        moves
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::asof::model::{Case, Chunk, Indexed, for_cases};
    use crate::host::PlainPool;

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
