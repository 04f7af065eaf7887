//! Where results and errors go.

use std::env;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::process::{Child, Command, Stdio};

use crate::error::{Result, Stop};

/// What a shell reports for a process that SIGPIPE ended.
const CLOSED_PIPE_STATUS: i32 = 128 + libc::SIGPIPE;
const BUFFER_BYTES: usize = 64 << 10;

pub type Writer = BufWriter<File>;

#[derive(Clone, Copy, PartialEq)]
pub enum Destination {
    Terminal,
    Stdout,
    File,
    Command,
}

pub struct Output {
    pub writer: Writer,
    pub destination: Destination,
    /// What the user called it.
    pub name: String,
    /// Dropped after `writer`, whose closing tells the command to finish.
    _command: Option<Waited>,
}

struct Waited(Child);

impl Drop for Waited {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

impl Output {
    pub fn stdout() -> Result<Self> {
        Self::standard(io::stdout())
    }

    /// `target` is a file name, `stdout`, `stderr`, `off`, or `|` and a command.
    pub fn open(target: &str) -> Result<Self> {
        Ok(Self { name: target.to_owned(), ..Self::connect(target)? })
    }

    fn connect(target: &str) -> Result<Self> {
        if let Some(command) = target.strip_prefix('|') {
            let (reader, writer) = io::pipe()?;
            let child = Command::new("sh").args(["-c", command]).stdin(Stdio::from(reader)).spawn()?;
            let file = File::from(std::os::fd::OwnedFd::from(writer));
            return Ok(Self::new(file, Destination::Command, Some(Waited(child))));
        }
        let path = match target {
            "stdout" => return Self::stdout(),
            "stderr" => return Self::standard(io::stderr()),
            "off" => "/dev/null",
            path => path,
        };
        let in_home = path.strip_prefix("~/").and_then(|rest| Some(env::home_dir()?.join(rest)));
        let file = File::create(in_home.unwrap_or_else(|| path.into()))
            .map_err(|error| Stop::Failed(format!("Error: cannot write to \"{path}\": {error}")))?;
        Ok(Self::new(file, Destination::File, None))
    }

    /// Rust's own handle would write line by line.
    fn standard(stream: impl AsFd + IsTerminal) -> Result<Self> {
        let destination = if stream.is_terminal() { Destination::Terminal } else { Destination::Stdout };
        Ok(Self::new(stream.as_fd().try_clone_to_owned()?.into(), destination, None))
    }

    fn new(file: File, destination: Destination, command: Option<Waited>) -> Self {
        Self {
            writer: BufWriter::with_capacity(BUFFER_BYTES, file),
            destination,
            name: "stdout".into(),
            _command: command,
        }
    }
}

/// Prints an error that has not been printed yet.
pub fn report(result: Result) -> Result {
    let Err(Stop::Failed(message)) = result else {
        return result;
    };
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
    Err(Stop::Reported)
}

/// Prints a message that neither stops a script nor changes the exit status.
pub fn warn(message: &str) {
    let _ = report(Err(Stop::Failed(format!("Warning: {message}"))));
}

pub fn exit_status(result: Result) -> i32 {
    match report(result) {
        Ok(()) | Err(Stop::EndOfScript) => 0,
        Err(Stop::Failed(_) | Stop::Reported) => 1,
        Err(Stop::ClosedPipe) => CLOSED_PIPE_STATUS,
        Err(Stop::Exit(status)) => status,
    }
}

/// Writes to standard output, wherever `.output` sends results.
pub fn print_line(text: &[u8]) -> Result {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text)?;
    Ok(stdout.write_all(b"\n")?)
}
