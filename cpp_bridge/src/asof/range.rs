//! Matching a range join, and starting one.

use cxx::{CxxString, SharedPtr, UniquePtr};
use merganser_kernels::range_join::matching::{Match, Options, match_join, picking};
use merganser_kernels::range_join::{RangeJoin, Shape};

use super::AsOfJoin;
use super::ffi::{AsOfPredicate, AsOfSpec, HostPool, PlanForm, RangeRecipe, RangeSide};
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
    force: bool,
    trust_statistics: bool,
    summary: &mut String,
) -> Guarded<Vec<RangeRecipe>> {
    guard(|| {
        let found = match_join(&Reader::new(plan).plan(), top, Options { force, trust_statistics });
        summary.clone_from(found.as_ref().map_or_else(|reason| reason, |found| &found.summary));
        Ok(found.into_iter().map(recipe).collect())
    })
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
        let width = if shape.0.is_wide() { Timed::Wide(()) } else { Timed::Narrow(()) };
        Ok(Box::new(AsOfJoin(Kernel::Range(
            timed!(map width, () => RangeJoin::new(&pool, budget, spec, shape.0.clone())),
        ))))
    })
}
