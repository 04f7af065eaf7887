//! Matches the left rows of one partition. Those that find nothing there, and still may further on, are put aside, and the
//! same thread then follows them into the next partition. So no search waits for another.

use std::sync::{Arc, Mutex};
use std::vec::IntoIter;

use super::Splitters;
use super::route::Routed;
use crate::asof::indexed::{IndexedRows, RightWriter};
use crate::asof::matcher::Matcher;
use crate::asof::output::{Progress, Sequence, Task, Tasks, kept_rows, write_no_left, write_right, write_rows};
use crate::asof::pieces::{Piece, PieceReader, PieceWriter, count_rows};
use crate::asof::spec::Context;
use crate::column::{Column, select};
use crate::error::Result;
use crate::host::scheduler::{AsyncJob, lock};
use crate::ordered::Time;
use crate::rows::{ColumnSink, MatchedFlags, RowStore, is_row};

/// The right side, as the searches share it.
pub(crate) struct Partitions {
    context: Arc<Context>,
    pub splitters: Splitters,
    /// The partitions in the direction in which left rows move on. Searches start in this order.
    sequence: Vec<usize>,
    /// There are flags only for RIGHT and FULL joins.
    pub matched: Vec<Arc<MatchedFlags>>,
    state: Mutex<State>,
}

struct State {
    pieces: Routed,
    /// For each partition, whether the search that starts there has ended.
    ended: Vec<bool>,
    /// So many partitions of the sequence can be reached by no search any more.
    settled: usize,
}

impl Partitions {
    pub fn new(context: &Arc<Context>, splitters: Splitters, pieces: Routed) -> Result<Arc<Self>> {
        let mut sequence = Vec::from_iter(0..pieces.len());
        if !context.spec.comparison.forward {
            sequence.reverse();
        }
        let flagged = pieces.iter().filter(|_| context.spec.right.is_outer);
        let flags = |pieces: &Vec<Piece>| MatchedFlags::new(&context.pool, count_rows(pieces) as usize).map(Arc::new);
        let matched = flagged.map(flags).collect::<Result<_>>()?;
        let state = Mutex::new(State { ended: vec![false; pieces.len()], pieces, settled: 0 });
        Ok(Arc::new(Self { context: context.clone(), splitters, sequence, matched, state }))
    }

    /// A search for each partition.
    pub(super) fn searches<T: Time>(self: &Arc<Self>, mut left: Routed) -> Vec<Search<T>> {
        let Context { pool, spec } = &*self.context;
        let search = |&start: &usize| Search {
            partitions: self.clone(),
            start,
            partition: start,
            left: std::mem::take(&mut left[start]).into_iter(),
            reader: PieceReader::of_side(pool, spec, &spec.left),
            matcher: None,
            moving: PieceWriter::new(pool),
        };
        self.sequence.iter().map(search).collect()
    }

    pub fn load<T: Time>(&self, partition: usize) -> Result<Arc<IndexedRows<T>>> {
        let Context { pool, spec } = &*self.context;
        let mut writer = RightWriter::new(&self.context, false)?;
        let mut reader = PieceReader::of_side(pool, spec, &spec.right);
        // The rows that cannot match need no index, and may be more than fit in memory.
        let pieces = if partition < self.splitters.partitions() {
            lock(&self.state).pieces[partition].clone()
        } else {
            Vec::new()
        };
        for piece in pieces {
            reader.read(&piece, |rows| writer.append(rows, 0))?;
        }
        let job = AsyncJob::new(1, |workers| async move { IndexedRows::build(vec![writer], &workers).await });
        job.finish().map(Arc::new)
    }

    /// Notes that the search from `start` has ended. Returns the partitions that no search can reach any more, each with
    /// its pieces.
    pub fn end(&self, start: usize) -> Vec<(usize, Vec<Piece>)> {
        let (mut state, mut settled) = (lock(&self.state), Vec::new());
        state.ended[start] = true;
        while let Some(&partition) = self.sequence.get(state.settled).filter(|&&next| state.ended[next]) {
            settled.push((partition, std::mem::take(&mut state.pieces[partition])));
            state.settled += 1;
        }
        settled
    }
}

/// The matches of some left rows, all in one partition.
pub(super) struct Found<'a> {
    pub partition: usize,
    pub store: &'a RowStore,
    /// The left's output columns.
    pub left: &'a [Column<'a>],
    /// For each left row, a row of the store or a number that is no row.
    pub rows: &'a [u32],
    /// The left rows that are in the result as they stand; `None` if all are.
    pub kept: Option<&'a [u32]>,
}

pub(super) struct Search<T> {
    partitions: Arc<Partitions>,
    start: usize,
    /// The partition that the left rows are in now.
    partition: usize,
    left: IntoIter<Piece>,
    reader: PieceReader,
    matcher: Option<Matcher<T>>,
    /// The left rows for the next partition.
    moving: PieceWriter,
}

impl<T: Time> Search<T> {
    /// Gives `visit` the matches of one piece; `None` at the end.
    pub fn next<R>(&mut self, progress: &Progress, visit: impl FnOnce(Found) -> Result<R>) -> Result<Option<R>> {
        let Partitions { context, splitters, matched, .. } = &*self.partitions;
        let spec = &context.spec;
        if self.left.len() == 0 {
            self.matcher = None;
            if self.moving.rows() == 0 {
                return Ok(None);
            }
            self.left = std::mem::replace(&mut self.moving, PieceWriter::new(&context.pool)).finish()?.into_iter();
            self.partition = if spec.comparison.forward { self.partition + 1 } else { self.partition - 1 };
        }
        let (piece, partition) = (self.left.next().expect("there are left rows"), self.partition);
        progress.add(if partition == self.start { piece.rows } else { 0 });
        let matcher = match &mut self.matcher {
            Some(matcher) => matcher,
            absent => absent.insert(Matcher::new(context, self.partitions.load(partition)?)?),
        };
        self.reader.read(&piece, |left| {
            let found = matcher.find(left.search)?;
            matched.get(partition).inspect(|matched| matched.mark(&found));
            let mut kept = kept_rows(spec, &found);
            if !found.iter().copied().all(is_row) {
                let moving = splitters.moving_on(&spec.keys, &spec.points::<T>(left.search), partition, &found);
                left.with_picked(&moving, |rows| self.moving.append(rows, 0))?;
                if spec.left.is_outer && !moving.is_empty() {
                    kept = Some(select(0..left.count, |row| moving.binary_search(&(row as u32)).is_err()));
                }
            }
            let store = &matcher.right.store;
            visit(Found { partition, store, left: left.output, rows: &found, kept: kept.as_deref() }).map(Some)
        })
    }

    /// See [`Partitions::end`].
    pub fn end(self) -> Vec<(usize, Vec<Piece>)> {
        self.partitions.end(self.start)
    }
}

/// The whole result, in any order.
pub(super) fn tasks<T: Time>(
    context: &Arc<Context>,
    splitters: Splitters,
    right: Routed,
    left: Routed,
) -> Result<Tasks> {
    let partitions = Partitions::new(context, splitters, right)?;
    let task = |search| -> Box<dyn Task> {
        Box::new(SearchTask::<T> {
            partitions: partitions.clone(),
            search: Some(search),
            unmatched: Sequence(Default::default()),
        })
    };
    Ok(partitions.searches(left).into_iter().map(task).collect())
}

/// Gives the rows of a search, and then the unmatched rows of the partitions that it was the last to be able to reach.
struct SearchTask<T> {
    partitions: Arc<Partitions>,
    search: Option<Search<T>>,
    unmatched: Sequence,
}

impl<T: Time> Task for SearchTask<T> {
    fn next(&mut self, sink: &mut dyn ColumnSink, progress: &Progress) -> Result<Option<usize>> {
        let Partitions { context, matched, .. } = &*self.partitions;
        let write = |found: Found| {
            write_rows(found.left, found.kept, sink, 0)?;
            write_right(&context.spec, found.store, found.rows, found.kept, sink)
        };
        if let Some(search) = &mut self.search
            && let Some(rows) = search.next(progress, write)?
        {
            return Ok(Some(rows));
        }
        for (partition, pieces) in self.search.take().into_iter().flat_map(Search::end) {
            self.unmatched.0.extend(matched.get(partition).map(|matched| unmatched_task(context, matched, pieces)));
        }
        self.unmatched.next(sink, progress)
    }
}

/// Gives the right rows of a partition that no left row has chosen.
pub(crate) fn unmatched_task(context: &Arc<Context>, matched: &Arc<MatchedFlags>, pieces: Vec<Piece>) -> Box<dyn Task> {
    let reader = PieceReader::new(&context.pool, &context.spec.right.output, &[]);
    Box::new(UnmatchedPieces {
        context: context.clone(),
        matched: matched.clone(),
        pieces: pieces.into_iter(),
        reader,
        first: 0,
    })
}

struct UnmatchedPieces {
    context: Arc<Context>,
    matched: Arc<MatchedFlags>,
    pieces: IntoIter<Piece>,
    reader: PieceReader,
    /// The number of the next piece's first row.
    first: u32,
}

impl Task for UnmatchedPieces {
    fn next(&mut self, sink: &mut dyn ColumnSink, progress: &Progress) -> Result<Option<usize>> {
        let Some(piece) = self.pieces.next() else { return Ok(None) };
        let (spec, first) = (&self.context.spec, self.first);
        self.first += piece.rows as u32;
        progress.add(piece.rows);
        let rows: Vec<u32> = self.matched.unmarked(first..self.first).into_iter().map(|row| row - first).collect();
        if !rows.is_empty() {
            write_no_left(spec, rows.len(), sink)?;
            self.reader.read(&piece, |right| write_rows(right.output, Some(&rows), sink, spec.left.output.len()))?;
        }
        Ok(Some(rows.len()))
    }
}
