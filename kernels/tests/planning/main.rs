//! The planners' proofs against a naive evaluator, and the safety rules and the plan search on small plans.

mod build;
mod evaluate;
mod inequalities;
mod monotonicity;
mod polynomials;
mod rows;
mod safety;
mod search;
mod skew;
