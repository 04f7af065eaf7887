//! Whether the inner joins under an aggregation have cycles, and the plan that takes their place.
//!
//! ```text
//!   joins --region--> relations and variables --hypergraph--> bags --bag--> a plan for each --gate--> Rewrite
//! ```
//!
//! The rewritten joins are the host's own, over the bags and the other relations, and have no cycle.

mod bag;
mod gate;
mod hypergraph;
mod region;
mod sharing;

use std::collections::HashSet;

pub use bag::{Bag, BagInput};
use hypergraph::{Relations, members};
use region::{Region, is_inner_join};

use crate::aggjoin::matching::Options;
use crate::expression::{ColumnId, Op, Scalar};
use crate::logical::statistics::Statistics;
use crate::logical::{Kind, LogicalPlan, OperatorId, safety};

/// A join that keeps less than this share of a bag's relation is a filter on it, and stays below the bag.
const FILTERING_SHARE: f64 = 0.8;

/// A scan that gives the same rows whenever it runs within the query.
pub struct Scanned {
    pub operator: OperatorId,
    /// Scans of the same table or the same files have the same number.
    pub source: usize,
    pub filters: Vec<Scalar>,
}

pub struct Rewrite {
    /// The operator that is replaced.
    pub top: OperatorId,
    /// Those of its columns that are read, in terms of the relations' columns. The others may be anything.
    pub columns: Vec<(ColumnId, Scalar)>,
    pub chain: Vec<Link>,
    /// Each after the joins that give the same rows.
    pub bags: Vec<(Vec<Link>, Bag)>,
    /// The estimates, for the trace.
    pub reason: String,
}

/// One of some inputs that are joined in turn.
pub struct Link {
    pub input: LinkInput,
    /// On the input alone.
    pub filters: Vec<Scalar>,
    /// Between the input and those before it.
    pub conditions: Vec<Scalar>,
    pub rows: f64,
    /// It is larger than those before it, so they are the side to build a table of.
    pub probes: bool,
}

#[derive(Clone, Copy)]
pub enum LinkInput {
    Subplan(OperatorId),
    /// The other relations of the bag read the same scan, so no filter from a join above may reach that. Its own filters
    /// may be dropped too.
    SharedScan {
        scan: OperatorId,
        drops_filters: bool,
    },
    Bag(usize),
}

pub struct Search<'a> {
    pub plan: &'a LogicalPlan,
    pub scans: &'a [Scanned],
    pub options: Options,
    /// Why each join that was looked at stays as it is, unless that is for want of a cycle.
    pub refusals: Vec<String>,
}

fn add_columns<'a>(columns: &mut Vec<Scalar>, scalars: impl IntoIterator<Item = &'a Scalar>) {
    for scalar in scalars {
        scalar.any(&mut |node| {
            let is_new = matches!(node.op, Op::Column(_)) && columns.iter().all(|known| known.op != node.op);
            columns.extend(is_new.then(|| node.clone()));
            false
        });
    }
}

impl Search<'_> {
    /// The topmost rewrite at or below `id`, of whose output only the columns `read` matter, and not the order of its rows.
    pub fn find(&mut self, id: OperatorId, read: &[Scalar]) -> Option<Rewrite> {
        self.visit(id, read, true)
    }

    /// `is_new` is false within joins that are known to have no cycle.
    fn visit(&mut self, id: OperatorId, read: &[Scalar], mut is_new: bool) -> Option<Rewrite> {
        let (plan, mut below) = (self.plan, Vec::new());
        let own: Vec<&Scalar> = match &plan[id].kind {
            Kind::Projection(expressions) | Kind::Filter(expressions) => expressions.iter().collect(),
            Kind::Join(_, conditions) => conditions.iter().map(|condition| &condition.test).collect(),
            _ => return None,
        };
        if own.iter().any(|scalar| scalar.is_volatile()) {
            return None;
        }
        if let Kind::Projection(_) = plan[id].kind {
            // A column that is not read becomes NULL, on which some function might fail.
            let matters = |(column, scalar): &(&ColumnId, &Scalar)| {
                !safety::keeps_null(scalar) || read.iter().any(|read| read.as_column() == Some(**column))
            };
            add_columns(&mut below, plan[id].columns.iter().zip(own).filter(matters).map(|(_, scalar)| scalar));
        } else {
            let begins_region = is_inner_join(plan, id)
                || matches!(plan[id].kind, Kind::Filter(_)) && is_inner_join(plan, plan.source(id));
            if begins_region && is_new {
                match self.rewrite(id, read) {
                    Ok(None) => is_new = false,
                    Ok(found) => return found,
                    Err(reason) => self.refusals.extend((!self.refusals.contains(&reason)).then_some(reason)),
                }
            }
            is_new |= !begins_region;
            add_columns(&mut below, read.iter().chain(own));
        }
        plan[id].children.iter().find_map(|&child| self.visit(child, &below, is_new))
    }

    /// `None` if the joins from `top` down have no cycle.
    fn rewrite(&self, top: OperatorId, read: &[Scalar]) -> Result<Option<Rewrite>, String> {
        let (plan, mut opaque) = (self.plan, HashSet::new());
        let mut statistics = Statistics::new(plan, self.options.trust_statistics);
        statistics.add_leaf(top, false);
        loop {
            let region = Region::new(plan, &statistics, top, &opaque)?;
            let bags = hypergraph::bags(&region.variable_sets());
            let in_bags = bags.iter().fold(0, |all, bag| all | bag);
            let is_filter = |&&(join, relations): &&(OperatorId, Relations)| {
                let own = relations & in_bags;
                own.is_power_of_two() && plan[join].rows < FILTERING_SHARE * region.relations[own.ilog2() as usize].rows
            };
            match region.joins.iter().rfind(is_filter) {
                Some(&(join, _)) => _ = opaque.insert(join),
                None if bags.is_empty() => return Ok(None),
                None => {
                    let mut given = HashSet::new();
                    plan.visit_columns(top, &mut |column| _ = given.insert(column));
                    let column = |read: &Scalar| {
                        Some((read.as_column().filter(|own| given.contains(own))?, region.resolve(read)))
                    };
                    return self.with_bags(&region, &bags, top, read.iter().filter_map(column).collect()).map(Some);
                }
            }
        }
    }

    fn with_bags(
        &self,
        region: &Region,
        bags: &[Relations],
        top: OperatorId,
        columns: Vec<(ColumnId, Scalar)>,
    ) -> Result<Rewrite, String> {
        let mut builders: Vec<_> = bags.iter().map(|&bag| bag::Builder::new(region, bag)).collect();
        let mut conditions: Vec<Scalar> = region.conditions.iter().map(|(condition, _)| condition.clone()).collect();
        conditions.retain(|condition| !builders.iter_mut().any(|builder| builder.take_test(condition)));

        let in_bags = bags.iter().fold(0, |all, bag| all | bag);
        let others = (0..region.relations.len()).map(|relation| 1 << relation).filter(|other| other & in_bags == 0);
        let (parts, mut chain) = link(region, bags.iter().copied().chain(others).collect(), conditions);
        let mut read = Vec::new();
        add_columns(&mut read, chain.iter().flat_map(|link| link.filters.iter().chain(&link.conditions)));
        add_columns(&mut read, columns.iter().map(|(_, scalar)| scalar));
        let finish = |builder: bag::Builder| {
            let (relations, is_own) =
                (builder.relations, |column: &&Scalar| region.relations_of(column) & builder.relations != 0);
            let outputs = read.iter().filter(is_own).cloned().collect();
            (relations, builder.finish(outputs, self.scans))
        };
        let built: Vec<(Relations, Bag)> = builders.into_iter().map(finish).collect();
        let reason = match gate::judge(region, &built, self.options.memory_limit) {
            Err(reason) if !self.options.force => return Err(reason),
            Ok(reason) | Err(reason) => reason,
        };

        let mut most_rows = 0f64;
        for (link, part) in chain.iter_mut().zip(parts) {
            if let Some(bag) = bags.iter().position(|&bag| bag == part) {
                (link.input, link.rows) = (LinkInput::Bag(bag), built[bag].1.plan.rows().max(1.0));
            }
            (link.probes, most_rows) = (link.rows > most_rows, most_rows.max(link.rows));
        }
        let summaries: Vec<&str> = built.iter().map(|(_, bag)| &*bag.summary).collect();
        let reason = format!("{}; {reason}", summaries.join("; "));
        let bags = built.into_iter().map(|(relations, mut bag)| (inner_chain(region, relations, &mut bag), bag));
        Ok(Rewrite { top, columns, chain, bags: bags.collect(), reason })
    }
}

/// Joins the `parts` in turn, the first one first, and then always that with the most variables in common with one that
/// is joined. Returns them in that order. A part of several relations is left for the caller to fill in.
fn link(region: &Region, mut parts: Vec<Relations>, mut conditions: Vec<Scalar>) -> (Vec<Relations>, Vec<Link>) {
    let (sets, mut order, mut chain, mut joined) = (region.variable_sets(), Vec::new(), Vec::new(), 0);
    while !parts.is_empty() {
        let common =
            |part: Relations, other: Relations| sets.iter().filter(|&set| set & part != 0 && set & other != 0).count();
        let best = (0..parts.len()).rev().max_by_key(|&at| order.iter().map(|&other| common(parts[at], other)).max());
        let part = parts.remove(best.expect("one is left"));
        let relation = &region.relations[part.ilog2() as usize];
        let mut filters = if part.is_power_of_two() { relation.filters.clone() } else { Vec::new() };
        filters.extend(conditions.extract_if(.., |condition| region.relations_of(condition) & !part == 0));
        let mut own: Vec<Scalar> = region
            .variables
            .iter()
            .filter_map(|variable| {
                let first = order.iter().find(|&other| other & variable.relations() != 0)?;
                variable.equality(*first, part)
            })
            .collect();
        joined |= part;
        own.extend(conditions.extract_if(.., |condition| region.relations_of(condition) & !joined == 0));
        order.push(part);
        chain.push(Link {
            input: LinkInput::Subplan(relation.operator),
            filters,
            conditions: own,
            rows: relation.rows,
            probes: false,
        });
    }
    (order, chain)
}

/// The joins that a bag stands for. Its inputs then name their relations by their places in this chain.
fn inner_chain(region: &Region, relations: Relations, bag: &mut Bag) -> Vec<Link> {
    let (order, mut chain) = link(region, members(relations).map(|relation| 1 << relation).collect(), Vec::new());
    for input in &mut bag.inputs {
        let scan = region.relations[input.relation].operator;
        input.relation = order.iter().position(|&part| part == 1 << input.relation).expect("it is in the bag");
        if let Some((filters, drops_filters)) = input.shared.clone() {
            let link = &mut chain[input.relation];
            (link.input, link.filters) = (LinkInput::SharedScan { scan, drops_filters }, filters);
        }
    }
    chain
}
