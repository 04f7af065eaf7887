//! The kinds of partial state, and how each is combined.
//!
//! A state is a few words, and all zeros is the state of no rows. A row's contribution has the same shape, so
//! [`combine`] serves both to accumulate rows and to merge tables.

use std::cmp::Ordering;

use crate::column::{Kind, Words};
use crate::error::Result;
use crate::text::{Arena, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Saturates, and a saturated count is an error only if it reaches a result.
    Count,
    /// Wraps at 128 bits. That is exact as long as the true result fits, which it does when each row's value fits 64
    /// bits and the count fits 63.
    IntegerSum,
    /// The same in one word, where the sum is certain to fit: a smaller row is fewer cache misses.
    SmallSum,
    FloatSum,
    /// The greatest word. MIN and MAX map their values to words that sort the right way.
    Greatest,
    /// Also AND, of complements.
    Or,
    Xor,
    /// Count, mean and M2, as floats. Raw sums of squares would cancel.
    Moments,
    Best(Best),
    /// One factor of a checked product of integers: its [`Span`](super::product::Span).
    Span,
    /// Whether the product of two spans leaves this range.
    Overflow((i64, i64)),
    /// One factor of a product of floats that may be of any size: see [`product`](super::product).
    Factor,
}

/// The row that sorts first by a value of any width: `| found | order | payload | payload is not NULL |`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Best {
    pub greatest: bool,
    pub order: Kind,
    pub payload: Option<Kind>,
}

impl Op {
    pub fn words(self) -> usize {
        match self {
            Self::Count
            | Self::SmallSum
            | Self::FloatSum
            | Self::Greatest
            | Self::Or
            | Self::Xor
            | Self::Overflow(_) => 1,
            Self::IntegerSum | Self::Span => 2,
            Self::Moments => 3,
            Self::Factor => 4,
            Self::Best(best) => 1 + best.order.words() + best.payload.map_or(0, |kind| kind.words() + 1),
        }
    }

    /// The first word of each text in the state.
    pub fn texts(self) -> Vec<usize> {
        let Self::Best(best) = self else { return Vec::new() };
        let fields = [(Some(best.order), 1), (best.payload, 1 + best.order.words())];
        fields.into_iter().filter(|&(kind, _)| kind == Some(Kind::Text)).map(|(_, word)| word).collect()
    }

    /// Whether a row counts the same however often it is repeated.
    pub fn ignores_weight(self) -> bool {
        matches!(self, Self::Greatest | Self::Or | Self::Best(_) | Self::Span | Self::Overflow(_))
    }
}

/// Where the contributions go.
pub struct Target<'a> {
    /// Starts at the state's first word in slot zero.
    pub rows: &'a mut [u64],
    pub stride: usize,
    /// `None` when there is no key, and all go to slot zero.
    pub slots: Option<&'a [u32]>,
    pub arena: &'a mut Arena,
}

pub fn wide(low: u64, high: u64) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

/// Adds one contribution a row, given as a column for each word of the state. An integer sum may leave out its high
/// word, which is then the sign of the low one.
pub fn combine(op: Op, target: Target, columns: &[Words]) -> Result<()> {
    let float = f64::from_bits;
    let add_floats = |a, b| (float(a) + float(b)).to_bits();
    let add_wide = |a: [u64; 2], b: [u64; 2]| {
        let sum = wide(a[0], a[1]).wrapping_add(wide(b[0], b[1]));
        [sum as u64, (sum >> 64) as u64]
    };
    match (op, columns) {
        (Op::Count, [counts]) => fold_word(target, counts, u64::saturating_add),
        (Op::SmallSum, [sums, ..]) => fold_word(target, sums, u64::wrapping_add),
        (Op::FloatSum, [sums]) => fold_word(target, sums, add_floats),
        (Op::Greatest, [words]) => fold_word(target, words, u64::max),
        (Op::Or | Op::Overflow(_), [words]) => fold_word(target, words, |a, b| a | b),
        (Op::Xor, [words]) => fold_word(target, words, |a, b| a ^ b),
        (Op::IntegerSum, [low]) => fold(target, low.iter().map(|&low| [low, (low as i64 >> 63) as u64]), add_wide),
        (Op::IntegerSum, [low, high]) => {
            fold(target, low.iter().zip(&**high).map(|(&low, &high)| [low, high]), add_wide)
        }
        (Op::Moments, [count, mean, m2]) => {
            let moments = count.iter().zip(&**mean).zip(&**m2).map(|((&count, &mean), &m2)| [count, mean, m2]);
            fold(target, moments, |a, b| merge_moments(a.map(float), b.map(float)).map(f64::to_bits));
        }
        (Op::Span, [high, low]) => {
            let spans = high.iter().zip(&**low).map(|(&high, &low)| [high, low]);
            fold(target, spans, |a, b| [a[0].max(b[0]), a[1].max(b[1])]);
        }
        (Op::Factor, [sum, huge, high, low]) => {
            let factors = (0..sum.len()).map(|row| [sum[row], huge[row], high[row], low[row]]);
            fold(target, factors, |a, b| {
                [add_floats(a[0], b[0]), add_floats(a[1], b[1]), a[2].max(b[2]), a[3].max(b[3])]
            });
        }
        (Op::Best(best), _) => return keep_best(best, target, columns),
        _ => panic!("{op:?} does not take {} words", columns.len()),
    }
    Ok(())
}

#[inline]
fn fold<const WORDS: usize>(
    target: Target,
    values: impl Iterator<Item = [u64; WORDS]>,
    merge: impl Fn([u64; WORDS], [u64; WORDS]) -> [u64; WORDS],
) {
    let mut update = |slot: usize, value| {
        let state = target.rows[slot * target.stride..].first_chunk_mut().expect("the slot is in the table");
        *state = merge(*state, value);
    };
    match target.slots {
        Some(slots) => slots.iter().zip(values).for_each(|(&slot, value)| update(slot as usize, value)),
        None => update(0, values.fold([0; WORDS], &merge)),
    }
}

#[inline]
fn fold_word(target: Target, words: &[u64], merge: impl Fn(u64, u64) -> u64) {
    let merge_one = |[a]: [u64; 1], [b]: [u64; 1]| [merge(a, b)];
    if target.slots.is_some() {
        return fold(target, words.iter().map(|&word| [word]), merge_one);
    }
    // Independent lanes, so that no step waits for the one before.
    let (chunks, rest) = words.as_chunks::<16>();
    let lanes = chunks.iter().fold([0; 16], |lanes, chunk| std::array::from_fn(|lane| merge(lanes[lane], chunk[lane])));
    fold(target, lanes.iter().chain(rest).map(|&word| [word]), merge_one);
}

/// The pairwise update of Chan, Golub and LeVeque.
#[inline]
fn merge_moments(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    if b[0] == 0.0 {
        return a;
    }
    // A key's first row takes no branch of its own: the share is then one, and the last product zero.
    let (count, delta) = (a[0] + b[0], b[1] - a[1]);
    let share = b[0] / count;
    [count, a[1] + delta * share, a[2] + b[2] + delta * (delta * (a[0] * share))]
}

fn keep_best(best: Best, target: Target, columns: &[Words]) -> Result<()> {
    let texts = Op::Best(best).texts();
    let wanted = if best.greatest { Ordering::Greater } else { Ordering::Less };
    for row in (0..columns[0].len()).filter(|&row| columns[0][row] != 0) {
        let slot = target.slots.map_or(0, |slots| slots[row] as usize);
        let state = &mut target.rows[slot * target.stride..][..columns.len()];
        let compare = || match best.order {
            // SAFETY: one text is in a live batch and the other in the table's arena.
            Kind::Text => unsafe {
                Text::from_words([columns[1][row], columns[2][row]])
                    .bytes()
                    .cmp(Text::from_words([state[1], state[2]]).bytes())
            },
            Kind::I128 | Kind::U128 => wide(columns[1][row], columns[2][row]).cmp(&wide(state[1], state[2])),
            _ => columns[1][row].cmp(&state[1]),
        };
        if state[0] == 0 || compare() == wanted {
            state.iter_mut().zip(columns).for_each(|(word, column)| *word = column[row]);
            for &word in &texts {
                // SAFETY: the text is in a live batch.
                state[word + 1] =
                    unsafe { target.arena.keep(Text::from_words([state[word], state[word + 1]])) }?.words()[1];
            }
        }
    }
    Ok(())
}
