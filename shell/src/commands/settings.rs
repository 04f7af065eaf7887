//! The dot commands that change, or print, a setting of the shell.

use std::io::Write;

use super::{set, warn_ignored};
use crate::engine::LargeNumberRendering;
use crate::error::{Result, fail};
use crate::output::Output;
use crate::prompt::Prompt;
use crate::shell::Shell;
use crate::terminal::Greeting;
use crate::words::{limit, number, switch};

pub fn decimal_separator(shell: &mut Shell, words: &[String]) -> Result {
    digit_separator("decimal", &mut shell.format.duckbox.decimal_separator, words, &mut shell.output)
}

pub fn thousand_separator(shell: &mut Shell, words: &[String]) -> Result {
    digit_separator("thousand", &mut shell.format.duckbox.thousand_separator, words, &mut shell.output)
}

fn digit_separator(name: &str, separator: &mut u8, words: &[String], output: &mut Output) -> Result {
    match words.first().map(String::as_bytes) {
        None => Ok(writeln!(output.writer, "current {name} separator: {}", char::from(*separator))?),
        Some(b"space") => set(separator, b' '),
        Some(b"none") => set(separator, 0),
        Some(&[byte]) => set(separator, byte),
        Some(_) => fail(format!("Invalid Command Error: .{name}_sep takes one ASCII character, space or none")),
    }
}

pub fn greeting(shell: &mut Shell, words: &[String]) -> Result {
    shell.terminal.greeting = match words[0].as_str() {
        "all" => Greeting::All,
        "version" => Greeting::Version,
        "none" => Greeting::None,
        _ => return fail("Invalid Command Error: .startup_text takes all, version or none"),
    };
    Ok(())
}

pub fn large_numbers(shell: &mut Shell, words: &[String]) -> Result {
    shell.format.duckbox.large_numbers = match words[0].as_str() {
        "all" => Some(LargeNumberRendering::ALL),
        "footer" => Some(LargeNumberRendering::FOOTER),
        word => (!switch(word)).then_some(LargeNumberRendering::NONE),
    };
    Ok(())
}

pub fn max_rows(shell: &mut Shell, words: &[String]) -> Result {
    let duckbox = &mut shell.format.duckbox;
    let Some(count) = words.first() else {
        return Ok(writeln!(shell.output.writer, "current max rows: {}", duckbox.max_rows)?);
    };
    duckbox.max_rows = limit(count)?;
    words.get(1).map_or(Ok(()), |measured| set(&mut duckbox.measured_rows, limit(measured)?))
}

pub fn max_width(shell: &mut Shell, words: &[String]) -> Result {
    match words.first() {
        Some(count) => set(&mut shell.format.duckbox.max_width, limit(count)?),
        // The official shell, too, says "rows" here.
        None => Ok(writeln!(shell.output.writer, "current max rows: {}", shell.format.duckbox.max_width)?),
    }
}

pub fn mode(shell: &mut Shell, words: &[String]) -> Result {
    match words.first() {
        Some(name) => shell.format.select(name, words.get(1).map(String::as_str)),
        None => Ok(writeln!(shell.output.writer, "current output mode: {}", shell.format.mode.name())?),
    }
}

pub fn pager(shell: &mut Shell, words: &[String]) -> Result {
    match words.first().map(String::as_str) {
        Some("off") => return set(&mut shell.format.duckbox.hints, false),
        Some("on" | "automatic") => shell.format.duckbox.hints = true,
        _ => {}
    }
    warn_ignored(".pager");
    Ok(())
}

/// The words after the first are prompts for further lines, which the line editor does not draw.
pub fn prompt(shell: &mut Shell, words: &[String]) -> Result {
    words.first().map_or(Ok(()), |template| set(&mut shell.terminal.prompt, Prompt::parse(template)?))
}

pub fn separator(shell: &mut Shell, words: &[String]) -> Result {
    shell.format.column_separator = words[0].clone();
    words.get(1).map_or(Ok(()), |row| set(&mut shell.format.row_separator, row.clone()))
}

pub fn show(shell: &mut Shell, _: &[String]) -> Result {
    let format = &shell.format;
    let on_or_off = |is_on| if is_on { "on" } else { "off" }.to_owned();
    let settings = [
        ("echo", on_or_off(shell.echo)),
        ("headers", on_or_off(format.header)),
        ("mode", format.mode.name().to_owned()),
        ("nullvalue", c_string(&format.null_value)),
        ("output", shell.output.name.clone()),
        ("colseparator", c_string(&format.column_separator)),
        ("rowseparator", c_string(&format.row_separator)),
        ("width", format.widths.iter().map(|width| format!("{width} ")).collect()),
        ("filename", shell.database.clone()),
        ("agent", on_or_off(false)),
    ];
    Ok(settings.iter().try_for_each(|(name, value)| writeln!(shell.output.writer, "{name:>12}: {value}"))?)
}

fn c_string(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        b'\\' | b'"' | b'\t' | b'\n' | b'\r' => byte.escape_ascii().to_string(),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

pub fn timer(shell: &mut Shell, words: &[String]) -> Result {
    let decimals = words.get(1).map_or(Ok(3), |word| number::<u8>(word))?;
    set(&mut shell.timer, switch(&words[0]).then_some(decimals.into()))
}

/// A word without digits, such as `auto`, leaves its column as wide as its values.
pub fn widths(shell: &mut Shell, words: &[String]) -> Result {
    let width = |word: &String| if word.contains(|c: char| c.is_ascii_digit()) { number(word) } else { Ok(0) };
    set(&mut shell.format.widths, words.iter().map(width).collect::<Result<_>>()?)
}
