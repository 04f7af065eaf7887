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
    "SELECT l.id, r.id AS partner FROM {pairs} QUALIFY rank() OVER (PARTITION BY l.id ORDER BY {order}) <= {rows}",
    "SELECT l.id, r.id AS partner FROM {pairs} QUALIFY dense_rank() OVER (PARTITION BY l.id ORDER BY {order}) = {rows}",
    "SELECT l.id, r.id AS partner FROM {pairs} QUALIFY row_number() OVER (PARTITION BY l.part ORDER BY l.num, {order}, r.id, l.id) < 1 + {rows}",
    "FROM (SELECT l.id, {shown} AS v, row_number() OVER (PARTITION BY l.id ORDER BY {order}) AS n FROM {pairs}) WHERE n <= {rows}",
    "SELECT l.id, {shown} AS v FROM {pairs} QUALIFY row_number() OVER (PARTITION BY l.id ORDER BY {order}) = 1",
    "SELECT DISTINCT ON (l.id) l.id, r.id AS partner FROM {pairs} ORDER BY l.id, {order}, r.id",
    "SELECT l.id // 2 AS g, {extreme} AS v FROM {pairs} GROUP BY ALL",
];

#[derive(Clone)]
pub struct LatestQuery {
    sides: Sides,
    /// The query, with `{left}`, `{right}` and `{on}` still to be filled in.
    template: String,
}

impl Query for LatestQuery {
    const OPERATOR: &str = "RANGE_STREAM";
    const TABLES: usize = 2;
    const TALL_ROWS: usize = 9000;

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
        let template = random
            .pick(SPELLINGS)
            .replace("{pairs}", "{left} {join} JOIN {right} ON {on}")
            .replace("{join}", random.pick(&["", "LEFT"]))
            .replace("{order}", &format!("{value}{}{nulls}", if descending { " DESC" } else { "" }))
            .replace("{extreme}", &shown(&format!("{}({value})", if descending { "max" } else { "min" })))
            .replace("{shown}", &shown(value))
            .replace("{rows}", random.pick(&["1", "1", "2", "3"]));
        Some(Self { sides, template })
    }

    fn case(&self) -> Case {
        let [left, right] = &self.sides.relations;
        let sql = self.template.replace("{on}", &self.sides.condition());
        self.sides.case(&sql.replace("{left}", &format!("{left} l")).replace("{right}", &format!("{right} r")))
    }

    fn simpler(&self) -> Vec<Self> {
        self.sides.simpler().into_iter().map(|sides| Self { sides, ..self.clone() }).collect()
    }
}
