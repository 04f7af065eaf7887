//! The host's threads.

use std::sync::Mutex;
use std::thread;

use crate::error::Result;

pub type Step<'a> = dyn Fn(usize) -> Result<()> + Sync + 'a;

pub trait Workers: Sync {
    fn threads(&self) -> usize;

    /// Calls `step(0)` to `step(steps - 1)` on any threads, and returns when all have. Stops at the first error.
    fn run(&self, steps: usize, step: &Step) -> Result<()>;

    /// Fails once the query has been interrupted. A step that can take long calls this now and then.
    fn check(&self) -> Result<()>;
}

/// Runs `work` on each item, and returns the results in the items' order.
pub(super) fn map<I: Send, R: Send>(
    workers: &dyn Workers,
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    const UNSHARED: &str = "each cell is locked once";
    let cells: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    workers.run(cells.len(), &|index| {
        let mut cell = cells[index].lock().expect(UNSHARED);
        cell.1 = cell.0.take().map(&work).transpose()?;
        Ok(())
    })?;
    Ok(cells.into_iter().filter_map(|cell| cell.into_inner().expect(UNSHARED).1).collect())
}

/// Workers with no host behind them, for tests and benchmarks.
pub struct Threads(pub usize);

impl Workers for Threads {
    fn threads(&self) -> usize {
        self.0
    }

    fn run(&self, steps: usize, step: &Step) -> Result<()> {
        let share = |first| (first..steps).step_by(self.0).try_for_each(step);
        thread::scope(|scope| {
            let others: Vec<_> = (1..self.0.min(steps)).map(|first| scope.spawn(move || share(first))).collect();
            share(0).and(others.into_iter().try_for_each(|other| other.join().expect("no step panics")))
        })
    }

    fn check(&self) -> Result<()> {
        Ok(())
    }
}
