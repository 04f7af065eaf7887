//! Orders the objects of a dump, so that each is created after those that it uses.

use std::collections::HashMap;

use super::{HERE, TABLE, VIEW};
use crate::engine::{self, Definition, Session, TokenKind, quote_text};
use crate::error::Result;

/// The wanted objects, and the sequences, types and macros that they use.
/// Where no dependency decides, the order is the official shell's.
pub fn for_loading<'a>(
    session: &Session,
    definitions: &'a [Definition],
    is_wanted: impl Fn(&Definition) -> bool,
) -> Result<Vec<&'a Definition>> {
    let mut objects: Vec<_> = definitions.iter().collect();
    let listed = session.first_column(&format!("SELECT table_oid FROM duckdb_tables() WHERE {HERE}"))?;
    let rank: HashMap<_, _> = listed.into_iter().zip(0..).collect();
    for tables in objects.chunk_by_mut(|a, b| a.kind == b.kind).filter(|run| run[0].kind == TABLE) {
        tables.sort_by_cached_key(|table| rank.get(&table.oid.to_string()));
    }

    let uses = uses(session, &objects)?;
    let may_write = |object: &Definition| is_wanted(object) || ![TABLE, VIEW].contains(&&*object.kind);
    let mut seen = vec![false; objects.len()];
    let mut ordered = Vec::new();
    // A depth-first search, in which an object is written when the search returns to it.
    let roots = (0..objects.len()).rev().filter(|&index| is_wanted(objects[index]));
    let mut stack: Vec<_> = roots.map(|index| (index, false)).collect();
    while let Some((index, is_return)) = stack.pop() {
        if is_return {
            ordered.push(objects[index]);
        } else if may_write(objects[index]) && !std::mem::replace(&mut seen[index], true) {
            stack.push((index, true));
            stack.extend(uses[index].iter().rev().map(|&used| (used, false)));
        }
    }
    Ok(ordered)
}

/// For each object, the positions of those that it uses.
/// The catalog records what a table or an index uses. For views and macros, only their text tells.
fn uses(session: &Session, objects: &[&Definition]) -> Result<Vec<Vec<usize>>> {
    let mut uses = vec![Vec::new(); objects.len()];
    let by_oid: HashMap<_, usize> = objects.iter().map(|object| object.oid.to_string()).zip(0..).collect();
    for [used, user] in session.table("SELECT objid, refobjid FROM duckdb_dependencies() ORDER BY ALL")? {
        if let (Some(&used), Some(&user)) = (by_oid.get(&used), by_oid.get(&user)) {
            uses[user].push(used);
        }
    }

    let mut by_name = HashMap::<_, Vec<_>>::new();
    for (index, object) in objects.iter().enumerate() {
        by_name.entry(object.name.to_ascii_lowercase()).or_default().push(index);
    }
    for (user, uses) in objects.iter().zip(&mut uses) {
        let words = words(&user.sql)?;
        let relations = if user.kind == VIEW { relations_read(session, user, &words)? } else { Vec::new() };
        for word in &words {
            let namesakes = by_name.get(&word.name).into_iter().flatten();
            uses.extend(namesakes.filter(|&&used| match &*objects[used].kind {
                TABLE | VIEW => is_macro(user) || relations.contains(&word.name),
                "Type" | "Sequence" => true,
                _ => is_macro(objects[used]) && word.is_called,
            }));
        }
    }
    Ok(uses)
}

fn is_macro(object: &Definition) -> bool {
    object.kind.ends_with("Macro Function")
}

/// A token that may name an object.
struct Word {
    /// Without quotes, and in lower case.
    name: String,
    is_keyword: bool,
    /// A parenthesis follows.
    is_called: bool,
    /// Where the next token starts.
    end: usize,
}

fn words(sql: &str) -> Result<Vec<Word>> {
    let tokens = engine::tokenize(sql.as_bytes())?;
    let ends = tokens.iter().skip(1).map(|token| token.start).chain([sql.len()]);
    let words = tokens.iter().zip(ends).filter_map(|(token, end)| {
        let text = sql.get(token.start..end)?.trim_end();
        // A string counts, because `nextval` takes the name of its sequence as one.
        let name = match ['"', '\''].into_iter().find(|&quote| text.starts_with(quote)) {
            Some(quote) => text[1..].strip_suffix(quote)?.replace(&format!("{quote}{quote}"), &quote.to_string()),
            None => text.to_owned(),
        };
        let (is_keyword, is_called) = (token.kind == TokenKind::Keyword, sql[end..].starts_with('('));
        Some(Word { name: name.to_ascii_lowercase(), is_keyword, is_called, end })
    });
    Ok(words.collect())
}

/// The names of the tables and views that a view reads. The parser tells them from columns of the same names.
fn relations_read(session: &Session, view: &Definition, words: &[Word]) -> Result<Vec<String>> {
    let start = words.iter().find(|word| word.is_keyword && word.name == "as").map_or(0, |word| word.end);
    let tree = format!("json_tree(json_serialize_sql({}))", quote_text(&view.sql[start..]));
    let names = session.first_column(&format!("SELECT value ->> '$' FROM {tree} WHERE key = 'table_name'"))?;
    Ok(names.iter().map(|name| name.to_ascii_lowercase()).collect())
}
