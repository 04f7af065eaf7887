//! The programs in which SQL can be run.

use std::path::{self, Path, PathBuf};
use std::process::Command;

use crate::shell::FLAGS;
use crate::{Process, Result, Shell};

#[derive(Clone, Debug, PartialEq)]
pub enum Host {
    Shell(PathBuf),
    /// The words of a command that wraps some other DuckDB, and answers as a shell does. docs/testing.md has the
    /// protocol.
    Adapter(String, Vec<String>),
}

impl Host {
    /// Starts it on an in-memory database, in `folder` or else in its own scratch folder.
    pub fn start(&self, folder: Option<&Path>) -> Result<Shell> {
        let mut command = match self {
            Self::Shell(binary) => Command::new(path::absolute(binary)?),
            Self::Adapter(program, _) => Command::new(anchored(program)?),
        };
        match self {
            Self::Shell(_) => command.args(FLAGS),
            Self::Adapter(_, words) => {
                command.args(words.iter().map(|word| anchored(word)).collect::<Result<Vec<_>>>()?)
            }
        };
        if let Some(folder) = folder {
            command.current_dir(folder);
        }
        Process::start(command).map(Shell)
    }
}

/// Makes a word that names a file absolute, since the process starts in another folder.
fn anchored(word: &str) -> Result<PathBuf> {
    Ok(if Path::new(word).is_file() { path::absolute(word)? } else { word.into() })
}
