//! Random ASOF joins. The reference is a plain join that keeps the nearest row, so it knows the rule for ties.
//! Where that join would be large, it is DuckDB's sorting join, on the right rows that win their ties. DuckDB's
//! RIGHT and FULL ASOF joins lose rows and can hang, so no reference has one.

use merganser_driver::Order;

use crate::expressions::{Input, KeyEquality, key_equality};
use crate::fallible::fallible;
use crate::leaves::{CTE_HINTS, Feature, Leaf};
use crate::query::{Case, Query, without_each};
use crate::random::Random;
use crate::tables::{Codes, Column, Table};
use crate::types::{Class, KEY_FAMILIES, NUMBERS, PAYLOADS};

/// The most candidate pairs that a plain join of small tables is asked to rank.
const MAX_PAIRS: f64 = 30_000.0;
/// The most rows that a query on small tables prints. Beyond it they are folded.
const MAX_PRINTED_ROWS: usize = 20_000;

/// Ways to fold the rows, with the columns `#`, into one.
const FOLD: &str = "count(*), sum(hash(#))";
const DISTINCT_FOLD: &str = "count(*), sum(DISTINCT hash(#)), count(DISTINCT r.id)";

/// Makes DuckDB sort, however small the left side is.
const ALWAYS_SORT: &str = "SET asof_loop_join_threshold = 0;";

#[derive(Clone, Copy, PartialEq)]
enum Comparison {
    StreamAgainstPlainJoin,
    StreamAgainstSort,
    SortAgainstPlainJoin,
}

/// What the join's rows flow into, other than the result.
#[derive(Clone, Copy, PartialEq)]
enum Consumer {
    /// A selective hash join, whose filter must not reach the right scan.
    Join,
    /// A selective hash join on the left, which may thin that out first. One row has two partners.
    Dimension,
    AsOfJoin,
    Union,
    /// A common table expression that is read twice.
    Cte,
}

const CONSUMERS: &[Consumer] =
    &[Consumer::Join, Consumer::Dimension, Consumer::AsOfJoin, Consumer::Union, Consumer::Cte];

#[derive(Clone)]
pub struct AsOfQuery {
    comparison: Comparison,
    tables: [String; 2],
    relations: [String; 2],
    join: &'static str,
    keys: Vec<KeyEquality>,
    inequality: &'static str,
    /// Whether the right time is written first.
    mirrored: bool,
    extras: Vec<String>,
    has_second_inequality: bool,
    /// The key columns of a USING clause that says the same as ON.
    using: Option<Vec<&'static str>>,
    filters: Vec<String>,
    columns: Vec<String>,
    fold: Option<&'static str>,
    limit: Option<usize>,
    /// Whether the right side may have several rows of one key and time.
    ties: bool,
    left_in_order: bool,
    text_times: bool,
    /// Whether the times are of a type that ASOF_STREAM takes.
    fixed_width: bool,
    /// The hint of a common table expression that shadows the right table, which may be the left one too.
    shadow: Option<&'static str>,
    consumer: Option<Consumer>,
}

impl Query for AsOfQuery {
    const OPERATOR: &str = "ASOF_STREAM";
    const TABLES: usize = 3;
    /// The path for a small left side needs 65,536 right rows.
    const TALL_ROWS: usize = 70_000;

    fn tables(random: &mut Random, rows: &[usize]) -> Vec<Table> {
        let most = rows.iter().copied().max().unwrap_or_default();
        let span = 1 + most * 2 / random.pick(&[1, 1, 2, 20]);
        let time = loop {
            let family = random.pick(KEY_FAMILIES);
            if family[0].is_fixed_width() || random.percent(15) {
                break family;
            }
        };
        let few = (random.pick(KEY_FAMILIES), random.pick(&[1, 2, 5, 40]));
        let many = (random.pick(KEY_FAMILIES), 1 + most / random.pick(&[1, 3, 10]));
        let table = |(number, rows)| {
            let columns =
                [("k0", few), ("k1", many), ("v0", (NUMBERS, 9)), ("v1", (NUMBERS, 9)), ("p", (PAYLOADS, 999))];
            let mut columns = Vec::from(columns.map(|(name, (family, domain))| {
                // Some keys are on one side only.
                let domain = domain + random.below(domain / 2 + 2);
                let codes = Codes::scattered(random, rows, domain);
                Column::new(random, name, family, codes)
            }));
            let codes = Codes::times(random, rows, span);
            columns.push(Column::new(random, "t", time, codes));
            Table::new(random, number, rows, columns)
        };
        rows.iter().copied().enumerate().map(table).collect()
    }

    fn generate(random: &mut Random, tables: &[Table]) -> Option<Self> {
        let sides = match tables[0].rows == Self::TALL_ROWS {
            true => [("l", &tables[1 + random.below(tables.len() - 1)]), ("r", &tables[0])],
            false => ["l", "r"].map(|alias| (alias, &tables[random.below(tables.len())])),
        };
        let [left, right] =
            sides.map(|(alias, table)| Input { alias: alias.into(), table, leaf: Leaf::draw(random, table) });
        let key_columns = key_columns(random, &right);
        let keys: Vec<KeyEquality> =
            key_columns.iter().map(|name| key_equality(random, [(&left, name), (&right, name)])).collect();
        let pairs = (left.table.rows * right.table.rows) as f64 * keys.iter().map(|key| key.share).fold(0.5, f64::min);
        let comparison = match pairs > MAX_PAIRS.max(4.0 * left.table.rows.max(right.table.rows) as f64) {
            true => Comparison::StreamAgainstSort,
            false if random.percent(10) => Comparison::SortAgainstPlainJoin,
            false => Comparison::StreamAgainstPlainJoin,
        };
        let join = random.pick(&["", "", "LEFT", "LEFT", "RIGHT", "FULL"]);
        let keeps_right = matches!(join, "RIGHT" | "FULL");
        let inequality = random.pick(&[">=", ">=", ">", "<=", "<"]);
        let fixed_width = left.column("t").ty.is_fixed_width();
        // DuckDB's sorting join takes no extra predicates.
        let takes_extras = comparison == Comparison::StreamAgainstPlainJoin && fixed_width;
        let extras = if takes_extras { random.pick(&[0, 0, 0, 1, 1, 2]) } else { 0 };
        let mut extras: Vec<String> = (0..extras).map(|_| extra_predicate(random, &left, &right, inequality)).collect();
        let has_second_inequality = takes_extras && random.percent(15);
        extras.extend(has_second_inequality.then(|| second_inequality(random, &left, &right, inequality)));
        let mut filters: Vec<_> =
            (0..random.pick(&[0, 0, 0, 1])).map(|_| random.pick(&[&left, &right]).predicate(random)).collect();
        if random.percent(20) {
            let (input, name) = (random.pick(&[&left, &right]), random.pick(&[key_columns, &["t"]].concat()));
            filters.extend(constant_filter(random, input, name));
        }
        let plain_keys = keys.iter().zip(key_columns).all(|(key, name)| key.sql == format!("l.{name} = r.{name}"));
        let using = plain_keys && extras.is_empty() && inequality == ">=" && random.percent(50);

        let limit = random.percent(8).then(|| 1 + random.below(left.table.rows + 1));
        let mut columns = columns(random, &left, &right);
        // Under a LIMIT, it is free which rows a column is computed for.
        if limit.is_none() && random.percent(5) {
            let input = random.pick(&[&left, &right, &right]);
            columns.push(fallible(random, input).sql);
        }
        let rows = left.table.rows + if keeps_right { right.table.rows } else { 0 };
        let folded = random.percent(if rows > 1000 { 85 } else { 25 })
            || rows > MAX_PRINTED_ROWS && right.table.rows == Self::TALL_ROWS;
        let shadow = random.percent(4).then(|| random.pick(CTE_HINTS));
        let [left_in_order, right_in_order] = [&left, &right].map(|input| input.leaf.in_order && shadow.is_none());
        Some(Self {
            comparison,
            tables: [&left, &right].map(|input| input.table.name.clone()),
            relations: [&left, &right].map(|input| input.leaf.sql.clone()),
            join,
            keys,
            inequality,
            mirrored: random.percent(25),
            extras,
            has_second_inequality,
            using: using.then(|| key_columns.to_vec()),
            filters,
            columns,
            fold: folded.then(|| random.pick(&[FOLD, FOLD, FOLD, DISTINCT_FOLD])),
            limit,
            ties: fixed_width && right_in_order && comparison != Comparison::SortAgainstPlainJoin,
            left_in_order,
            text_times: left.column("t").ty.class == Class::Text,
            fixed_width,
            shadow,
            consumer: random.percent(20).then(|| random.pick(CONSUMERS)),
        })
    }

    fn needs_duckdb_2(&self) -> bool {
        !self.extras.is_empty() || self.comparison == Comparison::StreamAgainstSort
    }

    fn case(&self) -> Case {
        let stream = self.comparison != Comparison::SortAgainstPlainJoin;
        // Only ASOF_STREAM keeps the left order and breaks ties by a rule.
        let keeps_right = matches!(self.join, "RIGHT" | "FULL");
        let ordered = self.ties && self.left_in_order && self.fold.is_none() && self.consumer.is_none() && !keeps_right;
        let doubled = matches!(self.consumer, Some(Consumer::Union | Consumer::Cte));
        let top = self.limit.filter(|_| self.fold.is_none() && !doubled);
        let limit = top.map_or(String::new(), |n| format!(" LIMIT {n}"));
        let sorted = if ordered || top.is_some() { "\nORDER BY l.id, r.id" } else { "" };
        // In the left order, a LIMIT needs no sort, and stops the join early.
        let our_sort = if ordered && top.is_none_or(|n| n % 2 == 0) { "" } else { sorted };
        let reference = match self.comparison {
            Comparison::StreamAgainstSort if keeps_right => self.join_through(&self.sorted_pairs()),
            Comparison::StreamAgainstSort => self.asof_join(self.join, self.inputs_without_ties()),
            _ => self.join_through(&self.ranked_pairs()),
        };
        Case {
            settings: format!(
                "SET asof_stream = {stream}; SET asof_loop_join_threshold = {};",
                if stream { 64 } else { 0 }
            ),
            sql: self.select(&self.asof_join(self.join, self.inputs())) + our_sort + &limit,
            official_settings: ALWAYS_SORT,
            reference: self.select(&reference) + sorted + &limit,
            order: if ordered { Order::Same } else { Order::Any },
            fails_alike: false,
            needs_operator: self.ties,
            needs_patches: self.has_second_inequality
                || keeps_right && !(stream && self.fixed_width && self.extras.is_empty()),
        }
    }

    fn simpler(&self) -> Vec<Self> {
        if self.using.is_some() || self.limit.is_some() {
            return vec![Self { using: None, limit: None, ..self.clone() }];
        }
        let mut variants = without_each(self, |query| &mut query.extras);
        variants.extend(without_each(self, |query| &mut query.filters));
        variants.extend(without_each(self, |query| &mut query.columns));
        variants.extend(without_each(self, |query| &mut query.keys));
        for side in (0..2).filter(|&side| self.relations[side] != self.tables[side]) {
            let mut variant = self.clone();
            variant.relations[side] = self.tables[side].clone();
            variants.push(variant);
        }
        if self.consumer.is_some() {
            variants.push(Self { consumer: None, ..self.clone() });
        }
        if self.shadow.is_some() {
            variants.push(Self { shadow: None, ..self.clone() });
        }
        if self.fold.is_some() {
            variants.push(Self { fold: None, ..self.clone() });
        }
        variants
    }
}

impl AsOfQuery {
    fn select(&self, from: &str) -> String {
        let columns = self.columns.join(", ");
        let columns = self.fold.unwrap_or("#").replace('#', &columns);
        let filter =
            if self.filters.is_empty() { String::new() } else { format!("\nWHERE {}", self.filters.join(" AND ")) };
        let select = |further: &str| format!("SELECT {columns}\nFROM {from}{further}{filter}");
        let query = match self.consumer {
            None => select(""),
            Some(Consumer::Join) => select("\nJOIN (VALUES (2), (3), (17), (2100)) s(n) ON s.n = r.id"),
            Some(Consumer::Dimension) => {
                select("\nJOIN (SELECT i // 2 * 5 + i // 3 FROM range(4) t(i)) s(n) ON s.n = l.id")
            }
            Some(Consumer::AsOfJoin) => select("\nASOF JOIN range(3, 500000, 997) s(n) ON s.n <= r.id"),
            Some(Consumer::Union) => format!("{0}\nUNION ALL {0}", select("")),
            Some(Consumer::Cte) => format!("FROM (WITH j AS ({})\nFROM j UNION ALL FROM j)", select("")),
        };
        // A sample of a CTE depends on whether DuckDB inlines it, and the reference reads it more often than the query.
        match self.shadow.filter(|_| !self.relations.iter().any(|relation| relation.contains("TABLESAMPLE"))) {
            Some(hint) => format!("WITH {0} AS {hint} (FROM {0} WHERE id <> 3)\n{query}", self.tables[1]),
            None => query,
        }
    }

    fn inputs(&self) -> (String, String) {
        let [left, right] = &self.relations;
        if self.ties { (format!("{left} l"), format!("{right} r")) } else { self.inputs_without_ties() }
    }

    fn inputs_without_ties(&self) -> (String, String) {
        let [left, right] = &self.relations;
        let winner = if self.inequality.starts_with('>') { "max" } else { "min" };
        let keys: String = self.keys.iter().map(|key| format!("{}, ", key.right)).collect();
        // No collation that the left time may bring can make two of the remaining times equal.
        let time = if self.text_times { "lower(r.t)" } else { "r.t" };
        let right =
            format!("(FROM {right} r QUALIFY id = {winner}(id) OVER (PARTITION BY {keys}{time}) ORDER BY id) r");
        (format!("{left} l"), right)
    }

    fn on(&self) -> String {
        let inequality = match self.mirrored {
            true => {
                format!("r.t {}{} l.t", if self.inequality.starts_with('>') { '<' } else { '>' }, &self.inequality[1..])
            }
            false => format!("l.t {} r.t", self.inequality),
        };
        let keys = self.keys.iter().map(|key| key.sql.clone());
        format!("ON {}", keys.chain([inequality]).chain(self.extras.clone()).collect::<Vec<_>>().join(" AND "))
    }

    fn asof_join(&self, join: &str, (left, right): (String, String)) -> String {
        let condition = match &self.using {
            Some(keys) => format!("USING ({})", [&keys[..], &["t"]].concat().join(", ")),
            None => self.on(),
        };
        format!("{left} ASOF {join} JOIN {right}\n{condition}")
    }

    /// The rest of a query, from FROM on, for the pairs that match: those that a plain join ranks first.
    fn ranked_pairs(&self) -> String {
        let (left, right) = self.inputs();
        let direction = if self.inequality.starts_with('>') { "DESC" } else { "ASC" };
        format!(
            "{left} JOIN {right} {}\n  \
             QUALIFY row_number() OVER (PARTITION BY l.id ORDER BY r.t {direction}, r.id {direction}) = 1",
            self.on()
        )
    }

    /// The same pairs, from an inner ASOF join.
    fn sorted_pairs(&self) -> String {
        self.asof_join("", self.inputs_without_ties())
    }

    /// The join of the inputs in which only `pairs` match.
    fn join_through(&self, pairs: &str) -> String {
        let (left, right) = self.inputs();
        format!(
            "{left} LEFT JOIN (\n  SELECT l.id AS left_id, r.id AS right_id FROM {pairs}\n\
             ) ON left_id = l.id {} JOIN {right} ON right_id = r.id",
            self.join
        )
    }
}

fn key_columns(random: &mut Random, right: &Input) -> &'static [&'static str] {
    if right.features(random, Feature::Num) {
        return &["num"];
    }
    // A file's scan may compute these keys itself.
    if random.percent(if right.table.storage.has_filename() { 40 } else { 10 }) {
        return random.pick(&[&["txt"][..], &["txt"], &["rec"], &["part"], &["k0", "txt"]]);
    }
    random.pick(&[&[][..], &["k0"], &["k0"], &["k1"], &["k1"], &["k0", "k1"]])
}

fn columns(random: &mut Random, left: &Input, right: &Input) -> Vec<String> {
    let mut columns = vec!["l.id".to_owned(), "r.id".to_owned()];
    if random.percent(15) {
        columns.remove(random.below(2));
    }
    for _ in 0..random.below(4) {
        let input = random.pick(&[left, right, right]);
        columns.push(if random.percent(20) { input.expression(random) } else { input.any_column(random) }.sql);
    }
    for input in [left, right] {
        columns.extend(input.leaf.feature.map(|feature| format!("{}.{}", input.alias, feature.column())));
    }
    columns
}

/// A filter that may pass from one side's key or time to the other's.
fn constant_filter(random: &mut Random, input: &Input, name: &str) -> Option<String> {
    let column = input.column(name);
    let [a, b] = [(); 2].map(|()| match column.ty.class {
        Class::Integer | Class::Decimal | Class::Float => Some(random.below(12).to_string()),
        Class::Text => Some(format!("'{}'", random.pick(&["", "a", "k", "x", "1"]))),
        _ => None,
    });
    let forms = ["# < $a", "# <= $a", "$a < #", "# >= $a", "# = $a", "# IN ($a, $b)", "(# < $a OR # = $b)"];
    Some(random.pick(&forms).replace("$a", &a?).replace("$b", &b?).replace('#', &column.sql))
}

/// Only the patched binder takes one. It is a maximum age where no time can overflow.
fn second_inequality(random: &mut Random, left: &Input, right: &Input, inequality: &str) -> String {
    let time = left.column("t");
    let can_move = time.ty.is_numeric() && !time.has_extremes && !time.ty.name.starts_with(['U', 'T']);
    match (can_move && random.percent(70), inequality.starts_with('>')) {
        (true, true) => format!("r.t >= l.t - {}", random.below(9)),
        (true, false) => format!("l.t + {} > r.t", random.below(9)),
        (false, _) => format!("{} {} {}", left.column("id").sql, random.pick(&["<", ">="]), right.column("id").sql),
    }
}

fn extra_predicate(random: &mut Random, left: &Input, right: &Input, inequality: &str) -> String {
    let times = [left, right].map(|input| input.column("t"));
    let age = if inequality.starts_with('>') { "l.t - r.t" } else { "r.t - l.t" };
    let bound = random.pick(&["<=", "<=", "<", ">", "="]);
    // Subtraction must not fail: which pairs it is tried on is free.
    let safe = times.iter().all(|time| {
        time.ty.class == Class::Float
            || !(time.has_extremes || time.ty.name.starts_with('U') || time.ty.name == "TINYINT")
    });
    let amount = random.pick(&[0, 1, 3, 20]);
    match (random.below(10), times.each_ref().map(|time| time.ty.class)) {
        (0..=4, [Class::Date, Class::Date]) if safe => format!("{age} {bound} {amount}"),
        (0..=4, [Class::Timestamp, Class::Timestamp]) if safe => format!("{age} {bound} INTERVAL {amount} DAYS"),
        (0..=4, _) if safe && times[0].ty.is_numeric() => format!("{age} {bound} {amount}"),
        (0 | 5, _) => left.predicate(random),
        (1 | 6, _) => right.predicate(random),
        (2 | 7, _) => format!("({} OR {})", left.predicate(random), right.predicate(random)),
        (3 | 8, _) => format!("(l.id + r.id) % {} = 0", random.pick(&[2, 3, 50])),
        _ => "l.v0 <> r.v0".into(),
    }
}
