//! The `duckdb` command: a stand-in for DuckDB's own shell.
//!
//! `options` reads the command line. `script` cuts a file, or what is typed at the `terminal`, into SQL and dot
//! `commands`. `shell` runs the SQL on the `engine`, and `render` writes the rows to the `output`.

// Nothing here calls the operators, but this library is how they reach the linker.
extern crate merganser_bridge;

mod catalog;
mod commands;
mod dump;
mod engine;
mod error;
mod import;
mod options;
mod output;
mod process;
mod prompt;
mod render;
mod script;
mod shell;
mod terminal;
mod words;

use std::ffi::c_int;

/// The status of a Rust program that panicked.
const PANICKED: c_int = 101;

#[cfg_attr(not(test), unsafe(no_mangle))]
pub extern "C" fn main() -> c_int {
    process::handle_signals();
    std::panic::catch_unwind(|| output::exit_status(options::run())).unwrap_or(PANICKED)
}
