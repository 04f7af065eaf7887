//! One jemalloc serves Rust and DuckDB's `Allocator`, which finds it through `scripts/engine/jemalloc`.

use std::ffi::{CStr, c_char};

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// The settings of DuckDB's own jemalloc.
const SETTINGS: &CStr = c"oversize_threshold:268435456,dirty_decay_ms:1000,muzzy_decay_ms:0";

/// Replaces jemalloc's weak definition, and is never written.
#[unsafe(export_name = "_rjem_malloc_conf")]
static mut MALLOC_CONF: *const c_char = SETTINGS.as_ptr();
