//! The Rust half of the bridge: DuckDB's buffers become slices, and panics become errors.

pub mod aggjoin;
pub mod asof;
pub mod cycles;
mod guard;
pub mod host;
#[cfg(feature = "jemalloc")]
mod jemalloc;
pub mod matching;
pub mod plan;
pub mod quantiles;
pub mod scan;
pub mod scheduler;
