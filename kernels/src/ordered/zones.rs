//! A second axis over the places of an index, such as the ends of intervals that are indexed by their starts.
//!
//! Each place has its time on that axis, and its *reach*: the greatest such time in its run so far. A *zone* of 16
//! places, of 256 and so on has their least and greatest time. A search goes backwards through a range of places. It stops
//! where the reach falls short, and takes or skips whole zones. So disjoint intervals cost one test, and a few very long
//! ones cost a walk over the zones and not over the places.

use std::ops::Range;

use super::Time;
use crate::cache::prefetch;
use crate::error::Result;
use crate::host::{Buffer, SharedPool};

const ZONE_BITS: u32 = if cfg!(test) { 2 } else { 4 };
const ZONE: usize = 1 << ZONE_BITS;
/// One thread fills in this many places in under a millisecond.
const PLACES_PER_POLL: usize = 1 << 18;

pub struct Zones<T> {
    /// The time and the reach of each place.
    places: Buffer<[T; 2]>,
    /// The least and the greatest time of each whole zone, for ever larger zones.
    levels: Vec<Buffer<[T; 2]>>,
}

impl<T: Time> Zones<T> {
    /// `times` has one for each place, and `starts` those of the index.
    pub fn new(pool: &SharedPool, times: &[T], starts: &[u32]) -> Result<Self> {
        let mut places = Buffer::<[T; 2]>::unset(pool, times.len())?;
        let (mut ends, mut end, mut reach) = (starts.iter(), 0, T::default());
        for (chunk, first) in places.chunks_mut(PLACES_PER_POLL).zip((0..).step_by(PLACES_PER_POLL)) {
            pool.poll()?;
            for (entry, place) in chunk.iter_mut().zip(first..) {
                while place >= end {
                    (end, reach) = (ends.next().map_or(usize::MAX, |&end| end as usize), T::default());
                }
                reach = reach.max(times[place]);
                *entry = [times[place], reach];
            }
        }
        let mut levels = vec![level(pool, times, |&time| [time; 2])?];
        while let Some(below) = levels.last().filter(|below| below.len() >= ZONE) {
            levels.push(level(pool, below, |&limits| limits)?);
        }
        Ok(Self { places, levels })
    }

    pub fn bytes(&self) -> usize {
        self.places.bytes() + self.levels.iter().map(Buffer::bytes).sum::<usize>()
    }

    pub fn time(&self, place: u32) -> T {
        self.places[place as usize][0]
    }

    /// Asks for what a search that ends at `end` reads first.
    #[inline]
    pub fn prefetch(&self, end: u32) {
        prefetch(self.places.as_ptr().wrapping_add(end as usize).wrapping_sub(1));
    }

    /// The last places of `within`, which is part of one run, whose times lie from `low` to `high`. They are
    /// consecutive, and there may be more before them.
    #[inline]
    pub fn last_stretch(&self, within: Range<u32>, low: T, high: T) -> Option<Range<u32>> {
        let (start, mut end, places) = (within.start as usize, within.end as usize, &*self.places);
        let is_inside = |place: usize| (low..=high).contains(&places[place][0]);
        'search: while end > start && places[end - 1][1] >= low {
            let aligned = (end.trailing_zeros() / ZONE_BITS).min(self.levels.len() as u32);
            for level in (1..=aligned).rev() {
                let bits = level * ZONE_BITS;
                let ([least, greatest], first) =
                    (self.levels[level as usize - 1][(end >> bits) - 1], end - (1 << bits));
                if greatest < low || least > high {
                    end = first;
                    continue 'search;
                }
                if low <= least && greatest <= high {
                    return Some(first.max(start) as u32..end as u32);
                }
            }
            if is_inside(end - 1) {
                let floor = start.max((end - 1) / ZONE * ZONE);
                let first = (floor..end - 1).rfind(|&place| !is_inside(place)).map_or(floor, |outside| outside + 1);
                return Some(first as u32..end as u32);
            }
            end -= 1;
        }
        None
    }

    /// Every stretch of `within`, from the last to the first.
    #[inline]
    pub fn stretches(&self, mut within: Range<u32>, low: T, high: T) -> impl Iterator<Item = Range<u32>> {
        std::iter::from_fn(move || self.last_stretch(within.clone(), low, high).inspect(|last| within.end = last.start))
    }
}

/// The limits of each whole zone of `below`.
fn level<T: Time, B>(pool: &SharedPool, below: &[B], limits: impl Fn(&B) -> [T; 2]) -> Result<Buffer<[T; 2]>> {
    let mut level = Buffer::unset(pool, below.len() / ZONE)?;
    for (into, zone) in level.iter_mut().zip(below.as_chunks::<ZONE>().0) {
        *into = zone.iter().map(&limits).fold([T::MAX, T::default()], |a, b| [a[0].min(b[0]), a[1].max(b[1])]);
    }
    Ok(level)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::PlainPool;

    #[test]
    fn the_stretches_are_the_places_within_the_band() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (count, spread, rarity) = (random.u32(1..600), 1 << random.u32(..9), 1 << random.u32(..9));
            let time = |place| u64::from(place + random.u32(..spread)) + 500 * u64::from(random.u32(..rarity) == 1);
            let times: Vec<u64> = (0..count).map(time).collect();
            let mut starts = [random.u32(..count), random.u32(..count), random.u32(..count), count];
            starts.sort_unstable();
            let zones = Zones::new(&PlainPool::unlimited(), &times, &starts).unwrap();
            for _ in 0..50 {
                let (run, low) = (random.usize(..3), random.u64(..700));
                let start = random.u32(starts[run]..=starts[run + 1]);
                let within = start..random.u32(start..=starts[run + 1]);
                let high = [u64::MAX, random.u64(..900)][random.usize(..2)];
                let found = zones.stretches(within.clone(), low, high).flat_map(Iterator::rev);
                assert!(
                    found.eq(within.rev().filter(|&place| (low..=high).contains(&times[place as usize]))),
                    "{seed}"
                );
            }
        }
    }
}
