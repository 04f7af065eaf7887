//! The dot commands.

use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::rc::Rc;
use std::{env, fs};

use cxx::UniquePtr;

use crate::error::{Result, Stop, fail};
use crate::output::{self, Output};
use crate::shell::{self, IN_MEMORY, Shell};
use crate::{catalog, options};

pub struct DotCommand {
    pub name: &'static str,
    /// One word for each argument. `[OPTIONAL]` ones may be left out, and `MANY...` may repeat.
    arguments: &'static str,
    help: &'static str,
    run: Handler,
}

type Handler = fn(&mut Shell, &[String]) -> Result;

const fn command(name: &'static str, arguments: &'static str, help: &'static str, run: Handler) -> DotCommand {
    DotCommand { name, arguments, help, run }
}

/// In alphabetical order, since an abbreviation means the first command that it fits.
#[rustfmt::skip]
pub const COMMANDS: &[DotCommand] = &[
    command("bail", "on|off", "Stop a script at its first error", |shell, words| set(&mut shell.bail, Some(switch(&words[0])))),
    command("cd", "FOLDER", "Change the working directory", change_directory),
    command("databases", "", "List the attached databases", catalog::databases),
    command("echo", "on|off", "Print each statement before it runs", |shell, words| set(&mut shell.echo, switch(&words[0]))),
    command("exit", "[STATUS]", "Leave the shell with this status; without one, the same as .quit", exit),
    command("headers", "on|off", "Print column names", |shell, words| set(&mut shell.format.header, switch(&words[0]))),
    command("help", "[COMMAND]", "List the dot commands", help),
    command("maxrows", "[COUNT]", "The most rows that duckbox shows; -1 shows all", max_rows),
    command("maxwidth", "COUNT", "The width of duckbox; 0 is the terminal's",
        |shell, words| set(&mut shell.format.max_width, limit(&words[0])?)),
    command("mode", "[MODE] [TABLE]", "Choose how results are printed", mode),
    command("nullvalue", "TEXT", "What stands for NULL", |shell, words| set(&mut shell.format.null_value, words[0].clone())),
    command("once", "[--bom] [FILE]", "Send the next result to FILE, or to '|COMMAND'",
        |shell, words| redirect(shell, words, Some(2))),
    command("open", "[--new] [--readonly] [FILE]", "Close the database and open another", open),
    command("output", "[--bom] [FILE]", "Send results to FILE, to '|COMMAND', or back to the screen",
        |shell, words| redirect(shell, words, None)),
    command("print", "[TEXT...]", "Print text", |shell, words| Ok(writeln!(shell.output.writer, "{}", words.join(" "))?)),
    command("quit", "", "Leave the shell, or the script that is being read", |_, _| Err(Stop::EndOfScript)),
    command("read", "FILE", "Run a script", |shell, words| shell.run_file(Path::new(&words[0]))),
    command("schema", "[--no-indent] [PATTERN]", "Print the CREATE statements", catalog::schema),
    command("separator", "COLUMN [ROW]", "What stands between columns, and what ends a row", separator),
    command("shell", "WORD...", "Run a command of the operating system", system),
    command("system", "WORD...", "The same as .shell", system),
    command("tables", "[PATTERN]", "List tables and views", catalog::tables),
    command("timer", "on|off [DECIMALS]", "Print how long each statement takes", timer),
    command("version", "", "Print DuckDB's version and Merganser's",
        |shell, _| Ok(writeln!(shell.output.writer, "{}", options::version())?)),
];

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
    let words = split(line);
    let Some((name, arguments)) = words.split_first() else {
        return Ok(());
    };
    let Some(command) = COMMANDS.iter().find(|command| command.name.starts_with(name.as_str())) else {
        return fail(format!(
            "Unknown Command Error: this shell has no command '.{name}'. '.help' lists those it has."
        ));
    };
    if !command.accepts(arguments.len()) {
        return fail(format!("Invalid Command Error: the usage is '{}'", command.usage()));
    }
    (command.run)(shell, arguments)
}

/// Splits at white space. Quotes keep a word together, and a backslash escapes outside single quotes.
fn split(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut characters = line.chars().peekable();
    loop {
        while characters.next_if(char::is_ascii_whitespace).is_some() {}
        if characters.peek().is_none() {
            return words;
        }
        let quote = characters.next_if(|c| matches!(c, '\'' | '"'));
        let ends_word = |c: &char| quote.map_or(c.is_ascii_whitespace(), |quote| quote == *c);
        let mut word = String::new();
        while let Some(character) = characters.next().filter(|c| !ends_word(c)) {
            let escapes = character == '\\' && quote != Some('\'');
            word.push(match characters.next_if(|c| escapes && (quote.is_some() || !ends_word(c))) {
                None => character,
                Some(first @ '0'..='7') => {
                    let digits = std::iter::from_fn(|| characters.next_if(|c| c.is_digit(8))).take(2);
                    let octal = |code: u8, digit| code.wrapping_mul(8) + (digit as u8 - b'0');
                    char::from(digits.fold(octal(0, first), octal))
                }
                Some(letter) => "abtnvfr".find(letter).map_or(letter, |index| char::from(b'\x07' + index as u8)),
            });
        }
        words.push(word);
    }
}

fn set<T>(field: &mut T, value: T) -> Result {
    *field = value;
    Ok(())
}

/// As in the official shell, a word that is neither on nor off gets a message but does not stop a script.
fn switch(word: &str) -> bool {
    match word.to_ascii_lowercase().as_str() {
        "on" | "yes" | "true" => true,
        "off" | "no" | "false" => false,
        other => other.parse::<u64>().map(|number| number != 0).unwrap_or_else(|_| {
            let _ = output::report(fail(format!("Warning: \"{word}\" is neither on nor off, and is taken as off")));
            false
        }),
    }
}

fn number<T: std::str::FromStr>(word: &str) -> Result<T> {
    word.parse().or_else(|_| fail(format!("Invalid Command Error: \"{word}\" is not a number in the allowed range")))
}

/// A negative limit is none.
fn limit(word: &str) -> Result<usize> {
    Ok(usize::try_from(number::<i64>(word)?).unwrap_or(usize::MAX))
}

/// Tells which of the `known` options are among `words`, and returns the one other word.
pub fn options<'a, const N: usize>(words: &'a [String], known: [&str; N]) -> Result<([bool; N], Option<&'a str>)> {
    let (mut given, mut operand) = ([false; N], None);
    for word in words {
        match known.iter().position(|option| word.starts_with('-') && *option == word.trim_start_matches('-')) {
            Some(index) => given[index] = true,
            None if word.starts_with('-') || operand.is_some() => {
                return fail(format!("Invalid Command Error: this shell does not take \"{word}\" there"));
            }
            None => operand = Some(word.as_str()),
        }
    }
    Ok((given, operand))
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
    Ok(commands.try_for_each(|command| writeln!(shell.output.writer, "{:<35}{}", command.usage(), command.help))?)
}

fn max_rows(shell: &mut Shell, words: &[String]) -> Result {
    match words.first() {
        Some(count) => set(&mut shell.format.max_rows, limit(count)?),
        None => Ok(writeln!(shell.output.writer, "current max rows: {}", shell.format.max_rows)?),
    }
}

fn mode(shell: &mut Shell, words: &[String]) -> Result {
    match words.first() {
        Some(name) => shell.format.select(name, words.get(1).map(String::as_str)),
        None => Ok(writeln!(shell.output.writer, "current output mode: {}", shell.format.mode.name())?),
    }
}

fn open(shell: &mut Shell, words: &[String]) -> Result {
    let ([new, read_only], path) = options(words, ["new", "readonly"])?;
    // The old database goes first: it may be the same file.
    shell.session = Rc::new(UniquePtr::null());
    let connect = |path: &str| {
        if new && Path::new(path).is_file() {
            fs::remove_file(path)?;
        }
        shell::connect(path, &shell.settings, read_only)
    };
    shell.session = match connect(path.unwrap_or(IN_MEMORY)) {
        Ok(session) => session,
        Err(error) => {
            // The official shell, too, goes on with an empty database and does not count this as an error.
            let _ = output::report(Err(error));
            let in_memory = shell::connect(IN_MEMORY, &shell.settings, false);
            in_memory.map_err(|error| Stop::Exit(output::exit_status(Err(error))))?
        }
    };
    Ok(())
}

fn redirect(shell: &mut Shell, words: &[String], uses: Option<u8>) -> Result {
    let ([byte_order_mark], target) = options(words, ["bom"])?;
    // The old output is closed first: it may be the same file.
    shell.output = Output::stdout()?;
    shell.output = Output::open(target.unwrap_or("stdout"))?;
    shell.output_uses = uses;
    if byte_order_mark {
        write!(shell.output.writer, "\u{feff}")?;
    }
    Ok(())
}

fn separator(shell: &mut Shell, words: &[String]) -> Result {
    shell.format.column_separator = words[0].clone();
    words.get(1).map_or(Ok(()), |row| set(&mut shell.format.row_separator, row.clone()))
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

fn timer(shell: &mut Shell, words: &[String]) -> Result {
    let decimals = words.get(1).map_or(Ok(3), |word| number::<u8>(word))?;
    set(&mut shell.timer, switch(&words[0]).then_some(decimals.into()))
}
