//! The command line. It is read twice: first for how to open the database, then to act on each flag in order.

use std::env;
use std::fmt::Write;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use crate::commands::warn_ignored;
use crate::engine::{self, Setting};
use crate::error::{Result, Stop, fail};
use crate::render::Mode;
use crate::shell::{IN_MEMORY, Shell, setting};
use crate::{output, terminal};

#[derive(Default)]
struct Startup {
    settings: Vec<Setting>,
    read_only: bool,
    safe: bool,
    init_file: Option<PathBuf>,
    skip_init: bool,
    bail: bool,
    interactive: Option<bool>,
    skip_stdin: bool,
}

#[derive(Clone, Copy)]
enum Action {
    /// Acts before the database is opened.
    Start(fn(&mut Startup, &str)),
    /// Acts after the init file has run.
    Set(fn(&mut Shell, &str)),
    SetMode(Mode),
    Run {
        run: fn(&mut Shell, &str) -> Result,
        then_exit: bool,
    },
    PrintAndExit(fn() -> String),
}

struct Flag {
    /// The name, then the argument if it takes one.
    usage: &'static str,
    help: &'static str,
    action: Action,
}

const fn flag(usage: &'static str, help: &'static str, action: Action) -> Flag {
    Flag { usage, help, action }
}

use Action::{PrintAndExit, Run, Set, SetMode, Start};

#[rustfmt::skip]
const FLAGS: &[Flag] = &[
    flag("c COMMAND", "run SQL or a dot command, and exit", Run { run: run_command, then_exit: true }),
    flag("s COMMAND", "the same as -c", Run { run: run_command, then_exit: true }),
    flag("f FILE", "run a script, and exit", Run { run: |shell, file| shell.run_file(Path::new(file)), then_exit: true }),
    flag("cmd COMMAND", "run SQL or a dot command before reading input", Run { run: run_command, then_exit: false }),
    flag("init FILE", "run this script first, not ~/.duckdbrc", Start(|start, file| start.init_file = Some(file.into()))),
    flag("no-init", "run no script first", Start(|start, _| start.skip_init = true)),
    flag("no-stdin", "exit after the flags", Start(|start, _| start.skip_stdin = true)),
    flag("bail", "stop at the first error", Start(|start, _| start.bail = true)),
    flag("batch", "treat the input as a script", Start(|start, _| start.interactive = Some(false))),
    flag("interactive", "treat the input as a terminal", Start(|start, _| start.interactive = Some(true))),
    flag("echo", "print each statement before it runs", Set(|shell, _| shell.echo = true)),
    flag("readonly", "open the database read-only", Start(|start, _| start.read_only = true)),
    flag("safe", "refuse to touch any file but the database, or to run programs", Start(|start, _| start.safe = true)),
    flag("unsigned", "allow unsigned extensions",
        Start(|start, _| start.settings.push(setting("allow_unsigned_extensions", "true")))),
    flag("unredacted", "allow secrets to be shown",
        Start(|start, _| start.settings.push(setting("allow_unredacted_secrets", "true")))),
    flag("storage-version VERSION", "write files that this DuckDB version can read",
        Start(|start, version| start.settings.push(setting("storage_compatibility_version", version)))),
    flag("header", "print column names", Set(|shell, _| shell.format.header = true)),
    flag("noheader", "print no column names", Set(|shell, _| shell.format.header = false)),
    flag("separator TEXT", "what stands between columns", Set(|shell, text| shell.format.column_separator = text.into())),
    flag("newline TEXT", "what ends a row", Set(|shell, text| shell.format.row_separator = text.into())),
    flag("nullvalue TEXT", "what stands for NULL", Set(|shell, text| shell.format.null_value = text.into())),
    flag("csv", "print comma-separated values", Set(|shell, _| {
        shell.format.mode = Mode::Csv;
        shell.format.column_separator = ",".into();
    })),
    flag("json", "print a JSON array", SetMode(Mode::Json)),
    flag("jsonlines", "print one JSON object per line", SetMode(Mode::JsonLines)),
    flag("list", "print values with the separator between them", SetMode(Mode::List)),
    flag("line", "print one value per line", SetMode(Mode::Line)),
    flag("quote", "print SQL literals", SetMode(Mode::Quote)),
    flag("html", "print the rows of an HTML table", SetMode(Mode::Html)),
    flag("markdown", "print a Markdown table", SetMode(Mode::Markdown)),
    flag("box", "print a table with drawn lines", SetMode(Mode::Box)),
    flag("table", "print a table in ASCII", SetMode(Mode::Table)),
    flag("column", "print aligned columns", SetMode(Mode::Column)),
    flag("ascii", "print each value on a line of its own, with no label", Set(|shell, _| {
        // This fails only for a name that is not a mode.
        let _ = shell.format.select("ascii", None);
    })),
    flag("dark-mode", "ignored with a warning: there are no colour themes", Start(|_, _| warn_ignored("-dark-mode"))),
    flag("light-mode", "ignored with a warning: there are no colour themes", Start(|_, _| warn_ignored("-light-mode"))),
    flag("agent", "ignored with a warning: there is no agent mode", Start(|_, _| warn_ignored("-agent"))),
    flag("no-agent", "accepted and ignored: there is no agent mode", Start(|_, _| {})),
    flag("version", "print DuckDB's version and Merganser's", PrintAndExit(version)),
    flag("help", "print this", PrintAndExit(help)),
    flag("h", "the same as -help", PrintAndExit(help)),
];

/// DuckDB's comes first, where scripts look for it.
pub fn version() -> String {
    format!("{} Merganser {}", engine::version(), env!("CARGO_PKG_VERSION"))
}

fn help() -> String {
    let mut text = String::from("Usage: duckdb [FLAG]... [DATABASE [SQL]...]\n\n");
    text += "DATABASE is created if it does not exist. Without it, the data is held in memory.\n";
    for flag in FLAGS {
        let _ = write!(text, "\n  -{:<25}{}", flag.usage, flag.help);
    }
    text
}

fn run_command(shell: &mut Shell, command: &str) -> Result {
    match shell.run_argument(command) {
        Err(Stop::Reported) if shell.bail == Some(false) => Ok(()),
        Err(Stop::EndOfScript) => Ok(()),
        result => result,
    }
}

#[derive(Default)]
struct CommandLine {
    actions: Vec<(Action, String)>,
    /// The database, then commands.
    operands: Vec<String>,
}

fn parse(mut words: impl Iterator<Item = String>) -> Result<CommandLine> {
    let mut line = CommandLine::default();
    while let Some(word) = words.next() {
        let Some(name) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
            line.operands.push(word);
            continue;
        };
        let Some(flag) = FLAGS.iter().find(|flag| flag.usage.split(' ').next() == Some(name)) else {
            return fail(format!("Unknown Option Error: this shell has no option '{word}'. -help lists those it has."));
        };
        let argument = if flag.usage.contains(' ') { words.next() } else { Some(String::new()) };
        let Some(argument) = argument else {
            return fail(format!("Missing Argument Error: the usage is '-{}'", flag.usage));
        };
        line.actions.push((flag.action, argument));
    }
    Ok(line)
}

pub fn run() -> Result {
    let words: std::result::Result<Vec<_>, _> = env::args_os().skip(1).map(|word| word.into_string()).collect();
    let words = words.or_else(|word| fail(format!("Invalid Input Error: the argument {word:?} is not UTF-8")))?;
    let CommandLine { actions, operands } = parse(words.into_iter())?;

    let mut startup = Startup::default();
    for (action, argument) in &actions {
        match action {
            Start(apply) => apply(&mut startup, argument),
            Run { then_exit, .. } => startup.skip_stdin |= then_exit,
            PrintAndExit(text) => return output::print_line(text().as_bytes()),
            Set(_) | SetMode(_) => {}
        }
    }

    let (database, commands) = operands.split_first().map_or((IN_MEMORY, &[][..]), |(path, rest)| (path, rest));
    let mut shell = Shell::new(database, startup.settings, startup.read_only)?;
    if startup.safe {
        shell.enter_safe_mode()?;
    }
    shell.bail = startup.bail.then_some(true);
    let default_init = || env::home_dir().map(|home| home.join(".duckdbrc")).filter(|file| file.exists());
    if let Some(file) = startup.init_file.or_else(default_init).filter(|_| !startup.skip_init) {
        run_init_file(&mut shell, &file)?;
    }

    for (action, argument) in &actions {
        match *action {
            Set(apply) => apply(&mut shell, argument),
            SetMode(mode) => shell.format.mode = mode,
            Run { run, .. } => run(&mut shell, argument)?,
            Start(_) | PrintAndExit(_) => {}
        }
    }
    if startup.skip_stdin || !commands.is_empty() {
        commands.iter().try_for_each(|command| shell.run_argument(command))
    } else if startup.interactive.unwrap_or_else(|| io::stdin().is_terminal()) {
        terminal::run(&mut shell)
    } else {
        shell.run_stdin()
    }
}

fn run_init_file(shell: &mut Shell, file: &Path) -> Result {
    match output::report(shell.run_file(file)) {
        Err(Stop::Reported) if shell.bail == Some(false) => Ok(()),
        Err(Stop::Reported) => {
            fail(format!("Stopped by an error in \"{}\". -no-init skips that file.", file.display()))
        }
        result => result,
    }
}
