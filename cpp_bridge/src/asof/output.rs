//! The jobs of both operators, and the rows that they give as sources.

use std::pin::Pin;

use merganser_kernels::asof::{Output, OutputReader};
use merganser_kernels::host::scheduler::{AsyncJob, Job};

use super::callbacks::Writer;
use super::ffi::{ColumnWriter, JobPhase};
use crate::guard::{Guarded, guard};

pub struct AsOfJob(pub(super) AsyncJob<()>);

impl AsOfJob {
    pub fn advance(&self) -> Guarded<JobPhase> {
        guard(|| self.0.advance().map(JobPhase::from))
    }

    pub fn step(&self, step: usize) -> Guarded<()> {
        guard(|| self.0.step(step))
    }
}

pub struct AsOfOutput(pub(super) Output);

impl AsOfOutput {
    pub fn advance(&self) -> Guarded<JobPhase> {
        guard(|| self.0.advance().map(JobPhase::from))
    }

    pub fn step(&self, step: usize) -> Guarded<()> {
        guard(|| self.0.step(step))
    }

    pub fn threads(&self) -> Guarded<usize> {
        guard(|| Ok(self.0.threads()))
    }

    pub fn progress(&self) -> Guarded<f64> {
        guard(|| Ok(self.0.progress()))
    }

    pub fn new_reader(&self) -> Guarded<Box<AsOfReader>> {
        guard(|| Ok(Box::new(AsOfReader(OutputReader::default()))))
    }
}

pub struct AsOfReader(OutputReader);

impl AsOfReader {
    pub fn next(&mut self, output: &AsOfOutput, writer: Pin<&mut ColumnWriter>, rows: &mut usize) -> Guarded<bool> {
        guard(|| Ok(self.0.next(&output.0, &mut Writer(writer))?.map(|written| *rows = written).is_some()))
    }

    pub fn task(&self) -> Guarded<usize> {
        guard(|| Ok(self.0.task()))
    }
}
