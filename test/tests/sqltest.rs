//! Each check of the sqllogictest runner passes where it should, and can fail.

use std::process::Command;

use merganser_test::{SHELL, built};

const TABLE: &str = "statement ok\nCREATE TABLE t AS SELECT i % 3 AS k FROM range(9) r(i)\n\n";

/// Whether the file passes, and its text afterwards.
fn run(records: &str, flags: &[&str]) -> (bool, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{TABLE}{records}\n")).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_sqltest"))
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
        .args(flags)
        .arg(file.path())
        .output()
        .unwrap();
    (output.status.success(), std::fs::read_to_string(&file).unwrap())
}

fn passes(check: &str, query: &str) -> bool {
    run(&format!("statement ok\n-- {check}\n{query}"), &[]).0
}

#[test]
fn plan_checks() {
    let join = "FROM t a JOIN t b USING (k)";
    assert!(passes("uses: HASH_JOIN", join));
    assert!(!passes("uses: HASH_JOIN", "FROM t"));
    assert!(passes("lacks: HASH_JOIN", "FROM t"));
    assert!(!passes("lacks: HASH_JOIN", join));
}

#[test]
fn answer_checks() {
    assert!(passes("same: integer_division = true", "SELECT k * 2 FROM t"));
    assert!(!passes("same: integer_division = true", "SELECT k / 2 FROM t"));
    assert!(passes("oracle: SELECT 9", "SELECT count(*) FROM t"));
    assert!(!passes("oracle: SELECT 8", "SELECT count(*) FROM t"));
    assert!(!passes("stable", "SELECT current_setting('threads')"));
    assert!(!passes("stable", "SELECT current_setting('debug_force_external')"));
}

#[test]
fn order_counts_only_on_request() {
    let query = "FROM t ORDER BY if(current_setting('threads') = 4, k, -k)";
    assert!(passes("stable", query));
    assert!(!passes("ordered", query));
}

#[test]
fn a_misspelt_check_fails() {
    assert!(!passes("use: SEQ_SCAN", "FROM t"));
}

#[test]
fn the_version_gives_labels() {
    let passes_if = |condition: &str| run(&format!("{condition}\nstatement ok\nSELECT error('ran')"), &[]).0;
    let version = merganser_driver::Shell::start(&built(SHELL), &[]).unwrap().value("SELECT version()[2:]").unwrap();
    assert!(passes_if(&format!("skipif duckdb-{version}")));
    assert!(passes_if(&format!("skipif duckdb-{}", version.rsplit_once('.').unwrap().0)));
    assert!(!passes_if("skipif duckdb-1.4"));
}

#[test]
fn a_comment_halts_under_its_label() {
    let records = "# halt if slow: the rest fails.\n\nstatement ok\nSELECT error('ran')";
    assert!(run(records, &["--label", "slow"]).0);
    assert!(!run(records, &["--label", "slo"]).0);
}

#[test]
fn complete_fills_in_rows() {
    let record = "query T\nSELECT unnest(['a', '', NULL])\n----";
    assert!(!run(record, &[]).0);
    let (passed, text) = run(record, &["--complete"]);
    assert!(passed);
    assert!(text.ends_with("----\na\n(empty)\nNULL\n"), "{text}");
}
