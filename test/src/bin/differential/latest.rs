//! Each left row's latest, earliest or nearest partners, in every spelling. The reference is the same query.
//!
//! Tied partners are free to differ, so a query either breaks ties by `id`, keeps them all, or shows only what it sorts by.

use crate::aggjoin::AggJoinQuery;
use crate::inequalities::{arithmetic_class, inequalities};
use crate::query::{Case, Query};
use crate::random::Random;
use crate::range_join::Sides;
use crate::tables::Table;
use crate::types::Class;

/// `{shown}` stands for what the partners are sorted by, `{extreme}` for the best of that, and `{pairs}` for the plain join.
const SPELLINGS: &[&str] = &[
    "SELECT l.id, m.* FROM {left} {join} JOIN LATERAL (SELECT r.id AS partner, 1 AS found FROM {right} WHERE {on} ORDER BY {order}, r.id LIMIT {rows}) m ON true",
    "SELECT l.id, m.* FROM {left} {join} JOIN LATERAL (SELECT {shown} AS v FROM {right} WHERE {on} ORDER BY {order} LIMIT {rows}) m ON true",
    "SELECT l.id, m.* FROM {left} {join} JOIN LATERAL (SELECT {shown} AS v, 1 AS found FROM {right} WHERE {on} ORDER BY {order} LIMIT 1) m ON true",
    "SELECT l.id, m.* FROM {left}, LATERAL (SELECT r.id AS partner FROM {right} WHERE {on} ORDER BY {order}, r.id DESC LIMIT {rows} OFFSET 1) m",
    "SELECT l.id, (SELECT {shown} FROM {right} WHERE {on} ORDER BY {order} FETCH FIRST 1 ROW ONLY) AS v FROM {left}",
    "SELECT l.id, (SELECT r.id FROM {right} WHERE {on} ORDER BY {order}, r.id LIMIT 1) AS partner FROM {left}",
    "SELECT l.id, (SELECT {extreme} FROM {right} WHERE {on}) AS v FROM {left}",
    "SELECT l.id, m.* FROM {left} {join} JOIN LATERAL (SELECT r.id AS partner, l.id + r.id AS sum FROM {right} WHERE {on} ORDER BY {order}, r.txt DESC, r.num NULLS FIRST, r.id LIMIT {rows}) m ON true WHERE partner IS DISTINCT FROM 3",
    "SELECT l.id, (SELECT {shown} FROM {right} WHERE {on} ORDER BY {order} LIMIT 1) AS v, (SELECT {extreme} FROM {right} WHERE {on}) AS w FROM {left}",
    "WITH j AS NOT MATERIALIZED (SELECT l.id, l.num, m.* FROM {left}, LATERAL (SELECT {shown} AS v FROM {right} WHERE {on} ORDER BY {order} LIMIT {rows}) m) FROM j WHERE num < 3 UNION ALL FROM j",
    "SELECT l.id, o.id AS partner FROM {left} {join} JOIN {other} ON o.num = l.num AND o.t = (SELECT {best}(r.t) FROM {right} WHERE r.num = l.num AND {on})",
    "SELECT l.id, o.id AS partner FROM {left} JOIN {other} ON o.num = l.num WHERE o.t = (SELECT {best}(r.t) FROM {right} WHERE r.num = o.num AND {on})",
    "SELECT l.id, r.id AS partner FROM {pairs} QUALIFY rank() OVER (PARTITION BY l.id ORDER BY {order}) <= {rows}",
    "SELECT l.id, r.id AS partner FROM {pairs} QUALIFY dense_rank() OVER (PARTITION BY l.id ORDER BY {order}) = {rows}",
    "SELECT l.id, r.id AS partner FROM {pairs} QUALIFY row_number() OVER (PARTITION BY l.part ORDER BY l.num, {order}, r.id, l.id) < 1 + {rows}",
    "FROM (SELECT l.id, {shown} AS v, row_number() OVER (PARTITION BY l.id ORDER BY {order}) AS n FROM {pairs}) WHERE n <= {rows}",
    "SELECT l.id, {shown} AS v FROM {pairs} QUALIFY row_number() OVER (PARTITION BY l.id ORDER BY {order}) = 1",
    "SELECT DISTINCT ON (l.id) l.id, r.id AS partner FROM {pairs} ORDER BY l.id, {order}, r.id",
    "SELECT l.id // 2 AS g, {extreme} AS v FROM {pairs} GROUP BY ALL",
];

/// Subqueries that aggregate all of a row's partners, which AGGJOIN is to take.
const AGGREGATES: &[&str] = &[
    "SELECT l.*, (SELECT count(*) FROM {right} WHERE {on}) AS n FROM {left}",
    "SELECT l.id, m.* FROM {left}, LATERAL (SELECT sum(r.id + 1) + l.id AS s, count(*) FILTER (r.num > 1) AS n, count_if(r.num IS NULL) AS c, sum(1) AS o FROM {right} WHERE {on}) m",
    "SELECT l.num, (SELECT arg_max(r.num, r.id) FROM {right} WHERE {on}) AS v FROM {left} WHERE l.id % 3 > 0 AND (SELECT count(r.txt) FROM {right} WHERE {on}) < 9",
];
/// DuckDB's own join for the nearest rows, which has no other conditions.
const NEAREST: &str = "SELECT l.id, {shown} AS v FROM {left} {join} JOIN {right} NEAREST {rows} BY DISTANCE {value}";

#[derive(Clone)]
pub struct LatestQuery {
    sides: Sides,
    /// The query, with `{left}`, `{right}`, `{other}` and `{on}` still to be filled in.
    template: String,
    aggregates: bool,
}

impl Query for LatestQuery {
    const OPERATOR: &str = "RANGE_STREAM";
    const TABLES: usize = 2;

    fn tables(random: &mut Random, rows: &[usize]) -> Vec<Table> {
        AggJoinQuery::tables(random, rows)
    }

    fn generate(random: &mut Random, tables: &[Table]) -> Option<Self> {
        let (mut sides, [left, right]) = Sides::draw(random, tables)?;
        let distance = match arithmetic_class([&left, &right]).filter(|_| random.percent(50)) {
            Some(Class::Integer | Class::Decimal | Class::Float | Class::Date) => Some("abs(r.t - l.t)"),
            Some(Class::Timestamp) => Some(random.pick(&["abs(epoch(l.t - r.t))", "abs(epoch(r.t) - epoch(l.t))"])),
            _ => None,
        };
        let operator = random.pick(&["<", "<=", "<=", ">", ">="]);
        let is_toward_bound = random.percent(85);
        match random.below(10) {
            0..=5 if distance.is_some() => {}
            0 => {}
            1..=7 => sides.conditions.push(format!("r.t {operator} l.t")),
            _ => sides.conditions.extend(inequalities(random, &left, &right)),
        }
        let descending =
            if distance.is_some() { random.percent(5) } else { operator.starts_with('<') == is_toward_bound };
        let (value, nulls) = (distance.unwrap_or("r.t"), random.pick(&["", "", "", " NULLS FIRST"]));
        // Equal values hash alike, even where they print differently. A collation is not seen by a hash.
        let collates = [&left, &right].iter().any(|input| !input.column("t").ty.collation.is_empty());
        let shown = |value: &str| if collates { format!("lower({value})") } else { format!("hash({value})") };
        let aggregates = distance.is_none() && random.percent(15);
        let spelling = match distance {
            Some(_) if left.table.rows * right.table.rows < 100_000 && random.percent(10) => NEAREST,
            _ => random.pick(if aggregates { AGGREGATES } else { SPELLINGS }),
        };
        let best = if descending { "max" } else { "min" };
        let template = spelling
            .replace("{value}", value)
            .replace("{best}", best)
            .replace("{pairs}", "{left} {join} JOIN {right} ON {on}")
            .replace("{join}", random.pick(&["", "LEFT"]))
            .replace("{order}", &format!("{value}{}{nulls}", if descending { " DESC" } else { "" }))
            .replace("{extreme}", &shown(&format!("{best}({value})")))
            .replace("{shown}", &shown(value))
            .replace("{rows}", random.pick(&["1", "1", "2", "3"]));
        Some(Self { sides, template, aggregates })
    }

    fn case(&self) -> Case {
        let [left, right] = &self.sides.relations;
        let sql = self.template.replace("{on}", &self.sides.condition());
        let sql = sql.replace("{left}", &format!("{left} l")).replace("{right}", &format!("{right} r"));
        let mut case = self.sides.case(&sql.replace("{other}", &format!("{right} o")));
        case.settings += if self.aggregates { " SET aggjoin_mode = 'force';" } else { "" };
        case
    }

    fn simpler(&self) -> Vec<Self> {
        self.sides.simpler().into_iter().map(|sides| Self { sides, ..self.clone() }).collect()
    }
}
