//! The results as a bar chart of speed-ups over the baseline, on a logarithmic axis.

use svg::Document;
use svg::node::element::{Circle, Group, Line, Rectangle, Text};

use crate::results::{Measurement, SuiteResult};
use crate::table;
use crate::workload::Rival;

const WIDTH: f64 = 860.0;
const ROW_HEIGHT: f64 = 17.0;
const TOP: f64 = 72.0;
/// The horizontal extent of the axis. Names stand to its left, and figures to its right.
const PLOT: [f64; 2] = [210.0, 780.0];

const INK: &str = "#24292f";
const GRID: &str = "#d8dee4";
const GAIN: &str = "#6cb6a8";
const LOSS: &str = "#e5837b";

enum Row {
    Heading(String),
    Bar(Bar),
}

#[derive(Default)]
struct Bar {
    name: String,
    ratio: f64,
    figure: String,
    interval: Option<[f64; 2]>,
    /// Their own speed-ups over the baseline.
    rivals: Vec<(Rival, f64)>,
}

struct Axis {
    /// Of the ratios at its ends.
    logarithms: [f64; 2],
}

impl Axis {
    fn spanning<'a>(bars: impl Iterator<Item = &'a Bar>) -> Self {
        let ratios = bars.flat_map(|bar| {
            bar.rivals.iter().map(|&(_, ratio)| ratio).chain([bar.ratio]).chain(bar.interval.into_iter().flatten())
        });
        let [low, high] = ratios.fold([0.5_f64, 2.0], |[low, high], ratio| [low.min(ratio), high.max(ratio)]);
        Self { logarithms: [(low / 1.1).ln(), (high * 1.1).ln()] }
    }

    fn x(&self, ratio: f64) -> f64 {
        let [low, high] = self.logarithms;
        (PLOT[0] + (PLOT[1] - PLOT[0]) * (ratio.ln() - low) / (high - low)).round()
    }

    fn ticks(&self) -> impl Iterator<Item = f64> {
        let ratios = (-6..9).flat_map(|power| [1.0, 2.0, 5.0].map(|step| step * 10_f64.powi(power)));
        ratios.filter(|&ratio| (PLOT[0]..=PLOT[1]).contains(&self.x(ratio)))
    }
}

pub fn svg(suites: &[SuiteResult]) -> String {
    let rows: Vec<_> = suites.iter().flat_map(rows).collect();
    let bars = || rows.iter().filter_map(|row| if let Row::Bar(bar) = row { Some(bar) } else { None });
    let axis = Axis::spanning(bars());
    let bottom = TOP + ROW_HEIGHT * rows.len() as f64;

    let mut chart = Document::new()
        .set("viewBox", (0.0, 0.0, WIDTH, bottom + 10.0))
        .set("width", WIDTH)
        .set("font-family", "sans-serif")
        .set("font-size", 12)
        .set("fill", INK)
        .add(Rectangle::new().set("width", "100%").set("height", "100%").set("fill", "white"));
    if let Some((_, first)) = suites.iter().flat_map(SuiteResult::measured).next() {
        let title = format!("Speed-up of {} over {}", first.candidate, first.baselines[0].name);
        chart = chart.add(text(&title, 10.0, 18.0, "start").set("font-size", 15).set("font-weight", "bold"));
    }
    chart = chart.add(text("Median of paired ratios, with its 95% interval", 10.0, 38.0, "start"));
    let shown = Rival::ALL.into_iter().filter(|rival| bars().any(|bar| bar.rivals.iter().any(|(r, _)| r == rival)));
    for (place, rival) in shown.enumerate() {
        let x = 480.0 + 100.0 * place as f64;
        chart = chart.add(dot(rival, x, 38.0)).add(text(rival.name(), x + 9.0, 38.0, "start"));
    }
    for ratio in axis.ticks() {
        let x = axis.x(ratio);
        chart = chart.add(line([x, TOP], [x, bottom], if ratio == 1.0 { INK } else { GRID })).add(text(
            &format!("{}×", ratio as f32),
            x,
            TOP - 9.0,
            "middle",
        ));
    }
    for (index, row) in rows.iter().enumerate() {
        let y = TOP + ROW_HEIGHT * (index as f64 + 0.5);
        chart = match row {
            Row::Heading(title) => chart.add(text(title, 10.0, y, "start").set("font-weight", "bold")),
            Row::Bar(bar) => chart.add(draw(bar, &axis, y)),
        };
    }
    format!("{chart}\n")
}

fn rows(suite: &SuiteResult) -> Vec<Row> {
    let Some((_, first)) = suite.measured().next() else {
        return Vec::new();
    };
    let bars = match suite.geometric_mean(&first.baselines[0].name).filter(|_| suite.charted_as_one) {
        Some(ratio) => {
            let name = format!("geometric mean of {}", suite.cases.len());
            vec![Bar { name, ratio, figure: format!("{}×", table::number(ratio)), ..Bar::default() }]
        }
        None => suite.measured().map(bar).collect(),
    };
    [Row::Heading(suite.title.clone())].into_iter().chain(bars.into_iter().map(Row::Bar)).collect()
}

fn bar((name, measured): (&str, &Measurement)) -> Bar {
    let baseline = &measured.baselines[0];
    let rival = |rival: Rival| Some((rival, baseline.ratio() / measured.baseline(rival.name())?.finished()?.1.ratio));
    Bar {
        name: name.to_owned(),
        ratio: baseline.ratio(),
        figure: table::speed_up(baseline),
        interval: baseline.finished().and_then(|(_, comparison)| comparison.interval),
        rivals: Rival::ALL.into_iter().filter_map(rival).collect(),
    }
}

fn draw(bar: &Bar, axis: &Axis, y: f64) -> Group {
    let colour = if bar.ratio < 1.0 { LOSS } else { GAIN };
    let mut group = Group::new()
        .add(text(&bar.name, PLOT[0] - 8.0, y, "end"))
        .add(line([axis.x(1.0), y], [axis.x(bar.ratio), y], colour).set("stroke-width", ROW_HEIGHT - 5.0))
        .add(text(&bar.figure, WIDTH - 10.0, y, "end"));
    if let Some([low, high]) = bar.interval {
        group = group.add(line([axis.x(low), y], [axis.x(high), y], INK));
    }
    bar.rivals.iter().fold(group, |group, &(rival, ratio)| group.add(dot(rival, axis.x(ratio), y)))
}

fn text(content: &str, x: f64, y: f64, anchor: &str) -> Text {
    Text::new(content).set("x", x).set("y", y + 4.0).set("text-anchor", anchor)
}

fn line([x1, y1]: [f64; 2], [x2, y2]: [f64; 2], colour: &str) -> Line {
    Line::new().set("x1", x1).set("y1", y1).set("x2", x2).set("y2", y2).set("stroke", colour)
}

fn dot(rival: Rival, x: f64, y: f64) -> Circle {
    let colour = match rival {
        Rival::Staged => "white",
        Rival::Polars => "#0550ae",
        Rival::PolarsBio => "#a475f9",
        Rival::Ladybug => "#cf222e",
        Rival::ClickHouse => "#f2b600",
    };
    Circle::new().set("cx", x).set("cy", y).set("r", 4).set("fill", colour).set("stroke", INK)
}
