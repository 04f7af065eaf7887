//! Aggregates over joins with cycles, and over the trees that hang from them. The reference is the same query.

use merganser_driver::Order;

use crate::aggjoin::AggJoinQuery;
use crate::aggregates::aggregate;
use crate::expressions::{Expression, Input, key_equality};
use crate::inequalities::inequalities;
use crate::join_tree::equality;
use crate::leaves::Leaf;
use crate::query::{Case, Query, without_each};
use crate::random::Random;
use crate::tables::{Codes, Column, Table};
use crate::types::{BIGINT, KEY_FAMILIES};

/// DuckDB builds every path of a cycle before it closes it, so this bounds the time of a query on small tables.
const MOST_PATHS: usize = 100_000;

/// Each relation is written as its variables, which are its columns `k0`, `k1` and `k2`. Only `z` is ever a `k2`.
const JOINS: &[&str] = &[
    "ab bc ca",
    "ab bc ca",
    "ab bc ac",
    "ab bc ca ba",
    "abz bcz caz",
    "abz bcz ca",
    "ab bd ac cd",
    "ab bc cd da",
    "ab bc cd da ac",
    "ab bc ac ad bd cd",
    "ab bc cd de ea",
    "ab bc ca ad de ea",
    "ab bc ca cd de ef fd",
];
const KEYS: [&str; 3] = ["k0", "k1", "k2"];
const TAIL_JOINS: &[&str] = &["", "", "", "", "LEFT", "LEFT", "SEMI", "ANTI", "RIGHT"];

#[derive(Clone)]
pub struct CycleQuery {
    mode: &'static str,
    /// Each is a relation with its alias.
    relations: Vec<String>,
    /// Each is a join to what precedes it.
    tails: Vec<String>,
    conditions: Vec<String>,
    groups: Vec<Expression>,
    aggregates: Vec<String>,
}

impl Query for CycleQuery {
    const OPERATOR: &str = "CYCLE_JOIN";
    const TABLES: usize = 3;

    /// In most rounds both ends of all edges have one type, as in a real graph, so that scans can be shared.
    fn tables(random: &mut Random, rows: &[usize]) -> Vec<Table> {
        let mut tables = AggJoinQuery::tables(random, rows);
        let family = if random.percent(40) { &[BIGINT] } else { random.pick(KEY_FAMILIES) };
        let family =
            if random.percent(80) { std::slice::from_ref(&family[random.below(family.len())]) } else { family };
        let nodes = 2 + rows.iter().sum::<usize>() / rows.len() / random.pick(&[2, 3, 5, 8]);
        for table in &mut tables {
            for column in table.columns.iter_mut().filter(|column| KEYS[..2].contains(&&*column.name)) {
                let codes = Codes::scattered(random, table.rows, nodes);
                *column = Column::new(random, &column.name, family, codes);
            }
        }
        tables
    }

    fn generate(random: &mut Random, tables: &[Table]) -> Option<Self> {
        let only_table = random.percent(60).then(|| random.below(tables.len()));
        let input = |random: &mut Random, number: usize| {
            let table = &tables[only_table.unwrap_or_else(|| random.below(tables.len()))];
            let leaf = if random.percent(15) { Leaf::draw(random, table) } else { Leaf::whole(table) };
            Input { alias: format!("a{number}"), table, leaf }
        };
        let most_paths = tables.iter().map(|table| 20 * table.rows).fold(MOST_PATHS, usize::max) as f64;
        let (mut inputs, mut conditions, mut paths) = (Vec::<Input>::new(), Vec::new(), 1.0);
        // Each variable's letter, with an input and a column that have it.
        let mut uses: Vec<(char, usize, &str)> = Vec::new();
        for (number, letters) in random.pick(JOINS).split(' ').enumerate() {
            inputs.push(input(random, number));
            let mut share = 1f64;
            for (letter, key) in letters.chars().zip(KEYS) {
                if let Some(&(_, other, other_key)) = uses.iter().rfind(|used| used.0 == letter) {
                    let sides = [(&inputs[other], other_key), (&inputs[number], key)];
                    let [left, right] = sides.map(|(input, key)| input.column(key).sql);
                    let drawn = key_equality(random, sides);
                    conditions.push(if random.percent(75) { format!("{left} = {right}") } else { drawn.sql });
                    share = share.min(drawn.share);
                }
                uses.push((letter, number, key));
            }
            paths *= (inputs[number].table.rows as f64 * share).max(1.0);
        }
        let relations = inputs.iter().map(|input| format!("{} {}", input.leaf.sql, input.alias)).collect();
        conditions.extend((0..random.pick(&[0, 0, 0, 1, 1, 2])).flat_map(|_| condition(random, &inputs)));

        let (mut tails, cycle) = (Vec::new(), inputs.len());
        for number in cycle..cycle + random.pick(&[0, 0, 0, 1, 1, 2]) {
            let (parent, child, join) = (random.pick(&inputs), input(random, number), random.pick(TAIL_JOINS));
            let key = equality(random, &parent, &child);
            let mut on = vec![key.sql];
            on.extend(random.percent(25).then(|| child.predicate(random)));
            on.extend(if random.percent(10) { inequalities(random, &parent, &child) } else { Vec::new() });
            paths *= (child.table.rows as f64 * key.share).max(1.0);
            tails.push(format!("{join} JOIN {} {} ON {}", child.leaf.sql, child.alias, on.join(" AND ")));
            inputs.extend((!matches!(join, "SEMI" | "ANTI")).then_some(child));
        }
        let groups = (0..random.pick(&[0, 0, 0, 1, 1, 2])).map(|_| match (random.pick(&inputs), random.below(4)) {
            (input, 0) => input.expression(random),
            (input, _) => input.column(random.pick(&["k0", "k0", "k1", "g"])),
        });
        let groups = groups.collect();
        let mut aggregates: Vec<String> =
            (0..random.pick(&[0, 1, 1, 2, 3])).map(|_| aggregate(random, &inputs)).collect();
        aggregates.extend((aggregates.is_empty() || random.percent(50)).then(|| "count(*)".into()));
        let mode = if random.percent(5) { "auto" } else { "force" };
        (paths <= most_paths).then_some(Self { mode, relations, tails, conditions, groups, aggregates })
    }

    fn case(&self) -> Case {
        let shown: Vec<String> =
            self.groups.iter().map(|group| group.canonical(&group.sql)).chain(self.aggregates.clone()).collect();
        let groups: Vec<&str> = self.groups.iter().map(|group| &*group.sql).collect();
        let sql = format!(
            "SELECT {}\nFROM {}\n{}\nWHERE {}\nGROUP BY ({})",
            shown.join(", "),
            self.relations.join(" CROSS JOIN "),
            self.tails.join("\n"),
            self.conditions.join(" AND "),
            groups.join(", ")
        );
        Case {
            settings: format!("SET aggjoin_mode = '{0}'; SET range_stream_mode = '{0}';", self.mode),
            official_settings: "",
            reference: sql.clone(),
            sql,
            order: Order::Any,
            fails_alike: true,
            needs_operator: false,
            needs_patches: false,
        }
    }

    fn simpler(&self) -> Vec<Self> {
        let mut variants = without_each(self, |query| &mut query.tails);
        variants.extend(without_each(self, |query| &mut query.aggregates));
        variants.extend(without_each(self, |query| &mut query.groups));
        // Without an equality the join could be too large.
        let has_all_keys = |query: &Self| query.conditions.iter().filter(|condition| condition.contains(" = ")).count();
        let fewer = without_each(self, |query| &mut query.conditions);
        variants.extend(fewer.into_iter().filter(|query| has_all_keys(query) == has_all_keys(self)));
        variants
    }
}

/// A condition within a cycle: between two variables, between two rows, or on one.
fn condition(random: &mut Random, inputs: &[Input]) -> Vec<String> {
    let [a, b] = [(); 2].map(|()| random.pick(inputs));
    let operator = random.pick(&["<", "<", "<>", "<>", ">=", "<="]);
    match random.below(10) {
        0..=4 => {
            vec![format!("{}.{} {operator} {}.{}", a.alias, random.pick(&KEYS[..2]), b.alias, random.pick(&KEYS[..2]))]
        }
        5 => vec![format!("{}.id {operator} {}.id", a.alias, b.alias)],
        6 => inequalities(random, &a, &b),
        7 => inputs.iter().map(|input| format!("{}.num < 12", input.alias)).collect(),
        _ => vec![a.predicate(random)],
    }
}
