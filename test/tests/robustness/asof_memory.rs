//! The memory and the temporary space of an ASOF join follow its inputs, not its output or the number of threads.

use merganser_driver::Shell;

use crate::{assert_shell_holds_nothing, our_shell};

fn shell_with(settings: &str) -> Shell {
    let mut shell = our_shell();
    let spill = shell.folder().join("spill");
    shell.run(&format!("SET temp_directory = '{}'; {settings}", spill.display())).unwrap();
    shell
}

#[track_caller]
fn assert_agrees(shell: &mut Shell, query: &str, oracle: &str) {
    assert!(shell.uses("ASOF_STREAM", query).unwrap(), "the plan lacks ASOF_STREAM: {query}");
    let answer = shell.rows(query).unwrap_or_else(|error| panic!("{query}: {error}"));
    assert_shell_holds_nothing(shell);
    assert_eq!(answer, shell.rows(oracle).unwrap(), "{query}");
}

/// The right side is 51 MB, and the matches are 512 MB.
#[test]
fn temporary_space_follows_the_inputs() {
    let mut shell = shell_with(
        "SET threads = 2; SET memory_limit = '60MB'; SET max_temp_directory_size = '200MB';
        CREATE MACRO wide(i) AS repeat(md5(i::TEXT), 16);
        CREATE VIEW r AS SELECT i * 10 AS t, wide(i) AS text FROM range(100000) x(i)",
    );
    for time in ["i", "i * 7919 % 1000000"] {
        let left = format!("(SELECT i, {time} AS t FROM range(1000000) x(i)) l");
        // A limit this large sees the order of its input, and stores none of it.
        for limit in ["", "LIMIT 900001"] {
            let query = |text: &str, from: &str| {
                format!("SELECT sum(hash(i, text[:9])) FROM (SELECT l.i, {text} AS text FROM {from} {limit})")
            };
            let join = query("r.text", &format!("{left} ASOF JOIN r ON l.t >= r.t"));
            assert_agrees(&mut shell, &join, &query("md5((l.t // 10)::TEXT)", &left));
        }
    }
    assert!(shell.folder().join("spill").exists(), "nothing was spilled");
}

/// A vector of 2,048 copies of one of these values would be 160 MB.
#[test]
fn a_large_nested_value_is_not_copied_for_each_left_row() {
    let mut shell = shell_with(
        "SET threads = 2; SET memory_limit = '60MB';
        CREATE VIEW l AS FROM range(9000) x(t);
        CREATE VIEW r AS SELECT i * 3000 AS t, range(i, i + 10000) AS list, {'inner': list} AS struct FROM range(4) x(i)",
    );
    for spills in [false, true] {
        shell.run(&format!("SET debug_force_external = {spills}")).unwrap();
        for first in ["r.list[1]", "r.struct.inner[1]"] {
            for (join, predicate, unmatched) in
                [("", "", 0), ("LEFT", &*format!("AND {first} <> l.t + 1"), 0), ("RIGHT", "", 3), ("FULL", "", 3)]
            {
                let from = format!("FROM l ASOF {join} JOIN r ON l.t >= r.t {predicate}");
                let oracle = format!("SELECT sum(t // 3000) + {unmatched} FROM l");
                assert_agrees(&mut shell, &format!("SELECT sum({first}) {from}"), &oracle);
                let in_order = format!("SELECT {first} AS first {from} LIMIT 900001");
                assert_agrees(&mut shell, &format!("SELECT sum(first) FROM ({in_order})"), &oracle);
            }
        }
    }
}

/// The table has enough row groups for every thread to get some.
#[test]
fn many_threads_work_in_little_memory() {
    let mut shell = shell_with("");
    let file = shell.folder().join("input.db");
    shell
        .run(&format!(
            "ATTACH '{}' AS input (ROW_GROUP_SIZE 16384);
            CREATE TABLE input.numbers AS FROM range(1200000) x(i);
            CHECKPOINT input;
            CREATE VIEW l AS SELECT i % 100000 * 1000003 AS k, i + 1 AS t FROM input.numbers WHERE i % 4 = 0;
            CREATE VIEW r AS SELECT i % 100000 * 1000003 AS k, i AS t, i AS a, -i AS b FROM input.numbers",
            file.display()
        ))
        .unwrap();
    let query = "SELECT count(*), sum(a - b) FROM l ASOF JOIN r USING (k, t)";
    let oracle = "SELECT count(*), sum(2 * i) FROM input.numbers WHERE i % 4 = 0";
    // A temporary directory cannot be switched off once it has been used.
    let spill = format!("'{}'", shell.folder().join("spill").display());
    for (limit, directory) in [("120MB", "''"), ("50MB", &spill)] {
        shell.run(&format!("SET memory_limit = '{limit}'; SET temp_directory = {directory}")).unwrap();
        for threads in [1, 4, 16, 64] {
            println!("{threads} threads in {limit}");
            shell.run(&format!("SET threads = {threads}")).unwrap();
            assert_agrees(&mut shell, query, oracle);
        }
    }
}
