//! What stands for a table in FROM: the table itself, or a subquery of it.
//!
//! Every leaf has the table's columns, with a unique `id`, and has one right answer. In the templates, `@` is the
//! table.

use crate::expressions::Input;
use crate::random::Random;
use crate::storage::Storage;
use crate::tables::Table;

pub const CTE_HINTS: &[&str] = &["MATERIALIZED", "NOT MATERIALIZED", ""];

/// Values of `num` that a scan may compute itself, or that keep the rows in order.
const PROJECTIONS: &[&str] =
    &["strlen(txt)", "strlen(txt)", "strlen(txt)", "rec.a", "rec.a::BIGINT", "num::SMALLINT", "coalesce(num, 1)"];
const STREAMING_WINDOWS: &[&str] = &["row_number() OVER ()", "row_number() OVER ()", "lag(id) OVER ()"];
/// Each adds `id`, so that no value is common enough to make a join on it large.
const SORTING_WINDOWS: &[&str] = &[
    "row_number() OVER (ORDER BY id DESC)",
    "id + rank() OVER (PARTITION BY k0 ORDER BY id)",
    "id + count(*) OVER ()",
    "id + count(num) OVER (PARTITION BY part)",
    "id + count(v0) OVER (ORDER BY id ROWS 2 PRECEDING)",
];

const SET_OPERATIONS: &[&str] = &[
    "FROM @ WHERE id % 2 = 0 UNION FROM @ WHERE id % 3 = 0",
    "FROM @ EXCEPT FROM @ WHERE id % 3 = 1",
    "FROM @ EXCEPT ALL FROM @ WHERE id < 4",
    "FROM @ WHERE id % 5 > 0 INTERSECT FROM @ WHERE id > 1",
    "FROM @ WHERE id > 4 UNION ALL BY NAME SELECT * EXCLUDE (num) FROM @ WHERE id < 3",
];
const REGROUPINGS: &[&str] = &[
    "SELECT DISTINCT x.* FROM @ x JOIN @ y ON x.id // 2 = y.id",
    "SELECT DISTINCT ON (id // 2) * FROM @ ORDER BY id // 2, id DESC",
    "FROM @ QUALIFY row_number() OVER (PARTITION BY part ORDER BY id) > 1",
];

/// Expressions of the input `#`, most of which are not NULL for a row of NULLs. None can fail.
const NON_STRICT: &[&str] = &[
    "#.id::UNION(n BIGINT, s VARCHAR)",
    "#.id::UNION(n BIGINT, s VARCHAR)",
    "#.txt::UNION(n BIGINT, s VARCHAR)",
    "TRY_CAST(#.num AS UNION(n BIGINT, s VARCHAR))",
    "#.id::VARIANT",
    "#.rec::VARIANT",
    "#.id::VARCHAR",
    "union_value(n := #.num)",
    "[#.num]",
    "{n: #.num}",
    "concat(#.txt, 'x')",
    "coalesce(#.num, 0)",
    "greatest(#.num, 3)",
    "hash(#.id)",
    "(#.num IS NULL)",
    "(#.num IS DISTINCT FROM 2)",
    "(CASE WHEN #.num > 2 THEN 1 ELSE 0 END)",
    "list_append([1], #.id)",
    "7",
];

/// The column that a leaf computes, and that a query should read more often than the others.
#[derive(Clone, Copy, PartialEq)]
pub enum Feature {
    /// It takes the place of the table's `num`.
    Num,
    /// A further column, of any type.
    Extra,
}

impl Feature {
    pub fn column(self) -> &'static str {
        match self {
            Self::Num => "num",
            Self::Extra => "extra",
        }
    }
}

#[derive(Clone)]
pub struct Leaf {
    pub sql: String,
    /// Whether the rows come in the order of `id`.
    pub in_order: bool,
    pub feature: Option<Feature>,
}

impl Leaf {
    pub fn whole(table: &Table) -> Self {
        Self { sql: table.name.clone(), in_order: true, feature: None }
    }

    pub fn draw(random: &mut Random, table: &Table) -> Self {
        let (rows, storage, seed) = (table.rows, table.storage, random.below(100));
        let input = Input::whole(&table.name, table);
        let ordered = |query: &str| Self::subquery(table, query, true);
        let unordered = |query: &str| Self::subquery(table, query, false);
        let computing = |num: &str| format!("SELECT * REPLACE ({num} AS num) FROM @");
        match random.below(100) {
            0..=6 => ordered(&format!("FROM @ WHERE {}", input.predicate(random))),
            7 | 8 => ordered("SELECT * REPLACE (coalesce(v0, 1) AS v0) FROM @"),
            9..=11 => ordered(&computing(random.pick(PROJECTIONS))).featuring(Feature::Num),
            12..=15 => ordered(&computing(random.pick(STREAMING_WINDOWS))).featuring(Feature::Num),
            16 | 17 => unordered(&computing(random.pick(SORTING_WINDOWS))).featuring(Feature::Num),
            18 => ordered(&format!("FROM @ ORDER BY id LIMIT {}", rows * 3 / 4 + 1)),
            19 => unordered(&format!("FROM @ ORDER BY id DESC LIMIT {} OFFSET 1", rows / 2 + 1)),
            20 => ordered(&format!("FROM @ LIMIT {} OFFSET {}", rows / 2 + 1, rows / 4)),
            21 => ordered("FROM @ LIMIT 70%"),
            22 => ordered(&format!("FROM @ USING SAMPLE 70% (bernoulli, {seed})")),
            // Of several CSV files, DuckDB's sample varies with the threads despite the seed.
            23 if storage != Storage::HiveCsv => {
                unordered(&format!("FROM @ USING SAMPLE reservoir({} ROWS) REPEATABLE ({seed})", rows / 2 + 1))
            }
            // With a percentage, each thread of a scan draws its own vectors, and DuckDB's answer varies despite the seed.
            24 => ordered(&format!("FROM @ TABLESAMPLE {} ROWS (system, {seed})", rows / 2 + 1)),
            25 | 26 => ordered("FROM @ WHERE id < 9 UNION ALL FROM @ WHERE id > 10"),
            27 => unordered(random.pick(SET_OPERATIONS)),
            28 => unordered(random.pick(REGROUPINGS)),
            29 => ordered("SELECT * REPLACE (2 * id + unnest(range(id % 3)) AS id) FROM @"),
            30 => unordered(
                "SELECT @.* REPLACE (2 * id + place AS id, item AS num) \
                 FROM @, unnest([num, id]) WITH ORDINALITY u(item, place)",
            )
            .featuring(Feature::Num),
            31 => unordered(&format!(
                "SELECT @.* REPLACE (place AS num) FROM range(2, {rows}) WITH ORDINALITY u(item, place) JOIN @ ON id = item"
            ))
            .featuring(Feature::Num),
            32 | 33 => unordered(&format!(
                "WITH c AS {} (FROM @ WHERE {}) FROM c WHERE id % 2 = 0 UNION ALL FROM c WHERE id % 4 = 1",
                random.pick(CTE_HINTS),
                input.predicate(random)
            )),
            34 => Self::with_extra(random, table),
            35..=54 if storage.is_partitioned() => ordered(&format!("FROM @ WHERE {}", input.file_predicate(random))),
            35..=46 if storage == Storage::Parquet => ordered(&computing(random.pick(PROJECTIONS))).featuring(Feature::Num),
            55..=58 if storage.is_parquet() => ordered(&computing("file_row_number")).featuring(Feature::Num),
            59..=61 if matches!(storage, Storage::Parquet | Storage::HiveParquet) => ordered(&format!(
                "SELECT * EXCLUDE (place) REPLACE (place AS num) FROM (SELECT {}, ordinality AS place FROM {} WITH ORDINALITY)",
                table.file_columns(),
                table.reader(", filename = true, file_row_number = true")
            ))
            .featuring(Feature::Num),
            // Only here can a filter on the scan skip rows that the numbers count.
            62..=76 if storage == Storage::Database => ordered(&computing("row_number() OVER ()")).featuring(Feature::Num),
            _ => Self::whole(table),
        }
    }

    /// A leaf whose `extra` must be computed before an outer join makes rows of NULLs, and not after it.
    pub fn with_extra(random: &mut Random, table: &Table) -> Self {
        let join = random.pick(&["", " JOIN @ y ON x.id // 2 = y.id", " JOIN @ y ON x.id = y.id"]);
        let query = format!("SELECT x.*, {} AS extra FROM @ x{join}", non_strict(random, "x"));
        Self::subquery(table, &query, join.is_empty()).featuring(Feature::Extra)
    }

    fn subquery(table: &Table, query: &str, in_order: bool) -> Self {
        Self { sql: format!("({})", query.replace('@', &table.name)), in_order, feature: None }
    }

    fn featuring(self, feature: Feature) -> Self {
        Self { feature: Some(feature), ..self }
    }
}

pub fn non_strict(random: &mut Random, alias: &str) -> String {
    random.pick(NON_STRICT).replace('#', alias)
}
