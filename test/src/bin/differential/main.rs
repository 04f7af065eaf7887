//! The differential query generator: seeded random tables and queries, with our operators against without.
//!
//! A *round* is one set of tables and a number of queries on them, all drawn from the round's seed.

mod aggjoin;
mod aggregates;
mod asof;
mod expressions;
mod join_tree;
mod random;
mod session;
mod tables;
mod types;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use merganser_driver::{Execution, Order};

use random::Random;
use session::{Session, Verdict};
use tables::{NEW_DATABASE, Table};

const QUERIES_PER_ROUND: u64 = 25;
/// A run in which fewer of the queries were answered by the operator, and compared, proves too little.
const MIN_OPERATOR_PERCENT: u64 = 50;

#[derive(Parser)]
#[command(about = "Compares random queries with our operators on and off")]
struct Options {
    /// The shell under test
    #[arg(long, default_value = "build/release/duckdb")]
    shell: PathBuf,
    /// SQL to run first, such as a LOAD
    #[arg(long, value_name = "SQL")]
    before: Vec<String>,
    /// Test only this operator
    #[arg(long)]
    only: Option<Operator>,
    /// Queries for each operator
    #[arg(long, default_value_t = 1500)]
    queries: u64,
    /// The seed of the first round; each further round takes the next
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Use tables of several row groups, on which hash tables are partitioned, and spill under a memory limit
    #[arg(long)]
    large: bool,
    /// Shells to run at once
    #[arg(long, default_value_t = 2)]
    jobs: usize,
    /// Stop an operator's run after this many findings
    #[arg(long, default_value_t = 5)]
    max_findings: u64,
    /// Print the queries whose reference fails, and those that do not use the operator
    #[arg(long)]
    verbose: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Operator {
    Aggjoin,
    Asof,
}

/// A query and its reference, each with the settings that it runs under.
struct Case {
    settings: String,
    sql: String,
    reference_settings: String,
    reference: String,
    order: Order,
    /// Whether the query evaluates the same expressions on the same rows as its reference, and must fail if that does.
    fails_alike: bool,
    /// Whether the answer is defined only if the operator gives it.
    needs_operator: bool,
}

impl Case {
    fn reference_script(&self) -> String {
        format!("{} {}\n{};", Execution::SERIAL.statements(), self.reference_settings, self.reference)
    }
}

trait Query: Clone {
    const OPERATOR: &str;
    const TABLES: usize;

    fn tables(random: &mut Random, rows: &[usize]) -> Vec<Table>;
    /// None asks for another try.
    fn generate(random: &mut Random, tables: &[Table]) -> Option<Self>;
    fn case(&self) -> Case;
    /// Variants that are one step simpler. They need not be valid.
    fn simpler(&self) -> Vec<Self>;
}

/// Copies of `query` that each lack one item of a list.
fn without_each<Q: Clone, T>(query: &Q, list: impl Fn(&mut Q) -> &mut Vec<T>) -> Vec<Q> {
    let without = |i| {
        let mut variant = query.clone();
        list(&mut variant).remove(i);
        variant
    };
    (0..list(&mut query.clone()).len()).map(without).collect()
}

#[derive(Default)]
struct Tally {
    rounds: AtomicU64,
    queries: AtomicU64,
    used_operator: AtomicU64,
    unanswered: AtomicU64,
    findings: AtomicU64,
}

struct Finding<Q> {
    tables: Vec<Table>,
    query: Q,
    execution: Execution,
    fault: String,
}

impl<Q: Query> Finding<Q> {
    /// Takes simpler variants for as long as one still fails.
    fn shrink(mut self, session: &mut Session) -> Result<Self> {
        'simpler: loop {
            let Self { tables, query, execution, .. } = &self;
            let case = query.case();
            let named = tables::named_in(tables, &(case.sql + " " + &case.reference));
            let columns = |tables: &[Table]| tables.iter().map(|table| table.columns.len()).sum::<usize>();
            let mut variants = Vec::new();
            if execution.threads > 1 {
                variants.push((tables.clone(), query.clone(), Execution { threads: 1, ..*execution }));
            }
            if execution.external {
                variants.push((tables.clone(), query.clone(), Execution { external: false, ..*execution }));
            }
            variants.extend(query.simpler().into_iter().map(|query| (tables.clone(), query, *execution)));
            let fewer_columns = (columns(&named) < columns(tables)).then_some(named);
            let simpler_tables = fewer_columns.into_iter().chain(tables::simpler(tables));
            variants.extend(simpler_tables.map(|tables| (tables, query.clone(), *execution)));
            for (tables, query, execution) in variants {
                if let Verdict::Finding(fault) = session.check(&tables, &query.case(), Q::OPERATOR, execution)? {
                    self = Self { tables, query, execution, fault };
                    continue 'simpler;
                }
            }
            return Ok(self);
        }
    }

    fn script(&self, seed: u64, before: &[String]) -> String {
        let case = self.query.case();
        let fault: Vec<&str> = self.fault.lines().take(4).collect();
        format!(
            "-- {} finding, seed {seed}: {}\n{}{NEW_DATABASE}{}-- The reference:\n{}\n-- Ours:\n{} {}\n{};\n",
            Q::OPERATOR,
            fault.join("\n-- "),
            before.iter().map(|sql| format!("{sql};\n")).collect::<String>(),
            self.tables.iter().map(Table::statements).collect::<String>(),
            case.reference_script(),
            self.execution.statements(),
            case.settings,
            case.sql
        )
    }
}

fn run_round<Q: Query>(seed: u64, session: &mut Session, options: &Options, tally: &Tally) -> Result<()> {
    let random = &mut Random::new(seed);
    let rows = tables::row_counts(random, Q::TABLES, options.large);
    let tables = Q::tables(random, &rows);
    // Bounded, for on some tables every join is too large.
    let attempts = (0..100 * QUERIES_PER_ROUND).filter_map(|_| Q::generate(random, &tables));
    for query in attempts.take(QUERIES_PER_ROUND as usize).collect::<Vec<Q>>() {
        let execution = Execution { threads: random.pick(&[1, 4]), external: random.percent(15) };
        let case = query.case();
        tally.queries.fetch_add(1, Relaxed);
        match session.check(&tables, &case, Q::OPERATOR, execution)? {
            Verdict::Same { used_operator: true } => drop(tally.used_operator.fetch_add(1, Relaxed)),
            Verdict::Same { .. } if options.verbose => println!("-- native, seed {seed}\n{};", case.sql),
            Verdict::Same { .. } => {}
            Verdict::Unanswered(error) => {
                tally.unanswered.fetch_add(1, Relaxed);
                if options.verbose {
                    println!("-- unanswered, seed {seed}: {}\n{};", error.lines().next().unwrap_or(""), case.reference);
                }
            }
            Verdict::Finding(fault) => {
                tally.findings.fetch_add(1, Relaxed);
                println!(
                    "{}",
                    Finding { tables, query, execution, fault }.shrink(session)?.script(seed, &options.before)
                );
                // The round's other queries would mostly find the same.
                break;
            }
        }
    }
    Ok(())
}

/// Whether the operator passes.
fn run<Q: Query>(options: &Options) -> Result<bool> {
    let (start, tally) = (Instant::now(), Tally::default());
    let work = || {
        let mut session = Session::new(options);
        while tally.queries.load(Relaxed) < options.queries && tally.findings.load(Relaxed) < options.max_findings {
            let round = tally.rounds.fetch_add(1, Relaxed);
            run_round::<Q>(options.seed + round, &mut session, options, &tally)?;
            if round % 200 == 199 {
                eprintln!("{}: {} queries so far", Q::OPERATOR, tally.queries.load(Relaxed));
            }
        }
        Ok(())
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..options.jobs).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| -> Result<()> { worker.join().expect("a worker panicked") })
    })?;

    let [queries, used, unanswered, findings] =
        [tally.queries, tally.used_operator, tally.unanswered, tally.findings].map(AtomicU64::into_inner);
    let percent = 100 * used / queries.max(1);
    println!(
        "{}: {queries} queries in {:.0?}, {percent}% through the operator, {unanswered} whose reference fails, {findings} findings",
        Q::OPERATOR,
        start.elapsed()
    );
    if percent < MIN_OPERATOR_PERCENT {
        println!("{}: at least {MIN_OPERATOR_PERCENT}% must use the operator; --verbose shows the others", Q::OPERATOR);
    }
    Ok(findings == 0 && percent >= MIN_OPERATOR_PERCENT)
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let aggjoin = options.only == Some(Operator::Asof) || run::<aggjoin::AggJoinQuery>(&options)?;
    let asof = options.only == Some(Operator::Aggjoin) || run::<asof::AsOfQuery>(&options)?;
    Ok(if aggjoin && asof { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
