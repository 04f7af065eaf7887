//! The operators under memory limits, faults, interrupts and concurrent use. `make test-robustness` builds what these
//! tests run. What plain SQL can show is in test/sql/robustness.

mod asof_memory;
mod concurrency;
mod failures;
mod files;
mod interrupts;
mod leaves;
mod memory;

use std::fs;
use std::path::Path;

use merganser_driver::Shell;
use merganser_test::library::{Connection, Database};
use merganser_test::workloads::{self, FORCE, Workload};
use merganser_test::{SHELL, built};

/// The memory and the temporary storage that queries hold. Tables that are cached do not count.
/// `NOT IN` would build a hash table, and count that.
const HELD_BYTES: &str = "SELECT sum(memory_usage_bytes + temporary_storage_bytes) FROM duckdb_memory()
    WHERE tag NOT SIMILAR TO 'BASE_TABLE|IN_MEMORY_TABLE|METADATA|OBJECT_CACHE|ALLOCATOR'";

fn our_shell() -> Shell {
    Shell::start(&built(SHELL), &[FORCE.into()]).unwrap()
}

/// Gives a shell the inputs of a workload, and checks its plan.
fn load(mut shell: Shell, workload: &Workload, rows: u64) -> Shell {
    let setup = workloads::setup(shell.folder(), rows);
    shell.run(&format!("{FORCE} SET threads = 2; {setup}")).unwrap();
    assert!(shell.uses(workload.operator, workload.sql).unwrap(), "the plan lacks {}", workload.operator);
    shell
}

/// Runs `test` for each workload, on a new database of the library, whose temporary files are in the given folder.
fn for_each_workload(rows: u64, test: impl Fn(&Workload, &Database, &Connection, &Path)) {
    for workload in &workloads::ALL {
        println!("{}, {}", workload.operator, workload.name);
        let folder = tempfile::tempdir().unwrap();
        let database = Database::in_memory();
        let connection = database.connect();
        connection.rows(&format!("{FORCE} SET threads = 2; {}", workloads::setup(folder.path(), rows)));
        assert!(connection.uses(workload.operator, workload.sql), "the plan lacks {}", workload.operator);
        test(workload, &database, &connection, folder.path());
    }
}

/// DuckDB keeps a marker of the folder's owner until it closes.
fn temporary_files(folder: &Path) -> usize {
    let is_data = |file: &fs::DirEntry| {
        !file.file_name().to_string_lossy().ends_with("_owner") && file.metadata().unwrap().len() > 0
    };
    fs::read_dir(folder.join("spill")).map_or(0, |files| files.flatten().filter(is_data).count())
}

#[track_caller]
fn assert_shell_holds_nothing(shell: &mut Shell) {
    assert_eq!(shell.value(HELD_BYTES).unwrap(), "0", "{}", shell.value("FROM duckdb_memory()").unwrap());
    assert_eq!(temporary_files(shell.folder()), 0);
}

#[track_caller]
fn assert_connection_holds_nothing(connection: &Connection, folder: &Path) {
    assert_eq!(connection.number(HELD_BYTES), 0, "{:?}", connection.rows("FROM duckdb_memory()"));
    assert_eq!(temporary_files(folder), 0);
}
