//! A second axis over the places of an index, such as the ends of intervals that are indexed by their starts.
//!
//! Each place has its time on that axis, and its *reach*: the greatest such time in its run so far. A *zone* of 16
//! places, of 256 and so on has their least and greatest time. A search goes backwards through a range of places. It stops
//! where the reach falls short, and takes or skips whole zones. So disjoint intervals cost one test, and a few very long
//! ones cost a walk over the zones and not over the places.

use std::ops::Range;

use super::slabs::Slabs;
use super::{Axis, Time};
use crate::cache::prefetch;
use crate::error::Result;
use crate::host::scheduler::Workers;
use crate::host::{Buffer, SharedPool};

const ZONE_BITS: u32 = if cfg!(test) { 2 } else { 4 };
const ZONE: usize = 1 << ZONE_BITS;
/// One thread fills in this many places in under a millisecond.
const PLACES_PER_POLL: usize = 1 << 18;
/// Times that follow the first axis span sixteen times as much in a zone of the next size. If they span less than so many
/// times as much, they are taken to be unrelated to it.
const UNRELATED_GROWTH: f64 = 3.0;

pub struct Zones<T> {
    /// The time and the reach of each place.
    places: Buffer<[T; 2]>,
    /// The least and the greatest time of each whole zone, for ever larger zones.
    levels: Vec<Buffer<[T; 2]>>,
    slabs: Slabs<T>,
}

impl<T: Time> Zones<T> {
    /// The most memory that one place needs on this axis, while it is built.
    pub fn bytes_per_place(axis: &Axis) -> usize {
        3 * size_of::<T>() + if is_band(axis) { Slabs::<T>::BYTES_PER_PLACE } else { 0 }
    }

    /// `times` has one for each place, and `starts` those of the index.
    pub(crate) async fn new(
        pool: &SharedPool,
        axis: &Axis,
        times: &[T],
        starts: &[u32],
        workers: &Workers,
    ) -> Result<Self> {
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
        let longest_run = starts.windows(2).map(|run| run[1] - run[0]).fold(0, u32::max) as usize;
        let slabs = match &levels[..] {
            [small, large, ..] if is_band(axis) && UNRELATED_GROWTH * mean_span(small) > mean_span(large) => {
                Slabs::new(pool, times, longest_run, workers).await?
            }
            _ => Slabs::none(),
        };
        Ok(Self { places, levels, slabs })
    }

    pub fn bytes(&self) -> usize {
        self.places.bytes() + self.slabs.bytes() + self.levels.iter().map(Buffer::bytes).sum::<usize>()
    }

    pub fn time(&self, place: u32) -> T {
        self.places[place as usize][0]
    }

    #[inline]
    pub fn reach(&self, place: u32) -> T {
        self.places[place as usize][1]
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
        let mut next_skip = end;
        'search: while end > start && places[end - 1][1] >= low {
            if end <= next_skip && self.slabs.serve(&(start..end)) {
                end = self.slabs.skip(start..end, low, high);
                next_skip = end.saturating_sub(ZONE * ZONE);
                continue;
            }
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

/// With one bound, a zone's limits tell exactly whether it holds a place that is wanted. With two they do not.
fn is_band(axis: &Axis) -> bool {
    axis.has_lower() && axis.has_upper()
}

/// The geometric mean of what the zones span, which a few outliers do not sway.
fn mean_span<T: Time>(zones: &[[T; 2]]) -> f64 {
    let bits = zones.iter().map(|[least, greatest]| (greatest.since(*least) + 1.0).log2());
    (bits.sum::<f64>() / zones.len().max(1) as f64).exp2()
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
    use crate::column::Kind;
    use crate::host::PlainPool;
    use crate::host::scheduler::AsyncJob;
    use crate::ordered::{Gap, Inequality, plan_axes};

    #[test]
    fn the_stretches_are_the_places_within_the_band() {
        let mut with_slabs = 0;
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (count, spread, rarity) = (random.u32(1..600), 1 << random.u32(..9), 1 << random.u32(..9));
            let time = |place| u64::from(place + random.u32(..spread)) + 500 * u64::from(random.u32(..rarity) == 1);
            let times: Vec<u64> = (0..count).map(time).collect();
            let mut starts = [random.u32(..count), random.u32(..count), random.u32(..count), count];
            starts.sort_unstable();
            let bound = |values| Inequality { values, gap: Gap::Steps(0), open: [false; 2] };
            let axis = plan_axes(&[bound([0, 1]), bound([2, 0])], |&value| value == 0, |_| Kind::U64).remove(0).axis;
            let copy = times.clone();
            let job = AsyncJob::new(2, |workers| async move {
                Zones::new(&PlainPool::unlimited(), &axis, &copy, &starts, &workers).await
            });
            let zones = job.finish().unwrap();
            with_slabs += usize::from(zones.slabs.bytes() > 0);
            for _ in 0..50 {
                let (run, low) = (random.usize(..3), random.u64(..700));
                let start = random.u32(starts[run]..=starts[run + 1]);
                let within = start..random.u32(start..=starts[run + 1]);
                let high = [u64::MAX, random.u64(..900), low + random.u64(..20)][random.usize(..3)];
                let found = zones.stretches(within.clone(), low, high).flat_map(Iterator::rev);
                assert!(
                    found.eq(within.rev().filter(|&place| (low..=high).contains(&times[place as usize]))),
                    "{seed}"
                );
            }
        }
        assert!((30..270).contains(&with_slabs));
    }
}
