//! Runs one case on a shell and judges it.

use anyhow::{Context, Result};
use merganser_driver::{Error, Execution, Order, Shell};

use crate::tables::{NEW_DATABASE, Table};
use crate::{Case, Options};

pub enum Verdict {
    Same {
        used_operator: bool,
    },
    /// The reference gives no rows to compare with, but this error.
    Unanswered(String),
    Finding(String),
}

pub struct Session<'a> {
    options: &'a Options,
    /// The shell, and the statements that made its tables.
    loaded: Option<(Shell, String)>,
}

impl<'a> Session<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, loaded: None }
    }

    pub fn check(&mut self, tables: &[Table], case: &Case, operator: &str, execution: Execution) -> Result<Verdict> {
        let shell = self.load(tables.iter().map(Table::statements).collect())?;
        let verdict =
            judge(shell, case, operator, execution).unwrap_or_else(|error| Verdict::Finding(error.to_string()));
        // After a crash or an internal error the database is of no further use.
        if !matches!(verdict, Verdict::Same { .. }) && shell.run("SELECT 1").is_err() {
            self.loaded = None;
        }
        Ok(verdict)
    }

    fn load(&mut self, setup: String) -> Result<&mut Shell> {
        let (shell, loaded) = match &mut self.loaded {
            Some(loaded) => loaded,
            none => none.insert((Shell::start(&self.options.shell, &self.options.before)?, String::new())),
        };
        if *loaded != setup {
            shell.run(&format!("{NEW_DATABASE}{}{setup}", Execution::SERIAL.statements())).context(setup.clone())?;
            *loaded = setup;
        }
        Ok(shell)
    }
}

fn is_overflow(error: &str) -> bool {
    error.starts_with("Out of Range Error") || error.starts_with("Conversion Error")
}

fn judge(shell: &mut Shell, case: &Case, operator: &str, execution: Execution) -> Result<Verdict, Error> {
    let want = match shell.rows(&case.reference_script()) {
        Ok(rows) => rows,
        Err(Error::Sql(error)) if case.fails_alike && is_overflow(&error) => {
            shell.run(&(execution.statements() + &case.settings))?;
            return match shell.rows(&case.sql) {
                Ok(_) => Ok(Verdict::Finding(format!("rows, not {error}"))),
                Err(Error::Sql(ours)) if is_overflow(&ours) => Ok(Verdict::Unanswered(error)),
                Err(other) => Err(other),
            };
        }
        Err(error) => return Ok(Verdict::Unanswered(error.to_string())),
    };
    shell.run(&(execution.statements() + &case.settings))?;
    let used_operator = shell.uses(operator, &case.sql)?;
    if case.needs_operator && !used_operator {
        return Ok(Verdict::Same { used_operator });
    }
    let got = shell.rows(&case.sql)?;
    let order = if execution.external { Order::Any } else { case.order };
    Ok(match shell.difference(&case.sql, &want, &got, order)? {
        Some(difference) => Verdict::Finding(difference),
        None => Verdict::Same { used_operator },
    })
}
