//! Drives a DuckDB shell over pipes and compares answers, for the tests and the benchmarks.

mod answer;
mod process;
mod shell;

pub use answer::{FLOAT_TOLERANCE, Order, Row, difference, sort_rows};
pub use process::{Error, Process, Reply, Result};
pub use shell::{Execution, Shell};
