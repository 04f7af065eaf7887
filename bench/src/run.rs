//! A run: its options, and the walk over suites and cases.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Args;
use tempfile::TempDir;

use crate::builds::{Binaries, Build};
use crate::contender::Lineup;
use crate::provenance::Provenance;
use crate::results::{CaseResult, Measurement, SuiteResult};
use crate::suites::{self, Suite};
use crate::trials::{self, Method};
use crate::workload::{self, Case};
use crate::{gate, table};

pub const DEFAULT_OUT: &str = "build/bench";

#[derive(Args)]
pub struct Options {
    /// Run only this suite; may be repeated
    #[arg(long, value_enum, conflicts_with = "sql")]
    pub suite: Vec<suites::Name>,
    /// Time the queries of this file, not the suites
    #[arg(long, value_name = "FILE")]
    pub sql: Option<PathBuf>,
    /// The database for --sql, which is opened read-only
    #[arg(long, value_name = "FILE", requires = "sql")]
    pub database: Option<PathBuf>,
    /// Run only the case of this name; may be repeated
    #[arg(long, value_name = "CASE")]
    pub only: Vec<String>,
    /// official, merganser, extension, or without:FEATURE,... (aggjoin, asof-stream, adjacent-probe, range-stream, all).
    /// May be repeated [default: official, and what the suite adds]
    #[arg(long, value_name = "BUILD")]
    pub baseline: Vec<Build>,
    /// A build, as for --baseline
    #[arg(long, value_name = "BUILD", default_value = "merganser")]
    pub candidate: Build,
    /// The folder with the public data, in dblp/ and flights/
    #[arg(long, value_name = "FOLDER", conflicts_with = "sql")]
    pub data: Option<PathBuf>,
    /// Multiplies the size of generated data
    #[arg(long, default_value_t = 1.0, value_parser = trials::positive)]
    pub scale: f64,
    /// A Python that has Polars, chdb and Ladybug, to time those too
    #[arg(long, value_name = "PYTHON")]
    pub peers: Option<PathBuf>,
    /// A Python that has polars-bio, which needs an older Polars
    #[arg(long, value_name = "PYTHON")]
    pub bio_peer: Option<PathBuf>,
    /// The folder for the results
    #[arg(long, value_name = "FOLDER", default_value = DEFAULT_OUT)]
    pub out: PathBuf,
    #[command(flatten)]
    pub method: Method,
    #[command(flatten)]
    pub binaries: Binaries,
}

/// Each suite's JSON is written as soon as the suite ends, so an interrupted run keeps what it has.
pub fn run(options: &Options) -> Result<Vec<SuiteResult>> {
    let mut results = Vec::new();
    for suite in suites::select(options)? {
        let mut cases = workload::parse(&suite.sql).with_context(|| format!("in {}", suite.title))?;
        cases.retain(|case| options.only.is_empty() || options.only.contains(&case.name));
        if !cases.is_empty() {
            let result = run_suite(&suite, &cases, options)?;
            result.save(&options.out.join(format!("{}.json", suite.name)))?;
            results.push(result);
        }
    }
    ensure!(!results.is_empty(), "there is no query to time");
    Ok(results)
}

fn run_suite(suite: &Suite, cases: &[Case], options: &Options) -> Result<SuiteResult> {
    let baselines = if options.baseline.is_empty() { &suite.baselines } else { &options.baseline };
    let builds: Vec<_> = [options.candidate].into_iter().chain(baselines.iter().copied()).collect();
    let provenance = Provenance::collect(&options.binaries, &builds, options.peers.as_deref())?;
    let method = Method { limit: options.method.limit.or(Some(suite.limit)), ..options.method };

    let mut results = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        eprint!("{} {}/{} {} ", suite.name, index + 1, cases.len(), case.name);
        let start = Instant::now();
        let outcome = run_case(suite, case, &builds, &method, options).map_err(|error| format!("{error:#}"));
        let summary = outcome.as_ref().map_or_else(Clone::clone, |measured| table::speed_up(&measured.baselines[0]));
        eprintln!(" {summary} ({:.0} s)", start.elapsed().as_secs_f64());
        results.push(CaseResult { name: case.name.clone(), query: case.query.clone(), outcome });
    }
    Ok(SuiteResult {
        name: suite.name.clone(),
        title: suite.title.clone(),
        charted_as_one: suite.charted_as_one,
        scale: options.scale,
        method,
        provenance,
        gates: gate::verdicts(&results),
        cases: results,
    })
}

fn run_case(suite: &Suite, case: &Case, builds: &[Build], method: &Method, options: &Options) -> Result<Measurement> {
    let scratch = TempDir::new()?;
    let lineup = Lineup::start(suite, case, builds, options, scratch.path())?;
    trials::measure(lineup, method)
}
