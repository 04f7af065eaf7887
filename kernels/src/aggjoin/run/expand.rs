//! Pairing each row of a batch with every entry of the list that it found.

use super::BATCH_ROWS;
use super::batch::Batch;
use super::probe::{Child, Probed};
use super::summary::{Entries, Hits, LIST_START};
use crate::aggjoin::plan::Probe;
use crate::aggjoin::query::JoinKind;
use crate::cache::gather_ahead;

/// Runs at least this long are copied as slices; shorter ones are gathered row by row.
const LONG_RUN: usize = 16;
/// A smaller column of entries stays in the shared cache, whose delay the processor hides by itself.
const PREFETCHED_BYTES: usize = 4 << 20;

/// One row of the batch with consecutive entries of one list.
#[derive(Clone, Copy)]
pub struct Run {
    pub row: u32,
    /// Among the child's [`lists`](Child::lists).
    pub shard: u32,
    pub start: usize,
    pub length: usize,
}

/// The pairs of one batch, which come out in pieces.
pub struct Expansion<'a> {
    pub batch: Batch<'a>,
    pub runs: Vec<Run>,
    finished_runs: usize,
}

/// A length of zero is a LEFT join's miss.
pub fn expand<'a>(probe: &Probe, child: Child, mut batch: Batch<'a>, hits: &Hits, lengths: &[u64]) -> Probed<'a> {
    let (lists, starts) = (child.lists(), child.summary.index_words(hits, LIST_START));
    // Along a foreign key no row repeats, and the batch stays as it is.
    let repeats = lengths.iter().fold(0, |bits, length| bits | length) > 1;
    if !repeats && hits.shards.is_none() && !(probe.kind == JoinKind::Left && lengths.contains(&0)) {
        attach(probe, &lists, &mut batch, |shards| {
            let (words, starts) = (shards[0], &starts[..]);
            gather_from(shards, starts.len(), move |row| (words, starts[row] as usize))
        });
        return Probed::Rows(batch);
    }
    let runs = lengths.iter().zip(&starts).enumerate().map(|(row, (&length, &start))| {
        let shard = hits.shards.as_ref().map_or(0, |shards| shards[row]);
        let (shard, start, length) = if length == 0 { (lists.len() as u32 - 1, 0, 1) } else { (shard, start, length) };
        Run { row: row as u32, shard, start: start as usize, length: length as usize }
    });
    let runs: Vec<Run> = runs.collect();
    if repeats {
        return Probed::Lists(Expansion { batch, runs, finished_runs: 0 });
    }
    attach(probe, &lists, &mut batch, |shards| first_entries(&runs, shards));
    Probed::Rows(batch)
}

/// Gives the batch the entries' columns. `read` makes each from that column of every list.
fn attach(probe: &Probe, lists: &[&Entries], batch: &mut Batch, read: impl Fn(&[&[u64]]) -> Vec<u64>) {
    let unit_weights = lists.iter().all(|entries| entries.has_unit_weights());
    for (word, column) in (probe.states.start..probe.carried.end).enumerate().skip(unit_weights.into()) {
        let words = read(&lists.iter().map(|entries| &*entries.columns[word]).collect::<Vec<_>>());
        batch.columns[column] = Some(words.into());
    }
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

impl Expansion<'_> {
    /// The next pairs, at most a batch of them.
    pub fn next_piece(&mut self, probe: &Probe, lists: &[&Entries]) -> Option<Batch<'static>> {
        let (runs, rows) = self.next_runs()?;
        if rows >= LONG_RUN * runs.len() {
            let concatenate = |append: &dyn Fn(&mut Vec<u64>, &Run)| {
                let mut words = Vec::with_capacity(rows);
                runs.iter().for_each(|run| append(&mut words, run));
                words
            };
            let mut piece = self.batch.map(rows, |own| {
                concatenate(&|words, run| words.resize(words.len() + run.length, own[run.row as usize]))
            });
            attach(probe, lists, &mut piece, |shards| {
                concatenate(&|words, run| {
                    words.extend_from_slice(&shards[run.shard as usize][run.start..][..run.length])
                })
            });
            return Some(piece);
        }
        let mut pairs = Vec::with_capacity(rows);
        runs.iter().for_each(|run| {
            pairs.extend((run.start..run.start + run.length).map(|start| Run { start, length: 1, ..*run }))
        });
        let mut piece = self.batch.map(rows, |own| pairs.iter().map(|pair| own[pair.row as usize]).collect());
        attach(probe, lists, &mut piece, |shards| first_entries(&pairs, shards));
        Some(piece)
    }

    /// Cuts off the runs of one piece, and counts their pairs.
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
