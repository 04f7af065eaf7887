//! Puts in order of time the runs that prove not to be, keeping ties as they are.
//!
//! It is a radix sort from the most significant digit of the distance to the run's earliest time. Times are mostly
//! spread evenly enough for one pass to leave buckets of a row or two; an outlier costs one more pass.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Time;
use super::disjoint::Disjoint;
use super::distribute::{Rows, Source, distribute};
use super::log::Slots;
use super::workers::{Workers, map};
use crate::error::Result;
use crate::host::{Buffer, SharedPool};

/// Up to here insertion is the fastest way.
const TINY_RUN: usize = 24;
/// One step's worth of pairs. A longer run is shared among the threads.
const LONG_RUN: usize = if cfg!(test) { 1 << 10 } else { 1 << 17 };
/// A long run is split this many ways at a time: more streams of writes than that leave the cache.
const LONG_RUN_BITS: u32 = 10;
const SHORT_RUN_BITS: u32 = 16;
const PIECE: usize = 1 << 12;

/// `starts` has the start of each run, and then the end of the last. Returns how many runs were out of order.
pub(super) fn sort_runs<T: Time>(
    pool: &SharedPool,
    (times, rows): (&mut [T], &mut [u32]),
    starts: &[u32],
    workers: &dyn Workers,
) -> Result<usize> {
    let unordered = AtomicUsize::new(0);
    let shared = (Disjoint::new(times), Disjoint::new(rows));
    let first_run_from = |place: usize| starts.partition_point(|&start| (start as usize) < place).min(starts.len() - 1);
    let total = starts[starts.len() - 1] as usize;
    let long_runs = map(workers, (0..total).step_by(LONG_RUN), |from| {
        let (mut long_run, mut sorted) = (None, 0);
        let mut sorter = Sorter { times: Buffer::new(pool), rows: Buffer::new(pool) };
        for bounds in starts[first_run_from(from)..=first_run_from(from + LONG_RUN)].windows(2) {
            let run = bounds[0] as usize..bounds[1] as usize;
            if run.len() > LONG_RUN {
                long_run = Some(run);
                continue;
            }
            // SAFETY: a run belongs to the one step that it starts in.
            let (times, rows) = unsafe { (shared.0.slice(run.clone()), shared.1.slice(run)) };
            if !times.is_sorted() {
                sorter.sort(times, rows)?;
                sorted += 1;
            }
        }
        unordered.fetch_add(sorted, Relaxed);
        Ok(long_run)
    })?;

    let mut unordered = unordered.into_inner();
    for run in long_runs.into_iter().flatten() {
        unordered += usize::from(sort_long_run(pool, &mut times[run.clone()], &mut rows[run], workers)?);
    }
    Ok(unordered)
}

/// Returns whether it was out of order.
fn sort_long_run<T: Time>(pool: &SharedPool, times: &mut [T], rows: &mut [u32], workers: &dyn Workers) -> Result<bool> {
    // Each stretch reaches one time into the next.
    let stretches =
        || (0..times.len()).step_by(LONG_RUN).map(|from| &times[from..times.len().min(from + LONG_RUN + 1)]);
    if map(workers, stretches(), |stretch| Ok(stretch.is_sorted()))?.into_iter().all(|sorted| sorted) {
        return Ok(false);
    }
    let limits = map(workers, stretches(), |stretch| Ok(limits(stretch)))?;
    let digits = Digits::new(limits.as_flattened(), LONG_RUN_BITS);

    let starts = {
        let (mut old_times, mut old_rows) = (Buffer::unset(pool, times.len())?, Buffer::unset(pool, rows.len())?);
        copy(times, &mut old_times, workers)?;
        copy(rows, &mut old_rows, workers)?;
        let source = ByDigit { digits, times: &old_times, rows: &old_rows };
        distribute(pool, &source, digits.count, (times, rows), workers)?
    };
    sort_runs(pool, (times, rows), &starts, workers)?;
    Ok(true)
}

fn copy<V: Copy + Send + Sync>(from: &[V], into: &mut [V], workers: &dyn Workers) -> Result<()> {
    let stretches = from.chunks(LONG_RUN).zip(into.chunks_mut(LONG_RUN));
    let copy = |(from, into): (&[V], &mut [V])| {
        into.copy_from_slice(from);
        Ok(())
    };
    map(workers, stretches, copy).map(drop)
}

/// The least and the greatest.
fn limits<T: Time>(times: &[T]) -> [T; 2] {
    times.iter().fold([times[0]; 2], |[low, high], &time| [low.min(time), high.max(time)])
}

#[derive(Clone, Copy)]
struct Digits<T> {
    low: T,
    shift: u32,
    count: usize,
}

impl<T: Time> Digits<T> {
    /// The leading `bits` in which `times` differ.
    fn new(times: &[T], bits: u32) -> Self {
        let [low, high] = limits(times);
        let shift = (u128::BITS - (high.into() - low.into()).leading_zeros()).saturating_sub(bits);
        Self { low, shift, count: high.digit(low, shift) + 1 }
    }

    #[inline]
    fn of(self, time: T) -> usize {
        time.digit(self.low, self.shift)
    }
}

struct ByDigit<'a, T> {
    digits: Digits<T>,
    times: &'a [T],
    rows: &'a [u32],
}

impl<T: Time> Source<T> for ByDigit<'_, T> {
    fn pieces(&self) -> usize {
        self.times.len().div_ceil(PIECE)
    }

    fn piece<'a>(&'a self, index: usize, scratch: &'a mut Vec<u32>) -> (Slots<'a>, &'a [T], Rows<'a>) {
        let range: Range<usize> = index * PIECE..self.times.len().min((index + 1) * PIECE);
        let times = &self.times[range.clone()];
        scratch.clear();
        scratch.extend(times.iter().map(|&time| self.digits.of(time) as u32));
        (Slots::of(scratch), times, Rows::Each(&self.rows[range]))
    }
}

/// Scratch space for the short runs of one step.
struct Sorter<T> {
    times: Buffer<T>,
    rows: Buffer<u32>,
}

impl<T: Time> Sorter<T> {
    fn sort(&mut self, times: &mut [T], rows: &mut [u32]) -> Result<()> {
        if times.len() > TINY_RUN {
            let missing = times.len().saturating_sub(self.times.len());
            self.times.grow(missing)?;
            self.rows.grow(missing)?;
            sort_roughly(times, rows, &mut self.times, &mut self.rows);
        }
        insertion_sort(times, rows);
        Ok(())
    }
}

/// Leaves every pair within [`TINY_RUN`] places of where it belongs.
fn sort_roughly<T: Time>(times: &mut [T], rows: &mut [u32], spare_times: &mut [T], spare_rows: &mut [u32]) {
    let digits = Digits::new(times, (times.len().ilog2() + 2).min(SHORT_RUN_BITS));
    if digits.count == 1 {
        return;
    }
    let mut cursors = vec![0u32; digits.count];
    times.iter().for_each(|&time| cursors[digits.of(time)] += 1);
    let (mut next, mut crowded) = (0, Vec::new());
    for cursor in &mut cursors {
        let count = std::mem::replace(cursor, next);
        if count as usize > TINY_RUN {
            crowded.push(next as usize..(next + count) as usize);
        }
        next += count;
    }
    spare_times[..times.len()].copy_from_slice(times);
    spare_rows[..rows.len()].copy_from_slice(rows);
    for (&time, &row) in spare_times.iter().zip(&spare_rows[..rows.len()]) {
        let cursor = &mut cursors[digits.of(time)];
        (times[*cursor as usize], rows[*cursor as usize]) = (time, row);
        *cursor += 1;
    }
    for bucket in crowded {
        sort_roughly(&mut times[bucket.clone()], &mut rows[bucket], spare_times, spare_rows);
    }
}

fn insertion_sort<T: Time>(times: &mut [T], rows: &mut [u32]) {
    for next in 1..times.len() {
        let (time, row, mut place) = (times[next], rows[next], next);
        while place > 0 && times[place - 1] > time {
            (times[place], rows[place]) = (times[place - 1], rows[place - 1]);
            place -= 1;
        }
        (times[place], rows[place]) = (time, row);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::asof::Threads;
    use crate::host::PlainPool;

    #[test]
    fn runs_end_up_as_a_stable_sort_leaves_them() {
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut starts, mut times) = (vec![0], Vec::new());
            for _ in 0..random.usize(1..6) {
                let (len, shape) = ([0, 1, 20, 700, LONG_RUN + 1, 70_000][random.usize(..6)], random.u8(..6));
                times.extend((0..len as u64).map(|place| match shape {
                    0 => place / 3,
                    1 => u64::MAX - place / 3,
                    2 => random.u64(..5),
                    3 => random.u64(..) >> random.u32(..64),
                    4 => {
                        if place == LONG_RUN as u64 {
                            0
                        } else {
                            place
                        }
                    }
                    _ => {
                        if random.u8(..) == 0 {
                            u64::MAX
                        } else {
                            place.saturating_sub(random.u64(..40))
                        }
                    }
                }));
                starts.push(times.len() as u32);
            }
            let mut expected: Vec<(u64, u32)> = times.iter().copied().zip(0..).collect();
            let runs = || starts.windows(2).map(|bounds| bounds[0] as usize..bounds[1] as usize);
            let unordered = runs().filter(|run| !times[run.clone()].is_sorted()).count();
            runs().for_each(|run| expected[run].sort_unstable());

            let mut rows: Vec<u32> = (0..times.len() as u32).collect();
            let sorted = sort_runs(&PlainPool::unlimited(), (&mut times, &mut rows), &starts, &Threads(3)).unwrap();
            assert_eq!(sorted, unordered, "seed {seed}");
            assert!(times.into_iter().zip(rows).eq(expected), "seed {seed}");
        }
    }
}
