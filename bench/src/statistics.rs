//! What paired times say.

use serde::{Deserialize, Serialize};

const CONFIDENCE: f64 = 0.95;

/// A difference counts only beyond this factor. Two processes of one binary differ steadily by a few percent, from
/// where their memory happens to lie, and no number of trials averages that away.
const MARGIN: f64 = 1.05;

/// Of the candidate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Faster,
    Slower,
    Level,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Comparison {
    /// The median, over the trials, of the baseline's time divided by the candidate's.
    pub ratio: f64,
    /// Fewer than six trials give none.
    pub interval: Option<[f64; 2]>,
    /// The trials in which the candidate took less time.
    pub wins: usize,
    pub verdict: Verdict,
}

pub fn compare(baseline: &[f64], candidate: &[f64]) -> Comparison {
    let ratios = sorted(baseline.iter().zip(candidate).map(|(baseline, candidate)| baseline / candidate).collect());
    let interval = outer_values(ratios.len()).map(|outer| [ratios[outer], ratios[ratios.len() - 1 - outer]]);
    let verdict = match interval {
        Some([low, _]) if low > MARGIN => Verdict::Faster,
        Some([_, high]) if high < 1.0 / MARGIN => Verdict::Slower,
        _ => Verdict::Level,
    };
    Comparison { ratio: median(&ratios), interval, wins: ratios.iter().filter(|&&ratio| ratio > 1.0).count(), verdict }
}

pub fn median(values: &[f64]) -> f64 {
    let values = sorted(values.to_vec());
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    values
}

/// How many of `count` sorted values can be dropped at each end, so that the rest still span the true median with the
/// wanted confidence. The number of values below the median is binomial, whatever their distribution.
fn outer_values(count: usize) -> Option<usize> {
    // A logarithm, since a half to the power of `count` can underflow.
    let mut log_probability = count as f64 * 0.5_f64.ln();
    let mut tail = 0.0;
    let fits = |&below: &usize| {
        tail += log_probability.exp();
        log_probability += ((count - below) as f64 / (below + 1) as f64).ln();
        2.0 * tail <= 1.0 - CONFIDENCE
    };
    (0..count).take_while(fits).last()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nine times around `seconds`, each off by up to 15%.
    fn noisy(random: &mut fastrand::Rng, seconds: f64) -> Vec<f64> {
        (0..9).map(|_| seconds * (0.85 + 0.3 * random.f64())).collect()
    }

    fn simulate(speed_up: f64) -> Vec<Comparison> {
        let mut random = fastrand::Rng::with_seed(1);
        (0..2000).map(|_| compare(&noisy(&mut random, speed_up), &noisy(&mut random, 1.0))).collect()
    }

    #[test]
    fn medians_and_means() {
        assert_eq!(median(&[9.0, 1.0, 2.0]), 2.0);
        assert_eq!(median(&[9.0, 1.0, 2.0, 4.0]), 3.0);
        assert!((geometric_mean(&[0.5, 8.0]) - 2.0).abs() < 1e-12);
    }

    #[test]
    fn intervals_are_those_of_the_sign_test() {
        assert_eq!([5, 6, 9, 20, 100, 2000].map(outer_values), [None, Some(0), Some(1), Some(5), Some(39), Some(955)]);
    }

    #[test]
    fn ratios_are_taken_within_pairs() {
        // The ratio of the medians would be 2 / 4.
        let comparison = compare(&[2.0, 2.0, 8.0], &[1.0, 16.0, 4.0]);
        assert_eq!((comparison.ratio, comparison.wins), (2.0, 2));
        assert_eq!((comparison.interval, comparison.verdict), (None, Verdict::Level));
    }

    #[test]
    fn one_outlier_changes_nothing() {
        let comparison = compare(&[2.0; 9], &[1.0, 1.0, 1.0, 1.0, 50.0, 1.0, 1.0, 1.0, 1.0]);
        assert_eq!((comparison.interval, comparison.wins, comparison.verdict), (Some([2.0, 2.0]), 8, Verdict::Faster));
    }

    #[test]
    fn the_interval_covers_the_true_ratio_as_often_as_it_claims() {
        let intervals = simulate(3.0).into_iter().filter_map(|comparison| comparison.interval);
        let covering = intervals.filter(|[low, high]| (low..high).contains(&&3.0)).count();
        assert!((1900..1960).contains(&covering), "{covering} of 2000");
    }

    #[test]
    fn noise_is_level_and_a_real_difference_is_not() {
        let count = |speed_up, verdict| simulate(speed_up).iter().filter(|found| found.verdict == verdict).count();
        assert!(count(1.0, Verdict::Level) >= 1990);
        assert_eq!(count(1.5, Verdict::Faster), 2000);
        assert_eq!(count(1.0 / 1.5, Verdict::Slower), 2000);
    }
}
