//! Shares of the search that threads take in turn.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Lists;
use crate::error::Result;
use crate::host::{Buffer, SharedPool};

/// Work grows faster than the lists do, so tasks are many, for the long ones to even out.
const TASKS_PER_THREAD: usize = 64;
/// The entries of the first variable's lists in one task.
const TASK_ENTRIES: Range<usize> = 16..8192;
/// Each part of a hub repeats the steps that come before the second loop.
const MOST_PARTS_PER_THREAD: usize = 4;

/// Some values of the first variable. A value with long lists, a *hub*, is a task several times over, and each of
/// those takes one part of the second loop.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Task {
    pub ids: [u32; 2],
    part: u32,
    parts: u32,
}

impl Task {
    /// Its part of a loop of so many turns.
    pub fn share(self, turns: usize) -> [u32; 2] {
        [self.part, self.part + 1].map(|part| (turns as u64 * u64::from(part) / u64::from(self.parts)) as u32)
    }
}

pub struct Tasks {
    tasks: Buffer<Task>,
    taken: AtomicUsize,
}

impl Tasks {
    /// `levels` have the lists of the first variable. Hubs are split only if the plan `has_second_loop`.
    pub fn new(pool: &SharedPool, levels: &[Lists], threads: usize, has_second_loop: bool) -> Result<Self> {
        let all: usize = levels.iter().map(|level| level.entries.ids.len()).sum();
        let target = (all / (TASKS_PER_THREAD * threads)).clamp(TASK_ENTRIES.start, TASK_ENTRIES.end);
        let most_parts = if has_second_loop && threads > 1 { MOST_PARTS_PER_THREAD * threads } else { 1 };
        let mut tasks = Buffer::new(pool);
        let mut add = |ids: [u32; 2], parts: usize| {
            (0..parts as u32).try_for_each(|part| tasks.extend_from_slice(&[Task { ids, part, parts: parts as u32 }]))
        };
        let (mut first, mut entries, end) = (0, 0, levels[0].bounds.len() as u32);
        for id in 0..end {
            let own: usize = levels.iter().map(|level| level.bounds[id as usize]).map(|[a, b]| (b - a) as usize).sum();
            if entries + own > target {
                add([first, id], usize::from(entries > 0))?;
                (first, entries) = (id, 0);
            }
            if own > target {
                add([id, id + 1], own.div_ceil(target).min(most_parts))?;
                first = id + 1;
            } else {
                entries += own;
            }
        }
        add([first, end], usize::from(entries > 0))?;
        Ok(Self { tasks, taken: AtomicUsize::new(0) })
    }

    pub(super) fn take(&self) -> Option<Task> {
        self.tasks.get(self.taken.fetch_add(1, Relaxed)).copied()
    }

    /// How many values of the first variable are split among threads.
    pub fn hubs(&self) -> usize {
        self.tasks.iter().filter(|task| task.part == 1).count()
    }

    /// The share of the tasks that has been taken.
    pub fn progress(&self) -> f64 {
        (self.taken.load(Relaxed) as f64 / self.tasks.len().max(1) as f64).min(1.0)
    }
}
