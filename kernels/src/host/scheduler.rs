//! Parallel work on the host's threads. The kernels start no thread, and none of theirs waits for another.
//!
//! A [`Job`] is a sequence of *phases*, each of numbered *steps* that may run at the same time. The thread that ends a
//! phase's last step begins the next phase.

use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};
use std::task::{Context, Poll, Waker};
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

/// A poisoned lock only means that the query has failed, and its state is about to be dropped.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A job written as an `async` function, in which each `.await` is a phase. That suits work whose phases depend on the
/// data, such as a recursive sort. There is no runtime: [`advance`](Job::advance) resumes the function.
pub struct AsyncJob<T> {
    workers: Workers,
    function: Mutex<Pin<Box<dyn Future<Output = Result<T>> + Send>>>,
    result: Mutex<Option<T>>,
}

impl<T: Send> AsyncJob<T> {
    /// At most `threads` steps will run at once.
    pub(crate) fn new<F>(threads: usize, function: impl FnOnce(Workers) -> F) -> Self
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let workers = Workers { threads, posted: Arc::default() };
        Self { function: Mutex::new(Box::pin(function(workers.clone()))), workers, result: Mutex::new(None) }
    }

    /// Does the whole job as [`run`] does, and returns what the function did.
    pub fn finish(self) -> Result<T> {
        run(&self, self.workers.threads)?;
        Ok(self.take().expect("the function has returned"))
    }

    /// What the function returned, once the job is finished.
    pub fn take(&self) -> Option<T> {
        lock(&self.result).take()
    }
}

impl<T: Send> Job for AsyncJob<T> {
    fn advance(&self) -> Result<Phase> {
        match lock(&self.function).as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(result) => {
                *lock(&self.result) = Some(result?);
                Ok(Phase::END)
            }
            Poll::Pending => {
                let posted = self.workers.posted.read().unwrap_or_else(PoisonError::into_inner);
                Ok(Phase { steps: posted.expect("only a phase is awaited").0, threads: self.workers.threads })
            }
        }
    }

    fn step(&self, step: usize) -> Result<()> {
        let posted = self.workers.posted.read().unwrap_or_else(PoisonError::into_inner);
        posted.expect("a phase has begun").1(step)
    }
}

type StepFunction<'a> = dyn Fn(usize) -> Result<()> + Sync + 'a;

/// How the function of an [`AsyncJob`] starts its phases.
#[derive(Clone)]
pub(crate) struct Workers {
    threads: usize,
    /// The steps of the present phase. A running step holds this for reading.
    posted: Arc<RwLock<Option<(usize, &'static StepFunction<'static>)>>>,
}

impl Workers {
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// A phase with a step for each item. Returns the results in the items' order.
    pub async fn map<I: Send, R: Send>(&self, items: Vec<I>, work: impl Fn(I) -> Result<R> + Sync) -> Result<Vec<R>> {
        struct Withdraw<'a>(&'a Workers);
        impl Drop for Withdraw<'_> {
            fn drop(&mut self) {
                *self.0.posted.write().unwrap_or_else(PoisonError::into_inner) = None;
            }
        }

        if items.len() <= 1 {
            return items.into_iter().map(work).collect();
        }
        let cells: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        {
            let step = |index: usize| {
                let mut cell = lock(&cells[index]);
                cell.1 = cell.0.take().map(&work).transpose()?;
                Ok(())
            };
            let _withdraw = Withdraw(self);
            // SAFETY: `_withdraw` takes the reference back, after any running step, before `step` is dropped. This future
            // is only ever awaited within the function of its job, which owns all that it borrows and never leaks it.
            let step = unsafe { std::mem::transmute::<&StepFunction<'_>, &'static StepFunction<'static>>(&step) };
            *self.posted.write().unwrap_or_else(PoisonError::into_inner) = Some((cells.len(), step));
            let mut resumed = false;
            std::future::poll_fn(
                |_| if std::mem::replace(&mut resumed, true) { Poll::Ready(()) } else { Poll::Pending },
            )
            .await;
        }
        Ok(cells.iter().map(|cell| lock(cell).1.take().expect("every step has run")).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    #[test]
    fn each_phase_sees_the_results_of_the_one_before() {
        for threads in [1, 4] {
            let job = AsyncJob::new(threads, |workers| async move {
                let squares = workers.map((0..100).collect(), |number: usize| Ok(number * number)).await?;
                workers.map((1..100).collect(), |number: usize| Ok(squares[number] - squares[number - 1])).await
            });
            assert!(job.finish().unwrap().into_iter().eq((1..199).step_by(2)));
        }
    }

    #[test]
    fn a_failed_step_ends_the_job() {
        let error = Error::Host("stop".into());
        let job = AsyncJob::<()>::new(3, |workers| {
            let error = error.clone();
            async move {
                workers.map((0..9).collect(), |step: u8| if step == 5 { Err(error.clone()) } else { Ok(()) }).await?;
                panic!("the job went on")
            }
        });
        assert_eq!(job.finish(), Err(error));
    }
}
