//! The differential query generator: seeded random tables and queries, on a candidate and on official DuckDB.

mod aggjoin;
mod aggregates;
mod asof;
mod cycles;
mod expressions;
mod fallible;
mod finding;
mod inequalities;
mod join_tree;
mod judge;
mod latest;
mod leaves;
mod query;
mod random;
mod range_join;
mod round;
mod session;
mod storage;
mod tables;
mod tally;
mod types;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use anyhow::Result;
use clap::{Parser, ValueEnum, value_parser};
use merganser_driver::Host;
use merganser_test::OFFICIAL_SHELL;
use merganser_test::candidate::Candidate;

use query::Query;
use round::Round;
use session::Session;
use tally::Tally;

const ROUNDS_BETWEEN_REPORTS: u64 = 200;

#[derive(Parser)]
#[command(about = "Compares the answers to random queries with those of official DuckDB")]
struct Options {
    #[command(flatten)]
    candidate: Candidate,
    /// The official shell. With --host, the oracle is that host without --before
    #[arg(long, default_value = OFFICIAL_SHELL, conflicts_with = "host")]
    oracle: PathBuf,
    /// Test only these operators
    #[arg(long, value_delimiter = ',')]
    only: Vec<Operator>,
    /// Queries for each operator
    #[arg(long, default_value_t = 500)]
    queries: u64,
    /// The seed of the first round; each further round takes the next
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Use tables of several row groups, on which hash tables are partitioned, and spill under a memory limit
    #[arg(long)]
    large: bool,
    /// Keep all tables in memory, for a host that cannot write files
    #[arg(long)]
    no_files: bool,
    /// For DuckDB 1.4 and 1.5: give no ASOF join an extra predicate, on which they often crash, and never take their
    /// ASOF join as the reference, since it mistreats NULLs
    #[arg(long)]
    no_asof_predicates: bool,
    /// The candidate runs half of the queries on one thread, and half on this many
    #[arg(long, default_value_t = 4)]
    threads: usize,
    /// Look for the operator in the plan of one query in this many
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u64).range(1..))]
    plans_every: u64,
    /// Fail unless this share of those plans has the operator. DuckDB 1.4 and 1.5 keep more queries native
    #[arg(long, value_name = "PERCENT", default_value_t = 50)]
    least_used: u64,
    /// Rounds to run at once
    #[arg(long, default_value_t = 2)]
    jobs: usize,
    /// Stop an operator's run after this many findings
    #[arg(long, default_value_t = 5)]
    max_findings: u64,
    /// Print the queries that are not compared, and those that do not use the operator
    #[arg(long)]
    verbose: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Operator {
    Aggjoin,
    Asof,
    Cycles,
    Range,
    /// RANGE_STREAM, for each row's latest or nearest partners
    Latest,
}

impl Options {
    fn oracle(&self) -> Host {
        match self.candidate.host() {
            Host::Shell(_) => Host::Shell(self.oracle.clone()),
            adapter @ Host::Adapter(..) => adapter,
        }
    }

    /// Whether the candidate is another program than the oracle, and so our own build.
    fn is_patched(&self) -> bool {
        matches!(self.candidate.host(), Host::Shell(shell) if fs::canonicalize(&shell).ok() != fs::canonicalize(&self.oracle).ok())
    }
}

/// Whether the operator passes.
fn run<Q: Query>(options: &Options) -> Result<bool> {
    let (start, tally) = (Instant::now(), Mutex::new(Tally::default()));
    let next_seed = || {
        let mut tally = tally.lock().expect("a panic ends the run");
        tally.rounds += 1;
        if tally.rounds % ROUNDS_BETWEEN_REPORTS == 0 {
            eprintln!("{}: {} queries so far", Q::OPERATOR, tally.queries);
        }
        (tally.queries < options.queries && tally.findings < options.max_findings)
            .then(|| options.seed + tally.rounds - 1)
    };
    let work = || {
        let mut session = Session::new(options)?;
        while let Some(seed) = next_seed() {
            Round::<Q>::draw(seed, options).run(&mut session, options, &tally)?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..options.jobs).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| -> Result<()> { worker.join().expect("a worker panicked") })
    })?;
    Ok(tally.into_inner().expect("a panic ends the run").report(Q::OPERATOR, start.elapsed(), options.least_used))
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let mut passes = true;
    for operator in if options.only.is_empty() { Operator::value_variants() } else { &options.only } {
        passes &= match operator {
            Operator::Aggjoin => run::<aggjoin::AggJoinQuery>(&options),
            Operator::Asof => run::<asof::AsOfQuery>(&options),
            Operator::Cycles => run::<cycles::CycleQuery>(&options),
            Operator::Range => run::<range_join::RangeQuery>(&options),
            Operator::Latest => run::<latest::LatestQuery>(&options),
        }?;
    }
    Ok(if passes { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
