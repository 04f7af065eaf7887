//! The template of `.prompt`: text, with `{KIND:VALUE}` for what is computed or coloured.

use crate::commands::warn_ignored;
use crate::engine::Session;
use crate::error::{Result, fail};

/// Each `{setting:NAME}`, and the SQL expression that gives it.
const SETTINGS: &[(&str, &str)] = &[
    ("current_database", "current_database()"),
    ("current_schema", "current_schema()"),
    ("current_database_and_schema", "concat_ws('.', current_database(), nullif(current_schema(), 'main'))"),
    ("memory_limit", "formatReadableDecimalSize(parse_formatted_bytes(current_setting('memory_limit'))::BIGINT)"),
    ("memory_usage", "formatReadableDecimalSize(sum(memory_usage_bytes)::BIGINT) FROM duckdb_memory()"),
    ("swap_usage", "formatReadableDecimalSize(sum(temporary_storage_bytes)::BIGINT) FROM duckdb_memory()"),
];

/// Each `{color:NAME}`, and its code on an ANSI terminal.
#[rustfmt::skip]
const STYLES: &[(&str, u8)] = &[
    ("reset", 0), ("bold", 1), ("underline", 4),
    ("black", 30), ("red", 31), ("green", 32), ("yellow", 33), ("blue", 34), ("magenta", 35), ("cyan", 36),
    ("brightgray", 37), ("gray", 90), ("brightred", 91), ("brightgreen", 92), ("brightyellow", 93),
    ("brightblue", 94), ("brightmagenta", 95), ("brightcyan", 96), ("white", 97),
];

/// What ends a prompt that was longer than its `{max_length:N}`.
const CUT: &str = "... D ";

enum Part {
    Text(String),
    Query(String),
    Style(u8),
}

pub struct Prompt {
    parts: Vec<Part>,
    /// In characters.
    max_length: usize,
}

impl Default for Prompt {
    fn default() -> Self {
        Self { parts: vec![Part::Text("D ".into())], max_length: usize::MAX }
    }
}

/// Consumes the text up to and including `end`, and tells whether it came. A backslash makes any character text.
fn read_until(characters: &mut std::str::Chars, end: char) -> (String, bool) {
    let mut text = String::new();
    while let Some(character) = characters.next() {
        match character {
            '\\' => text.extend(characters.next()),
            _ if character == end => return (text, true),
            _ => text.push(character),
        }
    }
    (text, false)
}

fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
}

impl Prompt {
    pub fn parse(template: &str) -> Result<Self> {
        let mut prompt = Self { parts: Vec::new(), max_length: usize::MAX };
        let mut characters = template.chars();
        loop {
            let (text, opened) = read_until(&mut characters, '{');
            prompt.parts.push(Part::Text(text));
            if !opened {
                return Ok(prompt);
            }
            match read_until(&mut characters, '}') {
                (bracket, true) => prompt.add(&bracket)?,
                _ => return fail(format!("Invalid Input Error: a bracket in the prompt \"{template}\" is not closed")),
            }
        }
    }

    fn add(&mut self, bracket: &str) -> Result {
        let part = match bracket.split_once(':').filter(|(_, value)| !value.is_empty()) {
            Some(("sql", query)) => Some(Part::Query(query.into())),
            Some(("setting", name)) => find(SETTINGS, name).map(|value| Part::Query(format!("SELECT {value}"))),
            Some(("color", name)) => find(STYLES, name).map(Part::Style),
            Some(("highlight_element", _)) => None,
            Some(("max_length", count)) => {
                self.max_length = crate::words::number(count)?;
                return Ok(());
            }
            _ => {
                return fail(format!(
                    "Invalid Input Error: a prompt takes {{sql:QUERY}}, {{setting:NAME}}, {{color:NAME}} and \
                     {{max_length:COUNT}}, but not {{{bracket}}}"
                ));
            }
        };
        match part {
            Some(part) => self.parts.push(part),
            None => warn_ignored(&format!("{{{bracket}}}")),
        }
        Ok(())
    }

    pub fn render(&self, session: &Session, colours: bool) -> String {
        let text_of = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Query(query) => session.single_value(query).unwrap_or_else(|_| "#ERROR".into()),
            Part::Style(_) => String::new(),
        };
        let texts: Vec<_> = self.parts.iter().map(text_of).collect();
        let is_cut = texts.iter().map(|text| text.chars().count()).sum::<usize>() > self.max_length;
        let mut room = if is_cut { self.max_length.saturating_sub(CUT.len()) } else { usize::MAX };
        let mut prompt = String::new();
        for (part, text) in self.parts.iter().zip(texts) {
            if let (Part::Style(code), true) = (part, colours) {
                prompt += &format!("\x1b[{code}m");
            }
            prompt.extend(text.chars().take(room));
            room = room.saturating_sub(text.chars().count());
        }
        if is_cut { prompt + CUT } else { prompt }
    }
}
