//! The state of the shell, and how it runs one piece of SQL or one dot command.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::rc::Rc;

use cxx::UniquePtr;

use crate::commands;
use crate::engine::{self, Session, Setting};
use crate::error::{Result, Stop};
use crate::output::{self, Destination, Output};
use crate::process::{self, Timer};
use crate::render::{self, Format, Mode};

pub const IN_MEMORY: &str = ":memory:";

/// Shared with the line editor, which looks up names in it.
pub type SharedSession = Rc<UniquePtr<Session>>;

pub struct Shell {
    pub session: SharedSession,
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
    /// The scripts that are being read, outermost first.
    pub scripts: Vec<PathBuf>,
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
            session: connect(path, &settings, read_only)?,
            settings,
            format: Format::default(),
            output: Output::stdout()?,
            output_uses: None,
            bail: None,
            echo: false,
            timer: None,
            scripts: Vec::new(),
        })
    }

    /// Runs SQL up to its first error, or one dot command, and prints any error.
    pub fn run(&mut self, text: &[u8]) -> Result {
        let is_command = text.starts_with(b".");
        let timer = self.timer.filter(|_| !is_command).map(Timer::start);
        let result = if is_command { commands::run(self, text) } else { self.run_sql(text) };
        let result = match result.and(self.output.writer.flush().map_err(Stop::from)) {
            Err(Stop::ClosedPipe) if self.output.destination == Destination::Command => Ok(()),
            result => output::report(result),
        };
        if let Some(timer) = timer {
            output::print_line(timer.to_string().as_bytes())?;
        }
        self.output_uses = self.output_uses.map(|uses| uses - 1);
        if self.output_uses == Some(0) {
            self.output = Output::stdout()?;
            self.output_uses = None;
        }
        result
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
            let is_plan = statements.is_explain();
            let mut rows = statements.pin_mut().execute(self.format.mode != Mode::DuckBox)?;
            match rows.as_mut() {
                Some(rows) if is_plan => render::plan(rows, &mut self.output.writer)?,
                Some(rows) => render::result(rows, &self.format, &mut self.output)?,
                None => {}
            }
            self.output.writer.flush()?;
        }
        Ok(())
    }
}
