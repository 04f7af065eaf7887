//! The state of the shell, and how it runs one piece of SQL or one dot command.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::pin::Pin;
use std::rc::Rc;

use cxx::UniquePtr;

use crate::commands;
use crate::engine::{self, Rows, Session, Setting, StatementReturnType, Statements};
use crate::error::{Result, Stop, fail};
use crate::output::{self, Destination, Output};
use crate::process::{self, Timer};
use crate::render::{self, Format};
use crate::terminal;

pub const IN_MEMORY: &str = ":memory:";

/// Shared with the line editor, which looks up names in it.
pub type SharedSession = Rc<UniquePtr<Session>>;

pub struct Shell {
    /// The rows of the table `_`, or null. They live in the database's memory, so they are dropped before `session`.
    pub last_result: UniquePtr<Rows>,
    pub session: SharedSession,
    /// The file that `session` was opened on.
    pub database: String,
    /// Whether the commands that reach outside the database are refused. Nothing unsets it.
    safe: bool,
    /// For every database that this shell opens.
    pub settings: Vec<Setting>,
    pub format: Format,
    pub output: Output,
    /// How many more statements and commands write to `output`, counting the `.once` that opened it.
    pub output_uses: Option<u8>,
    /// Unset, a file stops at its first error and standard input goes on.
    pub bail: Option<bool>,
    pub echo: bool,
    /// The decimals of `.timer`, when it is on.
    pub timer: Option<usize>,
    pub changes: Changes,
    pub terminal: terminal::Settings,
    /// The scripts that are being read, outermost first.
    pub scripts: Vec<PathBuf>,
}

/// The rows that statements have inserted, updated, deleted or copied.
#[derive(Default)]
pub struct Changes {
    pub shown: bool,
    latest: u64,
    total: u64,
}

pub fn setting(name: &str, value: &str) -> Setting {
    Setting { name: name.to_owned(), value: value.to_owned() }
}

pub fn connect(path: &str, settings: &[Setting], read_only: bool) -> Result<SharedSession> {
    let mut settings = settings.to_vec();
    settings.extend(read_only.then(|| setting("access_mode", "read_only")));
    let session = engine::open(path, &settings)?;
    if io::stdout().is_terminal() {
        session.query("SET enable_progress_bar = true")?;
    }
    Ok(Rc::new(session))
}

impl Shell {
    pub fn new(path: &str, settings: Vec<Setting>, read_only: bool) -> Result<Self> {
        Ok(Self {
            last_result: UniquePtr::null(),
            session: connect(path, &settings, read_only)?,
            database: path.to_owned(),
            safe: false,
            settings,
            format: Format::default(),
            output: Output::stdout()?,
            output_uses: None,
            bail: None,
            echo: false,
            timer: None,
            changes: Changes::default(),
            terminal: terminal::Settings::default(),
            scripts: Vec::new(),
        })
    }

    pub fn is_safe(&self) -> bool {
        self.safe
    }

    /// Shuts both the shell and the database off from other files and programs.
    pub fn enter_safe_mode(&mut self) -> Result {
        self.safe = true;
        // A locked configuration refuses every SET, even one that changes nothing.
        for (name, value) in [("enable_external_access", "false"), ("lock_configuration", "true")] {
            if self.session.single_value(&format!("SELECT system.main.current_setting('{name}')"))? != value {
                self.session.query(&format!("SET {name} = {value}"))?;
            }
        }
        Ok(())
    }

    pub fn refuse_if_safe(&self, command: &str) -> Result {
        if self.safe { fail(format!(".{command} cannot be used in -safe mode")) } else { Ok(()) }
    }

    /// Runs an argument of the command line, which is SQL or one dot command, and prints any error.
    pub fn run_argument(&mut self, text: &str) -> Result {
        self.run(text.as_bytes(), false)
    }

    /// Runs SQL up to its first error, or one dot command, and prints any error.
    /// As in the official shell, `.changes` reports only on SQL that is `in_script`.
    pub fn run(&mut self, text: &[u8], in_script: bool) -> Result {
        let is_command = text.starts_with(b".");
        let timer = self.timer.filter(|_| !is_command).map(Timer::start);
        let result = if is_command { commands::run(self, text) } else { self.run_sql(text) };
        let mut result = self.finish_output(result);
        if let Some(timer) = timer {
            output::print_line(timer.to_string().as_bytes())?;
        }
        if let Changes { shown: true, latest, total } = self.changes
            && in_script
            && !is_command
            && result.is_ok()
        {
            let written = writeln!(self.output.writer, "changes: {latest:3}   total_changes: {total}");
            result = self.finish_output(written.map_err(Stop::from));
        }
        self.output_uses = self.output_uses.map(|uses| uses - 1);
        if self.output_uses == Some(0) {
            self.output = Output::stdout()?;
            self.output_uses = None;
        }
        result
    }

    /// Flushes the output, and prints any error. A command that `.output` pipes to need not read all that it is sent.
    fn finish_output(&mut self, result: Result) -> Result {
        match result.and(self.output.writer.flush().map_err(Stop::from)) {
            Err(Stop::ClosedPipe) if self.output.destination == Destination::Command => Ok(()),
            result => output::report(result),
        }
    }

    fn run_sql(&mut self, sql: &[u8]) -> Result {
        let mut statements = self.session.parse(sql)?;
        while statements.pin_mut().advance()? {
            process::check_interrupt()?;
            if self.echo {
                self.output.writer.write_all(statements.text().trim_ascii())?;
                self.output.writer.write_all(b"\n")?;
                self.output.writer.flush()?;
            }
            self.run_statement(statements.pin_mut())?;
            self.output.writer.flush()?;
        }
        Ok(())
    }

    fn run_statement(&mut self, statement: Pin<&mut Statements>) -> Result {
        let is_plan = statement.is_explain();
        let may_stream = self.format.mode.streams();
        self.session.take_last_was_read();
        let mut rows = statement.submit(!may_stream)?;
        // The last result gives up its memory before a statement that does not read it runs.
        if !self.session.take_last_was_read() {
            self.last_result = UniquePtr::null();
        }
        match rows.pin_mut().run(may_stream)? {
            StatementReturnType::QUERY_RESULT => {
                let written = if is_plan {
                    render::plan(rows.pin_mut(), &mut self.output.writer)
                } else {
                    render::result(rows.pin_mut(), &self.format, &mut self.output)
                };
                if self.session.offer_as_last(&rows) {
                    self.last_result = rows;
                }
                written
            }
            StatementReturnType::CHANGED_ROWS if rows.pin_mut().fetch(false)? == 1 => {
                if let Some(count) = rows.cell(0, 0).and_then(|text| str::from_utf8(text).ok()?.parse().ok()) {
                    self.changes.latest = count;
                    self.changes.total += count;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}
