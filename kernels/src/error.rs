//! The ways in which a kernel fails. Each maps to one DuckDB exception type.

use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Error {
    /// The operating system refused an allocation.
    OutOfMemory(String),
    /// A result does not fit its type.
    OutOfRange(String),
    /// Raised by the [`Pool`](crate::host::Pool), and passed back to its owner untouched.
    Host(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::OutOfMemory(message) | Self::OutOfRange(message) | Self::Host(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for Error {}
