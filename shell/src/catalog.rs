//! The dot commands that describe the database.

use std::io::Write;

use crate::commands;
use crate::error::Result;
use crate::render::{self, Format};
use crate::shell::Shell;

pub fn databases(shell: &mut Shell, _: &[String]) -> Result {
    show(
        shell,
        "SELECT database_name AS database, coalesce(path, ':memory:') AS path, readonly
         FROM duckdb_databases() WHERE NOT internal ORDER BY ALL",
    )
}

pub fn tables(shell: &mut Shell, words: &[String]) -> Result {
    let pattern = words.first().map_or("", String::as_str);
    let (schema, table) = pattern.split_once('.').unwrap_or(("", pattern));
    let [schema, table] = [schema, table].map(|part| literal(&format!("%{part}%")));
    show(
        shell,
        &format!(
            "SELECT database_name AS database, schema_name AS schema, table_name AS name,
                    string_agg(column_name || ' ' || lower(data_type), ', ' ORDER BY column_index) AS columns
             FROM duckdb_columns() WHERE NOT internal AND schema_name ILIKE {schema} AND table_name ILIKE {table}
             GROUP BY ALL ORDER BY ALL"
        ),
    )
}

pub fn schema(shell: &mut Shell, words: &[String]) -> Result {
    // The statements are always printed as they are stored: DuckDB's formatter is not in its source package.
    let (_, pattern) = commands::options(words, ["no-indent", "no-format", "indent", "format"])?;
    let pattern = pattern.unwrap_or("%").to_lowercase();
    let operator = if pattern.contains(['*', '?', '[']) { "GLOB" } else { "LIKE" };
    let query = format!(
        "SELECT rtrim(sql, ';' || chr(10)) FROM sqlite_master WHERE lower(tbl_name) {operator} {} ORDER BY name",
        literal(&pattern)
    );
    for statement in shell.session.first_column(&query)? {
        writeln!(shell.output.writer, "{statement};")?;
    }
    Ok(())
}

fn show(shell: &mut Shell, query: &str) -> Result {
    let format = Format { max_rows: usize::MAX, ..shell.format.clone() };
    render::result(shell.session.query(query)?.pin_mut(), &format, &mut shell.output)
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
