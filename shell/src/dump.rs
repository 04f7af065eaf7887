//! `.dump`: writes SQL that rebuilds the current database.
//!
//! The text is the official shell's, down to its doubled semicolons, wherever that restores the database. It differs
//! where the official dump would fail to load, or would lose or change something.

mod order;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, Write};

use crate::engine::{Column, Definition, Session, quote_identifier, quote_text};
use crate::error::{Result, fail};
use crate::output::Writer;
use crate::render::{self, escape};
use crate::shell::Shell;

const TABLE: &str = "Table";
const VIEW: &str = "View";
const INDEX: &str = "Index";

/// Limits a catalog function to the database that is dumped.
const HERE: &str = "database_name = current_database()";

pub fn run(shell: &mut Shell, words: &[String]) -> Result {
    let (options, patterns): (Vec<_>, Vec<_>) = words.iter().partition(|word| word.starts_with('-'));
    if let Some(option) = options.iter().find(|option| option.trim_start_matches('-') != "newlines") {
        return fail(format!("Invalid Command Error: .dump has no option \"{option}\""));
    }
    let mut dump =
        Dump { session: &shell.session, out: &mut shell.output.writer, patterns, raw_newlines: !options.is_empty() };
    writeln!(dump.out, "BEGIN TRANSACTION;")?;
    let result = dump.database();
    // A dump that is incomplete must not load as if it were whole.
    writeln!(dump.out, "{}", if result.is_ok() { "COMMIT;" } else { "ROLLBACK; -- due to errors" })?;
    result
}

struct Dump<'a> {
    session: &'a Session,
    out: &'a mut Writer,
    /// LIKE patterns for the tables, views and indexes to write. With none, everything is written.
    patterns: Vec<&'a String>,
    raw_newlines: bool,
}

/// A column that holds values, as a generated one does not.
struct StoredColumn {
    name: String,
    /// The text of a UNION or a VARIANT does not tell which type its value has.
    needs_literal: bool,
}

impl Dump<'_> {
    fn database(&mut self) -> Result {
        let definitions = self.session.definitions()?;
        let query = format!("SELECT name FROM sqlite_master WHERE {}", self.matches("name"));
        let names: HashSet<_> = self.session.first_column(&query)?.into_iter().collect();
        let is_wanted = |object: &Definition| {
            self.patterns.is_empty() || ([TABLE, VIEW, INDEX].contains(&&*object.kind) && names.contains(&object.name))
        };
        let objects = order::for_loading(self.session, &definitions, is_wanted)?;

        let schemas = self.schemas(&objects)?;
        let mut columns = self.stored_columns()?;
        let mut qualified_names = HashMap::new();
        for object in objects {
            let schema = schemas.get(&object.schema_oid.to_string()).map_or("main", String::as_str);
            let name = format!("{schema}.{}", quote_identifier(&object.name));
            let oid = object.oid.to_string();
            let has_dashes = object.kind != TABLE && object.sql.contains("--");
            writeln!(self.out, "{}{};", object.sql.trim_end(), if has_dashes { "\n" } else { "" })?;
            if object.kind == TABLE {
                self.rows(&name, &columns.remove(&oid).unwrap_or_default())?;
            }
            qualified_names.insert(oid, name);
        }
        self.comments(&qualified_names)?;
        // Triggers come last, so that loading the rows fires none.
        let query = format!("SELECT sql FROM duckdb_triggers() WHERE {HERE} AND {}", self.matches("table_name"));
        Ok(self.session.first_column(&query)?.iter().try_for_each(|sql| writeln!(self.out, "{sql};"))?)
    }

    /// A SQL condition that holds where `column` matches one of the patterns.
    fn matches(&self, column: &str) -> String {
        let like = |pattern: &&String| format!(r"{column} LIKE {} ESCAPE '\'", quote_text(pattern));
        let conditions: Vec<_> = self.patterns.iter().map(like).collect();
        if conditions.is_empty() { "true".into() } else { format!("({})", conditions.join(" OR ")) }
    }

    /// Creates the schemas that the dump needs, and returns the quoted path of every schema by its oid.
    fn schemas(&mut self, objects: &[&Definition]) -> Result<HashMap<String, String>> {
        let query = format!("SELECT oid, schema_name, parent_schema_oid FROM duckdb_schemas() WHERE {HERE}");
        let schemas: HashMap<_, _> =
            self.session.table(&query)?.into_iter().map(|[oid, name, parent]| (oid, (name, parent))).collect();
        // The names from the outermost schema down to this one.
        let path = |oid: &String| {
            let ancestry = std::iter::successors(schemas.get(oid), |(_, parent)| schemas.get(parent));
            let mut names: Vec<_> = ancestry.map(|(name, _)| name.as_str()).collect();
            names.reverse();
            names
        };
        let quoted = |path: &[&str]| path.iter().map(|name| quote_identifier(name)).collect::<Vec<_>>().join(".");

        let used: HashSet<_> = objects.iter().map(|object| object.schema_oid.to_string()).collect();
        let needed = schemas.keys().filter(|oid| self.patterns.is_empty() || used.contains(*oid)).map(path);
        let with_parents = needed.flat_map(|path| (1..=path.len()).map(move |length| path[..length].to_vec()));
        for path in with_parents.filter(|path| path[..] != ["main"]).collect::<BTreeSet<_>>() {
            writeln!(self.out, "CREATE SCHEMA IF NOT EXISTS {};;", quoted(&path))?;
        }
        Ok(schemas.keys().map(|oid| (oid.clone(), quoted(&path(oid)))).collect())
    }

    /// The columns of each table, by its oid.
    fn stored_columns(&self) -> Result<HashMap<String, Vec<StoredColumn>>> {
        let query = format!(
            "SELECT table_oid, column_name, data_type FROM duckdb_columns()
             WHERE {HERE} AND NOT is_generated ORDER BY column_index"
        );
        let mut tables = HashMap::<_, Vec<_>>::new();
        for [oid, name, data_type] in self.session.table(&query)? {
            let needs_literal = data_type.contains("UNION(") || data_type.contains("VARIANT");
            tables.entry(oid).or_default().push(StoredColumn { name, needs_literal });
        }
        Ok(tables)
    }

    fn rows(&mut self, table: &str, columns: &[StoredColumn]) -> Result {
        // The database is named, because a temporary table or another database may have the same name.
        let database = quote_identifier(&self.session.single_value("SELECT current_database()")?);
        let names: Vec<_> = columns.iter().map(|column| quote_identifier(&column.name)).collect();
        let mut rows = self.session.stream(&format!("SELECT {} FROM {database}.{table}", names.join(", ")))?;
        let types = rows.columns();
        let (out, raw_newlines) = (&mut *self.out, self.raw_newlines);
        render::for_each_row(rows.pin_mut(), false, |row| -> io::Result<()> {
            write!(out, "INSERT INTO {table} VALUES")?;
            for (index, cell) in row.cells().enumerate() {
                out.write_all(if index == 0 { b"(" } else { b"," })?;
                match cell {
                    None => out.write_all(b"NULL"),
                    Some(text) if columns[index].needs_literal || is_before_range(&types[index], text) => {
                        out.write_all(row.literal(index)?.as_bytes())
                    }
                    Some(text) if types[index].is_number && is_numeric_literal(text) => out.write_all(text),
                    Some(text) if raw_newlines && !text.contains(&0) => escape::sql(out, text),
                    Some(text) => escape::sql_on_one_line(out, text),
                }?;
            }
            out.write_all(b");\n")
        })
    }

    fn comments(&mut self, qualified_names: &HashMap<String, String>) -> Result {
        let query = "FROM (SELECT table_oid, 'TABLE', NULL, comment FROM duckdb_tables()
                     UNION ALL SELECT view_oid, 'VIEW', NULL, comment FROM duckdb_views()
                     UNION ALL SELECT index_oid, 'INDEX', NULL, comment FROM duckdb_indexes()
                     UNION ALL SELECT table_oid, 'COLUMN', column_name, comment FROM duckdb_columns())
                     WHERE comment IS NOT NULL";
        for [oid, kind, column, comment] in self.session.table(query)? {
            if let Some(object) = qualified_names.get(&oid) {
                let column = if column.is_empty() { column } else { format!(".{}", quote_identifier(&column)) };
                writeln!(self.out, "COMMENT ON {kind} {object}{column} IS {};", quote_text(&comment))?;
            }
        }
        Ok(())
    }
}

/// West of Greenwich, the earliest instants have a local time that DuckDB cannot read back. A literal is in UTC.
fn is_before_range(column: &Column, text: &[u8]) -> bool {
    text.starts_with(b"290309-") && column.type_id == "TIMESTAMP WITH TIME ZONE"
}

/// Unquoted, `nan` and `inf` would be read as names, and `-0.0` as a decimal, which has no negative zero.
fn is_numeric_literal(number: &[u8]) -> bool {
    number.last().is_some_and(u8::is_ascii_digit) && number != b"-0.0"
}
