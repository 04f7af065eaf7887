//! The builds that can be timed, and how each is started.

use std::fmt;
use std::path::{self, Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Error, Result, bail};
use clap::Args;
use merganser_driver::Shell;

/// Each feature's name, and the statement that turns it off.
const FEATURES: [(&str, &str); 4] = [
    ("aggjoin", "SET aggjoin_mode = 'off'"),
    ("asof-stream", "SET asof_stream = false"),
    ("adjacent-probe", "SET asof_adjacent_probe = false"),
    ("range-stream", "SET range_stream_mode = 'off'"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Build {
    Official,
    /// The official shell with our extension loaded.
    Extension,
    /// Ours, with each of `FEATURES` off or not.
    Merganser {
        off: [bool; 4],
    },
}

impl Build {
    pub const MERGANSER: Self = Self::Merganser { off: [false; 4] };
    pub const ALL_OFF: Self = Self::Merganser { off: [true; 4] };
    /// ASOF joins sort, and use the adjacent probe.
    pub const PATCHED_SORT: Self = Self::Merganser { off: [false, true, false, false] };
    /// ASOF joins sort, and search as stock does.
    pub const PLAIN_SORT: Self = Self::Merganser { off: [false, true, true, false] };
}

impl FromStr for Build {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let names = match (text, text.strip_prefix("without:")) {
            ("official", _) => return Ok(Self::Official),
            ("extension", _) => return Ok(Self::Extension),
            ("merganser", _) => return Ok(Self::MERGANSER),
            (_, Some("all")) => return Ok(Self::ALL_OFF),
            (_, Some(names)) => names,
            (_, None) => bail!("use official, merganser, extension or without:FEATURE,..."),
        };
        let mut off = [false; 4];
        for name in names.split(',') {
            let known = FEATURES.map(|(name, _)| name);
            let index = known.iter().position(|&feature| feature == name);
            off[index.with_context(|| format!("there is no feature '{name}': use {} or all", known.join(", ")))?] =
                true;
        }
        Ok(Self::Merganser { off })
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Official => f.write_str("official"),
            Self::Extension => f.write_str("extension"),
            Self::MERGANSER => f.write_str("merganser"),
            Self::ALL_OFF => f.write_str("without:all"),
            Self::Merganser { off } => {
                write!(f, "without:{}", features(off).map(|(name, _)| name).collect::<Vec<_>>().join(","))
            }
        }
    }
}

fn features(chosen: [bool; 4]) -> impl Iterator<Item = (&'static str, &'static str)> {
    FEATURES.into_iter().zip(chosen).filter_map(|(feature, chosen)| chosen.then_some(feature))
}

#[derive(Args)]
#[command(next_help_heading = "Binaries")]
pub struct Binaries {
    /// The official shell
    #[arg(long, value_name = "FILE", default_value = "build/official/duckdb")]
    official: PathBuf,
    /// Our shell
    #[arg(long, value_name = "FILE", default_value = "build/release/duckdb")]
    merganser: PathBuf,
    /// Our loadable extension
    #[arg(long, value_name = "FILE", default_value = "build/release/aggjoin.duckdb_extension")]
    extension: PathBuf,
}

impl Binaries {
    /// The shell, then any extension that it loads.
    pub fn files(&self, build: Build) -> Vec<&Path> {
        match build {
            Build::Official => vec![&self.official],
            Build::Extension => vec![&self.official, &self.extension],
            Build::Merganser { .. } => vec![&self.merganser],
        }
    }

    /// A shell with no time limit.
    pub fn start(&self, build: Build, arguments: &[&str]) -> Result<Shell> {
        let mut shell = Shell::with_arguments(self.files(build)[0], arguments)?;
        shell.timeout = Duration::MAX;
        let statements = match build {
            Build::Official => Vec::new(),
            Build::Extension => vec![format!("LOAD {}", path_literal(&self.extension)?)],
            Build::Merganser { off } => features(off).map(|(_, statement)| statement.to_owned()).collect(),
        };
        shell.run(&statements.join(";\n"))?;
        Ok(shell)
    }
}

/// Absolute, because a shell runs in a scratch folder.
pub fn path_literal(path: &Path) -> Result<String> {
    Ok(format!("'{}'", path::absolute(path)?.to_string_lossy().replace('\'', "''")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_back() {
        for (name, build) in [
            ("official", Build::Official),
            ("extension", Build::Extension),
            ("merganser", Build::MERGANSER),
            ("without:all", Build::ALL_OFF),
            ("without:asof-stream", Build::PATCHED_SORT),
            ("without:asof-stream,adjacent-probe", Build::PLAIN_SORT),
        ] {
            assert_eq!(name.parse::<Build>().unwrap(), build);
            assert_eq!(build.to_string(), name);
        }
    }

    #[test]
    fn an_unknown_feature_is_named() {
        assert!("without:aggjoin,sort".parse::<Build>().unwrap_err().to_string().contains("'sort'"));
    }
}
