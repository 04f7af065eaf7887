//! ASOF joins without a sort.
//!
//! ```text
//! right rows --> Log (one per thread) --+--> Index: | run of slot 1 | run of slot 2 | ...   (time, row) pairs
//!            \-> Payload                |                 ^
//!                   ^                   |                 | a cursor per run
//!                   | gather            |                 |
//! output <----- right rows <--- Walk <--+------------- Prober <-- left rows, a batch at a time
//! ```
//!
//! A key's *slot* is its number, and its *run* is its right rows in order of time, ties in input order. A [`Walk`] is
//! needed only for an extra predicate. With a small left side a [`Sieve`] drops, before they are logged, the right
//! rows that cannot be chosen. What does not fit in memory is cut into partitions by [`Splitters`], and each is joined
//! as above. [`adjacent`] stands apart: it serves DuckDB's own operator.

pub mod adjacent;
mod directory;
mod disjoint;
mod distribute;
mod index;
mod log;
mod marks;
#[cfg(test)]
mod model;
mod pages;
mod partition;
mod payload;
mod probe;
mod rule;
mod search;
mod sieve;
mod sort;
mod time;
mod trend;
mod walk;
mod workers;

pub use index::Index;
pub use log::Log;
pub use marks::Marks;
pub use pages::row_ranges;
pub use partition::{Router, Sample, Splitters};
pub use payload::{Payload, PayloadWriter};
pub use probe::Prober;
pub use rule::{Batch, Comparison, Rule};
pub use sieve::{Sieve, worth_sieving};
pub use time::Time;
pub use walk::Walk;
pub use workers::{Step, Threads, Workers};

/// In place of a right row: none of the key's rows qualifies.
pub const NO_ROW: u32 = u32::MAX;
/// In place of a right row: a bound failed, so no row further away can qualify, in this partition or any other.
pub const OUT_OF_BOUNDS: u32 = u32::MAX - 1;

#[inline]
pub fn is_row(found: u32) -> bool {
    found < OUT_OF_BOUNDS
}
