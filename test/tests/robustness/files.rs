//! Database files move between this build and official DuckDB.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use merganser_driver::Shell;
use merganser_test::{OFFICIAL_SHELL, SHELL, built};

use crate::FORCE;

const BOTH_WAYS: [[&str; 2]; 2] = [[SHELL, OFFICIAL_SHELL], [OFFICIAL_SHELL, SHELL]];

fn open(binary: &str, file: &Path) -> Shell {
    let mut shell = Shell::with_arguments(&built(binary), &[file.to_str().unwrap()]).unwrap();
    if binary == SHELL {
        shell.run(FORCE).unwrap();
    }
    shell
}

#[test]
fn a_database_opens_in_the_other_build() {
    for [writer, reader] in BOTH_WAYS {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("data.db");
        let mut shell = open(writer, &file);
        shell
            .run(
                "CREATE TABLE t (i BIGINT PRIMARY KEY, k VARCHAR, d DECIMAL(20, 2), nested STRUCT(l DOUBLE[]), j JSON);
                INSERT INTO t SELECT i, 'key ' || i % 50000, i / 4, {l: [i, NULL]}, to_json([i]) FROM range(150000) r(i);
                CREATE VIEW totals AS SELECT k, sum(a.d) AS d, max(b.i) AS i FROM t a JOIN t b USING (k) GROUP BY k;
                CREATE VIEW latest AS SELECT l.i, r.nested, r.j FROM t l ASOF JOIN t r ON l.k = r.k AND l.i > r.i;
                CREATE TABLE stored_totals AS FROM totals;
                CREATE TABLE stored_latest AS FROM latest;",
            )
            .unwrap();
        let digest =
            |shell: &mut Shell, name| shell.value(&format!("SELECT count(*), sum(hash(x)) FROM {name} x")).unwrap();
        let written = digest(&mut shell, "t");
        shell.into_process().finish().unwrap();

        let mut shell = open(reader, &file);
        assert_eq!(digest(&mut shell, "t"), written);
        for (operator, view, table) in
            [("AGGJOIN", "totals", "stored_totals"), ("ASOF_STREAM", "latest", "stored_latest")]
        {
            assert_eq!(shell.uses(operator, &format!("FROM {view}")).unwrap(), reader == SHELL);
            assert_eq!(digest(&mut shell, view), digest(&mut shell, table));
        }
        let duplicate = shell.run("INSERT INTO t (i) VALUES (7)").err().expect("the index is lost");
        assert!(duplicate.to_string().starts_with("Constraint Error"), "{duplicate}");
    }
}

/// The writer commits batches without end, and is killed once the log or the file has grown.
#[test]
fn a_killed_writers_database_opens_in_the_other_build() {
    const BATCH: u64 = 5000;
    for [writer, reader] in BOTH_WAYS {
        for (growing, checkpoint_threshold) in [("data.db.wal", "1GB"), ("data.db", "100KB")] {
            let folder = tempfile::tempdir().unwrap();
            let file = folder.path().join("data.db");
            let size = || fs::metadata(folder.path().join(growing)).unwrap().len();
            let mut shell = open(writer, &file);
            let insert = format!(
                "INSERT INTO t SELECT i, md5(i::VARCHAR) FROM (SELECT (SELECT count(*) FROM t) + range AS i FROM range({BATCH}));\n"
            );
            shell.run(&format!("SET checkpoint_threshold = '{checkpoint_threshold}'")).unwrap();
            shell.run(&format!("CREATE TABLE t (i BIGINT, text VARCHAR); {insert}")).unwrap();
            let (before, start) = (size(), Instant::now());
            fs::write(shell.folder().join("inserts.sql"), insert.repeat(5000)).unwrap();
            shell.send(".read inserts.sql").unwrap();
            while size() < before + 2_000_000 {
                assert!(start.elapsed() < Duration::from_secs(300), "{growing} does not grow");
                thread::sleep(Duration::from_millis(1));
            }
            drop(shell);

            let mut shell = open(reader, &file);
            let rows: u64 = shell.value("SELECT count(*) FROM t").unwrap().parse().unwrap();
            assert!(rows > BATCH && rows < 5000 * BATCH && rows.is_multiple_of(BATCH), "{rows} rows");
            let intact = format!("SELECT count(DISTINCT i) FROM t WHERE i < {rows} AND text = md5(i::VARCHAR)");
            assert_eq!(shell.value(&intact).unwrap(), rows.to_string());
            shell.run(&format!("{insert} CHECKPOINT")).unwrap();
        }
    }
}
