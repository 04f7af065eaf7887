//! Interrupts and progress.

use std::time::Duration;

use merganser_test::library::Database;

use crate::{FORCE, assert_connection_holds_nothing, for_each_workload};

const MODES: [&str; 2] = ["SET debug_force_external = false", "SET debug_force_external = true"];

#[test]
fn an_interrupt_ends_any_phase() {
    const INTERRUPTS: usize = 8;
    for_each_workload(150_000, |workload, _, connection, folder| {
        for mode in MODES {
            connection.rows(&format!("SET threads = 1; {mode}"));
            let statement = connection.prepare(workload.sql);
            let mut tasks = 0;
            statement.step_through(|| tasks += 1).unwrap();
            // The last tasks only hand the finished result over.
            for at in (1..tasks - 2).step_by(tasks / INTERRUPTS + 1) {
                let mut done = 0;
                let answer = statement.step_through(|| {
                    done += 1;
                    if done == at {
                        connection.interrupt();
                    }
                });
                assert!(answer.unwrap_err().contains("Interrupted"));
                assert_eq!(done, at, "tasks ran after the interrupt");
                assert_connection_holds_nothing(connection, folder);
            }
            assert_eq!(statement.rows(), Ok(connection.rows(workload.oracle)));
        }
    });
}

/// Each of these would spend hours in an operator's own loop, with little input read and little output made.
#[test]
fn an_interrupt_ends_a_long_search() {
    let queries = [
        (
            "AGGJOIN",
            "SELECT a.i % 5, b.i % 1000, c.i % 1000, count(*) FROM t a JOIN t b USING (k) JOIN t c USING (k) GROUP BY ALL",
        ),
        (
            "CYCLE_JOIN",
            "WITH e AS (SELECT i % 2000 AS a, k AS b FROM t) SELECT count(*) FROM e ab, e ac, e ad, e bc, e bd, e cd
            WHERE ab.a = ac.a AND ab.a = ad.a AND ab.b = bc.a AND ab.b = bd.a
            AND ac.b = bc.b AND ac.b = cd.a AND ad.b = bd.b AND ad.b = cd.b",
        ),
        ("ASOF_STREAM", "SELECT count(r.i) FROM t l ASOF JOIN t r ON l.i >= r.i AND hash(l.i, r.i) = 0"),
    ];
    let database = Database::in_memory();
    let connection = database.connect();
    connection
        .rows(&format!("{FORCE} SET threads = 4; CREATE TABLE t AS SELECT i, i // 2000 AS k FROM range(1000000) r(i)"));
    for (operator, sql) in queries {
        assert!(connection.uses(operator, sql), "the plan lacks {operator}");
        let (answer, wait) = connection.interrupt_after(sql, Duration::from_millis(500));
        assert!(answer.unwrap_err().contains("Interrupted"));
        // Generous, for a busy machine. `limits` measures it.
        assert!(wait < Duration::from_secs(20), "{operator} went on for {wait:?}");
    }
}

#[test]
fn progress_rises_to_the_end() {
    for_each_workload(500_000, |workload, _, connection, _| {
        connection.rows("SET threads = 1; SET enable_progress_bar = true; SET enable_progress_bar_print = false");
        for mode in MODES {
            connection.rows(mode);
            let mut seen = Vec::new();
            connection.prepare(workload.sql).step_through(|| seen.push(connection.progress())).unwrap();
            seen.dedup();
            assert!(seen.is_sorted() && seen[0] < 50.0 && seen.len() >= 4, "{mode}: {seen:?}");
            assert!(seen[seen.len() - 1] >= 90.0, "{mode}: {seen:?}");
        }
    });
}
