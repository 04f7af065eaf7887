//! The modes that line columns up, and so must hold the whole result first.

use std::io::{self, Write};
use std::pin::Pin;

use super::{Format, Mode, escape, for_each_row};
use crate::engine::{self, Column, Rows};
use crate::error::Result;
use crate::output::Writer;
use crate::process;

/// What starts a line, what stands between its columns, and what ends it.
type Frame = [&'static str; 3];

pub struct Style {
    row: Frame,
    dash: &'static str,
    above: Option<Frame>,
    under_header: Frame,
    below: Option<Frame>,
    /// A byte that would break the table, and what stands for it.
    escape: Option<(u8, &'static str)>,
}

const ASCII_ROW: Frame = ["| ", " | ", " |"];
const ASCII_RULE: Frame = ["+-", "-+-", "-+"];
const HLINE: Frame = [r"\hline", "", ""];
const BARE: Frame = ["", "  ", ""];

pub const BOX: Style = Style {
    row: ["│ ", " │ ", " │"],
    dash: "─",
    above: Some(["┌─", "─┬─", "─┐"]),
    under_header: ["├─", "─┼─", "─┤"],
    below: Some(["└─", "─┴─", "─┘"]),
    escape: Some((b'\n', "\\n")),
};
pub const TABLE: Style = Style {
    row: ASCII_ROW,
    dash: "-",
    above: Some(ASCII_RULE),
    under_header: ASCII_RULE,
    below: Some(ASCII_RULE),
    escape: None,
};
pub const COLUMN: Style = Style { row: BARE, dash: "-", above: None, under_header: BARE, below: None, escape: None };
pub const MARKDOWN: Style =
    Style { row: ASCII_ROW, under_header: ["|-", "|-", "|"], escape: Some((b'|', "\\|")), ..COLUMN };
/// The rules span the table, so they have no part for each column.
pub const LATEX: Style = Style {
    row: ["", " & ", r" \\"],
    dash: "",
    above: Some(HLINE),
    under_header: HLINE,
    below: Some(HLINE),
    escape: None,
};

#[derive(Clone, Copy)]
enum Alignment {
    Left,
    Centre,
    Right,
}

struct Cell {
    text: Box<[u8]>,
    width: usize,
}

impl Cell {
    fn new(value: &[u8], escape: Option<(u8, &'static str)>) -> io::Result<Self> {
        let mut text = Vec::with_capacity(value.len());
        escape::replace(&mut text, value, |byte| escape.filter(|escape| escape.0 == byte).map(|escape| escape.1))?;
        Ok(Self { width: last_line_width(&text), text: text.into() })
    }
}

fn last_line_width(text: &[u8]) -> usize {
    const TAB_STOP: usize = 8;
    let line = text.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    let widths = line.split(|&byte| byte == b'\t').map(engine::display_width);
    widths.reduce(|before, after| (before + 1).next_multiple_of(TAB_STOP) + after).unwrap_or(0)
}

pub fn write(rows: Pin<&mut Rows>, format: &Format, style: &Style, out: &mut Writer) -> Result {
    let columns = rows.columns();
    let names = columns.iter().map(|column| Cell::new(column.name.as_bytes(), style.escape));
    let mut cells = names.collect::<io::Result<Vec<_>>>()?;
    for_each_row(rows, false, |row| {
        for cell in row.cells() {
            let null = || Cell::new(format.null_value.as_bytes(), None);
            cells.push(cell.map_or_else(null, |text| Cell::new(text, style.escape))?);
        }
        Ok(())
    })?;
    let widest = |column: usize| cells[column..].iter().step_by(columns.len()).map(|cell| cell.width).max();
    let chosen = |column: usize| format.widths.get(column).copied().unwrap_or(0);
    let width = |column| widest(column).unwrap_or(0).max(chosen(column).unsigned_abs().into());
    let widths: Vec<_> = (0..columns.len()).map(width).collect();
    let alignment = |column| if chosen(column) < 0 { Alignment::Right } else { Alignment::Left };
    let dashes: Vec<_> = widths.iter().map(|&width| style.dash.repeat(width)).collect();
    let (header, body) = cells.split_at(columns.len());

    if format.mode == Mode::Latex {
        writeln!(out, r"\begin{{tabular}}{{|{}|}}", columns.iter().map(latex_alignment).collect::<String>())?;
    }
    style.above.map_or(Ok(()), |frame| write_rule(out, frame, &dashes))?;
    if format.header || format.mode != Mode::Column {
        let of_name = |column| if format.mode == Mode::Column { alignment(column) } else { Alignment::Centre };
        write_row(out, style.row, header, &widths, of_name)?;
        let mut dashes = dashes.clone();
        if format.mode == Mode::Markdown {
            for (dashes, column) in dashes.iter_mut().zip(&columns) {
                dashes.push(if column.is_number { ':' } else { '-' });
            }
        }
        write_rule(out, style.under_header, &dashes)?;
    }
    for row in body.chunks(columns.len()) {
        process::check_interrupt()?;
        write_row(out, style.row, row, &widths, alignment)?;
    }
    style.below.map_or(Ok(()), |frame| write_rule(out, frame, &dashes))?;
    if format.mode == Mode::Latex {
        writeln!(out, r"\end{{tabular}}")?;
    }
    Ok(())
}

/// The official shell leaves unsigned and 128-bit integers on the left.
fn latex_alignment(column: &Column) -> char {
    match column.type_id.as_str() {
        "TINYINT" | "SMALLINT" | "INTEGER" | "BIGINT" | "FLOAT" | "DOUBLE" | "DECIMAL" => 'r',
        _ => 'l',
    }
}

fn write_rule(out: &mut Writer, [start, between, end]: Frame, dashes: &[String]) -> io::Result<()> {
    writeln!(out, "{start}{}{end}", dashes.join(between))
}

fn write_row(
    out: &mut Writer,
    frame: Frame,
    cells: &[Cell],
    widths: &[usize],
    alignment: impl Fn(usize) -> Alignment,
) -> io::Result<()> {
    let [mut before, between, end] = frame;
    for (column, (cell, width)) in cells.iter().zip(widths).enumerate() {
        let spare = width - cell.width;
        let left = match alignment(column) {
            Alignment::Left => 0,
            Alignment::Centre => spare / 2,
            Alignment::Right => spare,
        };
        out.write_all(before.as_bytes())?;
        write_spaces(out, left)?;
        out.write_all(&cell.text)?;
        write_spaces(out, spare - left)?;
        before = between;
    }
    writeln!(out, "{end}")
}

/// A width in a format string ends at 65,535.
fn write_spaces(out: &mut Writer, count: usize) -> io::Result<()> {
    (0..count).try_for_each(|_| out.write_all(b" "))
}
