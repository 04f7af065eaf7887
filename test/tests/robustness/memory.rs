//! Memory is counted, and the limit holds.

use merganser_test::workloads::{self, BYTES_PER_ROW, Workload};

use crate::{assert_connection_holds_nothing, assert_shell_holds_nothing, for_each_workload, load, our_shell};

/// The program itself takes about 55 MB, which a smaller limit would leave no room for.
const LIMIT: u64 = 200_000_000;
const MOST_RESIDENT: u64 = LIMIT * 13 / 10;

#[test]
fn memory_shows_in_duckdb_memory() {
    const ROWS: u64 = 500_000;
    for_each_workload(ROWS, |workload, database, connection, folder| {
        let observer = database.connect();
        connection.rows("SET threads = 1");
        let mut peak = 0;
        let answer = connection.prepare(workload.sql).step_through(|| {
            peak = peak.max(observer.number("SELECT memory_usage_bytes FROM duckdb_memory() WHERE tag = 'EXTENSION'"));
        });
        assert_eq!(answer, Ok(connection.rows(workload.oracle)));
        assert!(peak >= 4 * ROWS, "only {peak} bytes were counted");
        assert_connection_holds_nothing(connection, folder);
    });
}

fn five_times_the_limit(workload: &Workload) {
    let mut shell = our_shell();
    shell.run(&format!("SET memory_limit = '{LIMIT}B'")).unwrap();
    let mut shell = load(shell, workload, 5 * LIMIT / BYTES_PER_ROW);
    shell.reset_peak_memory().unwrap();
    let answer = shell.rows(workload.sql).unwrap();
    let peak = shell.peak_memory().unwrap();
    assert!(peak <= MOST_RESIDENT, "{peak} bytes were resident");
    assert!(shell.folder().join("spill").exists(), "nothing was spilled");
    assert_shell_holds_nothing(&mut shell);
    assert_eq!(answer, shell.rows(workload.oracle).unwrap());
}

#[test]
fn aggjoin_spills_many_keys() {
    five_times_the_limit(&workloads::AGGJOIN_MANY_KEYS);
}

#[test]
fn aggjoin_spills_repeated_keys() {
    five_times_the_limit(&workloads::AGGJOIN_REPEATED_KEYS);
}

#[test]
fn aggjoin_spills_long_keys() {
    five_times_the_limit(&workloads::AGGJOIN_LONG_KEYS);
}

#[test]
fn aggjoin_spills_one_huge_key() {
    five_times_the_limit(&workloads::AGGJOIN_HUGE_KEY);
}

#[test]
fn asof_spills_many_keys() {
    five_times_the_limit(&workloads::ASOF_MANY_KEYS);
}

#[test]
fn asof_spills_long_texts() {
    five_times_the_limit(&workloads::ASOF_LONG_PAYLOAD);
}

#[test]
fn asof_spills_one_huge_key() {
    five_times_the_limit(&workloads::ASOF_HUGE_KEY);
}

/// Whatever grew with the input and was not counted would pass the limit before the error came.
#[test]
fn the_limit_holds_without_spilling() {
    for workload in &workloads::ALL {
        let mut shell = our_shell();
        shell.run(&format!("SET memory_limit = '{LIMIT}B'")).unwrap();
        let mut shell = load(shell, workload, 5 * LIMIT / BYTES_PER_ROW);
        shell.run("SET temp_directory = ''").unwrap();
        shell.reset_peak_memory().unwrap();
        let error = shell.rows(workload.sql).unwrap_err().to_string();
        assert!(error.starts_with("Out of Memory Error"), "{}: {error}", workload.name);
        let peak = shell.peak_memory().unwrap();
        // Nothing can be evicted to make room for the program.
        assert!(peak <= LIMIT * 3 / 2, "{}, {}: {peak} bytes were resident", workload.operator, workload.name);
        assert_shell_holds_nothing(&mut shell);
    }
}
