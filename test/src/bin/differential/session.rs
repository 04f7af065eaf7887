//! The two processes that a query runs in, which share a folder of files and hold the same tables.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use merganser_driver::{Error, Execution, Host, Row, Shell};
use tempfile::TempDir;

use crate::Options;
use crate::storage::new_database;
use crate::tables::Table;

/// The kinds of error with which DuckDB turns down SQL that it does not know.
const REFUSALS: &[&str] = &["Parser Error", "Binder Error", "Catalog Error", "Extension Autoloading Error"];
/// The kinds of error that a bad value raises.
const FAILURES: &[&str] = &[
    "Conversion Error",
    "Invalid Input Error",
    "Invalid Error",
    "Not implemented Error",
    "Out of Range Error",
    "Syntax Error",
];
/// On small tables, the oracle is given this part of the timeout. The generator bounds the size of a join only in the order
/// in which it is written, and DuckDB may choose a far worse one.
const PATIENCE_DIVISOR: u32 = 100;

pub enum Outcome {
    Rows(Vec<Row>),
    /// The SQL was turned down, with this error.
    Refused(String),
    /// A value raised this error.
    Failed(String),
    /// Any other error, a crash or a hang.
    Broke(Error),
}

impl Outcome {
    fn of(result: Result<Vec<Row>, Error>) -> Self {
        let is_among = |kinds: &[&str], error: &str| kinds.iter().any(|kind| error.starts_with(kind));
        match result {
            Ok(rows) => Self::Rows(rows),
            Err(Error::Sql(error)) if is_among(REFUSALS, &error) => Self::Refused(error),
            Err(Error::Sql(error)) if is_among(FAILURES, &error) => Self::Failed(error),
            Err(error) => Self::Broke(error),
        }
    }

    pub fn error(&self) -> Option<String> {
        match self {
            Self::Rows(_) => None,
            Self::Refused(error) | Self::Failed(error) => Some(error.clone()),
            Self::Broke(error) => Some(error.to_string()),
        }
    }
}

/// One of the two processes. It is started again when it has broken.
pub struct Side {
    host: Host,
    before: Vec<String>,
    timeout: Duration,
    patience: Duration,
    folder: PathBuf,
    shell: Option<Shell>,
    /// The statements that make the present tables.
    setup: String,
    /// The last settings sent. Changing the number of threads costs as much as a small query.
    execution: String,
    settings: String,
}

impl Side {
    fn new(host: Host, before: Vec<String>, options: &Options, folder: PathBuf) -> Self {
        let timeout = options.candidate.timeout();
        let patience = if options.large { timeout } else { timeout / PATIENCE_DIVISOR };
        let (setup, execution, settings) = Default::default();
        Self { host, before, timeout, patience, folder, shell: None, setup, execution, settings }
    }

    pub fn shell(&mut self) -> Result<&mut Shell> {
        let shell = match self.shell.take() {
            Some(shell) => shell,
            None => self.start().with_context(|| format!("starting {:?}", self.host))?,
        };
        Ok(self.shell.insert(shell))
    }

    fn start(&self) -> Result<Shell> {
        let mut shell = self.host.start(Some(&self.folder))?;
        shell.timeout = self.timeout;
        // Two processes must not spill to one folder, and no query is a reason to download anything.
        let spill = shell.folder().join("spill").display().to_string().replace('\'', "''");
        shell.run(&format!("SET temp_directory = '{spill}'; SET autoinstall_known_extensions = false"))?;
        let serial = Execution::SERIAL.statements();
        for sql in self.before.iter().chain([&serial, &self.setup, &self.execution, &self.settings]) {
            shell.run(sql).with_context(|| sql.clone())?;
        }
        Ok(shell)
    }

    pub fn configure(&mut self, execution: Execution, settings: &str) -> Result<()> {
        let execution = execution.statements();
        if self.execution != execution {
            self.shell()?.run(&execution).context(execution.clone())?;
            self.execution = execution;
        }
        if self.settings != settings {
            self.shell()?.run(settings).context(settings.to_owned())?;
            self.settings = settings.into();
        }
        Ok(())
    }

    pub fn run(&mut self, sql: &str) -> Result<Outcome> {
        self.run_within(sql, self.timeout)
    }

    /// As [`run`](Self::run), for a query that may be far too large for the plan that it gets.
    pub fn attempt(&mut self, sql: &str) -> Result<Outcome> {
        self.run_within(sql, self.patience)
    }

    fn run_within(&mut self, sql: &str, limit: Duration) -> Result<Outcome> {
        let timeout = self.timeout;
        let shell = self.shell()?;
        shell.timeout = limit;
        let outcome = Outcome::of(shell.rows(sql));
        shell.timeout = timeout;
        // After an internal error the database is of no further use.
        if matches!(outcome, Outcome::Broke(_)) {
            self.shell = None;
        }
        Ok(outcome)
    }

    fn drop_tables(&mut self) -> Result<()> {
        self.setup = new_database();
        // On one thread, rows are stored in the order of their numbers.
        self.configure(Execution::SERIAL, &self.settings.clone())?;
        self.shell()?.run(&new_database())?;
        Ok(())
    }

    /// The error, if the statements fail.
    fn create_tables(&mut self, statements: &str) -> Result<Option<String>> {
        let error = self.run(statements)?.error();
        if error.is_none() {
            self.setup += statements;
        }
        Ok(error)
    }
}

/// Why the tables could not be made.
#[derive(Clone)]
pub enum LoadError {
    Oracle(String),
    Candidate(String),
}

pub struct Session {
    pub oracle: Side,
    pub candidate: Side,
    /// Whether the candidate is our build, and not the oracle's program with the extension.
    pub patched: bool,
    /// The statements of the present tables, and what came of them.
    loaded: Option<(String, Option<LoadError>)>,
    folder: TempDir,
}

impl Session {
    pub fn new(options: &Options) -> Result<Self> {
        let folder = TempDir::new()?;
        let side = |host, before| Side::new(host, before, options, folder.path().into());
        Ok(Self {
            oracle: side(options.oracle(), Vec::new()),
            candidate: side(options.candidate.host(), options.candidate.before.clone()),
            patched: options.is_patched(),
            loaded: None,
            folder,
        })
    }

    /// Gives both sides these tables, unless they have them.
    pub fn load(&mut self, tables: &[Table]) -> Result<Option<LoadError>> {
        let [files, creation]: [String; 2] =
            [Table::write_files, Table::create].map(|sql| tables.iter().map(sql).collect());
        let statements = format!("{files}{creation}");
        if let Some((_, error)) = self.loaded.as_ref().filter(|(loaded, _)| *loaded == statements) {
            return Ok(error.clone());
        }
        self.oracle.drop_tables()?;
        self.candidate.drop_tables()?;
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?;
        }
        let error = if let Some(error) = self.oracle.run(&files)?.error() {
            Some(LoadError::Oracle(error))
        } else if let Some(error) = self.oracle.create_tables(&creation)? {
            Some(LoadError::Oracle(error))
        } else {
            self.candidate.create_tables(&creation)?.map(LoadError::Candidate)
        };
        self.loaded = Some((statements, error.clone()));
        Ok(error)
    }
}
