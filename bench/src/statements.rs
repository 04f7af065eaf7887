//! Cuts SQL into statements and the line comments between them.

use anyhow::{Context, Result, ensure};

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    /// What follows `--`.
    Comment(&'a str),
    /// Without its semicolon.
    Statement { text: &'a str, line: usize },
}

pub fn split(sql: &str) -> Result<Vec<Piece<'_>>> {
    let sql = sql.trim_start_matches('\u{feff}');
    let mut pieces = Vec::new();
    // Where the current statement begins: its offset and its line.
    let mut start = None;
    let (mut at, mut line) = (0, 1);
    while at < sql.len() {
        let rest = &sql[at..];
        let token =
            &rest[..token_length(rest).with_context(|| format!("line {line}: a quote or comment never ends"))?];
        match start {
            Some((from, line)) if token == ";" => {
                pieces.push(Piece::Statement { text: sql[from..at].trim_end(), line });
                start = None;
            }
            Some(_) => {}
            None if token.starts_with("--") => pieces.push(Piece::Comment(token[2..].trim())),
            None if token.starts_with("/*") || token == ";" || token.trim().is_empty() => {}
            None => {
                ensure!(token != ".", "line {line}: dot commands cannot be timed; remove it");
                start = Some((at, line));
            }
        }
        at += token.len();
        line += token.matches('\n').count();
    }
    pieces.extend(start.map(|(from, line)| Piece::Statement { text: sql[from..].trim_end(), line }));
    Ok(pieces)
}

/// The length of the comment, quoted text, word or single character that `sql` begins with.
fn token_length(sql: &str) -> Option<usize> {
    let through = |from: usize, end: &str| sql[from..].find(end).map(|at| from + at + end.len());
    let word_end = |from: usize| {
        sql[from..].find(|c: char| !c.is_alphanumeric() && c != '_').map_or(sql.len(), |length| from + length)
    };
    match sql.as_bytes() {
        [b'-', b'-', ..] => through(2, "\n").or(Some(sql.len())),
        [b'/', b'*', ..] => through(2, "*/"),
        // A doubled quote reads as two strings in a row, which end at the same place.
        [b'\'' | b'"', ..] => through(1, &sql[..1]),
        [b'e' | b'E', b'\'', ..] => escape_string_length(sql.as_bytes()),
        [b'$', ..] if sql[word_end(1)..].starts_with('$') => through(word_end(1) + 1, &sql[..=word_end(1)]),
        _ => sql.chars().next().map(|first| word_end(0).max(first.len_utf8())),
    }
}

fn escape_string_length(sql: &[u8]) -> Option<usize> {
    let mut at = 2;
    loop {
        match sql.get(at..)? {
            [b'\\', ..] | [b'\'', b'\'', ..] => at += 2,
            [b'\'', ..] => return Some(at + 1),
            _ => at += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_semicolons_end_nothing() {
        for text in [
            "SELECT 'a;''b' AS \"c;é\"",
            r"SELECT e'\';', date'\', ';'",
            "SELECT $$;$$, $x$ $$; $x$, $1",
            "SELECT 1 /* ; ' */ -- ; '\n+ 1",
        ] {
            let sql = format!("{text};;");
            assert_eq!(split(&sql).unwrap(), [Piece::Statement { text, line: 1 }]);
        }
    }

    #[test]
    fn comments_lines_and_a_last_statement_without_semicolon() {
        assert_eq!(
            split("\u{feff}-- one\r\nFROM a;\r\n/* two\n */ FROM b\r\n").unwrap(),
            [
                Piece::Comment("one"),
                Piece::Statement { text: "FROM a", line: 2 },
                Piece::Statement { text: "FROM b", line: 4 }
            ]
        );
    }

    #[test]
    fn errors_name_the_line() {
        for sql in ["FROM a;\nSELECT 'b;", "FROM a;\nSELECT e'b\\", "FROM a;\n.timer on"] {
            assert!(split(sql).unwrap_err().to_string().starts_with("line 2:"));
        }
    }
}
