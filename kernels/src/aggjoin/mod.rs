//! AGGJOIN: an aggregate over an acyclic join of N leaves, in N scans, without building a joined row.
//!
//! ```text
//!   Query --plan--> Plan --run--> groups
//!
//!          root leaf: probe each child, accumulate by group, emit
//!            ^                      ^
//!         summary                summary      per key: the weight (joined rows below), and one state per term
//!            |                      |
//!          leaf                   leaf: probe each child, accumulate by the key towards the parent
//!                                   ^
//!                                summary ...
//! ```
//!
//! To add an aggregate: name it in [`query::Function`], say which terms it needs in `plan/terms.rs`, and how they
//! become a result in `run/emit.rs`. A new kind of state is an [`Op`](state::Op).

pub mod plan;
pub mod query;
pub mod run;
mod state;
