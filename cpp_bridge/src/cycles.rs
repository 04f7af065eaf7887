//! CYCLE_JOIN's planner and its execution, for C++. `merganser_kernels::cycles` explains the parts.

use std::pin::Pin;
use std::sync::Arc;

use cxx::SharedPtr;
use merganser_kernels::cycles::matching::{Bag, Link, LinkInput, Rewrite, Scanned, Search};
use merganser_kernels::cycles::plan::Plan;
use merganser_kernels::cycles::run::{Execution, Output, Reader, Sink};

use crate::asof::callbacks::Writer;
use crate::guard::{Guarded, guard};
use crate::host::ffi::{ColumnView, HostPool};
use crate::host::{budget, columns, pool};
use crate::plan::{read, write};
use crate::scheduler::ffi::JobPhase;

#[cxx::bridge(namespace = "merganser")]
mod ffi {
    struct ScannedForm {
        scan: usize,
        source: usize,
        filters: Vec<ScalarForm>,
    }

    /// The input of an aggregation, and the columns of it that the aggregation reads.
    struct CycleSearch {
        input: usize,
        read: Vec<ScalarForm>,
        scans: Vec<ScannedForm>,
    }

    struct LinkRecipe {
        /// An operator, or else a bag.
        input: usize,
        is_bag: bool,
        is_shared_scan: bool,
        drops_scan_filters: bool,
        filters: Vec<ScalarRecipe>,
        conditions: Vec<ScalarRecipe>,
        rows: f64,
        probes: bool,
    }

    struct BagInputRecipe {
        link: usize,
        keys: Vec<ScalarRecipe>,
        payload: Vec<ScalarRecipe>,
    }

    struct BagRecipe {
        chain: Vec<LinkRecipe>,
        tests: Vec<ScalarRecipe>,
        inputs: Vec<BagInputRecipe>,
        outputs: Vec<ScalarRecipe>,
        summary: String,
    }

    struct ReplacedColumn {
        table: u64,
        index: usize,
        value: ScalarRecipe,
    }

    #[derive(Default)]
    struct CycleRecipe {
        refusals: Vec<String>,
        /// Empty if nothing is rewritten.
        chain: Vec<LinkRecipe>,
        bags: Vec<BagRecipe>,
        top: usize,
        columns: Vec<ReplacedColumn>,
        reason: String,
    }

    unsafe extern "C++" {
        include!("host/column_writer.hpp");
        include!("merganser-bridge/src/host.rs.h");
        include!("merganser-bridge/src/matching.rs.h");
        include!("merganser-bridge/src/scheduler.rs.h");

        type PlanForm = crate::plan::ffi::PlanForm;
        type ScalarForm = crate::plan::ffi::ScalarForm;
        type ScalarRecipe = crate::plan::ffi::ScalarRecipe;
        type MatchOptions = crate::matching::ffi::MatchOptions;
        type ColumnView = crate::host::ffi::ColumnView;
        type HostPool = crate::host::ffi::HostPool;
        type JobPhase = crate::scheduler::ffi::JobPhase;
        type ColumnWriter = crate::asof::ffi::ColumnWriter;
    }

    extern "Rust" {
        type CyclePlans;

        /// Fills `recipe`, and returns the plans of its bags.
        fn match_cycles(
            plan: &PlanForm,
            search: &CycleSearch,
            options: &MatchOptions,
            recipe: &mut CycleRecipe,
        ) -> Result<Box<CyclePlans>>;
        fn start(&self, bag: usize, pool: SharedPtr<HostPool>) -> Result<Box<CycleRun>>;
    }

    extern "Rust" {
        type CycleRun;

        fn threads(&self) -> Result<usize>;
        fn sink(&self, input: usize) -> Result<Box<CycleSink>>;
        fn combine(&self, sink: Box<CycleSink>) -> Result<()>;
        fn output(&self, may_weigh: bool) -> Result<Box<CycleOutput>>;
    }

    extern "Rust" {
        type CycleSink;

        unsafe fn push(&mut self, rows: usize, columns: &[ColumnView]) -> Result<()>;
    }

    extern "Rust" {
        type CycleOutput;

        fn advance(&self) -> Result<JobPhase>;
        fn step(&self, step: usize) -> Result<()>;
        fn threads(&self) -> Result<usize>;
        fn progress(&self) -> Result<f64>;
        fn report(&self) -> Result<String>;
        fn new_reader(&self) -> Result<Box<CycleReader>>;
    }

    extern "Rust" {
        type CycleReader;

        /// False at the end. Otherwise it has written so many `rows`, which may be none.
        fn next(&mut self, output: &CycleOutput, writer: Pin<&mut ColumnWriter>, rows: &mut usize) -> Result<bool>;
    }
}

pub struct CyclePlans(Vec<Arc<Plan>>);
pub struct CycleRun(Execution);
pub struct CycleSink(Sink);
pub struct CycleOutput(Output);
pub struct CycleReader(Reader);

fn match_cycles(
    form: &ffi::PlanForm,
    search: &ffi::CycleSearch,
    options: &ffi::MatchOptions,
    recipe: &mut ffi::CycleRecipe,
) -> Guarded<Box<CyclePlans>> {
    guard(|| {
        let reader = read::Reader::new(form);
        let scanned = |form: &ffi::ScannedForm| Scanned {
            operator: form.scan,
            source: form.source,
            filters: reader.scalars(&form.filters),
        };
        let (plan, scans): (_, Vec<_>) = (reader.plan(), search.scans.iter().map(scanned).collect());
        let mut searcher = Search { plan: &plan, scans: &scans, options: options.into(), refusals: Vec::new() };
        let found = searcher.find(search.input, &reader.scalars(&search.read));
        *recipe = ffi::CycleRecipe { refusals: searcher.refusals, ..found.as_ref().map(rewrite).unwrap_or_default() };
        Ok(Box::new(CyclePlans(
            found.into_iter().flat_map(|found| found.bags).map(|(_, bag)| Arc::new(bag.plan)).collect(),
        )))
    })
}

fn rewrite(rewrite: &Rewrite) -> ffi::CycleRecipe {
    let columns = rewrite.columns.iter();
    ffi::CycleRecipe {
        refusals: Vec::new(),
        chain: rewrite.chain.iter().map(link).collect(),
        bags: rewrite.bags.iter().map(|(chain, own)| bag(chain, own)).collect(),
        top: rewrite.top,
        columns: columns
            .map(|(id, value)| ffi::ReplacedColumn { table: id.table, index: id.index, value: write::scalar(value) })
            .collect(),
        reason: rewrite.reason.clone(),
    }
}

fn link(link: &Link) -> ffi::LinkRecipe {
    let (LinkInput::Subplan(input) | LinkInput::SharedScan { scan: input, .. } | LinkInput::Bag(input)) = link.input;
    ffi::LinkRecipe {
        input,
        is_bag: matches!(link.input, LinkInput::Bag(_)),
        is_shared_scan: matches!(link.input, LinkInput::SharedScan { .. }),
        drops_scan_filters: matches!(link.input, LinkInput::SharedScan { drops_filters: true, .. }),
        filters: write::scalars(&link.filters),
        conditions: write::scalars(&link.conditions),
        rows: link.rows,
        probes: link.probes,
    }
}

fn bag(chain: &[Link], bag: &Bag) -> ffi::BagRecipe {
    let inputs = bag.inputs.iter().map(|input| ffi::BagInputRecipe {
        link: input.relation,
        keys: write::scalars(&input.keys),
        payload: write::scalars(&input.payload),
    });
    ffi::BagRecipe {
        chain: chain.iter().map(link).collect(),
        tests: write::scalars(&bag.tests),
        inputs: inputs.collect(),
        outputs: write::scalars(&bag.outputs),
        summary: bag.summary.clone(),
    }
}

impl CyclePlans {
    fn start(&self, bag: usize, host: SharedPtr<HostPool>) -> Guarded<Box<CycleRun>> {
        guard(|| Ok(Box::new(CycleRun(Execution::new(self.0[bag].clone(), pool(host.clone()), budget(host))))))
    }
}

impl CycleRun {
    fn threads(&self) -> Guarded<usize> {
        guard(|| Ok(self.0.threads()))
    }

    fn sink(&self, input: usize) -> Guarded<Box<CycleSink>> {
        guard(|| Ok(Box::new(CycleSink(self.0.sink(input)))))
    }

    fn combine(&self, sink: Box<CycleSink>) -> Guarded<()> {
        guard(|| self.0.combine(sink.0))
    }

    fn output(&self, may_weigh: bool) -> Guarded<Box<CycleOutput>> {
        guard(|| Ok(Box::new(CycleOutput(self.0.output(may_weigh)))))
    }
}

impl CycleSink {
    unsafe fn push(&mut self, rows: usize, views: &[ColumnView]) -> Guarded<()> {
        // SAFETY: C++ passes the views of a live `ColumnViews`.
        guard(|| self.0.push(rows, &unsafe { columns(views) }))
    }
}

impl CycleOutput {
    fn advance(&self) -> Guarded<JobPhase> {
        guard(|| self.0.job().advance().map(JobPhase::from))
    }

    fn step(&self, step: usize) -> Guarded<()> {
        guard(|| self.0.job().step(step))
    }

    fn threads(&self) -> Guarded<usize> {
        guard(|| Ok(self.0.threads()))
    }

    fn progress(&self) -> Guarded<f64> {
        guard(|| Ok(self.0.progress()))
    }

    fn report(&self) -> Guarded<String> {
        guard(|| Ok(self.0.report()))
    }

    fn new_reader(&self) -> Guarded<Box<CycleReader>> {
        guard(|| Ok(Box::new(CycleReader(Reader::default()))))
    }
}

impl CycleReader {
    fn next(&mut self, output: &CycleOutput, writer: Pin<&mut ffi::ColumnWriter>, rows: &mut usize) -> Guarded<bool> {
        guard(|| Ok(self.0.next(&output.0, &mut Writer(writer))?.map(|written| *rows = written).is_some()))
    }
}
