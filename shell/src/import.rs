//! `.import`: loads a file with one of DuckDB's readers, by the same statement as the official shell.

use crate::engine::{quote_identifier, quote_text};
use crate::error::{Result, Stop, fail};
use crate::shell::Shell;

const CSV_READER: &str = "read_csv";
const VISIBLE_TABLES: &str = "SELECT table_name FROM duckdb_tables() WHERE in_search_path(database_name, schema_name)";

#[derive(Default)]
struct Request<'a> {
    /// The file, then the table.
    operands: Vec<&'a str>,
    reader: Option<&'static str>,
    /// The reader's named parameters, in the order given.
    parameters: Vec<(&'a str, &'a str)>,
}

fn parse(words: &[String]) -> Result<Request<'_>> {
    let mut request = Request::default();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        match word.strip_prefix("--").or(word.strip_prefix('-')) {
            None => request.operands.push(word),
            Some("csv") => request.reader = Some(CSV_READER),
            Some("json") => request.reader = Some("read_json"),
            Some("parquet") => request.reader = Some("read_parquet"),
            // These two are options of SQLite's `.import`, and not parameters of a reader.
            Some("v") => {}
            Some("ascii") => {
                return fail("Invalid Command Error: .import has no --ascii. Give --delim and --new_line.");
            }
            Some(name) => {
                let Some(value) = words.next() else {
                    return fail(format!("Invalid Command Error: the parameter {word} of .import needs a value"));
                };
                request.parameters.retain(|(earlier, _)| *earlier != name);
                request.parameters.push((name, value));
            }
        }
    }
    Ok(request)
}

fn reader_for(file: &str) -> &'static str {
    let uncompressed = file.strip_suffix(".gz").or(file.strip_suffix(".zst")).unwrap_or(file);
    match uncompressed.rsplit_once('.').map(|(_, extension)| extension) {
        Some("parquet") => "read_parquet",
        Some("json" | "jsonl" | "ndjson") => "read_json",
        Some("avro") => "read_avro",
        Some("xlsx") => "read_xlsx",
        _ => CSV_READER,
    }
}

pub fn run(shell: &mut Shell, words: &[String]) -> Result {
    let Request { operands, reader, mut parameters } = parse(words)?;
    let [file, table] = operands[..] else {
        return fail("Invalid Command Error: .import takes one FILE and one TABLE. Quote a name that has spaces.");
    };
    let reader = reader.unwrap_or_else(|| reader_for(file));
    if reader == CSV_READER && parameters.iter().all(|(name, _)| *name != "ignore_errors") {
        parameters.push(("ignore_errors", "true"));
    }
    let mut arguments = vec![quote_text(file)];
    arguments
        .extend(parameters.iter().map(|(name, value)| format!("{}={}", quote_identifier(name), quote_text(value))));

    let visible = shell.session.first_column(VISIBLE_TABLES)?;
    // DuckDB ignores the case of ASCII letters alone in a name.
    let exists = visible.iter().any(|name| name.eq_ignore_ascii_case(table));
    let table = quote_identifier(table);
    let target = if exists { format!("INSERT INTO {table}") } else { format!("CREATE TABLE {table} AS") };
    match shell.session.query(&format!("{target} SELECT * FROM {reader}({})", arguments.join(", "))) {
        Err(Stop::Failed(cause)) => {
            fail(format!("Failed To Import Error: Failed to import from file '{file}'\n\n{cause}"))
        }
        result => result.map(drop),
    }
}
