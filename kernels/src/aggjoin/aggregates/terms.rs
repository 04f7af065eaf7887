//! Aggregates as *terms*.
//!
//! A term combines, over the joined rows that meet its conditions, the product of its values. Each value and each
//! condition belongs to one leaf, so the term splits along any edge of the tree: the part below the edge is a term
//! too, and is what the summary keeps.

use super::product::Overflow;
use super::{Finish, StateKind};
use crate::aggjoin::query::{Aggregate, Branch, Condition, InputRef, ProductCheck, Query};
use crate::column::{Kind, SIGN_BIT};
use crate::error::{Error, Result};
use crate::words::WordColumns;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub kind: StateKind,
    pub values: Vec<InputRef>,
    pub conditions: Vec<Condition>,
}

impl Term {
    /// The number of joined rows.
    pub const WEIGHT: Self = Self { kind: StateKind::Count, values: Vec::new(), conditions: Vec::new() };

    /// What the leaves `within` contribute to the term.
    pub fn restricted(&self, within: impl Fn(usize) -> bool) -> Self {
        let values: Vec<_> = self.values.iter().copied().filter(|input| within(input.leaf)).collect();
        let conditions = self.conditions.iter().copied().filter(|condition| within(condition.input().leaf)).collect();
        Self { kind: self.kind.restricted(values.len()), values, conditions }
    }

    /// The term whose state is one if the check fails.
    pub fn of_check(check: &ProductCheck) -> Self {
        Self {
            kind: StateKind::Overflow(Overflow { range: check.range }),
            values: check.factors.into(),
            conditions: check.factors.map(Condition::NotNull).into(),
        }
    }
}

/// Collects the terms of one aggregate.
pub(super) struct Terms<'a> {
    pub query: &'a Query,
    aggregate: &'a Aggregate,
    register: &'a mut dyn FnMut(Term) -> usize,
}

/// The terms of a sum of products. Each is a coefficient, and the first word of the state that it multiplies.
#[derive(Default)]
pub(super) struct Polynomial {
    pub sums: Vec<(i64, usize)>,
    /// A product of no factors is a sum of ones, and so a count.
    pub counts: Vec<(i64, usize)>,
}

impl<'a> Terms<'a> {
    pub fn new(query: &'a Query, aggregate: &'a Aggregate, register: &'a mut dyn FnMut(Term) -> usize) -> Self {
        Self { query, aggregate, register }
    }

    /// Asks for a state over the rows that the branch accepts, and returns its first word.
    pub fn add(&mut self, kind: StateKind, branch: &Branch, values: &[InputRef]) -> usize {
        let can_fail =
            |condition: &Condition| !matches!(*condition, Condition::NotNull(at) if !self.query.input(at).nullable);
        let mut conditions: Vec<Condition> = branch.conditions.iter().copied().filter(can_fail).collect();
        conditions.sort();
        conditions.dedup();
        (self.register)(Term { kind, values: values.to_vec(), conditions })
    }

    /// Asks for a state for each product of each branch. `kind` chooses it from the factors.
    pub fn add_products(&mut self, kind: impl Fn(&[InputRef]) -> StateKind) -> Polynomial {
        let mut polynomial = Polynomial::default();
        for branch in &self.aggregate.branches {
            for product in branch.products.iter().filter(|product| product.coefficient != 0) {
                let (kind, terms) = match &product.factors[..] {
                    [] => (StateKind::Count, &mut polynomial.counts),
                    factors => (kind(factors), &mut polynomial.sums),
                };
                terms.push((product.coefficient, self.add(kind, branch, &product.factors)));
            }
        }
        polynomial
    }

    /// The branch and the factors, if the argument is one plain product.
    pub fn only_product(&self) -> Option<(&'a Branch, &'a [InputRef])> {
        let [branch] = &self.aggregate.branches[..] else { return None };
        let [product] = &branch.products[..] else { return None };
        (product.coefficient == 1).then_some((branch, &product.factors))
    }

    /// The branch and the addends, if the argument is a sum of several single factors.
    pub fn addends(&self) -> Option<(&'a Branch, Vec<InputRef>)> {
        let branch = self.aggregate.branches.first().filter(|branch| branch.products.len() > 1)?;
        Some((branch, branch.products.iter().map(|product| product.factors[0]).collect()))
    }

    /// The branch and the arguments of an aggregate that is neither a count nor a sum.
    pub fn arguments(&self) -> (&'a Branch, &'a [InputRef]) {
        self.only_product().unwrap_or_else(|| panic!("{:?} takes arguments of one leaf", self.aggregate.function))
    }
}

/// How one aggregate's result comes from the root's states.
pub struct Output {
    /// The state words whose sum is the number of rows that the aggregate accepts.
    pub(super) counts: Vec<usize>,
    pub(super) finish: Box<dyn Finish>,
}

impl Output {
    pub fn kind(&self) -> Kind {
        self.finish.kind()
    }

    /// The result of each group, and if any is NULL, a column that is zero for those.
    pub fn finish<'a>(&self, states: &WordColumns<'a>) -> Result<(WordColumns<'a>, Option<Vec<u64>>)> {
        let add = |a: Vec<u64>, b: Vec<u64>| a.into_iter().zip(b).map(|(a, b)| a.saturating_add(b)).collect();
        let counts = self.counts.iter().map(|&word| states[word].to_vec()).reduce(add);
        let mut counts = counts.unwrap_or_else(|| vec![0; states.rows]);
        if !self.finish.ignores_weight() && counts.iter().fold(0, |bits, count| bits | count) & SIGN_BIT != 0 {
            return Err(Error::OutOfRange(format!(
                "Overflow in an aggregate over a join: a group has more than {} joined rows",
                i64::MAX
            )));
        }
        let values = self.finish.finish(states, &mut counts)?;
        Ok((values, counts.contains(&0).then_some(counts)))
    }
}
