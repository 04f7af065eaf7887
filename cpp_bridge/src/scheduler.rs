//! What the scheduler in `host/scheduler.cpp` learns from a kernel's job.

use merganser_kernels::host::scheduler::Phase;

#[cxx::bridge(namespace = "merganser")]
pub mod ffi {
    /// As `Phase` in the kernels: no steps mean that the job is finished.
    struct JobPhase {
        steps: usize,
        threads: usize,
    }
}

impl From<Phase> for ffi::JobPhase {
    fn from(Phase { steps, threads }: Phase) -> Self {
        Self { steps, threads }
    }
}
