//! A straight line through each run, which says roughly where a time lies in it.
//!
//! The line's greatest error is known, so a search needs only the places within that distance. For daily or regularly
//! sampled data that is a place or two, and for a steady stream of events the square root of the run.

use bytemuck::{Pod, Zeroable};

use super::Time;
use crate::error::Result;
use crate::host::{Buffer, SharedPool};

/// One thread reads this many times in about a millisecond. The lines of a larger index are fitted to a sample.
const MOST_SAMPLES: usize = if cfg!(test) { 1 << 8 } else { 1 << 17 };
/// With fewer samples a run than this, the lines would save no steps.
const FEWEST_SAMPLES_PER_RUN: usize = 32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Line {
    slope: f64,
    start: u32,
    end: u32,
    /// No time of the run lies further from its guess.
    error: u64,
}

impl Line {
    /// An offset into the run, which never falls as the time rises.
    #[inline(always)]
    fn guess<T: Time>(self, origin: T, time: T) -> u64 {
        let (offset, length) = (time.since(origin) * self.slope + 0.5, f64::from(self.end - self.start));
        // SAFETY: the slope is finite and not negative, so this lies between zero and the length.
        unsafe { if offset < length { offset } else { length }.to_int_unchecked::<u32>() }.into()
    }
}

pub(super) struct Interpolation<T> {
    origins: Buffer<T>,
    lines: Buffer<Line>,
}

impl<T: Time> Interpolation<T> {
    /// `starts` has the start of each run, and then the end of the last. `None` if the runs are too many or too short.
    pub fn fit(pool: &SharedPool, times: &[T], starts: &[u32]) -> Result<Option<Self>> {
        let (runs, stride) = (starts.len() - 1, times.len().div_ceil(MOST_SAMPLES));
        if times.len() / stride < FEWEST_SAMPLES_PER_RUN * runs {
            return Ok(None);
        }
        let (mut origins, mut lines) = (Buffer::zeroed(pool, runs)?, Buffer::<Line>::zeroed(pool, runs)?);
        for (bounds, (origin, line)) in starts.windows(2).zip(origins.iter_mut().zip(lines.iter_mut())) {
            (line.start, line.end) = (bounds[0], bounds[1]);
            let run @ [first, .., last] = &times[line.start as usize..line.end as usize] else { continue };
            (*origin, line.slope) = (*first, (run.len() - 1) as f64 / last.since(*first).max(1.0));
            let samples = (0..run.len()).step_by(stride).chain([run.len() - 1]);
            let error = samples.map(|offset| line.guess(*first, run[offset]).abs_diff(offset as u64)).fold(0, u64::max);
            line.error = error + stride as u64 - 1;
        }
        Ok(Some(Self { origins, lines }))
    }

    /// For each row, the first and the last place at which its boundary can be.
    pub fn narrow(&self, slots: &[u32], times: &[T], starts: &mut [u32], ends: &mut [u32]) {
        let (origins, lines) = (&*self.origins, &*self.lines);
        for ((&slot, &time), (start, end)) in slots.iter().zip(times).zip(starts.iter_mut().zip(ends)) {
            let line = lines[slot as usize];
            let guess = line.guess(origins[slot as usize], time);
            *start = line.start + guess.saturating_sub(line.error) as u32;
            *end = (u64::from(line.start) + guess + line.error + 1).min(line.end.into()) as u32;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::PlainPool;

    #[test]
    fn every_boundary_lies_within_its_range() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let draw = |random: &mut fastrand::Rng, place: u64| match seed % 4 {
                0 => 100 + place * 7,
                1 => random.u64(..5),
                2 => random.u64(..100_000),
                _ => random.u64(..) >> random.u32(..64),
            };
            let mut times: Vec<u64> = (0..random.u64(100..2000)).map(|place| draw(&mut random, place)).collect();
            times.sort_unstable();
            let starts = [0, random.u32(..3), times.len() as u32];
            let lines = Interpolation::fit(&PlainPool::unlimited(), &times, &starts).unwrap().unwrap();
            for _ in 0..200 {
                let (slot, stored) = (random.usize(..2), times[random.usize(..times.len())]);
                let time = [0, stored, stored.wrapping_sub(1), stored.wrapping_add(1), u64::MAX][random.usize(..5)];
                let (mut start, mut end) = ([0], [0]);
                lines.narrow(&[slot as u32], &[time], &mut start, &mut end);
                let run = &times[starts[slot] as usize..starts[slot + 1] as usize];
                for before in [run.partition_point(|&other| other < time), run.partition_point(|&other| other <= time)]
                {
                    assert!((start[0]..=end[0]).contains(&(starts[slot] + before as u32)), "seed {seed}");
                }
                assert!(seed % 4 > 0 || end[0] - start[0] < 16, "a regular run is not narrowed");
            }
        }
    }
}
