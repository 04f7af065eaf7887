//! Random FROM clauses: chains, stars, self-joins and bushy trees, now and then with a cycle, inequalities or a
//! residual predicate.

use crate::expressions::{Input, KeyEquality, key_equality};
use crate::inequalities::inequalities;
use crate::leaves::{Feature, Leaf};
use crate::query::without_each;
use crate::random::Random;
use crate::tables::Table;

/// DuckDB builds every joined row, so this bounds the time of a query on small tables.
const MAX_JOINED_ROWS: usize = 20_000;

const JOINS: &[(&str, usize)] = &[("", 140), ("LEFT", 36), ("SEMI", 11), ("ANTI", 9), ("RIGHT", 3), ("FULL", 12)];
const KEYS: &[[&str; 2]] = &[["k0", "k0"], ["k0", "k0"], ["k1", "k0"], ["k1", "k1"], ["k2", "k2"]];
/// Keys among the columns that every table has.
const SHARED_KEYS: &[[&str; 2]] = &[
    ["id", "id"],
    ["id", "id"],
    ["num", "id"],
    ["id", "num"],
    ["num", "num"],
    ["txt", "txt"],
    ["rec", "rec"],
    ["part", "num"],
];

/// A leaf, and how it is joined.
#[derive(Clone)]
struct Member {
    alias: String,
    table: String,
    relation: String,
    join: &'static str,
    on: Vec<String>,
    /// Whether it is joined to the leaf before it first, in parentheses.
    nested: bool,
}

#[derive(Clone)]
pub struct JoinTree {
    leaves: Vec<Member>,
}

impl JoinTree {
    /// The tree, and those of its inputs whose columns the query can see. None if the join would be too large.
    pub fn generate<'a>(random: &mut Random, tables: &'a [Table]) -> Option<(Self, Vec<Input<'a>>)> {
        let joins: Vec<&str> = JOINS.iter().flat_map(|&(join, weight)| [join].repeat(weight)).collect();
        let only_table = random.percent(15).then(|| random.below(tables.len()));
        let most_rows = tables.iter().map(|table| 4 * table.rows).fold(MAX_JOINED_ROWS, usize::max) as f64;
        let (mut leaves, mut inputs, mut visible) = (Vec::<Member>::new(), Vec::new(), Vec::new());
        let mut joined_rows = 1.0;
        for number in 0..random.pick(&[2, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 6]) {
            let table = &tables[only_table.unwrap_or_else(|| random.below(tables.len()))];
            let join = if number == 0 { "" } else { random.pick(&joins) };
            let leaf = match join == "LEFT" && random.percent(20) {
                true => Leaf::with_extra(random, table),
                false => Leaf::draw(random, table),
            };
            let input = Input { alias: format!("a{number}"), table, leaf };
            let nested = number >= 2 && !leaves[number - 1].nested && random.percent(20);
            let parents = if nested { &inputs[number - 1..] } else { &visible[..] };
            let (on, share) = if number == 0 { (Vec::new(), 1.0) } else { conditions(random, parents, &input) };
            joined_rows *= (table.rows as f64 * share).max(1.0);
            if joined_rows > most_rows {
                return None;
            }
            if !(hides(join) || nested && hides(leaves[number - 1].join)) {
                visible.push(input.clone());
            }
            let relation = input.leaf.sql.clone();
            leaves.push(Member { alias: input.alias.clone(), table: table.name.clone(), relation, join, on, nested });
            inputs.push(input);
        }
        Some((Self { leaves }, visible))
    }

    pub fn sql(&self) -> String {
        let named = |leaf: &Member| format!("{} {}", leaf.relation, leaf.alias);
        let join = |leaf: &Member, right: String| format!("{} JOIN {right} ON {}", leaf.join, leaf.on.join(" AND "));
        let mut sql = format!("FROM {}", named(&self.leaves[0]));
        for unit in self.leaves[1..].chunk_by(|_, next| next.nested) {
            let right = match unit {
                [outer, inner] => format!("({} {})", named(outer), join(inner, named(inner))),
                _ => named(&unit[0]),
            };
            sql += &format!("\n{}", join(&unit[0], right));
        }
        sql
    }

    /// Each tree that lacks one leaf which no other leaf needs, with that leaf's alias.
    pub fn smaller(&self) -> Vec<(Self, String)> {
        let without = |i| {
            let mut tree = self.clone();
            let alias = tree.leaves.remove(i).alias;
            (!tree.sql().contains(&alias)).then_some((tree, alias))
        };
        (1..self.leaves.len()).rev().filter_map(without).collect()
    }

    /// Simpler trees with the same leaves.
    pub fn plainer(&self) -> Vec<Self> {
        let mut variants = Vec::new();
        for (i, leaf) in self.leaves.iter().enumerate() {
            if leaf.on.len() > 1 {
                variants.extend(without_each(self, |tree| &mut tree.leaves[i].on));
            }
            if leaf.relation != leaf.table {
                let mut variant = self.clone();
                variant.leaves[i].relation = leaf.table.clone();
                variants.push(variant);
            }
        }
        variants
    }
}

fn hides(join: &str) -> bool {
    matches!(join, "SEMI" | "ANTI")
}

pub fn equality(random: &mut Random, parent: &Input, child: &Input) -> KeyEquality {
    let [from, to] = match child.features(random, Feature::Num) && random.percent(50) {
        true => [random.pick(&["id", "num"]), "num"],
        false if random.percent(20) => random.pick(SHARED_KEYS),
        false => random.pick(KEYS),
    };
    key_equality(random, [(parent, from), (child, to)])
}

/// The ON conditions that attach `child` to one of `parents`, and about the share of pairs that pass them.
fn conditions(random: &mut Random, parents: &[Input], child: &Input) -> (Vec<String>, f64) {
    if random.percent(2) {
        return (vec!["true".into()], 1.0);
    }
    let parent = random.pick(parents);
    if random.percent(4) {
        return (inequalities(random, &parent, child), 0.5);
    }
    let first = equality(random, &parent, child);
    if random.percent(7) {
        let [from, to] = random.pick(SHARED_KEYS);
        let second = match random.below(3) {
            0 => key_equality(random, [(&parent, from), (child, to)]),
            _ => equality(random, &parent, child),
        };
        let more = if random.percent(20) { format!(" AND {}", child.predicate(random)) } else { String::new() };
        return (vec![format!("({} OR {}{more})", first.sql, second.sql)], first.share + second.share);
    }
    let mut on = vec![first.sql];
    match random.below(100) {
        0..=11 => on.push(equality(random, &parent, child).sql),
        // A second parent: a cycle, or a third member of one key class.
        12..=16 => {
            let other = random.pick(parents);
            on.push(equality(random, &other, child).sql);
        }
        17..=23 => on.push(parent.predicate(random)),
        24..=30 => on.push(child.predicate(random)),
        31..=33 => on.push(format!("{}.id {} {}.id", parent.alias, random.pick(&["<", "<>"]), child.alias)),
        34..=53 => on.extend(inequalities(random, &parent, child)),
        _ => {}
    }
    (on, first.share)
}
