//! Puts in order of time the runs that prove not to be, keeping ties as they are.
//!
//! It is a radix sort from the most significant digit of the distance to the run's earliest time. Times are mostly
//! spread evenly enough for one pass to leave buckets of a row or two; an outlier costs one more pass.

use std::ops::Range;
use std::pin::Pin;

use super::Time;
use super::disjoint::Disjoint;
use super::distribute::{Rows, Source, distribute};
use super::log::Slots;
use crate::error::Result;
use crate::host::scheduler::Workers;
use crate::host::{Buffer, SharedPool};

/// Up to here insertion is the fastest way.
const TINY_RUN: usize = 24;
/// One step's worth of pairs. A longer run is shared among the threads.
const LONG_RUN: usize = if cfg!(test) { 1 << 10 } else { 1 << 17 };
/// A long run is split this many ways at a time: more streams of writes than that leave the cache.
const LONG_RUN_BITS: u32 = 10;
const SHORT_RUN_BITS: u32 = 16;
/// The digits of so many times are computed at once, and stay in the first-level cache.
const DIGITS_AT_ONCE: usize = 1 << 12;

/// `starts` has the start of each run, and then the end of the last. Returns how many runs were out of order.
pub(super) fn sort_runs<'a, T: Time>(
    pool: &'a SharedPool,
    (times, rows): (&'a mut [T], &'a mut [u32]),
    starts: &'a [u32],
    workers: &'a Workers,
) -> Pin<Box<dyn Future<Output = Result<usize>> + Send + 'a>> {
    // The box is for the recursion.
    Box::pin(async move {
        let (mut unordered, long_runs) = sort_short_runs(pool, (times, rows), starts, workers).await?;
        for run in unordered_among(long_runs, times, workers).await? {
            let (times, rows) = (&mut times[run.clone()], &mut rows[run]);
            let starts = split_long_run(pool, times, rows, workers).await?;
            sort_runs(pool, (times, rows), &starts, workers).await?;
            unordered += 1;
        }
        Ok(unordered)
    })
}

/// Returns how many short runs were out of order, and the long runs.
async fn sort_short_runs<T: Time>(
    pool: &SharedPool,
    (times, rows): (&mut [T], &mut [u32]),
    starts: &[u32],
    workers: &Workers,
) -> Result<(usize, Vec<Range<usize>>)> {
    let shared = (Disjoint::new(times), Disjoint::new(rows));
    let first_run_from = |place: usize| starts.partition_point(|&start| (start as usize) < place).min(starts.len() - 1);
    let sort_stretch = |stretch: Range<usize>| {
        pool.poll()?;
        let (mut sorted, mut long_run) = (0, None);
        let mut sorter = Sorter { times: Buffer::new(pool), rows: Buffer::new(pool) };
        for bounds in starts[first_run_from(stretch.start)..=first_run_from(stretch.end)].windows(2) {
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
        Ok((sorted, long_run))
    };
    let outcomes = workers.map(stretches(0..starts[starts.len() - 1] as usize), sort_stretch).await?;
    Ok((outcomes.iter().map(|outcome| outcome.0).sum(), outcomes.into_iter().filter_map(|outcome| outcome.1).collect()))
}

/// Cuts `places` into the work of one step each.
fn stretches(places: Range<usize>) -> Vec<Range<usize>> {
    places.clone().step_by(LONG_RUN).map(|from| from..places.end.min(from + LONG_RUN)).collect()
}

/// Those of the `runs` that are out of order.
async fn unordered_among<T: Time>(
    runs: Vec<Range<usize>>,
    times: &[T],
    workers: &Workers,
) -> Result<Vec<Range<usize>>> {
    let mut checks = Vec::new();
    for run in runs {
        checks.extend(stretches(run.start..run.end - 1).into_iter().map(|stretch| (run.clone(), stretch)));
    }
    // Each check reaches one time into the next stretch.
    let check = |(run, stretch): (Range<usize>, Range<usize>)| {
        Ok((!times[stretch.start..=stretch.end].is_sorted()).then_some(run))
    };
    let mut unordered: Vec<_> = workers.map(checks, check).await?.into_iter().flatten().collect();
    unordered.dedup();
    Ok(unordered)
}

/// Orders a run by the leading digit of its times, and returns where each digit starts.
async fn split_long_run<T: Time>(
    pool: &SharedPool,
    times: &mut [T],
    rows: &mut [u32],
    workers: &Workers,
) -> Result<Buffer<u32>> {
    let (mut old_times, mut old_rows) = (Buffer::unset(pool, times.len())?, Buffer::unset(pool, rows.len())?);
    let copies = (Disjoint::new(&mut old_times), Disjoint::new(&mut old_rows));
    let copy = |stretch: Range<usize>| {
        // SAFETY: the stretches do not overlap.
        let (into_times, into_rows) = unsafe { (copies.0.slice(stretch.clone()), copies.1.slice(stretch.clone())) };
        into_times.copy_from_slice(&times[stretch.clone()]);
        into_rows.copy_from_slice(&rows[stretch]);
        Ok(limits(into_times))
    };
    let limits = workers.map(stretches(0..times.len()), copy).await?;
    let digits = Digits::new(limits.as_flattened(), LONG_RUN_BITS);
    let source = ByDigit { digits, times: &old_times, rows: &old_rows };
    distribute(pool, &source, digits.count, (times, rows), workers).await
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

// SAFETY: the times do not change while they are borrowed.
unsafe impl<T: Time> Source<T> for ByDigit<'_, T> {
    fn stretches(&self) -> usize {
        self.times.len().div_ceil(DIGITS_AT_ONCE)
    }

    fn stretch<'a>(&'a self, index: usize, scratch: &'a mut Vec<u32>) -> (Slots<'a>, &'a [T], Rows<'a>) {
        let range: Range<usize> = index * DIGITS_AT_ONCE..self.times.len().min((index + 1) * DIGITS_AT_ONCE);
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
fn sort_roughly<T: Time>(times: &mut [T], rows: &mut [u32], scratch_times: &mut [T], scratch_rows: &mut [u32]) {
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
    scratch_times[..times.len()].copy_from_slice(times);
    scratch_rows[..rows.len()].copy_from_slice(rows);
    for (&time, &row) in scratch_times.iter().zip(&scratch_rows[..rows.len()]) {
        let cursor = &mut cursors[digits.of(time)];
        (times[*cursor as usize], rows[*cursor as usize]) = (time, row);
        *cursor += 1;
    }
    for bucket in crowded {
        sort_roughly(&mut times[bucket.clone()], &mut rows[bucket], scratch_times, scratch_rows);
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
    use crate::host::PlainPool;
    use crate::host::scheduler::AsyncJob;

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
            let job = AsyncJob::new(3, |workers| async move {
                let sorted = sort_runs(&PlainPool::unlimited(), (&mut times, &mut rows), &starts, &workers).await?;
                Ok((sorted, times, rows))
            });
            let (sorted, times, rows) = job.finish().unwrap();
            assert_eq!(sorted, unordered, "seed {seed}");
            assert!(times.into_iter().zip(rows).eq(expected), "seed {seed}");
        }
    }
}
