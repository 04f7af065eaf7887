//! An aggregation that one AGGJOIN cannot compute, as several *parts* that each can, and a merge of their rows.
//!
//! ```text
//!   part: AGGJOIN --> filter --> row --+
//!   part: AGGJOIN --> filter --> row --+--> GROUP BY, which merges states and weighted values
//! ```
//!
//! There is a part for each of the [`tasks`] that the aggregates make, on each of the [`variants`] that the join is the
//! union of. A part may group more finely than the query does, by the [`pieces`] of what it cannot compute.

pub(super) mod pieces;
pub(super) mod spine;
mod tasks;
mod variants;

use std::collections::{BTreeSet, HashSet};

pub use tasks::Merge;

use super::graph::Deferral;
use super::result::emitted_column;
use super::{Aggregation, Match, Options, PartRules, functions, read_aggregation, search};
use crate::expression::{Constant, Scalar, Type};
use crate::logical::{AggregateCall, Kind, LogicalPlan, OperatorId, safety};
use pieces::Refinement;
use tasks::Task;
use variants::Variant;

/// Each part reads every leaf.
const MOST_PARTS: usize = 16;

/// Nanoseconds, as in the planner's cost model. To pass one row of a part through the merge:
const PER_MERGED_ROW: f64 = 80.0;
/// To filter and project it, if there is no merge:
const PER_PASSED_ROW: f64 = 5.0;
/// To keep a leaf's row for several readers, or to read it back:
const PER_KEPT_ROW: f64 = 4.0;
/// To set up one more part:
const PER_PART: f64 = 2e5;
/// For the host to gather one joined row's value, and to find its place among the others:
const NATIVE_PER_VALUE: f64 = 15.0;
/// For the host to test a pair of rows in a join that has no key:
const NATIVE_PER_PAIR: f64 = 1.0;

pub struct Stages {
    pub parts: Vec<Part>,
    /// A row of a part has the groups, and then the columns that each of these reads. `None` if the only part's rows
    /// are the result.
    pub merges: Option<Vec<Merge>>,
    /// The leaves that are read several times and cannot be copied. Each is computed once, and kept.
    pub kept: Vec<OperatorId>,
    /// The estimates, for the trace.
    pub reason: String,
}

/// The filter and the row read the columns of the match, by [`ColumnId::index`](crate::expression::ColumnId::index).
pub struct Part {
    pub found: Match,
    pub filter: Option<Scalar>,
    pub row: Vec<Scalar>,
}

/// A single AGGJOIN that computes the same aggregation.
#[derive(Clone, Copy)]
pub struct Rival {
    pub leaves: usize,
    pub cost: f64,
}

/// Whether the aggregation has anything that stages are for.
pub fn may_need_stages(plan: &LogicalPlan, id: OperatorId) -> bool {
    // The rows of a cyclic join have weights, which a variant that pads them with NULLs would lose.
    let has_cycle = plan.operators.iter().any(|operator| matches!(operator.kind, Kind::CycleJoin));
    !has_cycle
        && read_aggregation(plan, id).is_some_and(|Aggregation { groups, aggregates, input, .. }| {
            let spans = |scalar: &Scalar| spine::spanned_join(plan, input, scalar).is_some();
            spine::has_more_than_equalities(plan, input)
                || groups.iter().any(spans)
                || aggregates.iter().any(|call| tasks::needs_own_part(plan, input, call))
        })
}

/// Splits the aggregate or DISTINCT `id`. For each aggregate, `exports` has the call that gives its state, if there is
/// one. The error says why there are no stages.
pub fn stage_aggregation(
    plan: &LogicalPlan,
    id: OperatorId,
    exports: &[Option<AggregateCall>],
    options: Options,
    rival: Option<Rival>,
) -> Result<Stages, String> {
    let aggregation = read_aggregation(plan, id).ok_or(super::UNREADABLE)?;
    functions::check_any_row_will_do(plan, aggregation.aggregates)?;
    let stager = Stager { plan, aggregation, exports, options, rival };
    // A join that cannot be split may still be a leaf, or have its condition tested afterwards.
    stager.stage(true).or_else(|reason| match variants::can_split(plan, stager.aggregation.input) {
        true => stager.stage(false).or(Err(reason)),
        false => Err(reason),
    })
}

struct Stager<'a> {
    plan: &'a LogicalPlan,
    aggregation: Aggregation<'a>,
    exports: &'a [Option<AggregateCall>],
    options: Options,
    rival: Option<Rival>,
}

impl Stager<'_> {
    fn stage(&self, splits: bool) -> Result<Stages, String> {
        let Aggregation { groups, aggregates, input, .. } = &self.aggregation;
        if let [whole] = &variants::list(self.plan, *input, &[], splits, self.options)?[..]
            && !aggregates.iter().any(|call| tasks::needs_own_part(self.plan, *input, call))
        {
            let (found, refinement) = self.match_part(whole, groups.clone(), aggregates)?;
            if !refinement.is_finer {
                let results = aggregates.iter().enumerate().map(|(index, call)| refinement.aggregate(index, call.ty));
                let row = refinement.groups.iter().cloned().chain(results).collect();
                return self.gate(vec![Part { found, filter: refinement.filter, row }], None, whole.tested_pairs);
            }
        }
        let (tasks, merges) = tasks::list(self.plan, &self.aggregation, self.exports, self.options)?;
        let (mut parts, mut tested_pairs) = (Vec::new(), 0f64);
        for task in &tasks {
            for variant in variants::list(self.plan, *input, &task.conditions, splits, self.options)? {
                if parts.len() == MOST_PARTS {
                    return Err(format!("it would read the tables more than {MOST_PARTS} times"));
                }
                tested_pairs = tested_pairs.max(variant.tested_pairs);
                parts.push(self.merged_part(&variant, task, &merges)?);
            }
        }
        self.gate(parts, Some(merges), tested_pairs)
    }

    fn merged_part(&self, variant: &Variant, task: &Task, merges: &[Merge]) -> Result<Part, String> {
        let groups = &self.aggregation.groups;
        let calls: Vec<AggregateCall> = task.calls.iter().map(|(_, call)| call.clone()).collect();
        let (found, refinement) =
            self.match_part(variant, groups.iter().chain(&task.value).cloned().collect(), &calls)?;
        let mut row = refinement.groups[..groups.len()].to_vec();
        let null = |ty| Scalar::constant(Constant::Null, ty);
        for (aggregate, merge) in merges.iter().enumerate() {
            let own = task.calls.iter().position(|&(owner, _)| owner == aggregate);
            match (merge, own.map(|index| refinement.aggregate(index, calls[index].ty))) {
                (Merge::States, Some(state)) => row.push(state),
                (Merge::States, None) => row.extend(self.exports[aggregate].as_ref().map(|call| null(call.ty))),
                (_, Some(weight)) => row.extend([refinement.groups[groups.len()].clone(), weight]),
                (_, None) => {
                    row.extend([self.aggregation.aggregates[aggregate].arguments[0].ty, Type::BIGINT].map(null))
                }
            }
        }
        Ok(Part { found, filter: refinement.filter, row })
    }

    /// An inequality between groups is either searched for, or tested once for each group: whichever is cheaper.
    fn match_part(
        &self,
        variant: &Variant,
        groups: Vec<Scalar>,
        aggregates: &[AggregateCall],
    ) -> Result<(Match, Refinement), String> {
        if let Some(call) = aggregates.iter().find(|call| !functions::is_supported(call)) {
            return Err(functions::why_unsupported(call));
        }
        let attempt = |deferral| {
            let part = Some(PartRules { deferral, flattened: &variant.changed });
            let aggregation = Aggregation { groups: groups.clone(), aggregates, input: self.aggregation.input, part };
            let mut found = search(&variant.plan, &aggregation, self.options, variant.opaque.clone())?;
            variant.restore(&mut found.leaves);
            let refinement = found.refinement.take().expect("a part is refined");
            if refinement.filter.is_some() && (!found.layout.error_columns.is_empty() || found.plan.checks_products()) {
                return Err("a value that can fail would be computed for rows that the join leaves out".to_owned());
            }
            Ok((found, refinement))
        };
        let searched = attempt(Deferral::Residuals);
        if groups.is_empty() || !spine::has_more_than_equalities(&variant.plan, self.aggregation.input) {
            return searched;
        }
        let is_cheaper = |tested: &Match, searched: &Match| {
            let [tested, searched] = [tested, searched].map(|found| (found.leaves.len(), found.plan.costs.estimates()));
            tested.0 > searched.0 || tested.0 == searched.0 && tested.1.fused < searched.1.fused
        };
        match attempt(Deferral::Inequalities) {
            Ok((tested, refinement))
                if !refinement.filter_adds_groups
                    && searched.as_ref().map_or(true, |(searched, _)| is_cheaper(&tested, searched)) =>
            {
                Ok((tested, refinement))
            }
            _ => searched,
        }
    }

    fn gate(&self, parts: Vec<Part>, merges: Option<Vec<Merge>>, tested_pairs: f64) -> Result<Stages, String> {
        let reads: Vec<OperatorId> =
            parts.iter().flat_map(|part| &part.found.leaves).map(|leaf| leaf.operator).collect();
        let leaves: BTreeSet<OperatorId> = reads.iter().copied().collect();
        let readers = |leaf| reads.iter().filter(|&&read| read == leaf).count();
        let kept = self.kept_leaves(&leaves, |leaf| readers(leaf) > 1)?;

        let estimates = || parts.iter().map(|part| part.found.plan.costs.estimates());
        let per_row = if merges.is_some() { PER_MERGED_ROW } else { PER_PASSED_ROW };
        let keeping = kept.iter().map(|&leaf| self.plan[leaf].rows * (1 + readers(leaf)) as f64 * PER_KEPT_ROW);
        let fused = estimates().map(|part| PER_PART + part.fused + part.groups * per_row).chain(keeping).sum::<f64>();
        let gathered = merges.iter().flatten().filter(|merge| merge.gathers_values()).count() as f64;
        // The host joins once, and makes only the query's own groups.
        let native = estimates().map(|part| {
            let finer = if merges.is_some() { part.native_grouping } else { 0.0 };
            part.native - finer + part.joined * gathered * NATIVE_PER_VALUE
        });
        let native = native.fold(0.0, f64::max) + tested_pairs * NATIVE_PER_PAIR;

        let reason = format!("estimated {:.2} ms fused and {:.2} ms native", fused / 1e6, native / 1e6);
        let reason = match parts.len() {
            1 => format!("{} leaves in one part, {reason}", leaves.len()),
            parts => format!("{} leaves in {parts} parts, {reason}", leaves.len()),
        };
        let loses_to_rival = self.rival.is_some_and(|rival| rival.leaves >= leaves.len() && rival.cost <= fused);
        // A lone AGGJOIN that makes no group in vain is judged as any other is.
        let is_plain = merges.is_none() && parts[0].filter.is_none() && parts[0].found.plan.costs.gain() > 0.0;
        if loses_to_rival || !(self.options.force || self.options.is_skewed || is_plain || fused < native) {
            return Err(format!("it would be no faster ({reason}); {}", super::FORCE_ADVICE));
        }
        Ok(Stages { parts, merges, kept, reason })
    }

    fn kept_leaves(
        &self,
        leaves: &BTreeSet<OperatorId>,
        is_shared: impl Fn(OperatorId) -> bool,
    ) -> Result<Vec<OperatorId>, String> {
        let mut kept = Vec::new();
        for &leaf in leaves {
            let below: HashSet<OperatorId> = spine::subplan(self.plan, leaf).collect();
            if leaves.iter().any(|other| *other != leaf && below.contains(other)) {
                return Err("its aggregates need the tables to be joined in different ways".to_owned());
            }
            // Where statistics cannot be trusted, a table may also change between one copy's scan and the next's.
            if is_shared(leaf) && !(self.options.trust_statistics && safety::may_copy(self.plan, leaf)) {
                if below.iter().any(|&id| matches!(self.plan[id].kind, Kind::CorrelatedValues)) {
                    return Err("it would read a correlated subquery several times".to_owned());
                }
                kept.push(leaf);
            }
        }
        Ok(kept)
    }
}

impl Refinement {
    /// The column of the part that has the aggregate with this number.
    fn aggregate(&self, index: usize, ty: Type) -> Scalar {
        emitted_column(self.pieces.len() + index, ty)
    }
}
