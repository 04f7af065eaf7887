//! Matrix products and co-occurrence counts: the last probe's lists go straight into a direct table.
//!
//! Expanding them would copy each pair through a dozen loops. But a pair's slot is the row's offset in the grid plus
//! the entry's, and its contribution the row's share times the entry's state, so one loop a term will do.

use super::Leaf;
use super::accumulate::{contribution, table_key_words, widen};
use super::batch::Batch;
use super::probe::Run;
use super::summary::Entries;
use crate::aggjoin::plan::{Operand, Step};
use crate::aggjoin::state::{Op, wide};
use crate::column::Words;
use crate::error::Result;
use crate::keys::{Bounds, KeyTable, Keys};

/// One term, split into what the row brings and the column of the entries that it multiplies.
struct Factors<'a> {
    op: Op,
    offset: usize,
    /// Counts, floats or two-word integers, as the op takes them.
    own: Vec<Words<'a>>,
    entry_column: usize,
    entry_words: usize,
}

/// `None` unless the entries bring a count to a count, or a sum to a sum.
fn split<'a>(batch: &'a Batch, step: &Step, states: &std::ops::Range<usize>) -> Option<Factors<'a>> {
    let mut own = step.clone();
    let (column, entry_words) = match step.op {
        Op::Count => (own.counts.pop()?, 1),
        Op::FloatSum | Op::IntegerSum => match own.values.pop()? {
            Operand::State { column, words } => (column, words),
            Operand::Input { .. } => return None,
        },
        _ => return None,
    };
    if !states.contains(&column) {
        return None;
    }
    if own.values.is_empty() {
        own.op = Op::Count;
    }
    let mut words = contribution(batch, &own);
    match (step.op, own.op) {
        (Op::FloatSum, Op::Count) => words[0] = words[0].iter().map(|&count| (count as f64).to_bits()).collect(),
        (Op::IntegerSum, Op::Count) => words.push(vec![0; batch.rows].into()),
        (Op::IntegerSum, _) => widen(&mut words),
        _ => {}
    }
    Some(Factors { op: step.op, offset: step.offset, own: words, entry_column: column - states.start, entry_words })
}

/// Accumulates every pair of the runs, or none if the table or the terms do not allow it.
pub fn accumulate_runs(
    leaf: Leaf,
    table: &mut KeyTable,
    batch: &Batch,
    lists: &[&Entries],
    runs: &[Run],
) -> Result<bool> {
    let probe = &leaf.node.probes[leaf.node.probes.len() - 1];
    let terms = leaf.node.steps.iter().map(|step| split(batch, step, &probe.states));
    let (Some(grid), Some(terms)) = (table.grid().cloned(), terms.collect::<Option<Vec<_>>>()) else {
        return Ok(false);
    };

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
        slots.clear();
        slots.resize(run.length, starts[row]);
        grid.descend(own_keys.words.len(), (first_carried..entries.columns.len()).map(column), &mut slots);
        let rows = table.rows_mut().0;
        for term in &terms {
            let (rows, own, states) = (&mut rows[term.offset..], term.own[0][row], column(term.entry_column));
            let at = slots.iter().map(|&slot| slot as usize * stride);
            match term.op {
                Op::Count if term.offset == 0 && entries.unit_weights => at.for_each(|at| {
                    added += usize::from(rows[at] == 0);
                    rows[at] = rows[at].saturating_add(own);
                }),
                Op::Count => at.zip(states).for_each(|(at, &count)| {
                    added += usize::from(term.offset == 0 && rows[at] == 0);
                    rows[at] = rows[at].saturating_add(own.saturating_mul(count));
                }),
                // A share of zero stands for no rows, or meets sums that are known to be finite.
                Op::FloatSum if own << 1 == 0 => {}
                Op::FloatSum => at.zip(states).for_each(|(at, &sum)| {
                    rows[at] = (f64::from_bits(rows[at]) + f64::from_bits(own) * f64::from_bits(sum)).to_bits();
                }),
                _ => {
                    let own = wide(own, term.own[1][row]);
                    let highs = column(term.entry_column + term.entry_words - 1);
                    for (at, (&low, &high)) in at.zip(states.iter().zip(highs)) {
                        let sum = if term.entry_words == 1 { low as i64 as u128 } else { wide(low, high) };
                        let total = wide(rows[at], rows[at + 1]).wrapping_add(own.wrapping_mul(sum));
                        (rows[at], rows[at + 1]) = (total as u64, (total >> 64) as u64);
                    }
                }
            }
        }
        unpolled += run.length;
        if unpolled > 1 << 20 {
            leaf.context.budget.host.poll()?;
            unpolled = 0;
        }
    }
    table.count_added(added);
    Ok(true)
}
