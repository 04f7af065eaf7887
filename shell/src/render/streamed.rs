//! The modes that write each row as it arrives.

use std::io::{self, Write};
use std::pin::Pin;

use super::{Format, escape, for_each_row};
use crate::engine::{self, Column, Rows};
use crate::error::Result;
use crate::output::Writer;

fn join<T>(
    out: &mut Writer,
    items: impl Iterator<Item = T>,
    separator: &str,
    mut write: impl FnMut(&mut Writer, T) -> io::Result<()>,
) -> io::Result<()> {
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.write_all(separator.as_bytes())?;
        }
        write(out, item)?;
    }
    Ok(())
}

/// Numbers and booleans need no quotes, in SQL or in JSON.
fn is_bare(column: &Column) -> bool {
    column.is_number || column.type_id == "BOOLEAN"
}

/// A header and rows with separators. `write` gets each value with its column, and each name with none.
fn separated(
    rows: Pin<&mut Rows>,
    format: &Format,
    out: &mut Writer,
    write: impl Fn(&mut Writer, Option<&[u8]>, Option<&Column>) -> io::Result<()>,
) -> Result {
    let columns = rows.columns();
    let (between, end) = (&format.column_separator, format.row_separator.as_bytes());
    if format.header {
        join(out, columns.iter(), between, |out, column| write(out, Some(column.name.as_bytes()), None))?;
        out.write_all(end)?;
    }
    for_each_row(rows, false, |row| {
        join(out, row.cells().zip(&columns), between, |out, (cell, column)| write(out, cell, Some(column)))?;
        out.write_all(end)
    })
}

pub fn list(rows: Pin<&mut Rows>, format: &Format, out: &mut Writer) -> Result {
    separated(rows, format, out, |out, cell, _| out.write_all(cell.unwrap_or(format.null_value.as_bytes())))
}

pub fn csv(rows: Pin<&mut Rows>, format: &Format, out: &mut Writer) -> Result {
    let (null, separator) = (format.null_value.as_bytes(), format.column_separator.as_bytes());
    separated(rows, format, out, |out, cell, _| escape::csv(out, cell.unwrap_or(null), separator))
}

pub fn quote(rows: Pin<&mut Rows>, format: &Format, out: &mut Writer) -> Result {
    separated(rows, format, out, |out, cell, column| match cell {
        None => out.write_all(b"NULL"),
        Some(text) if column.is_some_and(is_bare) => out.write_all(text),
        Some(text) => escape::sql(out, text),
    })
}

pub fn insert(rows: Pin<&mut Rows>, format: &Format, out: &mut Writer) -> Result {
    let columns = rows.columns();
    let mut target = engine::quote_identifier(&format.table);
    if format.header {
        let names: Vec<_> = columns.iter().map(|column| engine::quote_identifier(&column.name)).collect();
        target = format!("{target}({})", names.join(","));
    }
    for_each_row(rows, false, |row| {
        write!(out, "INSERT INTO {target} VALUES(")?;
        join(out, row.cells().zip(&columns), ",", |out, (cell, column)| match cell {
            None => out.write_all(b"NULL"),
            Some(text) if column.is_number => out.write_all(text),
            Some(text) => escape::sql_on_one_line(out, text),
        })?;
        out.write_all(b");\n")
    })
}

pub fn json(rows: Pin<&mut Rows>, [start, between, end]: [&str; 3], out: &mut Writer) -> Result {
    let columns = rows.columns();
    // A number that a reader's double cannot hold is written as a string.
    let is_wide = |column: &Column| matches!(column.type_id.as_str(), "UBIGINT" | "HUGEINT" | "UHUGEINT" | "DECIMAL");
    let quoted = |column: &Column| is_wide(column) || !(is_bare(column) || column.is_structured);
    let columns: Vec<_> = columns.iter().map(|column| (&column.name, quoted(column))).collect();
    out.write_all(start.as_bytes())?;
    for_each_row(rows, true, |row| {
        write!(out, "{}{{", if row.is_first { "" } else { between })?;
        join(out, row.cells().zip(&columns), ",", |out, (cell, &(name, quoted))| {
            escape::json(out, name.as_bytes())?;
            out.write_all(b":")?;
            match cell {
                None => out.write_all(b"null"),
                Some(text) if quoted => escape::json(out, text),
                Some(text) => out.write_all(text),
            }
        })?;
        out.write_all(b"}")
    })?;
    Ok(out.write_all(end.as_bytes())?)
}

pub fn line(rows: Pin<&mut Rows>, format: &Format, out: &mut Writer) -> Result {
    const NARROWEST_LABEL: usize = 5;
    let columns = rows.columns();
    // In bytes, as the official shell counts.
    let width = columns.iter().map(|column| column.name.len()).fold(NARROWEST_LABEL, usize::max);
    let labels: Vec<_> = columns.iter().map(|column| " ".repeat(width - column.name.len()) + &column.name).collect();
    let end = format.row_separator.as_bytes();
    for_each_row(rows, false, |row| {
        if !row.is_first {
            out.write_all(end)?;
        }
        row.cells().zip(&labels).try_for_each(|(cell, label)| {
            write!(out, "{label} = ")?;
            out.write_all(cell.unwrap_or(format.null_value.as_bytes()))?;
            out.write_all(end)
        })
    })
}

pub fn html(rows: Pin<&mut Rows>, format: &Format, out: &mut Writer) -> Result {
    fn write_row<'a>(out: &mut Writer, tag: &str, cells: impl Iterator<Item = &'a [u8]>) -> io::Result<()> {
        out.write_all(b"<tr>")?;
        for cell in cells {
            write!(out, "<{tag}>")?;
            escape::html(out, cell)?;
            writeln!(out, "</{tag}>")?;
        }
        out.write_all(b"</tr>\n")
    }
    if format.header {
        write_row(out, "th", rows.columns().iter().map(|column| column.name.as_bytes()))?;
    }
    let null = format.null_value.as_bytes();
    for_each_row(rows, false, |row| write_row(out, "td", row.cells().map(|cell| cell.unwrap_or(null))))
}
