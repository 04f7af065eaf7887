//! Reads the arguments of a dot command.

use crate::error::{Result, fail};
use crate::output;

/// Splits at white space. Quotes keep a word together, and a backslash escapes outside single quotes.
pub fn split(line: &str) -> Vec<String> {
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

/// As in the official shell, a word that is neither on nor off gets a message but does not stop a script.
pub fn switch(word: &str) -> bool {
    match word.to_ascii_lowercase().as_str() {
        "on" | "yes" | "true" => true,
        "off" | "no" | "false" => false,
        other => other.parse::<u64>().map(|number| number != 0).unwrap_or_else(|_| {
            output::warn(&format!("\"{word}\" is neither on nor off, and is taken as off"));
            false
        }),
    }
}

pub fn number<T: std::str::FromStr>(word: &str) -> Result<T> {
    word.parse().or_else(|_| fail(format!("Invalid Command Error: \"{word}\" is not a number in the allowed range")))
}

/// A negative limit is none.
pub fn limit(word: &str) -> Result<usize> {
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
