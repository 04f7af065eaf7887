//! Three ways to find the boundary at which a time cuts a run. `TIES` says whether equal times precede it.

use std::hint::select_unpredictable;

use super::Time;
use crate::keys::prefetch;

/// So many adjacent times are compared at once, without a branch: two AVX2 registers' worth.
pub(super) const WINDOW: usize = 8;
/// Searches in step with each other: enough misses in flight to hide the memory's latency.
pub(super) const LANES: usize = 64;

#[inline(always)]
fn precedes<T: Time, const TIES: bool>(stored: T, time: T) -> bool {
    if TIES { stored <= time } else { stored < time }
}

/// The boundary in `run`, which is expected to be at `cursor` or a little further.
#[inline(always)]
pub(super) fn adjacent<T: Time, const TIES: bool>(run: &[T], cursor: usize, time: T) -> usize {
    // The window starts before the cursor, so it also tells whether the boundary has moved back.
    let from = cursor.saturating_sub(1);
    if let Some(window) = run.get(from..).and_then(<[T]>::first_chunk::<WINDOW>) {
        let passed = window.iter().map(|&stored| usize::from(precedes::<T, TIES>(stored, time))).sum::<usize>();
        if (1..WINDOW).contains(&passed) {
            return from + passed;
        }
    }
    gallop::<T, TIES>(run, cursor.min(run.len()), time)
}

/// The boundary in `run`, in steps that double from `cursor`, either way.
#[inline(never)]
fn gallop<T: Time, const TIES: bool>(run: &[T], cursor: usize, time: T) -> usize {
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

/// Moves each of `places` from the start of a run of `lengths` to the boundary in it, by binary searches that advance
/// together. `stored` can be read at the start of an empty run.
pub(super) fn bisect<T: Time, const TIES: bool>(stored: &[T], places: &mut [u32], lengths: &mut [u32], times: &[T]) {
    let middle = |place: u32, length: u32| stored.as_ptr().wrapping_add((place + length / 2) as usize);
    places.iter().zip(&*lengths).for_each(|(&place, &length)| prefetch(middle(place, length)));
    let longest = lengths.iter().copied().max().unwrap_or(0);
    for _ in 0..u64::from(longest).next_power_of_two().ilog2() {
        for ((place, length), &time) in places.iter_mut().zip(&mut *lengths).zip(times) {
            let half = *length / 2;
            *place += select_unpredictable(precedes::<T, TIES>(stored[(*place + half) as usize], time), half, 0);
            *length -= half;
            prefetch(middle(*place, *length));
        }
    }
    for ((place, &length), &time) in places.iter_mut().zip(&*lengths).zip(times) {
        *place += length & u32::from(precedes::<T, TIES>(stored[*place as usize], time));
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
        let mut places = [0; LANES];
        bisect::<u64, TIES>(&stored, &mut places, &mut [len as u32; LANES], &times);
        assert_eq!(places[..], expected, "seed {seed}");
    }

    #[test]
    fn every_way_counts_as_a_linear_scan_does() {
        (0..300).for_each(check::<true>);
        (0..300).for_each(check::<false>);
    }
}
