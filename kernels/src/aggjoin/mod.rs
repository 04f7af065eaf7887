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
//! `docs/architecture.md` says how to add an aggregate.

pub mod matching;
pub mod plan;
mod product;
pub mod query;
pub mod run;
mod state;
