//! Statements that run again, and connections that run at once, while the data changes.

use std::thread;

use merganser_test::library::{Connection, Database};

use crate::FORCE;

const TABLES: &str = "
    CREATE TABLE a AS SELECT i % 50 AS k, 2 * i + 1 AS t, i % 7 AS v FROM range(5000) r(i);
    CREATE TABLE b AS SELECT i % 60 AS k, 2 * i AS t, i % 11 AS v FROM range(3000) r(i);";
const QUERIES: [(&str, &str); 2] = [
    ("AGGJOIN", "SELECT a.v, count(*), sum(a.t * b.v), max(b.t) FROM a JOIN b USING (k) GROUP BY ALL ORDER BY ALL"),
    ("ASOF_STREAM", "SELECT count(*), count(b.t), sum(hash(a.t, b.t, b.v)) FROM a ASOF LEFT JOIN b USING (k, t)"),
];

/// Changes both tables. Each round brings keys and values far outside the statistics, and no two equal times.
fn write(round: u64) -> String {
    format!(
        "BEGIN;
        INSERT INTO a VALUES ({round} * 1000003, 1000001 + 2 * {round}, {round} * 1000), (NULL, NULL, NULL);
        INSERT INTO b VALUES ({round} * 1000003, 1000000 + 2 * {round}, -{round} * 1000), (3, -{round}, NULL);
        UPDATE b SET v = v + 1 WHERE k = {round} % 60;
        DELETE FROM a WHERE t = 2 * {round} + 1;
        COMMIT;"
    )
}

fn stock_answer(connection: &Connection, sql: &str) -> Vec<Vec<String>> {
    connection.rows("SET SESSION aggjoin_mode = 'off'; SET SESSION asof_stream = false");
    let answer = connection.rows(sql);
    connection.rows(&format!("{FORCE} SET SESSION asof_stream = true"));
    answer
}

#[test]
fn a_prepared_statement_sees_another_connections_changes() {
    for (operator, sql) in QUERIES {
        let database = Database::in_memory();
        let (reader, writer) = (database.connect(), database.connect());
        reader.rows(&format!("{FORCE} {TABLES}"));
        assert!(reader.uses(operator, sql));
        let statement = reader.prepare(sql);
        for round in 1..5 {
            assert_eq!(statement.rows(), Ok(stock_answer(&writer, sql)));
            writer.rows(&write(round));
        }
    }
}

#[test]
fn eight_readers_beside_a_writer() {
    const READS: usize = 12;
    let database = Database::in_memory();
    database.connect().rows(&format!("SET threads = 4; {TABLES}"));
    let read = |reader: usize| {
        let connection = database.connect();
        connection.rows(&format!("{FORCE} SET debug_force_external = {}; PRAGMA verify_parallelism", reader >= 6));
        for (operator, sql) in QUERIES.into_iter().cycle().skip(reader).take(READS) {
            // Both answers come from one snapshot.
            connection.rows("BEGIN");
            assert!(connection.uses(operator, sql));
            assert_eq!(connection.rows(sql), stock_answer(&connection, sql));
            connection.rows("COMMIT");
        }
    };
    let mut rounds = 0;
    thread::scope(|scope| {
        let readers: Vec<_> = (0..8).map(|reader| scope.spawn(move || read(reader))).collect();
        let writer = database.connect();
        while !readers.iter().all(|reader| reader.is_finished()) {
            rounds += 1;
            writer.rows(&write(rounds));
        }
    });
    assert!(rounds > 1, "the writer never ran beside the readers");
}
