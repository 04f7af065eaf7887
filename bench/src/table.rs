//! The results as Markdown tables, padded so that they also read well in a terminal.

use crate::gate::Gate;
use crate::results::{Baseline, Measurement, Outcome, SuiteResult, Timing};
use crate::statistics::{self, Comparison, Verdict};

type Row = Vec<String>;

pub fn markdown(suites: &[SuiteResult]) -> String {
    let mut text = String::new();
    for suite in suites {
        text += &format!("\n### {}\n\n{}", suite.title, layout(&case_rows(suite)));
        if !suite.gates.is_empty() {
            text += &format!("\n{}", layout(&gate_rows(&suite.gates)));
        }
        for (name, _) in suite.measured().filter(|(_, measured)| !measured.is_confirmed()) {
            text += &format!("\nNo baseline finished `{name}`, so its answer was compared only with itself.\n");
        }
        for failure in suite.failures() {
            text += &format!("\nFAILED {failure}\n");
        }
    }
    text
}

fn case_rows(suite: &SuiteResult) -> Vec<Row> {
    let Some((_, first)) = suite.measured().next() else {
        return Vec::new();
    };
    let baseline = first.baselines[0].name.as_str();
    let mut others = Vec::new();
    for other in suite.measured().flat_map(|(_, measured)| &measured.baselines[1..]) {
        if !others.contains(&other.name.as_str()) {
            others.push(&other.name);
        }
    }

    let header = ["case", "plan", baseline, &first.candidate, "speed-up", "95% interval", "wins", "peak MB"];
    let mut rows = vec![header.iter().chain(&others).map(|&cell| cell.to_owned()).collect()];
    rows.extend(suite.measured().map(|(name, measured)| case_row(name, measured, &others)));
    if suite.charted_as_one {
        let mean = |name| suite.geometric_mean(name).map_or(String::new(), |mean| format!("{}×", number(mean)));
        let cells = ["geometric mean", "", "", "", &mean(baseline), "", "", ""].map(String::from);
        rows.push(cells.into_iter().chain(others.into_iter().map(mean)).collect());
    }
    rows
}

fn case_row(name: &str, measured: &Measurement, others: &[&str]) -> Row {
    let baseline = &measured.baselines[0];
    let megabytes = |timing: &Timing| (timing.peak_bytes / 1_000_000).to_string();
    let [interval, wins, peak] = baseline.finished().map_or(Default::default(), |(timing, comparison)| {
        [interval(comparison), format!("{}/{}", comparison.wins, timing.seconds.len()), megabytes(timing) + " → "]
    });
    let mut row = vec![
        name.to_owned(),
        if measured.operators.is_empty() { "native".to_owned() } else { measured.operators.join(", ") },
        time(baseline),
        milliseconds(&measured.timing),
        speed_up(baseline),
        interval,
        wins,
        peak + &megabytes(&measured.timing),
    ];
    let other = |name: &&str| measured.baseline(name).map(|other| format!("{}, {}", time(other), speed_up(other)));
    row.extend(others.iter().map(other).map(Option::unwrap_or_default));
    row
}

fn gate_rows(gates: &[Gate]) -> Vec<Row> {
    let gain = |comparison: &Comparison| format!("{}× ({})", number(comparison.ratio), interval(comparison));
    let row = |gate: &Gate| {
        let verdict = if gate.passed { "pass" } else { "fail" };
        vec![gate.subject.clone(), gain(&gate.mixed), gain(&gate.bursty), verdict.to_owned()]
    };
    let header = ["gate", "mixed", "bursty", "verdict"].map(String::from).to_vec();
    [header].into_iter().chain(gates.iter().map(row)).collect()
}

/// `≈` marks a ratio that cannot be told from 1, and `>` a bound.
pub fn speed_up(baseline: &Baseline) -> String {
    let mark = match baseline.finished() {
        None => ">",
        Some((_, comparison)) if comparison.verdict == Verdict::Level => "≈",
        Some(_) => "",
    };
    format!("{mark}{}×", number(baseline.ratio()))
}

fn interval(comparison: &Comparison) -> String {
    comparison.interval.map_or("too few trials".to_owned(), |[low, high]| format!("{}–{}", number(low), number(high)))
}

fn time(baseline: &Baseline) -> String {
    match &baseline.outcome {
        Outcome::Finished { timing, .. } => milliseconds(timing),
        Outcome::OverLimit { limit, .. } => format!(">{limit} s"),
    }
}

fn milliseconds(timing: &Timing) -> String {
    format!("{} ms", number(1000.0 * statistics::median(&timing.seconds)))
}

pub fn number(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}

/// The first row is the header. The first column is aligned left, and the rest right.
fn layout(rows: &[Row]) -> String {
    let Some((header, body)) = rows.split_first() else {
        return String::new();
    };
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).fold(3, usize::max);
    let widths: Vec<_> = (0..header.len()).map(width).collect();
    let line = |row: &Row| {
        let rest = row.iter().zip(&widths).skip(1).map(|(cell, &width)| format!(" {cell:>width$} |"));
        format!("| {:<1$} |", row[0], widths[0]) + &rest.collect::<String>() + "\n"
    };
    let rule = |(column, &width): (usize, &usize)| "-".repeat(width - 1) + if column == 0 { "-" } else { ":" };
    let rule = widths.iter().enumerate().map(rule).collect();
    [header, &rule].into_iter().chain(body).map(line).collect()
}
