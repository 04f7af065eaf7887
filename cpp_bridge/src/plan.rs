//! DuckDB's plans and expressions as C++ hands them over, and the planners' expressions as they go back.
//!
//! C++ passes DuckDB's own names for kinds of operator, expression and type. `read.rs` turns those that it knows into
//! the kernels' forms and calls the rest `Other`, so a kind that a later DuckDB adds is never mistaken for another.

pub mod read;
pub mod write;

use merganser_kernels::expression::monotonicity::Timeline;
use merganser_kernels::logical::safety;

use crate::guard::{Guarded, guard};

#[cxx::bridge(namespace = "merganser")]
pub mod ffi {
    struct TypeForm {
        /// A `LogicalTypeId`.
        name: String,
        kind: ValueKind,
        digits: u8,
        scale: u8,
        has_alias: bool,
        is_key: bool,
        has_nested_floats: bool,
    }

    #[derive(Default)]
    struct ColumnForm {
        table: u64,
        index: usize,
    }

    struct ConstantForm {
        is_null: bool,
        /// Rounded. NaN unless it is a number, a date, a timestamp or a boolean.
        number: f64,
        /// An integer that fits, or an interval's microseconds.
        integer: i64,
        months: i32,
        days: i32,
    }

    struct ScalarForm {
        /// An `ExpressionType`.
        operation: String,
        /// The name of a function or a column, or the text of a short string constant.
        label: String,
        /// A place in the list of types.
        type_number: usize,
        arguments: Vec<ScalarForm>,
        origin: usize,
        identity: usize,
        is_volatile: bool,
        declares_errors: bool,
        is_try_cast: bool,
        column: ColumnForm,
        constant: ConstantForm,
        /// For each argument of a function: 1 if the result rises with it, -1 if it falls, and otherwise 0.
        slopes: Vec<i8>,
        /// The two comparisons of a BETWEEN, as `ExpressionType`s.
        comparisons: Vec<String>,
    }

    struct AggregateForm {
        name: String,
        type_number: usize,
        arguments: Vec<ScalarForm>,
        /// At most one.
        filter: Vec<ScalarForm>,
        has_modifiers: bool,
        is_built_in: bool,
        /// Empty unless it gives its state.
        state: Vec<StateFieldForm>,
    }

    struct StateFieldForm {
        path: String,
        type_number: usize,
    }

    struct SortKeyForm {
        value: ScalarForm,
        descending: bool,
        nulls_first: bool,
    }

    /// See `ScanFeature` in the kernels.
    struct ScanFeatures {
        pruned_files: bool,
        multi_column_filter: bool,
        row_numbers: bool,
        ordinality: bool,
        sample: bool,
        computed_columns: bool,
        chosen_row_groups: bool,
        other_input: bool,
    }

    struct ScanColumnForm {
        is_stored: bool,
        stored: u64,
        type_number: usize,
        takes_filters: bool,
    }

    #[derive(Clone)]
    struct ColumnStatisticsForm {
        is_known: bool,
        nullable: bool,
        /// Zero if it is not known.
        distinct: f64,
        has_range: bool,
        low: f64,
        high: f64,
    }

    struct ScanStatisticsForm {
        rows: f64,
        columns: Vec<ColumnStatisticsForm>,
    }

    struct ScanForm {
        function: String,
        source: String,
        features: ScanFeatures,
        columns: Vec<ScanColumnForm>,
        statistics: ScanStatisticsForm,
    }

    struct OperatorForm {
        /// A `LogicalOperatorType`.
        operation: String,
        name: String,
        children: Vec<usize>,
        columns: Vec<ColumnForm>,
        rows: f64,
        /// A projection's columns, the conditions of a filter or a join, an aggregate's groups, DISTINCT's targets, or
        /// the partitions of a window.
        expressions: Vec<ScalarForm>,
        /// For each condition of a join, whether it compares one side with the other.
        compares_sides: Vec<bool>,
        aggregates: Vec<AggregateForm>,
        /// The order of DISTINCT ON or of a window.
        order: Vec<SortKeyForm>,
        /// A `JoinType`, or the `ExpressionType` of a window's only function; or `ALL` for UNION ALL, `ON` for
        /// DISTINCT ON, and `SETS` for grouping sets.
        variant: String,
        /// At most one: the body of the CTE that it reads.
        definition: Vec<usize>,
        /// At most one.
        scan: Vec<ScanForm>,
    }

    struct PlanForm {
        types: Vec<TypeForm>,
        operators: Vec<OperatorForm>,
    }

    /// One of the types that C++ handed over or, if it has a name, the `LogicalTypeId` of that name.
    #[derive(Default)]
    struct TypeRecipe {
        number: usize,
        name: String,
    }

    /// How to make an expression.
    #[derive(Default)]
    struct ScalarRecipe {
        /// The `ExpressionType` of a new node. If this is empty, the node is a copy of `origin`.
        operation: String,
        origin: usize,
        result: TypeRecipe,
        arguments: Vec<ScalarRecipe>,
        /// The place of a new column reference, or the text of a new constant, which is empty for NULL.
        index: usize,
        text: String,
    }

    struct FilterTarget {
        scan: usize,
        column: usize,
    }

    struct TimelineForm {
        left_time: ScalarForm,
        right_time: ScalarForm,
        left_columns: usize,
        forward: bool,
    }

    struct PredicateRecipe {
        bounds: Vec<ScalarRecipe>,
        filters: Vec<ScalarRecipe>,
    }

    extern "C++" {
        include!("merganser-bridge/src/host.rs.h");

        type ValueKind = crate::host::ffi::ValueKind;
    }

    extern "Rust" {
        fn may_copy(plan: &PlanForm, top: usize) -> Result<bool>;
        fn uncopyable_parts(plan: &PlanForm, top: usize) -> Result<Vec<usize>>;
        fn filter_targets(plan: &PlanForm, top: usize, key: &ScalarForm) -> Result<Vec<FilterTarget>>;
        fn split_predicate(plan: &PlanForm, terms: &[ScalarForm], timeline: &TimelineForm) -> Result<PredicateRecipe>;
    }

    impl Vec<TypeRecipe> {}
}

fn may_copy(plan: &ffi::PlanForm, top: usize) -> Guarded<bool> {
    guard(|| Ok(safety::may_copy(&read::Reader::new(plan).plan(), top)))
}

fn uncopyable_parts(plan: &ffi::PlanForm, top: usize) -> Guarded<Vec<usize>> {
    guard(|| Ok(safety::uncopyable_parts(&read::Reader::new(plan).plan(), top)))
}

fn filter_targets(plan: &ffi::PlanForm, top: usize, key: &ffi::ScalarForm) -> Guarded<Vec<ffi::FilterTarget>> {
    guard(|| {
        let reader = read::Reader::new(plan);
        let targets = safety::filter_targets(&reader.plan(), top, &reader.scalar(key));
        Ok(targets.into_iter().map(|(scan, column)| ffi::FilterTarget { scan, column }).collect())
    })
}

fn split_predicate(
    plan: &ffi::PlanForm,
    terms: &[ffi::ScalarForm],
    timeline: &ffi::TimelineForm,
) -> Guarded<ffi::PredicateRecipe> {
    guard(|| {
        let reader = read::Reader::new(plan);
        let timeline = Timeline {
            left_time: reader.scalar(&timeline.left_time),
            right_time: reader.scalar(&timeline.right_time),
            left_columns: timeline.left_columns,
            forward: timeline.forward,
        };
        let predicate = timeline.split(&reader.scalars(terms));
        Ok(ffi::PredicateRecipe {
            bounds: write::scalars(&predicate.bounds),
            filters: write::scalars(&predicate.filters),
        })
    })
}
