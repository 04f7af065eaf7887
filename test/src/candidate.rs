//! The options with which `sqltest` and `differential` choose what they test.

use std::path::{Path, PathBuf};
use std::time::Duration;

use merganser_driver::{Host, Result, Shell};

#[derive(clap::Args)]
pub struct Candidate {
    /// The shell under test
    #[arg(long, default_value = crate::SHELL)]
    shell: PathBuf,
    /// Test this adapter in place of a shell, such as 'python3 test/hosts/python_host.py'
    #[arg(long, value_name = "COMMAND", value_parser = adapter, conflicts_with = "shell")]
    host: Option<Host>,
    /// SQL to run first, such as a LOAD
    #[arg(long, value_name = "SQL")]
    pub before: Vec<String>,
    /// How long a statement may take
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    timeout: u64,
}

impl Candidate {
    pub fn host(&self) -> Host {
        self.host.clone().unwrap_or_else(|| Host::Shell(self.shell.clone()))
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout)
    }

    /// Starts it, in `folder` or else in a scratch folder of its own, and runs `before`.
    pub fn start(&self, folder: Option<&Path>) -> Result<Shell> {
        let mut shell = self.host().start(folder)?;
        shell.timeout = self.timeout();
        for sql in &self.before {
            shell.run(sql)?;
        }
        Ok(shell)
    }
}

fn adapter(command: &str) -> std::result::Result<Host, &'static str> {
    let mut words = command.split_whitespace().map(String::from);
    Ok(Host::Adapter(words.next().ok_or("the command is empty")?, words.collect()))
}
