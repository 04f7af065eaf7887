//! The rows of joins on inequalities. The reference is the same query.

use merganser_driver::Order;

use crate::aggjoin::AggJoinQuery;
use crate::expressions::Input;
use crate::inequalities::inequalities;
use crate::join_tree::equality;
use crate::leaves::Leaf;
use crate::query::{Case, Query, without_each};
use crate::random::Random;
use crate::tables::Table;

/// DuckDB tests every pair with equal keys, so this bounds the time of a query on small tables.
const MOST_PAIRS: usize = 300_000;
/// With more pairs than this, a query gives a digest of its rows.
const MOST_LISTED_PAIRS: f64 = 1000.0;

const JOINS: &[&str] = &["", "", "", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI", "EXISTS", "NOT EXISTS"];
const RESTS: &[&str] =
    &["(l.id + r.id) % 3 > 0", "l.num <> r.num", "l.txt || r.txt <> 'xx'", "(l.num < r.num OR r.id % 2 = 0)"];

/// The inputs `l` and `r`, and the keys between them.
#[derive(Clone)]
pub struct Sides {
    tables: [String; 2],
    pub relations: [String; 2],
    pub conditions: Vec<String>,
    /// About how many pairs have equal keys.
    pairs: f64,
    mode: &'static str,
}

impl Sides {
    /// `None` if the join would be too large.
    pub fn draw<'a>(random: &mut Random, tables: &'a [Table]) -> Option<(Self, [Input<'a>; 2])> {
        let inputs = ["l", "r"].map(|alias| {
            let table = &tables[random.below(tables.len())];
            let leaf = if random.percent(40) { Leaf::draw(random, table) } else { Leaf::whole(table) };
            Input { alias: alias.into(), table, leaf }
        });
        let [left, right] = &inputs;
        let keys: Vec<_> = (0..random.pick(&[0, 0, 1, 1, 1, 2])).map(|_| equality(random, left, right)).collect();
        let share = keys.iter().map(|key| key.share).fold(1.0, f64::min);
        let mut sides = Self {
            tables: inputs.each_ref().map(|input| input.table.name.clone()),
            relations: inputs.each_ref().map(|input| input.leaf.sql.clone()),
            conditions: keys.into_iter().map(|key| key.sql).collect(),
            pairs: left.table.rows as f64 * right.table.rows as f64 * share,
            mode: if random.percent(5) { "auto" } else { "force" },
        };
        match random.below(12) {
            0 => sides.conditions.push(left.predicate(random)),
            1 => sides.conditions.push(right.predicate(random)),
            2 | 3 => sides.conditions.push(random.pick(RESTS).into()),
            _ => {}
        }
        let most = MOST_PAIRS.max(10 * (left.table.rows + right.table.rows));
        (sides.pairs <= most as f64).then_some((sides, inputs))
    }

    pub fn condition(&self) -> String {
        if self.conditions.is_empty() { "true".into() } else { self.conditions.join(" AND ") }
    }

    /// The case of `rows`, a query whose columns all have one right value.
    pub fn case(&self, rows: &str) -> Case {
        let sql = match self.pairs > MOST_LISTED_PAIRS {
            true => format!("SELECT count(*), sum(hash(q)) FROM ({rows}) q"),
            false => rows.into(),
        };
        Case {
            settings: format!("SET aggjoin_mode = 'off'; SET range_stream_mode = '{}';", self.mode),
            official_settings: "",
            reference: sql.clone(),
            sql,
            order: Order::Any,
            fails_alike: false,
            needs_operator: false,
            needs_patches: false,
        }
    }

    pub fn simpler(&self) -> Vec<Self> {
        let mut variants = without_each(self, |sides| &mut sides.conditions);
        for side in (0..2).filter(|&side| self.relations[side] != self.tables[side]) {
            variants.push(self.clone());
            variants.last_mut().expect("it was just added").relations[side] = self.tables[side].clone();
        }
        variants
    }
}

#[derive(Clone)]
pub struct RangeQuery {
    sides: Sides,
    join: &'static str,
    columns: Vec<String>,
}

impl Query for RangeQuery {
    const OPERATOR: &str = "RANGE_STREAM";
    const TABLES: usize = 2;

    fn tables(random: &mut Random, rows: &[usize]) -> Vec<Table> {
        AggJoinQuery::tables(random, rows)
    }

    fn generate(random: &mut Random, tables: &[Table]) -> Option<Self> {
        let (mut sides, inputs) = Sides::draw(random, tables)?;
        sides.conditions.extend(inequalities(random, &inputs[0], &inputs[1]));
        let join = random.pick(JOINS);
        let visible = &inputs[..if matches!(join, "" | "LEFT" | "RIGHT" | "FULL") { 2 } else { 1 }];
        let mut columns: Vec<String> = visible.iter().map(|input| input.column("id").sql).collect();
        columns.retain(|_| random.percent(90));
        columns.extend((0..random.below(3)).map(|_| random.pick(visible).any_column(random).sql));
        Some(Self { sides, join, columns })
    }

    fn case(&self) -> Case {
        let ([left, right], join, condition) = (&self.sides.relations, self.join, self.sides.condition());
        let from = match join {
            "EXISTS" | "NOT EXISTS" => format!("{left} l WHERE {join} (FROM {right} r WHERE {condition})"),
            _ => format!("{left} l {join} JOIN {right} r ON {condition}"),
        };
        let columns: Vec<String> =
            self.columns.iter().zip(0..).map(|(column, place)| format!(", {column} AS c{place}")).collect();
        self.sides.case(&format!("SELECT 1 AS one{}\nFROM {from}", columns.concat()))
    }

    fn simpler(&self) -> Vec<Self> {
        let mut variants = without_each(self, |query| &mut query.columns);
        variants.extend(self.sides.simpler().into_iter().map(|sides| Self { sides, ..self.clone() }));
        variants
    }
}
