//! The dot commands that describe the database.

use std::io::Write;

use crate::engine::quote_text;
use crate::error::Result;
use crate::render;
use crate::shell::Shell;
use crate::words;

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
    let [schema, table] = [schema, table].map(|part| quote_text(&format!("%{part}%")));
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
    let (_, pattern) = words::options(words, ["no-indent", "no-format", "indent", "format"])?;
    let pattern = pattern.unwrap_or("%").to_lowercase();
    let operator = if pattern.contains(['*', '?', '[']) { "GLOB" } else { "LIKE" };
    let query = format!(
        "SELECT rtrim(sql, ';' || chr(10)) FROM sqlite_master WHERE lower(tbl_name) {operator} {} ORDER BY name",
        quote_text(&pattern)
    );
    for statement in shell.session.first_column(&query)? {
        writeln!(shell.output.writer, "{statement};")?;
    }
    Ok(())
}

/// Prints the names in as many columns as fit, each filled from top to bottom.
pub fn indexes(shell: &mut Shell, words: &[String]) -> Result {
    const LINE_WIDTH: usize = 80;
    const GAP: &str = "  ";
    let pattern = quote_text(words.first().map_or("%", String::as_str));
    let names = shell
        .session
        .first_column(&format!("SELECT index_name FROM duckdb_indexes WHERE table_name LIKE {pattern}"))?;
    let width = names.iter().map(String::len).max().unwrap_or(0);
    let lines = names.len().div_ceil((LINE_WIDTH / (width + GAP.len())).max(1));
    for line in 0..lines {
        let padded = names[line..].iter().step_by(lines).map(|name| name.clone() + &" ".repeat(width - name.len()));
        writeln!(shell.output.writer, "{}", padded.collect::<Vec<_>>().join(GAP))?;
    }
    Ok(())
}

fn show(shell: &mut Shell, query: &str) -> Result {
    let mut format = shell.format.clone();
    format.duckbox.max_rows = usize::MAX;
    render::result(shell.session.query(query)?.pin_mut(), &format, &mut shell.output)
}
