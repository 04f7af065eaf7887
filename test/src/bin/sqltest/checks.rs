//! Checks that a record asks for in comment lines, such as `-- uses: AGGJOIN`.

use anyhow::{Result, bail, ensure};
use merganser_driver::{Error, Execution, Order, Row, Shell};

/// A query's rows, or the kind of its error. Which row fails first is free, so messages are not compared.
type Outcome = Result<Vec<Row>, String>;

#[derive(Default)]
pub struct Checks<'a> {
    uses: Vec<&'a str>,
    lacks: Vec<&'a str>,
    /// Settings, as `name = value`, under which the query must give the same answer.
    baseline: Vec<&'a str>,
    oracle: Vec<&'a str>,
    stable: Option<Order>,
}

impl<'a> Checks<'a> {
    pub fn parse(sql: &'a str) -> Result<Self> {
        let mut checks = Self::default();
        for line in sql.lines().map_while(|line| line.strip_prefix("--")) {
            let (name, value) = line.split_once(':').unwrap_or((line, ""));
            match (name.trim(), value.trim()) {
                ("uses", operator) => checks.uses.push(operator),
                ("lacks", operator) => checks.lacks.push(operator),
                ("same", setting) => checks.baseline.push(setting),
                ("oracle", sql) => checks.oracle.push(sql),
                ("stable", "") => checks.stable = Some(Order::Any),
                ("ordered", "") => checks.stable = Some(Order::Same),
                ("compare", operator @ ("AGGJOIN" | "DIRECT_GROUP_BY")) => {
                    checks.uses.push(operator);
                    checks.baseline.push("aggjoin_mode = 'off'");
                }
                ("compare", operator @ "RANGE_STREAM") => {
                    checks.uses.push(operator);
                    checks.baseline.push("range_stream_mode = 'off'");
                }
                ("compare", operator @ "ASOF_STREAM") => {
                    checks.uses.push(operator);
                    checks.baseline.push("asof_stream = false");
                }
                _ => bail!("unknown check `--{line}`: see docs/testing.md, and start a comment with #"),
            }
        }
        Ok(checks)
    }

    pub fn run(&self, shell: &mut Shell, query: &str) -> Result<()> {
        if !self.uses.is_empty() || !self.lacks.is_empty() {
            self.check_plan(shell, query)?;
        }
        if self.stable.is_some() || !self.baseline.is_empty() || !self.oracle.is_empty() {
            self.check_answers(shell, query)?;
        }
        Ok(())
    }

    fn check_plan(&self, shell: &mut Shell, query: &str) -> Result<()> {
        let plan = shell.operators(query)?;
        ensure!(!plan.is_empty(), "EXPLAIN shows no operator");
        let has = |operator: &str| plan.iter().any(|name| name == operator);
        for operator in &self.uses {
            ensure!(has(operator), "the plan lacks {operator}: {}", plan.join(", "));
        }
        for operator in &self.lacks {
            ensure!(!has(operator), "the plan uses {operator}: {}", plan.join(", "));
        }
        Ok(())
    }

    fn check_answers(&self, shell: &mut Shell, query: &str) -> Result<()> {
        let as_written = outcome(shell, query)?;
        let original = current_settings(shell, &["threads", "debug_force_external"])?;
        let compare = |shell: &mut Shell, how: &str, other: &Outcome, order| -> Result<()> {
            let difference = match (other, &as_written) {
                (Ok(want), Ok(got)) => shell.difference(query, want, got, order)?,
                (Err(want), Err(got)) => (want != got).then(|| format!("{got}, not {want}")),
                (Err(want), Ok(_)) => Some(format!("rows, not {want}")),
                (Ok(_), Err(got)) => Some(format!("{got}, not rows")),
            };
            match difference {
                Some(difference) => bail!("against {how}, the query as written gives {difference}"),
                None => Ok(()),
            }
        };

        for execution in [Execution::EXTERNAL, Execution::PARALLEL, Execution::SERIAL] {
            shell.run(&execution.statements())?;
            let order = self.stable.filter(|_| !execution.external).unwrap_or(Order::Any);
            let again = outcome(shell, query)?;
            compare(shell, &format!("itself after `{}`", execution.statements()), &again, order)?;
        }
        // Both references run on one thread, where stock is deterministic.
        if !self.oracle.is_empty() {
            let oracle = outcome(shell, &self.oracle.join("\n"))?;
            compare(shell, "the oracle", &oracle, self.stable.unwrap_or(Order::Any))?;
        }
        if !self.baseline.is_empty() {
            let names: Vec<&str> = self.baseline.iter().filter_map(|setting| setting.split('=').next()).collect();
            let original = current_settings(shell, &names)?;
            let settings: String = self.baseline.iter().map(|setting| format!("SET {setting};")).collect();
            shell.run(&settings)?;
            let baseline = outcome(shell, query)?;
            compare(shell, &format!("`{settings}`"), &baseline, Order::Any)?;
            shell.run(&original)?;
        }
        shell.run(&original)?;
        Ok(())
    }
}

fn outcome(shell: &mut Shell, query: &str) -> Result<Outcome> {
    match shell.rows(query) {
        Ok(rows) => Ok(Ok(rows)),
        Err(Error::Sql(message)) => Ok(Err(message.split(':').next().unwrap_or_default().to_owned())),
        Err(error) => Err(error.into()),
    }
}

/// Statements that bring the named settings back to their present values.
fn current_settings(shell: &mut Shell, names: &[&str]) -> Result<String> {
    let mut statements = String::new();
    for name in names.iter().map(|name| name.trim()) {
        let rows = shell.rows(&format!("SELECT current_setting('{name}')"))?;
        statements += &format!("SET {name} = '{}';", rows[0][0]);
    }
    Ok(statements)
}
