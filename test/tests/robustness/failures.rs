//! A query that runs out of something ends in a SQL error, and leaves nothing behind.

use merganser_driver::Shell;
use merganser_test::workloads::{self, Workload};
use merganser_test::{SHELL, built};

use crate::{assert_connection_holds_nothing, assert_shell_holds_nothing, for_each_workload, load, our_shell};

const ONE_OF_EACH: [Workload; 2] = [workloads::AGGJOIN_MANY_KEYS, workloads::ASOF_MANY_KEYS];

/// Checks that the workloads fail with `error` under a memory limit and `settings`, and succeed without the limit.
fn fails_to_spill(start: impl Fn() -> Shell, settings: &str, error: &str) {
    for workload in &ONE_OF_EACH {
        let mut shell = load(start(), workload, 2_000_000);
        shell.run(&format!("SET memory_limit = '50MB'; {settings}")).unwrap();
        let message = shell.rows(workload.sql).unwrap_err().to_string();
        assert!(message.contains(error), "{}: {message}", workload.operator);
        assert_shell_holds_nothing(&mut shell);
        shell.run("SET memory_limit = '4GB'").unwrap();
        assert_eq!(shell.rows(workload.sql).unwrap(), shell.rows(workload.oracle).unwrap());
    }
}

#[test]
fn spilling_is_off() {
    fails_to_spill(our_shell, "SET temp_directory = ''", "Out of Memory Error");
}

#[test]
fn the_temporary_directory_reaches_its_limit() {
    fails_to_spill(our_shell, "SET max_temp_directory_size = '5MB'", "max_temp_directory_size");
}

/// To the writer, a limit on the size of files is a full disk.
#[test]
fn the_disk_is_full() {
    let start = || Shell::after_script(&built(SHELL), "trap '' XFSZ; ulimit -f 3000").unwrap();
    fails_to_spill(start, "", "IO Error");
}

/// `memory_limit` is far above what the process may have.
#[test]
fn the_system_refuses_memory() {
    for workload in &ONE_OF_EACH {
        let shell = Shell::after_script(&built(SHELL), "ulimit -d 300000").unwrap();
        let mut shell = load(shell, workload, 10_000_000);
        shell.run("SET memory_limit = '100GB'").unwrap();
        let message = shell.rows(workload.sql).unwrap_err().to_string();
        assert!(message.starts_with("Out of Memory Error"), "{}: {message}", workload.operator);
        assert_shell_holds_nothing(&mut shell);
    }
}

/// Each limit makes another allocation the one that fails.
#[test]
fn any_allocation_may_fail() {
    for_each_workload(100_000, |workload, _, connection, folder| {
        connection.rows("SET temp_directory = ''");
        let mut kilobytes = 2000;
        let answer = loop {
            connection.rows(&format!("SET memory_limit = '{kilobytes}KB'"));
            match connection.try_rows(workload.sql) {
                Ok(answer) => break answer,
                Err(error) => assert!(error.starts_with("Out of Memory Error"), "{error}"),
            }
            assert_connection_holds_nothing(connection, folder);
            kilobytes += kilobytes / 8;
        };
        assert!(kilobytes > 2000, "no limit was too low");
        assert_eq!(answer, connection.rows(workload.oracle));
    });
}

/// Each number makes another phase the one that panics, until there are no more allocations.
#[test]
fn a_panic_is_an_error() {
    for_each_workload(50_000, |workload, _, connection, folder| {
        for spills in [false, true] {
            connection.rows(&format!("SET debug_force_external = {spills}"));
            let mut at = 1;
            let answer = loop {
                connection.rows(&format!("SET debug_kernel_panic_at = {at}"));
                match connection.try_rows(workload.sql) {
                    Ok(answer) => break answer,
                    Err(error) => {
                        assert!(error.contains("A Merganser kernel failed: debug_kernel_panic_at"), "{error}")
                    }
                }
                assert_connection_holds_nothing(connection, folder);
                at += at / 2 + 1;
            };
            assert!(at > 1, "nothing panicked");
            assert_eq!(answer, connection.rows(workload.oracle));
        }
    });
}
