//! Random expressions and predicates over one input of a join.

use crate::leaves::{Feature, Leaf};
use crate::random::Random;
use crate::tables::{PARTS, SMALL_DOMAIN, Table};
use crate::types::{BIGINT, BOOLEAN, Class, DATE, DOUBLE, INTEGER, SHORT_TEXT, Type};

#[derive(Clone)]
pub struct Expression {
    pub sql: String,
    pub ty: Type,
    pub has_extremes: bool,
}

impl Expression {
    pub fn new(sql: String, ty: Type) -> Self {
        Self { sql, ty, has_extremes: false }
    }

    /// `sql`, which has this expression's type, in the form in which equal values print alike.
    pub fn canonical(&self, sql: &str) -> String {
        self.ty.canonical.replace('#', sql)
    }
}

/// A leaf under an alias.
#[derive(Clone)]
pub struct Input<'a> {
    pub alias: String,
    pub table: &'a Table,
    pub leaf: Leaf,
}

impl<'a> Input<'a> {
    /// The table as it is.
    pub fn whole(alias: &str, table: &'a Table) -> Self {
        Self { alias: alias.into(), table, leaf: Leaf::whole(table) }
    }

    /// Whether the leaf has this feature, and the query is to use it here.
    pub fn features(&self, random: &mut Random, feature: Feature) -> bool {
        self.leaf.feature == Some(feature) && random.percent(50)
    }

    pub fn column(&self, name: &str) -> Expression {
        let column = self.table.column(name);
        Expression { sql: format!("{}.{name}", self.alias), ty: column.ty, has_extremes: column.has_extremes }
    }

    pub fn any_column(&self, random: &mut Random) -> Expression {
        self.column(&self.table.columns[random.below(self.table.columns.len())].name)
    }

    /// A column of any type, or something computed from one.
    pub fn expression(&self, random: &mut Random) -> Expression {
        if self.features(random, Feature::Extra) {
            let (template, ty) = random.pick(&[("(#.extra IS NULL)", BOOLEAN), ("#.extra::VARCHAR", SHORT_TEXT)]);
            return Expression::new(template.replace('#', &self.alias), ty);
        }
        let column = if self.features(random, Feature::Num) { self.column("num") } else { self.any_column(random) };
        let (x, id) = (&column.sql, self.column("id").sql);
        match (random.below(16), column.ty.class) {
            (0, _) => Expression::new(format!("({x} IS NULL)"), BOOLEAN),
            (1, _) => Expression { sql: format!("(CASE WHEN {} THEN {x} END)", self.predicate(random)), ..column },
            (2, _) => Expression::new(format!("coalesce({id} % 4, -1)"), BIGINT),
            (3 | 4, Class::Integer) => Expression::new(format!("({x} % 3)"), INTEGER),
            (3 | 4, Class::Text) => Expression::new(format!("right(upper({x}), 2)"), SHORT_TEXT),
            (5, _) if random.percent(50) => Expression::new(self.scan_projection(random), BIGINT),
            (3 | 4, Class::Date) => Expression::new(format!("month({x})"), BIGINT),
            (3 | 6, Class::Timestamp) => Expression::new(format!("{x}::DATE"), DATE),
            (4 | 6, Class::Date | Class::Timestamp) => Expression::new(format!("year({x})"), BIGINT),
            (7, Class::Timestamp) => {
                Expression { sql: format!("date_trunc('{}', {x})", random.pick(&["hour", "week", "month"])), ..column }
            }
            _ => column,
        }
    }

    /// A small integer that a scan can compute itself.
    fn scan_projection(&self, random: &mut Random) -> String {
        random.pick(&["strlen(#.txt)", "strlen(#.txt)", "#.rec.a", "#.num::INTEGER"]).replace('#', &self.alias)
    }

    /// A number that can be summed. Some of these see a LEFT join's NULL row, and some can raise an error.
    pub fn number(&self, random: &mut Random) -> Expression {
        let featured = self.features(random, Feature::Num);
        let column = self.column(if featured { "num" } else { random.pick(&["v0", "v1", "v0", "v1", "id"]) });
        let x = &column.sql;
        let sql = match random.below(24) {
            0 | 1 => format!("coalesce({x}, 7)"),
            2 => format!("(CASE WHEN {} THEN {x} ELSE 1 END)", self.predicate(random)),
            3 if !column.has_extremes => format!("({x} * 2.5 + {})", self.column("id").sql),
            4 if !column.has_extremes => return Expression::new(format!("({x} / 4)"), DOUBLE),
            5 if !column.has_extremes => format!("({x} + 1)"),
            6 => return Expression::new("2".into(), INTEGER),
            7 if column.ty.class == Class::Integer => return Expression::new(format!("{x}::SMALLINT"), INTEGER),
            8 | 9 => return Expression::new(self.scan_projection(random), BIGINT),
            _ => return column,
        };
        Expression { sql, ..column }
    }

    pub fn predicate(&self, random: &mut Random) -> String {
        if self.table.storage.has_filename() && random.percent(50) {
            return self.file_predicate(random);
        }
        let id = self.column("id").sql;
        let value = self.column(random.pick(&["v0", "v1"])).sql;
        match random.below(15) {
            0 | 1 => format!("{id} % {} <> 1", random.pick(&[2, 3, 10])),
            2 => format!("{id} < {}", random.below(self.table.rows + 1)),
            3 => format!("{id} >= {}", random.below(self.table.rows / 2 + 1)),
            4 | 5 => format!("{} IS NOT NULL", self.any_column(random).sql),
            6 => format!("({value} IS NULL OR {id} % 2 = 0)"),
            7 => format!("{id} IN (0, 2, 3, 17)"),
            8 => format!("{} > {}", self.scan_projection(random), random.below(SMALL_DOMAIN / 2)),
            9 => format!("{}.num < {}", self.alias, 1 + random.below(SMALL_DOMAIN)),
            10 => {
                let first = random.below(self.table.rows + 1);
                format!("{id} BETWEEN {first} AND {}", first + 20)
            }
            _ => format!("{value} {} {}", random.pick(&[">", ">=", "<", "<>"]), random.below(6)),
        }
    }

    /// A predicate with which a scan can leave out whole files, or parts of one.
    pub fn file_predicate(&self, random: &mut Random) -> String {
        let (alias, part, storage) = (&self.alias, random.below(PARTS), self.table.storage);
        match random.below(6) {
            0 | 1 if storage.is_partitioned() => {
                format!("{alias}.filename {}LIKE '%part={part}%'", random.pick(&["", "NOT "]))
            }
            0 => format!("{alias}.filename LIKE 't%'"),
            1 | 2 if storage.is_parquet() => {
                let row = random.below(self.table.rows / PARTS + 1);
                format!("{alias}.file_row_number {} {row}", random.pick(&["<=", ">="]))
            }
            3 => format!("{alias}.part IN ({part}, 1)"),
            _ => format!("{alias}.part {} {part}", random.pick(&["=", "=", "<>", ">="])),
        }
    }
}

#[derive(Clone)]
pub struct KeyEquality {
    pub sql: String,
    /// The right operand, under the collation of the comparison.
    pub right: String,
    /// About the share of pairs that pass.
    pub share: f64,
}

/// An equality between two inputs' key columns of one family. For `txt` and `rec`, it is between values that a
/// scan can compute.
pub fn key_equality(random: &mut Random, sides: [(&Input, &str); 2]) -> KeyEquality {
    let [left, right] = sides.map(|(input, name)| input.column(name));
    let [a, b] = sides.map(|(input, name)| input.table.column(name).collision);
    let (template, least) = match (random.below(12), left.ty.class) {
        _ if sides[0].1 == "txt" => ("strlen(#)", 0.0),
        _ if sides[0].1 == "rec" => ("#.a", 0.0),
        (0, Class::Integer) => ("# % 5", 0.2),
        (1, Class::Integer) => ("# // 2", 2.0 * a.max(b)),
        (2, Class::Integer) => ("coalesce(#, 0)", a.max(b)),
        (0 | 1, Class::Text) => ("upper(#)", 0.0),
        _ => ("#", 0.0),
    };
    let operator = if random.percent(15) { "IS NOT DISTINCT FROM" } else { "=" };
    let collation = left.ty.collation.max(right.ty.collation);
    let [left, right] = [left, right].map(|side| template.replace('#', &side.sql));
    KeyEquality {
        sql: format!("{left} {operator} {right}"),
        right: right + collation,
        share: (a * b).sqrt().max(least),
    }
}
