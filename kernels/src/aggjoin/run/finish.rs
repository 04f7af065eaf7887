//! From the states of whole groups to the aggregates' results.

use crate::aggjoin::plan::{Form, Output};
use crate::aggjoin::query::Spread;
use crate::aggjoin::state::wide;
use crate::column::{Kind, SIGN_BIT, Words, unordered_float};
use crate::error::{Error, Result};

/// Texts point into the emitter.
pub struct ResultColumn {
    pub kind: Kind,
    pub words: Vec<Words<'static>>,
    /// Zero for a NULL; `None` if there is none.
    pub presence: Option<Words<'static>>,
}

/// Some groups, as the words of their keys and of their states.
pub struct Groups {
    pub rows: usize,
    pub keys: Vec<Vec<u64>>,
    pub states: Vec<Vec<u64>>,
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
        Kind::F32 | Kind::F64 => unordered_float(word),
        _ if kind.is_signed() => word ^ SIGN_BIT,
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

    pub fn finish(&self, output: &Output<usize>) -> Result<ResultColumn> {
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
                    // A state that a hub multiplied by no rows keeps its payload, and only its count tells.
                    counts
                        .iter_mut()
                        .zip(&self.states[first + words.len()])
                        .for_each(|(count, &present)| *count *= present);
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
