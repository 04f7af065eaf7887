//! Runs the tool as a user would. `make test-bench` provides both shells.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const QUICK: [&str; 6] = ["--warm-ups", "1", "--trials", "1", "--iterations", "1"];
const JOIN: &str = "CREATE TEMPORARY TABLE t AS SELECT range % 100 AS k FROM range(20000);
    SELECT count(*) FROM t a JOIN t b USING (k);";

struct Run {
    folder: TempDir,
    succeeded: bool,
    /// Standard output, then standard error.
    printed: String,
}

impl Run {
    fn new(folder: TempDir, arguments: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bench"));
        let output = command.current_dir(CHECKOUT).args(arguments).arg("--out").arg(folder.path()).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        Self { folder, succeeded: output.status.success(), printed }
    }

    fn of_sql(sql: &str, options: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("own.sql");
        fs::write(&file, sql).unwrap();
        Self::new(folder, &[&["run", "--sql", file.to_str().unwrap()], options].concat())
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    fn json(&self, suite: &str) -> Value {
        serde_json::from_str(&self.file(&format!("{suite}.json"))).unwrap()
    }

    fn first_case(&self) -> Value {
        assert!(self.succeeded, "{}", self.printed);
        self.json("own")["cases"][0]["outcome"]["Ok"].take()
    }

    fn assert_failed_with(&self, message: &str) {
        assert!(!self.succeeded && self.printed.contains(message), "{}", self.printed);
    }
}

#[test]
fn a_file_gives_a_table_a_chart_and_json() {
    let run = Run::of_sql(JOIN, &["--iterations", "1"]);
    let case = run.first_case();
    assert_eq!(case["operators"], json!(["AGGJOIN"]));
    assert_eq!(case["timing"]["seconds"].as_array().unwrap().len(), 9);
    assert!(case["timing"]["peak_bytes"].as_u64().unwrap() > 1 << 20);
    assert_eq!(case["baselines"][0]["name"], "official");
    assert!(case["baselines"][0]["outcome"]["finished"]["comparison"]["interval"].is_array());

    let provenance = &run.json("own")["provenance"];
    assert_eq!(provenance["binaries_sha256"]["build/release/duckdb"].as_str().unwrap().len(), 64);
    assert!(provenance["patches_sha256"]["series"].is_string());
    assert!(run.file("results.md").contains("| line_2 |") && run.file("results.svg").contains("line_2"));

    let again = Run::new(TempDir::new().unwrap(), &["report", run.folder.path().join("own.json").to_str().unwrap()]);
    assert_eq!(again.file("results.md"), run.file("results.md"));
}

#[test]
fn features_can_be_turned_off() {
    let run = Run::of_sql(JOIN, &[&QUICK[..], &["--candidate", "without:aggjoin"]].concat());
    assert_eq!(run.first_case()["operators"], json!([]));
}

#[test]
fn a_mismatch_fails_the_run_and_the_other_cases_are_kept() {
    let sql = "SELECT count(*) FROM duckdb_settings() WHERE name = 'aggjoin_mode';\nSELECT 1;";
    let run = Run::of_sql(sql, &QUICK);
    run.assert_failed_with("own/line_1: mismatch");
    assert_eq!(run.json("own")["cases"][1]["outcome"]["Ok"]["rows"], 1);
}

#[test]
fn every_timed_answer_is_checked() {
    let wrong_in_the_third_trial = "CREATE SEQUENCE s; SELECT nextval('s') = 5;";
    Run::of_sql(wrong_in_the_third_trial, &["--iterations", "1"]).assert_failed_with("mismatch");
}

#[test]
fn a_rival_is_checked_too() {
    Run::of_sql("-- staged: SELECT 2\nSELECT 1;", &QUICK).assert_failed_with("mismatch");
}

#[test]
fn a_baseline_over_the_limit_is_a_bound() {
    let sql = "CREATE TABLE t AS SELECT range % 10 AS k FROM range(100000);
        SELECT count(*) FROM t a, t b, t c, t d WHERE a.k = b.k AND b.k = c.k AND c.k = d.k;";
    let run = Run::of_sql(sql, &[&QUICK[..], &["--limit", "0.2"]].concat());
    assert_eq!(run.first_case()["baselines"][0]["outcome"]["over_limit"]["limit"], 0.2);
    assert!(run.printed.contains(">0.2 s") && run.printed.contains("compared only with itself"));
}

#[test]
fn a_build_that_beats_itself_fails_the_run() {
    let run = Run::of_sql("SELECT 1", &[&QUICK[..], &["--baseline", "merganser"]].concat());
    assert!(run.succeeded, "{}", run.printed);
    let file = run.folder.path().join("own.json");
    fs::write(&file, run.file("own.json").replace("\"level\"", "\"faster\"")).unwrap();
    Run::new(TempDir::new().unwrap(), &["report", file.to_str().unwrap()]).assert_failed_with("too noisy");
}

#[test]
fn a_database_is_read_but_never_changed() {
    let folder = TempDir::new().unwrap();
    let database = folder.path().join("it's.duckdb");
    let mut create = Command::new(format!("{CHECKOUT}/build/official/duckdb"));
    assert!(create.arg(&database).args(["-c", "CREATE TABLE t AS FROM range(7)"]).status().unwrap().success());
    let options = [&QUICK[..], &["--database", database.to_str().unwrap()]].concat();
    assert_eq!(Run::of_sql("FROM t", &options).first_case()["rows"], 7);
    Run::of_sql("DELETE FROM t; FROM t", &options).assert_failed_with("read-only");
}

#[test]
fn bad_input_is_named() {
    Run::of_sql("FROM missing", &QUICK).assert_failed_with("missing does not exist");
    Run::of_sql("SET threads = 1", &QUICK).assert_failed_with("no query to time");
    Run::of_sql("SELECT 1", &["--database", "nowhere.duckdb"]).assert_failed_with("nowhere.duckdb does not exist");
    Run::of_sql("SELECT 1", &["--official", "nowhere"]).assert_failed_with("cannot read nowhere");
}

#[test]
fn the_generated_suites_agree_with_the_official_shell() {
    let suites = ["paths", "trees", "joins", "ticks", "probes"].map(|suite| ["--suite", suite]).concat();
    let options = [&["run", "--scale", "0.002", "--limit", "0.5"], &QUICK[..], &suites].concat();
    let run = Run::new(TempDir::new().unwrap(), &options);
    assert!(run.succeeded, "{}", run.printed);
    assert_eq!(run.json("probes")["gates"].as_array().unwrap().len(), 2);
}
