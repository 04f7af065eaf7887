//! What the threads of one join share: the right side, indexed if it fits in memory and spilled if not.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use super::external::{self, SpilledRight};
use super::indexed::IndexedRows;
use super::memory::{ExternalPlan, Memory};
use super::output::{Progress, TASK_ROWS, Task, Tasks, write_no_left, write_right};
use super::pieces::{Piece, output_row_bytes};
use super::right_sink::Share;
use super::spec::Context;
use super::{Output, Spec};
use crate::column::BATCH_ROWS;
use crate::error::Result;
use crate::host::scheduler::{AsyncJob, Workers, lock};
use crate::host::{Budget, SharedPool};
use crate::ordered::{Cursors, Time};
use crate::rows::{ColumnSink, MatchedFlags};

/// The host fills [`RightSink`](super::RightSink)s, runs [`finish_right`](Self::finish_right), passes the left rows
/// through [`LeftStream`](super::LeftStream)s, and then reads the [`late_output`](Self::late_output).
pub struct Join<T> {
    pub(crate) context: Arc<Context>,
    pub(super) memory: Memory,
    pub(super) spilling: AtomicBool,
    /// The shares that no sink has at the moment. They are handed on, so there are no more of them than threads.
    pub(super) idle: Mutex<Vec<Share<T>>>,
    right: OnceLock<Right<T>>,
    /// The other joins that get the same right side.
    sharers: Mutex<Vec<Arc<Self>>>,
    /// The left input, if the right side has spilled.
    pub(super) left: Mutex<Vec<Piece>>,
    report: Mutex<Option<String>>,
}

pub(crate) enum Right<T> {
    /// The flags are there for RIGHT and FULL joins.
    Indexed { rows: Arc<IndexedRows<T>>, matched: Option<Arc<MatchedFlags>> },
    /// The external join takes the rows.
    Spilled { rows: Mutex<Option<SpilledRight>>, output_row_bytes: u64 },
}

impl<T> Right<T> {
    fn share(&self, pool: &SharedPool) -> Result<Self> {
        Ok(match self {
            Self::Indexed { rows, .. } => Self::Indexed { rows: rows.clone(), matched: None },
            Self::Spilled { rows, output_row_bytes } => {
                let rows = lock(rows).as_ref().map(|rows| rows.share(pool)).transpose()?;
                Self::Spilled { rows: Mutex::new(rows), output_row_bytes: *output_row_bytes }
            }
        })
    }
}

impl<T: Time> Join<T> {
    pub fn new(pool: &SharedPool, budget: Budget, spec: Spec) -> Arc<Self> {
        Self::with_extra_row_bytes(pool, budget, spec, 0)
    }

    /// For an owner that will itself need so many bytes for each right row in memory.
    pub(crate) fn with_extra_row_bytes(pool: &SharedPool, budget: Budget, spec: Spec, bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            context: Context::new(pool, spec),
            spilling: budget.host().forces_spilling().into(),
            memory: Memory::new(budget).with_extra_row_bytes(bytes),
            idle: Mutex::default(),
            right: OnceLock::new(),
            sharers: Mutex::default(),
            left: Mutex::default(),
            report: Mutex::default(),
        })
    }

    /// A join that has no sinks, and gets our right side once that is finished. Its `spec` must have our keys and our right
    /// [`Side`](super::Side), which is not an outer one.
    pub fn new_sharer(&self, pool: &SharedPool, budget: Budget, spec: Spec) -> Arc<Self> {
        let own = &self.context.spec;
        assert!(!own.right.is_outer && !spec.right.is_outer && own.key_kinds() == spec.key_kinds());
        // A format has the seed with which its keys are hashed.
        let sharer = Self::new(pool, budget, Spec { keys: own.keys.clone(), ..spec });
        lock(&self.sharers).push(sharer.clone());
        sharer
    }

    /// The most threads that should sink right rows at once.
    pub fn right_threads(&self) -> usize {
        self.memory.right_threads(&self.context.spec)
    }

    /// Once every sink is finished, and before [`finish_right`](Self::finish_right): whether the result is sure to be empty.
    pub fn gives_nothing(&self) -> bool {
        let spec = &self.context.spec;
        !spec.left.is_outer && !spec.right.is_outer && lock(&self.idle).iter().all(Share::cannot_match)
    }

    /// The job that follows the last sink.
    pub fn finish_right(self: &Arc<Self>) -> AsyncJob<()> {
        let join = self.clone();
        AsyncJob::new(self.right_threads(), |workers| async move { join.settle_right(&workers).await })
    }

    /// What [`finish_right`](Self::finish_right) does, within another job.
    pub(crate) async fn settle_right(&self, workers: &Workers) -> Result<()> {
        let mut shares = std::mem::take(&mut *lock(&self.idle));
        if shares.is_empty() {
            shares.push(Share::new(self)?);
        }
        let spilled = self.spilling.load(Relaxed);
        let right = if spilled { self.spill(shares, workers).await } else { self.index(shares, workers).await }?;
        self.memory.settle(spilled);
        for sharer in std::mem::take(&mut *lock(&self.sharers)) {
            sharer.memory.settle(spilled);
            assert!(sharer.right.set(right.share(&self.context.pool)?).is_ok(), "a join shares one right side");
        }
        assert!(self.right.set(right).is_ok(), "the right side is finished once");
        Ok(())
    }

    async fn index(&self, shares: Vec<Share<T>>, workers: &Workers) -> Result<Right<T>> {
        let writers = shares.into_iter().map(Share::into_writer).collect();
        let rows = Arc::new(IndexedRows::build(writers, workers).await?);
        let (usable, runs, unordered) = (rows.index.usable_rows(), rows.index.runs(), rows.index.unordered_runs());
        *lock(&self.report) =
            Some(format!("indexed {usable} right rows in {runs} runs, of which {unordered} had to be sorted"));
        let end = rows.store.ranges().last().map_or(0, |range| range.end as usize);
        let matched =
            self.context.spec.right.is_outer.then(|| MatchedFlags::new(&self.context.pool, end).map(Arc::new));
        Ok(Right::Indexed { rows, matched: matched.transpose()? })
    }

    async fn spill(&self, shares: Vec<Share<T>>, workers: &Workers) -> Result<Right<T>> {
        let all = workers.map(shares, |share| share.into_spilled(&self.context)).await?;
        let rows = SpilledRight::unite(&self.context.pool, all)?;
        Ok(Right::Spilled { output_row_bytes: output_row_bytes(&rows.pieces), rows: Mutex::new(Some(rows)) })
    }

    pub(crate) fn right(&self) -> &Right<T> {
        self.right.get().expect("the right side is finished")
    }

    pub fn has_spilled(&self) -> bool {
        matches!(self.right.get(), Some(Right::Spilled { .. }))
    }

    /// The most threads that should stream left rows at once.
    pub fn left_threads(&self) -> usize {
        self.memory.left_threads(match self.right.get() {
            Some(Right::Indexed { rows, .. }) => Cursors::bytes(&rows.index),
            _ => 0,
        })
    }

    /// The rows that come once every stream is finished: all rows of a spilled join, or else the unmatched right rows.
    pub fn late_output(&self) -> Output {
        self.late_output_by(|plan, right, left| external::join::<T>(&self.context, plan, right, left))
    }

    /// The same, with another external join.
    pub(crate) fn late_output_by(
        &self,
        external: impl FnOnce(ExternalPlan, SpilledRight, Vec<Piece>) -> (Output, String),
    ) -> Output {
        match self.right() {
            Right::Spilled { rows, .. } => {
                let (right, left) =
                    (lock(rows).take().expect("the output is read once"), std::mem::take(&mut *lock(&self.left)));
                let (output, report) = external(self.memory.plan_external(), right, left);
                *lock(&self.report) = Some(report);
                output
            }
            Right::Indexed { matched: None, .. } => Output::of(Vec::new(), 1, 0),
            Right::Indexed { rows: right, matched: Some(matched) } => {
                let mut tasks = Tasks::new();
                for range in right.store.ranges() {
                    for first in range.clone().step_by(TASK_ROWS as usize) {
                        let (context, right, matched) = (self.context.clone(), right.clone(), matched.clone());
                        tasks.push(Box::new(Unmatched {
                            context,
                            right,
                            matched,
                            rows: first..range.end.min(first + TASK_ROWS),
                        }));
                    }
                }
                let rows = right.store.ranges().iter().map(|range| range.len() as u64).sum();
                Output::of(tasks, self.memory.budget.threads(), rows)
            }
        }
    }

    /// A line for the trace about the last thing that the join has done, unless it has been taken.
    pub fn take_report(&self) -> Option<String> {
        lock(&self.report).take()
    }
}

/// Those of some stored right rows that no left row has chosen.
struct Unmatched<T> {
    context: Arc<Context>,
    right: Arc<IndexedRows<T>>,
    matched: Arc<MatchedFlags>,
    rows: Range<u32>,
}

impl<T: Time> Task for Unmatched<T> {
    fn next(&mut self, sink: &mut dyn ColumnSink, progress: &Progress) -> Result<Option<usize>> {
        if self.rows.is_empty() {
            return Ok(None);
        }
        let batch = self.rows.start..self.rows.end.min(self.rows.start + BATCH_ROWS as u32);
        self.rows.start = batch.end;
        progress.add(batch.len());
        let rows = self.matched.unmarked(batch);
        write_no_left(&self.context.spec, rows.len(), sink)?;
        write_right(&self.context.spec, &self.right.store, &rows, None, sink).map(Some)
    }
}
