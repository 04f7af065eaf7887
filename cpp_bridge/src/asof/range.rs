//! Matching a range join, and starting one.

use cxx::{CxxString, SharedPtr, UniquePtr};
use merganser_kernels::logical::{Kind, LogicalPlan, OperatorId, SortKey};
use merganser_kernels::range_join::matching::{
    self, BestJoin, Match, Options, Surroundings, Wanted, match_join, picking,
};
use merganser_kernels::range_join::{RangeJoin, Shape};

use super::AsOfJoin;
use super::ffi::{
    AsOfPredicate, AsOfSpec, BestJoinRecipe, HostPool, PlanForm, RangeOptions, RangeRecipe, RangeSide,
    SubquerySurroundings,
};
use super::join::with_predicate;
use super::timed::{Kernel, Timed, timed};
use crate::guard::{Guarded, guard};
use crate::host;
use crate::plan::read::Reader;
use crate::plan::write;

pub struct RangeShape(Shape);

pub fn may_pick_rows(aggregate: &CxxString) -> Guarded<bool> {
    guard(|| Ok(picking(&aggregate.to_string_lossy().to_lowercase()).is_some()))
}

pub fn match_range_join(
    plan: &PlanForm,
    top: usize,
    RangeOptions { force, trust_statistics }: RangeOptions,
    summary: &mut String,
) -> Guarded<Vec<RangeRecipe>> {
    guard(|| {
        let found = match_join(&Reader::new(plan).plan(), top, Options { force, trust_statistics });
        summary.clone_from(found.as_ref().map_or_else(|reason| reason, |found| &found.summary));
        Ok(found.into_iter().map(recipe).collect())
    })
}

pub fn judge_subquery(
    plan: &PlanForm,
    top: usize,
    rows: u32,
    has_aggregates: bool,
    SubquerySurroundings { is_filtered, meets_more_rows }: SubquerySurroundings,
    RangeOptions { force, trust_statistics }: RangeOptions,
) -> Guarded<String> {
    guard(|| {
        let plan = Reader::new(plan).plan();
        let (join, order) = ordered_join(&plan, top);
        let wanted = match (rows, has_aggregates) {
            (0, false) => Wanted::Existence,
            (0, true) => Wanted::Aggregates,
            _ => Wanted::Best(order, rows),
        };
        let (around, options) = (Surroundings { is_filtered, meets_more_rows }, Options { force, trust_statistics });
        Ok(matching::judge_subquery(&plan, join, wanted, around, options).err().unwrap_or_default())
    })
}

pub fn match_best_join(plan: &PlanForm, top: usize, rows: u32, trust_statistics: bool) -> Guarded<BestJoinRecipe> {
    guard(|| {
        let plan = Reader::new(plan).plan();
        let (join, order) = ordered_join(&plan, top);
        let found = matching::match_best_join(&plan, join, (order, rows), Options { force: true, trust_statistics });
        let is_asof = matches!(found, Ok(BestJoin::AsOf));
        let (summary, recipes) = match found {
            Ok(BestJoin::AsOf) => ("they are an ASOF join".into(), Vec::new()),
            Ok(BestJoin::Range(found)) => (found.summary.clone(), vec![recipe(*found)]),
            Err(reason) => (reason, Vec::new()),
        };
        Ok(BestJoinRecipe { is_asof, recipes, summary })
    })
}

fn ordered_join(plan: &LogicalPlan, top: OperatorId) -> (OperatorId, Vec<SortKey>) {
    let Kind::DistinctOn { order, .. } = &plan[top].kind else { panic!("a DISTINCT ON has the join's order") };
    (plan[top].children[0], order.clone())
}

fn recipe(found: Match) -> RangeRecipe {
    let side = |side: usize, child| RangeSide {
        child,
        is_outer: found.is_outer[side],
        search: write::scalars(&found.search[side]),
    };
    RangeRecipe {
        join: found.join,
        null_safe: found.null_safe.clone(),
        left: side(0, 1 - found.indexed),
        right: side(1, found.indexed),
        first_test: write::scalars(found.tests[0].as_slice()),
        second_test: write::scalars(found.tests[1].as_slice()),
        is_exact: found.shape.exact.is_some(),
        shape: Box::new(RangeShape(found.shape)),
    }
}

pub fn new_range_join(
    pool: SharedPtr<HostPool>,
    spec: &AsOfSpec,
    shape: &RangeShape,
    predicate: UniquePtr<AsOfPredicate>,
) -> Guarded<Box<AsOfJoin>> {
    guard(|| {
        let (pool, budget, spec) = (host::pool(pool.clone()), host::budget(pool), with_predicate(spec, predicate));
        let width = if shape.0.is_wide { Timed::Wide(()) } else { Timed::Narrow(()) };
        Ok(Box::new(AsOfJoin(Kernel::Range(
            timed!(map width, () => RangeJoin::new(&pool, budget, spec, shape.0.clone())),
        ))))
    })
}
