//! DuckDB's scheduler as the kernels' workers.

use std::sync::OnceLock;

use merganser_kernels::asof::{Step, Workers};
use merganser_kernels::error::Result;

use super::ffi;
use crate::guard::{Failure, guard};
use crate::host::host_error;

// SAFETY: it only calls DuckDB's scheduler and reads the interrupt flag, which are thread-safe.
unsafe impl Sync for ffi::HostWorkers {}

pub struct KernelStep<'a> {
    step: &'a Step<'a>,
    failure: OnceLock<Failure>,
}

impl KernelStep<'_> {
    pub fn call(&self, step: usize) -> bool {
        guard(|| (self.step)(step)).map_err(|failure| self.failure.set(failure)).is_ok()
    }
}

impl Workers for ffi::HostWorkers {
    fn threads(&self) -> usize {
        self.threads()
    }

    fn run(&self, steps: usize, step: &Step) -> Result<()> {
        let step = KernelStep { step, failure: OnceLock::new() };
        self.run_kernel(steps, &step).map_err(host_error)?;
        match step.failure.into_inner() {
            None => Ok(()),
            Some(Failure::Kernel(error)) => Err(error),
            Some(Failure::Panic(message)) => std::panic::resume_unwind(Box::new(message)),
        }
    }

    fn check(&self) -> Result<()> {
        self.check().map_err(host_error)
    }
}
