//! The join, its right sinks and its left streams.

use std::pin::Pin;
use std::sync::Arc;

use cxx::{SharedPtr, UniquePtr};
use merganser_kernels::asof::{Comparison, Join, LeftStream, RightSink, Side, SideRows, Spec};
use merganser_kernels::column::Kind;
use merganser_kernels::keys::{KeyColumn, KeyFormat};
use merganser_kernels::range_join::{RangeJoin, RangeSink, RangeStream};

use super::callbacks::{HostPredicate, Writer};
use super::ffi::{AsOfPredicate, AsOfSide, AsOfSpec, ColumnView, ColumnWriter, HostPool, ProbedRows, ValueKind};
use super::timed::{Kernel, Timed, kernel, timed};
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

type AsOf = Timed<Arc<Join<u64>>, Arc<Join<u128>>>;
type Range = Timed<Arc<RangeJoin<u64>>, Arc<RangeJoin<u128>>>;

pub struct AsOfJoin(pub(super) Kernel<AsOf, Range>);

pub(super) fn with_predicate(spec: &AsOfSpec, predicate: UniquePtr<AsOfPredicate>) -> Spec {
    Spec { predicate: (!predicate.is_null()).then(|| Arc::new(HostPredicate(predicate)) as _), ..spec.into() }
}

pub fn new_asof_join(
    pool: SharedPtr<HostPool>,
    spec: &AsOfSpec,
    predicate: UniquePtr<AsOfPredicate>,
) -> Guarded<Box<AsOfJoin>> {
    guard(|| {
        let (pool, budget, spec) = (host::pool(pool.clone()), host::budget(pool), with_predicate(spec, predicate));
        Ok(Box::new(AsOfJoin(Kernel::AsOf(timed!(map Timed::of(spec.time), () => Join::new(&pool, budget, spec))))))
    })
}

impl AsOfJoin {
    pub fn new_sharer(
        &self,
        pool: SharedPtr<HostPool>,
        spec: &AsOfSpec,
        predicate: UniquePtr<AsOfPredicate>,
    ) -> Guarded<Box<Self>> {
        guard(|| {
            let Kernel::AsOf(join) = &self.0 else { panic!("only an ASOF join shares its right side") };
            let (pool, budget, spec) = (host::pool(pool.clone()), host::budget(pool), with_predicate(spec, predicate));
            Ok(Box::new(Self(Kernel::AsOf(timed!(map join, join => join.new_sharer(&pool, budget, spec))))))
        })
    }

    pub fn right_threads(&self) -> Guarded<usize> {
        guard(|| Ok(kernel!(&self.0, join => join.right_threads())))
    }

    pub fn new_sink(&self) -> Guarded<Box<AsOfRightSink>> {
        guard(|| {
            Ok(Box::new(AsOfRightSink(match &self.0 {
                Kernel::AsOf(join) => Kernel::AsOf(timed!(map join, join => RightSink::new(join, None)?)),
                Kernel::Range(join) => Kernel::Range(timed!(map join, join => RangeSink::new(join)?)),
            })))
        })
    }

    pub fn new_filtered_sink(&self, left: &AsOfSmallLeft) -> Guarded<Box<AsOfRightSink>> {
        guard(|| {
            let Kernel::AsOf(join) = &self.0 else { panic!("only an ASOF join has a small left side") };
            Ok(Box::new(AsOfRightSink(Kernel::AsOf(match (join, &left.0) {
                (Timed::Narrow(join), Timed::Narrow(left)) => Timed::Narrow(RightSink::new(join, Some(left))?),
                (Timed::Wide(join), Timed::Wide(left)) => Timed::Wide(RightSink::new(join, Some(left))?),
                _ => panic!("the times of one join have one width"),
            }))))
        })
    }

    pub fn gives_nothing(&self) -> Guarded<bool> {
        guard(|| Ok(kernel!(&self.0, join => join.gives_nothing())))
    }

    pub fn finish_right(&self) -> Guarded<Box<AsOfJob>> {
        guard(|| Ok(Box::new(AsOfJob(kernel!(&self.0, join => join.finish_right())))))
    }

    pub fn has_spilled(&self) -> Guarded<bool> {
        guard(|| Ok(kernel!(&self.0, join => join.has_spilled())))
    }

    pub fn left_threads(&self) -> Guarded<usize> {
        guard(|| Ok(kernel!(&self.0, join => join.left_threads())))
    }

    pub fn new_stream(&self) -> Guarded<Box<AsOfStream>> {
        guard(|| {
            Ok(Box::new(AsOfStream(match &self.0 {
                Kernel::AsOf(join) => Kernel::AsOf(timed!(map join, join => LeftStream::new(join)?)),
                Kernel::Range(join) => Kernel::Range(timed!(map join, join => RangeStream::new(join)?)),
            })))
        })
    }

    pub fn late_output(&self) -> Guarded<Box<AsOfOutput>> {
        guard(|| Ok(Box::new(AsOfOutput(kernel!(&self.0, join => join.late_output())))))
    }

    pub fn take_report(&self) -> Guarded<String> {
        guard(|| Ok(kernel!(&self.0, join => join.take_report()).unwrap_or_default()))
    }
}

/// Copies the `rows` to the front of `into`, and counts them. `None` stands for all rows of the `search` columns.
fn deliver(rows: Option<&[u32]>, search: &[ColumnView], into: &mut [u32]) -> usize {
    rows.inspect(|rows| into[..rows.len()].copy_from_slice(rows)).map_or(search[0].rows, <[u32]>::len)
}

type AsOfSink = Timed<RightSink<u64>, RightSink<u128>>;

pub struct AsOfRightSink(Kernel<AsOfSink, Timed<RangeSink<u64>, RangeSink<u128>>>);

impl AsOfRightSink {
    pub fn wants_rows(&self) -> Guarded<bool> {
        guard(|| Ok(if let Kernel::AsOf(sink) = &self.0 { timed!(sink, sink => sink.wants_rows()) } else { true }))
    }

    /// # Safety
    /// As for [`host::columns`].
    pub unsafe fn choose(&mut self, search: &[ColumnView], rows: &mut [u32]) -> Guarded<usize> {
        guard(|| {
            let Kernel::AsOf(sink) = &mut self.0 else { return Ok(search[0].rows) };
            // SAFETY: the caller's promise.
            let columns = unsafe { host::columns(search) };
            Ok(deliver(timed!(sink, sink => sink.choose(&columns)?), search, rows))
        })
    }

    /// # Safety
    /// As for [`host::columns`].
    pub unsafe fn append(&mut self, output: &[ColumnView], search: &[ColumnView], order: u64) -> Guarded<()> {
        guard(|| {
            // SAFETY: the caller's promise.
            let (output, search) = unsafe { (host::columns(output), host::columns(search)) };
            match &mut self.0 {
                Kernel::AsOf(sink) => timed!(sink, sink => sink.append(&output, &search, order)),
                Kernel::Range(sink) => timed!(sink, sink => sink.append(&output, &search)),
            }
        })
    }
}

pub fn finish_right_sink(sink: Box<AsOfRightSink>) -> Guarded<()> {
    guard(|| kernel!(sink.0, sink => sink.finish()))
}

type AsOfLeft = Timed<LeftStream<u64>, LeftStream<u128>>;

pub struct AsOfStream(Kernel<AsOfLeft, Timed<RangeStream<u64>, RangeStream<u128>>>);

impl AsOfStream {
    /// # Safety
    /// As for [`host::columns`].
    pub unsafe fn probe(
        &mut self,
        search: &[ColumnView],
        right: Pin<&mut ColumnWriter>,
        rows: &mut [u32],
    ) -> Guarded<ProbedRows> {
        guard(|| {
            // SAFETY: the caller's promise.
            let columns = unsafe { host::columns(search) };
            let (kept, has_more) = match &mut self.0 {
                Kernel::AsOf(stream) => (timed!(stream, stream => stream.probe(&columns, &mut Writer(right))?), false),
                Kernel::Range(stream) => {
                    let probed = timed!(stream, stream => stream.probe(&columns, &mut Writer(right))?);
                    (Some(probed.rows), probed.has_more)
                }
            };
            Ok(ProbedRows { rows: deliver(kept.as_deref(), search, rows), is_whole_batch: kept.is_none(), has_more })
        })
    }

    /// # Safety
    /// As for [`host::columns`].
    pub unsafe fn spill(&mut self, output: &[ColumnView], search: &[ColumnView]) -> Guarded<()> {
        guard(|| {
            // SAFETY: the caller's promise.
            let (output, search) = unsafe { (&host::columns(output), &host::columns(search)) };
            kernel!(&mut self.0, stream => stream.spill(SideRows { count: search[0].rows(), output, search }))
        })
    }

    pub fn finish(&mut self) -> Guarded<()> {
        guard(|| kernel!(&mut self.0, stream => stream.finish()))
    }
}
