//! A child process that reads statements and answers in CSV.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::Row;

const END_OF_REPLY: &str = "@@end-of-reply";

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The statement failed, and the process goes on.
    #[error("{0}")]
    Sql(String),
    #[error("no answer within {0:?}")]
    Timeout(Duration),
    #[error("the process died: {0}")]
    Died(String),
    #[error("cannot start {0}: {1}")]
    Start(String, io::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Csv(#[from] csv::Error),
}

/// What one request printed, and the wall time from sending it to its last byte.
pub struct Reply {
    pub text: String,
    pub elapsed: Duration,
}

impl Reply {
    pub fn rows(&self) -> Result<Vec<Row>> {
        csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .from_reader(self.text.as_bytes())
            .records()
            .map(|record| Ok(record?.iter().map(String::from).collect()))
            .collect()
    }
}

/// Speaks the shell's protocol: statements end in `;`, `.print` echoes, errors go to standard error.
///
/// The process has a scratch folder of its own, and is killed on drop.
pub struct Process {
    child: Child,
    replies: Receiver<(String, Instant)>,
    stderr: File,
    folder: TempDir,
    pub timeout: Duration,
}

impl Process {
    pub fn start(mut command: Command) -> Result<Self> {
        let folder = TempDir::new()?;
        // A file, not a pipe: it is complete as soon as the reply is, with no race between two readers.
        let stderr_path = folder.path().join("stderr");
        if command.get_current_dir().is_none() {
            command.current_dir(&folder);
        }
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(&stderr_path)?)
            .spawn()
            .map_err(|error| Error::Start(command.get_program().display().to_string(), error))?;
        let stdout = child.stdout.take().expect("stdout is piped");
        let (sender, replies) = mpsc::channel();
        thread::spawn(move || forward_replies(stdout, &sender));
        Ok(Self { child, replies, stderr: File::open(stderr_path)?, folder, timeout: Duration::from_secs(300) })
    }

    /// The scratch folder, which is the working directory unless the command named another.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Sends statements and does not wait for them.
    pub fn send(&mut self, sql: &str) -> Result<()> {
        let request = format!("{sql}\n;\n.print {END_OF_REPLY}\n");
        let stdin = self.child.stdin.as_mut().expect("stdin is piped");
        stdin.write_all(request.as_bytes()).map_err(|_| self.died())
    }

    /// Runs statements. After a time-out the process is dead.
    pub fn run(&mut self, sql: &str) -> Result<Reply> {
        let start = Instant::now();
        self.send(sql)?;
        let (text, end) = match self.replies.recv_timeout(self.timeout) {
            Ok(reply) => reply,
            Err(RecvTimeoutError::Disconnected) => return Err(self.died()),
            Err(RecvTimeoutError::Timeout) => {
                self.child.kill()?;
                return Err(Error::Timeout(self.timeout));
            }
        };
        let stderr = self.new_stderr()?;
        if stderr.contains("Error: ") {
            return Err(Error::Sql(stderr));
        }
        if !stderr.is_empty() {
            eprintln!("{stderr}");
        }
        Ok(Reply { text, elapsed: end - start })
    }

    /// The most resident memory that the process has had since `reset_peak_memory`, in bytes.
    pub fn peak_memory(&self) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let kibibytes = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .and_then(|value| value.trim_end_matches("kB").trim().parse::<u64>().ok())
            .ok_or_else(|| Error::Died("it has no memory left to measure".into()))?;
        Ok(kibibytes * 1024)
    }

    pub fn reset_peak_memory(&self) -> Result<()> {
        Ok(fs::write(format!("/proc/{}/clear_refs", self.child.id()), "5")?)
    }

    /// Lets the process exit. A crash or a sanitizer's report on the way out is an error.
    pub fn finish(mut self) -> Result<()> {
        let status = self.child.wait()?;
        let stderr = self.new_stderr()?;
        // The exit code says nothing more: it is 1 after any failed statement, expected or not.
        if status.code().is_none() || stderr.contains("Sanitizer") {
            return Err(Error::Died(format!("{status}\n{stderr}")));
        }
        Ok(())
    }

    fn new_stderr(&mut self) -> io::Result<String> {
        let mut bytes = Vec::new();
        self.stderr.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
    }

    fn died(&mut self) -> Error {
        // `wait` would close stdin, and later requests must still fail with this error.
        let stdin = self.child.stdin.take();
        let status = self.child.wait();
        self.child.stdin = stdin;
        match (status, self.new_stderr()) {
            (Ok(status), Ok(stderr)) => Error::Died(format!("{status}\n{stderr}")),
            (Err(error), _) | (_, Err(error)) => error.into(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only when the process is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn forward_replies(stdout: ChildStdout, replies: &Sender<(String, Instant)>) {
    let mut text = String::new();
    let mut in_quotes = false;
    for line in BufReader::new(stdout).split(b'\n').map_while(io::Result::ok) {
        let line = String::from_utf8_lossy(&line);
        if line == END_OF_REPLY {
            in_quotes = false;
            if replies.send((std::mem::take(&mut text), Instant::now())).is_err() {
                return;
            }
            continue;
        }
        // A row of one empty string is a blank line, which a CSV reader would skip.
        text += if line.is_empty() && !in_quotes { "\"\"" } else { &line };
        text.push('\n');
        in_quotes ^= line.matches('"').count() % 2 == 1;
    }
}
