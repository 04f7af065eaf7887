//! Drives a DuckDB shell, or another host, over pipes and compares answers, for the tests and the benchmarks.

mod answer;
mod host;
mod process;
mod shell;

pub use answer::{FLOAT_TOLERANCE, Order, Row, difference, sort_rows};
pub use host::Host;
pub use process::{Error, Process, Reply, Result};
pub use shell::{Execution, Shell};
