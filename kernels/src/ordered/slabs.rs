//! For a band on a second axis that has nothing to do with the first, as with points on a map.
//!
//! Every zone then holds times from all over that axis, and none can be skipped. So the places are cut into *slabs*, of
//! several sizes, and each slab is sorted by its second time. A search bisects the few slabs that cover its range.

use std::ops::Range;

use super::Time;
use super::sort::sort_runs;
use crate::error::Result;
use crate::host::scheduler::Workers;
use crate::host::{Buffer, SharedPool};

/// The logarithms of the sizes.
const SLAB_BITS: [u32; 3] = if cfg!(test) { [4, 6, 8] } else { [10, 14, 18] };
/// A slab serves a range of at least this part of its size. Most of what it finds would lie outside a shorter one.
const LEAST_SHARE_BITS: u32 = if cfg!(test) { 2 } else { 4 };
/// Each place that is found costs a look at all that its slab has within the band. With more, a smaller slab is used.
const MOST_CANDIDATES: usize = if cfg!(test) { 4 } else { 64 };

pub(super) struct Slabs<T> {
    /// For each size that is in use, the times and their places.
    levels: Vec<(Buffer<T>, Buffer<u32>)>,
}

impl<T: Time> Slabs<T> {
    pub const BYTES_PER_PLACE: usize = SLAB_BITS.len() * (size_of::<T>() + size_of::<u32>());

    pub fn none() -> Self {
        Self { levels: Vec::new() }
    }

    /// `times` has one for each place.
    pub async fn new(pool: &SharedPool, times: &[T], longest_run: usize, workers: &Workers) -> Result<Self> {
        let mut levels = Vec::new();
        for size in SLAB_BITS.map(|bits| 1 << bits).into_iter().filter(|&size| size <= longest_run) {
            let (mut sorted, mut places) = (Buffer::new(pool), Buffer::unset(pool, times.len())?);
            sorted.extend_from_slice(times)?;
            places.iter_mut().zip(0..).for_each(|(into, place)| *into = place);
            let starts: Vec<u32> = (0..times.len() as u32).step_by(size).chain([times.len() as u32]).collect();
            sort_runs(pool, (&mut sorted, &mut places), &starts, workers).await?;
            levels.push((sorted, places));
        }
        Ok(Self { levels })
    }

    pub fn bytes(&self) -> usize {
        self.levels.iter().map(|(times, places)| times.bytes() + places.bytes()).sum()
    }

    /// Whether the slabs can shorten this range.
    #[inline]
    pub fn serve(&self, within: &Range<usize>) -> bool {
        !self.levels.is_empty() && within.len() >> (SLAB_BITS[0] - LEAST_SHARE_BITS) > 0
    }

    /// Lowers the end of `within` past places whose times do not lie from `low` to `high`. It stops at one whose time
    /// does, or where there are so many of those that a walk soon finds one.
    pub fn skip(&self, mut within: Range<usize>, low: T, high: T) -> usize {
        let mut levels = self.levels.len();
        while let Some(level) = (0..levels).rfind(|&level| within.len() >> (SLAB_BITS[level] - LEAST_SHARE_BITS) > 0) {
            let ((times, places), bits) = (&self.levels[level], SLAB_BITS[level]);
            let first = (within.end - 1) >> bits << bits;
            let slab = &times[first..times.len().min(first + (1 << bits))];
            let from = slab.partition_point(|&time| time < low);
            let count = slab[from..].iter().take(MOST_CANDIDATES + 1).take_while(|&&time| time <= high).count();
            if count > MOST_CANDIDATES {
                levels = level;
                continue;
            }
            let candidates = places[first + from..][..count].iter().map(|&place| place as usize);
            if let Some(last) = candidates.filter(|place| within.contains(place)).max() {
                return last + 1;
            }
            within.end = first.max(within.start);
            if first.is_multiple_of(1 << SLAB_BITS[levels.min(self.levels.len() - 1)]) {
                levels = self.levels.len();
            }
        }
        within.end
    }
}
