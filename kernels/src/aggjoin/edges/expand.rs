//! Pairing each row of a batch with every entry of the list that it found.

use super::batch::Batch;
use super::entries::Entries;
use super::index::Hits;
use super::listed::{LIST_START, Listed};
use super::probe::Probed;
use crate::aggjoin::plan::Probe;
use crate::cache::gather_ahead;
use crate::column::BATCH_ROWS;
use crate::words::WordColumns;

/// Runs at least this long are copied as slices; shorter ones are gathered row by row.
const LONG_RUN: usize = 16;
/// A smaller column of entries stays in the shared cache, whose delay the processor hides by itself.
const PREFETCHED_BYTES: usize = 4 << 20;

/// One row of the batch with consecutive entries of one list.
#[derive(Clone, Copy)]
pub struct Run {
    pub row: u32,
    /// Which of the expansion's [`lists`](Expansion::lists) the entries are in.
    pub shard: u32,
    pub start: usize,
    pub length: usize,
}

/// The pairs of one batch, which come out as batches again.
pub struct Expansion<'a> {
    pub batch: Batch<'a>,
    pub probe: &'a Probe,
    pub lists: Vec<&'a Entries>,
    pub runs: Vec<Run>,
    finished_runs: usize,
}

/// A length of zero is a LEFT join's miss, which takes the `null_entry`.
pub(super) fn expand<'a>(
    probe: &'a Probe,
    child: &'a Listed,
    null_entry: Option<&'a Entries>,
    mut batch: Batch<'a>,
    hits: &Hits,
    lengths: &[u64],
) -> Probed<'a> {
    let (lists, starts) = (child.lists(null_entry), child.index.words_at(hits, LIST_START));
    // Along a foreign key no row repeats, and the batch stays as it is.
    let repeats = lengths.iter().fold(0, |bits, length| bits | length) > 1;
    if !repeats && hits.shards.is_none() && !(probe.kind.pads_with_nulls() && lengths.contains(&0)) {
        let first_entries = |shards: &[&[u64]]| {
            let (words, starts) = (shards[0], &starts[..]);
            gather_from(shards, starts.len(), move |row| (words, starts[row] as usize))
        };
        // SAFETY: every column is read at `starts`.
        unsafe { attach(probe, &lists, &mut batch, first_entries) };
        return Probed::Rows(batch);
    }
    let runs = lengths.iter().zip(&starts).enumerate().map(|(row, (&length, &start))| {
        let shard = hits.shards.as_ref().map_or(0, |shards| shards[row]);
        let (shard, start, length) = if length == 0 { (lists.len() as u32 - 1, 0, 1) } else { (shard, start, length) };
        Run { row: row as u32, shard, start: start as usize, length: length as usize }
    });
    let runs: Vec<Run> = runs.collect();
    if repeats {
        return Probed::Lists(Expansion { batch, probe, lists, runs, finished_runs: 0 });
    }
    // SAFETY: every column is read at the starts of `runs`.
    unsafe { attach(probe, &lists, &mut batch, |shards| first_entries(&runs, shards)) };
    Probed::Rows(batch)
}

/// Gives the batch the entries' columns. `pick` makes each from that column of every list.
///
/// # Safety
/// `pick` takes the same entries of every column.
unsafe fn attach<'a>(
    probe: &Probe,
    lists: &[&'a Entries],
    batch: &mut Batch<'a>,
    pick: impl Fn(&[&[u64]]) -> Vec<u64>,
) {
    let layout = lists[0].layout();
    assert!(lists.iter().all(|entries| entries.layout() == layout));
    // Weights that are all one are left out.
    let words = usize::from(lists.iter().all(|entries| entries.has_unit_weights()))..layout.words();
    let column = |word| pick(&lists.iter().map(|entries| entries.column(word)).collect::<Vec<_>>()).into();
    let columns = words.clone().map(column).collect();
    // SAFETY: by the caller's promise these are whole entries, whose texts live as long as the lists.
    batch.fill(probe.states.start + words.start, unsafe {
        WordColumns::from_raw(batch.rows, layout.slice(words), columns)
    });
}

fn first_entries(runs: &[Run], shards: &[&[u64]]) -> Vec<u64> {
    gather_from(shards, runs.len(), move |run| (shards[runs[run].shard as usize], runs[run].start))
}

/// As [`gather_ahead`], which pays only if the column's `shards` are large.
#[inline(always)]
fn gather_from<'a>(shards: &[&[u64]], rows: usize, place: impl Fn(usize) -> (&'a [u64], usize) + Copy) -> Vec<u64> {
    if shards.iter().map(|&words| size_of_val(words)).sum::<usize>() > PREFETCHED_BYTES {
        return gather_ahead(rows, place);
    }
    (0..rows).map(place).map(|(words, index)| words[index]).collect()
}

impl<'a> Iterator for Expansion<'a> {
    type Item = Batch<'a>;

    fn next(&mut self) -> Option<Batch<'a>> {
        let (runs, rows) = self.next_runs()?;
        if rows >= LONG_RUN * runs.len() {
            let concatenate = |append: &dyn Fn(&mut Vec<u64>, &Run)| {
                let mut words = Vec::with_capacity(rows);
                runs.iter().for_each(|run| append(&mut words, run));
                words
            };
            let repeated_rows =
                |own: &[u64]| concatenate(&|words, run| words.resize(words.len() + run.length, own[run.row as usize]));
            let entries = |shards: &[&[u64]]| {
                concatenate(&|words, run| {
                    words.extend_from_slice(&shards[run.shard as usize][run.start..][..run.length])
                })
            };
            // SAFETY: both read every column by `runs`.
            unsafe {
                let mut piece = self.batch.map(rows, repeated_rows);
                attach(self.probe, &self.lists, &mut piece, entries);
                return Some(piece);
            }
        }
        let mut pairs = Vec::with_capacity(rows);
        for run in &runs {
            pairs.extend((run.start..run.start + run.length).map(|start| Run { start, length: 1, ..*run }));
        }
        // SAFETY: both read every column by `pairs`.
        unsafe {
            let mut piece = self.batch.map(rows, |own| pairs.iter().map(|pair| own[pair.row as usize]).collect());
            attach(self.probe, &self.lists, &mut piece, |shards| first_entries(&pairs, shards));
            Some(piece)
        }
    }
}

impl Expansion<'_> {
    /// Cuts off the runs of the next batch, and counts their pairs.
    fn next_runs(&mut self) -> Option<(Vec<Run>, usize)> {
        let (mut piece, mut rows) = (Vec::new(), 0);
        while let Some(run) = self.runs.get_mut(self.finished_runs).filter(|_| rows < BATCH_ROWS) {
            let length = run.length.min(BATCH_ROWS - rows);
            piece.push(Run { length, ..*run });
            (run.start, run.length, rows) = (run.start + length, run.length - length, rows + length);
            self.finished_runs += usize::from(run.length == 0);
        }
        (rows > 0).then_some((piece, rows))
    }
}
