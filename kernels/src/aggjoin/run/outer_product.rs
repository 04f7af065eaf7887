//! Matrix products and co-occurrence counts: the last probe's lists go straight into a direct table.
//!
//! Expanding them would copy each pair through a dozen loops. But a pair's slot is the row's offset in the grid plus
//! the entry's, and its contribution the row's share times the entry's state, so one loop a term will do.

use std::ops::Range;

use super::accumulate::{contribution, table_key_words};
use crate::aggjoin::aggregates::{Span, StateKind, wide};
use crate::aggjoin::edges::{Batch, Entries, Expansion, Run};
use crate::aggjoin::plan::{Accumulation, Operand};
use crate::cache::prefetch;
use crate::column::Words;
use crate::error::Result;
use crate::host::SharedPool;
use crate::keys::{Bounds, KeyTable};

/// So many pairs are a few milliseconds of work.
const PAIRS_PER_POLL: usize = 1 << 20;
/// If the runs are shorter than this on average, starting a loop for each run costs more than expanding them all.
const SHORTEST_RUN: usize = 6;
/// Runs that are only counted have one short loop. Beyond this length on average, their slots are worth finding first.
const LONGEST_COUNTED_RUN: usize = 64;
/// In a larger table, the slots of the next run are fetched while this one is added: at most so many of them.
const PREFETCHED_BYTES: usize = 4 << 20;
const PREFETCHED_PAIRS: usize = 32;
/// The groups of a list are fetched so many runs ahead. With lists of 15, waiting for them took a third of the time.
const RUNS_AHEAD: usize = 6;

/// The kinds of state whose product with an entry's is one multiplication.
#[derive(Clone, Copy)]
enum Arithmetic {
    Count,
    Float,
    Integer,
}

/// One term, split into what the row brings and the column of the entries that it multiplies.
struct Factors<'a> {
    arithmetic: Arithmetic,
    offset: usize,
    /// Counts, floats or two-word integers, as the arithmetic takes them.
    own: Vec<Words<'a>>,
    entry_column: usize,
    entry_words: usize,
}

/// The accumulation without what the entries bring to it, and the first column and the width of what they bring.
fn without_entries(whole: &Accumulation, states: &Range<usize>) -> Option<(Accumulation, usize, usize)> {
    let mut own = whole.clone();
    let (column, words) = match own.values.pop() {
        None => (own.counts.pop()?, 1),
        Some(Operand::State { column, words }) => (column, words),
        Some(Operand::Input { .. }) => return None,
    };
    own.kind = whole.kind.restricted(own.values.len());
    states.contains(&column).then(|| (own, column - states.start, words))
}

/// The terms that have something to add. `None` unless the entries bring a count to each count and a sum to each
/// sum, and no product can overflow.
fn split<'a>(batch: &'a Batch, lists: &[&Entries]) -> Option<Vec<Factors<'a>>> {
    let mut terms = Vec::new();
    for whole in &batch.node().accumulations {
        let (of_row, entry_column, entry_words) = without_entries(whole, &batch.node().probes.last()?.states)?;
        let mut own = contribution(batch, &of_row);
        let spans = |column| lists.iter().map(move |list| Span([list.greatest[column], list.greatest[column + 1]]));
        let arithmetic = match (whole.kind, of_row.kind) {
            (StateKind::Count, _) => Arithmetic::Count,
            (StateKind::FloatSum, StateKind::FloatSum) => Arithmetic::Float,
            (StateKind::FloatSum | StateKind::UnboundedProduct, StateKind::Count) => {
                own.update(0, |counts| counts.iter().map(|&count| (count as f64).to_bits()).collect());
                Arithmetic::Float
            }
            (StateKind::UnboundedProduct, StateKind::Factor)
                if spans(entry_column + 2).chain([Span::of_all(&own[2..])]).all(Span::is_tame) =>
            {
                Arithmetic::Float
            }
            (StateKind::IntegerSum(_), StateKind::Count) => {
                own.push(vec![0; batch.rows]);
                Arithmetic::Integer
            }
            (StateKind::IntegerSum(_), _) => {
                whole.kind.state().widen(&mut own);
                Arithmetic::Integer
            }
            (StateKind::Overflow(check), StateKind::Span) => {
                let ours = Span::of_all(&own);
                if spans(entry_column).any(|theirs| ours.overflows(theirs, check.range)) {
                    return None;
                }
                continue;
            }
            _ => return None,
        };
        terms.push(Factors { arithmetic, offset: whole.words.start, own: own.into_words(), entry_column, entry_words });
    }
    Some(terms)
}

/// One term's states in the table, for the pairs of one run.
struct Pairs<'a> {
    rows: &'a mut [u64],
    stride: usize,
    offset: usize,
    slots: &'a [u32],
    /// The slots count up from the first, as in a dense matrix, and only that one is given.
    consecutive: bool,
}

impl Pairs<'_> {
    /// Returns the sum of what `update` does.
    #[inline(never)]
    fn update<const WORDS: usize, V>(
        self,
        values: impl Iterator<Item = V>,
        update: impl Fn(&mut [u64; WORDS], V) -> usize,
    ) -> usize {
        const WITHIN: &str = "a state lies within its row";
        let Self { rows, stride, offset, slots, consecutive } = self;
        assert!(offset + WORDS <= stride, "{WITHIN}");
        let visit = |row: &mut [u64], value| update(row[offset..].first_chunk_mut().expect(WITHIN), value);
        if consecutive {
            rows[slots[0] as usize * stride..]
                .chunks_exact_mut(stride)
                .zip(values)
                .map(|(row, value)| visit(row, value))
                .sum()
        } else {
            slots
                .iter()
                .zip(values)
                .map(|(&slot, value)| visit(&mut rows[slot as usize * stride..][..stride], value))
                .sum()
        }
    }
}

fn counts_up(words: &[u64]) -> bool {
    words[words.len() - 1].wrapping_sub(words[0]) == words.len() as u64 - 1
        && words[1..].iter().zip(words).fold(0, |bits, (next, word)| bits | next.wrapping_sub(*word) ^ 1) == 0
}

/// Counts the pairs in a table of weights, whose last axis has these bounds. Each row has its offset in the other axes, and
/// its weight. Returns how many keys are new.
fn count_pairs(totals: &mut [u64], (low, high): (i64, i64), starts: &[u32], weights: &[u64], of: &Expansion) -> usize {
    let (extent, mut added) = (high.abs_diff(low) as usize + 1, 0);
    let lists = Vec::from_iter(of.lists.iter().map(|list| (list.column(0), list.column(1), list.has_unit_weights())));
    for (number, run) in of.runs.iter().enumerate() {
        if let Some(later) = of.runs.get(number + RUNS_AHEAD) {
            let groups = &lists[later.shard as usize].1[later.start..][..later.length];
            groups.first().into_iter().chain(groups.last()).for_each(|group| prefetch(group));
        }
        let (row, (their_weights, groups, are_ones)) = (run.row as usize, lists[run.shard as usize]);
        let (totals, weight) = (&mut totals[starts[row] as usize * extent..][..extent], weights[row]);
        let mut add = |group: u64, more: u64| {
            let total = &mut totals[group.wrapping_sub(low as u64) as usize];
            added += usize::from(std::mem::replace(total, total.saturating_add(more)) == 0);
        };
        let groups = groups[run.start..][..run.length].iter();
        if are_ones {
            groups.for_each(|&group| add(group, weight));
        } else {
            groups
                .zip(&their_weights[run.start..])
                .for_each(|(&group, &theirs)| add(group, weight.saturating_mul(theirs)));
        }
    }
    added
}

/// Accumulates every pair of the runs, or none if the table or the terms do not allow it.
pub fn accumulate_runs(pool: &SharedPool, table: &mut KeyTable, expansion: &Expansion) -> Result<bool> {
    let Expansion { batch, probe, lists, runs, .. } = expansion;
    let pairs: usize = runs.iter().map(|run| run.length).sum();
    let only_counts = table.state_words() == 1
        && probe.carried.len() == 1
        && table.bytes() <= PREFETCHED_BYTES
        && pairs < LONGEST_COUNTED_RUN * runs.len();
    if !only_counts && pairs < SHORTEST_RUN * runs.len() {
        return Ok(false);
    }
    let Some(grid) = table.grid().cloned() else { return Ok(false) };
    let Some(terms) = split(batch, lists) else { return Ok(false) };

    let own_keys = table_key_words(batch, batch.node().probes.len() - 1);
    let mut bounds = Bounds::empty(own_keys.len());
    bounds.include(&own_keys);
    let mut carried = Bounds::empty(probe.carried.len());
    lists.iter().for_each(|entries| carried.unite(&entries.carried_bounds));
    bounds.0.extend(carried.0);
    if !table.admit(&bounds) {
        return Ok(false);
    }

    let (stride, first_carried) = (table.stride(), probe.states.len());
    let mut starts = vec![0; batch.rows];
    grid.descend(0, own_keys.iter().map(|words| &**words), &mut starts);
    if only_counts {
        let added =
            count_pairs(table.rows_mut().0, grid.bounds().0[own_keys.len()], &starts, &terms[0].own[0], expansion);
        table.count_added(added);
        return pool.poll().map(|()| true);
    }
    // Returns whether the slots are consecutive.
    let find_slots = |run: &Run, slots: &mut Vec<u32>| {
        let entries = lists[run.shard as usize];
        let column = |column: usize| &entries.column(column)[run.start..][..run.length];
        let groups = entries.group_words().map(column);
        let consecutive = groups.len() == 1 && counts_up(column(first_carried));
        slots.clear();
        slots.resize(if consecutive { 1 } else { run.length }, starts[run.row as usize]);
        grid.descend(own_keys.len(), groups, slots);
        consecutive
    };
    let prefetches = table.bytes() > PREFETCHED_BYTES;
    let (mut slots, mut next_slots, mut added, mut unpolled) = (Vec::new(), Vec::new(), 0, 0);
    let mut next_is_consecutive = runs.first().is_some_and(|run| find_slots(run, &mut next_slots));
    for (number, run) in runs.iter().enumerate() {
        let (row, entries, consecutive) = (run.row as usize, lists[run.shard as usize], next_is_consecutive);
        let column = |column: usize| &entries.column(column)[run.start..][..run.length];
        std::mem::swap(&mut slots, &mut next_slots);
        next_is_consecutive = runs.get(number + 1).is_some_and(|next| find_slots(next, &mut next_slots));
        if let Some(later) = runs.get(number + RUNS_AHEAD) {
            let entries = lists[later.shard as usize];
            for words in entries.group_words().map(|word| &entries.column(word)[later.start..][..later.length]) {
                words.iter().take(PREFETCHED_PAIRS).step_by(8).chain(words.last()).for_each(|word| prefetch(word));
            }
        }
        if prefetches {
            let rows = table.rows_mut().0.as_ptr();
            let first = next_slots.iter().take(PREFETCHED_PAIRS);
            first.for_each(|&slot| prefetch(rows.wrapping_add(slot as usize * stride)));
        }
        for term in &terms {
            let pairs = Pairs { rows: table.rows_mut().0, stride, offset: term.offset, slots: &slots, consecutive };
            let (own, states) = (term.own[0][row], column(term.entry_column));
            // Only a weight that was zero tells of a new key.
            let count = |total: &mut u64, more| usize::from(std::mem::replace(total, total.saturating_add(more)) == 0);
            added += match term.arithmetic {
                Arithmetic::Count if term.offset == 0 && entries.has_unit_weights() => {
                    pairs.update(states.iter(), |[total], _| count(total, own))
                }
                Arithmetic::Count => {
                    usize::from(term.offset == 0)
                        * pairs.update(states.iter(), |[total], &weight| count(total, own.saturating_mul(weight)))
                }
                // A share of zero stands for no rows, or meets sums that are known to be finite.
                Arithmetic::Float if own << 1 == 0 => 0,
                Arithmetic::Float => pairs.update(states.iter(), move |[total], &sum| {
                    *total = (f64::from_bits(*total) + f64::from_bits(own) * f64::from_bits(sum)).to_bits();
                    0
                }),
                Arithmetic::Integer => {
                    let own = wide(own, term.own[1][row]);
                    let highs = column(term.entry_column + term.entry_words - 1);
                    pairs.update(states.iter().zip(highs), |total: &mut [u64; 2], (&low, &high)| {
                        let sum = if term.entry_words == 1 { low as i64 as u128 } else { wide(low, high) };
                        let sum = wide(total[0], total[1]).wrapping_add(own.wrapping_mul(sum));
                        *total = [sum as u64, (sum >> 64) as u64];
                        0
                    })
                }
            };
        }
        unpolled += run.length;
        if unpolled > PAIRS_PER_POLL {
            pool.poll()?;
            unpolled = 0;
        }
    }
    table.count_added(added);
    Ok(true)
}
