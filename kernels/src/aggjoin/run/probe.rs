//! One probe: a batch looks up a child's summary, loses the rows that do not join, and gains the child's columns.

use super::BATCH_ROWS;
use super::batch::{Batch, nonzero, unless_ones};
use super::summary::{Entries, Hits, LIST_LENGTH, LIST_START, Summary};
use crate::aggjoin::plan::{Node, Probe};
use crate::aggjoin::query::JoinKind;
use crate::column::{gather, select};
use crate::error::Result;
use crate::keys::KeyFormat;

/// Runs at least this long are copied as slices; shorter ones are gathered row by row.
const LONG_RUN: usize = 16;

/// Below this average, starting a loop for each run costs more than expanding them all.
const SHORTEST_DIRECT_RUN: usize = 6;

pub struct Child<'a> {
    pub summary: &'a Summary,
    pub format: &'a KeyFormat,
    /// What a miss stands for, under a LEFT join.
    pub null_entry: Option<&'a Entries>,
}

/// One row of the batch with consecutive entries of one list.
#[derive(Clone, Copy)]
pub struct Run {
    pub row: u32,
    pub shard: u32,
    pub start: usize,
    pub length: usize,
}

/// What follows a probe.
pub trait Next {
    fn take(&mut self, batch: Batch) -> Result<()>;

    /// May take rows along with their lists, which are then not expanded.
    fn take_runs(&mut self, _batch: &Batch, _lists: &[&Entries], _runs: &[Run]) -> Result<bool> {
        Ok(false)
    }
}

impl<F: FnMut(Batch) -> Result<()>> Next for F {
    fn take(&mut self, batch: Batch) -> Result<()> {
        self(batch)
    }
}

/// Takes the batch through probe `stage` of the node, and gives what is left of it to `next`, perhaps in pieces.
pub fn probe(node: &Node, stage: usize, child: Child, mut batch: Batch, next: &mut dyn Next) -> Result<()> {
    let probe = &node.probes[stage];
    let mut hits = child.summary.find(&batch.keys(node, &probe.keys, child.format));
    let mut weights = child.summary.index_words(&hits, LIST_LENGTH);
    if let Some(allowed) = batch.product(&probe.required) {
        weights.iter_mut().zip(&*allowed).for_each(|(weight, &allowed)| *weight &= allowed.wrapping_neg());
    }
    batch.forget_before(node, stage + 1);
    let kept = match probe.kind {
        JoinKind::Inner | JoinKind::Semi => nonzero(&weights),
        JoinKind::Anti => Some(select(0..batch.rows, |row| weights[row] == 0)),
        JoinKind::Left => None,
    };
    let filters_only = matches!(probe.kind, JoinKind::Semi | JoinKind::Anti);
    if let Some(kept) = kept {
        if kept.is_empty() {
            return Ok(());
        }
        batch = batch.select(&kept);
        if !filters_only {
            (hits, weights) = (hits.select(&kept), gather(&weights, &kept));
        }
    }
    if filters_only {
        return next.take(batch);
    }
    if !probe.carried.is_empty() {
        return expand(probe, &child, batch, &hits, &weights, next);
    }
    let null_entry = child.null_entry.filter(|_| probe.kind == JoinKind::Left && weights.contains(&0));
    let or_null = |mut words: Vec<u64>, weights: &[u64], word: usize| {
        if let Some(null) = null_entry.map(|entry| entry.columns[word][0]) {
            words.iter_mut().zip(weights).for_each(|(word, &weight)| *word = if weight == 0 { null } else { *word });
        }
        words
    };
    for (word, column) in probe.states.clone().enumerate().skip(1) {
        batch.columns[column] = Some(or_null(child.summary.index_words(&hits, word), &weights, word).into());
    }
    if let Some(column) = probe.matches.filter(|&column| node.last_use[column].is_some()) {
        batch.columns[column] = Some(weights.clone().into());
    }
    if null_entry.is_some() {
        weights.iter_mut().for_each(|weight| *weight = (*weight).max(1));
    }
    batch.columns[probe.states.start] = unless_ones(weights);
    next.take(batch)
}

/// Pairs each row with every entry of its list. A length of zero is a LEFT join's miss.
fn expand(
    probe: &Probe,
    child: &Child,
    mut batch: Batch,
    hits: &Hits,
    lengths: &[u64],
    next: &mut dyn Next,
) -> Result<()> {
    let lists: Vec<&Entries> = child.summary.lists.iter().chain(child.null_entry).collect();
    let starts = child.summary.index_words(hits, LIST_START);
    let runs = lengths.iter().zip(&starts).enumerate().map(|(row, (&length, &start))| {
        let shard = hits.shards.as_ref().map_or(0, |shards| shards[row]);
        let (shard, start, length) = if length == 0 { (lists.len() as u32 - 1, 0, 1) } else { (shard, start, length) };
        Run { row: row as u32, shard, start: start as usize, length: length as usize }
    });
    let runs: Vec<Run> = runs.collect();
    let unit_weights = lists.iter().all(|entries| entries.has_unit_weights());
    let attach = |batch: &mut Batch, read: &dyn Fn(&[&[u64]]) -> Vec<u64>| {
        for (word, column) in (probe.states.start..probe.carried.end).enumerate().skip(unit_weights.into()) {
            let words = read(&lists.iter().map(|entries| &*entries.columns[word]).collect::<Vec<_>>());
            batch.columns[column] = Some(words.into());
        }
    };
    let gather_entries =
        |pairs: &[Run], shards: &[&[u64]]| pairs.iter().map(|pair| shards[pair.shard as usize][pair.start]).collect();

    // Along a foreign key no row repeats, and the batch stays as it is.
    if lengths.iter().fold(0, |bits, length| bits | length) <= 1 {
        attach(&mut batch, &|shards| gather_entries(&runs, shards));
        return next.take(batch);
    }
    if lengths.iter().sum::<u64>() as usize >= SHORTEST_DIRECT_RUN * runs.len()
        && next.take_runs(&batch, &lists, &runs)?
    {
        return Ok(());
    }
    for_each_piece(runs.into_iter(), |runs, rows| {
        if rows >= LONG_RUN * runs.len() {
            let concatenate = |append: &dyn Fn(&mut Vec<u64>, &Run)| {
                let mut words = Vec::with_capacity(rows);
                runs.iter().for_each(|run| append(&mut words, run));
                words
            };
            let mut piece = batch.map(rows, |own| {
                concatenate(&|words, run| words.resize(words.len() + run.length, own[run.row as usize]))
            });
            attach(&mut piece, &|shards| {
                concatenate(&|words, run| {
                    words.extend_from_slice(&shards[run.shard as usize][run.start..][..run.length])
                })
            });
            return next.take(piece);
        }
        let mut pairs = Vec::with_capacity(rows);
        runs.iter().for_each(|run| {
            pairs.extend((run.start..run.start + run.length).map(|start| Run { start, length: 1, ..*run }))
        });
        let mut piece = batch.map(rows, |own| pairs.iter().map(|pair| own[pair.row as usize]).collect());
        attach(&mut piece, &|shards| gather_entries(&pairs, shards));
        next.take(piece)
    })
}

/// Cuts the runs into pieces of at most a batch, and visits each with its number of rows.
fn for_each_piece(runs: impl Iterator<Item = Run>, mut visit: impl FnMut(&[Run], usize) -> Result<()>) -> Result<()> {
    let (mut piece, mut rows) = (Vec::new(), 0);
    for mut run in runs {
        while run.length > 0 {
            let length = run.length.min(BATCH_ROWS - rows);
            piece.push(Run { length, ..run });
            (run.start, run.length, rows) = (run.start + length, run.length - length, rows + length);
            if rows == BATCH_ROWS {
                visit(&piece, rows)?;
                piece.clear();
                rows = 0;
            }
        }
    }
    if rows > 0 { visit(&piece, rows) } else { Ok(()) }
}
