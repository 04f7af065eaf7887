//! Whether an aggregation, and how much of the join under it, becomes an AGGJOIN.
//!
//! ```text
//!   LogicalPlan --graph--> leaves and edges --result--> Query --plan--> Plan, or a reason to stay native
//!                   ^                                             |
//!                   +--- a subplan that must stay whole ----------+
//! ```

mod functions;
mod graph;
mod inputs;
mod result;

use std::collections::HashSet;

pub use functions::is_supported;
pub use inputs::{LeafInput, MatchedLeaf};
pub use result::{Layout, ResultColumn};

use super::plan::{Plan, Refusal};
use super::query::MAX_LEAVES;
use crate::column;
use crate::expression::{Op, Scalar};
use crate::logical::{AggregateCall, Kind, LogicalPlan, OperatorId, safety};
use graph::{Conflict, is_fusable_join};

#[derive(Clone, Copy)]
pub struct Options {
    /// Fuse whatever gives the same answer, even if it looks slower.
    pub force: bool,
    /// False if the tables may change between the reading of their statistics and their scans.
    pub trust_statistics: bool,
    /// In bytes.
    pub memory_limit: usize,
}

pub struct Match {
    pub leaves: Vec<MatchedLeaf>,
    pub layout: Layout,
    pub plan: Plan,
    /// All leaves scan the same files, and should read one decoded copy of them.
    pub shares_scans: bool,
    /// The estimates, for the trace.
    pub reason: String,
}

/// One expression for each column that the operator puts out.
struct Aggregation<'a> {
    groups: Vec<Scalar>,
    aggregates: &'a [AggregateCall],
    input: OperatorId,
}

/// Matches the aggregate or DISTINCT `id`. The error says why it stays native.
pub fn match_aggregation(plan: &LogicalPlan, id: OperatorId, options: Options) -> Result<Match, String> {
    let top = plan.source(plan[id].children[0]);
    if !is_fusable_join(&plan[top]) {
        return Err(format!("its input is {}, not an inner, left, semi or anti join", plan[top].name));
    }
    let aggregation = read_aggregation(plan, id).ok_or("it has grouping sets, or is DISTINCT under a collation")?;
    if let Some(call) = aggregation.aggregates.iter().find(|call| !is_supported(call)) {
        return Err(format!("{call} is not supported"));
    }
    let leaves = count_leaves(plan, top);
    if leaves > MAX_LEAVES {
        return Err(Refusal::TooManyLeaves(leaves).to_string());
    }
    search(plan, &aggregation, options, HashSet::new()).or_else(|reason| {
        // The top join is the largest, and fusing it alone asks the least of the query.
        let sides = plan[top].children.iter().map(|&side| plan.source(side)).collect();
        if leaves > 2 { search(plan, &aggregation, options, sides).or(Err(reason)) } else { Err(reason) }
    })
}

fn read_aggregation(plan: &LogicalPlan, id: OperatorId) -> Option<Aggregation<'_>> {
    let input = plan[id].children[0];
    match &plan[id].kind {
        Kind::Aggregate { groups, aggregates, has_grouping_sets: false } => {
            Some(Aggregation { groups: groups.clone(), aggregates, input })
        }
        Kind::Distinct(targets) if targets.len() == plan[id].columns.len() => {
            let target = |&column| targets.iter().find(|target| target.as_column() == Some(column)).cloned();
            Some(Aggregation {
                groups: plan[id].columns.iter().map(target).collect::<Option<_>>()?,
                aggregates: &[],
                input,
            })
        }
        _ => None,
    }
}

fn count_leaves(plan: &LogicalPlan, id: OperatorId) -> usize {
    let source = &plan[plan.source(id)];
    if is_fusable_join(source) { source.children.iter().map(|&side| count_leaves(plan, side)).sum() } else { 1 }
}

/// Fuses as much of the join as can be. The `opaque` subplans stay whole, as leaves, and each failed attempt adds one.
fn search(
    plan: &LogicalPlan,
    aggregation: &Aggregation,
    options: Options,
    mut opaque: HashSet<OperatorId>,
) -> Result<Match, String> {
    let mut reason = "a volatile expression lies between it and the join".to_owned();
    loop {
        let conflict = match graph::flatten(plan, aggregation.input, &opaque, options) {
            Err(conflict) => conflict,
            Ok(graph) if graph.inputs.leaves.len() < 2 && !graph.inputs.query.has_weights() => return Err(reason),
            Ok(mut graph) => {
                let layout = result::translate(&mut graph, &aggregation.groups, aggregation.aggregates)?;
                let leaves = graph.inputs.leaves;
                if let Some(input) = leaves.iter().flat_map(|leaf| &leaf.inputs).find(|input| fails_slowly(input))
                    && !options.force
                {
                    return Err(format!("{} would parse the text of rows that do not join", input.scalar));
                }
                match Plan::new(&graph.inputs.query) {
                    Ok(planned) => {
                        // A native plan would get each weighted row as often as its weight says.
                        let force = options.force || graph.inputs.query.has_weights();
                        return gate(plan, leaves, layout, planned, Options { force, ..options });
                    }
                    Err(refusal @ Refusal::Cyclic(equality)) => {
                        Conflict { operator: graph.equality_joins[equality], reason: refusal.to_string() }
                    }
                    Err(refusal @ Refusal::Unordered) => {
                        Conflict { operator: graph.ordered_joins[0], reason: refusal.to_string() }
                    }
                    Err(refusal) => return Err(refusal.to_string()),
                }
            }
        };
        assert!(opaque.insert(conflict.operator), "an opaque subplan is not looked into");
        reason = conflict.reason;
    }
}

fn gate(
    logical: &LogicalPlan,
    leaves: Vec<MatchedLeaf>,
    layout: Layout,
    plan: Plan,
    options: Options,
) -> Result<Match, String> {
    if !options.force && plan.costs.gain() <= 0.0 {
        return Err(plan.costs.to_string());
    }
    if !options.force && plan.costs.spills_every_pair(options.memory_limit) {
        return Err("the groups would not fit in memory, and are nearly as many as the joined rows".into());
    }
    let shares_scans = shares_scans(logical, &leaves, &plan, options.memory_limit);
    let reason = format!("{} leaves, {}", leaves.len(), plan.costs);
    Ok(Match { leaves, layout, plan, shares_scans, reason })
}

/// Parsing text fails for whole classes of rows that a join is there to leave out, and each failure is slow.
fn fails_slowly(input: &LeafInput) -> bool {
    input.defers_errors
        && input.scalar.any(&mut |node| match node.op {
            Op::Cast { or_null: false } => node.arguments[0].ty.kind == column::Kind::Text,
            _ => node.function_name() == Some("strptime"),
        })
}

fn shares_scans(logical: &LogicalPlan, leaves: &[MatchedLeaf], plan: &Plan, memory_limit: usize) -> bool {
    let scans = leaves.iter().map(|leaf| safety::shareable_scan(logical, logical.source(leaf.operator)));
    scans.collect::<Option<Vec<_>>>().is_some_and(|scans| {
        let reads = || scans.iter().flat_map(|scan| &scan.columns);
        let columns: HashSet<_> = reads().map(|column| column.stored).collect();
        scans.iter().all(|scan| scan.source == scans[0].source)
            && plan.sharing.pays(reads().count(), columns.len(), memory_limit)
    })
}
