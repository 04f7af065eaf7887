//! Whether an aggregation, and how much of the join under it, becomes an AGGJOIN.
//!
//! ```text
//!   LogicalPlan --graph--> leaves and edges --result--> Query --plan--> Plan, or a reason to stay native
//!                   ^                                             |
//!                   +--- a subplan that must stay whole ----------+
//! ```

mod functions;
mod graph;
pub mod group_by;
pub mod host_pushdown;
mod inputs;
mod result;
pub mod stages;
mod unmatched;

use std::collections::HashSet;

pub use functions::is_supported;
pub use inputs::{LeafInput, MatchedLeaf};
pub use result::{Layout, ResultColumn};

use super::plan::{Plan, Refusal};
use super::query::MAX_LEAVES;
use crate::column;
use crate::expression::{Op, Scalar};
use crate::logical::{AggregateCall, JoinType, Kind, LogicalPlan, OperatorId, safety};
use graph::{Conflict, Deferral, is_fusable_join};
use stages::pieces::{self, Refinement};

const FORCE_ADVICE: &str = "SET aggjoin_mode = 'force' fuses it anyway";
const UNREADABLE: &str = "it has grouping sets, or is DISTINCT under a collation";

#[derive(Clone, Copy)]
pub struct Options {
    /// Fuse whatever gives the same answer, even if it looks slower.
    pub force: bool,
    /// False if the tables may change between the reading of their statistics and their scans.
    pub trust_statistics: bool,
    /// In bytes.
    pub memory_limit: usize,
    /// Some join has a [very common key](crate::logical::skew), so the estimates of the native plan are far too low.
    pub is_skewed: bool,
    /// The native plan lacks a [rewrite](host_pushdown) that official DuckDB would give it.
    pub replaces_pushdown: bool,
}

pub struct Match {
    pub leaves: Vec<MatchedLeaf>,
    pub layout: Layout,
    pub plan: Plan,
    /// All leaves scan the same files, and should read one decoded copy of them.
    pub shares_scans: bool,
    /// The estimates, for the trace.
    pub reason: String,
    /// For a part, how the query's groups follow from those of the AGGJOIN.
    refinement: Option<Refinement>,
}

/// One expression for each column that the operator puts out.
struct Aggregation<'a> {
    groups: Vec<Scalar>,
    aggregates: &'a [AggregateCall],
    input: OperatorId,
    /// Set if it is a part of [`stages`]. It may then group more finely, and its cost is judged with the other parts'.
    part: Option<PartRules<'a>>,
}

#[derive(Clone, Copy)]
struct PartRules<'a> {
    deferral: Deferral,
    /// The operators that cannot be leaves.
    flattened: &'a HashSet<OperatorId>,
}

/// Matches the aggregate or DISTINCT `id`. The error says why it stays native.
pub fn match_aggregation(plan: &LogicalPlan, id: OperatorId, options: Options) -> Result<Match, String> {
    let top = plan.source(plan[id].children[0]);
    if !is_fusable_join(&plan[top]) {
        return Err(match plan[top].kind {
            Kind::Join(JoinType::Full, _) => "the join is a FULL join",
            Kind::Join(JoinType::Mark, _) => "it reads the result of an IN or an EXISTS for joined rows",
            _ => "it reads a join with a scalar subquery",
        }
        .to_owned());
    }
    let aggregation = read_aggregation(plan, id).ok_or(UNREADABLE)?;
    if let Some(call) = aggregation.aggregates.iter().find(|call| !is_supported(call)) {
        return Err(functions::why_unsupported(call));
    }
    functions::check_any_row_will_do(plan, aggregation.aggregates)?;
    let leaves = count_leaves(plan, top);
    if leaves > MAX_LEAVES {
        return Err(Refusal::TooManyLeaves(leaves).to_string());
    }
    search(plan, &aggregation, options, HashSet::new()).or_else(|reason| {
        // The top join is the largest, and fusing it alone asks the least of the query.
        let sides = plan[top].children.iter().map(|&side| plan.source(side)).collect();
        let Aggregation { groups, aggregates, input, .. } = &aggregation;
        let is_owed = host_pushdown::would_aggregate_first(plan, *input, groups, aggregates) == Some(true);
        let options = Options { replaces_pushdown: is_owed, ..options };
        if leaves > 2 || is_owed { search(plan, &aggregation, options, sides).or(Err(reason)) } else { Err(reason) }
    })
}

fn read_aggregation(plan: &LogicalPlan, id: OperatorId) -> Option<Aggregation<'_>> {
    let input = plan[id].children[0];
    match &plan[id].kind {
        Kind::Aggregate { groups, aggregates, has_grouping_sets: false } => {
            Some(Aggregation { groups: groups.clone(), aggregates, input, part: None })
        }
        Kind::Distinct(targets) if targets.len() == plan[id].columns.len() => {
            let target = |&column| targets.iter().find(|target| target.as_column() == Some(column)).cloned();
            Some(Aggregation {
                groups: plan[id].columns.iter().map(target).collect::<Option<_>>()?,
                aggregates: &[],
                input,
                part: None,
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
    let mut reason = "the joined rows pass through a volatile function, such as random()".to_owned();
    let deferral = aggregation.part.map(|part| part.deferral);
    loop {
        let conflict = match graph::flatten(plan, aggregation.input, &opaque, options, deferral) {
            Err(conflict) => conflict,
            Ok(graph) if graph.inputs.leaves.len() < 2 && !graph.inputs.query.has_weights() => return Err(reason),
            Ok(mut graph) => {
                let refinement = aggregation.part.map(|_| pieces::refine(&graph, &aggregation.groups)).transpose()?;
                let groups = refinement.as_ref().map_or(&aggregation.groups, |refinement| &refinement.pieces);
                let layout = result::translate(&mut graph, groups, aggregation.aggregates)?;
                let leaves = graph.inputs.leaves;
                if let Some(input) = leaves.iter().flat_map(|leaf| &leaf.inputs).find(|input| fails_slowly(input))
                    && !options.force
                {
                    return Err(format!(
                        "{} would parse the text of rows that do not join; TRY_CAST would do",
                        input.scalar
                    ));
                }
                match Plan::new(&graph.inputs.query) {
                    Ok(planned) => {
                        // A native plan would get each weighted row as often as its weight says.
                        let force = options.force || graph.inputs.query.has_weights();
                        return gate(plan, leaves, layout, planned, refinement, Options { force, ..options });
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
        if aggregation.part.is_some_and(|part| part.flattened.contains(&conflict.operator)) {
            return Err(conflict.reason);
        }
        assert!(opaque.insert(conflict.operator), "an opaque subplan is not looked into");
        reason = conflict.reason;
    }
}

fn gate(
    logical: &LogicalPlan,
    leaves: Vec<MatchedLeaf>,
    layout: Layout,
    plan: Plan,
    refinement: Option<Refinement>,
    options: Options,
) -> Result<Match, String> {
    let is_judged = !(options.force || options.is_skewed || options.replaces_pushdown) && refinement.is_none();
    if is_judged && plan.costs.gain() <= 0.0 {
        return Err(format!("it would be no faster by a safe margin ({}); {FORCE_ADVICE}", plan.costs));
    }
    if !options.force && plan.costs.spills_every_pair(options.memory_limit) {
        return Err("the groups would not fit in memory, and are nearly as many as the joined rows".into());
    }
    let shares_scans = refinement.is_none() && shares_scans(logical, &leaves, &plan, options.memory_limit);
    let despite = match options {
        Options { is_skewed: true, .. } => ", but a sample shows a very common key",
        Options { replaces_pushdown: true, .. } => ", but DuckDB too would aggregate before this join",
        _ => "",
    };
    let reason = format!("{} leaves, {}{despite}", leaves.len(), plan.costs);
    Ok(Match { leaves, layout, plan, shares_scans, reason, refinement })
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
