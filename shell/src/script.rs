//! Cuts lines of input into dot commands and complete SQL, and runs them.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use crate::engine::{self, TokenKind};
use crate::error::{Result, Stop, fail};
use crate::shell::Shell;
use crate::{output, process};

#[derive(PartialEq)]
pub enum Sql {
    /// Only white space and comments.
    Blank,
    Unfinished,
    Complete,
}

/// DuckDB's tokenizer decides, so a semicolon in any kind of string or comment ends nothing.
pub fn classify(sql: &[u8]) -> Sql {
    // What the tokenizer rejects is complete enough for the parser to report it.
    let Ok(tokens) = engine::tokenize(sql) else {
        return Sql::Complete;
    };
    let mut end = sql.len();
    for token in tokens.iter().rev() {
        let text = sql[token.start.min(end)..end].trim_ascii();
        end = token.start.min(end);
        match token.kind {
            TokenKind::Comment if text.starts_with(b"/*") && !text[2..].ends_with(b"*/") => {
                return Sql::Unfinished;
            }
            TokenKind::Comment => {}
            _ if text == b";" => return Sql::Complete,
            _ => return Sql::Unfinished,
        }
    }
    Sql::Blank
}

impl Shell {
    pub fn run_file(&mut self, path: &Path) -> Result {
        let cannot_open =
            |error| Stop::Failed(format!("IO Error: Failed to open file \"{}\": {error}", path.display()));
        let file = File::open(path).map_err(cannot_open)?;
        // A pipe, such as /dev/stdin, has no canonical path.
        let identity = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if self.scripts.contains(&identity) {
            return fail(format!("Error: recursive .read of \"{}\"", path.display()));
        }
        self.scripts.push(identity);
        let result = self.run_script(BufReader::new(file), |shell| shell.bail.unwrap_or(true));
        self.scripts.pop();
        match result {
            // `.quit` leaves only the file that holds it.
            Err(Stop::EndOfScript) => Ok(()),
            result => result,
        }
    }

    pub fn run_stdin(&mut self) -> Result {
        self.run_script(BufReader::new(io::stdin()), |shell| shell.bail.unwrap_or(false))
    }

    /// Fails if any part failed. `bails` says whether to stop there, which a `.bail` in the script may change.
    pub fn run_script(&mut self, input: impl BufRead, bails: fn(&Self) -> bool) -> Result {
        let mut pending = Vec::new();
        let mut outcome = Ok(());
        for line in input.split(b'\n') {
            let line = line?;
            match self.run_line(&mut pending, line.strip_suffix(b"\r").unwrap_or(&line)) {
                Ok(()) => process::check_interrupt()?,
                Err(Stop::Reported) if !bails(self) && !process::interrupted() => outcome = Err(Stop::Reported),
                Err(Stop::EndOfScript) => return outcome.and(Err(Stop::EndOfScript)),
                stop => return stop,
            }
        }
        if classify(&pending) != Sql::Blank {
            self.run(&pending, true)?;
        }
        outcome
    }

    fn run_line(&mut self, pending: &mut Vec<u8>, line: &[u8]) -> Result {
        let starts_statement = pending.is_empty();
        if starts_statement && (line.starts_with(b".") || line.starts_with(b"#")) {
            self.echo_input(line)?;
            return if line.starts_with(b".") { self.run(line, true) } else { Ok(()) };
        }
        if starts_statement {
            pending.extend(line.trim_ascii_start());
        } else {
            pending.push(b'\n');
            pending.extend(line);
        }
        // Tokenizing after every line would take quadratic time on a long statement.
        if !starts_statement && !line.contains(&b';') && !line.windows(2).any(|pair| pair == b"*/") {
            return Ok(());
        }
        match classify(pending) {
            Sql::Unfinished => Ok(()),
            Sql::Complete => self.run(&std::mem::take(pending), true),
            Sql::Blank => {
                let comments = std::mem::take(pending);
                self.echo_input(if starts_statement { line } else { &comments })
            }
        }
    }

    fn echo_input(&self, text: &[u8]) -> Result {
        if self.echo { output::print_line(text) } else { Ok(()) }
    }
}
