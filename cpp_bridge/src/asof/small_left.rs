//! A left side that is read before the right.

use std::pin::Pin;
use std::sync::Arc;

use cxx::SharedPtr;
use merganser_kernels::asof::dimension::{Narrowing, narrows_left};
use merganser_kernels::asof::{ScanFilter, SideRows, SmallLeft, SmallLeftSink, Spec, left_is_small};

use super::callbacks::Writer;
use super::ffi::{AsOfScanFilter, AsOfSpec, ColumnView, ColumnWriter, HostPool, PlanForm};
use super::timed::{Timed, timed};
use super::{AsOfJob, AsOfOutput};
use crate::guard::{Guarded, guard};
use crate::host;
use crate::plan::read::Reader;

pub fn asof_left_is_small(left_rows: u64, right_rows: u64) -> Guarded<bool> {
    guard(|| Ok(left_is_small(left_rows, right_rows)))
}

pub fn dimension_narrows_left(plan: &PlanForm, top: usize, left: f64, kept: f64, right: f64) -> Guarded<bool> {
    guard(|| Ok(narrows_left(&Reader::new(plan).plan(), top, Narrowing { left, kept, right })))
}

pub struct AsOfSmallLeft(pub(super) Timed<Arc<SmallLeft<u64>>, Arc<SmallLeft<u128>>>);

pub fn new_asof_small_left(pool: SharedPtr<HostPool>, spec: &AsOfSpec, right_rows: u64) -> Guarded<Box<AsOfSmallLeft>> {
    guard(|| {
        let (pool, budget, spec) = (host::pool(pool.clone()), host::budget(pool), Spec::from(spec));
        Ok(Box::new(AsOfSmallLeft(
            timed!(map Timed::of(spec.time), () => SmallLeft::new(&pool, budget, spec, right_rows)),
        )))
    })
}

impl AsOfSmallLeft {
    pub fn threads(&self) -> Guarded<usize> {
        guard(|| Ok(timed!(&self.0, left => left.threads())))
    }

    pub fn new_sink(&self) -> Guarded<Box<AsOfLeftSink>> {
        guard(|| Ok(Box::new(AsOfLeftSink(timed!(&self.0, left => SmallLeftSink::new(left))))))
    }

    pub fn finish_sink(&self, sink: Box<AsOfLeftSink>) -> Guarded<()> {
        guard(|| timed!(&self.0, left => sink.0.finish(left)))
    }

    pub fn finish(&self) -> Guarded<Box<AsOfJob>> {
        guard(|| Ok(Box::new(AsOfJob(timed!(&self.0, left => left.finish())))))
    }

    pub fn scan_filter(&self, column: usize, values: Pin<&mut ColumnWriter>) -> Guarded<AsOfScanFilter> {
        guard(|| {
            let (listed, has_lower, has_upper) = match timed!(&self.0, left => left.scan_filter(column, &mut Writer(values))?)
            {
                ScanFilter::Anything => (0, false, false),
                ScanFilter::OneOf(values) => (values, false, false),
                ScanFilter::Between => (0, true, true),
                ScanFilter::AtLeast => (0, true, false),
                ScanFilter::AtMost => (0, false, true),
            };
            Ok(AsOfScanFilter { listed, has_lower, has_upper })
        })
    }

    pub fn report(&self) -> Guarded<String> {
        guard(|| Ok(timed!(&self.0, left => left.report())))
    }

    pub fn output(&self) -> Guarded<Box<AsOfOutput>> {
        guard(|| Ok(Box::new(AsOfOutput(timed!(&self.0, left => left.output())))))
    }
}

pub struct AsOfLeftSink(SmallLeftSink);

impl AsOfLeftSink {
    /// # Safety
    /// As for [`host::columns`].
    pub unsafe fn append(&mut self, output: &[ColumnView], search: &[ColumnView], order: u64) -> Guarded<()> {
        guard(|| {
            // SAFETY: the caller's promise.
            let (output, search) = unsafe { (&host::columns(output), &host::columns(search)) };
            self.0.append(SideRows { count: search[0].rows(), output, search }, order)
        })
    }
}
