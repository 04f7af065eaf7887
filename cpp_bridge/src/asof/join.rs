//! The join, its right sinks and its left streams.

use std::pin::Pin;
use std::sync::Arc;

use cxx::{SharedPtr, UniquePtr};
use merganser_kernels::asof::{Comparison, Join, LeftStream, RightSink, Side, SideRows, Spec};
use merganser_kernels::column::Kind;
use merganser_kernels::keys::{KeyColumn, KeyFormat};

use super::callbacks::{HostPredicate, Writer};
use super::ffi::{AsOfPredicate, AsOfSide, AsOfSpec, ColumnView, ColumnWriter, HostPool, ValueKind};
use super::timed::{Timed, timed};
use super::{AsOfJob, AsOfOutput, AsOfSmallLeft};
use crate::guard::{Guarded, guard};
use crate::host;

impl From<&AsOfSide> for Side {
    fn from(side: &AsOfSide) -> Self {
        let kinds = |kinds: &[ValueKind]| kinds.iter().map(|&kind| Kind::from(kind)).collect();
        Self { output: kinds(&side.output), tested: kinds(&side.tested), is_outer: side.is_outer }
    }
}

impl From<&AsOfSpec> for Spec {
    fn from(spec: &AsOfSpec) -> Self {
        let keys = spec.keys.iter().map(|key| KeyColumn { kind: key.kind.into(), nullable: key.nullable });
        let output = |&column: &usize| (column < spec.right.output.len()).then_some(column);
        Self {
            keys: KeyFormat::new(keys.collect()),
            time: spec.time.into(),
            comparison: Comparison { forward: spec.forward, strict: spec.strict },
            left: (&spec.left).into(),
            right: (&spec.right).into(),
            tested_outputs: spec.tested_outputs.iter().map(output).collect(),
            predicate: None,
            keeps_order: spec.keeps_order,
        }
    }
}

pub struct AsOfJoin(Timed<Arc<Join<u64>>, Arc<Join<u128>>>);

pub fn new_asof_join(
    pool: SharedPtr<HostPool>,
    spec: &AsOfSpec,
    predicate: UniquePtr<AsOfPredicate>,
) -> Guarded<Box<AsOfJoin>> {
    guard(|| {
        let predicate = (!predicate.is_null()).then(|| Arc::new(HostPredicate(predicate)) as _);
        let (pool, budget, spec) = (host::pool(pool.clone()), host::budget(pool), Spec { predicate, ..spec.into() });
        Ok(Box::new(AsOfJoin(timed!(map Timed::of(spec.time), () => Join::new(&pool, budget, spec)))))
    })
}

impl AsOfJoin {
    pub fn right_threads(&self) -> Guarded<usize> {
        guard(|| Ok(timed!(&self.0, join => join.right_threads())))
    }

    pub fn new_sink(&self) -> Guarded<Box<AsOfRightSink>> {
        guard(|| Ok(Box::new(AsOfRightSink(timed!(map &self.0, join => RightSink::new(join, None)?)))))
    }

    pub fn new_filtered_sink(&self, left: &AsOfSmallLeft) -> Guarded<Box<AsOfRightSink>> {
        guard(|| {
            Ok(Box::new(AsOfRightSink(match (&self.0, &left.0) {
                (Timed::Narrow(join), Timed::Narrow(left)) => Timed::Narrow(RightSink::new(join, Some(left))?),
                (Timed::Wide(join), Timed::Wide(left)) => Timed::Wide(RightSink::new(join, Some(left))?),
                _ => panic!("the times of one join have one width"),
            })))
        })
    }

    pub fn gives_nothing(&self) -> Guarded<bool> {
        guard(|| Ok(timed!(&self.0, join => join.gives_nothing())))
    }

    pub fn finish_right(&self) -> Guarded<Box<AsOfJob>> {
        guard(|| Ok(Box::new(AsOfJob(timed!(&self.0, join => join.finish_right())))))
    }

    pub fn has_spilled(&self) -> Guarded<bool> {
        guard(|| Ok(timed!(&self.0, join => join.has_spilled())))
    }

    pub fn left_threads(&self) -> Guarded<usize> {
        guard(|| Ok(timed!(&self.0, join => join.left_threads())))
    }

    pub fn new_stream(&self) -> Guarded<Box<AsOfStream>> {
        guard(|| Ok(Box::new(AsOfStream(timed!(map &self.0, join => LeftStream::new(join)?)))))
    }

    pub fn late_output(&self) -> Guarded<Box<AsOfOutput>> {
        guard(|| Ok(Box::new(AsOfOutput(timed!(&self.0, join => join.late_output())))))
    }

    pub fn take_report(&self) -> Guarded<String> {
        guard(|| Ok(timed!(&self.0, join => join.take_report()).unwrap_or_default()))
    }
}

/// Copies the `rows` to the front of `into`, and counts them. `None` stands for all rows of the `search` columns.
fn deliver(rows: Option<&[u32]>, search: &[ColumnView], into: &mut [u32]) -> usize {
    rows.inspect(|rows| into[..rows.len()].copy_from_slice(rows)).map_or(search[0].rows, <[u32]>::len)
}

pub struct AsOfRightSink(Timed<RightSink<u64>, RightSink<u128>>);

impl AsOfRightSink {
    pub fn wants_rows(&self) -> Guarded<bool> {
        guard(|| Ok(timed!(&self.0, sink => sink.wants_rows())))
    }

    /// # Safety
    /// As for [`host::columns`].
    pub unsafe fn choose(&mut self, search: &[ColumnView], rows: &mut [u32]) -> Guarded<usize> {
        guard(|| {
            // SAFETY: the caller's promise.
            let columns = unsafe { host::columns(search) };
            Ok(deliver(timed!(&mut self.0, sink => sink.choose(&columns)?), search, rows))
        })
    }

    /// # Safety
    /// As for [`host::columns`].
    pub unsafe fn append(&mut self, output: &[ColumnView], search: &[ColumnView], order: u64) -> Guarded<()> {
        guard(|| {
            // SAFETY: the caller's promise.
            let (output, search) = unsafe { (host::columns(output), host::columns(search)) };
            timed!(&mut self.0, sink => sink.append(&output, &search, order))
        })
    }
}

#[expect(clippy::boxed_local, reason = "C++ gives up its ownership")]
pub fn finish_right_sink(sink: Box<AsOfRightSink>) -> Guarded<()> {
    guard(|| timed!(sink.0, sink => sink.finish()))
}

pub struct AsOfStream(Timed<LeftStream<u64>, LeftStream<u128>>);

impl AsOfStream {
    /// # Safety
    /// As for [`host::columns`].
    pub unsafe fn probe(
        &mut self,
        search: &[ColumnView],
        right: Pin<&mut ColumnWriter>,
        rows: &mut [u32],
    ) -> Guarded<usize> {
        guard(|| {
            // SAFETY: the caller's promise.
            let columns = unsafe { host::columns(search) };
            let kept = timed!(&mut self.0, stream => stream.probe(&columns, &mut Writer(right))?);
            Ok(deliver(kept.as_deref(), search, rows))
        })
    }

    /// # Safety
    /// As for [`host::columns`].
    pub unsafe fn spill(&mut self, output: &[ColumnView], search: &[ColumnView]) -> Guarded<()> {
        guard(|| {
            // SAFETY: the caller's promise.
            let (output, search) = unsafe { (&host::columns(output), &host::columns(search)) };
            timed!(&mut self.0, stream => stream.spill(SideRows { count: search[0].rows(), output, search }))
        })
    }

    pub fn finish(&mut self) -> Guarded<()> {
        guard(|| timed!(&mut self.0, stream => stream.finish()))
    }
}
