//! What the test programs and the robustness tests share.

pub mod candidate;
pub mod library;
pub mod workloads;

use std::path::{Path, PathBuf};

pub const SHELL: &str = "build/release/duckdb";
pub const OFFICIAL_SHELL: &str = "build/official/duckdb";

/// The path of a build product, from the top of the checkout.
pub fn built(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}
