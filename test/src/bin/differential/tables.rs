//! Random tables. Each is a formula over `range`, so a few lines of SQL reproduce it.

use crate::random::Random;
use crate::storage::Storage;
use crate::types::{BIGINT, Family, RECORD, SMALL_BIGINT, TEXT_OF_LENGTH, Type};

/// The number of values of `part`, and so of files in a partitioned table.
pub const PARTS: usize = 3;
/// The number of values of `num`, of lengths of `txt`, and of values of `rec.a`.
pub const SMALL_DOMAIN: usize = 16;

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    /// The value, from the row number `i`.
    pub formula: String,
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

    /// The ends of intervals that start at these codes: of one length, of many, a few long ones, or some before their start.
    pub fn ends(&self, random: &mut Random) -> Self {
        let length = random.pick(&["2", "# % 4", "# % 40", "if(# % 20 = 0, 90, # % 3)", "(# % 9)::BIGINT - 3"]);
        let length = length.replace('#', &random.row_hash());
        Self { formula: format!("greatest({} + ({length})::BIGINT, 0)", self.formula), ..*self }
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

    fn counter(name: &str, formula: String, values: usize) -> Self {
        Self { name: name.into(), ty: BIGINT, formula, has_extremes: false, collision: 1.0 / values.max(1) as f64 }
    }
}

#[derive(Clone)]
pub struct Table {
    pub name: String,
    pub rows: usize,
    pub columns: Vec<Column>,
    pub storage: Storage,
}

/// The sizes of one round's tables.
#[derive(Clone, Copy, PartialEq)]
pub enum Sizes {
    /// Most are small, to be quick; the larger ones span several vectors.
    Small,
    /// The first has this many rows and the others have few, so that joins are selective and filters skip row groups.
    Lopsided(usize),
    Large,
}

impl Sizes {
    pub fn row_counts(self, random: &mut Random, tables: usize) -> Vec<usize> {
        let usual = match self {
            Self::Small => random.pick(&[6, 20, 20, 60, 60, 200, 200, 700, 2500, 5000]),
            Self::Large => random.pick(&[40_000, 150_000, 400_000]),
            Self::Lopsided(tall) => {
                return (0..tables).map(|i| if i == 0 { tall } else { random.pick(&[1, 3, 8, 30]) }).collect();
            }
        };
        let mut count = || match random.below(40) {
            0 => 0,
            1 => 1,
            2..=6 => random.pick(&[5, 40, 2048, 4500]),
            _ => usual / 2 + random.below(usual),
        };
        (0..tables).map(|_| count()).collect()
    }
}

impl Table {
    /// Besides `columns`, each table has those that leaves are built from: `id`, the row number; `part`, which
    /// rises with it; and a small integer `num`, a text `txt` and a struct `rec`.
    pub fn new(random: &mut Random, number: usize, rows: usize, mut columns: Vec<Column>) -> Self {
        columns.insert(0, Column::counter("id", "i".into(), rows));
        columns.push(Column::counter("part", format!("i * {PARTS} // {}", rows.max(1)), PARTS));
        let shared: [(&str, Family); 3] = [("num", &[SMALL_BIGINT]), ("txt", &[TEXT_OF_LENGTH]), ("rec", &[RECORD])];
        for (name, family) in shared {
            let codes = Codes::scattered(random, rows, SMALL_DOMAIN);
            columns.push(Column::new(random, name, family, codes));
        }
        Self { name: format!("t{number}"), rows, columns, storage: Storage::draw(random, rows) }
    }

    pub fn column(&self, name: &str) -> &Column {
        self.columns.iter().find(|column| column.name == name).expect("all tables of a round have the same columns")
    }
}

/// The tables and columns that `sql` names.
pub fn named_in(tables: &[Table], sql: &str) -> Vec<Table> {
    let named = |name: &str| sql.split(|c: char| !c.is_alphanumeric()).any(|word| word == name);
    let mut tables: Vec<Table> = tables.iter().filter(|table| named(&table.name)).cloned().collect();
    for table in &mut tables {
        let needed = |name: &str| name == "id" || name == "part" && table.storage.is_partitioned();
        table.columns.retain(|column| needed(&column.name) || named(&column.name));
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
