//! Counts the paths of a directed graph. A hop leads from one edge to the next, so it is one join.

pub const DBLP: &str = "dblp/edges.parquet";

const MAX_HOPS: usize = 7;
/// The peers build every joined row, and one more hop would fill the memory of a small machine.
const MAX_PEER_HOPS: usize = 2;

pub fn dblp() -> String {
    edges(&format!("SELECT fromNode AS source, toNode AS target FROM '{DBLP}'"))
}

/// About as large as DBLP. Squaring makes some nodes much busier than others.
pub fn generated_graph() -> String {
    let node = |salt| format!("(scaled(300_000) * pow(hash(i, {salt}) / pow(2, 64), 2))::BIGINT");
    edges(&format!("SELECT {} AS source, {} AS target FROM range(scaled(1_000_000)) t(i)", node(1), node(2)))
}

fn edges(query: &str) -> String {
    format!("CREATE TABLE edges AS {query};\n")
}

pub fn cases() -> String {
    (1..=MAX_HOPS).map(case).collect()
}

fn case(hops: usize) -> String {
    let mut text =
        format!("-- case: hops_{hops}\n-- inputs:{}\n-- staged: {}\n", " edges".repeat(hops + 1), staged(hops));
    if hops <= MAX_PEER_HOPS {
        let join = ".join(edges, left_on='target', right_on='source').select(target='target_right')";
        text += &format!("-- polars: edges{}.select(pl.len())\n-- clickhouse: same\n", join.repeat(hops));
    }
    let join = |hop| format!(" JOIN edges e{hop} ON e{}.target = e{hop}.source", hop - 1);
    text + &format!("SELECT count(*) FROM edges e0{};\n", (1..=hops).map(join).collect::<String>())
}

/// Each stage holds, for every node, the number of paths that end there.
fn staged(hops: usize) -> String {
    let step = |hop: usize| format!("FROM s{} JOIN edges ON node = source", hop - 1);
    let stage = |hop| format!(", s{hop} AS (SELECT target AS node, sum(n)::BIGINT AS n {} GROUP BY target)", step(hop));
    format!(
        "WITH s0 AS (SELECT target AS node, count(*) AS n FROM edges GROUP BY target){} SELECT coalesce(sum(n), 0) {}",
        (1..hops).map(stage).collect::<String>(),
        step(hops)
    )
}
