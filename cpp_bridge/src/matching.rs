//! What matching an aggregation gives C++. `merganser_kernels::aggjoin::matching` explains the parts.

use merganser_kernels::aggjoin::matching::{self, MatchedLeaf, Options, ResultColumn};
use merganser_kernels::aggjoin::plan::Plan;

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
    }

    struct ResultRecipe {
        kind: ResultKind,
        value: ScalarRecipe,
        /// These two are for an average, whose `value` is the sum.
        count: ScalarRecipe,
        argument: TypeRecipe,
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
    }

    extern "C++" {
        include!("merganser-bridge/src/plan.rs.h");

        type PlanForm = crate::plan::ffi::PlanForm;
        type AggregateForm = crate::plan::ffi::AggregateForm;
        type ScalarRecipe = crate::plan::ffi::ScalarRecipe;
        type TypeRecipe = crate::plan::ffi::TypeRecipe;
    }

    extern "Rust" {
        fn aggjoin_supports(plan: &PlanForm, aggregate: &AggregateForm) -> Result<bool>;
    }
}

fn aggjoin_supports(plan: &PlanForm, aggregate: &AggregateForm) -> Guarded<bool> {
    guard(|| Ok(matching::is_supported(&Reader::new(plan).aggregate(aggregate))))
}

impl From<&ffi::MatchOptions> for Options {
    fn from(options: &ffi::MatchOptions) -> Self {
        let memory_limit = options.memory_limit.try_into().unwrap_or(usize::MAX);
        Self { force: options.force, trust_statistics: options.trust_statistics, memory_limit }
    }
}

/// The plan is `None` if the aggregation stays native.
pub fn find(form: &PlanForm, aggregation: usize, options: &ffi::MatchOptions) -> (ffi::MatchRecipe, Option<Plan>) {
    match matching::match_aggregation(&Reader::new(form).plan(), aggregation, options.into()) {
        Err(reason) => (ffi::MatchRecipe { reason, ..Default::default() }, None),
        Ok(found) => {
            let recipe = ffi::MatchRecipe {
                reason: found.reason,
                leaves: found.leaves.iter().map(leaf).collect(),
                emitted: found.layout.emitted.into_iter().map(write::ty).collect(),
                columns: found.layout.columns.iter().map(result_column).collect(),
                error_columns: found.layout.error_columns,
                shares_scans: found.shares_scans,
            };
            (recipe, Some(found.plan))
        }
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
        count: Default::default(),
        argument: Default::default(),
    };
    match column {
        ResultColumn::Value(value) => plain(ffi::ResultKind::Value, value),
        ResultColumn::DecimalSum(sum) => plain(ffi::ResultKind::DecimalSum, sum),
        ResultColumn::Average { sum, count, argument } => ffi::ResultRecipe {
            count: write::scalar(count),
            argument: write::ty(*argument),
            ..plain(ffi::ResultKind::Average, sum)
        },
    }
}
