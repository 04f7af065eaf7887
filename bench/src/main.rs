//! Paired timing of DuckDB builds. docs/benchmarks.md gives the method.
//!
//! A `workload` cuts one of the `suites`, or a user's file, into cases. For each case, every `contender` gets a process
//! of its own; `trials` times them in turns and has their `answers` compared. The `results` go to JSON, a `table` and
//! a `chart`.

mod answers;
mod builds;
mod chart;
mod contender;
mod gate;
mod provenance;
mod results;
mod run;
mod statements;
mod statistics;
mod suites;
mod table;
mod trials;
mod workload;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;

use crate::results::SuiteResult;

/// Times two DuckDB builds against each other, and checks that they give the same answers.
#[derive(Parser)]
#[command(name = "bench")]
enum Command {
    /// Time the project's suites, or the queries of one SQL file
    Run(Box<run::Options>),
    /// Make one table and one chart from the JSON files of earlier runs
    Report {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// The folder for results.md and results.svg
        #[arg(long, default_value = run::DEFAULT_OUT)]
        out: PathBuf,
    },
}

fn main() -> Result<()> {
    let (suites, out) = match Command::parse() {
        Command::Run(options) => (run::run(&options)?, options.out),
        Command::Report { files, out } => {
            (files.iter().map(|file| SuiteResult::load(file)).collect::<Result<_>>()?, out)
        }
    };
    let table = table::markdown(&suites);
    print!("{table}");
    results::write(&out.join("results.md"), &table)?;
    results::write(&out.join("results.svg"), &chart::svg(&suites))?;
    eprintln!("The results are in {}", out.display());

    let failures: Vec<_> = suites.iter().flat_map(SuiteResult::failures).collect();
    ensure!(failures.is_empty(), "the run failed\n{}", failures.join("\n"));
    Ok(())
}
