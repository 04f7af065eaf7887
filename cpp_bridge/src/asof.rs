//! The ASOF kernels as C++ sees them. `merganser_kernels::asof` says what each is for.
//!
//! Wherever `columns` are passed with a rule, they are the keys and then the time. A function that fills a slice with
//! row numbers returns how many there are.

mod join;
mod payload;
mod spill;
mod timed;
mod workers;

use join::{AsOfIndex, AsOfLog, AsOfProber, AsOfRule, AsOfSieve, new_asof_rule, resolve_adjacent};
use merganser_kernels::asof::worth_sieving;
use payload::{AsOfMarks, AsOfPayload, AsOfPayloadWriter};
use spill::{AsOfRouter, AsOfSample, AsOfSplitters};
use workers::KernelStep;

#[cxx::bridge(namespace = "merganser")]
pub mod ffi {
    struct AsOfKey {
        kind: ValueKind,
        /// IS NOT DISTINCT FROM
        nullable: bool,
    }

    struct AsOfIndexCounts {
        usable_rows: usize,
        runs: usize,
        unordered_runs: usize,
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
        include!("asof/operators/host_workers.hpp");

        type ValueKind = crate::host::ffi::ValueKind;
        type ColumnView = crate::host::ffi::ColumnView;
        type HostPool = crate::host::ffi::HostPool;
        type HostWorkers;

        #[rust_name = "threads"]
        fn Threads(self: &HostWorkers) -> usize;
        #[rust_name = "run_kernel"]
        fn RunKernel(self: &HostWorkers, steps: usize, step: &KernelStep) -> Result<()>;
        #[rust_name = "check"]
        fn Check(self: &HostWorkers) -> Result<()>;
    }

    extern "Rust" {
        type KernelStep<'a>;
        /// False if it failed; the kernel keeps the error.
        fn call(self: &KernelStep, step: usize) -> bool;

        fn worth_sieving(left_rows: usize, right_rows: usize) -> bool;
        unsafe fn resolve_adjacent(
            state: &mut AdjacentState,
            left: &[u64],
            right: &[u64],
            is_last: bool,
            counts: &mut [u32],
        ) -> Result<usize>;
    }

    extern "Rust" {
        type AsOfRule;
        fn new_asof_rule(
            pool: SharedPtr<HostPool>,
            keys: &[AsOfKey],
            time: ValueKind,
            forward: bool,
            strict: bool,
        ) -> Result<Box<AsOfRule>>;
        fn new_log(&self) -> Result<Box<AsOfLog>>;
        fn new_sample(&self) -> Box<AsOfSample>;
        fn new_payload_writer(&self, kinds: &[ValueKind]) -> Result<Box<AsOfPayloadWriter>>;
        fn new_marks(&self, rows: usize) -> Result<Box<AsOfMarks>>;
        fn build_index(&self, log: Box<AsOfLog>, workers: &HostWorkers) -> Result<Box<AsOfIndex>>;
        fn finish_payload(&self, writer: Box<AsOfPayloadWriter>) -> Result<Box<AsOfPayload>>;
        /// For a rule over the left side: the row that leaves the most right rows eligible, or past the end.
        fn furthest(&self, columns: &[ColumnView]) -> Result<usize>;
    }

    extern "Rust" {
        type AsOfLog;
        fn append(&mut self, columns: &[ColumnView], order: u64, new_key_rows: &mut [u32]) -> Result<usize>;
        fn replay(&self, start: usize, keys: &mut [u32], times: &mut [u8], order: &mut u64) -> Result<usize>;
        fn footprint(&self) -> usize;
        /// The rows of `other` will be numbered after these.
        fn absorb(&mut self, other: Box<AsOfLog>) -> Result<()>;
    }

    extern "Rust" {
        type AsOfIndex;
        fn counts(&self) -> AsOfIndexCounts;
        fn new_prober(&self) -> Result<Box<AsOfProber>>;
        fn new_sieve(&self) -> Result<Box<AsOfSieve>>;
    }

    extern "Rust" {
        type AsOfProber;
        fn nearest(&mut self, columns: &[ColumnView], found: &mut [u32]) -> Result<()>;
        fn start_walk(&mut self, columns: &[ColumnView], found: &mut [u32]) -> Result<()>;
        fn propose(&mut self, left: &mut [u32], right: &mut [u32]) -> Result<usize>;
        fn settle(&mut self, right: &[u32], within: &[u32], passed: &[u32], found: &mut [u32]) -> Result<()>;
    }

    extern "Rust" {
        type AsOfSieve;
        fn eligible(&mut self, columns: &[ColumnView], rows: &mut [u32]) -> Result<usize>;
        fn admit(&mut self, columns: &[ColumnView], rows: &mut [u32]) -> Result<usize>;
        fn needs_weeding(&self) -> bool;
        fn survivors(&self, first: usize, count: usize, rows: &mut [u32]) -> Result<usize>;
        fn weed(&mut self) -> Result<()>;
    }

    extern "Rust" {
        type AsOfPayloadWriter;
        fn append(&mut self, rows: usize, columns: &[ColumnView]) -> Result<()>;
        fn footprint(&self) -> usize;
        /// The rows of `other` will be numbered after these.
        fn absorb(&mut self, other: Box<AsOfPayloadWriter>);
    }

    extern "Rust" {
        type AsOfPayload;
        fn gather(&self, column: usize, rows: &[u32], into: &mut [u8], validity: &mut [u64]) -> Result<bool>;
        fn first_row(&self, writer: usize) -> Result<u32>;
    }

    extern "Rust" {
        type AsOfMarks;
        fn mark(&self, found: &[u32]) -> Result<()>;
        fn unmarked(&self, first: u32, count: u32, rows: &mut [u32]) -> Result<usize>;
    }

    extern "Rust" {
        type AsOfSample;
        fn add(&mut self, columns: &[ColumnView], order: u64, first: u64, bytes: usize) -> Result<()>;
        fn absorb(&mut self, other: &AsOfSample) -> Result<()>;
        fn bytes(&self) -> usize;
        fn split(&mut self, bytes: usize) -> Result<Box<AsOfSplitters>>;
    }

    extern "Rust" {
        type AsOfSplitters;
        fn partitions(&self) -> usize;
        fn new_router(&self) -> Box<AsOfRouter>;
        fn route_right(&self, columns: &[ColumnView], order: u64, first: u64, router: &mut AsOfRouter) -> Result<()>;
        fn route_left(&self, columns: &[ColumnView], router: &mut AsOfRouter) -> Result<()>;
        fn moving_on(&self, columns: &[ColumnView], partition: usize, found: &[u32], rows: &mut [u32])
        -> Result<usize>;
    }

    extern "Rust" {
        type AsOfRouter;
        fn finish(&mut self) -> Result<()>;
        fn rows(&self, partition: usize) -> Result<&[u32]>;
    }
}

/// Copies `rows` to the front of `into`, and counts them.
fn deliver(rows: &[u32], into: &mut [u32]) -> usize {
    into[..rows.len()].copy_from_slice(rows);
    rows.len()
}
