//! The output modes. What a program might read is the official shell's output, byte for byte.

mod aligned;
mod escape;
mod streamed;

use std::io::Write;
use std::pin::Pin;

use crate::engine::{BoxLayout, Rows};
use crate::error::{Result, fail};
use crate::output::{Destination, Output, Writer};
use crate::process;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Box,
    Column,
    Csv,
    DuckBox,
    Html,
    Insert,
    Json,
    JsonLines,
    Line,
    List,
    Markdown,
    Quote,
    Table,
    Trash,
}

/// A name for `.mode`, and the column and row separators that choosing it sets.
type Choice = (&'static str, Mode, Option<&'static str>, Option<&'static str>);

/// An abbreviation means the first name that it fits.
const CHOICES: &[Choice] = &[
    ("box", Mode::Box, None, None),
    ("column", Mode::Column, None, Some("\n")),
    ("csv", Mode::Csv, Some(","), Some("\r\n")),
    ("duckbox", Mode::DuckBox, None, None),
    ("html", Mode::Html, None, None),
    ("insert", Mode::Insert, None, None),
    ("json", Mode::Json, None, None),
    ("jsonlines", Mode::JsonLines, None, None),
    ("line", Mode::Line, None, Some("\n")),
    ("list", Mode::List, Some("|"), Some("\n")),
    ("markdown", Mode::Markdown, None, None),
    ("quote", Mode::Quote, Some(","), Some("\n")),
    ("tabs", Mode::List, Some("\t"), None),
    ("table", Mode::Table, None, None),
    ("trash", Mode::Trash, None, None),
];

impl Mode {
    pub fn name(self) -> &'static str {
        CHOICES.iter().find(|choice| choice.1 == self).map_or("", |choice| choice.0)
    }
}

#[derive(Clone)]
pub struct Format {
    pub mode: Mode,
    pub header: bool,
    pub column_separator: String,
    pub row_separator: String,
    pub null_value: String,
    /// The table that the `insert` mode names.
    pub table: String,
    pub max_rows: usize,
    /// 0 is the terminal's width.
    pub max_width: usize,
}

impl Default for Format {
    fn default() -> Self {
        Self {
            mode: Mode::DuckBox,
            header: true,
            column_separator: "|".into(),
            row_separator: "\n".into(),
            null_value: "NULL".into(),
            table: String::new(),
            max_rows: 40,
            max_width: 0,
        }
    }
}

impl Format {
    /// What `.mode NAME TABLE` does.
    pub fn select(&mut self, name: &str, table: Option<&str>) -> Result {
        let prefix = if matches!(name, "lines" | "columns") { &name[..name.len() - 1] } else { name };
        let Some(&(_, mode, column, row)) = CHOICES.iter().find(|choice| choice.0.starts_with(prefix)) else {
            let names = CHOICES.iter().map(|choice| choice.0).collect::<Vec<_>>().join(", ");
            return fail(format!("Invalid Command Error: this shell has no mode '{name}'. It has {names}."));
        };
        if table.is_some() && mode != Mode::Insert {
            return fail("Invalid Command Error: only the insert mode takes a table");
        }
        self.mode = mode;
        self.table = table.unwrap_or("table").into();
        self.column_separator = column.unwrap_or(&self.column_separator).into();
        self.row_separator = row.unwrap_or(&self.row_separator).into();
        Ok(())
    }
}

pub fn result(rows: Pin<&mut Rows>, format: &Format, output: &mut Output) -> Result {
    let out = &mut output.writer;
    match format.mode {
        Mode::DuckBox => duckbox(rows, format, output),
        Mode::Box => aligned::write(rows, format, &aligned::BOX, out),
        Mode::Column => aligned::write(rows, format, &aligned::COLUMN, out),
        Mode::Markdown => aligned::write(rows, format, &aligned::MARKDOWN, out),
        Mode::Table => aligned::write(rows, format, &aligned::TABLE, out),
        Mode::Csv => streamed::csv(rows, format, out),
        Mode::Html => streamed::html(rows, format, out),
        Mode::Insert => streamed::insert(rows, format, out),
        Mode::Json => streamed::json(rows, ["[", ",\n", "]\n"], out),
        Mode::JsonLines => streamed::json(rows, ["", "\n", "\n"], out),
        Mode::Line => streamed::line(rows, format, out),
        Mode::List => streamed::list(rows, format, out),
        Mode::Quote => streamed::quote(rows, format, out),
        Mode::Trash => for_each_row(rows, false, |_| Ok(())),
    }
}

/// The result of EXPLAIN is the same in every mode.
pub fn plan(rows: Pin<&mut Rows>, out: &mut Writer) -> Result {
    for_each_row(rows, false, |row| {
        let plan = row.cells().last().flatten().unwrap_or_default();
        out.write_all(plan)?;
        if plan.last().is_some_and(|&byte| byte != b'\n') {
            out.write_all(b"\n")?;
        }
        Ok(())
    })
}

/// A file gets every row, and only a terminal limits the width, unless `.maxwidth` has been set.
fn duckbox(rows: Pin<&mut Rows>, format: &Format, output: &mut Output) -> Result {
    let for_terminal = output.destination == Destination::Terminal;
    let automatic = format.max_width == 0;
    let layout = BoxLayout {
        max_rows: if automatic && output.destination == Destination::File { usize::MAX } else { format.max_rows },
        max_width: if automatic && !for_terminal { usize::MAX } else { format.max_width },
        null_value: &format.null_value,
        for_terminal,
    };
    Ok(output.writer.write_all(rows.draw_box(&layout)?.as_bytes())?)
}

struct Row<'a> {
    batch: &'a Rows,
    index: usize,
    columns: usize,
    is_first: bool,
}

impl<'a> Row<'a> {
    fn cells(&self) -> impl Iterator<Item = Option<&'a [u8]>> {
        (0..self.columns).map(|column| self.batch.cell(self.index, column))
    }
}

/// Holds one batch of the result at a time.
fn for_each_row(mut rows: Pin<&mut Rows>, as_json: bool, mut visit: impl FnMut(Row) -> std::io::Result<()>) -> Result {
    let columns = rows.columns().len();
    let mut is_first = true;
    while let count @ 1.. = rows.as_mut().fetch(as_json)? {
        process::check_interrupt()?;
        for index in 0..count {
            visit(Row { batch: &rows, index, columns, is_first })?;
            is_first = false;
        }
    }
    Ok(())
}
