//! The aggregates. Each file has one kind of partial [`State`], and the aggregates that are finished from it. This file
//! has the table of them all: [`StateKind`] and [`lower`].
//!
//! ```text
//! argument --value--> state of a row --multiply, repeat--> of its joined rows --merge--> of a key --finish--> result
//! ```
//!
//! Every method takes a whole batch, so the dynamic call is made once a batch and each loop is compiled for its state.
//! No file here can follow an address, or store one: texts are reached only through checked [`Layout`]s.

#![forbid(unsafe_code)]

mod best;
mod bits;
mod count;
mod extreme;
mod float_sum;
mod integer_sum;
mod moments;
mod product;
mod regression;
mod target;
mod terms;

pub use bits::TILE_BITS;
pub use integer_sum::{IntegerSum, wide};
pub use product::Span;
pub use target::{Stretches, Target};
pub use terms::{Output, Term};

use super::query::{Aggregate, Function, Query};
use crate::column::{Kind, Words};
use crate::error::Result;
use crate::words::{Layout, WordColumns};
use terms::Terms;

/// One kind of partial state. All zeros must be the state of no rows.
pub trait State {
    fn layout(&self) -> Layout;

    /// Whether a row counts the same however often it is repeated.
    fn ignores_weight(&self) -> bool {
        false
    }

    /// Whether states are integers that merge by adding. A stretch of them is then a difference of running totals.
    fn is_integer_total(&self) -> bool {
        false
    }

    /// The state of one row, for each value of the argument.
    fn value<'a>(&self, argument: Argument<'a>) -> WordColumns<'a>;

    /// For a term of several values: the state of every pair of a row behind `a` and a row behind `b`.
    fn multiply<'a>(&self, _a: WordColumns<'a>, _b: WordColumns<'a>) -> WordColumns<'a> {
        panic!("this kind of state takes one value")
    }

    /// The state of `counts` copies of the rows behind each state. Merging no copies must change nothing.
    fn repeat<'a>(&self, states: WordColumns<'a>, counts: &[u64]) -> WordColumns<'a>;

    /// Adds each state to that of its slot. This serves both to accumulate rows and to merge tables.
    fn merge(&self, target: Target, states: &WordColumns) -> Result<()>;

    /// Gives the whole layout to states for which the methods above use a shorter one.
    fn widen(&self, _states: &mut WordColumns) {}
}

/// How an aggregate's result comes from the states of whole groups.
trait Finish: Send + Sync {
    fn kind(&self) -> Kind;

    /// Whether the result is right even for a group of more rows than can be counted.
    fn ignores_weight(&self) -> bool {
        false
    }

    /// `counts` has the rows of each group that the aggregate accepts. The result is NULL where it is left zero.
    fn finish<'a>(&self, states: &WordColumns<'a>, counts: &mut Vec<u64>) -> Result<WordColumns<'a>>;
}

/// One of a term's values, for a batch of rows.
pub struct Argument<'a> {
    /// Its place among the term's values.
    pub position: usize,
    pub kind: Kind,
    pub words: WordColumns<'a>,
    /// Zero for a NULL and otherwise one; `None` if there is no NULL.
    pub presence: Option<&'a [u64]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StateKind {
    Count,
    IntegerSum(IntegerSum),
    SmallSum,
    FloatSum,
    Extreme(extreme::Extreme),
    ExtremeSum(extreme::ExtremeSum),
    Best(best::Best),
    Bits(bits::Bits),
    Moments,
    CoMoment,
    Span,
    Overflow(product::Overflow),
    Factor,
    UnboundedProduct,
}

impl StateKind {
    pub fn state(&self) -> &dyn State {
        match self {
            Self::Count => &count::Count,
            Self::IntegerSum(state) => state,
            Self::SmallSum => &integer_sum::SmallSum,
            Self::FloatSum => &float_sum::FloatSum,
            Self::Extreme(state) => state,
            Self::ExtremeSum(state) => state,
            Self::Best(state) => state,
            Self::Bits(state) => state,
            Self::Moments => &moments::Moments,
            Self::CoMoment => &regression::CoMoment,
            Self::Span => &product::Spans,
            Self::Overflow(state) => state,
            Self::Factor => &product::Factor,
            Self::UnboundedProduct => &product::UnboundedProduct,
        }
    }

    /// The kind of state that is kept where only so many of a term's values are known.
    pub fn restricted(self, values: usize) -> Self {
        match (self, values) {
            (_, 0) => Self::Count,
            (Self::ExtremeSum(sum), 1) => Self::Extreme(sum.extreme),
            (Self::CoMoment, 1) => Self::Moments,
            (Self::Overflow(_), 1) => Self::Span,
            (Self::UnboundedProduct, 1) => Self::Factor,
            _ => self,
        }
    }
}

/// Splits an aggregate into terms. `register` returns the first word that the root keeps a term's state in.
pub fn lower(query: &Query, aggregate: &Aggregate, register: &mut dyn FnMut(Term) -> usize) -> Output {
    let mut terms = Terms::new(query, aggregate, register);
    let counts = aggregate.branches.iter().map(|branch| terms.add(StateKind::Count, branch, &[])).collect();
    let finish = match aggregate.function {
        Function::Count => count::lower(),
        Function::IntegerSum => integer_sum::lower(terms),
        Function::FloatSum => float_sum::lower(terms),
        Function::Min => extreme::lower(terms, false),
        Function::Max => extreme::lower(terms, true),
        Function::ArgMin => best::lower(terms, false),
        Function::ArgMax => best::lower(terms, true),
        Function::BitAnd => bits::lower(terms, bits::Operator::And),
        Function::BitOr => bits::lower(terms, bits::Operator::Or),
        Function::BitXor => bits::lower(terms, bits::Operator::Xor),
        Function::Bitmap => bits::lower(terms, bits::Operator::Bitmap),
        Function::Spread(spread) => moments::lower(terms, spread),
        Function::Regression(measure) => regression::lower(terms, measure),
    };
    Output { counts, finish }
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

/// How a word that [ignores the weight](State::ignores_weight) repeats: it stays, unless there are no copies.
fn unless_none(words: &[u64], counts: &[u64]) -> Words<'static> {
    zip(words, counts, |word, count| word & any_mask(count))
}

/// All ones, unless the count is zero. An `if` would become a masked load, for which the processor does not read ahead.
fn any_mask(count: u64) -> u64 {
    u64::from(count != 0).wrapping_neg()
}
