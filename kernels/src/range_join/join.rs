//! A range join as the host drives it, in the same steps as an [ASOF join](crate::asof::Join).

use std::sync::{Arc, OnceLock};

use super::matcher::{Matcher, Pairs, Plan, Searchable};
use super::{Shape, Yield, external};
use crate::asof::{Join, LeftStream, Output, Right, RightSink, SideRows, Spec};
use crate::column::{BATCH_ROWS, Column};
use crate::error::Result;
use crate::host::scheduler::AsyncJob;
use crate::host::{Budget, SharedPool};
use crate::ordered::{Log, Time, Zones};
use crate::rows::ColumnSink;

pub struct RangeJoin<T> {
    plan: Arc<Plan>,
    /// Keeps the right side, and the left too if the right has spilled.
    sides: Arc<Join<T>>,
    right: OnceLock<Arc<Searchable<T>>>,
}

impl<T: Time> RangeJoin<T> {
    /// The time and the comparison of `spec` are not used.
    pub fn new(pool: &SharedPool, budget: Budget, spec: Spec, shape: Shape) -> Arc<Self> {
        let tested = [spec.left.tested.len(), spec.right.tested.len()];
        // A second time is copied to its place, and has a reach there.
        let zone_bytes = shape.axes.get(1).map_or(0, Zones::<T>::bytes_per_place);
        let sides = Join::with_extra_row_bytes(pool, budget, shape.kept_spec::<T>(spec), zone_bytes);
        Arc::new(Self {
            plan: Arc::new(Plan { context: sides.context.clone(), shape, tested }),
            sides,
            right: OnceLock::new(),
        })
    }

    pub fn right_threads(&self) -> usize {
        self.sides.right_threads()
    }

    pub fn gives_nothing(&self) -> bool {
        self.plan.shape.yields != Yield::Unmatched && self.sides.gives_nothing()
    }

    pub fn finish_right(self: &Arc<Self>) -> AsyncJob<()> {
        let join = self.clone();
        AsyncJob::new(self.right_threads(), |workers| async move {
            join.sides.settle_right(&workers).await?;
            if let Right::Indexed { rows, matched } = join.sides.right() {
                let right = Searchable::new(&join.plan, rows.clone(), matched.clone(), &workers).await?;
                assert!(join.right.set(Arc::new(right)).is_ok(), "the right side is finished once");
            }
            Ok(())
        })
    }

    pub fn has_spilled(&self) -> bool {
        self.sides.has_spilled()
    }

    pub fn left_threads(&self) -> usize {
        self.sides.left_threads()
    }

    pub fn late_output(&self) -> Output {
        self.sides.late_output_by(|memory, right, left| external::join::<T>(&self.plan, memory, right, left))
    }

    pub fn take_report(&self) -> Option<String> {
        self.sides.take_report()
    }
}

impl Plan {
    /// Divides the search columns of a side, as the host gives them, into the tested ones, the keys and the others.
    fn divide<'a, 'c>(&self, side: usize, search: &'a [Column<'c>]) -> [&'a [Column<'c>]; 3] {
        let (tested, rest) = search.split_at(self.tested[side]);
        let (keys, others) = rest.split_at(self.context.spec.keys.columns().len());
        [tested, keys, others]
    }
}

/// One thread's right rows.
pub struct RangeSink<T> {
    plan: Arc<Plan>,
    sink: RightSink<T>,
}

impl<T: Time> RangeSink<T> {
    pub fn new(join: &RangeJoin<T>) -> Result<Self> {
        Ok(Self { plan: join.plan.clone(), sink: RightSink::new(&join.sides, None)? })
    }

    pub fn append(&mut self, output: &[Column], search: &[Column]) -> Result<()> {
        let [tested, keys, others] = self.plan.divide(1, search);
        let (times, tie_breaks) = others.split_at(self.plan.shape.axes.len());
        let times = self.plan.shape.right_times::<T>(times);
        let second = Vec::from_iter(times.get(1).map(|second| second.column()));
        let kept = [tested, &second, tie_breaks, keys, &[times[0].column()]].concat();
        self.sink.append(output, &kept, Log::order_of(times[0].values()))
    }

    pub fn finish(self) -> Result<()> {
        self.sink.finish()
    }
}

/// What [`RangeStream::probe`] has written.
pub struct Probed {
    /// The left row of each row of the result.
    pub rows: Vec<u32>,
    /// The same batch is to be given again.
    pub has_more: bool,
}

/// One thread's left rows.
pub struct RangeStream<T> {
    plan: Arc<Plan>,
    matcher: Option<Matcher<T>>,
    spilled: Option<LeftStream<T>>,
    progress: Progress,
}

enum Progress {
    BetweenBatches,
    Pairing,
    /// These did not fit beside the last pairs.
    LoneRows(Pairs),
}

impl<T: Time> RangeStream<T> {
    pub fn new(join: &RangeJoin<T>) -> Result<Self> {
        let matcher = join.right.get().map(|right| Matcher::new(&join.plan, right.clone())).transpose()?;
        let spilled = join.has_spilled().then(|| LeftStream::new(&join.sides)).transpose()?;
        Ok(Self { plan: join.plan.clone(), matcher, spilled, progress: Progress::BetweenBatches })
    }

    /// Writes the right columns of the next rows that a batch gives.
    pub fn probe(&mut self, search: &[Column], sink: &mut dyn ColumnSink) -> Result<Probed> {
        let (matcher, spec) = (self.matcher.as_mut().expect("the join has not spilled"), &self.plan.context.spec);
        let [tested, keys, limits] = self.plan.divide(0, search);
        if matches!(self.progress, Progress::BetweenBatches) {
            let left = self.plan.shape.left_bands(search[0].rows(), limits);
            matcher.start(&matcher.slots(keys, &left), left);
        }
        let mut pairs = Pairs::default();
        if let Progress::LoneRows(lone) = std::mem::replace(&mut self.progress, Progress::Pairing) {
            (pairs, self.progress) = (lone, Progress::BetweenBatches);
        } else {
            while pairs.left.is_empty() && !matcher.is_done() {
                pairs = matcher.next(tested)?;
            }
            if matcher.is_done() {
                let lone = matcher.lone_rows(|_| true);
                self.progress = if pairs.left.len() + lone.left.len() > BATCH_ROWS {
                    Progress::LoneRows(lone)
                } else {
                    pairs.left.extend(lone.left);
                    pairs.right.extend(lone.right);
                    Progress::BetweenBatches
                };
            }
        }
        matcher.right.rows.store.write(0..spec.right.output.len(), &pairs.right, sink, spec.left.output.len())?;
        Ok(Probed { rows: pairs.left, has_more: !matches!(self.progress, Progress::BetweenBatches) })
    }

    /// In place of [`probe`](Self::probe), if the join has spilled.
    pub fn spill(&mut self, rows: SideRows) -> Result<()> {
        let [tested, keys, limits] = self.plan.divide(0, rows.search);
        let left = self.plan.shape.left_bands::<T>(rows.count, limits);
        self.spilled
            .as_mut()
            .expect("the join has spilled")
            .spill(SideRows { search: &left.kept(tested, keys), ..rows })
    }

    pub fn finish(&mut self) -> Result<()> {
        self.spilled.as_mut().map_or(Ok(()), LeftStream::finish)
    }
}
