//! The dot commands: their list, and those that act on the process, its files and its output.

mod settings;

use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::rc::Rc;
use std::{env, fs};

use cxx::UniquePtr;

use crate::error::{Result, Stop, fail};
use crate::output::{self, Output};
use crate::shell::{self, IN_MEMORY, Shell};
use crate::words::{self, number, switch};
use crate::{catalog, dump, import, options, render};

pub struct DotCommand {
    pub name: &'static str,
    /// One word for each argument. `[OPTIONAL]` ones may be left out, and `MANY...` may repeat.
    arguments: &'static str,
    help: &'static str,
    run: Handler,
    /// Safe mode refuses a command that reaches other files or programs.
    reaches_outside: bool,
}

type Handler = fn(&mut Shell, &[String]) -> Result;

const fn command(name: &'static str, arguments: &'static str, help: &'static str, run: Handler) -> DotCommand {
    DotCommand { name, arguments, help, run, reaches_outside: false }
}

const fn outside(name: &'static str, arguments: &'static str, help: &'static str, run: Handler) -> DotCommand {
    DotCommand { reaches_outside: true, ..command(name, arguments, help, run) }
}

/// An abbreviation means the first command that it fits. The order is alphabetical, except where the official shell
/// reads an abbreviation otherwise.
#[rustfmt::skip]
pub const COMMANDS: &[DotCommand] = &[
    command("bail", "on|off|auto", "Stop a script at its first error",
        |shell, words| set(&mut shell.bail, (words[0] != "auto").then(|| switch(&words[0])))),
    command("binary", "on|off", "Nothing: output is never translated", |_, _| Ok(())),
    outside("cd", "FOLDER", "Change the working directory", change_directory),
    command("changes", "on|off", "Print how many rows each statement changed",
        |shell, words| set(&mut shell.changes.shown, switch(&words[0]))),
    command("columns", "", "Draw each column of duckbox as a row", |shell, _| set(&mut shell.format.duckbox.transposed, true)),
    command("dump", "[--newlines] [PATTERN...]", "Print SQL that rebuilds the database, or the tables that match", dump::run),
    command("databases", "", "List the attached databases", catalog::databases),
    command("decimal_sep", "[CHARACTER|space|none]", "The decimal point of duckbox", settings::decimal_separator),
    command("echo", "on|off", "Print each statement before it runs", |shell, words| set(&mut shell.echo, switch(&words[0]))),
    command("exit", "[STATUS]", "Leave the shell with this status; without one, the same as .quit", exit),
    command("headers", "on|off", "Print column names", |shell, words| set(&mut shell.format.header, switch(&words[0]))),
    command("help", "[COMMAND]", "List the dot commands", help),
    command("highlight", "on|off", "Colour what is typed", |shell, words| set(&mut shell.terminal.colours, switch(&words[0]))),
    outside("import", "FILE TABLE [OPTION...]", "Load a file. Options: --csv, --json, --parquet, --PARAMETER VALUE", import::run),
    command("indexes", "[PATTERN]", "List the indexes of the tables that match", catalog::indexes),
    command("indices", "[PATTERN]", "The same as .indexes", catalog::indexes),
    command("last", "", "Print all of the last result", last),
    command("large_number_rendering", "all|footer|off", "Where duckbox spells out large numbers", settings::large_numbers),
    command("maxrows", "[COUNT] [MEASURED]", "The most rows that duckbox shows; -1 shows all", settings::max_rows),
    command("maxwidth", "[COUNT]", "The width of duckbox; 0 is the terminal's", settings::max_width),
    command("mode", "[MODE] [TABLE]", "Choose how results are printed", settings::mode),
    command("nullvalue", "TEXT", "What stands for NULL", |shell, words| set(&mut shell.format.null_value, words[0].clone())),
    outside("once", "[--bom] [FILE]", "Send the next result to FILE, or to '|COMMAND'",
        |shell, words| redirect(shell, words, Some(2))),
    outside("open", "[OPTION...] [FILE]", "Open another database. Options: --new, --readonly, --sql QUERY", open),
    outside("output", "[--bom] [FILE]", "Send results to FILE, to '|COMMAND', or back to the screen",
        |shell, words| redirect(shell, words, None)),
    command("print", "[TEXT...]", "Print text", |shell, words| Ok(writeln!(shell.output.writer, "{}", words.join(" "))?)),
    outside("pager", "[OPTION...]", "There is no pager; off also removes the hint under a shortened result", settings::pager),
    command("prompt", "[TEXT...]", "Replace the prompt", settings::prompt),
    command("quit", "", "Leave the shell, or the script that is being read", |_, _| Err(Stop::EndOfScript)),
    outside("read", "FILE", "Run a script", |shell, words| shell.run_file(Path::new(&words[0]))),
    command("rows", "", "Undo .columns", |shell, _| set(&mut shell.format.duckbox.transposed, false)),
    command("safe_mode", "[WORD...]", "From now on, refuse to touch other files or to run programs", |shell, _| shell.enter_safe_mode()),
    command("schema", "[--no-indent] [PATTERN]", "Print the CREATE statements", catalog::schema),
    command("separator", "COLUMN [ROW]", "What stands between columns, and what ends a row", settings::separator),
    outside("shell", "WORD...", "Run a command of the operating system", system),
    command("show", "", "Print the settings of the output", settings::show),
    command("startup_text", "all|version|none", "What a terminal is greeted with", settings::greeting),
    outside("system", "WORD...", "The same as .shell", system),
    command("timer", "on|off [DECIMALS]", "Print how long each statement takes", settings::timer),
    command("tables", "[PATTERN]", "List tables and views", catalog::tables),
    command("thousand_sep", "[CHARACTER|space|none]", "What groups digits in duckbox", settings::thousand_separator),
    command("version", "", "Print DuckDB's version and Merganser's",
        |shell, _| Ok(writeln!(shell.output.writer, "{}", options::version())?)),
    command("width", "[WIDTH...]", "The least width of each aligned column; a negative one aligns right", settings::widths),
];

/// Commands of the official shell that this one lacks, and without which a script still gives the same data.
#[rustfmt::skip]
const IGNORED: &[&str] = &[
    "auto_format", "comment", "connect_command", "constant", "cont", "cont_sel", "display_colors", "error",
    "highlight_colors", "highlight_errors", "highlight_mode", "highlight_results", "keyword", "log", "maxbytes",
    "maxcellwidth", "multiline", "progress_bar", "read_line_version", "render_completion", "render_errors",
    "serve_command", "singleline", "ui_command",
];

pub fn warn_ignored(what: &str) {
    output::warn(&format!("this shell lacks '{what}', and goes on without it"));
}

impl DotCommand {
    fn accepts(&self, count: usize) -> bool {
        let words = self.arguments.split_whitespace();
        let required = words.clone().filter(|word| !word.starts_with('[')).count();
        count >= required && (count <= words.count() || self.arguments.contains("..."))
    }

    fn usage(&self) -> String {
        format!(".{} {}", self.name, self.arguments).trim_end().to_owned()
    }
}

pub fn run(shell: &mut Shell, line: &[u8]) -> Result {
    let line = str::from_utf8(&line[1..]).or_else(|_| fail("Invalid Input Error: a dot command is not UTF-8"))?;
    let words = words::split(line);
    let Some((name, arguments)) = words.split_first() else {
        return Ok(());
    };
    let Some(command) = COMMANDS.iter().find(|command| command.name.starts_with(name.as_str())) else {
        return run_missing(shell, name);
    };
    if command.reaches_outside {
        shell.refuse_if_safe(command.name)?;
    }
    if !command.accepts(arguments.len()) {
        return fail(format!("Invalid Command Error: the usage is '{}'", command.usage()));
    }
    (command.run)(shell, arguments)
}

fn run_missing(shell: &Shell, name: &str) -> Result {
    let Some(&ignored) = IGNORED.iter().find(|ignored| ignored.starts_with(name)) else {
        return fail(format!(
            "Unknown Command Error: this shell has no command '.{name}'. '.help' lists those it has."
        ));
    };
    // In the official shell, `.log` opens a file.
    if ignored == "log" {
        shell.refuse_if_safe(ignored)?;
    }
    warn_ignored(&format!(".{ignored}"));
    Ok(())
}

fn set<T>(field: &mut T, value: T) -> Result {
    *field = value;
    Ok(())
}

fn change_directory(_: &mut Shell, words: &[String]) -> Result {
    env::set_current_dir(&words[0]).or_else(|error| fail(format!("IO Error: cannot enter \"{}\": {error}", words[0])))
}

fn exit(_: &mut Shell, words: &[String]) -> Result {
    match words.first().map_or(Ok(0), |status| number(status))? {
        0 => Err(Stop::EndOfScript),
        status => Err(Stop::Exit(status)),
    }
}

fn help(shell: &mut Shell, words: &[String]) -> Result {
    let name = words.first().filter(|word| !word.starts_with('-')).map_or("", |word| word.trim_start_matches('.'));
    let mut commands = COMMANDS.iter().filter(|command| command.name.starts_with(name)).peekable();
    if commands.peek().is_none() {
        writeln!(shell.output.writer, "This shell has no command '.{name}'")?;
    }
    Ok(commands.try_for_each(|command| writeln!(shell.output.writer, "{:<39}{}", command.usage(), command.help))?)
}

fn last(shell: &mut Shell, _: &[String]) -> Result {
    let mut format = shell.format.clone();
    (format.duckbox.max_rows, format.duckbox.max_width) = (usize::MAX, usize::MAX);
    shell.last_result.as_mut().map_or(Ok(()), |rows| render::result(rows, &format, &mut shell.output))
}

fn open(shell: &mut Shell, words: &[String]) -> Result {
    let ([new, read_only, is_query, _], operand) = words::options(words, ["new", "readonly", "sql", "nofollow"])?;
    let path = match operand {
        _ if is_query => shell.session.single_value(operand.unwrap_or_default())?,
        operand => operand.unwrap_or_default().to_owned(),
    };
    // The old database goes first: it may be the same file.
    shell.last_result = UniquePtr::null();
    shell.session = Rc::new(UniquePtr::null());
    let connect = |path: &str| {
        if new && Path::new(path).is_file() {
            fs::remove_file(path)?;
        }
        shell::connect(path, &shell.settings, read_only)
    };
    shell.session = match connect(if path.is_empty() { IN_MEMORY } else { &path }) {
        Ok(session) => session,
        Err(error) => {
            // The official shell, too, goes on with an empty database and does not count this as an error.
            let _ = output::report(Err(error));
            let in_memory = shell::connect(IN_MEMORY, &shell.settings, false);
            in_memory.map_err(|error| Stop::Exit(output::exit_status(Err(error))))?
        }
    };
    shell.database = path;
    Ok(())
}

fn redirect(shell: &mut Shell, words: &[String], uses: Option<u8>) -> Result {
    let ([byte_order_mark], target) = words::options(words, ["bom"])?;
    // The old output is closed first: it may be the same file.
    shell.output = Output::stdout()?;
    shell.output = Output::open(target.unwrap_or("stdout"))?;
    shell.output_uses = uses;
    if byte_order_mark {
        write!(shell.output.writer, "\u{feff}")?;
    }
    Ok(())
}

fn system(_: &mut Shell, words: &[String]) -> Result {
    let quote = |word: &String| {
        if word.contains(' ') { format!("\"{word}\"") } else { word.clone() }
    };
    let line = words.iter().map(quote).collect::<Vec<_>>().join(" ");
    let status = Command::new("sh").args(["-c", &line]).status()?;
    if !status.success() {
        writeln!(io::stderr(), "The command ended with {status}")?;
    }
    Ok(())
}
