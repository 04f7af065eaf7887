//! CYCLE_JOIN: a join whose equalities form cycles, in time that is bound by the largest result that inputs of these
//! sizes can have. It binds one *variable* at a time, by intersecting the lists of values that its relations allow.
//!
//! ```text
//!   LogicalPlan --matching--> Shape --plan--> Plan: indexes, and the steps of nested loops
//!
//!   rows --run--> stored batches --> cells that fit --> ids --> indexes --search--> weighted rows
//! ```
//!
//! It gives only the columns that are read above it, and rows that agree in those may come as one, with a weight.
//! AGGJOIN takes it as one leaf among the trees that hang from it.

pub mod matching;
pub mod plan;
pub mod run;
mod search;
pub mod shape;
#[cfg(test)]
mod tests;
