//! The join of a right side that did not fit in memory.
//!
//! Both sides are cut into the partitions of an external ASOF join, which are ranges of (key, time). A left row starts in
//! the partition of its band's upper end. It *moves on* to the one before for as long as that can have a partner, and the
//! same thread follows it there. The pairs of an exact cut are only [`finalists`] until then.

use std::sync::Arc;
use std::vec::IntoIter;

use super::finalists::{self, Winners};
use super::matcher::{Matcher, Plan, Searchable};
use super::{Best, Cut, Yield};
use crate::asof::{
    Context, ExternalPlan, Output, Partitions, Piece, PieceReader, PieceWriter, Progress, Routing, Sequence, SideRows,
    SpilledRight, Splitters, Task, Tasks, count_rows, unmatched_task, write_rows,
};
use crate::column::gather;
use crate::error::Result;
use crate::host::scheduler::AsyncJob;
use crate::ordered::Time;
use crate::rows::{ColumnSink, NO_ROW, Values, columns_of};

/// What the searches share.
struct Spilled<T> {
    plan: Arc<Plan>,
    partitions: Arc<Partitions>,
    /// For each partition, the greatest second time that the key at its end has in it or before it.
    reaches: Vec<T>,
}

/// Also returns a line for the trace.
pub(super) fn join<T: Time>(
    plan: &Arc<Plan>,
    memory: ExternalPlan,
    right: SpilledRight,
    left: Vec<Piece>,
) -> (Output, String) {
    let (plan, (splitters, right, report)) = (plan.clone(), right.split(&plan.context.spec, memory, &left));
    let rows_read = 2 * count_rows(&left) + count_rows(&right) * (1 + u64::from(plan.context.spec.right.is_outer));
    let output = Output::new(memory.threads, rows_read, |workers, progress| async move {
        let routing = Routing { splitters: &splitters, plan: memory, workers: &workers, progress: &progress };
        let right = routing.right::<T>(&plan.context, right).await?;
        let left = routing.left::<T>(&plan.context, left).await?;
        let reach = |partition: usize| own_reach::<T>(&plan, &splitters, partition, &right[partition]);
        let reaches = workers.map((0..splitters.partitions() - 1).collect(), reach).await?;
        tasks(plan, splitters, reaches, right, left)
    });
    (output, report)
}

/// The greatest second time that the key at a partition's end has within it.
fn own_reach<T: Time>(plan: &Plan, splitters: &Splitters, partition: usize, pieces: &[Piece]) -> Result<T> {
    let Context { pool, spec } = &*plan.context;
    if plan.shape.axes.len() == 1 {
        return Ok(T::MAX);
    }
    let mut reader = PieceReader::new(pool, &[], &spec.search_kinds(&spec.right));
    pieces.iter().try_fold(T::default(), |reach, piece| {
        reader.read(piece, |rows| {
            let (points, times) = (spec.points::<T>(rows.search), T::read(&rows.search[plan.tested[1]]));
            let last_key = splitters.moving_on(&spec.keys, &points, partition + 1, &vec![NO_ROW; rows.count]);
            pool.poll().map(|()| last_key.into_iter().map(|row| times[row as usize]).fold(reach, T::max))
        })
    })
}

fn tasks<T: Time>(
    plan: Arc<Plan>,
    splitters: Splitters,
    mut reaches: Vec<T>,
    right: Vec<Vec<Piece>>,
    left: Vec<Vec<Piece>>,
) -> Result<Tasks> {
    for partition in (1..reaches.len()).filter(|&partition| splitters.has_one_key(partition)) {
        reaches[partition] = reaches[partition].max(reaches[partition - 1]);
    }
    let (context, partitions) = (plan.context.clone(), Partitions::new(&plan.context, splitters, right)?);
    let spilled = Arc::new(Spilled { plan, partitions, reaches });
    let search = |(start, mut left): (usize, Vec<Piece>)| -> Box<dyn Task> {
        left.iter_mut().zip(0..).for_each(|(piece, batch)| piece.order = batch);
        Box::new(Search {
            spilled: spilled.clone(),
            start: Some(start),
            partition: start,
            left: left.into_iter(),
            piece: None,
            reader: PieceReader::of_side(&context.pool, &context.spec, &context.spec.left),
            matcher: None,
            moving: PieceWriter::new(&context.pool),
            finalists: spilled.plan.shape.exact.as_ref().map(|_| PieceWriter::new(&context.pool)),
            last_rows: Sequence(Default::default()),
        })
    };
    Ok(left.into_iter().enumerate().rev().map(search).collect())
}

/// Gives the result for the left rows that start in one partition, and then the unmatched rows of the partitions that it
/// was the last to be able to reach.
struct Search<T> {
    spilled: Arc<Spilled<T>>,
    /// `None` once the left rows are done.
    start: Option<usize>,
    /// The partition that the left rows are in now.
    partition: usize,
    left: IntoIter<Piece>,
    /// The piece that the matcher is working on.
    piece: Option<Piece>,
    reader: PieceReader,
    matcher: Option<Matcher<T>>,
    /// The left rows for the next partition.
    moving: PieceWriter,
    finalists: Option<PieceWriter>,
    /// The best of the finalists, or the unmatched right rows.
    last_rows: Sequence,
}

impl<T: Time> Task for Search<T> {
    fn next(&mut self, sink: &mut dyn ColumnSink, progress: &Progress) -> Result<Option<usize>> {
        let Spilled { plan, partitions, .. } = &*self.spilled.clone();
        if self.piece.is_none() && self.left.len() == 0 {
            self.matcher = None;
            if self.moving.rows() == 0 {
                for (partition, pieces) in self.start.take().into_iter().flat_map(|start| partitions.end(start)) {
                    let matched = partitions.matched.get(partition);
                    self.last_rows.0.extend(matched.map(|matched| unmatched_task(&plan.context, matched, pieces)));
                }
                if let Some((finalists, cut)) = self.finalists.take().zip(plan.shape.cut) {
                    self.last_rows.0.push_back(Box::new(Winners::new(&plan.context, cut.rows, finalists.finish()?)));
                }
                return self.last_rows.next(sink, progress);
            }
            self.left = std::mem::replace(&mut self.moving, PieceWriter::new(&plan.context.pool)).finish()?.into_iter();
            self.partition -= 1;
        }
        if self.matcher.is_none() {
            let (rows, matched) = (partitions.load(self.partition)?, partitions.matched.get(self.partition).cloned());
            let own = plan.clone();
            let job = AsyncJob::new(1, |workers| async move { Searchable::new(&own, rows, matched, &workers).await });
            self.matcher = Some(Matcher::new(plan, Arc::new(job.finish()?))?);
        }
        self.step(sink, progress).map(Some)
    }
}

impl<T: Time> Search<T> {
    /// Writes the next rows that the present piece gives.
    fn step(&mut self, sink: &mut dyn ColumnSink, progress: &Progress) -> Result<usize> {
        let (Spilled { plan, .. }, matcher) = (&*self.spilled, self.matcher.as_mut().expect("the partition is loaded"));
        let (spec, is_new) = (&plan.context.spec, self.piece.is_none());
        let piece = self.piece.take().or_else(|| self.left.next()).expect("there are left rows");
        self.reader.read(&piece, |left| {
            let (tested, keys) = (&left.search[..plan.tested[0]], spec.key_columns(left.search));
            if is_new {
                let mut bands = plan.shape.read_left(&left.search[tested.len()..]);
                if Some(self.partition) == self.start {
                    progress.add(piece.rows);
                    bands.numbers.iter_mut().flatten().zip(0..).for_each(|(number, row)| *number = row);
                }
                matcher.start(&matcher.slots(keys, &bands), bands);
            }
            let pairs = if matcher.is_done() {
                matcher.settle();
                let moving = self.spilled.moving_on(matcher, left, self.partition);
                let kept = SideRows { search: &matcher.left.kept(tested, keys), ..left };
                kept.with_picked(&moving, |rows| self.moving.append(rows, piece.order))?;
                matcher.lone_rows(|row| moving.binary_search(&(row as u32)).is_err())
            } else {
                self.piece = Some(piece.clone());
                matcher.next(tested)?
            };
            if let Some((writer, numbers)) = self.finalists.as_mut().zip(matcher.left.numbers.as_ref())
                && !pairs.places.is_empty()
            {
                let mut output = Values::pick(left.output, &pairs.left);
                output.extend(matcher.right.rows.store.values_of(0..spec.right.output.len(), &pairs.right));
                let ranks = matcher.ranks(&pairs.left, &pairs.places);
                finalists::write(writer, piece.order, &columns_of(&output), &gather(numbers, &pairs.left), &ranks)?;
                return Ok(0);
            }
            write_rows(left.output, Some(&pairs.left), sink, 0)?;
            matcher.right.rows.store.write(0..spec.right.output.len(), &pairs.right, sink, spec.left.output.len())?;
            Ok(pairs.left.len())
        })
    }
}

impl<T: Time> Spilled<T> {
    /// The left rows that need to meet the partition before this one.
    fn moving_on(&self, matcher: &Matcher<T>, left: SideRows, partition: usize) -> Vec<u32> {
        let (spec, splitters) = (&self.plan.context.spec, &self.partitions.splitters);
        let Some((time, &reach)) = splitters.time_before(partition).zip(self.reaches.get(partition.wrapping_sub(1)))
        else {
            return Vec::new();
        };
        let (bands, found) = (&matcher.left.bands, &matcher.left.found);
        let enough = match (self.plan.shape.yields, self.plan.shape.cut) {
            (Yield::Pairs, Some(Cut { best: Best::Latest, rows })) if !self.plan.shape.minds_ties() => rows,
            (Yield::Pairs, _) => u32::MAX,
            (Yield::Matched | Yield::Unmatched, _) => 1,
        };
        let may_find = |row: usize| {
            bands.iter().all(|bands| bands.low[row] <= bands.high[row])
                && bands[0].low[row].into() <= time
                && bands[1..].iter().all(|second| second.low[row] <= reach)
                && found[row] < enough
        };
        let open: Vec<u32> = (0..left.count).map(|row| if may_find(row) { NO_ROW } else { 0 }).collect();
        splitters.moving_on(&spec.keys, &spec.points::<T>(left.search), partition, &open)
    }
}
