//! One thread's search of an index, a batch of times at a time.

use super::log::Slots;
use super::search::{WINDOW, adjacent, bisect, gallop, is_boundary, within_window};
use super::{Axis, Bands, Index, Time};
use crate::cache::{gather_strided, prefetch};
use crate::column::gather;
use crate::error::Result;
use crate::host::{Buffer, SharedPool};

/// Runs that average fewer rows than this are bisected in less time than it takes to follow a cursor.
const SHORT_RUN: usize = 32;
/// The cursors of up to this many runs stay in cache, and are worth keeping however short the runs are.
const CACHED_RUNS: usize = if cfg!(test) { 1 << 3 } else { 1 << 14 };
/// With more runs than this, the times at a cursor have left the core's own cache when its key comes again. They are then
/// fetched [`ROWS_AHEAD`] rows early.
const NEARBY_RUNS: usize = if cfg!(test) { 1 << 2 } else { 1 << 12 };
const ROWS_AHEAD: usize = 16;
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

/// Where rows with the very time that is searched for lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ties {
    BeforeBoundary,
    AfterBoundary,
}

/// A search with two bounds keeps cursors for each.
pub struct Cursors {
    /// For each slot, its last boundary as an offset into its run. Empty if the runs are many and short.
    offsets: Buffer<u32>,
    short_runs: bool,
    pace: Pace,
}

impl Cursors {
    pub fn new<T: Time>(pool: &SharedPool, index: &Index<T>) -> Result<Self> {
        let offsets = Buffer::zeroed(pool, Self::bytes(index) / size_of::<u32>())?;
        Ok(Self { offsets, short_runs: Self::has_short_runs(index), pace: Pace::Scattered(0) })
    }

    fn has_short_runs<T: Time>(index: &Index<T>) -> bool {
        index.usable_rows() / SHORT_RUN < index.runs()
    }

    /// The memory that one thread's cursors take.
    pub fn bytes<T: Time>(index: &Index<T>) -> usize {
        if Self::has_short_runs(index) && index.runs() > CACHED_RUNS { 0 } else { size_of_val(index.starts()) }
    }

    /// The place at which each time cuts the run of its slot.
    pub fn boundaries<T: Time>(&mut self, index: &Index<T>, slots: &[u32], times: &[T], ties: Ties) -> Vec<u32> {
        let mut places = vec![0; slots.len()];
        match ties {
            Ties::BeforeBoundary => self.search_as::<T, true>(index, slots, times, &mut places),
            Ties::AfterBoundary => self.search_as::<T, false>(index, slots, times, &mut places),
        }
        places
    }

    fn search_as<T: Time, const TIES: bool>(
        &mut self,
        index: &Index<T>,
        slots: &[u32],
        times: &[T],
        places: &mut [u32],
    ) {
        let (runs, cursors) = (Runs { starts: &index.starts, times: &index.times }, &mut *self.offsets);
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

/// The cursors for both ends of a band.
pub struct BandCursors([Cursors; 2]);

impl BandCursors {
    pub fn new<T: Time>(pool: &SharedPool, index: &Index<T>) -> Result<Self> {
        Ok(Self([Cursors::new(pool, index)?, Cursors::new(pool, index)?]))
    }

    /// For each row, the first place within its band and the place after the last.
    pub fn places<T: Time>(&mut self, index: &Index<T>, axis: &Axis, slots: &[u32], bands: &Bands<T>) -> [Vec<u32>; 2] {
        let starts = match axis.has_lower() {
            true => self.0[0].boundaries(index, slots, &bands.low, Ties::AfterBoundary),
            false => gather_strided(&index.starts, 1, slots),
        };
        let mut ends = match axis.has_upper() {
            true => self.0[1].boundaries(index, slots, &bands.high, Ties::BeforeBoundary),
            false => gather_strided(&index.starts[1..], 1, slots),
        };
        for ((end, &start), (low, high)) in ends.iter_mut().zip(&starts).zip(bands.low.iter().zip(&bands.high)) {
            *end = if low <= high { *end } else { start };
        }
        [starts, ends]
    }

    /// As [`places`](Self::places), but of a band that has places it may give just the first, which takes one search.
    pub fn some_places<T: Time>(
        &mut self,
        index: &Index<T>,
        axis: &Axis,
        slots: &[u32],
        bands: &Bands<T>,
    ) -> [Vec<u32>; 2] {
        if !axis.has_lower() {
            return self.places(index, axis, slots, bands);
        }
        let starts = self.0[0].boundaries(index, slots, &bands.low, Ties::AfterBoundary);
        let (run_ends, times) =
            (gather_strided(&index.starts[1..], 1, slots), gather_strided(&index.times, 1, &starts));
        let end = |row: usize| starts[row] + u32::from((starts[row] < run_ends[row]) & (times[row] <= bands.high[row]));
        let ends = (0..slots.len()).map(end).collect();
        [starts, ends]
    }
}

fn bisect_all<T: Time, const TIES: bool>(index: &Index<T>, slots: &[u32], times: &[T], places: &mut [u32]) {
    let mut ends = vec![0; slots.len()];
    if let Some(lines) = &index.interpolation {
        lines.narrow(slots, times, places, &mut ends);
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
            let (start, end) = (self.starts[slot as usize], self.starts[slot as usize + 1]);
            let cursor = &mut cursors[slot as usize];
            if !is_boundary::<T, TIES>(self.times, [start, start + *cursor, end], time) {
                moves.advance(cursor, gallop::<T, TIES>(self.run(slot).1, *cursor as usize, time) as u32);
            }
            *place = start + *cursor;
        }
        moves
    }

    fn follow<const TIES: bool>(self, cursors: &mut [u32], slots: &[u32], times: &[T], places: &mut [u32]) -> Moves {
        let mut moves = Moves::default();
        let later_slots = slots.get(ROWS_AHEAD..).filter(|_| cursors.len() > NEARBY_RUNS).unwrap_or_default();
        for (row, ((&slot, &time), place)) in slots.iter().zip(times).zip(places).enumerate() {
            if let Some(&later) = later_slots.get(row) {
                let cursor = (self.starts[later as usize] + cursors[later as usize]) as usize;
                prefetch(self.times.as_ptr().wrapping_add(cursor).wrapping_sub(1));
                prefetch(self.times.as_ptr().wrapping_add(cursor + WINDOW - 2));
            }
            let ((start, run), cursor) = (self.run(slot), &mut cursors[slot as usize]);
            let boundary = adjacent::<T, TIES>(run, *cursor as usize, time);
            // The hardware follows a few dozen streams of reads, and there is one for every key.
            prefetch(run.as_ptr().wrapping_add(boundary + 2 * WINDOW));
            prefetch(run.as_ptr().wrapping_add(boundary + 3 * WINDOW));
            moves.advance(cursor, boundary as u32);
            *place = start + *cursor;
        }
        moves
    }

    /// With one key, each search would wait for the one before. So the batch is followed in several lanes at once.
    fn follow_one<const TIES: bool>(self, cursor: &mut u32, slot: u32, times: &[T], places: &mut [u32]) -> Moves {
        const LANES: usize = 4;
        let ((start, run), share) = (self.run(slot), times.len() / LANES);
        let places = &mut places[..times.len()];
        let (mut cursors, mut moves) = ([*cursor; LANES], Moves::default());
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
        for row in 0..share {
            cursors.iter_mut().enumerate().for_each(|(lane, cursor)| advance(cursor, lane * share + row));
        }
        (LANES * share..times.len()).for_each(|row| advance(&mut cursors[LANES - 1], row));
        *cursor = cursors[LANES - 1];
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
    use crate::asof::model::{Chunk, Indexed, for_cases};
    use crate::host::PlainPool;

    #[test]
    fn two_boundaries_enclose_the_rows_between_two_bounds() {
        for_cases(100, |mut case| {
            let (pool, right) = (PlainPool::unlimited(), Indexed::<u64>::of_right(&mut case));
            let (index, width) = (&right.index, case.random.u64(..50));
            let [mut low, mut high] = [(); 2].map(|()| Cursors::new(&pool, index).unwrap());
            for rows in case.batches(case.left.len()) {
                let chunk = Chunk::new(&case.left, &rows);
                let points = chunk.points::<u64>(&case.format);
                let (slots, times) = (index.slots(&points), points.times());
                let ends: Vec<u64> = times.iter().map(|time| time.saturating_add(width)).collect();
                let starts = low.boundaries(index, &slots, times, Ties::AfterBoundary);
                let ends = high.boundaries(index, &slots, &ends, Ties::BeforeBoundary);
                for ((&left, start), end) in rows.iter().zip(starts).zip(ends) {
                    let left = case.left[left];
                    let within = |(l, r): (i64, i64)| l <= r && l.abs_diff(r) <= width;
                    let mut expected: Vec<usize> = (0..case.right.len()).collect();
                    expected.retain(|&row| case.keys_match(left, case.right[row]));
                    expected.retain(|&row| left.time.zip(case.right[row].time).is_some_and(within));
                    expected.sort_by_key(|&row| case.right[row].time);
                    let found = index.rows()[start as usize..end as usize].iter();
                    assert!(found.map(|&row| right.number_of(row).unwrap()).eq(expected));
                }
            }
        });
    }
}
