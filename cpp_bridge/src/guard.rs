//! Turns a kernel's error, or a panic, into an error that DuckDB understands.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use merganser_kernels::error::{Error, Result};

/// Why a call into the kernels failed.
#[derive(Debug)]
pub enum Failure {
    Kernel(Error),
    Panic(String),
}

pub type Guarded<T> = std::result::Result<T, Failure>;

/// `cxx` throws this text as a `rust::Error`. It is the JSON form in which DuckDB's own exceptions carry their type, so
/// DuckDB reports the fitting kind of error and C++ has nothing to catch.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, message) = match self {
            Self::Kernel(Error::Host(exception)) => return f.write_str(exception),
            Self::Kernel(Error::OutOfMemory(message)) => ("Out of Memory", message.clone()),
            Self::Kernel(Error::OutOfRange(message)) => ("Out of Range", message.clone()),
            // An internal error would invalidate the database, of which the kernels hold nothing.
            Self::Panic(message) => (
                "Executor",
                format!(
                    "A Merganser kernel failed: {message}\nThis is a bug. SET disabled_optimizers = 'extension' runs \
                     the query with DuckDB's own operators."
                ),
            ),
        };
        serde_json::json!({ "exception_type": kind, "exception_message": message }).fmt(f)
    }
}

/// Every function that C++ calls runs inside this, because `cxx` aborts the process on a panic. State that a panic left
/// half-changed is only dropped afterwards, since the query has failed.
pub fn guard<T>(work: impl FnOnce() -> Result<T>) -> Guarded<T> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(Failure::Kernel),
        Err(panic) => {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Failure::Panic(message.unwrap_or("no message").to_owned()))
        }
    }
}
