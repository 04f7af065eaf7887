//! The C++ objects that the kernels call: the writer of result columns, and the extra predicate.

use std::pin::Pin;

use cxx::UniquePtr;
use merganser_kernels::asof::{PairTest, Predicate, Verdict};
use merganser_kernels::error::Result;
use merganser_kernels::rows::ColumnSink;

use super::ffi::{AsOfPairTest, AsOfPredicate, AsOfVerdict, ColumnWriter};
use crate::host::host_error;

/// Only the kernels get one, and the texts that they write are valid.
pub(crate) struct Writer<'a>(pub Pin<&'a mut ColumnWriter>);

impl ColumnSink for Writer<'_> {
    fn room(&mut self, column: usize, rows: usize) -> Result<&mut [u8]> {
        self.0.as_mut().room(column, rows).map_err(host_error)
    }

    fn finish(&mut self, column: usize, rows: usize, validity: Option<&[u64]>) -> Result<()> {
        // SAFETY: the kernels have filled the room with values that came from a column of this type.
        unsafe { self.0.as_mut().finish(column, rows, validity.unwrap_or_default()) }.map_err(host_error)
    }
}

// SAFETY: a predicate is never changed, and a test belongs to one thread at a time, as DuckDB's own local states do.
unsafe impl Send for AsOfPredicate {}
unsafe impl Sync for AsOfPredicate {}
unsafe impl Send for AsOfPairTest {}

pub(super) struct HostPredicate(pub UniquePtr<AsOfPredicate>);
struct HostPairTest(UniquePtr<AsOfPairTest>);

impl Predicate for HostPredicate {
    fn steps(&self) -> bool {
        self.0.steps()
    }

    fn new_test(&self) -> Result<Box<dyn PairTest>> {
        Ok(Box::new(HostPairTest(self.0.new_test().map_err(host_error)?)))
    }
}

impl PairTest for HostPairTest {
    fn judge(&mut self, pairs: usize, fill: &dyn Fn(&mut dyn ColumnSink) -> Result<()>) -> Result<Vec<Verdict>> {
        fill(&mut Writer(self.0.pin_mut().start().map_err(host_error)?))?;
        let mut verdicts = vec![AsOfVerdict::OutOfBounds; pairs];
        self.0.pin_mut().judge(&mut verdicts).map_err(host_error)?;
        let verdict = |verdict| match verdict {
            AsOfVerdict::Passes => Verdict::Passes,
            AsOfVerdict::Fails => Verdict::Fails,
            _ => Verdict::OutOfBounds,
        };
        Ok(verdicts.into_iter().map(verdict).collect())
    }
}
