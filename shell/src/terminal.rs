//! The prompt: line editing, history, highlighting and completion.

use std::borrow::Cow;
use std::env;
use std::path::PathBuf;
use std::rc::{Rc, Weak};

use cxx::UniquePtr;
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Config, Context, Editor, Helper};

use crate::commands::COMMANDS;
use crate::engine::{self, Session, TokenKind};
use crate::error::{Result, Stop};
use crate::prompt::Prompt;
use crate::script::{self, Sql};
use crate::shell::Shell;
use crate::{options, output, process};

const HISTORY_ENTRIES: usize = 2000;

/// What Tab offers: the database's own names, or else functions and keywords.
const NAME_QUERIES: [&str; 2] = [
    "SELECT DISTINCT unnest([database_name, schema_name, table_name, column_name])
     FROM duckdb_columns() WHERE NOT internal",
    "SELECT function_name FROM duckdb_functions() UNION SELECT name FROM duckdb_settings()
     UNION SELECT keyword_name FROM duckdb_keywords()",
];

/// What the dot commands can change about the terminal.
pub struct Settings {
    pub prompt: Prompt,
    pub colours: bool,
    pub greeting: Greeting,
}

pub enum Greeting {
    None,
    Version,
    All,
}

impl Default for Settings {
    fn default() -> Self {
        Self { prompt: Prompt::default(), colours: env::var_os("NO_COLOR").is_none(), greeting: Greeting::All }
    }
}

impl From<ReadlineError> for Stop {
    fn from(error: ReadlineError) -> Self {
        Self::Failed(format!("IO Error: cannot read from the terminal: {error}"))
    }
}

pub fn run(shell: &mut Shell) -> Result {
    let config = Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_ENTRIES)?.build();
    let mut editor = Editor::<SqlHelper, FileHistory>::with_config(config)?;
    // The editor has taken SIGINT for itself, but at the prompt it reads Ctrl-C as a key anyway.
    process::handle_signals();
    // Not ~/.duckdb_history, which the official shell keeps in a format of its own.
    let default_history = || env::home_dir().unwrap_or_default().join(".merganser_history");
    let history = env::var_os("DUCKDB_HISTORY").map_or_else(default_history, PathBuf::from);
    // A history that is missing or read-only must not keep anyone from working.
    let _ = editor.load_history(&history);
    let version = format!("DuckDB {}", options::version());
    match shell.terminal.greeting {
        Greeting::None => {}
        Greeting::Version => output::print_line(version.as_bytes())?,
        Greeting::All => output::print_line(format!("{version}\n.help lists the dot commands.").as_bytes())?,
    }

    let mut outcome = Ok(());
    loop {
        let colours = shell.terminal.colours;
        let session = Rc::downgrade(&shell.session);
        editor.set_helper(Some(SqlHelper { session, colours, lists_files: !shell.is_safe() }));
        let entry = match editor.readline(&shell.terminal.prompt.render(&shell.session, colours)) {
            Ok(entry) => entry,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return outcome,
            Err(error) => return Err(error.into()),
        };
        editor.add_history_entry(&entry)?;
        let _ = editor.append_history(&history);
        process::clear_interrupt();
        match output::report(shell.run_script(entry.as_bytes(), |_| false)) {
            Ok(()) => {}
            Err(Stop::Reported) => outcome = Err(Stop::Reported),
            Err(Stop::EndOfScript) => return outcome,
            stop => return stop,
        }
    }
}

struct SqlHelper {
    /// Weak, so that `.open` can close it.
    session: Weak<UniquePtr<Session>>,
    colours: bool,
    lists_files: bool,
}

impl SqlHelper {
    fn names(&self, prefix: &str) -> Vec<String> {
        let Some(session) = self.session.upgrade() else {
            return Vec::new();
        };
        let folded = prefix.to_lowercase();
        // An aborted transaction answers no query, and so offers nothing.
        let [own, built_in] = NAME_QUERIES.map(|query| session.first_column(query).unwrap_or_default());
        let fits = |name: &String| name.to_lowercase().starts_with(&folded);
        let shouting = prefix != folded;
        let built_in = built_in.into_iter().filter(fits).map(|name| if shouting { name.to_uppercase() } else { name });
        let mut names: Vec<_> = own.into_iter().filter(fits).map(|name| engine::quote_identifier(&name)).collect();
        if names.is_empty() {
            names.extend(built_in);
        }
        names.sort();
        names
    }
}

impl Completer for SqlHelper {
    type Candidate = Pair;

    fn complete(&self, line: &str, position: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let before = &line[..position];
        let is_command = before.starts_with('.');
        if (is_command && before.contains(' ')) || before.matches('\'').count() % 2 == 1 {
            return if self.lists_files {
                FilenameCompleter::new().complete_path(line, position)
            } else {
                Ok((position, Vec::new()))
            };
        }
        let start = before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
        let prefix = &before[start..];
        let names = if is_command {
            COMMANDS.iter().map(|command| command.name.to_owned()).filter(|name| name.starts_with(prefix)).collect()
        } else {
            self.names(prefix)
        };
        Ok((start, names.into_iter().map(|name| Pair { display: name.clone(), replacement: name }).collect()))
    }
}

impl Highlighter for SqlHelper {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        if line.starts_with('.') || !self.colours {
            return line.into();
        }
        let mut coloured = String::new();
        let mut written = 0;
        for token in engine::tokenize(line.as_bytes()).unwrap_or_default() {
            let Some(text) = line.get(written..token.start) else {
                continue;
            };
            coloured += text;
            written = token.start;
            coloured += match token.kind {
                TokenKind::Keyword => "\x1b[32m",
                TokenKind::Number | TokenKind::String => "\x1b[33m",
                TokenKind::Comment => "\x1b[90m",
                _ => "\x1b[39m",
            };
        }
        (coloured + &line[written..] + "\x1b[39m").into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}

impl Validator for SqlHelper {
    /// Enter starts a new line until the statement has its semicolon.
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let is_sql = |line: &&str| !line.starts_with(['.', '#']);
        let sql = context.input().lines().filter(is_sql).collect::<Vec<_>>().join("\n");
        let unfinished =
            [&sql, context.input()].iter().all(|text| script::classify(text.as_bytes()) == Sql::Unfinished);
        Ok(if unfinished { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}

impl Hinter for SqlHelper {
    type Hint = String;
}

impl Helper for SqlHelper {}
