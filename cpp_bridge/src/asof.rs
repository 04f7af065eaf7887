//! The kernels of ASOF joins and range joins, which C++ drives in the same steps. `merganser_kernels::asof` says what
//! each is for.
//!
//! A function that takes `ColumnView`s is unsafe as `host::columns` is. One that fills a slice with row numbers returns
//! how many there are, and leaves the slice alone if they are all the rows.

mod adjacent;
pub(crate) mod callbacks;
mod join;
mod output;
mod range;
mod small_left;
mod timed;

use adjacent::resolve_adjacent;
use join::{AsOfJoin, AsOfRightSink, AsOfStream, finish_right_sink, new_asof_join};
use output::{AsOfJob, AsOfOutput, AsOfReader};
use range::{RangeShape, judge_subquery, match_best_join, match_range_join, may_pick_rows, new_range_join};
use small_left::{AsOfLeftSink, AsOfSmallLeft, asof_left_is_small, dimension_narrows_left, new_asof_small_left};

#[cxx::bridge(namespace = "merganser")]
pub(crate) mod ffi {
    struct AsOfKey {
        kind: ValueKind,
        /// IS NOT DISTINCT FROM
        nullable: bool,
    }

    struct AsOfSide {
        output: Vec<ValueKind>,
        tested: Vec<ValueKind>,
        is_outer: bool,
    }

    struct AsOfSpec {
        keys: Vec<AsOfKey>,
        time: ValueKind,
        forward: bool,
        strict: bool,
        left: AsOfSide,
        right: AsOfSide,
        /// One past the last output column stands for none.
        tested_outputs: Vec<usize>,
        keeps_order: bool,
    }

    /// So many rows of the result have been written, whose left rows are as the module's comment says.
    struct ProbedRows {
        rows: usize,
        /// The left rows are those of the batch, once each and in order.
        is_whole_batch: bool,
        /// The same batch is to be given again.
        has_more: bool,
    }

    struct RangeSide {
        /// Which child of the join it is.
        child: usize,
        is_outer: bool,
        search: Vec<ScalarRecipe>,
    }

    /// See `range_join::matching::Match` in the kernels.
    struct RangeRecipe {
        join: usize,
        null_safe: Vec<bool>,
        left: RangeSide,
        right: RangeSide,
        /// At most one each.
        first_test: Vec<ScalarRecipe>,
        second_test: Vec<ScalarRecipe>,
        shape: Box<RangeShape>,
        /// The join chooses each left row's best partners by itself.
        is_exact: bool,
    }

    struct RangeOptions {
        force: bool,
        trust_statistics: bool,
    }

    /// See `range_join::matching::Surroundings` in the kernels.
    struct SubquerySurroundings {
        is_filtered: bool,
        meets_more_rows: bool,
    }

    struct BestJoinRecipe {
        is_asof: bool,
        /// At most one.
        recipes: Vec<RangeRecipe>,
        /// What the recipe's search does, or why there is none.
        summary: String,
    }

    enum AsOfVerdict {
        OutOfBounds,
        Fails,
        Passes,
    }

    /// The filter's values are the list, or else the bounds that it has, the lower first.
    struct AsOfScanFilter {
        listed: usize,
        has_lower: bool,
        has_upper: bool,
    }

    /// The layout of DuckDB's sort keys, in words, and the state of one task's adjacent probe.
    struct AdjacentState {
        stride: usize,
        words: usize,
        variable: bool,
        strict: bool,
        near: bool,
    }

    unsafe extern "C++" {
        include!("merganser-bridge/src/host.rs.h");
        include!("merganser-bridge/src/plan.rs.h");
        include!("merganser-bridge/src/scheduler.rs.h");
        include!("asof/operators/predicate.hpp");

        type ValueKind = crate::host::ffi::ValueKind;
        type ColumnView = crate::host::ffi::ColumnView;
        type HostPool = crate::host::ffi::HostPool;
        type PlanForm = crate::plan::ffi::PlanForm;
        type ScalarRecipe = crate::plan::ffi::ScalarRecipe;
        type JobPhase = crate::scheduler::ffi::JobPhase;

        type ColumnWriter;
        #[rust_name = "room"]
        fn Room(self: Pin<&mut ColumnWriter>, column: usize, rows: usize) -> Result<&mut [u8]>;
        #[rust_name = "finish"]
        unsafe fn Finish(self: Pin<&mut ColumnWriter>, column: usize, rows: usize, validity: &[u64]) -> Result<()>;

        type AsOfPredicate;
        #[rust_name = "steps"]
        fn Steps(self: &AsOfPredicate) -> bool;
        #[rust_name = "new_test"]
        fn NewTest(self: &AsOfPredicate) -> Result<UniquePtr<AsOfPairTest>>;

        type AsOfPairTest;
        #[rust_name = "start"]
        fn Start(self: Pin<&mut AsOfPairTest>) -> Result<Pin<&mut ColumnWriter>>;
        #[rust_name = "judge"]
        fn Judge(self: Pin<&mut AsOfPairTest>, verdicts: &mut [AsOfVerdict]) -> Result<()>;
    }

    extern "Rust" {
        type AsOfJoin;
        fn new_asof_join(
            pool: SharedPtr<HostPool>,
            spec: &AsOfSpec,
            predicate: UniquePtr<AsOfPredicate>,
        ) -> Result<Box<AsOfJoin>>;
        fn new_sharer(
            &self,
            pool: SharedPtr<HostPool>,
            spec: &AsOfSpec,
            predicate: UniquePtr<AsOfPredicate>,
        ) -> Result<Box<AsOfJoin>>;
        fn right_threads(&self) -> Result<usize>;
        fn new_sink(&self) -> Result<Box<AsOfRightSink>>;
        fn new_filtered_sink(&self, left: &AsOfSmallLeft) -> Result<Box<AsOfRightSink>>;
        fn gives_nothing(&self) -> Result<bool>;
        fn finish_right(&self) -> Result<Box<AsOfJob>>;
        fn has_spilled(&self) -> Result<bool>;
        fn left_threads(&self) -> Result<usize>;
        fn new_stream(&self) -> Result<Box<AsOfStream>>;
        fn late_output(&self) -> Result<Box<AsOfOutput>>;
        /// The report is empty if there is nothing new.
        fn take_report(&self) -> Result<String>;
    }

    extern "Rust" {
        type RangeShape;
        /// Whether an aggregate of this name can be one that picks each group's best rows.
        fn may_pick_rows(aggregate: &CxxString) -> Result<bool>;
        /// Gives one recipe and says what its search does, or none and the reason.
        fn match_range_join(
            plan: &PlanForm,
            top: usize,
            options: RangeOptions,
            summary: &mut String,
        ) -> Result<Vec<RangeRecipe>>;
        /// For these two, `top` is a DISTINCT ON over the join, which has the order of the best `rows`. The first says why a
        /// subquery is left to DuckDB, or nothing.
        fn judge_subquery(
            plan: &PlanForm,
            top: usize,
            rows: u32,
            has_aggregates: bool,
            around: SubquerySurroundings,
            options: RangeOptions,
        ) -> Result<String>;
        fn match_best_join(plan: &PlanForm, top: usize, rows: u32, trust_statistics: bool) -> Result<BestJoinRecipe>;
        fn new_range_join(
            pool: SharedPtr<HostPool>,
            spec: &AsOfSpec,
            shape: &RangeShape,
            predicate: UniquePtr<AsOfPredicate>,
        ) -> Result<Box<AsOfJoin>>;
    }

    extern "Rust" {
        type AsOfRightSink;
        fn wants_rows(&self) -> Result<bool>;
        unsafe fn choose(&mut self, search: &[ColumnView], rows: &mut [u32]) -> Result<usize>;
        unsafe fn append(&mut self, output: &[ColumnView], search: &[ColumnView], order: u64) -> Result<()>;
        fn finish_right_sink(sink: Box<AsOfRightSink>) -> Result<()>;
    }

    extern "Rust" {
        type AsOfStream;
        unsafe fn probe(
            &mut self,
            search: &[ColumnView],
            right: Pin<&mut ColumnWriter>,
            rows: &mut [u32],
        ) -> Result<ProbedRows>;
        unsafe fn spill(&mut self, output: &[ColumnView], search: &[ColumnView]) -> Result<()>;
        fn finish(&mut self) -> Result<()>;
    }

    extern "Rust" {
        type AsOfSmallLeft;
        fn asof_left_is_small(left_rows: u64, right_rows: u64) -> Result<bool>;
        fn dimension_narrows_left(plan: &PlanForm, top: usize, left: f64, kept: f64, right: f64) -> Result<bool>;
        fn new_asof_small_left(
            pool: SharedPtr<HostPool>,
            spec: &AsOfSpec,
            right_rows: u64,
        ) -> Result<Box<AsOfSmallLeft>>;
        fn threads(&self) -> Result<usize>;
        fn new_sink(&self) -> Result<Box<AsOfLeftSink>>;
        fn finish_sink(&self, sink: Box<AsOfLeftSink>) -> Result<()>;
        fn finish(&self) -> Result<Box<AsOfJob>>;
        fn scan_filter(&self, column: usize, values: Pin<&mut ColumnWriter>) -> Result<AsOfScanFilter>;
        fn report(&self) -> Result<String>;
        fn output(&self) -> Result<Box<AsOfOutput>>;
    }

    extern "Rust" {
        type AsOfLeftSink;
        unsafe fn append(&mut self, output: &[ColumnView], search: &[ColumnView], order: u64) -> Result<()>;
    }

    extern "Rust" {
        type AsOfJob;
        fn advance(&self) -> Result<JobPhase>;
        fn step(&self, step: usize) -> Result<()>;
    }

    extern "Rust" {
        type AsOfOutput;
        fn advance(&self) -> Result<JobPhase>;
        fn step(&self, step: usize) -> Result<()>;
        fn threads(&self) -> Result<usize>;
        fn progress(&self) -> Result<f64>;
        fn new_reader(&self) -> Result<Box<AsOfReader>>;
    }

    extern "Rust" {
        type AsOfReader;
        /// False at the end. Otherwise it has written so many `rows`, which may be none.
        fn next(&mut self, output: &AsOfOutput, writer: Pin<&mut ColumnWriter>, rows: &mut usize) -> Result<bool>;
        fn task(&self) -> Result<usize>;
    }

    extern "Rust" {
        unsafe fn resolve_adjacent(
            state: &mut AdjacentState,
            left: &[u64],
            right: &[u64],
            is_last: bool,
            counts: &mut [u32],
        ) -> Result<usize>;
    }
}
