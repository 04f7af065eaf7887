//! Exact sums of integers and decimals, and of their products.

use super::terms::{Polynomial, Terms};
use super::{Argument, Finish, State, StateKind, Target, map, zip};
use crate::column::Kind;
use crate::error::{Error, Result};
use crate::words::{Layout, WordColumns};

/// A sum that wraps at 128 bits. That is exact as long as the true result fits, which it does when each row's value
/// fits 64 bits and the count fits 63. Outside a table, a state may leave out a high word that is the low one's sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntegerSum {
    Whole,
    /// The halves of a 128-bit value are summed apart: sums of 64 bits a row cannot overflow, where one of 128 could.
    LowWord,
    HighWord,
}

/// A sum that is certain to fit one word. A smaller row is fewer cache misses.
pub struct SmallSum;

pub fn wide(low: u64, high: u64) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

fn sign(low: u64) -> u64 {
    (low as i64 >> 63) as u64
}

fn two_words(values: impl Iterator<Item = u128>, rows: usize) -> WordColumns<'static> {
    let (mut low, mut high) = (vec![0; rows], vec![0; rows]);
    let words = low.iter_mut().zip(&mut high).zip(values);
    words.for_each(|((low, high), value)| (*low, *high) = (value as u64, (value >> 64) as u64));
    WordColumns::numbers([low.into(), high.into()])
}

fn wides(low: &[u64], high: &[u64]) -> impl Iterator<Item = u128> {
    low.iter().zip(high).map(|(&low, &high)| wide(low, high))
}

fn scale(sums: &WordColumns, factors: impl Iterator<Item = u128>) -> WordColumns<'static> {
    match &sums[..] {
        [low, high] => two_words(wides(low, high).zip(factors).map(|(sum, by)| sum.wrapping_mul(by)), sums.rows),
        _ => two_words(sums[0].iter().zip(factors).map(|(&low, by)| (low as i64 as u128).wrapping_mul(by)), sums.rows),
    }
}

impl State for IntegerSum {
    fn layout(&self) -> Layout {
        Layout::numbers(2)
    }

    fn is_integer_total(&self) -> bool {
        true
    }

    fn value<'a>(&self, Argument { kind, mut words, .. }: Argument<'a>) -> WordColumns<'a> {
        match self {
            Self::HighWord => words.split_off(1),
            Self::Whole if kind != Kind::U64 => words,
            Self::Whole | Self::LowWord => WordColumns::numbers([words[0].clone(), vec![0; words.rows].into()]),
        }
    }

    fn multiply<'a>(&self, a: WordColumns<'a>, b: WordColumns<'a>) -> WordColumns<'a> {
        match &b[..] {
            [low, high] => scale(&a, wides(low, high)),
            _ => scale(&a, b[0].iter().map(|&low| low as i64 as u128)),
        }
    }

    fn repeat<'a>(&self, states: WordColumns<'a>, counts: &[u64]) -> WordColumns<'a> {
        scale(&states, counts.iter().map(|&count| count.into()))
    }

    fn merge(&self, target: Target, states: &WordColumns) -> Result<()> {
        let add = |a: [u64; 2], b: [u64; 2]| {
            let sum = wide(a[0], a[1]).wrapping_add(wide(b[0], b[1]));
            [sum as u64, (sum >> 64) as u64]
        };
        match &states[..] {
            [low, high] => target.fold(low.iter().zip(&**high).map(|(&low, &high)| [low, high]), add),
            _ => target.fold(states[0].iter().map(|&low| [low, sign(low)]), add),
        }
    }

    fn widen(&self, states: &mut WordColumns) {
        if let [low] = &states[..] {
            states.push(map(low, sign));
        }
    }
}

impl State for SmallSum {
    fn layout(&self) -> Layout {
        Layout::numbers(1)
    }

    fn is_integer_total(&self) -> bool {
        true
    }

    fn value<'a>(&self, argument: Argument<'a>) -> WordColumns<'a> {
        argument.words.copy(0..1)
    }

    fn multiply<'a>(&self, a: WordColumns<'a>, b: WordColumns<'a>) -> WordColumns<'a> {
        self.repeat(a, &b[0])
    }

    fn repeat<'a>(&self, states: WordColumns<'a>, counts: &[u64]) -> WordColumns<'a> {
        WordColumns::numbers([zip(&states[0], counts, u64::wrapping_mul)])
    }

    fn merge(&self, target: Target, states: &WordColumns) -> Result<()> {
        target.fold_word(&states[0], u64::wrapping_add)
    }
}

pub(super) fn lower(mut terms: Terms) -> Box<dyn Finish> {
    match terms.only_product() {
        Some((branch, value @ &[factor])) if terms.query.input(factor).kind == Kind::I128 => {
            let halves = [IntegerSum::LowWord, IntegerSum::HighWord];
            Box::new(SumOfHalves(halves.map(|half| terms.add(StateKind::IntegerSum(half), branch, value))))
        }
        _ => Box::new(Sum(terms.add_products(|_| StateKind::IntegerSum(IntegerSum::Whole)))),
    }
}

struct Sum(Polynomial);

impl Finish for Sum {
    fn kind(&self) -> Kind {
        Kind::I128
    }

    fn finish<'a>(&self, states: &WordColumns<'a>, _: &mut Vec<u64>) -> Result<WordColumns<'a>> {
        let Polynomial { sums, counts } = &self.0;
        if let (&[(1, sum)], []) = (&sums[..], &counts[..]) {
            return Ok(states.copy(sum..sum + 2));
        }
        let mut totals = vec![0u128; states.rows];
        let mut add = |by: i64, values: &mut dyn Iterator<Item = u128>| {
            let pairs = totals.iter_mut().zip(values);
            pairs.for_each(|(total, value)| *total = total.wrapping_add(value.wrapping_mul(by as u128)));
        };
        sums.iter().for_each(|&(by, sum)| add(by, &mut wides(&states[sum], &states[sum + 1])));
        counts.iter().for_each(|&(by, count)| add(by, &mut states[count].iter().map(|&count| count.into())));
        Ok(two_words(totals.into_iter(), states.rows))
    }
}

/// The first words of the sums of the low and of the high halves.
struct SumOfHalves([usize; 2]);

impl Finish for SumOfHalves {
    fn kind(&self) -> Kind {
        Kind::I128
    }

    fn finish<'a>(&self, states: &WordColumns<'a>, _: &mut Vec<u64>) -> Result<WordColumns<'a>> {
        let join = |(low, high): (u128, u128)| {
            let high = i64::try_from((high as i128).checked_add((low >> 64) as i128)?).ok()?;
            Some(wide(low as u64, high as u64))
        };
        let [low, high] = self.0.map(|sum| wides(&states[sum], &states[sum + 1]));
        let totals: Option<Vec<u128>> = low.zip(high).map(join).collect();
        let overflow = || Error::OutOfRange("Overflow in HUGEINT addition: the sum does not fit 128 bits".into());
        Ok(two_words(totals.ok_or_else(overflow)?.into_iter(), states.rows))
    }
}
