//! Where a table's rows are kept, and the statements that put them there.

use crate::random::Random;
use crate::tables::{Column, Table};
use crate::types::Class;

/// The least that DuckDB allows, so that a few thousand rows give scan filters row groups to skip.
const ROW_GROUP_ROWS: usize = 2048;
/// No round has more tables.
const MAX_TABLES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Table,
    /// A table that is scanned as dictionary and constant vectors.
    Compressed,
    /// A table whose statistics are stale.
    Pruned,
    /// A table in a database file, since only there can row groups be small.
    Database,
    Parquet,
    /// A Parquet file for each `part`, which only the folder's name holds.
    HiveParquet,
    /// The same files, but each holds its `part`, and they are read with these further options.
    GlobbedParquet(&'static str),
    /// No statistics at all.
    Csv,
    HiveCsv,
}

impl Storage {
    pub fn draw(random: &mut Random, rows: usize) -> Self {
        if rows > 2 * ROW_GROUP_ROWS && random.percent(60) {
            return random.pick(&[Self::Database, Self::Parquet]);
        }
        match random.below(32) {
            0..=2 => Self::Pruned,
            3..=5 => Self::Compressed,
            6..=9 => Self::Parquet,
            10 => Self::Csv,
            // A table with no rows would have no files.
            11..=14 if rows > 0 => Self::HiveParquet,
            15 | 16 if rows > 0 => {
                Self::GlobbedParquet(random.pick(&["", ", union_by_name = true", ", filename = true"]))
            }
            17 if rows > 0 => Self::HiveCsv,
            _ => Self::Table,
        }
    }

    pub fn is_parquet(self) -> bool {
        matches!(self, Self::Parquet | Self::HiveParquet | Self::GlobbedParquet(_))
    }

    pub fn is_partitioned(self) -> bool {
        matches!(self, Self::HiveParquet | Self::GlobbedParquet(_) | Self::HiveCsv)
    }

    /// Whether the table is a view with the column `filename`. One of Parquet files has `file_row_number` too.
    pub fn has_filename(self) -> bool {
        self.is_parquet() || matches!(self, Self::Csv | Self::HiveCsv)
    }

    pub fn needs_files(self) -> bool {
        self.has_filename() || self == Self::Database
    }
}

/// Makes a new database the default one, and lets go of the last round's files.
pub fn new_database() -> String {
    let files: String = (0..MAX_TABLES).map(|i| format!(" DETACH DATABASE IF EXISTS t{i}_file;")).collect();
    format!("USE memory; DETACH DATABASE IF EXISTS round;{files}\nATTACH ':memory:' AS round (COMPRESS); USE round;\n")
}

impl Table {
    /// Statements that write its files, if it has any. The oracle runs them, and both sides read the files.
    pub fn write_files(&self) -> String {
        let name = &self.name;
        let parquet = format!("FORMAT parquet, ROW_GROUP_SIZE {ROW_GROUP_ROWS}");
        let (path, options) = match self.storage {
            Storage::Table | Storage::Compressed | Storage::Pruned => return String::new(),
            Storage::Database => {
                return format!(
                    "ATTACH '{name}.db' AS {name}_file (ROW_GROUP_SIZE {ROW_GROUP_ROWS});\n\
                     CREATE OR REPLACE TABLE {name}_file.{name} AS {};\nDETACH {name}_file;\n",
                    self.select(typed)
                );
            }
            Storage::Parquet => (format!("{name}.parquet"), parquet),
            Storage::HiveParquet => (name.clone(), parquet),
            Storage::GlobbedParquet(_) => (name.clone(), parquet + ", WRITE_PARTITION_COLUMNS"),
            Storage::Csv => (format!("{name}.csv"), "FORMAT csv".into()),
            Storage::HiveCsv => (name.clone(), "FORMAT csv".into()),
        };
        let partitions = if self.storage.is_partitioned() { ", PARTITION_BY part, OVERWRITE" } else { "" };
        // A value is written as text where the format would change its type.
        let portable = |column: &Column| match column.ty.class {
            Class::Variable if self.storage.is_parquet() => typed(column),
            Class::Fixed | Class::Variable | Class::Timestamp => format!("({})::VARCHAR", typed(column)),
            _ if column.ty.name.ends_with("HUGEINT") => format!("({})::VARCHAR", typed(column)),
            _ => typed(column),
        };
        format!("COPY ({}) TO '{path}' ({options}{partitions});\n", self.select(portable))
    }

    /// Statements that make the table, or the view of its files.
    pub fn create(&self) -> String {
        let name = &self.name;
        let table = || format!("CREATE TABLE {name} AS {};\n", self.select(typed));
        match self.storage {
            Storage::Table => table(),
            Storage::Compressed => table() + "CHECKPOINT;\n",
            Storage::Pruned => table() + &format!("DELETE FROM {name} WHERE id % 7 > 4;\n"),
            Storage::Database => {
                format!(
                    "ATTACH '{name}.db' AS {name}_file (READ_ONLY);\nCREATE VIEW {name} AS FROM {name}_file.{name};\n"
                )
            }
            _ => format!("CREATE VIEW {name} AS SELECT {}\nFROM {};\n", self.file_columns(), self.reader("")),
        }
    }

    /// The select list that gives the columns of `reader` their types.
    pub fn file_columns(&self) -> String {
        let row_number = if self.storage.is_parquet() { ", file_row_number" } else { "" };
        format!("{}, filename{row_number}", self.list(|column| column.ty.cast(&column.name), ", "))
    }

    /// The call of the table function that reads its files.
    pub fn reader(&self, options: &str) -> String {
        let name = &self.name;
        let csv = |path: String| {
            let in_file = self.columns.iter().filter(|c| c.name != "part" || self.storage == Storage::Csv);
            let columns: Vec<String> = in_file.map(|column| format!("{}: 'VARCHAR'", column.name)).collect();
            let dialect = format!("header = true, auto_detect = false, columns = {{{}}}", columns.join(", "));
            format!("read_csv({path}, {dialect}, buffer_size = 100000{options})")
        };
        match self.storage {
            Storage::HiveParquet => format!("read_parquet('{name}/*/*.parquet'{options})"),
            Storage::GlobbedParquet(own) => {
                format!("read_parquet('{name}/**', hive_partitioning = false{own}{options})")
            }
            Storage::Csv => csv(format!("'{name}.csv'")),
            Storage::HiveCsv => csv(format!("'{name}/*/*.csv', hive_partitioning = true")),
            _ => format!("read_parquet('{name}.parquet'{options})"),
        }
    }

    fn select(&self, value: impl Fn(&Column) -> String) -> String {
        format!("SELECT {}\nFROM range({}) r(i)", self.list(value, ",\n  "), self.rows)
    }

    fn list(&self, value: impl Fn(&Column) -> String, separator: &str) -> String {
        let items: Vec<String> = self.columns.iter().map(|c| format!("{} AS {}", value(c), c.name)).collect();
        items.join(separator)
    }
}

fn typed(column: &Column) -> String {
    column.ty.cast(&column.formula)
}
