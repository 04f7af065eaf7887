//! The last thing that happens to a batch: each row's contribution to each term goes into the table.

use std::borrow::Cow;

use super::Leaf;
use super::batch::Batch;
use crate::aggjoin::plan::{Operand, Part, Step};
use crate::aggjoin::product::{float_factors, integer_spans, multiply_factors, overflows};
use crate::aggjoin::state::{Op, Target, combine, wide};
use crate::column::{Kind, SIGN_BIT, Words, canonical_float, ordered_float};
use crate::error::Result;
use crate::keys::{KeyTable, Keys};

/// The words of the table's key, as far as the first `probes` probes have brought them.
pub fn table_key_words<'a>(leaf: Leaf, batch: &'a Batch, probes: usize) -> Vec<Words<'a>> {
    let node = leaf.node;
    let mut words = Vec::with_capacity(leaf.table_format.words());
    for (&input, &key) in node.edge_inputs.iter().chain(&node.group_inputs).zip(&node.key_columns) {
        batch.key_words(node, input, key, &mut words);
    }
    words
        .extend(node.probes[..probes].iter().flat_map(|probe| probe.carried.clone()).map(|column| batch.words(column)));
    words
}

pub fn table_keys<'a>(leaf: Leaf, batch: &'a Batch) -> Keys<'a> {
    leaf.table_format.complete(batch.rows, table_key_words(leaf, batch, leaf.node.probes.len()))
}

/// Gives an integer of one signed word its high word.
pub fn widen(integers: &mut Vec<Words>) {
    if let [low] = &integers[..] {
        integers.push(map(low, |low| (low as i64 >> 63) as u64));
    }
}

/// Adds rows to the table, unless it would outgrow `limit` bytes. `states` gives their contributions to a step.
pub fn add_rows<'a>(
    leaf: Leaf,
    table: &mut KeyTable,
    limit: usize,
    keys: &Keys,
    weights: Option<&[u64]>,
    states: impl Fn(&Step) -> Vec<Words<'a>>,
) -> Result<bool> {
    let slots = if keys.words.is_empty() {
        let total = weights.map_or(keys.rows as u128, |weights| weights.iter().map(|&weight| u128::from(weight)).sum());
        table.upsert(&Keys { rows: 1, words: Vec::new() }, Some(&[total.try_into().unwrap_or(u64::MAX)]))?;
        None
    } else {
        let Some(slots) = table.upsert_within(keys, weights, limit)? else { return Ok(false) };
        Some(slots)
    };
    let stride = table.stride();
    for step in &leaf.node.steps[1..] {
        let (rows, arena) = table.rows_mut();
        combine(
            step.op,
            Target { rows: &mut rows[step.offset..], stride, slots: slots.as_deref(), arena },
            &states(step),
        )?;
    }
    Ok(true)
}

/// Each row's state for the step, as [`combine`] takes it.
pub fn contribution<'a>(batch: &'a Batch, step: &Step) -> Vec<Words<'a>> {
    let counts = batch.product(&step.counts);
    if step.op == Op::Count {
        return vec![counts.unwrap_or_else(|| vec![1; batch.rows].into())];
    }
    let mut values = step.values.iter().map(|&operand| value(batch, step.op, operand));
    let first = values.next().expect("only a count has no value");
    let product = match step.op {
        Op::IntegerSum | Op::SmallSum => values.fold(first, |a, b| multiply_integers(&a, &b)),
        Op::Overflow(range) => values.fold(first, |a, b| vec![overflows(&a, &b, range)]),
        Op::FloatSum if first.len() == Op::Factor.words() => values.fold(first, |a, b| vec![multiply_factors(&a, &b)]),
        Op::FloatSum => values.fold(first, |a, b| vec![zip(&a[0], &b[0], |a, b| (float(a) * float(b)).to_bits())]),
        _ => first.into_iter().chain(values.flatten()).collect(),
    };
    match counts {
        Some(counts) => repeat(step.op, product, &counts),
        None => product,
    }
}

fn float(word: u64) -> f64 {
    f64::from_bits(word)
}

fn map(words: &[u64], map: impl Fn(u64) -> u64) -> Words<'static> {
    words.iter().map(|&word| map(word)).collect()
}

fn zip(a: &[u64], b: &[u64], map: impl Fn(u64, u64) -> u64) -> Words<'static> {
    a.iter().zip(b).map(|(&a, &b)| map(a, b)).collect()
}

/// The most significant word of a number, mapped so that words sort as the numbers do. The two zeros stay apart, so
/// that a result is always one of the values.
fn rank(kind: Kind, words: Words) -> Words {
    match kind {
        Kind::F32 | Kind::F64 => {
            map(&words, |word| ordered_float(if float(word).is_nan() { canonical_float(word) } else { word }))
        }
        _ if kind.is_signed() => map(&words, |word| word ^ SIGN_BIT),
        _ => words,
    }
}

/// The state of one row with this value. For [`Op::Best`], the order and the payload each give a part of it.
fn value<'a>(batch: &'a Batch, op: Op, operand: Operand) -> Vec<Words<'a>> {
    let (column, kind, part) = match operand {
        Operand::State { column, words } => {
            return (column..column + words).map(|column| batch.words(column)).collect();
        }
        Operand::Input { column, kind, part } => (column, kind, part),
    };
    let word = |word| batch.words(column + word);
    let constant = |word| Cow::Owned(vec![word; batch.rows]);
    match (op, part) {
        (Op::IntegerSum, Part::Word(0)) => vec![word(0), constant(0)],
        (Op::IntegerSum, Part::Whole) if kind == Kind::U64 => vec![word(0), constant(0)],
        // Zero times an infinity is NaN, as the M2 of several of them is.
        (Op::Moments, _) => {
            vec![constant(1f64.to_bits()), word(0), map(&word(0), |x| (float(x) * 0.0).abs().to_bits())]
        }
        (_, Part::Unbounded) if kind.is_float() => float_factors(&word(0)),
        (_, Part::Unbounded) => integer_spans(&word(0)),
        (_, Part::Order) if kind == Kind::Text => vec![constant(1), word(0), word(1)],
        (_, Part::Order) if kind.words() == 2 => vec![constant(1), word(0), rank(kind, word(1))],
        (_, Part::Order) => vec![constant(1), rank(kind, word(0))],
        (_, Part::Payload) => (0..=kind.words()).map(word).collect(),
        (_, Part::Whole) => (0..kind.words()).map(word).collect(),
        (_, Part::Word(index)) => vec![word(index)],
        (_, Part::Inverted(index)) => vec![map(&word(index), |word| !word)],
        (_, Part::Rank { greatest: true }) => vec![rank(kind, word(0))],
        (_, Part::Rank { greatest: false }) => vec![map(&rank(kind, word(0)), |word| !word)],
    }
}

fn split(values: impl Iterator<Item = u128>, rows: usize) -> Vec<Words<'static>> {
    let (mut low, mut high) = (vec![0; rows], vec![0; rows]);
    low.iter_mut()
        .zip(&mut high)
        .zip(values)
        .for_each(|((low, high), value)| (*low, *high) = (value as u64, (value >> 64) as u64));
    vec![low.into(), high.into()]
}

/// Multiplies integers of one signed word or of two words by `factors`.
fn scale_integers(integers: &[Words], factors: impl Iterator<Item = u128>) -> Vec<Words<'static>> {
    let rows = integers[0].len();
    match integers {
        [low, high] => split(
            low.iter().zip(&**high).zip(factors).map(|((&low, &high), by)| wide(low, high).wrapping_mul(by)),
            rows,
        ),
        _ => split(integers[0].iter().zip(factors).map(|(&low, by)| (low as i64 as u128).wrapping_mul(by)), rows),
    }
}

fn multiply_integers(a: &[Words], b: &[Words]) -> Vec<Words<'static>> {
    match b {
        [low, high] => scale_integers(a, low.iter().zip(&**high).map(|(&low, &high)| wide(low, high))),
        _ => scale_integers(a, b[0].iter().map(|&low| low as i64 as u128)),
    }
}

/// The state of `counts` copies of the rows behind each state. No copies give zeros, even of an infinity.
fn repeat<'a>(op: Op, mut states: Vec<Words<'a>>, counts: &[u64]) -> Vec<Words<'a>> {
    let if_any = |word: u64, count: u64| if count == 0 { 0 } else { word };
    // Below 2^52 a count becomes a float by placing its bits, which vectorises where a conversion does not.
    let small = counts.iter().fold(0, |bits, count| bits | count) >> 52 == 0;
    let scale = |words: &[u64]| {
        const TWO_TO_52: f64 = (1u64 << 52) as f64;
        if small {
            zip(words, counts, |word, count| {
                if_any((float(word) * (float(count | TWO_TO_52.to_bits()) - TWO_TO_52)).to_bits(), count)
            })
        } else {
            zip(words, counts, |word, count| if_any((float(word) * count as f64).to_bits(), count))
        }
    };
    match op {
        Op::IntegerSum => return scale_integers(&states, counts.iter().map(|&count| count.into())),
        Op::SmallSum => states[0] = zip(&states[0], counts, u64::wrapping_mul),
        Op::FloatSum => states[0] = scale(&states[0]),
        Op::Moments => (states[0], states[2]) = (scale(&states[0]), scale(&states[2])),
        Op::Xor => states[0] = zip(&states[0], counts, |word, count| word & (count & 1).wrapping_neg()),
        Op::Count | Op::Greatest | Op::Or | Op::Overflow(_) | Op::Best(_) => {
            states[0] = zip(&states[0], counts, if_any)
        }
        Op::Span => return states.iter().map(|words| zip(words, counts, if_any)).collect(),
        Op::Factor => {
            let span = repeat(Op::Span, states.split_off(2), counts);
            return states.iter().map(|sums| scale(sums)).chain(span).collect();
        }
    }
    states
}
