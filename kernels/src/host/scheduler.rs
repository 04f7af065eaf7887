//! Parallel work on the host's threads. The kernels start no thread, and none of theirs waits for another.
//!
//! A [`Job`] is a sequence of *phases*, each of numbered *steps* that may run at the same time. The thread that ends a
//! phase's last step begins the next phase.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Phase {
    pub steps: usize,
    /// The most steps that may run at once, for a phase whose steps each need a share of the memory.
    pub threads: usize,
}

impl Phase {
    /// The job is finished.
    pub const END: Self = Self::of(0);

    /// A phase for all of the host's threads.
    pub const fn of(steps: usize) -> Self {
        Self { steps, threads: usize::MAX }
    }
}

pub trait Job: Send + Sync {
    /// Begins the next phase, or returns one without steps if there is none. No step runs meanwhile.
    fn advance(&self) -> Result<Phase>;

    /// Runs one step of the present phase. After an error, the job is only dropped.
    fn step(&self, step: usize) -> Result<()>;
}

/// Runs a whole job with no host behind it. With one thread, it stays on the caller's, so a step may run a job itself.
pub fn run(job: &dyn Job, threads: usize) -> Result<()> {
    while let phase @ Phase { steps: 1.., .. } = job.advance()? {
        let next = AtomicUsize::new(0);
        let work = || {
            let steps = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            steps.take_while(|&step| step < phase.steps).try_for_each(|step| job.step(step))
        };
        match threads.min(phase.threads).min(phase.steps) {
            ..=1 => work()?,
            threads => thread::scope(|scope| {
                let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
                work().and(others.into_iter().try_for_each(|other| other.join().expect("no step panics")))
            })?,
        }
    }
    Ok(())
}
