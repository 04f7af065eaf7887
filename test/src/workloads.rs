//! Joins that must hold much of their input, at any size, each with a query that gives its answer without a join.

use std::path::Path;

/// About the bytes that the tables of a workload's two inputs would have for each row of `numbers`.
pub const BYTES_PER_ROW: u64 = 64;

/// The cost gate leaves some of these joins native.
pub const FORCE: &str = "SET aggjoin_mode = 'force'; SET range_stream_mode = 'force';";

pub struct Workload {
    pub name: &'static str,
    pub operator: &'static str,
    pub sql: &'static str,
    pub oracle: &'static str,
}

/// Statements that make the inputs: views of a table that compresses to next to nothing, in a file in `folder`.
pub fn setup(folder: &Path, rows: u64) -> String {
    let folder = folder.display();
    // Multiplying by a prime that does not divide `rows` permutes the numbers.
    format!(
        "SET temp_directory = '{folder}/spill';
        ATTACH '{folder}/input.db' AS input;
        CREATE TABLE input.numbers AS FROM range({rows}) r(i);
        CHECKPOINT input;
        CREATE VIEW numbers AS FROM input.numbers;
        CREATE VIEW shuffled AS SELECT i * 1000003 % {rows} AS i FROM numbers;
        CREATE MACRO wide(source) AS TABLE
            SELECT i * 1000003 AS k, i * -7919 AS j, i % 1000 AS v, i FROM query_table(source);
        CREATE MACRO note(i) AS repeat('long text ', 12) || i;"
    )
}

pub const AGGJOIN_MANY_KEYS: Workload = Workload {
    name: "many keys",
    operator: "AGGJOIN",
    sql: "SELECT count(*), sum(s), sum(x - y) FROM (
        SELECT k, j, sum(a.v * b.v) AS s, max(a.i) AS x, min(b.i) AS y
        FROM wide('numbers') a JOIN wide('shuffled') b USING (k, j) GROUP BY k, j)",
    oracle: "SELECT count(*), sum(v * v), 0 FROM wide('numbers')",
};

pub const AGGJOIN_REPEATED_KEYS: Workload = Workload {
    name: "many repeated keys",
    operator: "AGGJOIN",
    sql: "SELECT count(*), sum(n), sum(s), sum(m) FROM (
        SELECT count(*) AS n, sum(b.v) AS s, min(a.i) AS m
        FROM (SELECT i // 4 * 1000003 AS k, i FROM numbers) a
        JOIN (SELECT i // 4 * 1000003 AS k, v FROM wide('shuffled')) b USING (k) GROUP BY k)",
    oracle: "SELECT count(*) // 4, 4 * count(*), 4 * sum(v), sum(i) FILTER (i % 4 = 0) FROM wide('numbers')",
};

pub const AGGJOIN_LONG_KEYS: Workload = Workload {
    name: "many long keys",
    operator: "AGGJOIN",
    sql: "SELECT count(*), sum(n), sum(v * s) FROM (
        SELECT a.v, count(*) AS n, sum(b.i) AS s
        FROM (SELECT note(i) AS k, v FROM wide('numbers') WHERE i % 4 = 0) a
        JOIN (SELECT note(i) AS k, i FROM shuffled WHERE i % 4 = 0) b USING (k) GROUP BY a.v)",
    oracle: "SELECT count(DISTINCT v), count(*), sum(v * i) FROM wide('numbers') WHERE i % 4 = 0",
};

pub const AGGJOIN_HUGE_KEY: Workload = Workload {
    name: "one huge key",
    operator: "AGGJOIN",
    sql: "SELECT count(*), sum(g), sum(s), sum(m) FROM (
        SELECT a.i, b.v AS g, sum(a.v) AS s, max(b.i) AS m
        FROM (SELECT k * (i % 2) AS k, j * (i % 2) AS j, v, i FROM wide('numbers')) a
        JOIN wide('shuffled') b USING (k, j) GROUP BY a.i, b.v)",
    oracle: "SELECT count(*), sum(v * (i % 2)), sum(v), sum(i * (i % 2)) FROM wide('numbers')",
};

pub const AGGJOIN_PARTS: Workload = Workload {
    name: "a FULL join and a median, in parts",
    operator: "AGGJOIN",
    sql: "SELECT count(*), sum(b.i), median(a.v)
        FROM (FROM wide('numbers') WHERE i % 2 = 0) a FULL JOIN (FROM wide('shuffled') WHERE i % 3 = 0) b USING (k)",
    oracle: "SELECT count_if(i % 2 = 0 OR i % 3 = 0), sum(i) FILTER (i % 3 = 0), median(v) FILTER (i % 2 = 0)
        FROM wide('numbers')",
};

pub const ASOF_MANY_KEYS: Workload = Workload {
    name: "many keys",
    operator: "ASOF_STREAM",
    sql: "SELECT count(*), sum(l.v * r.v), sum(l.j + r.j)
        FROM (SELECT i // 4 * 1000003 AS k, 2 * i + 1 AS t, v, j FROM wide('numbers')) l
        ASOF JOIN (SELECT i // 4 * 1000003 AS k, 2 * i AS t, v, j FROM wide('shuffled')) r USING (k, t)",
    oracle: "SELECT count(*), sum(v * v), sum(2 * j) FROM wide('numbers')",
};

pub const ASOF_LONG_PAYLOAD: Workload = Workload {
    name: "long texts, FULL",
    operator: "ASOF_STREAM",
    sql: "SELECT count(*), count(l.i), sum(hash(r.text))
        FROM (SELECT i % 5000 AS k, i + 1 AS t, i FROM numbers WHERE i % 6 = 0) l
        ASOF FULL JOIN (SELECT i % 5000 AS k, i AS t, note(i) AS text FROM numbers WHERE i % 2 = 0) r USING (k, t)",
    oracle: "SELECT count(*), count_if(i % 6 = 0), sum(hash(note(i))) FROM numbers WHERE i % 2 = 0",
};

pub const ASOF_HUGE_KEY: Workload = Workload {
    name: "one huge key",
    operator: "ASOF_STREAM",
    sql: "SELECT count(*), sum(l.v * r.v), sum(l.j + r.j)
        FROM (SELECT if(i % 10 = 0, k, 1) AS k, 2 * i + 1 AS t, v, j FROM wide('numbers')) l
        ASOF JOIN (SELECT if(i % 10 = 0, k, 1) AS k, 2 * i AS t, v, j FROM wide('shuffled')) r USING (k, t)",
    oracle: "SELECT count(*), sum(v * v), sum(2 * j) FROM wide('numbers')",
};

pub const AGGJOIN_ORDERED: Workload = Workload {
    name: "an ordered edge with no key",
    operator: "AGGJOIN",
    sql: "SELECT count(*), sum(b.v), max(b.i) FROM (FROM numbers WHERE i % 2 = 1) a
        LEFT JOIN (SELECT v, i FROM wide('shuffled')) b ON b.i BETWEEN a.i - 1 AND a.i",
    oracle: "SELECT count(*), sum(v), max(i) FROM wide('numbers')",
};

pub const RANGE_INTERVALS: Workload = Workload {
    name: "intervals with no key",
    operator: "RANGE_STREAM",
    sql: "SELECT count(*), sum(xor(l.i, r.j)) FROM numbers l
        JOIN (SELECT i, i + 2 AS ending, j FROM wide('shuffled') WHERE i % 2 = 0) r ON l.i >= r.i AND l.i < r.ending",
    oracle: "SELECT count(*), sum(xor(i, i // 2 * 2 * -7919)) FROM numbers",
};

/// Each row is in exactly one triangle.
pub const CYCLE_TRIANGLES: Workload = Workload {
    name: "triangles of repeated edges",
    operator: "CYCLE_JOIN",
    sql: "SELECT count(*), sum(xor(x.j, x.k)) FROM (SELECT v AS a, v + 1 AS b, j, k FROM wide('shuffled')) x
        JOIN (SELECT i + 1 AS a, i + 2 AS b FROM range(1000) r(i)) y ON x.b = y.a
        JOIN (SELECT i + 2 AS a, i AS b FROM range(1000) r(i)) z ON y.b = z.a AND z.b = x.a",
    oracle: "SELECT count(*), sum(xor(j, k)) FROM wide('numbers')",
};

pub const ALL: [Workload; 11] = [
    AGGJOIN_MANY_KEYS,
    AGGJOIN_REPEATED_KEYS,
    AGGJOIN_LONG_KEYS,
    AGGJOIN_HUGE_KEY,
    AGGJOIN_ORDERED,
    AGGJOIN_PARTS,
    ASOF_MANY_KEYS,
    ASOF_LONG_PAYLOAD,
    ASOF_HUGE_KEY,
    RANGE_INTERVALS,
    CYCLE_TRIANGLES,
];

/// A count of the paths through `leaves` copies of the table `steps`.
pub fn chain(leaves: usize) -> String {
    let joins: String = (1..leaves).map(|i| format!(" JOIN steps s{i} ON s{}.target = s{i}.source", i - 1)).collect();
    format!("SELECT count(*), sum(s0.source) FROM steps s0{joins}")
}

/// One cycle through 100 nodes, so that a chain of any length has 100 paths.
pub const STEPS: &str = "CREATE TABLE steps AS SELECT i AS source, (i + 1) % 100 AS target FROM range(100) r(i)";
