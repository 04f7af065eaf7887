//! A query on which the candidate is wrong: how it is shrunk, and the script that shows it.

use anyhow::Result;
use merganser_driver::Execution;

use crate::judge::{Trial, Verdict};
use crate::query::Query;
use crate::session::Session;
use crate::storage::new_database;
use crate::tables::{self, Table};

pub struct Finding<Q> {
    pub tables: Vec<Table>,
    pub query: Q,
    pub execution: Execution,
    pub fault: String,
}

impl<Q: Query> Finding<Q> {
    /// Takes simpler variants for as long as one still fails.
    pub fn shrink(mut self, session: &mut Session) -> Result<Self> {
        'simpler: loop {
            for (tables, query, execution) in self.variants() {
                let trial = Trial { tables: &tables, case: &query.case(), operator: Q::OPERATOR, execution };
                if let Verdict::Finding(fault) = trial.judge(session)? {
                    self = Self { tables, query, execution, fault };
                    continue 'simpler;
                }
            }
            return Ok(self);
        }
    }

    fn variants(&self) -> Vec<(Vec<Table>, Q, Execution)> {
        let Self { tables, query, execution, .. } = self;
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
        variants
    }

    /// A script for the candidate, which runs the reference with our operators off. `title` heads it.
    pub fn script(&self, title: &str, before: &[String]) -> String {
        let case = self.query.case();
        let fault: Vec<&str> = self.fault.lines().take(4).collect();
        let before: String = before.iter().map(|sql| format!("{sql};\n")).collect();
        let tables: String = self.tables.iter().map(|table| table.write_files() + &table.create()).collect();
        [
            format!("-- {title}: {}", fault.join("\n-- ")),
            format!("{before}{}\n{}{tables}-- The reference:", Execution::SERIAL.statements(), new_database()),
            format!("SET disabled_optimizers = 'extension'; {}\n{};", case.official_settings, case.reference),
            format!("-- Ours:\nRESET disabled_optimizers; {} {}", self.execution.statements(), case.settings),
            format!("{};\n", case.sql),
        ]
        .join("\n")
    }
}
