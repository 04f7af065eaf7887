//! The runs of all keys, one after another.

use std::ops::Range;

use super::directory::{Directory, NO_SLOT, Renumbering};
use super::distribute::{Rows, Source, distribute};
use super::interpolation::Interpolation;
use super::log::{Entries, Segment, Slots};
use super::sort::sort_runs;
use super::{Log, Points, Time};
use crate::cache::gather_strided;
use crate::error::Result;
use crate::host::scheduler::{AsyncJob, Workers};
use crate::host::{Buffer, SharedPool};
use crate::keys::Keys;
use crate::rows::{NO_ROW, row_ranges};

pub struct Index<T> {
    directory: Directory,
    pub(super) starts: Buffer<u32>,
    /// These two end with one more place, whose row is [`NO_ROW`], so that a miss can be read like a match.
    pub(super) times: Buffer<T>,
    rows: Buffer<u32>,
    pub(super) interpolation: Option<Interpolation<T>>,
    unordered_runs: usize,
}

impl<T: Time> Index<T> {
    /// Rows are numbered as [`row_ranges`] says. `logs` is not empty.
    pub fn job(pool: &SharedPool, logs: Vec<Log<T>>, threads: usize) -> AsyncJob<Self> {
        let pool = pool.clone();
        AsyncJob::new(threads, |workers| async move { Self::build(&pool, logs, &workers).await })
    }

    /// What [`job`](Self::job) does, within another job.
    pub(crate) async fn build(pool: &SharedPool, logs: Vec<Log<T>>, workers: &Workers) -> Result<Self> {
        let ranges = row_ranges(logs.iter().map(Log::rows))?;
        let places: usize = logs.iter().map(Log::rows).sum();
        let (tables, logs): (Vec<_>, Vec<_>) = logs.into_iter().map(|log| (log.table, log.entries)).unzip();
        let (directory, renumberings) = Directory::merge(pool, tables, workers).await?;

        let mut segments = Buffer::new(pool);
        for (log, entries) in logs.iter().enumerate() {
            let numbered = entries.segments.iter().zip(0..).map(|(segment, index)| [segment.order, log as u64, index]);
            segments.grow(entries.segments.len())?.iter_mut().zip(numbered).for_each(|(into, entry)| *into = entry);
        }
        segments.sort_unstable();

        let (mut times, mut rows) = (Buffer::unset(pool, places + 1)?, Buffer::unset(pool, places + 1)?);
        (times[places], rows[places]) = (T::default(), NO_ROW);
        let input = Input { logs, renumberings, ranges, segments };
        let mut starts =
            distribute(pool, &input, directory.slots(), (&mut times[..places], &mut rows[..places]), workers).await?;
        drop(input);
        // The rows that cannot match come first, and belong to no run.
        starts[NO_SLOT as usize] = starts[NO_SLOT as usize + 1];
        let unordered_runs = sort_runs(pool, (&mut times, &mut rows), &starts, workers).await?;
        let interpolation = Interpolation::fit(pool, &times, &starts)?;
        Ok(Self { directory, starts, times, rows, interpolation, unordered_runs })
    }

    /// The same runs in the order of other `times`, which has one for each place. It is searched with our slots.
    pub(crate) async fn reordered(&self, pool: &SharedPool, mut times: Buffer<T>, workers: &Workers) -> Result<Self> {
        let (mut starts, mut rows) = (Buffer::new(pool), Buffer::new(pool));
        starts.extend_from_slice(&self.starts)?;
        rows.extend_from_slice(&self.rows)?;
        let unordered_runs = sort_runs(pool, (&mut times, &mut rows), &starts, workers).await?;
        let interpolation = Interpolation::fit(pool, &times, &starts)?;
        let directory = Directory::without_keys(self.directory.slots());
        Ok(Self { directory, starts, times, rows, interpolation, unordered_runs })
    }

    /// Calls `visit` with every key and its slot, in batches.
    pub fn visit_keys(&self, visit: impl FnMut(Keys, Vec<u64>) -> Result<()>) -> Result<()> {
        self.directory.visit(visit)
    }

    pub fn bytes(&self) -> usize {
        self.directory.bytes() + self.starts.bytes() + self.times.bytes() + self.rows.bytes()
    }

    /// The time at each place.
    pub fn times(&self) -> &[T] {
        &self.times
    }

    /// The slot of each row's key.
    pub fn slots(&self, points: &Points<T>) -> Vec<u32> {
        self.directory.find(points)
    }

    /// Slot `s` has the places `starts[s]..starts[s + 1]`.
    pub fn starts(&self) -> &[u32] {
        &self.starts
    }

    /// The row at each place, and then [`NO_ROW`].
    pub fn rows(&self) -> &[u32] {
        &self.rows
    }

    /// How many rows can match.
    pub fn usable_rows(&self) -> usize {
        self.rows.len() - 1 - self.starts[0] as usize
    }

    pub fn runs(&self) -> usize {
        self.directory.slots() - 1
    }

    /// How many runs had to be sorted.
    pub fn unordered_runs(&self) -> usize {
        self.unordered_runs
    }
}

/// The rows of all logs, in input order.
struct Input<T> {
    logs: Vec<Entries<T>>,
    renumberings: Vec<Renumbering>,
    ranges: Vec<Range<u32>>,
    /// Each segment's order, its log, and its number within that log.
    segments: Buffer<[u64; 3]>,
}

// SAFETY: the input does not change while it is shared.
unsafe impl<T: Time> Source<T> for Input<T> {
    fn stretches(&self) -> usize {
        self.segments.len()
    }

    fn stretch<'a>(&'a self, index: usize, scratch: &'a mut Vec<u32>) -> (Slots<'a>, &'a [T], Rows<'a>) {
        let [_, log, number] = self.segments[index].map(|word| word as usize);
        let segment: Segment = self.logs[log].segments[number];
        let (slots, times) = self.logs[log].read(segment);
        let slots = match (slots, self.renumberings[log].as_deref()) {
            (slots, None) => slots,
            (Slots::Same(slot), Some(new)) => Slots::Same(new[slot as usize]),
            (Slots::Each(slots), Some(new)) => {
                *scratch = gather_strided(new, 1, slots);
                Slots::Each(scratch)
            }
        };
        (slots, times, Rows::From(self.ranges[log].start + segment.rows().start as u32))
    }
}
