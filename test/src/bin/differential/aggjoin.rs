//! Aggregates over random join trees. The reference is the same query.

use merganser_driver::Order;

use crate::aggregates::{aggregate, distinct_aggregate};
use crate::expressions::{Expression, Input};
use crate::fallible::fallible;
use crate::inequalities::interval_columns;
use crate::join_tree::{JoinTree, equality};
use crate::leaves::CTE_HINTS;
use crate::query::{Case, Query, without_each};
use crate::random::Random;
use crate::tables::{Codes, Column, Table};
use crate::types::{BIGINT, HUGE_FLOAT, KEY_FAMILIES, NUMBERS, TIME_FAMILIES};

/// What stands around the join, or around the aggregate.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    /// A common table expression, with this hint, shadows `t0`.
    LeafInCte(&'static str),
    JoinInSubquery,
    /// Two aggregates read the join from one common table expression.
    SharedJoin,
    /// The query stands twice in a union, and DuckDB may find what the two have in common.
    Twice,
    Having,
    TopGroups,
    /// The groups are the large side of a selective join, which pushes its filter down.
    JoinedGroups,
    /// The aggregate is computed for each row of an outer query.
    Correlated,
}

#[derive(Clone)]
pub struct AggJoinQuery {
    mode: &'static str,
    group_by_mode: &'static str,
    form: Form,
    tree: JoinTree,
    filters: Vec<String>,
    groups: Vec<Expression>,
    /// `ROLLUP`, `CUBE`, `GROUPING SETS`, or nothing.
    grouping: &'static str,
    /// With none, the query is a SELECT DISTINCT.
    aggregates: Vec<String>,
}

impl Query for AggJoinQuery {
    const OPERATOR: &str = "AGGJOIN";
    const TABLES: usize = 4;

    fn tables(random: &mut Random, rows: &[usize]) -> Vec<Table> {
        let mean = rows.iter().sum::<usize>() / rows.len();
        // k0 and k1 are of one family, as the two ends of a graph's edges are.
        let [edge, other] = [(); 2].map(|()| (random.pick(KEY_FAMILIES), 1 + mean / random.pick(&[1, 1, 2, 4, 12])));
        let times = if random.percent(75) { random.pick(TIME_FAMILIES) } else { random.pick(KEY_FAMILIES) };
        let span = 1 + mean / random.pick(&[1, 1, 3, 20]);
        let table = |(number, rows)| {
            let group = (random.pick(KEY_FAMILIES), random.pick(&[2, 5, 30]));
            let value = (NUMBERS, random.pick(&[5, 11, 100]));
            let huge = (&[HUGE_FLOAT][..], random.pick(&[3, 10, 40]));
            let columns =
                [("k0", edge), ("k1", edge), ("k2", other), ("g", group), ("v0", value), ("v1", value), ("huge", huge)];
            let columns = columns.map(|(name, (family, domain))| {
                let codes = Codes::scattered(random, rows, domain);
                Column::new(random, name, family, codes)
            });
            let interval = interval_columns(random, times, rows, span);
            Table::new(random, number, rows, columns.into_iter().chain(interval).collect())
        };
        rows.iter().copied().enumerate().map(table).collect()
    }

    fn generate(random: &mut Random, tables: &[Table]) -> Option<Self> {
        let (tree, inputs) = JoinTree::generate(random, tables)?;
        let groups = groups(random, &inputs);
        let distinct = !groups.is_empty() && random.percent(8);
        let count = if distinct { 0 } else { random.pick(&[1, 1, 2, 2, 3, 4]) };
        let mut aggregates: Vec<String> = (0..count).map(|_| aggregate(random, &inputs)).collect();
        if !distinct && random.percent(6) {
            aggregates.truncate(1);
            aggregates.extend([(); 2].map(|()| distinct_aggregate(random, &inputs)));
        }
        let form = match random.below(40) {
            0 | 1 => Form::LeafInCte(random.pick(CTE_HINTS)),
            2 | 3 => Form::JoinInSubquery,
            4 | 5 | 12..=14 => Form::SharedJoin,
            15 => Form::Twice,
            6 | 7 if !distinct => Form::Having,
            8 | 9 if !groups.is_empty() => Form::TopGroups,
            10 | 11 if !groups.is_empty() => Form::JoinedGroups,
            8 | 10 => Form::Correlated,
            _ => Form::Plain,
        };
        // On small tables the gate fuses no join, which leaves every aggregation to DIRECT_GROUP_BY.
        let (mode, group_by_mode) = match random.below(20) {
            0 => ("auto", "auto"),
            1 | 2 => ("auto", "force"),
            3..=6 => ("force", "force"),
            _ => ("force", "auto"),
        };
        Some(Self {
            mode,
            group_by_mode,
            form,
            tree,
            filters: (0..random.pick(&[0, 0, 0, 0, 1, 1, 2])).map(|_| filter(random, &inputs, tables)).collect(),
            groups,
            grouping: if random.percent(15) { random.pick(&["ROLLUP", "ROLLUP", "CUBE", "GROUPING SETS"]) } else { "" },
            aggregates,
        })
    }

    fn case(&self) -> Case {
        let sql = self.sql();
        Case {
            settings: format!(
                "SET aggjoin_mode = '{0}'; SET range_stream_mode = '{0}'; SET direct_group_by_mode = '{1}';",
                self.mode, self.group_by_mode
            ),
            official_settings: "",
            reference: sql.clone(),
            sql,
            order: Order::Any,
            // The other forms leave groups unread, and whether those are computed is free.
            fails_alike: matches!(
                self.form,
                Form::Plain | Form::LeafInCte(_) | Form::JoinInSubquery | Form::SharedJoin | Form::Twice
            ),
            needs_operator: false,
            needs_patches: false,
        }
    }

    fn simpler(&self) -> Vec<Self> {
        let mut variants: Vec<Self> =
            self.tree.smaller().into_iter().map(|(tree, alias)| self.on_smaller(tree, &alias)).collect();
        if self.form != Form::Plain {
            variants.push(Self { form: Form::Plain, ..self.clone() });
        }
        if !self.grouping.is_empty() {
            variants.push(Self { grouping: "", ..self.clone() });
        }
        variants.extend(without_each(self, |query| &mut query.aggregates));
        variants.extend(without_each(self, |query| &mut query.groups));
        variants.extend(without_each(self, |query| &mut query.filters));
        variants.extend(self.tree.plainer().into_iter().map(|tree| Self { tree, ..self.clone() }));
        variants
    }
}

impl AggJoinQuery {
    fn sql(&self) -> String {
        let mut filters = self.filters.clone();
        if self.form == Form::Correlated {
            filters.push("a0.id % 4 = o.n".into());
        }
        let mut from = self.tree.sql();
        if !filters.is_empty() {
            from += &format!("\nWHERE {}", filters.join(" AND "));
        }
        let plain = self.select(&from);
        match self.form {
            Form::Plain => plain,
            Form::LeafInCte(hint) => format!("WITH t0 AS {hint} (FROM t0 WHERE id <> 3)\n{plain}"),
            Form::JoinInSubquery => {
                let (select, columns) = flatten_names(&self.select("FROM @"));
                select.replace('@', &format!("(SELECT {columns}\n{from})"))
            }
            Form::SharedJoin => {
                let (select, columns) = flatten_names(&self.select("FROM j"));
                format!("WITH j AS (SELECT {columns}\n{from})\nSELECT * FROM ({select}), (SELECT count(*) FROM j)")
            }
            Form::Twice => format!("({plain})\nUNION ALL ({plain})"),
            Form::Having => plain + "\nHAVING count(*) > 1",
            Form::TopGroups => format!("FROM ({plain}) q\nORDER BY ALL LIMIT 3"),
            Form::JoinedGroups => {
                format!("FROM ({plain}) q(c)\nSEMI JOIN (SELECT min(c) FROM ({plain}) q(c)) s(least) ON c = least")
            }
            Form::Correlated => format!("FROM range(5) o(n), LATERAL ({plain})"),
        }
    }

    fn select(&self, from: &str) -> String {
        let groups = self.groups.iter().map(|group| group.sql.as_str()).collect::<Vec<_>>().join(", ");
        if self.aggregates.is_empty() {
            let names: Vec<String> = (0..self.groups.len()).map(|i| format!("c{i}")).collect();
            let shown: Vec<String> =
                self.groups.iter().zip(&names).map(|(group, name)| group.canonical(name)).collect();
            return format!(
                "SELECT {} FROM (SELECT DISTINCT {groups}\n{from}) d({})",
                shown.join(", "),
                names.join(", ")
            );
        }
        let shown = self.groups.iter().map(|group| group.canonical(&group.sql));
        let shown: Vec<String> = shown.chain(self.aggregates.iter().cloned()).collect();
        let group_by = match self.grouping {
            _ if groups.is_empty() => String::new(),
            "" => format!("\nGROUP BY {groups}"),
            grouping => format!("\nGROUP BY {grouping} ({groups})"),
        };
        format!("SELECT {}\n{from}{group_by}", shown.join(", "))
    }

    /// The query on a tree that lacks the leaf `alias`.
    fn on_smaller(&self, tree: JoinTree, alias: &str) -> Self {
        let mut query = Self { tree, ..self.clone() };
        query.filters.retain(|filter| !filter.contains(alias));
        query.groups.retain(|group| !group.sql.contains(alias));
        query.aggregates.retain(|aggregate| !aggregate.contains(alias));
        query
    }
}

/// `sql` with `a1_k0` for each `a1.k0`, and the select list that gives the columns those names.
fn flatten_names(sql: &str) -> (String, String) {
    let words = sql.split(|c: char| !c.is_alphanumeric() && c != '.' && c != '_');
    let mut columns: Vec<&str> =
        words.filter(|word| word.starts_with('a') && word.contains('.')).chain(["a0.id"]).collect();
    columns.sort_unstable();
    columns.dedup();
    let flat = |column: &str| column.replace('.', "_");
    let list: Vec<String> = columns.iter().map(|column| format!("{column} AS {}", flat(column))).collect();
    (columns.iter().fold(sql.to_owned(), |sql, column| sql.replace(column, &flat(column))), list.join(", "))
}

fn groups(random: &mut Random, inputs: &[Input]) -> Vec<Expression> {
    let home = random.pick(inputs);
    let spread = random.percent(35);
    let count = random.pick(&[0, 0, 0, 1, 1, 1, 1, 2, 2, 3]);
    let group = |_| {
        let input = if spread { random.pick(inputs) } else { home.clone() };
        match random.below(40) {
            0..=13 => input.column(random.pick(&["k0", "k0", "k1", "k2"])),
            14..=25 => input.column("g"),
            26 => Expression::new(format!("(({}.id + a0.id) % 3)", input.alias), BIGINT),
            28 | 29 => Expression::new(format!("({}.num - {}.num)", input.alias, random.pick(inputs).alias), BIGINT),
            30 => Expression::new(format!("coalesce({}.id, {}.id)", input.alias, random.pick(inputs).alias), BIGINT),
            27 if random.percent(50) => fallible(random, &input),
            _ => input.expression(random),
        }
    };
    (0..count).map(group).collect()
}

fn filter(random: &mut Random, inputs: &[Input], tables: &[Table]) -> String {
    let input = random.pick(inputs);
    let other = Input::whole("e", &tables[random.below(tables.len())]);
    let (table, not) = (&other.table.name, random.pick(&["", "", "NOT "]));
    match random.below(20) {
        0 | 1 => format!("{not}EXISTS (FROM {table} e WHERE {})", equality(random, &input, &other).sql),
        2 => format!("{}.k0 {not}IN (SELECT e.k1 FROM {table} e WHERE {})", input.alias, other.predicate(random)),
        3 => format!("({} OR {})", input.predicate(random), random.pick(inputs).predicate(random)),
        4 | 5 => {
            let [value, item] = [(); 2].map(|()| random.pick(&["id", "num"]));
            format!("{}.{value} NOT IN (SELECT e.{item} FROM {table} e WHERE {})", input.alias, other.predicate(random))
        }
        6 | 7 => format!("{} IS NULL", input.column(random.pick(&["id", "id", "k0", "v0"])).sql),
        _ => input.predicate(random),
    }
}
