//! A *round* is one set of tables and a number of queries on them, all drawn from the round's seed.

use std::sync::Mutex;

use anyhow::Result;
use merganser_driver::Execution;

use crate::Options;
use crate::finding::Finding;
use crate::judge::{Trial, Verdict, first_line};
use crate::query::Query;
use crate::random::Random;
use crate::session::Session;
use crate::storage::Storage;
use crate::tables::{Sizes, Table};
use crate::tally::Tally;

/// Enough that making the tables is a small part of a round's time.
const QUERIES: usize = 50;
/// One round in this many is lopsided.
const LOPSIDED_EVERY: u64 = 10;
/// A round on tables with more rows than this is short, since each of its queries takes as long as ten others.
const SLOW_ROWS: usize = 20_000;
const SLOW_QUERIES: usize = 15;

pub struct Round<Q> {
    seed: u64,
    tables: Vec<Table>,
    queries: Vec<(Q, Execution)>,
}

impl<Q: Query> Round<Q> {
    pub fn draw(seed: u64, options: &Options) -> Self {
        let random = &mut Random::new(seed);
        let sizes = match seed % LOPSIDED_EVERY {
            _ if options.large => Sizes::Large,
            1 => Sizes::Lopsided(Q::TALL_ROWS),
            _ => Sizes::Small,
        };
        let rows = sizes.row_counts(random, Q::TABLES);
        let mut tables = Q::tables(random, &rows);
        for table in tables.iter_mut().filter(|table| options.no_files && table.storage.needs_files()) {
            table.storage = Storage::Table;
        }
        let count = if rows.iter().any(|&rows| rows > SLOW_ROWS) { SLOW_QUERIES } else { QUERIES };
        // The attempts are bounded, for on some tables every join is too large.
        let is_wanted = |query: &Q| !(options.no_asof_predicates && query.needs_duckdb_2());
        let queries: Vec<Q> =
            (0..100 * count).filter_map(|_| Q::generate(random, &tables)).filter(is_wanted).take(count).collect();
        let mut execution = || Execution { threads: random.pick(&[1, options.threads]), external: random.percent(15) };
        let mut queries: Vec<_> = queries.into_iter().map(|query| (query, execution())).collect();
        queries.sort_by_key(|(_, execution)| (execution.threads, execution.external));
        Self { seed, tables, queries }
    }

    pub fn run(self, session: &mut Session, options: &Options, tally: &Mutex<Tally>) -> Result<()> {
        let Self { seed, tables, queries } = self;
        let tally = || tally.lock().expect("a panic ends the run");
        for (number, (query, execution)) in (seed..).zip(queries) {
            let case = query.case();
            let trial = Trial { tables: &tables, case: &case, operator: Q::OPERATOR, execution };
            let verdict = trial.judge(session)?;
            tally().count(&verdict);
            let note = |what: &str, why: &str| {
                if options.verbose {
                    println!("-- {what}, seed {seed}: {}\n{};", first_line(why), case.sql);
                }
            };
            let finding = |fault| Finding { tables: tables.clone(), query: query.clone(), execution, fault };
            let print = |what: &str, finding: Finding<Q>| {
                let title = format!("{} {what}, seed {seed}, after {} queries", Q::OPERATOR, tally().queries);
                println!("{}", finding.script(&title, &options.candidate.before));
            };
            let is_finding = matches!(verdict, Verdict::Finding(_) | Verdict::Hang(_));
            match verdict {
                Verdict::SameRows if number % options.plans_every == 0 => {
                    let has_operator = trial.uses_operator(session)?;
                    tally().count_plan(has_operator);
                    if !has_operator {
                        note("native", "");
                    }
                }
                Verdict::SameRows | Verdict::BothFail => {}
                Verdict::Undefined(why) => note("no one answer", &why),
                Verdict::Refused(why) => note("refused", &why),
                Verdict::OfficialFault(fault) if options.verbose => print("official fault", finding(fault)),
                Verdict::OfficialFault(_) => {}
                Verdict::Hang(fault) => print("finding", finding(fault)),
                Verdict::Finding(fault) => print("finding", finding(fault).shrink(session)?),
            }
            // The round's other queries would mostly find the same.
            if is_finding {
                break;
            }
        }
        Ok(())
    }
}
