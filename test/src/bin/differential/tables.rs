//! Random tables. Each is a formula over `range`, so a few lines of SQL reproduce it.

use crate::random::Random;
use crate::types::{BIGINT, Class, Family, Type};

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    formula: String,
    pub has_extremes: bool,
    /// About the chance that two rows are equal here, which bounds the size of a join.
    pub collision: f64,
}

/// The small integers behind a column's values, as a formula of the row number `i`.
pub struct Codes {
    formula: String,
    collision: f64,
}

impl Codes {
    /// Codes below about `domain`: uniform, in turn, in runs or skewed.
    pub fn scattered(random: &mut Random, rows: usize, domain: usize) -> Self {
        let uniform = format!("({} % {domain})::BIGINT", random.row_hash());
        let even = 1.0 / domain as f64;
        let (formula, collision) = match random.below(8) {
            0 => (format!("i % {domain}"), even),
            1 => (format!("i * {domain} // {}", rows.max(1)), even),
            2 if rows <= domain => ("i".into(), even),
            3 => (format!("if({} % 3 = 0, 1, {uniform})", random.row_hash()), even + 0.1),
            _ => (uniform, even),
        };
        Self { formula, collision }
    }

    /// Times up to about `span`: in order, nearly so, descending, in several ordered runs, or shuffled.
    pub fn times(random: &mut Random, rows: usize, span: usize) -> Self {
        let rising = format!("i * {span} // {}", rows.max(1));
        let hash = random.row_hash();
        let formula = match random.below(8) {
            0..=2 => format!("{rising} + {}", random.pick(&[0, 0, 1, span / 2])),
            3 => format!("{rising} + if({hash} % 20 = 0, 0, 9)"),
            4 => format!("{span} - {rising}"),
            5 => format!("({rising}) * {} % {span}", random.pick(&[2, 5, 40])),
            _ => format!("({hash} % {span})::BIGINT"),
        };
        Self { formula, collision: 1.0 / span as f64 }
    }
}

impl Column {
    pub fn new(random: &mut Random, name: &str, family: Family, codes: Codes) -> Self {
        let ty = random.pick(family);
        let mut formula = ty.from_code.replace('#', &format!("({})", codes.formula));
        let mut collision = codes.collision.max(1.0 / ty.values as f64);
        let has_extremes = !ty.extremes.is_empty() && random.percent(25);
        if has_extremes {
            // Only in the last rows, they arrive after a dense key range was assumed.
            let rare = format!("{} % 16 = 0", random.row_hash());
            let condition = if random.percent(25) { format!("i > 2100 AND {rare}") } else { rare };
            let pick = format!("['{}'][1 + i % {}]", ty.extremes.join("', '"), ty.extremes.len());
            formula = format!("if({condition}, {pick}::{0}, ({formula})::{0})", ty.name);
            collision += 0.004;
        }
        if random.percent(40) {
            let one_in = random.pick(&[2, 5, 20, 20, 20, 20, 300, 300, 300, 1]);
            formula = format!("if({} % {one_in} = 0, NULL, {formula})", random.row_hash());
            collision += 1.0 / (one_in * one_in) as f64;
        }
        Self { name: name.into(), ty, formula, has_extremes, collision: collision.min(1.0) }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Storage {
    Table,
    /// A table that is scanned as dictionary and constant vectors.
    Compressed,
    /// A table whose statistics are stale.
    Pruned,
    Parquet,
    /// No statistics at all.
    Csv,
}

#[derive(Clone)]
pub struct Table {
    pub name: String,
    pub rows: usize,
    /// The first is `id`, the row number.
    pub columns: Vec<Column>,
    storage: Storage,
}

/// Row counts for the tables of one round. Most are small, to be quick; the large ones span several vectors.
pub fn row_counts(random: &mut Random, tables: usize, large: bool) -> Vec<usize> {
    let usual =
        random.pick(if large { &[40_000, 150_000, 400_000] } else { &[6, 20, 20, 60, 60, 200, 200, 700, 2500, 5000] });
    let mut count = || match random.below(40) {
        0 => 0,
        1 => 1,
        2..=6 => random.pick(&[5, 40, 2048, 4500]),
        _ => usual / 2 + random.below(usual),
    };
    (0..tables).map(|_| count()).collect()
}

impl Table {
    pub fn new(random: &mut Random, number: usize, rows: usize, mut columns: Vec<Column>) -> Self {
        let id = Column {
            name: "id".into(),
            ty: BIGINT,
            formula: "i".into(),
            has_extremes: false,
            collision: 1.0 / rows.max(1) as f64,
        };
        columns.insert(0, id);
        let storage = match random.below(16) {
            0 | 1 => Storage::Pruned,
            2 => Storage::Parquet,
            3 => Storage::Csv,
            4 | 5 => Storage::Compressed,
            _ => Storage::Table,
        };
        Self { name: format!("t{number}"), rows, columns, storage }
    }

    pub fn column(&self, name: &str) -> &Column {
        self.columns.iter().find(|column| column.name == name).expect("all tables of a round have the same columns")
    }

    pub fn statements(&self) -> String {
        let name = &self.name;
        let list = |item: &dyn Fn(&Column) -> String| {
            let items: Vec<String> = self.columns.iter().map(|c| format!("{} AS {}", item(c), c.name)).collect();
            items.join(",\n  ")
        };
        let select = |item| format!("SELECT {}\nFROM range({}) r(i)", list(item), self.rows);
        let typed = |column: &Column| column.ty.cast(&column.formula);
        // As text where a file format would change the type.
        let portable = |column: &Column| match column.ty.class {
            Class::Fixed | Class::Variable | Class::Timestamp => format!("({})::VARCHAR", typed(column)),
            _ if column.ty.name.ends_with("HUGEINT") => format!("({})::VARCHAR", typed(column)),
            _ => typed(column),
        };
        let file = |format: &str, reader: String| {
            let columns = list(&|column| column.ty.cast(&column.name));
            format!(
                "COPY ({}) TO '{name}.{format}';\nCREATE VIEW {name} AS SELECT {columns}\nFROM {reader};\n",
                select(&portable)
            )
        };
        match self.storage {
            Storage::Table => format!("CREATE TABLE {name} AS {};\n", select(&typed)),
            Storage::Compressed => format!("CREATE TABLE {name} AS {};\nCHECKPOINT;\n", select(&typed)),
            Storage::Pruned => {
                format!("CREATE TABLE {name} AS {};\nDELETE FROM {name} WHERE id % 7 > 4;\n", select(&typed))
            }
            Storage::Parquet => file("parquet", format!("'{name}.parquet'")),
            Storage::Csv => {
                let columns: Vec<String> = self.columns.iter().map(|c| format!("{}: 'VARCHAR'", c.name)).collect();
                let options = format!("header = true, auto_detect = false, columns = {{{}}}", columns.join(", "));
                file("csv", format!("read_csv('{name}.csv', {options}, buffer_size = 100000)"))
            }
        }
    }
}

/// Makes a new database the default one, for `Table::statements`.
pub const NEW_DATABASE: &str =
    "USE memory; DETACH DATABASE IF EXISTS round; ATTACH ':memory:' AS round (COMPRESS); USE round;\n";

/// The tables and columns that `sql` names.
pub fn named_in(tables: &[Table], sql: &str) -> Vec<Table> {
    let named = |name: &str| sql.split(|c: char| !c.is_alphanumeric()).any(|word| word == name);
    let mut tables: Vec<Table> = tables.iter().filter(|table| named(&table.name)).cloned().collect();
    for table in &mut tables {
        table.columns.retain(|column| column.name == "id" || named(&column.name));
    }
    tables
}

/// Variants of `tables` that are one step simpler.
pub fn simpler(tables: &[Table]) -> Vec<Vec<Table>> {
    let mut variants = Vec::new();
    for (i, table) in tables.iter().enumerate() {
        let plain = (table.storage != Storage::Table).then(|| Table { storage: Storage::Table, ..table.clone() });
        let shorter = [8, 2].into_iter().filter(|&by| table.rows >= by);
        for table in plain.into_iter().chain(shorter.map(|by| Table { rows: table.rows / by, ..table.clone() })) {
            let mut variant = tables.to_vec();
            variant[i] = table;
            variants.push(variant);
        }
    }
    variants
}
