//! Rows that an operator gives as a source: a job that prepares them, and then *tasks*, each for one thread at a time.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::Spec;
use crate::column::{Column, select};
use crate::error::Result;
use crate::host::scheduler::{AsyncJob, Job, Phase, Workers, lock};
use crate::rows::{ColumnSink, RowStore, Values, is_row};

/// The rows of one task are about as many as a row group has.
pub(super) const TASK_ROWS: u32 = 60 << 11;

pub(crate) trait Task: Send {
    /// Writes a batch, and returns its rows, which may be none; `None` once the task is over. A task takes its memory at
    /// the first call.
    fn next(&mut self, sink: &mut dyn ColumnSink, progress: &Progress) -> Result<Option<usize>>;
}

pub(crate) type Tasks = Vec<Box<dyn Task>>;

/// Tasks that one thread does in order, as one.
pub(crate) struct Sequence(pub VecDeque<Box<dyn Task>>);

impl Task for Sequence {
    fn next(&mut self, sink: &mut dyn ColumnSink, progress: &Progress) -> Result<Option<usize>> {
        while let Some(task) = self.0.front_mut() {
            match task.next(sink, progress)? {
                None => self.0.pop_front(),
                rows => return Ok(rows),
            };
        }
        Ok(None)
    }
}

/// A row counts once for each time that it is read.
pub(crate) struct Progress {
    done: AtomicU64,
    total: u64,
}

impl Progress {
    pub fn add(&self, rows: usize) {
        self.done.fetch_add(rows as u64, Relaxed);
    }
}

/// Its rows can be read once it has run as a [`Job`].
pub struct Output {
    threads: usize,
    job: AsyncJob<Tasks>,
    /// The tasks that no reader has taken, each with its number.
    tasks: Mutex<VecDeque<(usize, Box<dyn Task>)>>,
    progress: Arc<Progress>,
}

impl Output {
    pub(crate) fn new<F>(threads: usize, total_rows: u64, prepare: impl FnOnce(Workers, Arc<Progress>) -> F) -> Self
    where
        F: Future<Output = Result<Tasks>> + Send + 'static,
    {
        let progress = Arc::new(Progress { done: 0.into(), total: total_rows });
        let job = AsyncJob::new(threads, |workers| prepare(workers, progress.clone()));
        Self { threads, job, tasks: Mutex::default(), progress }
    }

    /// An output that needs no preparing.
    pub(super) fn of(tasks: Tasks, threads: usize, total_rows: u64) -> Self {
        Self::new(tasks.len().clamp(1, threads), total_rows, |_, _| std::future::ready(Ok(tasks)))
    }

    /// The most threads that may read.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Between zero and one.
    pub fn progress(&self) -> f64 {
        let Progress { done, total } = &*self.progress;
        (done.load(Relaxed).min(*total) + 1) as f64 / (total + 1) as f64
    }
}

impl Job for Output {
    fn advance(&self) -> Result<Phase> {
        let phase = self.job.advance()?;
        lock(&self.tasks).extend(self.job.take().into_iter().flatten().enumerate());
        Ok(phase)
    }

    fn step(&self, step: usize) -> Result<()> {
        self.job.step(step)
    }
}

/// One thread's share of an [`Output`].
#[derive(Default)]
pub struct OutputReader {
    task: Option<Box<dyn Task>>,
    number: usize,
}

impl OutputReader {
    /// Writes a batch, and returns its rows, which may be none; `None` at the end.
    pub fn next(&mut self, output: &Output, sink: &mut dyn ColumnSink) -> Result<Option<usize>> {
        loop {
            if let Some(task) = &mut self.task
                && let Some(rows) = task.next(sink, &output.progress)?
            {
                return Ok(Some(rows));
            }
            self.task = None;
            let Some((number, task)) = lock(&output.tasks).pop_front() else { return Ok(None) };
            (self.number, self.task) = (number, Some(task));
        }
    }

    /// The number of the task that gave the last batch. The rows are in order by task.
    pub fn task(&self) -> usize {
        self.number
    }
}

/// The left rows that are in the result, given what was `found` for each; `None` if that is all of them.
pub(super) fn kept_rows(spec: &Spec, found: &[u32]) -> Option<Vec<u32>> {
    let all = spec.left.is_outer || found.iter().copied().max().is_none_or(is_row);
    (!all).then(|| select(0..found.len(), |row| is_row(found[row])))
}

/// Writes the `rows` of the columns, or else all their rows, as the sink's columns from `first`.
pub(crate) fn write_rows(
    columns: &[Column],
    rows: Option<&[u32]>,
    sink: &mut dyn ColumnSink,
    first: usize,
) -> Result<()> {
    columns.iter().zip(first..).try_for_each(|(column, target)| match rows {
        Some(rows) => sink.copy(target, &Values::pick(&[*column], rows)[0].column()),
        None => sink.copy(target, column),
    })
}

/// Writes the right columns of the result, for the `kept` ones among the rows `found`. Returns how many rows that is.
pub(super) fn write_right(
    spec: &Spec,
    store: &RowStore,
    found: &[u32],
    kept: Option<&[u32]>,
    sink: &mut dyn ColumnSink,
) -> Result<usize> {
    let picked = kept.map(|rows| crate::column::gather(found, rows));
    let rows = picked.as_deref().unwrap_or(found);
    store.write(0..spec.right.output.len(), rows, sink, spec.left.output.len())?;
    Ok(rows.len())
}

/// Writes the left columns of right rows that have no partner.
pub(super) fn write_no_left(spec: &Spec, rows: usize, sink: &mut dyn ColumnSink) -> Result<()> {
    (0..spec.left.output.len()).try_for_each(|column| sink.nulls(column, rows))
}
