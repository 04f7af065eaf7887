//! Why a statement or a command did not run to its end.

use std::io;

pub enum Stop {
    /// An error that has yet to be printed.
    Failed(String),
    /// An error that has been printed.
    Reported,
    /// Whoever read the output has gone.
    ClosedPipe,
    /// `.quit`: the rest of this file, or of the input, is skipped.
    EndOfScript,
    /// The shell is to end with this status.
    Exit(i32),
}

pub type Result<T = ()> = std::result::Result<T, Stop>;

pub fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(Stop::Failed(message.into()))
}

impl From<cxx::Exception> for Stop {
    fn from(error: cxx::Exception) -> Self {
        Self::Failed(error.what().to_owned())
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Failed(format!("IO Error: {error}")),
        }
    }
}
