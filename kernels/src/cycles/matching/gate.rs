//! Whether the host's own joins would be as fast. Costs are in nanoseconds of one core.
//!
//! The constants are rough, and come from timing both plans on triangles and rings, in real and in random graphs.

use super::bag::Bag;
use super::hypergraph::{Relations, members};
use super::region::Region;
use crate::column;
use crate::expression::{Comparison, Op, Scalar, facts};
use crate::logical::Kind;

const PER_STORED_COLUMN: f64 = 2.5;
/// What it costs to number a key that is not a dense integer.
const PER_SPARSE_KEY: f64 = 15.0;
const PER_TEXT_KEY: f64 = 30.0;
/// A row of a relation outside the bags, which AGGJOIN sums up.
const PER_OTHER_ROW: f64 = 8.0;
/// Planning, and starting the phases.
const FIXED_COST: f64 = 3e5;
/// The memory that a run sets aside for each row, and for each of its keys that is not a dense integer.
const BYTES_PER_ROW: f64 = 60.0;
const BYTES_PER_SPARSE_KEY: f64 = 300.0;

const NATIVE_BUILD: f64 = 25.0;
const NATIVE_ROW: f64 = 5.0;
const NATIVE_TEXT_ROW: f64 = 15.0;
/// A row costs twice as much with a table of so many rows, and up to three times with a larger one.
const NATIVE_ROWS_IN_CACHE: f64 = 500_000.0;
/// A scan that a join's filter thins out still costs this share of the whole.
const FILTERED_SCAN_SHARE: f64 = 0.25;
/// Estimates take keys to be uniform. Hubs make the native joins slower by any factor, and the search by far less.
const SKEW_MARGIN: f64 = 1.5;
/// Distinct counts are sketches: a key is taken to repeat only with more rows a value than this.
const REPEATS: f64 = 1.5;

/// The estimates, as the reason for or against.
pub fn judge(region: &Region, bags: &[(Relations, Bag)], memory_limit: usize) -> Result<String, String> {
    if bags.iter().all(|(relations, _)| follows_foreign_keys(region, *relations)) {
        return Err("its cycles follow foreign keys, so no join is larger than its inputs".into());
    }
    if let Some(condition) = early_filter(region, bags) {
        return Err(format!("the condition {condition} may drop most rows before a cycle closes"));
    }
    let in_bags = bags.iter().fold(0, |all, (relations, _)| all | relations);
    let others = region.relations.iter().enumerate().filter(|(number, _)| in_bags >> number & 1 == 0);
    let ours = FIXED_COST
        + bags.iter().map(|(_, bag)| cost(region, bag, memory_limit)).sum::<f64>()
        + others.map(|(_, relation)| relation.rows * PER_OTHER_ROW).sum::<f64>();
    let native = native_cost(region);
    let reason = format!("estimated {:.2} ms, and {:.2} ms native", ours / 1e6, native / 1e6);
    if ours < SKEW_MARGIN * native { Ok(reason) } else { Err(reason) }
}

fn is_text(key: &Scalar) -> bool {
    key.ty.kind == column::Kind::Text
}

fn cost(region: &Region, bag: &Bag, memory_limit: usize) -> f64 {
    let numbering = |key: &Scalar| match region.statistics.facts(key).dense {
        true => facts::cost(key),
        false => facts::cost(key) + if is_text(key) { PER_TEXT_KEY } else { PER_SPARSE_KEY },
    };
    let (mut reading, mut bytes) = (0.0, 0.0);
    for input in &bag.inputs {
        let (rows, columns) = (region.relations[input.relation].rows, input.keys.len() + input.payload.len());
        reading += rows * (columns as f64 * PER_STORED_COLUMN + input.keys.iter().map(numbering).sum::<f64>());
        let sparse_keys = input.keys.iter().filter(|key| !region.statistics.facts(key).dense).count();
        bytes += rows * (BYTES_PER_ROW + sparse_keys as f64 * BYTES_PER_SPARSE_KEY);
    }
    // In a grid of cells, a row is read once for each choice of parts of the variables that it does not have.
    let parts = (bytes / memory_limit as f64).sqrt().ceil().max(1.0);
    (reading + bag.plan.cost()) * parts.powi(bag.plan.order.len() as i32 - 2)
}

fn native_cost(region: &Region) -> f64 {
    let has_text = region.variables.iter().any(|variable| is_text(&variable.keys[0].1));
    let per_row = if has_text { NATIVE_TEXT_ROW } else { NATIVE_ROW };
    let join = |&(id, _): &(usize, Relations)| {
        let sides = &region.plan[id].children;
        let [probe, build, output] = [sides[0], sides[1], id].map(|id| region.plan[id].rows);
        let probe = probe.min(2.0 * output + FILTERED_SCAN_SHARE * probe);
        build * (NATIVE_BUILD + per_row) + (probe + output) * per_row * (1.0 + (build / NATIVE_ROWS_IN_CACHE).min(2.0))
    };
    region.joins.iter().map(join).sum()
}

/// The rows of a relation, or of the table that it filters, which its statistics describe.
fn unfiltered_rows(region: &Region, relation: usize) -> f64 {
    let own = &region.relations[relation];
    match &region.plan[region.plan.source(own.operator)].kind {
        Kind::Scan(scan) => scan.unfiltered_rows.max(own.rows),
        _ => own.rows,
    }
}

/// Whether, from one relation on, each of the others can be joined by keys that are unique in it.
fn follows_foreign_keys(region: &Region, bag: Relations) -> bool {
    let most_rows = members(bag).map(|relation| unfiltered_rows(region, relation)).fold(0.0, f64::max);
    let is_unique = |relation: usize, joined: Relations| {
        let variables = region.variables.iter().filter(|variable| variable.relations() & joined != 0);
        let keys: Vec<&Scalar> = variables.filter_map(|variable| variable.key_in(1 << relation)).collect();
        let distinct: Option<f64> = keys.iter().map(|key| region.statistics.facts(key).distinct).product();
        let rows = unfiltered_rows(region, relation);
        // Without statistics, only a smaller table is taken to be one that others refer to.
        !keys.is_empty() && distinct.map_or(REPEATS * rows < most_rows, |distinct| rows <= REPEATS * distinct)
    };
    members(bag).any(|first| {
        let mut joined = 1 << first;
        while let Some(next) = members(bag & !joined).find(|&next| is_unique(next, joined)) {
            joined |= 1 << next;
        }
        joined == bag
    })
}

/// A condition that the native plan tests before it closes a cycle, and a bag only afterwards, unless it keeps a fair
/// share of the rows, as one plain inequality between two relations does.
fn early_filter<'a>(region: &'a Region, bags: &[(Relations, Bag)]) -> Option<&'a Scalar> {
    let is_early = |operator| {
        let below =
            region.joins.iter().find(|(join, _)| *join == region.plan.source(operator)).map_or(0, |join| join.1);
        bags.iter().any(|(bag, _)| bag & below != 0 && bag & !below != 0)
    };
    let is_mild = |condition: &Scalar| {
        let is_plain = |side: &Scalar| {
            side.as_column().is_some() || region.variables.iter().any(|own| own.keys.iter().any(|key| key.1 == *side))
        };
        let between = region.relations_of(condition);
        let is_order = |other: &Scalar| other.op != Op::Compare(Comparison::NotEqual);
        let orders =
            region.conditions.iter().filter(|(other, _)| is_order(other) && region.relations_of(other) == between);
        matches!(condition.op, Op::Compare(_))
            && (!is_order(condition) || condition.arguments.iter().all(is_plain) && orders.count() == 1)
    };
    region
        .conditions
        .iter()
        .find(|(condition, operator)| is_early(*operator) && !is_mild(condition))
        .map(|(condition, _)| condition)
}
