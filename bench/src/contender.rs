//! Starts a process for everything that is timed in one case.

use std::collections::BTreeSet;
use std::path::{self, Path};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use merganser_driver::{Process, Shell};

use crate::builds::{Build, path_literal};
use crate::run::Options;
use crate::suites::Suite;
use crate::workload::{Case, Rival};

/// The contender that only reads the inputs, and so has no answer to compare.
pub const SCAN: &str = "scan";

const OUR_OPERATORS: [&str; 5] = ["AGGJOIN", "ASOF_STREAM", "CYCLE_JOIN", "DIRECT_GROUP_BY", "RANGE_STREAM"];

pub struct Contender {
    pub name: String,
    pub process: Process,
    pub query: String,
}

pub struct Lineup {
    /// The candidate, the baselines, the rivals, and the scan.
    pub contenders: Vec<Contender>,
    /// Ours, in the candidate's plan.
    pub operators: Vec<String>,
    pub float_columns: Vec<bool>,
}

impl Lineup {
    /// `builds` is the candidate, then the baselines.
    pub fn start(suite: &Suite, case: &Case, builds: &[Build], options: &Options, scratch: &Path) -> Result<Self> {
        let prepared = |build| prepare(build, suite, case, options).with_context(|| format!("setting up {build}"));
        let contender =
            |name: &str, process, query: &str| Contender { name: name.into(), process, query: query.into() };

        let mut candidate = prepared(builds[0])?;
        let float_columns = candidate.float_columns(&case.query)?;
        let plan = candidate.operators(&case.query)?;
        let operators = OUR_OPERATORS.map(String::from).into_iter().filter(|ours| plan.contains(ours)).collect();

        let mut others = Vec::new();
        for &build in &builds[1..] {
            others.push(contender(&build.to_string(), prepared(build)?.into_process(), &case.query));
        }
        for (&rival, query) in &case.rivals {
            let python = if rival == Rival::PolarsBio { &options.bio_peer } else { &options.peers };
            let process = match (rival, python) {
                (Rival::Staged, _) => prepared(builds[1])?.into_process(),
                (_, Some(python)) => start_peer(python, rival, &mut candidate, &case.inputs, scratch)?,
                (_, None) => continue,
            };
            others.push(contender(rival.name(), process, query));
        }
        if !case.inputs.is_empty() {
            others.push(contender(SCAN, prepared(builds[0])?.into_process(), &scan_query(&case.inputs)));
        }

        let mut contenders = vec![contender(&builds[0].to_string(), candidate.into_process(), &case.query)];
        contenders.extend(others);
        Ok(Self { contenders, operators, float_columns })
    }
}

fn prepare(build: Build, suite: &Suite, case: &Case, options: &Options) -> Result<Shell> {
    let mut shell = match &suite.database {
        Some(file) => options.binaries.start(build, &["-readonly", &path::absolute(file)?.to_string_lossy()])?,
        None => options.binaries.start(build, &[])?,
    };
    // Shells on one database would otherwise share the folder that they spill to.
    let spill = path_literal(&shell.folder().join("spill"))?;
    let files = path_literal(options.data.as_deref().unwrap_or(Path::new(".")))?;
    shell.run(&format!(
        "SET temp_directory = {spill}; SET file_search_path = {files};
         CREATE TEMPORARY MACRO scaled(n) AS greatest(1, n * {}::DOUBLE)::BIGINT",
        options.scale
    ))?;
    for statement in &case.setup {
        shell.run(statement)?;
    }
    Ok(shell)
}

/// The peer gets the rows that `source` holds, in the same order.
fn start_peer(python: &Path, peer: Rival, source: &mut Shell, tables: &[String], scratch: &Path) -> Result<Process> {
    let mut command = Command::new(path::absolute(python)?);
    command.args(["-c", include_str!("../peer.py"), peer.name()]);
    for table in BTreeSet::from_iter(tables) {
        let file = scratch.join(format!("{table}.parquet"));
        if !file.exists() {
            source.run(&format!("COPY {table} TO {} (COMPRESSION uncompressed)", path_literal(&file)?))?;
        }
        command.arg(file);
    }
    let mut process = Process::start(command)?;
    process.timeout = Duration::MAX;
    process.run("").with_context(|| format!("setting up {}", peer.name()))?;
    Ok(process)
}

/// Hashing makes DuckDB touch every value, where a count or a maximum could come from statistics.
fn scan_query(tables: &[String]) -> String {
    let scans: Vec<_> = tables.iter().map(|table| format!("SELECT bit_xor(hash(*COLUMNS(*))) FROM {table}")).collect();
    scans.join(";\n")
}
