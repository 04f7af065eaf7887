//! Three ways to find the boundary at which a time cuts a run. `TIES` says whether equal times precede it.

use std::hint::select_unpredictable;

use super::Time;
use crate::cache::{CACHED_BYTES, prefetch};

/// So many adjacent times are compared at once, without a branch: two AVX2 registers' worth.
pub(super) const WINDOW: usize = 8;
/// So many windows are fetched for a boundary that has leapt ahead.
const LEAP_WINDOWS: usize = 20;
/// Searches in step with each other: enough misses in flight to hide the memory's latency.
const LANES: usize = 128;

#[inline(always)]
fn precedes<T: Time, const TIES: bool>(stored: T, time: T) -> bool {
    if TIES { stored <= time } else { stored < time }
}

/// Whether the boundary in the run `stored[start..end]` is at `place`. `stored` goes on past the end. It has no branch on
/// the ends of the run, which keys with few rows would make a coin toss.
#[inline(always)]
pub(super) fn is_boundary<T: Time, const TIES: bool>(stored: &[T], [start, place, end]: [u32; 3], time: T) -> bool {
    let precedes = |place: u32| precedes::<T, TIES>(stored[place as usize], time);
    ((place == start) | precedes(place.saturating_sub(1))) & ((place == end) | !precedes(place))
}

/// The boundary in `run`, which is expected to be at `cursor` or a little further.
#[inline(always)]
pub(super) fn adjacent<T: Time, const TIES: bool>(run: &[T], cursor: usize, time: T) -> usize {
    within_window::<T, TIES>(run, cursor, time)
        .unwrap_or_else(|| beyond_window::<T, TIES>(run, cursor.min(run.len()), time))
}

/// When a thread goes on to another part of its input, every key's boundary leaps into lines that are not in cache.
/// Galloping would wait for one after another, so they are asked for at once.
#[inline(never)]
fn beyond_window<T: Time, const TIES: bool>(run: &[T], cursor: usize, time: T) -> usize {
    let passed = |from: usize| {
        let window = run.get(from..from + 2 * WINDOW)?;
        Some(window.iter().map(|&stored| usize::from(precedes::<T, TIES>(stored, time))).sum::<usize>())
    };
    match passed(cursor) {
        Some(passed) if (1..2 * WINDOW).contains(&passed) => return cursor + passed,
        Some(1..) => (2..LEAP_WINDOWS).for_each(|window| prefetch(run.as_ptr().wrapping_add(cursor + window * WINDOW))),
        _ => {}
    }
    gallop::<T, TIES>(run, cursor, time)
}

/// The same, if one comparison of a window finds it.
#[inline(always)]
pub(super) fn within_window<T: Time, const TIES: bool>(run: &[T], cursor: usize, time: T) -> Option<usize> {
    // The window starts before the cursor, so it also tells whether the boundary has moved back.
    let from = cursor.saturating_sub(1);
    let window = run.get(from..from + WINDOW)?;
    let passed = window.iter().map(|&stored| usize::from(precedes::<T, TIES>(stored, time))).sum::<usize>();
    (1..WINDOW).contains(&passed).then_some(from + passed)
}

/// The boundary in `run`, in steps that double from `cursor`, either way.
#[inline(never)]
pub(super) fn gallop<T: Time, const TIES: bool>(run: &[T], cursor: usize, time: T) -> usize {
    let precedes = |stored: &T| precedes::<T, TIES>(*stored, time);
    let (mut low, mut high, mut step) = (cursor, cursor, WINDOW);
    while run.get(high).is_some_and(precedes) {
        (low, high, step) = (high + 1, (high + step).min(run.len()), 2 * step);
    }
    while low > 0 && !precedes(&run[low - 1]) {
        (low, high, step) = (low.saturating_sub(step), low - 1, 2 * step);
    }
    low + run[low..high].partition_point(precedes)
}

/// Moves each of `places` from the start of a run to the boundary in it, by binary searches that advance together.
/// `stored` goes on past the last end.
pub(super) fn bisect<T: Time, const TIES: bool>(stored: &[T], places: &mut [u32], ends: &[u32], times: &[T]) {
    for ((places, ends), times) in places.chunks_mut(LANES).zip(ends.chunks(LANES)).zip(times.chunks(LANES)) {
        if size_of_val(stored) <= CACHED_BYTES {
            bisect_as::<T, TIES, false>(stored, places, ends, times);
        } else {
            bisect_as::<T, TIES, true>(stored, places, ends, times);
        }
    }
}

/// All take the steps of the longest run, as if each run went on with copies of its last time.
#[inline(always)]
fn bisect_as<T: Time, const TIES: bool, const PREFETCH: bool>(
    stored: &[T],
    places: &mut [u32],
    ends: &[u32],
    times: &[T],
) {
    let runs = || places.iter().zip(ends);
    assert!(ends.iter().copied().fold(0, u32::max) < stored.len() as u32);
    let mut length = runs().map(|(start, end)| end - start).fold(1, u32::max) as usize;
    let mut lanes = [(0, 0, T::default()); LANES];
    let lanes = &mut lanes[..places.len()];
    for (lane, ((&start, &end), &time)) in lanes.iter_mut().zip(runs().zip(times)) {
        *lane = (start as usize, end.saturating_sub(1) as usize, time);
        if PREFETCH {
            prefetch(stored.as_ptr().wrapping_add(lane.1.min(lane.0 + length / 2)));
        }
    }
    // SAFETY: no lane's last place is past its end, and all ends were checked above.
    let precedes =
        |place: usize, last: usize, time| precedes::<T, TIES>(unsafe { *stored.get_unchecked(place.min(last)) }, time);
    while length > 1 {
        let half = length / 2;
        length -= half;
        for (place, last, time) in &mut *lanes {
            *place = select_unpredictable(precedes(*place + half, *last, *time), *place + half, *place);
            if PREFETCH {
                prefetch(stored.as_ptr().wrapping_add((*place + length / 2).min(*last)));
            }
        }
    }
    for ((boundary, &end), &(place, last, time)) in places.iter_mut().zip(ends).zip(&*lanes) {
        *boundary = (place + usize::from(precedes(place, last, time))).min(end as usize) as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<const TIES: bool>(seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (len, span) = ([0, 1, WINDOW - 1, WINDOW, 40, 300][random.usize(..6)], [3, 1000][random.usize(..2)]);
        let mut stored: Vec<u64> = (0..len).map(|_| random.u64(1..span)).collect();
        stored.sort_unstable();
        let times: Vec<u64> = (0..LANES).map(|_| random.u64(..=span)).collect();
        let count = |&time: &u64| stored.iter().filter(|&&other| other < time || TIES && other == time).count() as u32;
        let expected: Vec<u32> = times.iter().map(count).collect();

        let from_anywhere = |&time: &u64| adjacent::<u64, TIES>(&stored, random.usize(..=len), time) as u32;
        assert_eq!(times.iter().map(from_anywhere).collect::<Vec<_>>(), expected, "seed {seed}");
        stored.push(0);
        let end = len as u32;
        for (&time, &boundary) in times.iter().zip(&expected) {
            assert!(
                (0..=end).all(|place| is_boundary::<u64, TIES>(&stored, [0, place, end], time) == (place == boundary))
            );
        }
        let mut places = [0; LANES];
        bisect::<u64, TIES>(&stored, &mut places, &[len as u32; LANES], &times);
        assert_eq!(places[..], expected, "seed {seed}");
    }

    #[test]
    fn every_way_counts_as_a_linear_scan_does() {
        (0..300).for_each(check::<true>);
        (0..300).for_each(check::<false>);
    }
}
