//! A left side that is expected to be small. It is read before the right side, indexed, and then given out again.

use std::sync::{Arc, Mutex, OnceLock};

use super::output::{Progress, TASK_ROWS, Task, Tasks, write_rows};
use super::pieces::{Piece, PieceReader, PieceWriter, count_rows, cut};
use super::spec::Context;
use super::{Output, SideRows, Spec};
use crate::column::{BATCH_ROWS, Column, Kind};
use crate::error::Result;
use crate::host::scheduler::{AsyncJob, Workers, lock};
use crate::host::{Budget, SharedPool};
use crate::ordered::{Index, Log, Time};
use crate::rows::{ColumnSink, RowStore, RowWriter, Values, columns_of};

/// Filtering a right row costs about half as much as indexing it, and keeping a left row several times as much.
const RIGHT_ROWS_PER_LEFT_ROW: u64 = 16;
/// A right side smaller than this is indexed in about a millisecond.
const FEWEST_RIGHT_ROWS: u64 = 1 << 16;
/// What a thread's filter takes for a left row at most: its gap, and four candidates' entries in a growing buffer.
const FILTER_BYTES: u64 = 24 + 2 * 4 * 16;
/// The same for the index of the left side, with a key of its own for every row.
const INDEX_BYTES: u64 = 256;
/// The index and the filters may take one part in this many of the limit.
const LIMIT_DIVISOR: u64 = 4;
/// Fewer left rows than this are not worth a thread.
const FEWEST_STEP_ROWS: u64 = 8 * BATCH_ROWS as u64;
/// A scan gets a list of up to so many keys, since it checks each against every row group. Of more, it gets the range.
const MOST_LISTED_KEYS: usize = 64;
/// More keys than this rule out too little to be worth collecting.
const MOST_KEYS: usize = 1 << 14;

/// Whether to read the left side first, and filter the right by it.
pub fn left_is_small(left_rows: u64, right_rows: u64) -> bool {
    right_rows >= FEWEST_RIGHT_ROWS && left_rows <= right_rows / RIGHT_ROWS_PER_LEFT_ROW
}

/// What a key or the time of a right row has to be, for any left row to match it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanFilter {
    Anything,
    /// One of so many values.
    OneOf(usize),
    /// From one value to a second.
    Between,
    AtLeast,
    AtMost,
}

pub struct SmallLeft<T> {
    context: Arc<Context>,
    budget: Budget,
    /// The planner's estimate.
    right_rows: u64,
    pieces: Mutex<Vec<Piece>>,
    /// This stays unset if the side proves too large.
    indexed: OnceLock<IndexedLeft<T>>,
}

struct IndexedLeft<T> {
    index: Arc<Index<T>>,
    /// Every key at least once, unless there are more than [`MOST_KEYS`].
    keys: RowStore,
    /// The time that leaves the most right rows eligible, if any row can match.
    furthest: Option<T>,
}

impl<T: Time> SmallLeft<T> {
    /// The left's output columns in `spec` are all the columns to give out again.
    pub fn new(pool: &SharedPool, budget: Budget, spec: Spec, right_rows: u64) -> Arc<Self> {
        Arc::new(Self {
            context: Context::new(pool, spec),
            budget,
            right_rows,
            pieces: Mutex::default(),
            indexed: OnceLock::new(),
        })
    }

    /// The most threads that should sink rows at once.
    pub fn threads(&self) -> usize {
        self.budget.threads()
    }

    /// The job that follows the last sink.
    pub fn finish(self: &Arc<Self>) -> AsyncJob<()> {
        let left = self.clone();
        AsyncJob::new(self.threads(), |workers| async move {
            lock(&left.pieces).sort_by_key(|piece| piece.order);
            let rows = count_rows(&lock(&left.pieces));
            let bytes = rows * (INDEX_BYTES + workers.threads() as u64 * FILTER_BYTES);
            if left_is_small(rows, left.right_rows)
                && bytes <= left.budget.host().operator_limit() as u64 / LIMIT_DIVISOR
            {
                let indexed = left.build(rows, &workers).await?;
                assert!(left.indexed.set(indexed).is_ok(), "the left side is finished once");
            }
            Ok(())
        })
    }

    async fn build(&self, rows: u64, workers: &Workers) -> Result<IndexedLeft<T>> {
        let step_rows = (rows / workers.threads() as u64 + BATCH_ROWS as u64).max(FEWEST_STEP_ROWS);
        let mut shares = cut(lock(&self.pieces).clone(), step_rows, |piece| piece.rows as u64);
        shares.resize_with(shares.len().max(1), Vec::new);
        let (mut logs, mut keys, mut times) = (Vec::new(), Vec::new(), Vec::new());
        for (log, own_keys, furthest) in workers.map(shares, |pieces| self.log(pieces)).await? {
            logs.push(log);
            keys.push(own_keys);
            times.extend(furthest);
        }
        let index = Arc::new(Index::build(&self.context.pool, logs, workers).await?);
        Ok(IndexedLeft { index, keys: RowStore::new(keys)?, furthest: self.furthest(times.into_iter()) })
    }

    /// Returns the log of the pieces, their keys, and their furthest time.
    fn log(&self, pieces: Vec<Piece>) -> Result<(Log<T>, RowWriter, Option<T>)> {
        let Context { pool, spec } = &*self.context;
        let (mut log, mut keys, mut furthest) =
            (Log::new(pool, &spec.keys)?, RowWriter::new(pool, &spec.key_kinds()), None);
        let mut reader = PieceReader::new(pool, &[], &spec.search_kinds(&spec.left));
        for piece in pieces {
            reader.read(&piece, |rows| {
                let points = spec.points(rows.search);
                let times = (0..points.usable_rows()).map(|index| points.times()[points.row_of(index)]);
                furthest = self.furthest(times.chain(furthest));
                // Which of two tied left rows comes first does not matter, so all have one order.
                let new_rows = log.append(&points, 0)?;
                if keys.rows() <= MOST_KEYS {
                    keys.append(new_rows.len(), &columns_of(&Values::pick(spec.key_columns(rows.search), &new_rows)))?;
                }
                Ok(())
            })?;
        }
        Ok((log, keys, furthest))
    }

    fn furthest(&self, times: impl Iterator<Item = T>) -> Option<T> {
        if self.context.spec.comparison.forward { times.min() } else { times.max() }
    }

    pub(super) fn index(&self) -> Option<&Arc<Index<T>>> {
        self.indexed.get().map(|indexed| &indexed.index)
    }

    /// Writes the values of the filter as the sink's first column. `column` is the number of a key under `=`, or one past
    /// the last key for the time.
    pub fn scan_filter(&self, column: usize, sink: &mut dyn ColumnSink) -> Result<ScanFilter> {
        let spec = &self.context.spec;
        let Some(IndexedLeft { index, keys, furthest: Some(furthest) }) = self.indexed.get() else {
            return Ok(ScanFilter::Anything);
        };
        if column == spec.keys.columns().len() {
            T::write(&[*furthest], spec.time, sink.room(0, 1)?);
            sink.finish(0, 1, None)?;
            return Ok(if spec.comparison.forward { ScanFilter::AtLeast } else { ScanFilter::AtMost });
        }
        if index.runs() > MOST_KEYS {
            return Ok(ScanFilter::Anything);
        }
        let values = keys.values(column, &keys.ranges().iter().cloned().flatten().collect::<Vec<_>>());
        let (filter, rows) = match distinct_in_order(&values.column()) {
            rows if rows.len() <= MOST_LISTED_KEYS => (ScanFilter::OneOf(rows.len()), rows),
            rows => (ScanFilter::Between, vec![rows[0], rows[rows.len() - 1]]),
        };
        write_rows(&[values.column()], Some(&rows), sink, 0)?;
        Ok(filter)
    }

    /// A line for the trace.
    pub fn report(&self) -> String {
        let outcome = if self.index().is_some() { "which filter the right side" } else { "too many to filter with" };
        format!("read {} left rows first, {outcome}", count_rows(&lock(&self.pieces)))
    }

    /// The rows, in their order.
    pub fn output(&self) -> Output {
        let pieces = std::mem::take(&mut *lock(&self.pieces));
        let (rows, mut tasks) = (count_rows(&pieces), Tasks::new());
        for pieces in cut(pieces, TASK_ROWS.into(), |piece| piece.rows as u64) {
            let reader = PieceReader::new(&self.context.pool, &self.context.spec.left.output, &[]);
            tasks.push(Box::new(Replay { pieces: pieces.into_iter(), reader }));
        }
        Output::of(tasks, self.threads(), rows)
    }
}

/// A row for each distinct value, from the least to the greatest.
fn distinct_in_order(column: &Column) -> Vec<u32> {
    fn by<K: Ord>(rows: usize, key: impl Fn(usize) -> K) -> Vec<u32> {
        let mut rows = Vec::from_iter(0..rows as u32);
        rows.sort_unstable_by_key(|&row| key(row as usize));
        rows.dedup_by_key(|row| key(*row as usize));
        rows
    }
    if column.kind() == Kind::Text {
        let texts: Vec<_> = (0..column.rows()).map(|row| column.text(row)).collect();
        return by(texts.len(), |row| texts[row].bytes());
    }
    let (high, low) = (column.ordered_words(column.kind().words() - 1), column.ordered_words(0));
    by(column.rows(), |row| (high[row], low[row]))
}

/// One thread's rows of a [`SmallLeft`].
pub struct SmallLeftSink(PieceWriter);

impl SmallLeftSink {
    pub fn new<T>(left: &SmallLeft<T>) -> Self {
        Self(PieceWriter::new(&left.context.pool))
    }

    /// Batches lie in the input by their `order`, and where that is equal as they are appended.
    pub fn append(&mut self, rows: SideRows, order: u64) -> Result<()> {
        self.0.append(rows, order).map(drop)
    }

    pub fn finish<T>(self, left: &SmallLeft<T>) -> Result<()> {
        let pieces = self.0.finish()?;
        lock(&left.pieces).extend(pieces);
        Ok(())
    }
}

struct Replay {
    pieces: std::vec::IntoIter<Piece>,
    reader: PieceReader,
}

impl Task for Replay {
    fn next(&mut self, sink: &mut dyn ColumnSink, progress: &Progress) -> Result<Option<usize>> {
        let Some(piece) = self.pieces.next() else { return Ok(None) };
        progress.add(piece.rows);
        self.reader.read(&piece, |rows| write_rows(rows.output, None, sink, 0))?;
        Ok(Some(piece.rows))
    }
}
