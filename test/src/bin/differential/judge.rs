//! Runs one case on both sides, and decides whose fault a difference is.

use anyhow::Result;
use merganser_driver::{Error, Execution, Order};

use crate::query::Case;
use crate::session::{LoadError, Outcome, Session};
use crate::tables::Table;

/// What the oracle is tried without. With no optimizer at all, a join of many tables may never end.
const OPTIMIZER_SWITCHES: [(&str, &str, &str); 3] = [
    ("IEJoin", "SET nested_loop_join_threshold = 1_000_000_000", "RESET nested_loop_join_threshold"),
    ("shared subplans", "SET disabled_optimizers = 'common_subplan'", "RESET disabled_optimizers"),
    ("its optimizer", "PRAGMA disable_optimizer", "PRAGMA enable_optimizer"),
];

pub enum Verdict {
    SameRows,
    /// A value fails the query on both sides.
    BothFail,
    /// The case has no one right answer here, for this reason.
    Undefined(String),
    /// This version of DuckDB does not know the SQL of the query, or of its tables.
    Refused(String),
    /// Official DuckDB crashes, hangs, or contradicts itself.
    OfficialFault(String),
    Finding(String),
    /// A finding that would take too long to shrink.
    Hang(String),
}

pub struct Trial<'a> {
    pub tables: &'a [Table],
    pub case: &'a Case,
    pub operator: &'a str,
    pub execution: Execution,
}

impl Trial<'_> {
    pub fn judge(&self, session: &mut Session) -> Result<Verdict> {
        let case = self.case;
        if case.needs_patches && !session.patched {
            return Ok(Verdict::Undefined("only the patches mend this join".into()));
        }
        match session.load(self.tables)? {
            Some(LoadError::Oracle(error)) => return Ok(Verdict::Refused(format!("its tables: {error}"))),
            Some(LoadError::Candidate(error)) => return Ok(Verdict::Finding(format!("making the tables: {error}"))),
            None => {}
        }
        session.oracle.configure(Execution::SERIAL, case.official_settings)?;
        let want = match session.oracle.attempt(&case.reference)? {
            Outcome::Refused(error) => return Ok(Verdict::Refused(error)),
            Outcome::Broke(error) => return Ok(Verdict::OfficialFault(error.to_string())),
            Outcome::Failed(error) if !case.fails_alike => return Ok(Verdict::Undefined(error)),
            want => want,
        };
        session.candidate.configure(self.execution, &case.settings)?;
        let got = session.candidate.run(&case.sql)?;
        match (self.difference(session, &want, &got)?, &got) {
            (None, Outcome::Rows(_)) => Ok(Verdict::SameRows),
            (None, _) => Ok(Verdict::BothFail),
            (Some(difference), Outcome::Broke(Error::Timeout(_))) => Ok(Verdict::Hang(difference)),
            (Some(difference), _) => self.blame(session, &got, difference),
        }
    }

    /// Whether the candidate's plan has the operator. It is false if there is no plan.
    pub fn uses_operator(&self, session: &mut Session) -> Result<bool> {
        match session.candidate.shell()?.uses(self.operator, &self.case.sql) {
            Ok(uses) => Ok(uses),
            Err(_) => {
                // This starts the candidate again if the plan broke it.
                session.candidate.run("SELECT 1")?;
                Ok(false)
            }
        }
    }

    fn difference(&self, session: &mut Session, want: &Outcome, got: &Outcome) -> Result<Option<String>> {
        let shown = |outcome: &Outcome| outcome.error().unwrap_or("rows".into());
        Ok(match (want, got) {
            (Outcome::Rows(want), Outcome::Rows(got)) => {
                let order = if self.execution.external { Order::Any } else { self.case.order };
                session.oracle.shell()?.difference(&self.case.reference, want, got, order)?
            }
            // A query may have several bad values, and it is free which is met first.
            (Outcome::Failed(_), Outcome::Failed(_)) => None,
            _ if first_line(&shown(want)) == first_line(&shown(got)) => None,
            _ => Some(format!("{}, not {}", first_line(&shown(got)), first_line(&shown(want)))),
        })
    }

    /// A difference is ours, unless official DuckDB gives the candidate's very outcome when it is asked another way.
    fn blame(&self, session: &mut Session, got: &Outcome, difference: String) -> Result<Verdict> {
        let case = self.case;
        let has_rows = matches!(got, Outcome::Rows(_));
        let native = !self.uses_operator(session)?;
        if has_rows && native && case.needs_operator {
            return Ok(Verdict::Undefined("DuckDB's own operator may break ties in any way".into()));
        }
        // Where the reference is another query, it is so because official DuckDB's answer to this one cannot be trusted.
        if case.sql == case.reference || native && !case.needs_patches {
            session.oracle.configure(self.execution, case.official_settings)?;
            let as_run = session.oracle.attempt(&case.sql)?;
            if self.difference(session, &as_run, got)?.is_none() {
                return Ok(match got {
                    Outcome::Refused(error) => Verdict::Refused(error.clone()),
                    _ => Verdict::OfficialFault(format!("run as the candidate was, it too gives {difference}")),
                });
            }
        }
        for (what, off, on) in OPTIMIZER_SWITCHES.iter().filter(|_| has_rows) {
            session.oracle.configure(Execution::SERIAL, case.official_settings)?;
            session.oracle.run(off)?;
            let unoptimized = session.oracle.attempt(&case.reference)?;
            session.oracle.run(on)?;
            if self.difference(session, &unoptimized, got)?.is_none() {
                return Ok(Verdict::OfficialFault(format!("without {what}, it too gives {difference}")));
            }
        }
        Ok(Verdict::Finding(difference))
    }
}

pub fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}
