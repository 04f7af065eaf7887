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
//! [`plan`] chooses the tree and lays out each node's work, and [`run`] drives it. `aggregates` has a file for each kind
//! of state, and `edges` one for each kind of summary. `docs/architecture.md` says how to add an aggregate.

mod aggregates;
mod edges;
pub mod matching;
pub mod plan;
pub mod quantiles;
pub mod query;
pub mod run;
