//! How much of the memory a join may take, and how many threads can work within that.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::Spec;
use crate::host::Budget;

/// The part of the limit that a join may take. An index cannot be evicted, and the operators that the output flows into
/// have yet to ask for their memory.
const LIMIT_FIFTHS: usize = 3;
/// Row numbers have 32 bits, and some go unused between threads.
const MOST_ROWS: u64 = 1 << 31;
/// Each thread leaves a page of every column half empty. With this much for each, that wastes an eighth.
const THREAD_BYTES_PER_COLUMN: usize = 8 << 20;
/// Beyond this the columns are so many that few inputs fill a page of each.
const MOST_THREAD_BYTES: usize = 128 << 20;
/// With less than this for each thread of an external join, its pieces would shrink to a fraction of a block.
const EXTERNAL_THREAD_BYTES: usize = 32 << 20;
/// A step's rows get one part in this many of its thread's memory: a column that has just grown is half empty, and a
/// sample may misjudge a partition.
const STEP_DIVISOR: usize = 3;
/// This keeps a step's row numbers within 32 bits, and its time within seconds.
const MOST_STEP_BYTES: usize = 1 << 30;
/// All threads' cursors together may take one part in this many of the limit.
const CURSOR_DIVISOR: usize = 8;
/// Forced spilling cuts even the smallest input into about so many partitions and slabs.
const FORCED_CUTS: u64 = 5;

pub(super) struct Memory {
    pub budget: Budget,
    /// The most that the join will ask for.
    cap: usize,
    pub can_spill: bool,
    granted: AtomicUsize,
    /// The bytes and the rows of the right side so far.
    bytes: AtomicUsize,
    rows: AtomicU64,
    /// What each right row counts for, beside its footprint.
    extra_row_bytes: usize,
}

impl Memory {
    pub fn new(budget: Budget) -> Self {
        let (cap, can_spill) = (budget.host().operator_limit() / 5 * LIMIT_FIFTHS, budget.host().can_spill());
        Self { budget, cap, can_spill, granted: 0.into(), bytes: 0.into(), rows: 0.into(), extra_row_bytes: 0 }
    }

    pub fn with_extra_row_bytes(self, extra_row_bytes: usize) -> Self {
        Self { extra_row_bytes, ..self }
    }

    /// How many threads may write and index right rows.
    pub fn right_threads(&self, spec: &Spec) -> usize {
        // The log is two more columns.
        let columns = spec.right.output.len() + spec.right.tested.len() + 2;
        let thread_bytes = (columns * THREAD_BYTES_PER_COLUMN).min(MOST_THREAD_BYTES);
        // What cannot be spilled has to fit, so there each thread's waste and its own table of keys cost more.
        let thread_bytes = if self.can_spill { thread_bytes } else { 4 * thread_bytes };
        (self.cap / thread_bytes).clamp(1, self.budget.threads())
    }

    /// How many threads may stream left rows, if each has cursors of this size.
    pub fn left_threads(&self, cursor_bytes: usize) -> usize {
        (self.budget.host().operator_limit() / CURSOR_DIVISOR / cursor_bytes.max(1)).clamp(1, self.budget.threads())
    }

    /// Notes that a thread has added `rows`, and that its footprint went from `before` to `after`. Returns whether the
    /// right side may stay in memory, after asking the host for more if need be.
    pub fn admit(&self, rows: usize, before: usize, after: usize) -> bool {
        let growth = after.wrapping_sub(before).wrapping_add(rows * self.extra_row_bytes);
        let bytes = self.bytes.fetch_add(growth, Relaxed).wrapping_add(growth);
        if !self.can_spill {
            return true;
        }
        if bytes > self.granted.load(Relaxed) {
            self.granted.store(self.budget.host().grant(bytes.saturating_mul(2).min(self.cap)).min(self.cap), Relaxed);
        }
        bytes <= self.granted.load(Relaxed) && self.rows.fetch_add(rows as u64, Relaxed) + rows as u64 <= MOST_ROWS
    }

    /// Gives back all but the memory of the right side, which is none if it has spilled.
    pub fn settle(&self, spilled: bool) {
        self.budget.host().grant(if spilled { 0 } else { self.bytes.load(Relaxed) });
    }

    /// Asks for the memory of an external join, and divides it.
    pub fn plan_external(&self) -> ExternalPlan {
        let host = self.budget.host();
        let bytes = host.grant(self.cap).min(self.cap);
        let threads = (bytes / EXTERNAL_THREAD_BYTES).clamp(1, self.budget.threads());
        let step_bytes = (bytes / threads / STEP_DIVISOR).clamp(1, MOST_STEP_BYTES) as u64;
        ExternalPlan { threads, step_bytes, forced: host.forces_spilling() }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ExternalPlan {
    pub threads: usize,
    /// What the rows that one thread has in memory may weigh.
    pub step_bytes: u64,
    forced: bool,
}

impl ExternalPlan {
    /// How much of the `total` one step takes on.
    pub fn share_of(self, total: u64) -> u64 {
        if self.forced { self.step_bytes.min(total / FORCED_CUTS + 1) } else { self.step_bytes }
    }
}
