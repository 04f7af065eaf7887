//! Times the contenders of one case in turns.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use clap::builder::RangedU64ValueParser;
use merganser_driver::Error;
use serde::{Deserialize, Serialize};

use crate::answers::Answers;
use crate::contender::{Contender, Lineup, SCAN};
use crate::results::{Baseline, Measurement, Outcome, Timing};
use crate::statistics;

/// A query is short if no contender needs this many seconds. One scheduling hiccup would then decide a trial.
const SHORT_SECONDS: f64 = 0.03;

#[derive(Args, Clone, Copy, Serialize, Deserialize)]
#[command(next_help_heading = "Method")]
pub struct Method {
    /// Rounds before the first trial
    #[arg(long, default_value_t = 2, value_parser = at_least_one())]
    pub warm_ups: usize,
    /// Timed pairs. A confidence interval needs six
    #[arg(long, default_value_t = 9, value_parser = at_least_one())]
    pub trials: usize,
    /// Rounds in each trial of a short query
    #[arg(long, default_value_t = 10, value_parser = at_least_one())]
    pub iterations: usize,
    /// Decides the order within each round
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// A baseline whose first run takes longer is stopped, and reported as a bound [default: 8, or 120 with --sql]
    #[arg(long, value_name = "SECONDS", value_parser = positive)]
    pub limit: Option<f64>,
}

fn at_least_one() -> RangedU64ValueParser<usize> {
    (1..).into()
}

pub fn positive(text: &str) -> Result<f64> {
    let number: f64 = text.parse()?;
    ensure!(number > 0.0 && number.is_finite(), "it must be above zero");
    Ok(number)
}

struct Race {
    /// The candidate is the first.
    contenders: Vec<Contender>,
    /// The contenders that have not passed the limit.
    running: Vec<usize>,
    answers: Answers,
    random: fastrand::Rng,
}

impl Race {
    /// Runs each contender once, in a random order, and gives their seconds. Those out of the race get zero.
    fn round(&mut self, limit: Duration) -> Result<Vec<f64>> {
        let mut seconds = vec![0.0; self.contenders.len()];
        self.random.shuffle(&mut self.running);
        for index in self.running.clone() {
            let Contender { name, process, query } = &mut self.contenders[index];
            process.timeout = if index == 0 { Duration::MAX } else { limit };
            match process.run(query) {
                Err(Error::Timeout(_)) => self.running.retain(|&other| other != index),
                reply => {
                    let reply = reply.with_context(|| name.clone())?;
                    seconds[index] = reply.elapsed.as_secs_f64();
                    if name != SCAN {
                        self.answers.check(name, reply.rows()?)?;
                    }
                }
            }
        }
        Ok(seconds)
    }
}

pub fn measure(lineup: Lineup, method: &Method) -> Result<Measurement> {
    let Lineup { contenders, operators, float_columns } = lineup;
    for contender in &contenders {
        contender.process.reset_peak_memory()?;
    }
    let count = contenders.len();
    let random = fastrand::Rng::with_seed(method.seed);
    let mut race = Race { contenders, running: (0..count).collect(), answers: Answers::new(float_columns), random };

    let limit = method.limit.and_then(|limit| Duration::try_from_secs_f64(limit).ok()).unwrap_or(Duration::MAX);
    let mut warm = race.round(limit)?;
    for _ in 1..method.warm_ups {
        warm = race.round(Duration::MAX)?;
    }
    let iterations = if warm.iter().all(|&seconds| seconds < SHORT_SECONDS) { method.iterations } else { 1 };

    let mut seconds = vec![vec![0.0; method.trials]; count];
    for trial in 0..method.trials {
        for _ in 0..iterations {
            for (times, time) in seconds.iter_mut().zip(race.round(Duration::MAX)?) {
                times[trial] += time / iterations as f64;
            }
        }
        eprint!(".");
    }

    let timing = |index: usize| -> Result<Timing> {
        Ok(Timing { seconds: seconds[index].clone(), peak_bytes: race.contenders[index].process.peak_memory()? })
    };
    let baseline = |index: usize| -> Result<Baseline> {
        let outcome = if race.running.contains(&index) {
            Outcome::Finished { timing: timing(index)?, comparison: statistics::compare(&seconds[index], &seconds[0]) }
        } else {
            let limit = limit.as_secs_f64();
            Outcome::OverLimit { limit, least_ratio: limit / statistics::median(&seconds[0]) }
        };
        Ok(Baseline { name: race.contenders[index].name.clone(), outcome })
    };
    let answer = race.answers.first().context("the candidate gave no answer")?;
    Ok(Measurement {
        operators,
        iterations,
        rows: answer.rows.len(),
        answer_sha256: answer.sha256.clone(),
        candidate: race.contenders[0].name.clone(),
        timing: timing(0)?,
        baselines: (1..count).map(baseline).collect::<Result<_>>()?,
    })
}
