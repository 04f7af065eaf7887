//! What matching an aggregation gives C++. `merganser_kernels::aggjoin::matching` explains the parts.

use std::collections::HashMap;

use merganser_kernels::aggjoin::matching::stages::{self, Merge, Rival};
use merganser_kernels::aggjoin::matching::{self, Match, MatchedLeaf, Options, ResultColumn, group_by};
use merganser_kernels::aggjoin::plan::Plan;
use merganser_kernels::logical::skew;

use crate::guard::{Guarded, guard};
use crate::plan::ffi::{AggregateForm, PlanForm};
use crate::plan::read::Reader;
use crate::plan::write;

#[cxx::bridge(namespace = "merganser")]
pub mod ffi {
    struct MatchOptions {
        force: bool,
        trust_statistics: bool,
        memory_limit: u64,
        is_skewed: bool,
    }

    struct InputRecipe {
        scalar: ScalarRecipe,
        is_key: bool,
        defers_errors: bool,
    }

    struct LeafRecipe {
        subplan: usize,
        inputs: Vec<InputRecipe>,
    }

    enum ResultKind {
        Value,
        DecimalSum,
        Average,
        State,
    }

    struct ResultRecipe {
        kind: ResultKind,
        value: ScalarRecipe,
        /// The count of an average, whose `value` is the sum; or the fields of a state, whose `value` says that it is there.
        others: Vec<ScalarRecipe>,
        /// The type of an average's argument, or of a state.
        of_type: TypeRecipe,
    }

    #[derive(Default)]
    struct MatchRecipe {
        reason: String,
        /// Empty if the aggregation stays native.
        leaves: Vec<LeafRecipe>,
        emitted: Vec<TypeRecipe>,
        columns: Vec<ResultRecipe>,
        error_columns: Vec<usize>,
        shares_scans: bool,
        cost: f64,
        may_need_stages: bool,
    }

    /// At most one: the call that gives an aggregate's state.
    struct ExportForm {
        call: Vec<AggregateForm>,
    }

    enum MergeKind {
        States,
        Once,
        Discrete,
        Continuous,
        Deviation,
    }

    struct PartRecipe {
        found: MatchRecipe,
        /// At most one.
        filter: Vec<ScalarRecipe>,
        row: Vec<ScalarRecipe>,
        rows: f64,
    }

    #[derive(Default)]
    struct StagesRecipe {
        reason: String,
        /// Empty if there are no stages.
        parts: Vec<PartRecipe>,
        is_merged: bool,
        merges: Vec<MergeKind>,
        kept: Vec<usize>,
    }

    struct ScannedKey {
        scan: usize,
        column: usize,
        rows: f64,
    }

    struct SampledJoin {
        smaller: ScannedKey,
        larger: ScannedKey,
    }

    struct Stretch {
        hashes: Vec<u64>,
    }

    struct KeySample {
        /// Of the whole side.
        rows: f64,
        stretches: Vec<Stretch>,
    }

    extern "C++" {
        include!("merganser-bridge/src/plan.rs.h");

        type PlanForm = crate::plan::ffi::PlanForm;
        type AggregateForm = crate::plan::ffi::AggregateForm;
        type ScalarRecipe = crate::plan::ffi::ScalarRecipe;
        type TypeRecipe = crate::plan::ffi::TypeRecipe;
    }

    impl Vec<ExportForm> {}

    extern "Rust" {
        fn aggjoin_supports(plan: &PlanForm, aggregate: &AggregateForm) -> Result<bool>;
        fn most_held_groups() -> Result<usize>;
        fn group_by_may_pay(input_rows: f64) -> Result<bool>;
        fn keys_to_sample(plan: &PlanForm, aggregation: usize) -> Result<Vec<SampledJoin>>;
        fn has_common_key(sample: &KeySample) -> Result<bool>;
        fn is_skewed(first: &KeySample, second: &KeySample) -> Result<bool>;
    }
}

fn keys_to_sample(plan: &PlanForm, aggregation: usize) -> Guarded<Vec<ffi::SampledJoin>> {
    guard(|| {
        let plan = Reader::new(plan).plan();
        let key = |skew::ScannedKey { scan, column, rows }| ffi::ScannedKey { scan, column, rows };
        let joins = skew::keys_to_sample(&plan, plan[aggregation].children[0]).into_iter();
        Ok(joins.map(|[smaller, larger]| ffi::SampledJoin { smaller: key(smaller), larger: key(larger) }).collect())
    })
}

fn group_by_may_pay(input_rows: f64) -> Guarded<bool> {
    guard(|| Ok(input_rows >= group_by::FEWEST_ROWS))
}

fn most_held_groups() -> Guarded<usize> {
    guard(|| Ok(matching::host_pushdown::MOST_HELD_GROUPS))
}

fn common_values(sample: &ffi::KeySample) -> HashMap<u64, f64> {
    skew::common_values(&Vec::from_iter(sample.stretches.iter().map(|stretch| &stretch.hashes[..])))
}

fn has_common_key(sample: &ffi::KeySample) -> Guarded<bool> {
    guard(|| Ok(!common_values(sample).is_empty()))
}

fn is_skewed(first: &ffi::KeySample, second: &ffi::KeySample) -> Guarded<bool> {
    guard(|| Ok(skew::is_skewed([&common_values(first), &common_values(second)], [first.rows, second.rows])))
}

fn aggjoin_supports(plan: &PlanForm, aggregate: &AggregateForm) -> Guarded<bool> {
    guard(|| Ok(matching::is_supported(&Reader::new(plan).aggregate(aggregate))))
}

impl From<&ffi::MatchOptions> for Options {
    fn from(options: &ffi::MatchOptions) -> Self {
        let memory_limit = options.memory_limit.try_into().unwrap_or(usize::MAX);
        let &ffi::MatchOptions { force, trust_statistics, is_skewed, .. } = options;
        Self { force, trust_statistics, memory_limit, is_skewed, replaces_pushdown: false }
    }
}

/// The plan is `None` if the aggregation stays native.
pub fn find(form: &PlanForm, aggregation: usize, options: &ffi::MatchOptions) -> (ffi::MatchRecipe, Option<Plan>) {
    let logical = Reader::new(form).plan();
    let (recipe, plan) = outcome(matching::match_aggregation(&logical, aggregation, options.into()));
    (ffi::MatchRecipe { may_need_stages: stages::may_need_stages(&logical, aggregation), ..recipe }, plan)
}

/// As [`find`], for a DIRECT_GROUP_BY.
pub fn find_group_by(
    form: &PlanForm,
    aggregation: usize,
    options: &ffi::MatchOptions,
) -> (ffi::MatchRecipe, Option<Plan>) {
    outcome(group_by::match_group_by(&Reader::new(form).plan(), aggregation, options.into()))
}

fn outcome(found: Result<Match, String>) -> (ffi::MatchRecipe, Option<Plan>) {
    match found {
        Err(reason) => (ffi::MatchRecipe { reason, ..Default::default() }, None),
        Ok(found) => (recipe(&found), Some(found.plan)),
    }
}

/// `whole` is what [`find`] gave. There is a plan for each part.
pub fn find_stages(
    form: &PlanForm,
    aggregation: usize,
    exports: &[ffi::ExportForm],
    options: &ffi::MatchOptions,
    whole: &ffi::MatchRecipe,
) -> (ffi::StagesRecipe, Vec<Plan>) {
    let reader = Reader::new(form);
    let exports: Vec<_> = exports.iter().map(|export| export.call.first().map(|call| reader.aggregate(call))).collect();
    let rival = (!whole.leaves.is_empty()).then_some(Rival { leaves: whole.leaves.len(), cost: whole.cost });
    let found = match stages::stage_aggregation(&reader.plan(), aggregation, &exports, options.into(), rival) {
        Err(reason) => return (ffi::StagesRecipe { reason, ..Default::default() }, Vec::new()),
        Ok(found) => found,
    };
    let part = |part: &stages::Part| ffi::PartRecipe {
        found: recipe(&part.found),
        filter: write::scalars(part.filter.as_slice()),
        row: write::scalars(&part.row),
        rows: part.found.plan.costs.estimates().groups,
    };
    let merge = |merge: &Merge| match merge {
        Merge::States => ffi::MergeKind::States,
        Merge::Once => ffi::MergeKind::Once,
        Merge::Discrete => ffi::MergeKind::Discrete,
        Merge::Continuous => ffi::MergeKind::Continuous,
        Merge::Deviation => ffi::MergeKind::Deviation,
    };
    let recipe = ffi::StagesRecipe {
        reason: found.reason,
        parts: found.parts.iter().map(part).collect(),
        is_merged: found.merges.is_some(),
        merges: found.merges.iter().flatten().map(merge).collect(),
        kept: found.kept,
    };
    (recipe, found.parts.into_iter().map(|part| part.found.plan).collect())
}

fn recipe(found: &Match) -> ffi::MatchRecipe {
    ffi::MatchRecipe {
        reason: found.reason.clone(),
        leaves: found.leaves.iter().map(leaf).collect(),
        emitted: found.layout.emitted.iter().copied().map(write::ty).collect(),
        columns: found.layout.columns.iter().map(result_column).collect(),
        error_columns: found.layout.error_columns.clone(),
        shares_scans: found.shares_scans,
        cost: found.plan.costs.estimates().fused,
        may_need_stages: false,
    }
}

fn leaf(leaf: &MatchedLeaf) -> ffi::LeafRecipe {
    let inputs = leaf.inputs.iter().map(|input| ffi::InputRecipe {
        scalar: write::scalar(&input.scalar),
        is_key: input.is_key,
        defers_errors: input.defers_errors,
    });
    ffi::LeafRecipe { subplan: leaf.operator, inputs: inputs.collect() }
}

fn result_column(column: &ResultColumn) -> ffi::ResultRecipe {
    let plain = |kind, value| ffi::ResultRecipe {
        kind,
        value: write::scalar(value),
        others: Vec::new(),
        of_type: Default::default(),
    };
    match column {
        ResultColumn::Value(value) => plain(ffi::ResultKind::Value, value),
        ResultColumn::DecimalSum(sum) => plain(ffi::ResultKind::DecimalSum, sum),
        ResultColumn::Average { sum, count, argument } => ffi::ResultRecipe {
            others: vec![write::scalar(count)],
            of_type: write::ty(*argument),
            ..plain(ffi::ResultKind::Average, sum)
        },
        ResultColumn::State { ty, present, fields } => ffi::ResultRecipe {
            others: write::scalars(fields),
            of_type: write::ty(*ty),
            ..plain(ffi::ResultKind::State, present)
        },
    }
}
