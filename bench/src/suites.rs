//! The project's suites. Most are a file in bench/suites/; the paths and TPC-H are written out by code.

mod paths;
mod tpch;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::builds::Build;
use crate::run::Options;

/// In seconds. The suites' slow baselines would run for hours, whereas a user's query is expected to end.
const SUITE_LIMIT: f64 = 8.0;
const FILE_LIMIT: f64 = 120.0;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Name {
    Paths,
    Trees,
    Cycles,
    Joins,
    Ticks,
    Probes,
    Ranges,
    Flights,
    Tpch,
    Control,
}

pub struct Suite {
    pub name: String,
    pub title: String,
    pub sql: String,
    pub database: Option<PathBuf>,
    pub baselines: Vec<Build>,
    pub limit: f64,
    /// Whether the geometric mean stands for the cases.
    pub charted_as_one: bool,
}

impl Suite {
    fn new(name: &str, title: &str, sql: &str) -> Self {
        Self {
            name: name.to_owned(),
            title: title.to_owned(),
            sql: sql.to_owned(),
            database: None,
            baselines: vec![Build::Official],
            limit: SUITE_LIMIT,
            charted_as_one: false,
        }
    }
}

pub fn select(options: &Options) -> Result<Vec<Suite>> {
    if let Some(file) = &options.sql {
        return Ok(vec![from_file(file, options.database.clone())?]);
    }
    if let Some(folder) = &options.data {
        ensure!(folder.is_dir(), "the data folder {} does not exist", folder.display());
    }
    let names = if options.suite.is_empty() { Name::value_variants() } else { &options.suite };
    names.iter().filter_map(|&name| built_in(name, options).transpose()).collect()
}

fn from_file(file: &Path, database: Option<PathBuf>) -> Result<Suite> {
    let sql = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    if let Some(database) = &database {
        ensure!(database.is_file(), "the database {} does not exist", database.display());
    }
    let name = file.file_stem().unwrap_or_default().to_string_lossy();
    Ok(Suite { database, limit: FILE_LIMIT, ..Suite::new(&name, &file.display().to_string(), &sql) })
}

/// `None` if its data is missing.
fn built_in(name: Name, options: &Options) -> Result<Option<Suite>> {
    let has_data = |path: &str| options.data.as_ref().is_some_and(|folder| folder.join(path).exists());
    let (graph, edges) = match has_data(paths::DBLP) {
        true => ("the DBLP graph", paths::dblp()),
        false => ("a generated graph", paths::generated_graph()),
    };
    Ok(Some(match name {
        Name::Paths => Suite::new("paths", &format!("Paths in {graph}"), &(edges + &paths::cases())),
        Name::Cycles => {
            Suite::new("cycles", &format!("Cycles in {graph}"), &(edges + include_str!("../suites/cycles.sql")))
        }
        Name::Trees => Suite::new("trees", "Join trees", include_str!("../suites/trees.sql")),
        Name::Joins => Suite::new("joins", "Aggregates over one join", include_str!("../suites/joins.sql")),
        Name::Ticks => Suite::new("ticks", "Trades and quotes", include_str!("../suites/ticks.sql")),
        Name::Probes => Suite {
            baselines: vec![Build::Official, Build::PLAIN_SORT, Build::PATCHED_SORT],
            ..Suite::new("probes", "ASOF probe patterns", include_str!("../suites/probes.sql"))
        },
        Name::Ranges => {
            Suite::new("ranges", "Windows, intervals and nearest rows", include_str!("../suites/ranges.sql"))
        }
        Name::Flights if has_data("flights") => Suite::new("flights", "Flights", include_str!("../suites/flights.sql")),
        Name::Flights => {
            eprintln!("Skipping the flights: docs/benchmarks.md says where their data comes from");
            return Ok(None);
        }
        Name::Tpch => Suite {
            database: Some(tpch::database(options)?),
            baselines: vec![Build::Official, Build::ALL_OFF],
            charted_as_one: true,
            ..Suite::new("tpch", &format!("TPC-H, scale factor {}", options.scale), &tpch::queries(options)?)
        },
        Name::Control => Suite {
            baselines: vec![options.candidate],
            charted_as_one: true,
            ..Suite::new("control", "The candidate against itself", include_str!("../suites/control.sql"))
        },
    }))
}
