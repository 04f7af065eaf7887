//! The output modes. What a program might read is the official shell's output, byte for byte.

mod aligned;
pub mod escape;
mod streamed;

use std::io::Write;
use std::pin::Pin;

use crate::engine::{BoxLayout, LargeNumberRendering, Rows};
use crate::error::{Result, fail};
use crate::output::{Destination, Output, Writer};
use crate::process;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Ascii,
    Box,
    Column,
    Csv,
    DuckBox,
    Html,
    Insert,
    Json,
    JsonLines,
    Latex,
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
    ("ascii", Mode::Ascii, Some("\x1f"), Some("\x1e")),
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
    ("latex", Mode::Latex, None, None),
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

    /// The other modes need the whole result to size their columns.
    pub fn streams(self) -> bool {
        !matches!(self, Self::Box | Self::Column | Self::DuckBox | Self::Latex | Self::Markdown | Self::Table)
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
    /// The least width of each column in the aligned modes. A negative one aligns the column to the right.
    pub widths: Vec<i16>,
    pub duckbox: DuckBox,
}

/// The settings that only the `duckbox` mode reads.
#[derive(Clone, Copy)]
pub struct DuckBox {
    pub max_rows: usize,
    /// 0 is the terminal's width.
    pub max_width: usize,
    /// How many rows decide the widths of the columns. 0 is all of them.
    pub measured_rows: usize,
    /// For either separator, 0 leaves numbers as they are.
    pub decimal_separator: u8,
    pub thousand_separator: u8,
    /// Whether each column of a result is drawn as a row.
    pub transposed: bool,
    /// Unset, a terminal gets the footer and other outputs get nothing.
    pub large_numbers: Option<LargeNumberRendering>,
    /// Whether a shortened result points to `.last`.
    pub hints: bool,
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
            widths: Vec::new(),
            duckbox: DuckBox {
                max_rows: 40,
                max_width: 0,
                measured_rows: 0,
                decimal_separator: 0,
                thousand_separator: 0,
                transposed: false,
                large_numbers: None,
                hints: true,
            },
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
        Mode::DuckBox => duckbox(&rows, format, output),
        Mode::Box => aligned::write(rows, format, &aligned::BOX, out),
        Mode::Column => aligned::write(rows, format, &aligned::COLUMN, out),
        Mode::Latex => aligned::write(rows, format, &aligned::LATEX, out),
        Mode::Markdown => aligned::write(rows, format, &aligned::MARKDOWN, out),
        Mode::Table => aligned::write(rows, format, &aligned::TABLE, out),
        Mode::Ascii => {
            // The official shell ends every value with a newline here, whatever the separators are.
            let lines = Format { column_separator: "\n".into(), row_separator: "\n".into(), ..format.clone() };
            streamed::list(rows, &lines, out)
        }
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
fn duckbox(rows: &Rows, format: &Format, output: &mut Output) -> Result {
    let settings = format.duckbox;
    let for_terminal = output.destination == Destination::Terminal;
    let automatic = settings.max_width == 0;
    let large_numbers = if for_terminal { LargeNumberRendering::FOOTER } else { LargeNumberRendering::NONE };
    let layout = BoxLayout {
        max_rows: if automatic && output.destination == Destination::File { usize::MAX } else { settings.max_rows },
        max_width: if automatic && !for_terminal { usize::MAX } else { settings.max_width },
        measured_rows: if settings.measured_rows == 0 { usize::MAX } else { settings.measured_rows },
        null_value: &format.null_value,
        hint: if settings.hints { "use .last to show entire result" } else { "" },
        decimal_separator: settings.decimal_separator,
        thousand_separator: settings.thousand_separator,
        transposed: settings.transposed,
        large_numbers: settings.large_numbers.unwrap_or(large_numbers),
    };
    Ok(output.writer.write_all(rows.draw_box(&layout)?.as_bytes())?)
}

pub struct Row<'a> {
    batch: &'a Rows,
    index: usize,
    columns: usize,
    is_first: bool,
}

impl<'a> Row<'a> {
    pub fn literal(&self, column: usize) -> std::io::Result<String> {
        self.batch.literal(self.index, column).map_err(std::io::Error::other)
    }

    pub fn cells(&self) -> impl Iterator<Item = Option<&'a [u8]>> {
        (0..self.columns).map(|column| self.batch.cell(self.index, column))
    }
}

/// Holds one batch of the result at a time.
pub fn for_each_row(
    mut rows: Pin<&mut Rows>,
    as_json: bool,
    mut visit: impl FnMut(Row) -> std::io::Result<()>,
) -> Result {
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
