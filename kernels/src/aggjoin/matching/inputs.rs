//! The leaves of a join, and the expressions that each computes for the kernels.

use std::collections::{BTreeSet, HashMap};

use crate::aggjoin::query::{Input, InputRef, Leaf, Query};
use crate::column;
use crate::expression::polynomial::Leaves;
use crate::expression::{Class, ColumnId, Scalar, facts};
use crate::logical::statistics::Statistics;
use crate::logical::{Kind, LogicalPlan, OperatorId};

const ERROR_NUMBERS: Input = Input {
    kind: column::Kind::U32,
    nullable: false,
    null_only_if_unmatched: false,
    distinct: Some(1.0),
    cost: 0.0,
    dense: true,
    magnitude: u32::MAX as f64,
    range: Some((0, 0)),
};

pub struct MatchedLeaf {
    /// The top of the leaf's subplan.
    pub operator: OperatorId,
    pub inputs: Vec<LeafInput>,
}

pub struct LeafInput {
    pub scalar: Scalar,
    /// The kernels compare it, so equal values must be made identical first.
    pub is_key: bool,
    /// The host would compute it only for rows that join, so an error counts only if its row does.
    pub defers_errors: bool,
}

/// What an input is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    JoinKey,
    /// A filter or a guard, which was proved not to fail.
    Condition,
    /// A group, or a value that an aggregate compares.
    Compared,
    Argument,
}

pub struct Inputs<'a> {
    plan: &'a LogicalPlan,
    pub statistics: Statistics<'a>,
    /// Parallel to the leaves of `query`.
    pub leaves: Vec<MatchedLeaf>,
    pub query: Query,
    /// The host would compute the inputs for every row too, so their errors need not be deferred.
    pub every_row_joins: bool,
    leaf_of_column: HashMap<ColumnId, usize>,
}

impl<'a> Inputs<'a> {
    pub fn new(plan: &'a LogicalPlan, trust_statistics: bool) -> Self {
        let statistics = Statistics::new(plan, trust_statistics);
        let (leaves, leaf_of_column) = Default::default();
        Self { plan, statistics, leaves, query: Query::default(), every_row_joins: false, leaf_of_column }
    }

    pub fn add_leaf(&mut self, operator: OperatorId, block: usize, null_extended: bool) -> usize {
        let leaf = self.leaves.len();
        self.plan.visit_columns(operator, &mut |column| _ = self.leaf_of_column.insert(column, leaf));
        self.statistics.add_leaf(operator, null_extended);
        self.leaves.push(MatchedLeaf { operator, inputs: Vec::new() });
        let rows = self.plan[operator].rows;
        let unfiltered_rows = match &self.plan[self.plan.source(operator)].kind {
            Kind::Scan(scan) => scan.unfiltered_rows.max(rows),
            _ => rows,
        };
        self.query.leaves.push(Leaf { inputs: Vec::new(), filter: None, weight: None, block, rows, unfiltered_rows });
        // The row of NULLs that a LEFT join adds would have no weight.
        if let Some(weights) = self.plan.weights(operator).filter(|_| !null_extended) {
            self.leaves[leaf].inputs.push(LeafInput { scalar: weights, is_key: false, defers_errors: false });
            let input = Input { kind: column::Kind::U64, magnitude: f64::INFINITY, range: None, ..ERROR_NUMBERS };
            self.query.leaves[leaf].weight = Some(self.push(leaf, input).input);
        }
        leaf
    }

    /// The leaves whose columns `scalar` reads.
    pub fn leaves_of(&self, scalar: &Scalar) -> BTreeSet<usize> {
        scalar.columns().iter().map(|column| self.leaf_of_column[column]).collect()
    }

    /// The one leaf that can compute all the `scalars`, which is `default` if they read no column.
    pub fn only_leaf(&self, scalars: &[&Scalar], default: usize) -> Option<usize> {
        let leaves: BTreeSet<usize> = scalars.iter().flat_map(|scalar| self.leaves_of(scalar)).collect();
        (leaves.len() <= 1).then(|| leaves.first().copied().unwrap_or(default))
    }

    /// The input that computes `scalar`, which reads no other leaf.
    pub fn add(&mut self, leaf: usize, scalar: &Scalar, role: Role) -> InputRef {
        let is_key = matches!(role, Role::JoinKey | Role::Compared) && scalar.ty.class == Class::Interval;
        let defers_errors = matches!(role, Role::Compared | Role::Argument)
            && !self.every_row_joins
            && self.statistics.can_fail(scalar);
        // A join that stays whole repeats its key as the key's own table does, however few rows it keeps.
        if matches!(role, Role::JoinKey)
            && matches!(self.plan[self.plan.source(self.leaves[leaf].operator)].kind, Kind::Join(..))
        {
            let rows = &mut self.query.leaves[leaf].unfiltered_rows;
            *rows = rows.max(self.statistics.table_rows(scalar));
        }
        let inputs = &mut self.leaves[leaf].inputs;
        if let Some(input) = inputs.iter().position(|input| input.is_key == is_key && input.scalar == *scalar) {
            inputs[input].defers_errors &= defers_errors;
            return InputRef { leaf, input };
        }
        inputs.push(LeafInput { scalar: scalar.clone(), is_key, defers_errors });
        let facts = self.statistics.facts(scalar);
        let input = Input {
            kind: scalar.ty.kind,
            // A value that failed is NULL.
            nullable: facts.nullable || defers_errors,
            null_only_if_unmatched: self.statistics.is_null_only_if_unmatched(scalar),
            distinct: facts.distinct,
            cost: facts::cost(scalar),
            dense: facts.dense,
            magnitude: facts.magnitude,
            range: facts.range,
        };
        self.push(leaf, input)
    }

    /// For a leaf that defers errors, adds a last input: the number of each row's error, or zero.
    pub fn add_error_numbers(&mut self, leaf: usize) -> Option<InputRef> {
        self.leaves[leaf].inputs.iter().any(|input| input.defers_errors).then(|| self.push(leaf, ERROR_NUMBERS))
    }

    fn push(&mut self, leaf: usize, input: Input) -> InputRef {
        let inputs = &mut self.query.leaves[leaf].inputs;
        inputs.push(input);
        InputRef { leaf, input: inputs.len() - 1 }
    }
}

impl Leaves for Inputs<'_> {
    fn are_spanned_by(&self, scalar: &Scalar) -> bool {
        self.leaves_of(scalar).len() > 1
    }

    fn magnitude(&self, scalar: &Scalar) -> f64 {
        self.statistics.facts(scalar).magnitude
    }

    fn can_fail(&self, scalar: &Scalar) -> bool {
        self.statistics.can_fail(scalar)
    }
}
