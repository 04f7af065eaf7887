//! AGGJOIN's planner and its execution, for C++.

use std::pin::Pin;
use std::sync::Arc;

use cxx::SharedPtr;
use merganser_kernels::aggjoin::plan::Plan;
use merganser_kernels::aggjoin::query::JoinKind;
use merganser_kernels::aggjoin::run::{Emitter, Execution, ResultColumn, Selection, Sink};
use merganser_kernels::column::write_values;
use merganser_kernels::error::Result;
use merganser_kernels::host::scheduler::Job;
use merganser_kernels::words::Layout;

use crate::guard::{Guarded, guard};
use crate::host::ffi::{ColumnView, HostPool};
use crate::host::{budget, columns, host_error, pool};
use crate::scheduler::ffi::JobPhase;

#[cxx::bridge(namespace = "merganser")]
mod ffi {
    /// As [`Selection`](super::Selection), with a pointer to as many rows as the batch has.
    struct DictionaryView {
        input: usize,
        rows: *const u32,
        is_new: bool,
    }

    /// A leaf's place in the tree.
    struct PlannedLeaf {
        leaf: usize,
        /// The root is its own parent.
        parent: usize,
        join: String,
        edge_inputs: Vec<usize>,
        needs_null_row: bool,
        is_hub: bool,
        restrictions: Vec<KeyRestriction>,
    }

    struct KeyRestriction {
        child: usize,
        column: usize,
        input: usize,
    }

    struct KeyFilter {
        /// There is no range if `low` is the greater.
        low: i64,
        high: i64,
        /// Zero if there are too many.
        few: usize,
    }

    struct NodeReport {
        node: usize,
        text: String,
    }

    unsafe extern "C++" {
        include!("merganser-bridge/src/host.rs.h");
        include!("merganser-bridge/src/matching.rs.h");
        include!("merganser-bridge/src/scheduler.rs.h");
        include!("aggjoin/operators/result_writer.hpp");

        type PlanForm = crate::plan::ffi::PlanForm;
        type MatchOptions = crate::matching::ffi::MatchOptions;
        type MatchRecipe = crate::matching::ffi::MatchRecipe;
        type ExportForm = crate::matching::ffi::ExportForm;
        type StagesRecipe = crate::matching::ffi::StagesRecipe;
        type ColumnView = crate::host::ffi::ColumnView;
        type HostPool = crate::host::ffi::HostPool;
        type JobPhase = crate::scheduler::ffi::JobPhase;
        type ResultWriter;

        #[rust_name = "values"]
        fn Values(self: Pin<&mut ResultWriter>, column: usize, rows: usize) -> Result<&mut [u8]>;
        /// # Safety
        /// The column's values were just written, and any texts among them are alive.
        #[rust_name = "finish"]
        unsafe fn Finish(self: Pin<&mut ResultWriter>, column: usize, rows: usize, presence: &[u64]) -> Result<()>;
    }

    extern "Rust" {
        type AggJoinPlanner;
        type PartPlanners;
        type AggJoinRun;
        type AggJoinSink;
        type AggJoinEmitter;

        /// Fills `recipe`. The planner is of use only if the recipe has leaves.
        fn match_aggjoin(
            plan: &PlanForm,
            aggregation: usize,
            options: &MatchOptions,
            recipe: &mut MatchRecipe,
        ) -> Result<Box<AggJoinPlanner>>;
        /// The same for a DIRECT_GROUP_BY.
        fn match_group_by(
            plan: &PlanForm,
            aggregation: usize,
            options: &MatchOptions,
            recipe: &mut MatchRecipe,
        ) -> Result<Box<AggJoinPlanner>>;
        /// Fills `recipe`. `whole` is what `match_aggjoin` gave for the same aggregation.
        fn match_stages(
            plan: &PlanForm,
            aggregation: usize,
            exports: &[ExportForm],
            options: &MatchOptions,
            whole: &MatchRecipe,
            recipe: &mut StagesRecipe,
        ) -> Result<Box<PartPlanners>>;
        fn planner(self: &PartPlanners, part: usize) -> Result<Box<AggJoinPlanner>>;
        /// Each after its children. The last may be a hub, which follows the query's leaves and takes no rows.
        fn leaves(self: &AggJoinPlanner) -> Result<Vec<PlannedLeaf>>;
        fn start(self: &AggJoinPlanner, pool: SharedPtr<HostPool>) -> Result<Box<AggJoinRun>>;

        fn threads(self: &AggJoinRun) -> Result<usize>;
        fn sink(self: &AggJoinRun, leaf: usize) -> Result<Box<AggJoinSink>>;
        fn nothing_joins(self: &AggJoinRun, leaf: usize) -> Result<bool>;
        fn combine(self: &AggJoinRun, sink: Box<AggJoinSink>) -> Result<()>;
        unsafe fn set_null_row(self: &AggJoinRun, leaf: usize, inputs: &[ColumnView]) -> Result<()>;
        fn advance(self: &AggJoinRun, leaf: usize) -> Result<JobPhase>;
        fn step(self: &AggJoinRun, leaf: usize, step: usize) -> Result<()>;
        fn key_filter(self: &AggJoinRun, leaf: usize, column: usize) -> Result<KeyFilter>;
        fn write_keys(self: &AggJoinRun, leaf: usize, column: usize, writer: Pin<&mut ResultWriter>) -> Result<()>;
        fn reports(self: &AggJoinRun) -> Result<Vec<NodeReport>>;
        fn parts(self: &AggJoinRun) -> Result<JobPhase>;
        fn emitter(self: &AggJoinRun, part: usize) -> Result<Box<AggJoinEmitter>>;

        unsafe fn push(
            self: &mut AggJoinSink,
            rows: usize,
            inputs: &[ColumnView],
            dictionaries: &[DictionaryView],
        ) -> Result<()>;
        /// Returns the number of rows written: none at the end.
        fn emit(self: &mut AggJoinEmitter, writer: Pin<&mut ResultWriter>) -> Result<usize>;
    }
}

pub struct AggJoinPlanner(Option<Arc<Plan>>);
pub struct PartPlanners(Vec<Arc<Plan>>);
pub struct AggJoinRun(Execution);
pub struct AggJoinSink(Sink);
pub struct AggJoinEmitter(Emitter);

fn match_aggjoin(
    plan: &ffi::PlanForm,
    aggregation: usize,
    options: &ffi::MatchOptions,
    recipe: &mut ffi::MatchRecipe,
) -> Guarded<Box<AggJoinPlanner>> {
    guard(|| {
        let planned;
        (*recipe, planned) = crate::matching::find(plan, aggregation, options);
        Ok(Box::new(AggJoinPlanner(planned.map(Arc::new))))
    })
}

fn match_group_by(
    plan: &ffi::PlanForm,
    aggregation: usize,
    options: &ffi::MatchOptions,
    recipe: &mut ffi::MatchRecipe,
) -> Guarded<Box<AggJoinPlanner>> {
    guard(|| {
        let planned;
        (*recipe, planned) = crate::matching::find_group_by(plan, aggregation, options);
        Ok(Box::new(AggJoinPlanner(planned.map(Arc::new))))
    })
}

fn match_stages(
    plan: &ffi::PlanForm,
    aggregation: usize,
    exports: &[ffi::ExportForm],
    options: &ffi::MatchOptions,
    whole: &ffi::MatchRecipe,
    recipe: &mut ffi::StagesRecipe,
) -> Guarded<Box<PartPlanners>> {
    guard(|| {
        let plans;
        (*recipe, plans) = crate::matching::find_stages(plan, aggregation, exports, options, whole);
        Ok(Box::new(PartPlanners(plans.into_iter().map(Arc::new).collect())))
    })
}

impl PartPlanners {
    fn planner(&self, part: usize) -> Guarded<Box<AggJoinPlanner>> {
        guard(|| Ok(Box::new(AggJoinPlanner(Some(self.0[part].clone())))))
    }
}

impl AggJoinPlanner {
    fn plan(&self) -> &Arc<Plan> {
        self.0.as_ref().expect("the aggregation was matched")
    }

    fn planned(&self, leaf: usize) -> ffi::PlannedLeaf {
        let plan = self.plan();
        let (parent, join) = match plan.parent(leaf) {
            None => (leaf, if plan.is_hub(leaf) { "HUB" } else { "ROOT" }),
            Some((parent, JoinKind::Inner)) => (parent, "INNER"),
            Some((parent, JoinKind::Left)) => (parent, "LEFT"),
            Some((parent, JoinKind::Semi)) => (parent, "SEMI"),
            Some((parent, JoinKind::Anti)) => (parent, "ANTI"),
        };
        let restrictions = plan.restrictions(leaf).into_iter();
        ffi::PlannedLeaf {
            leaf,
            parent,
            join: join.to_owned(),
            edge_inputs: plan.edge_inputs(leaf).collect(),
            needs_null_row: plan.needs_null_row(leaf),
            is_hub: plan.is_hub(leaf),
            restrictions: restrictions
                .map(|r| ffi::KeyRestriction { child: r.child, column: r.column, input: r.input })
                .collect(),
        }
    }

    fn leaves(&self) -> Guarded<Vec<ffi::PlannedLeaf>> {
        guard(|| Ok(self.plan().order().iter().map(|&leaf| self.planned(leaf)).collect()))
    }

    fn start(&self, host_pool: SharedPtr<HostPool>) -> Guarded<Box<AggJoinRun>> {
        guard(|| {
            Ok(Box::new(AggJoinRun(Execution::new(self.plan().clone(), pool(host_pool.clone()), budget(host_pool)))))
        })
    }
}

impl AggJoinRun {
    fn threads(&self) -> Guarded<usize> {
        guard(|| Ok(self.0.threads()))
    }

    fn sink(&self, leaf: usize) -> Guarded<Box<AggJoinSink>> {
        guard(|| Ok(Box::new(AggJoinSink(self.0.sink(leaf)?))))
    }

    fn nothing_joins(&self, leaf: usize) -> Guarded<bool> {
        guard(|| Ok(self.0.nothing_joins(leaf)))
    }

    fn combine(&self, sink: Box<AggJoinSink>) -> Guarded<()> {
        guard(|| self.0.combine(sink.0))
    }

    unsafe fn set_null_row(&self, leaf: usize, inputs: &[ColumnView]) -> Guarded<()> {
        // SAFETY: C++ passes the views of a live `ColumnViews`.
        guard(|| self.0.set_null_row(leaf, &unsafe { columns(inputs) }))
    }

    fn advance(&self, leaf: usize) -> Guarded<JobPhase> {
        guard(|| self.0.job(leaf).advance().map(JobPhase::from))
    }

    fn step(&self, leaf: usize, step: usize) -> Guarded<()> {
        guard(|| self.0.job(leaf).step(step))
    }

    fn key_filter(&self, leaf: usize, column: usize) -> Guarded<ffi::KeyFilter> {
        guard(|| {
            let filter = self.0.key_filter(leaf, column);
            let (low, high) = filter.range.unwrap_or((1, 0));
            Ok(ffi::KeyFilter { low, high, few: filter.bloom_keys.unwrap_or(0) })
        })
    }

    fn write_keys(&self, leaf: usize, column: usize, mut writer: Pin<&mut ffi::ResultWriter>) -> Guarded<()> {
        guard(|| self.0.visit_keys(leaf, column, |keys| write(writer.as_mut(), keys.words.rows, &[keys])))
    }

    fn reports(&self) -> Guarded<Vec<ffi::NodeReport>> {
        guard(|| {
            Ok(self.0.reports().map(|(node, report)| ffi::NodeReport { node, text: report.to_string() }).collect())
        })
    }

    fn parts(&self) -> Guarded<JobPhase> {
        guard(|| Ok(self.0.parts().into()))
    }

    fn emitter(&self, part: usize) -> Guarded<Box<AggJoinEmitter>> {
        guard(|| Ok(Box::new(AggJoinEmitter(self.0.emitter(part)?))))
    }
}

impl AggJoinSink {
    unsafe fn push(&mut self, rows: usize, inputs: &[ColumnView], dictionaries: &[ffi::DictionaryView]) -> Guarded<()> {
        guard(|| {
            // SAFETY: C++ passes the views of a live `InputEvaluator`.
            let (inputs, selected) = (unsafe { columns(inputs) }, |at| unsafe { std::slice::from_raw_parts(at, rows) });
            let selection = |view: &ffi::DictionaryView| Selection {
                input: view.input,
                rows: selected(view.rows),
                is_new: view.is_new,
            };
            self.0.push(rows, &inputs, &Vec::from_iter(dictionaries.iter().map(selection)))
        })
    }
}

impl AggJoinEmitter {
    fn emit(&mut self, writer: Pin<&mut ffi::ResultWriter>) -> Guarded<usize> {
        guard(|| {
            let (rows, columns) = self.0.next_batch()?.unwrap_or_default();
            write(writer, rows, &columns).map(|()| rows)
        })
    }
}

fn write(mut writer: Pin<&mut ffi::ResultWriter>, rows: usize, columns: &[ResultColumn]) -> Result<()> {
    for (index, column) in columns.iter().enumerate() {
        let values = writer.as_mut().values(index, rows).map_err(host_error)?;
        assert!(values.len() == rows * column.kind.bytes() && *column.words.layout() == Layout::of([column.kind]));
        write_values(column.kind, &column.words, values);
        let presence = column.presence.as_deref().unwrap_or_default();
        // SAFETY: the values are those of `column`, whose texts are alive.
        unsafe { writer.as_mut().finish(index, rows, presence) }.map_err(host_error)?;
    }
    Ok(())
}
