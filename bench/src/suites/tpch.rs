//! TPC-H, with the data and the query templates of the `tpchgen` crate.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{self, PathBuf};

use anyhow::{Context, Result};
use merganser_driver::Shell;
use tempfile::TempDir;
use tpchgen::{csv, generators, q_and_a};

use crate::builds::path_literal;
use crate::results;
use crate::run::Options;

/// For each query, the specification's validation parameters, and the rows that it returns if they are limited.
/// Query 11's second parameter depends on the scale factor.
const PARAMETERS: [(&str, Option<u32>); 22] = [
    ("90", None),
    ("15,BRASS,EUROPE", Some(100)),
    ("BUILDING,1995-03-15", Some(10)),
    ("1993-07-01", None),
    ("ASIA,1994-01-01", None),
    ("1994-01-01,0.06,24", None),
    ("FRANCE,GERMANY", None),
    ("BRAZIL,AMERICA,ECONOMY ANODIZED STEEL", None),
    ("green", None),
    ("1993-10-01", Some(20)),
    ("GERMANY,FRACTION", None),
    ("MAIL,SHIP,1994-01-01", None),
    ("special,requests", None),
    ("1995-09-01", None),
    ("1996-01-01", None),
    ("Brand#45,MEDIUM POLISHED,49,14,23,45,19,3,36,9", None),
    ("Brand#23,MED BOX", None),
    ("300", Some(100)),
    ("Brand#12,Brand#23,Brand#34,1,10,20", None),
    ("forest,1994-01-01,CANADA", None),
    ("SAUDI ARABIA", Some(100)),
    ("13,31,23,29,30,18,17", None),
];

/// Also written beside the results, where they can be read or run by hand.
pub fn queries(options: &Options) -> Result<String> {
    let mut sql = String::new();
    for (number, (parameters, limit)) in (1..).zip(PARAMETERS) {
        let template = q_and_a::queries::query(number).context("tpchgen lacks a query")?;
        // The database is read-only, and DuckDB's intervals take no precision.
        let mut query = template
            .replace("create view", "create temporary view")
            .replace("drop view revenue:s;", "")
            .replace("revenue:s", "revenue")
            .replace("day (3)", "day");
        let parameters = parameters.replace("FRACTION", &format!("{:.10}", 0.0001 / options.scale));
        // From the last, so that :1 does not match the start of :10.
        for (index, value) in parameters.split(',').collect::<Vec<_>>().into_iter().enumerate().rev() {
            query = query.replace(&format!(":{}", index + 1), value);
        }
        let limit = limit.map_or(String::new(), |rows| format!("\nlimit {rows}"));
        sql += &format!("-- case: q{number:02}\n{}{limit};\n\n", query.trim().trim_end_matches(';'));
    }
    results::write(&options.out.join("tpch.sql"), &sql)?;
    Ok(sql)
}

/// Generated on first use, and kept beside the results.
pub fn database(options: &Options) -> Result<PathBuf> {
    let file = options.out.join(format!("tpch-{}.duckdb", options.scale));
    if !file.exists() {
        eprintln!("Generating {}", file.display());
        fs::create_dir_all(&options.out)?;
        let scratch = TempDir::new_in(&options.out)?;
        let unfinished = path::absolute(scratch.path().join("tpch.duckdb"))?;
        let shell = options.binaries.start(options.candidate, &[&unfinished.to_string_lossy()])?;
        let mut loader = Loader { shell, rows: scratch.path().join("rows.csv") };
        loader.load_all(options.scale)?;
        loader.shell.run("CHECKPOINT")?;
        drop(loader);
        fs::rename(unfinished, &file)?;
    }
    Ok(file)
}

struct Loader {
    shell: Shell,
    rows: PathBuf,
}

impl Loader {
    fn load_all(&mut self, scale: f64) -> Result<()> {
        self.shell.run(include_str!("../../suites/tpch_schema.sql"))?;
        self.load("region", generators::RegionGenerator::new(scale, 1, 1).iter().map(csv::RegionCsv::new))?;
        self.load("nation", generators::NationGenerator::new(scale, 1, 1).iter().map(csv::NationCsv::new))?;
        self.load("part", generators::PartGenerator::new(scale, 1, 1).iter().map(csv::PartCsv::new))?;
        self.load("supplier", generators::SupplierGenerator::new(scale, 1, 1).iter().map(csv::SupplierCsv::new))?;
        self.load("partsupp", generators::PartSuppGenerator::new(scale, 1, 1).iter().map(csv::PartSuppCsv::new))?;
        self.load("customer", generators::CustomerGenerator::new(scale, 1, 1).iter().map(csv::CustomerCsv::new))?;
        self.load("orders", generators::OrderGenerator::new(scale, 1, 1).iter().map(csv::OrderCsv::new))?;
        self.load("lineitem", generators::LineItemGenerator::new(scale, 1, 1).iter().map(csv::LineItemCsv::new))
    }

    fn load(&mut self, table: &str, rows: impl Iterator<Item = impl Display>) -> Result<()> {
        let mut file = BufWriter::new(File::create(&self.rows)?);
        for row in rows {
            writeln!(file, "{row}")?;
        }
        file.flush()?;
        self.shell.run(&format!("COPY {table} FROM {} (AUTO_DETECT false)", path_literal(&self.rows)?))?;
        Ok(())
    }
}
