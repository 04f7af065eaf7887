//! The verdict on the adjacent-probe patch, and on ASOF_STREAM by the same rule.

use serde::{Deserialize, Serialize};

use crate::builds::Build;
use crate::results::CaseResult;
use crate::statistics::{self, Comparison};

const GAIN_ON_BOTH: f64 = 1.05;
const GAIN_ON_ONE: f64 = 1.10;

/// Speed-ups over our own build's sorting join without the patch.
#[derive(Serialize, Deserialize)]
pub struct Gate {
    pub subject: String,
    pub mixed: Comparison,
    pub bursty: Comparison,
    pub passed: bool,
}

/// None, unless both cases ran on the builds that the rule compares.
pub fn verdicts(cases: &[CaseResult]) -> Vec<Gate> {
    let seconds = |case: &str, build: Build| {
        let measured = cases.iter().find(|found| found.name == case)?.outcome.as_ref().ok()?;
        let name = build.to_string();
        let timing =
            if measured.candidate == name { &measured.timing } else { measured.baseline(&name)?.finished()?.0 };
        Some(&timing.seconds)
    };
    let gate = |(subject, build): (&str, Build)| {
        let gain = |case| Some(statistics::compare(seconds(case, Build::PLAIN_SORT)?, seconds(case, build)?));
        let (mixed, bursty) = (gain("mixed")?, gain("bursty")?);
        Some(Gate { subject: subject.to_owned(), passed: passes(mixed.ratio, bursty.ratio), mixed, bursty })
    };
    [("the patch alone", Build::PATCHED_SORT), ("ASOF_STREAM", Build::MERGANSER)].into_iter().filter_map(gate).collect()
}

fn passes(mixed: f64, bursty: f64) -> bool {
    let (worse, better) = (mixed.min(bursty), mixed.max(bursty));
    worse >= GAIN_ON_BOTH || (better >= GAIN_ON_ONE && worse >= 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rule() {
        assert!(passes(1.05, 1.05) && passes(1.10, 1.0) && passes(1.0, 1.10));
        assert!(!passes(1.04, 1.09) && !passes(0.99, 5.0) && !passes(5.0, 0.99));
    }
}
