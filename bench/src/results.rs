//! What a run found. This is also the layout of its JSON.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::contender::SCAN;
use crate::gate::Gate;
use crate::provenance::Provenance;
use crate::statistics::{self, Comparison, Verdict};
use crate::trials::Method;

#[derive(Serialize, Deserialize)]
pub struct SuiteResult {
    pub name: String,
    pub title: String,
    pub charted_as_one: bool,
    pub scale: f64,
    pub method: Method,
    pub provenance: Provenance,
    pub cases: Vec<CaseResult>,
    pub gates: Vec<Gate>,
}

#[derive(Serialize, Deserialize)]
pub struct CaseResult {
    pub name: String,
    pub query: String,
    pub outcome: Result<Measurement, String>,
}

#[derive(Serialize, Deserialize)]
pub struct Measurement {
    pub operators: Vec<String>,
    pub iterations: usize,
    pub rows: usize,
    pub answer_sha256: String,
    pub candidate: String,
    pub timing: Timing,
    /// All other contenders. The first is the baseline proper.
    pub baselines: Vec<Baseline>,
}

#[derive(Serialize, Deserialize)]
pub struct Timing {
    /// For one run of the query, in each trial.
    pub seconds: Vec<f64>,
    /// Resident, so with the tables that are in memory.
    pub peak_bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Baseline {
    pub name: String,
    pub outcome: Outcome,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Finished { timing: Timing, comparison: Comparison },
    OverLimit { limit: f64, least_ratio: f64 },
}

impl SuiteResult {
    pub fn load(file: &Path) -> Result<Self> {
        let parse = || anyhow::Ok(serde_json::from_slice(&fs::read(file)?)?);
        parse().with_context(|| format!("cannot read results from {}", file.display()))
    }

    pub fn save(&self, file: &Path) -> Result<()> {
        write(file, &serde_json::to_string_pretty(self)?)
    }

    pub fn measured(&self) -> impl Iterator<Item = (&str, &Measurement)> {
        self.cases.iter().filter_map(|case| Some((case.name.as_str(), case.outcome.as_ref().ok()?)))
    }

    /// Of the ratios against this baseline, unless a case has none or only a bound.
    pub fn geometric_mean(&self, baseline: &str) -> Option<f64> {
        let ratio = |case: &CaseResult| Some(case.outcome.as_ref().ok()?.baseline(baseline)?.finished()?.1.ratio);
        self.cases.iter().map(ratio).collect::<Option<Vec<_>>>().map(|ratios| statistics::geometric_mean(&ratios))
    }

    pub fn failures(&self) -> impl Iterator<Item = String> {
        self.cases.iter().filter_map(|case| {
            let failure = match &case.outcome {
                Err(error) => error,
                Ok(measured) if measured.differs_from_itself() => {
                    "a build was timed as unlike itself, so this machine is too noisy to trust the run"
                }
                Ok(_) => return None,
            };
            Some(format!("{}/{}: {failure}", self.name, case.name))
        })
    }
}

impl Measurement {
    pub fn baseline(&self, name: &str) -> Option<&Baseline> {
        self.baselines.iter().find(|baseline| baseline.name == name)
    }

    /// Whether any other contender gave the candidate's answer.
    pub fn is_confirmed(&self) -> bool {
        self.baselines.iter().any(|baseline| baseline.name != SCAN && baseline.finished().is_some())
    }

    fn differs_from_itself(&self) -> bool {
        let twin = self.baseline(&self.candidate).and_then(Baseline::finished);
        twin.is_some_and(|(_, comparison)| comparison.verdict != Verdict::Level)
    }
}

impl Baseline {
    pub fn finished(&self) -> Option<(&Timing, &Comparison)> {
        match &self.outcome {
            Outcome::Finished { timing, comparison } => Some((timing, comparison)),
            Outcome::OverLimit { .. } => None,
        }
    }

    /// The measured ratio, or its bound.
    pub fn ratio(&self) -> f64 {
        match &self.outcome {
            Outcome::Finished { comparison, .. } => comparison.ratio,
            Outcome::OverLimit { least_ratio, .. } => *least_ratio,
        }
    }
}

pub fn write(file: &Path, text: &str) -> Result<()> {
    let created = file.parent().map_or(Ok(()), fs::create_dir_all);
    created.and_then(|()| fs::write(file, text)).with_context(|| format!("cannot write {}", file.display()))
}
