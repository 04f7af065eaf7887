//! Matrix products and co-occurrence counts: the last probe's lists go straight into a direct table.
//!
//! Expanding them would copy each pair through a dozen loops. But a pair's slot is the row's offset in the grid plus
//! the entry's, and its contribution the row's share times the entry's state, so one loop a term will do.

use std::ops::Range;

use super::Leaf;
use super::accumulate::{contribution, table_key_words, widen};
use super::batch::Batch;
use super::expand::Expansion;
use super::summary::Entries;
use crate::aggjoin::plan::{Node, Operand, Step};
use crate::aggjoin::product::Span;
use crate::aggjoin::state::{Op, wide};
use crate::column::Words;
use crate::error::Result;
use crate::keys::{Bounds, KeyTable, Keys};

/// A few milliseconds of work.
const PAIRS_PER_POLL: usize = 1 << 20;
/// Below this average, starting a loop for each run costs more than expanding them all.
const SHORTEST_RUN: usize = 6;

/// One term, split into what the row brings and the column of the entries that it multiplies.
struct Factors<'a> {
    op: Op,
    offset: usize,
    /// Counts, floats or two-word integers, as the op takes them.
    own: Vec<Words<'a>>,
    entry_column: usize,
    entry_words: usize,
}

/// The step without what the entries bring to it, and the first column and the width of that.
fn without_entries(step: &Step, states: &Range<usize>) -> Option<(Step, usize, usize)> {
    let mut own = step.clone();
    let (column, words) = match own.values.pop() {
        None => (own.counts.pop()?, 1),
        Some(Operand::State { column, words }) => (column, words),
        Some(Operand::Input { .. }) => return None,
    };
    own.op = match step.op {
        _ if own.values.is_empty() => Op::Count,
        Op::Overflow(_) => Op::Span,
        Op::FloatSum if words == Op::Factor.words() => Op::Factor,
        op => op,
    };
    states.contains(&column).then(|| (own, column - states.start, words))
}

/// The terms that have something to add. `None` unless the entries bring a count to each count and a sum to each
/// sum, and no product can overflow.
fn split<'a>(node: &Node, batch: &'a Batch, lists: &[&Entries]) -> Option<Vec<Factors<'a>>> {
    let mut terms = Vec::new();
    for step in &node.steps {
        let (own_step, entry_column, entry_words) = without_entries(step, &node.probes.last()?.states)?;
        let mut own = contribution(batch, &own_step);
        let spans = |column| lists.iter().map(move |list| Span([list.greatest[column], list.greatest[column + 1]]));
        match (step.op, own_step.op) {
            (Op::Count, _) | (Op::FloatSum, Op::FloatSum) => {}
            (Op::FloatSum, Op::Count) => own[0] = own[0].iter().map(|&count| (count as f64).to_bits()).collect(),
            (Op::FloatSum, Op::Factor)
                if spans(entry_column + 2).chain([Span::of_all(&own[2..])]).all(Span::is_tame) => {}
            (Op::IntegerSum, Op::Count) => own.push(vec![0; batch.rows].into()),
            (Op::IntegerSum, _) => widen(&mut own),
            (Op::Overflow(range), Op::Span) => {
                let ours = Span::of_all(&own);
                if spans(entry_column).any(|theirs| ours.overflows(theirs, range)) {
                    return None;
                }
                continue;
            }
            _ => return None,
        }
        terms.push(Factors { op: step.op, offset: step.offset, own, entry_column, entry_words });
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

/// Accumulates every pair of the runs, or none if the table or the terms do not allow it.
pub fn accumulate_runs(leaf: Leaf, table: &mut KeyTable, expansion: &Expansion, lists: &[&Entries]) -> Result<bool> {
    let (Expansion { batch, runs, .. }, probe) = (expansion, &leaf.node.probes[leaf.node.probes.len() - 1]);
    if runs.iter().map(|run| run.length).sum::<usize>() < SHORTEST_RUN * runs.len() {
        return Ok(false);
    }
    let Some(grid) = table.grid().cloned() else { return Ok(false) };
    let Some(terms) = split(leaf.node, batch, lists) else { return Ok(false) };

    let own_keys = Keys { rows: batch.rows, words: table_key_words(leaf, batch, leaf.node.probes.len() - 1) };
    let mut bounds = Bounds::empty(own_keys.words.len());
    bounds.include(&own_keys);
    let mut carried = Bounds::empty(probe.carried.len());
    lists.iter().for_each(|entries| carried.unite(&entries.carried_bounds));
    bounds.0.extend(carried.0);
    if !table.admit(&bounds) {
        return Ok(false);
    }

    let (stride, first_carried) = (table.stride(), probe.states.len());
    let mut starts = vec![0; batch.rows];
    grid.descend(0, own_keys.words.iter().map(|words| &**words), &mut starts);
    let (mut slots, mut added, mut unpolled) = (Vec::new(), 0, 0);
    for run in runs {
        let (row, entries) = (run.row as usize, lists[run.shard as usize]);
        let column = |column: usize| &entries.columns[column][run.start..][..run.length];
        let groups = (first_carried..entries.columns.len()).map(column);
        let consecutive = groups.len() == 1 && counts_up(column(first_carried));
        slots.clear();
        slots.resize(if consecutive { 1 } else { run.length }, starts[row]);
        grid.descend(own_keys.words.len(), groups, &mut slots);
        for term in &terms {
            let pairs = Pairs { rows: table.rows_mut().0, stride, offset: term.offset, slots: &slots, consecutive };
            let (own, states) = (term.own[0][row], column(term.entry_column));
            // Only a weight that was zero tells of a new key.
            let count = |total: &mut u64, more| usize::from(std::mem::replace(total, total.saturating_add(more)) == 0);
            added += match term.op {
                Op::Count if term.offset == 0 && entries.has_unit_weights() => {
                    pairs.update(states.iter(), |[total], _| count(total, own))
                }
                Op::Count => {
                    usize::from(term.offset == 0)
                        * pairs.update(states.iter(), |[total], &weight| count(total, own.saturating_mul(weight)))
                }
                // A share of zero stands for no rows, or meets sums that are known to be finite.
                Op::FloatSum if own << 1 == 0 => 0,
                Op::FloatSum => pairs.update(states.iter(), move |[total], &sum| {
                    *total = (f64::from_bits(*total) + f64::from_bits(own) * f64::from_bits(sum)).to_bits();
                    0
                }),
                _ => {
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
            leaf.context.pool.poll()?;
            unpolled = 0;
        }
    }
    table.count_added(added);
    Ok(true)
}
