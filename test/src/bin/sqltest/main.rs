//! Runs sqllogictest files against a shell or another host.

mod checks;

use std::future::ready;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use merganser_driver::{Error, Shell};
use merganser_test::candidate::Candidate;
use sqllogictest::{DB, DBOutput, DefaultColumnType, MakeConnection, Record, RecordOutput, Runner};

use checks::Checks;

#[derive(Parser)]
#[command(about = "Runs sqllogictest files against a DuckDB shell or another host")]
struct Options {
    /// Files, or folders to search for *.test
    #[arg(default_value = "test/sql")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    candidate: Candidate,
    /// A label for `skipif` and `onlyif`, such as `unpatched`. The host's version gives three, such as `duckdb-1`,
    /// `duckdb-1.4` and `duckdb-1.4.3`
    #[arg(long)]
    label: Vec<String>,
    /// Write the shell's answers into the files as the expected ones, then run them
    #[arg(long)]
    complete: bool,
}

/// The one connection of a file, shared between the sqllogictest runner and our checks.
#[derive(Clone)]
struct Connection(Arc<Mutex<Shell>>);

impl Connection {
    fn open(options: &Options) -> Result<Self> {
        Ok(Self(Arc::new(Mutex::new(options.candidate.start(None)?))))
    }

    fn shell(&self) -> std::sync::MutexGuard<'_, Shell> {
        self.0.lock().expect("a panic ends the run")
    }

    fn labels(&self, options: &Options) -> Result<Vec<String>> {
        let version = self.shell().value("SELECT version()")?;
        Ok(options.label.iter().cloned().chain(version_labels(&version)).collect())
    }

    fn runner(&self, options: &Options) -> Result<Runner<Self, impl MakeConnection<Conn = Self> + use<>>> {
        let connection = self.clone();
        let mut runner = Runner::new(move || ready(Ok(connection.clone())));
        self.labels(options)?.iter().for_each(|label| runner.add_label(label));
        Ok(runner)
    }
}

/// `duckdb-1`, `duckdb-1.4` and `duckdb-1.4.3`, for `v1.4.3`.
fn version_labels(version: &str) -> [String; 3] {
    let numbers: Vec<&str> = version.trim_start_matches('v').split(['.', '-']).collect();
    [1, 2, 3].map(|count| format!("duckdb-{}", numbers[..count.min(numbers.len())].join(".")))
}

impl DB for Connection {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let mut rows = self.shell().rows(sql)?;
        rows.iter_mut().flatten().filter(|value| value.is_empty()).for_each(|value| *value = "(empty)".into());
        let types = vec![DefaultColumnType::Any; rows.first().map_or(0, Vec::len)];
        Ok(DBOutput::Rows { types, rows })
    }
}

/// The format's `halt` takes no condition, so a comment line `# halt if LABEL: reason` stands for one that does.
fn halts(record: &Record<DefaultColumnType>, labels: &[String]) -> bool {
    let applies = |line: &String| labels.iter().any(|label| line.starts_with(&format!(" halt if {label}:")));
    matches!(record, Record::Halt { .. }) || matches!(record, Record::Comment(lines) if lines.iter().any(applies))
}

fn run_file(path: &Path, options: &Options) -> Result<()> {
    let connection = Connection::open(options)?;
    let mut runner = connection.runner(options)?;
    let labels = connection.labels(options)?;
    for record in sqllogictest::parse_file(path)? {
        if halts(&record, &labels) {
            break;
        }
        let output = runner.run(record.clone()).map_err(|error| anyhow!("{}", error.display(false)))?;
        if let Record::Statement { loc, sql, .. } | Record::Query { loc, sql, .. } = &record
            && !matches!(output, RecordOutput::Nothing)
        {
            Checks::parse(sql)
                .and_then(|checks| checks.run(&mut connection.shell(), sql))
                .with_context(|| format!("at {loc}\n{sql}"))?;
        }
    }
    drop(runner);
    let shell = Arc::into_inner(connection.0).context("the connection is still in use")?.into_inner();
    let mut shell = shell.expect("a panic ends the run");
    // A bare `statement error` would accept a crash as its error.
    shell.run("SELECT 1")?;
    Ok(shell.into_process().finish()?)
}

fn complete_file(path: &Path, options: &Options) -> Result<()> {
    let mut runner = Connection::open(options)?.runner(options)?;
    let update = runner.update_test_file(
        path,
        "\t",
        sqllogictest::default_validator,
        sqllogictest::default_normalizer,
        sqllogictest::default_column_validator,
    );
    futures::executor::block_on(update).map_err(|error| anyhow!("{error}"))
}

fn test_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let pattern = if path.is_dir() { path.join("**/*.test") } else { path.clone() };
        let found = glob::glob(&pattern.to_string_lossy())?.collect::<Result<Vec<_>, _>>()?;
        ensure!(!found.is_empty(), "no test file at {}", path.display());
        files.extend(found);
    }
    Ok(files)
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let files = test_files(&options.paths)?;
    let mut failures = 0;
    for path in &files {
        let start = Instant::now();
        if options.complete {
            complete_file(path, &options)?;
        }
        match run_file(path, &options) {
            Ok(()) => println!("ok      {} ({:.1?})", path.display(), start.elapsed()),
            Err(error) => {
                failures += 1;
                let causes: Vec<String> = error.chain().map(ToString::to_string).collect();
                println!("FAILED  {}\n{}\n", path.display(), causes.join("\n"));
            }
        }
    }
    println!("{} of {} files pass", files.len() - failures, files.len());
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
