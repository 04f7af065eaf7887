//! Whether an aggregation whose input stays whole becomes a DIRECT_GROUP_BY. That is an AGGJOIN of one leaf, which pays
//! where its groups index an array and DuckDB would hash them.

use std::collections::HashSet;

use super::functions::{self, Form};
use super::{Match, Options, UNREADABLE, graph, read_aggregation, result};
use crate::aggjoin::aggregates::TILE_BITS;
use crate::aggjoin::plan::Plan;
use crate::aggjoin::query::{Input, Query};
use crate::column::Kind;
use crate::logical::{self, LogicalPlan, OperatorId};

/// DuckDB groups fewer rows than this in about a millisecond.
pub const FEWEST_ROWS: f64 = 100_000.0;
/// Up to so many slots, DuckDB has an array too.
const HOST_ARRAY_SLOTS: f64 = 4096.0;
/// A text with more values than this does not come as a dictionary that is worth coding.
const MOST_CODES: f64 = 6000.0;
/// Each thread clears an array of its own, and they are merged. After a filter or a join the rows may be far fewer than
/// was estimated.
const MOST_SLOTS_PER_STORED_ROW: f64 = 2.0;
const MOST_SLOTS_PER_ESTIMATED_ROW: f64 = 0.25;

/// Matches the aggregate or DISTINCT `id`. The error says why it stays native.
pub fn match_group_by(plan: &LogicalPlan, id: OperatorId, options: Options) -> Result<Match, String> {
    let aggregation = read_aggregation(plan, id).filter(|found| !found.groups.is_empty()).ok_or(UNREADABLE)?;
    for call in aggregation.aggregates {
        match functions::classify(call) {
            None => return Err(functions::why_unsupported(call)),
            // Without a join, DuckDB often picks these by the order of the rows, and queries have come to rely on that.
            Some(Form::Any { .. } | Form::Pick { .. }) => {
                return Err(format!("{call} may follow the order of the rows"));
            }
            Some(_) => {}
        }
    }
    let whole = HashSet::from([plan.source(aggregation.input)]);
    let mut graph =
        graph::flatten(plan, aggregation.input, &whole, options, None).map_err(|conflict| conflict.reason)?;
    graph.inputs.every_row_joins = true;
    let layout = result::translate(&mut graph, &aggregation.groups, aggregation.aggregates)?;
    let planned = Plan::new(&graph.inputs.query).map_err(|refusal| refusal.to_string())?;
    let (rows, slots) = (graph.inputs.query.leaves[0].rows, slots(&graph.inputs.query));
    let reason = format!("estimated {rows:.0} rows into {slots:.0} slots");
    let source = &plan[plan.source(aggregation.input)].kind;
    let is_whole_table = matches!(source, logical::Kind::Scan(scan) if scan.unfiltered_rows <= rows);
    if !options.force && !pays(&graph.inputs.query, &planned, is_whole_table) {
        return Err(reason);
    }
    Ok(Match { leaves: graph.inputs.leaves, layout, plan: planned, shares_scans: false, reason, refinement: None })
}

fn groups(query: &Query) -> impl Iterator<Item = Input> {
    query.groups.iter().map(|&group| query.input(group))
}

/// The size of an array for the groups, if each of them had consecutive numbers.
fn slots(query: &Query) -> f64 {
    let extent = |input: Input| input.range.map(|(low, high)| high as f64 - low as f64 + 1.0).or(input.distinct);
    groups(query).map(|input| extent(input).unwrap_or(f64::INFINITY)).product()
}

fn pays(query: &Query, plan: &Plan, is_whole_table: bool) -> bool {
    let is_coded = |input: Input| input.kind == Kind::Text && input.distinct.is_some_and(|texts| texts <= MOST_CODES);
    let per_row = if is_whole_table { MOST_SLOTS_PER_STORED_ROW } else { MOST_SLOTS_PER_ESTIMATED_ROW };
    let most_slots = per_row * query.leaves[0].rows;
    let fits = match plan.bitmaps {
        // A table of tiles is so small that it pays even if it is hashed.
        Some(_) => slots(query) <= most_slots * f64::from(1 << TILE_BITS),
        None => slots(query) <= most_slots && groups(query).all(|input| input.dense || is_coded(input)),
    };
    fits && slots(query) > HOST_ARRAY_SLOTS
}
