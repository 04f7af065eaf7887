//! Reads the cases of a SQL file.
//!
//! Every query is a case, and the other statements before it are its set-up. `-- case: NAME` begins a section, whose
//! set-up no other section sees. Comments such as `-- polars: ...` give rivals to the next query.

use std::collections::BTreeMap;
use std::mem;

use anyhow::Result;

use crate::statements::{self, Piece};

const QUERY_KEYWORDS: [&str; 7] = ["select", "from", "with", "values", "table", "pivot", "unpivot"];

/// Another way to the same answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rival {
    /// SQL that aggregates before it joins, for the first baseline.
    Staged,
    Polars,
    PolarsBio,
    ClickHouse,
    Ladybug,
}

impl Rival {
    pub const ALL: [Self; 5] = [Self::Staged, Self::Polars, Self::PolarsBio, Self::ClickHouse, Self::Ladybug];

    pub fn name(self) -> &'static str {
        match self {
            Self::Staged => "staged",
            Self::Polars => "polars",
            Self::PolarsBio => "polars-bio",
            Self::ClickHouse => "clickhouse",
            Self::Ladybug => "ladybug",
        }
    }
}

#[derive(Debug, Default)]
pub struct Case {
    pub name: String,
    pub setup: Vec<String>,
    pub query: String,
    /// The tables that the query reads, once for each time that it reads them.
    pub inputs: Vec<String>,
    pub rivals: BTreeMap<Rival, String>,
}

pub fn parse(sql: &str) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    let (mut shared, mut own) = (Vec::new(), Vec::new());
    let mut in_section = false;
    let mut next = Case::default();
    for piece in statements::split(sql)? {
        match piece {
            Piece::Comment(comment) => match comment.split_once(':').map(|(key, value)| (key, value.trim())) {
                Some(("case", name)) => {
                    in_section = true;
                    own.clear();
                    next = Case { name: name.to_owned(), ..Case::default() };
                }
                Some(("inputs", tables)) => next.inputs.extend(tables.split_whitespace().map(String::from)),
                Some((key, code)) => {
                    if let Some(rival) = Rival::ALL.into_iter().find(|rival| rival.name() == key) {
                        *next.rivals.entry(rival).or_default() += &format!("{code}\n");
                    }
                }
                None => {}
            },
            Piece::Statement { text, line } if is_query(text) => {
                let mut case = mem::take(&mut next);
                if case.name.is_empty() {
                    case.name = format!("line_{line}");
                }
                case.setup = [&shared[..], &own].concat();
                case.query = text.to_owned();
                case.rivals.values_mut().filter(|code| code.trim() == "same").for_each(|code| *code = text.to_owned());
                cases.push(case);
            }
            Piece::Statement { text, .. } if in_section => own.push(text.to_owned()),
            Piece::Statement { text, .. } => shared.push(text.to_owned()),
        }
    }
    Ok(cases)
}

fn is_query(statement: &str) -> bool {
    let keyword = statement.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    statement.starts_with('(') || QUERY_KEYWORDS.iter().any(|query| keyword.eq_ignore_ascii_case(query))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(sql: &str) -> Vec<String> {
        parse(sql)
            .unwrap()
            .iter()
            .map(|case| format!("{}: {} > {}", case.name, case.setup.join(", "), case.query))
            .collect()
    }

    #[test]
    fn every_query_of_a_plain_file_is_a_case() {
        assert_eq!(
            outline("SET a;\nfrom t;\nSET b;\n(SELECT 1);\nSET c;"),
            ["line_2: SET a > from t", "line_4: SET a, SET b > (SELECT 1)"]
        );
    }

    #[test]
    fn sections_share_only_what_precedes_them_all() {
        assert_eq!(
            outline("SET a;\n-- case: x\nSET b; FROM t;\n-- case: y\nSET c; FROM u; FROM v;"),
            ["x: SET a, SET b > FROM t", "y: SET a, SET c > FROM u", "line_5: SET a, SET c > FROM v"]
        );
    }

    #[test]
    fn rivals_belong_to_the_next_query() {
        let sql = "-- inputs: t t\n-- polars: t\n-- polars: .sum()\n-- clickhouse: same\n-- note: x\nFROM t; FROM u";
        let cases = parse(sql).unwrap();
        assert_eq!(cases[0].inputs, ["t", "t"]);
        assert_eq!(
            cases[0].rivals,
            [(Rival::Polars, "t\n.sum()\n".into()), (Rival::ClickHouse, "FROM t".into())].into()
        );
        assert!(cases[1].inputs.is_empty() && cases[1].rivals.is_empty());
    }
}
