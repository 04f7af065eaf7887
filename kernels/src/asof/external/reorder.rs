//! Gives the rows of an external join in the order of the left input.
//!
//! The left rows stay where they were spilled, in *slabs* of as many rows as have matches that fit in memory. The searches
//! see only search columns, and note which right rows each slab wants. Those rows are then *fetched*: copied once for each
//! slab that wants them, however many of its left rows do. Last, a slab's copies are loaded and its left rows read again.
//!
//! Where many slabs want the same wide rows, the copies would outgrow the inputs. Slabs are then fetched and output in
//! *waves*, by one thread, so that only the copies of one wave exist at a time.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::vec::IntoIter;

use super::route::{Routed, Routing};
use super::search::{Found, Partitions, Search, unmatched_task};
use crate::asof::output::{Progress, Sequence, Task, Tasks, kept_rows, write_right, write_rows};
use crate::asof::pieces::{Piece, PieceReader, PieceWriter, count_bytes, count_rows, cut, output_row_bytes};
use crate::asof::spec::Context;
use crate::asof::{Side, Spec};
use crate::column::{Column, Kind, select};
use crate::error::Result;
use crate::host::Buffer;
use crate::ordered::Time;
use crate::rows::{ColumnSink, NO_ROW, RowStore, RowWriter, Span, columns_of, is_row};

/// While a slab is output, each left row has the number of its match, and each match a new number.
const NUMBERING_BYTES: u64 = 8;

/// What the left rows of one slab found in one partition.
#[derive(Default)]
struct Matches {
    slab: usize,
    partition: usize,
    /// The distinct right rows: at first their numbers in the partition, and once fetched their output columns.
    right: Vec<Piece>,
    /// A left row's number in the slab, and the position of its match in `right`.
    pairs: Vec<Piece>,
}

/// The left rows of a slab and their matches.
type Slab = (Vec<Piece>, Vec<Matches>);

pub(super) async fn join<T: Time>(
    context: &Arc<Context>,
    routing: Routing<'_>,
    mut right: Routed,
    mut left: Vec<Piece>,
) -> Result<Tasks> {
    let Routing { plan, workers, progress, .. } = routing;
    let input_bytes = count_bytes(&left) + right.iter().map(|pieces| count_bytes(pieces)).sum::<u64>();
    let widths: Vec<u64> = right.iter().map(|pieces| output_row_bytes(pieces)).collect();

    let mut left_rows = 0;
    for piece in &mut left {
        piece.first = left_rows;
        left_rows += piece.rows as u64;
    }
    let searching = searching_context(context);
    let numbers = routing.left_numbers::<T>(&searching, take_search(&mut left)).await?;
    let row_bytes = widths.iter().sum::<u64>() / widths.len() as u64 + NUMBERING_BYTES;
    let slabs = cut(left, plan.share_of(left_rows * row_bytes), |piece| piece.rows as u64 * row_bytes);
    let starts: Vec<u64> = slabs.iter().map(|pieces| pieces[0].first).collect();
    let mut slabs: Vec<Slab> = slabs.into_iter().map(|pieces| (pieces, Vec::new())).collect();

    let searched = right.iter_mut().map(|pieces| take_search(pieces)).collect();
    let partitions = Partitions::new(&searching, routing.splitters.clone(), searched)?;
    let note = |search| note_matches::<T>(context, search, &starts, progress);
    for matches in workers.map(partitions.searches(numbers), note).await?.into_iter().flatten() {
        slabs[matches.slab].1.push(matches);
    }

    let unmatched = partitions.matched.iter().zip(&right);
    let unmatched: Tasks =
        unmatched.map(|(matched, pieces)| unmatched_task(context, matched, pieces.clone())).collect();
    let copied_bytes =
        |(_, matches): &Slab| matches.iter().map(|own| count_rows(&own.right) * widths[own.partition]).sum();
    let mut waves = VecDeque::from(cut(slabs, input_bytes, copied_bytes));
    let mut tasks = Tasks::new();
    if waves.len() > 1 {
        let (context, present) = (context.clone(), Sequence(VecDeque::new()));
        tasks.push(Box::new(Waves { context, step_bytes: plan.step_bytes, right, waves, present }));
    } else if let Some(mut wave) = waves.pop_front() {
        let steps = by_partition(&mut wave)
            .into_iter()
            .map(|(partition, all)| (std::mem::take(&mut right[partition]), all))
            .collect();
        drop(right);
        workers.map(steps, |(pieces, matches)| fetch(context, pieces, matches)).await?;
        tasks = slab_tasks(context, wave, plan.step_bytes);
    }
    tasks.extend(unmatched);
    Ok(tasks)
}

/// The same join, but an inner one for the left side, whose only output column is the left row's number.
fn searching_context(context: &Context) -> Arc<Context> {
    let Context { pool, spec } = context;
    let left = Side { output: vec![Kind::U64], is_outer: false, ..spec.left.clone() };
    let right = Side { output: Vec::new(), ..spec.right.clone() };
    Context::new(pool, Spec { left, right, tested_outputs: vec![None; spec.tested_outputs.len()], ..spec.clone() })
}

/// Splits off the search columns, which are freed long before the output columns.
fn take_search(pieces: &mut [Piece]) -> Vec<Piece> {
    let take =
        |piece: &mut Piece| Piece { output: Span::default(), search: std::mem::take(&mut piece.search), ..*piece };
    pieces.iter_mut().map(take).collect()
}

fn numbers_column(numbers: &[u32]) -> Column<'_> {
    Column::of_numbers(Kind::U32, numbers, None)
}

fn read_numbers(column: &Column) -> Vec<u32> {
    column.words(0).iter().map(|&word| word as u32).collect()
}

/// Runs a search. `starts` has the number of each slab's first left row.
fn note_matches<T: Time>(
    context: &Context,
    mut search: Search<T>,
    starts: &[u64],
    progress: &Progress,
) -> Result<Vec<Matches>> {
    let pool = &context.pool;
    // A piece's `order` is the position of its matches in `all`.
    let (mut all, mut wanted, mut pairs) = (Vec::<Matches>::new(), PieceWriter::new(pool), PieceWriter::new(pool));
    // For each right row, how many rows had been wanted once it last was. Those beyond `base` are in the last matches.
    let (mut tickets, mut base) = (Buffer::<u64>::new(pool), 0);
    let slab_of = |number: u64| starts.partition_point(|&start| start <= number) - 1;
    let mut note = |found: Found| {
        let numbers = found.left[0].words(0);
        let missing = (found.store.ranges()[0].end as usize).saturating_sub(tickets.len());
        tickets.grow(missing)?;
        let matched = select(0..found.rows.len(), |row| is_row(found.rows[row]));
        let mut rest = &matched[..];
        // The numbers ascend, so a slab's rows are consecutive.
        while let [first, ..] = *rest {
            let slab = slab_of(numbers[first as usize]);
            let end = starts.get(slab + 1).copied().unwrap_or(u64::MAX);
            let rows = rest.split_off(..rest.partition_point(|&row| numbers[row as usize] < end)).expect("a prefix");
            if all.last().is_none_or(|last| (last.slab, last.partition) != (slab, found.partition)) {
                all.push(Matches { slab, partition: found.partition, ..Matches::default() });
                base = wanted.rows();
            }
            let (tickets, mut new_rows, mut left, mut positions) = (&mut *tickets, Vec::new(), Vec::new(), Vec::new());
            for &row in rows {
                let right = found.rows[row as usize];
                if tickets[right as usize] <= base {
                    new_rows.push(right);
                    tickets[right as usize] = wanted.rows() + new_rows.len() as u64;
                }
                left.push((numbers[row as usize] - starts[slab]) as u32);
                positions.push((tickets[right as usize] - base - 1) as u32);
            }
            let order = all.len() as u64 - 1;
            wanted.append_output(new_rows.len(), &[numbers_column(&new_rows)], order)?;
            pairs.append_output(rows.len(), &[numbers_column(&left), numbers_column(&positions)], order)?;
        }
        Ok(())
    };
    while search.next(progress, &mut note)?.is_some() {}
    search.end();
    wanted.finish()?.into_iter().for_each(|piece| all[piece.order as usize].right.push(piece));
    pairs.finish()?.into_iter().for_each(|piece| all[piece.order as usize].pairs.push(piece));
    Ok(all)
}

fn by_partition(wave: &mut [Slab]) -> BTreeMap<usize, Vec<&mut Matches>> {
    let mut lists = BTreeMap::<_, Vec<_>>::new();
    for matches in wave.iter_mut().flat_map(|slab| &mut slab.1) {
        lists.entry(matches.partition).or_default().push(matches);
    }
    lists
}

/// Replaces the numbers of right rows, all in the partition that has these `pieces`, by their output columns.
fn fetch(context: &Context, pieces: Vec<Piece>, mut all: Vec<&mut Matches>) -> Result<()> {
    let (pool, kinds) = (&context.pool, &context.spec.right.output);
    let (mut reader, mut loaded) = (PieceReader::new(pool, kinds, &[]), RowWriter::new(pool, kinds));
    for piece in pieces {
        reader.read(&piece, |rows| loaded.append(rows.count, rows.output))?;
    }
    let store = RowStore::new(vec![loaded])?;
    let (mut reader, mut writer) = (PieceReader::new(pool, &[Kind::U32], &[]), PieceWriter::new(pool));
    for (matches, order) in all.iter_mut().zip(0..) {
        for piece in std::mem::take(&mut matches.right) {
            let rows = reader.read(&piece, |wanted| Ok(read_numbers(&wanted.output[0])))?;
            writer.append_output(rows.len(), &columns_of(&store.values_of(0..kinds.len(), &rows)), order)?;
        }
    }
    writer.finish()?.into_iter().for_each(|piece| all[piece.order as usize].right.push(piece));
    Ok(())
}

/// The output of slabs that have been fetched.
fn slab_tasks(context: &Arc<Context>, slabs: Vec<Slab>, step_bytes: u64) -> Tasks {
    let mut tasks = Tasks::new();
    for (left, matches) in slabs {
        // A slab was cut for matches of the average width, and its own may be far wider.
        let passes = matches.iter().map(|matches| count_bytes(&matches.right)).sum::<u64>() / step_bytes + 1;
        let (start, pass_rows, matches) = (left[0].first, count_rows(&left).div_ceil(passes), Arc::new(matches));
        for left in cut(left, pass_rows, |piece| piece.rows as u64) {
            tasks.push(Box::new(SlabTask {
                context: context.clone(),
                first: (left[0].first - start) as u32,
                left: left.into_iter(),
                reader: PieceReader::new(&context.pool, &context.spec.left.output, &[]),
                matches: matches.clone(),
                loaded: None,
                done: 0,
            }));
        }
    }
    tasks
}

/// Gives some consecutive left rows of a slab, with their matches.
struct SlabTask {
    context: Arc<Context>,
    /// The number of the first row in the slab.
    first: u32,
    left: IntoIter<Piece>,
    reader: PieceReader,
    matches: Arc<Vec<Matches>>,
    /// The matches, and for each left row its own among them.
    loaded: Option<(RowStore, Buffer<u32>)>,
    done: usize,
}

impl SlabTask {
    fn load(&mut self) -> Result<(RowStore, Buffer<u32>)> {
        let (pool, kinds, all) =
            (&self.context.pool, &self.context.spec.right.output, std::mem::take(&mut self.matches));
        // The slab's copies are numbered through all its matches. Only those that these left rows want are loaded.
        let copies = all.iter().map(|matches| count_rows(&matches.right)).sum::<u64>() as usize;
        let mut found_buffer = Buffer::<u32>::unset(pool, count_rows(self.left.as_slice()) as usize)?;
        let mut stored_buffer = Buffer::<u32>::unset(pool, copies)?;
        let (found, stored) = (&mut *found_buffer, &mut *stored_buffer);
        found.fill(NO_ROW);
        stored.fill(NO_ROW);

        let (mut pairs, mut right) = (PieceReader::new(pool, &[Kind::U32; 2], &[]), PieceReader::new(pool, kinds, &[]));
        let (mut loaded, mut next) = (RowWriter::new(pool, kinds), 0);
        for matches in all.iter() {
            for piece in &matches.pairs {
                let [left, positions] =
                    pairs.read(piece, |rows| Ok([0, 1].map(|column| read_numbers(&rows.output[column]))))?;
                for (left, position) in left.into_iter().zip(positions) {
                    if let Some(found) = found.get_mut(left.wrapping_sub(self.first) as usize) {
                        *found = next as u32 + position;
                        stored[*found as usize] = 0;
                    }
                }
            }
            for piece in &matches.right {
                let wanted = select(0..piece.rows, |row| is_row(stored[next + row]));
                wanted
                    .iter()
                    .zip(loaded.rows() as u32..)
                    .for_each(|(&row, number)| stored[next + row as usize] = number);
                if !wanted.is_empty() {
                    right
                        .read(piece, |rows| rows.with_picked(&wanted, |rows| loaded.append(rows.count, rows.output)))?;
                }
                next += piece.rows;
            }
        }
        found.iter_mut().for_each(|found| *found = stored.get(*found as usize).copied().unwrap_or(NO_ROW));
        Ok((RowStore::new(vec![loaded])?, found_buffer))
    }
}

impl Task for SlabTask {
    fn next(&mut self, sink: &mut dyn ColumnSink, progress: &Progress) -> Result<Option<usize>> {
        if self.loaded.is_none() {
            self.loaded = Some(self.load()?);
        }
        let (Some(piece), Some((store, found))) = (self.left.next(), &self.loaded) else { return Ok(None) };
        let (spec, found) = (&self.context.spec, &found[self.done..][..piece.rows]);
        self.done += piece.rows;
        progress.add(piece.rows);
        let kept = kept_rows(spec, found);
        self.reader.read(&piece, |left| write_rows(left.output, kept.as_deref(), sink, 0))?;
        write_right(spec, store, found, kept.as_deref(), sink).map(Some)
    }
}

/// Fetches and gives one wave after another.
struct Waves {
    context: Arc<Context>,
    step_bytes: u64,
    right: Routed,
    waves: VecDeque<Vec<Slab>>,
    present: Sequence,
}

impl Task for Waves {
    fn next(&mut self, sink: &mut dyn ColumnSink, progress: &Progress) -> Result<Option<usize>> {
        if let Some(rows) = self.present.next(sink, progress)? {
            return Ok(Some(rows));
        }
        let Some(mut wave) = self.waves.pop_front() else { return Ok(None) };
        for (partition, matches) in by_partition(&mut wave) {
            fetch(&self.context, self.right[partition].clone(), matches)?;
        }
        self.present.0 = slab_tasks(&self.context, wave, self.step_bytes).into();
        Ok(Some(0))
    }
}
