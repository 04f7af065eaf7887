//! Memory is counted, and the limit holds.

use merganser_driver::Shell;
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

#[test]
fn aggjoin_spills_an_ordered_edge() {
    five_times_the_limit(&workloads::AGGJOIN_ORDERED);
}

#[test]
fn a_range_join_spills_intervals() {
    five_times_the_limit(&workloads::RANGE_INTERVALS);
}

#[test]
fn cycle_join_with_repeated_edges() {
    five_times_the_limit(&workloads::CYCLE_TRIANGLES);
}

/// A shell with the limit, and with nowhere to spill to.
fn shell_without_spilling(threads: usize) -> Shell {
    let mut shell = our_shell();
    shell.run(&format!("SET memory_limit = '{LIMIT}B'; SET threads = {threads}; SET temp_directory = ''")).unwrap();
    shell
}

/// Each row replaces its key's text, and the rows together are twice the limit.
#[test]
fn the_texts_of_aggregates_take_memory_for_their_keys() {
    let mut shell = shell_without_spilling(4);
    let notes = "(SELECT i % 50 AS k, i, (1000000 + i) || repeat('n', 1500 + i % 999) AS note FROM range(200000) r(i))";
    for aggregate in ["max(note)", "arg_max(note, i)", "arg_min(note, -i)", "arg_max(note, note)"] {
        let sql = format!("SELECT left({aggregate}, 7) FROM range(200) a(j) JOIN {notes} b ON a.j % 50 = b.k");
        assert!(shell.uses("AGGJOIN", &sql).unwrap());
        assert_eq!(shell.value(&sql).unwrap(), "1199999", "{aggregate}");
    }
}

/// A table of all the keys takes about a fifth of the limit, and every thread meets most of them.
#[test]
fn many_threads_need_no_more_memory_than_one() {
    let folder = tempfile::tempdir().unwrap();
    let attach = format!("ATTACH '{}/input.db' AS input; USE input;", folder.path().display());
    let tables =
        "CREATE TABLE facts AS SELECT i * 7919 % 1500000 AS k, i % 100 AS v FROM range(6000000) r(i); CHECKPOINT";
    let sql = "SELECT count(*), sum(a.v * b.v) FROM facts a JOIN facts b USING (k)";
    let mut shell = our_shell();
    shell.run(&format!("{attach} {tables}")).unwrap();
    let answer =
        shell.rows("SELECT sum(n * n), sum(v * v) FROM (SELECT count(*) n, sum(v) v FROM facts GROUP BY k)").unwrap();
    shell.run("USE memory; DETACH input").unwrap();

    for threads in [1, 4, 16, 64] {
        let mut shell = shell_without_spilling(threads);
        shell.run(&attach).unwrap();
        assert!(shell.uses("AGGJOIN", sql).unwrap());
        assert_eq!(shell.rows(sql).unwrap(), answer, "{threads} threads");

        let spill = shell.folder().join("spill");
        shell.run(&format!("SET temp_directory = '{}'", spill.display())).unwrap();
        assert_eq!(shell.rows(sql).unwrap(), answer, "{threads} threads");
        assert!(!spill.exists(), "{threads} threads spilled");
    }
}

#[test]
fn many_threads_spill_within_the_limit() {
    let (workload, mut shell) = (&workloads::AGGJOIN_REPEATED_KEYS, our_shell());
    shell.run(&format!("SET memory_limit = '{LIMIT}B'")).unwrap();
    let mut shell = load(shell, workload, 3 * LIMIT / BYTES_PER_ROW);
    let answer = shell.rows(workload.oracle).unwrap();
    for threads in [16, 64] {
        shell.run(&format!("SET threads = {threads}")).unwrap();
        assert_eq!(shell.rows(workload.sql).unwrap(), answer, "{threads} threads");
    }
    assert_shell_holds_nothing(&mut shell);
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
