//! What came of an operator's queries, and whether that is a pass.

use std::time::Duration;

use crate::judge::Verdict;

/// A run proves too little if a smaller share of its queries is compared.
const LEAST_COMPARED: u64 = 50;

#[derive(Default)]
pub struct Tally {
    pub rounds: u64,
    pub queries: u64,
    pub findings: u64,
    same_rows: u64,
    both_fail: u64,
    undefined: u64,
    refused: u64,
    official_faults: u64,
    /// The plans that were looked at, of queries that agree.
    plans: u64,
    plans_with_operator: u64,
}

impl Tally {
    pub fn count(&mut self, verdict: &Verdict) {
        self.queries += 1;
        *match verdict {
            Verdict::SameRows => &mut self.same_rows,
            Verdict::BothFail => &mut self.both_fail,
            Verdict::Undefined(_) => &mut self.undefined,
            Verdict::Refused(_) => &mut self.refused,
            Verdict::OfficialFault(_) => &mut self.official_faults,
            Verdict::Finding(_) | Verdict::Hang(_) => &mut self.findings,
        } += 1;
    }

    pub fn count_plan(&mut self, has_operator: bool) {
        self.plans += 1;
        self.plans_with_operator += u64::from(has_operator);
    }

    /// Prints the counts, and says whether the operator passes.
    pub fn report(&self, operator: &str, elapsed: Duration, least_used: u64) -> bool {
        let Self { queries, same_rows, both_fail, undefined, refused, official_faults, findings, plans, .. } = self;
        let compared = 100 * same_rows / queries.max(&1);
        let used = 100 * self.plans_with_operator / plans.max(&1);
        println!(
            "{operator}: {queries} queries in {elapsed:.0?}: {same_rows} give the same rows, {both_fail} fail on both sides, \
             {undefined} have no one answer, {refused} are refused, {official_faults} meet a fault of official DuckDB, \
             {findings} findings; {used}% of {plans} plans have the operator"
        );
        let proves_enough = compared >= LEAST_COMPARED && used >= least_used;
        if !proves_enough {
            println!(
                "{operator}: {LEAST_COMPARED}% must give rows, and {least_used}% use the operator; --verbose shows the others"
            );
        }
        proves_enough && *findings == 0
    }
}
