//! A DuckDB shell, ours or the official one, or an adapter that answers as one does.

use std::ops::{Deref, DerefMut};
use std::path::{self, Path};
use std::process::Command;

use crate::{Order, Process, Result, Row, difference};

pub(crate) const FLAGS: [&str; 5] = ["-csv", "-noheader", "-batch", "-no-init", "-unsigned"];

pub struct Shell(pub(crate) Process);

/// One way to execute a query. None of them may change its answer.
#[derive(Clone, Copy, Debug)]
pub struct Execution {
    pub threads: usize,
    pub external: bool,
}

impl Execution {
    pub const SERIAL: Self = Self { threads: 1, external: false };
    pub const PARALLEL: Self = Self { threads: 4, external: false };
    pub const EXTERNAL: Self = Self { threads: 4, external: true };

    pub fn statements(self) -> String {
        // Scans are split by row group, so a small table reaches one thread only. The pragma splits them by vector.
        let split = if self.threads > 1 { "verify_parallelism" } else { "disable_verify_parallelism" };
        format!("SET threads = {}; PRAGMA {split}; SET debug_force_external = {};", self.threads, self.external)
    }
}

impl Shell {
    /// Starts `binary` on an in-memory database, and runs `before`.
    pub fn start(binary: &Path, before: &[String]) -> Result<Self> {
        let mut shell = Self::with_arguments(binary, &[])?;
        for sql in before {
            shell.run(sql)?;
        }
        Ok(shell)
    }

    /// Starts `binary` with further arguments, such as the absolute path of a database.
    pub fn with_arguments(binary: &Path, arguments: &[&str]) -> Result<Self> {
        let mut command = Command::new(path::absolute(binary)?);
        command.args(FLAGS).args(arguments);
        Process::start(command).map(Self)
    }

    /// Starts `binary` from a `bash` that has run `script`, such as a `ulimit`.
    pub fn after_script(binary: &Path, script: &str) -> Result<Self> {
        let mut command = Command::new("bash");
        command.arg("-ec").arg(format!("{script}; exec \"$0\" \"$@\"")).arg(path::absolute(binary)?).args(FLAGS);
        Process::start(command).map(Self)
    }

    pub fn rows(&mut self, sql: &str) -> Result<Vec<Row>> {
        self.run(sql)?.rows()
    }

    /// Everything that `sql` prints, without the last line break.
    pub fn value(&mut self, sql: &str) -> Result<String> {
        Ok(self.run(sql)?.text.trim_end().to_owned())
    }

    /// The operators of the physical plan, such as `HASH_JOIN`.
    pub fn operators(&mut self, query: &str) -> Result<Vec<String>> {
        let plan = self.run(&format!("EXPLAIN (FORMAT json) {query}"))?.text;
        // An adapter prints the plan as a CSV value, in which the quotes are doubled.
        let plan = plan.replace('"', "");
        let names = plan.lines().filter_map(|line| line.trim().strip_prefix("name: "));
        Ok(names.map(|name| name.trim_matches([',', ' ']).to_owned()).collect())
    }

    pub fn uses(&mut self, operator: &str, query: &str) -> Result<bool> {
        Ok(self.operators(query)?.iter().any(|name| name == operator))
    }

    /// For each column of the result, whether it is a FLOAT or a DOUBLE.
    pub fn float_columns(&mut self, query: &str) -> Result<Vec<bool>> {
        let columns = self.rows(&format!("DESCRIBE {query}"))?;
        Ok(columns.iter().map(|column| matches!(column[1].as_str(), "FLOAT" | "DOUBLE")).collect())
    }

    /// How two answers to `query` differ, if they do. Only float columns may differ, and by rounding only.
    pub fn difference(&mut self, query: &str, want: &[Row], got: &[Row], order: Order) -> Result<Option<String>> {
        if difference(want, got, &[], order).is_none() {
            return Ok(None);
        }
        Ok(difference(want, got, &self.float_columns(query)?, order))
    }

    pub fn into_process(self) -> Process {
        self.0
    }
}

impl Deref for Shell {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.0
    }
}

impl DerefMut for Shell {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.0
    }
}
