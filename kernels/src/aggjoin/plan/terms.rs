//! Aggregates as *terms*.
//!
//! A term combines, over the joined rows that meet its conditions, the product of its values. Each value and each
//! condition belongs to one leaf, so the term splits along any edge of the tree: the part below the edge is a term
//! too, and is what the summary keeps.

use crate::aggjoin::query::{
    Aggregate, Branch, Condition, Function, InputRef, ProductCheck, Query, Spread, TAME_MAGNITUDE,
};
use crate::aggjoin::state::{Best, Op};
use crate::column::Kind;

/// What a term takes of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Whole,
    /// One word of a 128-bit integer. Two sums of 64 bits a row cannot overflow, where one of 128 could.
    Word(usize),
    /// A word that is greater the better the value is for MAX, or for MIN.
    Rank {
        greatest: bool,
    },
    /// One word, complemented.
    Inverted(usize),
    /// The fields of a [`Best`].
    Order,
    Payload,
    /// One of two factors that nothing bounds, as the state of [`Op::Span`] or [`Op::Factor`].
    Unbounded,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub op: Op,
    pub values: Vec<(InputRef, Part)>,
    pub conditions: Vec<Condition>,
}

impl Term {
    /// The number of joined rows.
    pub const WEIGHT: Self = Self { op: Op::Count, values: Vec::new(), conditions: Vec::new() };

    /// The part of the term that the leaves `within` contribute.
    pub fn restricted(&self, within: impl Fn(usize) -> bool) -> Self {
        let values: Vec<_> = self.values.iter().copied().filter(|(input, _)| within(input.leaf)).collect();
        let conditions = self.conditions.iter().copied().filter(|condition| within(condition.input().leaf)).collect();
        let op = match (self.op, &values[..]) {
            (_, []) => Op::Count,
            (Op::Overflow(_), [_]) => Op::Span,
            (Op::FloatSum, [(_, Part::Unbounded)]) => Op::Factor,
            (op, _) => op,
        };
        Self { op, values, conditions }
    }

    pub fn of_check(check: &ProductCheck) -> Self {
        let values = check.factors.map(|factor| (factor, Part::Unbounded)).into();
        Self { op: Op::Overflow(check.range), values, conditions: check.factors.map(Condition::NotNull).into() }
    }
}

/// How an aggregate's result comes from terms, each known as a `T`.
#[derive(Debug)]
pub struct Output<T> {
    /// Their sum is the number of rows that count. With none, every result but a count is NULL.
    pub counts: Vec<T>,
    pub form: Form<T>,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Form<T> {
    Count,
    /// Coefficients with the sums, and with the counts that stand for sums of ones.
    IntegerSum {
        sums: Vec<(i64, T)>,
        counts: Vec<(i64, T)>,
    },
    SplitSum {
        low: T,
        high: T,
    },
    FloatSum {
        sums: Vec<(i64, T)>,
        counts: Vec<(i64, T)>,
    },
    Rank {
        state: T,
        greatest: bool,
    },
    Bits {
        words: Vec<T>,
        inverted: bool,
        weighted: bool,
    },
    Spread(T, Spread),
    Best(T, Best),
}

/// `register` turns each term that the aggregate needs into what the output knows it by.
pub fn lower<T>(query: &Query, aggregate: &Aggregate, register: &mut impl FnMut(Term) -> T) -> Output<T> {
    let mut term = |op, branch: &Branch, values: Vec<(InputRef, Part)>| {
        let can_fail =
            |condition: &Condition| !matches!(*condition, Condition::NotNull(at) if !query.input(at).nullable);
        let mut conditions: Vec<Condition> = branch.conditions.iter().copied().filter(can_fail).collect();
        conditions.sort();
        conditions.dedup();
        register(Term { op, values, conditions })
    };
    let counts = aggregate.branches.iter().map(|branch| term(Op::Count, branch, Vec::new())).collect();
    let whole = |factors: &[InputRef]| factors.iter().map(|&factor| (factor, Part::Whole)).collect();

    let only_product = match &aggregate.branches[..] {
        [branch] if branch.products.len() == 1 && branch.products[0].coefficient == 1 => {
            Some((branch, &branch.products[0].factors[..]))
        }
        _ => None,
    };
    let (form, kind) = match (aggregate.function, only_product) {
        (Function::Count, _) => (Form::Count, Kind::I64),
        (Function::IntegerSum, Some((branch, &[factor]))) if query.input(factor).kind == Kind::I128 => {
            let [low, high] = [0, 1].map(|word| term(Op::IntegerSum, branch, vec![(factor, Part::Word(word))]));
            (Form::SplitSum { low, high }, Kind::I128)
        }
        (function @ (Function::IntegerSum | Function::FloatSum), _) => {
            let exact = function == Function::IntegerSum;
            let (mut sums, mut counts) = (Vec::new(), Vec::new());
            for branch in &aggregate.branches {
                for product in branch.products.iter().filter(|product| product.coefficient != 0) {
                    let (op, terms) = match (product.factors.is_empty(), exact) {
                        (true, _) => (Op::Count, &mut counts),
                        (false, true) => (Op::IntegerSum, &mut sums),
                        (false, false) => (Op::FloatSum, &mut sums),
                    };
                    let wild = |factor| query.input(factor).magnitude > TAME_MAGNITUDE;
                    let values = match product.factors[..] {
                        [a, b] if !exact && a.leaf != b.leaf && (wild(a) || wild(b)) => {
                            vec![(a, Part::Unbounded), (b, Part::Unbounded)]
                        }
                        _ => whole(&product.factors),
                    };
                    terms.push((product.coefficient, term(op, branch, values)));
                }
            }
            if exact {
                (Form::IntegerSum { sums, counts }, Kind::I128)
            } else {
                (Form::FloatSum { sums, counts }, Kind::F64)
            }
        }
        (function @ (Function::Min | Function::Max | Function::ArgMin | Function::ArgMax), Some((branch, factors))) => {
            let greatest = matches!(function, Function::Max | Function::ArgMax);
            let (order, payload) =
                (query.input(factors[0]).kind, factors.get(1).map(|&factor| query.input(factor).kind));
            if order.words() == 1 && payload.is_none() {
                let state = term(Op::Greatest, branch, vec![(factors[0], Part::Rank { greatest })]);
                (Form::Rank { state, greatest }, order)
            } else {
                let best = Best { greatest, order, payload };
                let fields = factors.iter().copied().zip([Part::Order, Part::Payload]).collect();
                (Form::Best(term(Op::Best(best), branch, fields), best), payload.unwrap_or(order))
            }
        }
        (function @ (Function::BitAnd | Function::BitOr | Function::BitXor), Some((branch, &[factor]))) => {
            let (kind, inverted, weighted) =
                (query.input(factor).kind, function == Function::BitAnd, function == Function::BitXor);
            let part = if inverted { Part::Inverted } else { Part::Word };
            let op = if weighted { Op::Xor } else { Op::Or };
            let words = (0..kind.words()).map(|word| term(op, branch, vec![(factor, part(word))])).collect();
            (Form::Bits { words, inverted, weighted }, kind)
        }
        (Function::Spread(spread), Some((branch, factors @ [_]))) => {
            (Form::Spread(term(Op::Moments, branch, whole(factors)), spread), Kind::F64)
        }
        (function, _) => panic!("{function:?} takes one argument from one leaf"),
    };
    Output { counts, form, kind }
}
