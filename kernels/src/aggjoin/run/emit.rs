//! From the root's states to result columns: the groups, then the aggregates.

use std::ops::Range;
use std::sync::Arc;

use super::accumulate::{contribution, widen};
use super::batch::Batch;
use super::probe::{Child, probe};
use super::sink::Lookup;
use super::summary::Summary;
use super::{BATCH_ROWS, Context};
use crate::aggjoin::plan::{Form, Output};
use crate::aggjoin::query::Spread;
use crate::aggjoin::state::{Op, wide};
use crate::column::{Kind, SIGN_BIT, Words, select};
use crate::error::{Error, Result};

/// Texts point into the emitter.
pub struct ResultColumn {
    pub kind: Kind,
    pub words: Vec<Words<'static>>,
    /// Zero for a NULL; `None` if there is none.
    pub presence: Option<Words<'static>>,
}

/// Reads out one part of the result.
pub struct Emitter {
    context: Arc<Context>,
    /// The root's table, or that of a hub's first child.
    groups: Arc<Summary>,
    slots: Range<usize>,
    /// A hub's other children.
    others: Vec<Lookup>,
}

/// Some groups, as the words of their keys and of their states.
struct Groups {
    rows: usize,
    keys: Vec<Vec<u64>>,
    states: Vec<Vec<u64>>,
}

impl Emitter {
    pub(super) fn new(context: Arc<Context>, groups: Arc<Summary>, slots: Range<usize>, others: Vec<Lookup>) -> Self {
        let slots = slots.start..slots.end.min(groups.indexes[0].slots());
        Self { context, groups, slots, others }
    }

    /// The next rows, at most [`BATCH_ROWS`], and their number. The texts of a batch hold until the next.
    pub fn next_batch(&mut self) -> Result<Option<(usize, Vec<ResultColumn>)>> {
        while let Some(mut groups) = self.next_groups() {
            let plan = &self.context.plan;
            if plan.is_hub(plan.root()) {
                let Some(joined) = self.join_at_hub(groups)? else { continue };
                groups = joined;
            }
            let format = &self.context.table_formats[plan.root()];
            let group = |&column: &usize| {
                let key = format.columns()[column];
                let mut words: Vec<Words> =
                    groups.keys[format.words_of(column..column + 1)].iter().cloned().map(Words::from).collect();
                Ok(ResultColumn { kind: key.kind, presence: if key.nullable { words.pop() } else { None }, words })
            };
            let columns = plan.groups.iter().map(group).chain(plan.outputs.iter().map(|output| groups.finish(output)));
            return Ok(Some((groups.rows, columns.collect::<Result<_>>()?)));
        }
        Ok(None)
    }

    fn next_groups(&mut self) -> Option<Groups> {
        let table = &self.groups.indexes[0];
        let (rows, stride) = (table.rows(), table.stride());
        let mut slots = Vec::new();
        if self.context.plan.groups.is_empty() {
            // There is a result even if nothing joined, and then the slot is all zeros.
            slots.extend(self.slots.next().map(|_| 0));
            self.slots = 0..0;
        }
        while slots.len() < BATCH_ROWS * 3 / 4 && !self.slots.is_empty() {
            let end = self.slots.end.min(self.slots.start + BATCH_ROWS - slots.len());
            slots.extend(select(self.slots.start..end, |slot| rows[slot * stride] != 0));
            self.slots.start = end;
        }
        (!slots.is_empty()).then(|| Groups {
            rows: slots.len(),
            keys: table.keys_at(&slots).words.into_iter().map(Words::into_owned).collect(),
            states: (0..table.state_words()).map(|word| table.words_at(&slots, word)).collect(),
        })
    }

    /// Takes entries of the hub's first child through its other probes. No key repeats, so no table is needed.
    fn join_at_hub(&self, entries: Groups) -> Result<Option<Groups>> {
        let node = self.context.leaf(self.context.plan.root()).node;
        let mut batch = Batch { rows: entries.rows, columns: vec![None; node.last_use.len()] };
        let key_columns =
            node.input_columns.iter().zip(&node.key_columns).flat_map(|(&first, key)| first..first + key.words());
        for (column, words) in
            key_columns.clone().zip(entries.keys).chain(node.probes[0].states.clone().zip(entries.states))
        {
            batch.columns[column] = Some(words.into());
        }
        let mut joined = None;
        self.probe_from(1, batch, &mut |batch: Batch| {
            let states = node.steps.iter().flat_map(|step| {
                let mut state = contribution(&batch, step);
                if step.op == Op::IntegerSum {
                    widen(&mut state);
                }
                state
            });
            joined = Some(Groups {
                rows: batch.rows,
                keys: key_columns.clone().map(|column| batch.words(column).into_owned()).collect(),
                states: states.map(Words::into_owned).collect(),
            });
            Ok(())
        })?;
        Ok(joined)
    }

    fn probe_from(&self, stage: usize, batch: Batch, done: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
        let hub = self.context.leaf(self.context.plan.root());
        let Some(lookup) = self.others.get(stage - 1) else { return done(batch) };
        let summary = lookup.summary.as_ref().expect("the shard is loaded");
        let child = Child { summary, format: hub.table_format, null_entry: lookup.null_entry.as_deref() };
        probe(hub.node, stage, child, batch, &mut |batch: Batch| self.probe_from(stage + 1, batch, done))
    }
}

fn float(word: u64) -> f64 {
    f64::from_bits(word)
}

fn two_words(values: &[u128]) -> Vec<Vec<u64>> {
    [0, 64].map(|shift| values.iter().map(|value| (value >> shift) as u64).collect()).into()
}

/// The inverse of the mapping that makes words sort as numbers do.
fn unrank(kind: Kind, word: u64) -> u64 {
    match kind {
        Kind::F32 | Kind::F64 if word & SIGN_BIT == 0 => !word,
        _ if kind.is_float() || kind.is_signed() => word ^ SIGN_BIT,
        _ => word,
    }
}

impl Groups {
    fn word(&self, offset: usize) -> Vec<u64> {
        self.states[offset].clone()
    }

    fn wide(&self, offset: usize) -> impl Iterator<Item = u128> {
        self.word(offset).into_iter().zip(self.word(offset + 1)).map(|(low, high)| wide(low, high))
    }

    fn finish(&self, output: &Output<usize>) -> Result<ResultColumn> {
        let rows = self.rows;
        let add = |a: Vec<u64>, b: Vec<u64>| a.into_iter().zip(b).map(|(a, b)| a.saturating_add(b)).collect();
        let mut counts =
            output.counts.iter().map(|&offset| self.word(offset)).reduce(add).unwrap_or_else(|| vec![0; rows]);
        let weighted = !matches!(output.form, Form::Rank { .. } | Form::Best(..) | Form::Bits { weighted: false, .. });
        if weighted && counts.iter().fold(0, |bits, count| bits | count) & SIGN_BIT != 0 {
            return Err(Error::OutOfRange(format!(
                "Overflow in an aggregate over a join: a group has more than {} joined rows",
                i64::MAX
            )));
        }
        let words = match &output.form {
            Form::Count => return Ok(ResultColumn { kind: output.kind, words: vec![counts.into()], presence: None }),
            Form::IntegerSum { sums, counts } => match (&sums[..], &counts[..]) {
                (&[(1, sum)], []) => vec![self.word(sum), self.word(sum + 1)],
                _ => {
                    let mut totals = vec![0u128; rows];
                    let mut add = |by: i64, values: &mut dyn Iterator<Item = u128>| {
                        totals
                            .iter_mut()
                            .zip(values)
                            .for_each(|(total, value)| *total = total.wrapping_add(value.wrapping_mul(by as u128)));
                    };
                    sums.iter().for_each(|&(by, sum)| add(by, &mut self.wide(sum)));
                    counts.iter().for_each(|&(by, count)| add(by, &mut self.word(count).into_iter().map(u128::from)));
                    two_words(&totals)
                }
            },
            &Form::SplitSum { low, high } => {
                let join = |(low, high): (u128, u128)| {
                    let high = i64::try_from((high as i128).checked_add((low >> 64) as i128)?).ok()?;
                    Some(wide(low as u64, high as u64))
                };
                let totals: Option<Vec<u128>> = self.wide(low).zip(self.wide(high)).map(join).collect();
                two_words(&totals.ok_or_else(|| {
                    Error::OutOfRange("Overflow in HUGEINT addition: the sum does not fit 128 bits".into())
                })?)
            }
            Form::FloatSum { sums, counts } => {
                let mut totals = vec![0.0; rows];
                let mut add = |&(by, offset): &(i64, usize), read: fn(u64) -> f64| {
                    totals.iter_mut().zip(self.word(offset)).for_each(|(total, word)| *total += by as f64 * read(word));
                };
                sums.iter().for_each(|term| add(term, float));
                counts.iter().for_each(|term| add(term, |count| count as f64));
                vec![totals.into_iter().map(f64::to_bits).collect()]
            }
            &Form::Rank { state, greatest } => {
                vec![
                    self.word(state)
                        .into_iter()
                        .map(|word| unrank(output.kind, if greatest { word } else { !word }))
                        .collect(),
                ]
            }
            Form::Bits { words, inverted, .. } => {
                let read = |&offset: &usize| {
                    self.word(offset).into_iter().map(|word| if *inverted { !word } else { word }).collect()
                };
                words.iter().map(read).collect()
            }
            &Form::Spread(state, spread) => vec![self.spread(state, spread, &mut counts)],
            &Form::Best(state, best) => {
                let first = state + 1 + best.payload.map_or(0, |_| best.order.words());
                let mut words: Vec<_> = (0..output.kind.words()).map(|word| self.word(first + word)).collect();
                if best.payload.is_some() {
                    counts = self.word(first + words.len());
                } else {
                    words.last_mut().into_iter().flatten().for_each(|word| *word = unrank(output.kind, *word));
                }
                words
            }
        };
        let presence = counts.contains(&0).then_some(counts.into());
        Ok(ResultColumn { kind: output.kind, words: words.into_iter().map(Words::from).collect(), presence })
    }

    /// Zeroes the counts of the groups that have too few rows for a result.
    fn spread(&self, state: usize, spread: Spread, counts: &mut [u64]) -> Vec<u64> {
        let sample = matches!(spread, Spread::VarSamp | Spread::StddevSamp);
        let finish = |(count, m2): (&mut u64, u64)| {
            *count = count.saturating_sub(sample.into());
            let variance = if *count == 0 { 0.0 } else { float(m2) / *count as f64 };
            let result = match spread {
                Spread::VarPop | Spread::StddevPop if *count == 1 => 0.0,
                Spread::VarSamp | Spread::VarPop => variance,
                Spread::StddevSamp | Spread::StddevPop => variance.sqrt(),
                Spread::StandardError => variance.sqrt() / ((*count).max(1) as f64).sqrt(),
            };
            result.to_bits()
        };
        counts.iter_mut().zip(self.word(state + 2)).map(finish).collect()
    }
}
