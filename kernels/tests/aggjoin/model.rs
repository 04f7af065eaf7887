//! The naive way: build every joined row, then aggregate.

use std::collections::{BTreeMap, HashMap};

use merganser_kernels::aggjoin::query::{Aggregate, Condition, Function, InputRef, JoinKind};

use crate::case::{Case, Row};

/// From the groups' codes to the aggregates.
pub type Answer = BTreeMap<Vec<Option<i64>>, Vec<Option<f64>>>;

/// By leaf; `None` where a LEFT join missed, and outside the subtree.
type Joined<'a> = Vec<Option<&'a Row>>;

fn code(row: &Joined, at: InputRef) -> Option<i64> {
    row[at.leaf]?[at.input]
}

fn join_below(case: &Case, leaf: usize) -> Vec<Joined<'_>> {
    let passes = |row: &&Row| case.query.leaves[leaf].filter.is_none_or(|input| row[input] == Some(1));
    let alone = |row| (0..case.rows.len()).map(|other| (other == leaf).then_some(row)).collect();
    let mut rows: Vec<Joined> = case.rows[leaf].iter().filter(passes).map(alone).collect();
    for join in case.joins.iter().filter(|join| join.parent == leaf) {
        let mut by_key: HashMap<Vec<_>, Vec<Joined>> = HashMap::new();
        for row in join_below(case, join.child) {
            if join.keys.iter().all(|key| key.null_safe || code(&row, key.right).is_some()) {
                by_key.entry(join.keys.iter().map(|key| code(&row, key.right)).collect()).or_default().push(row);
            }
        }
        for row in std::mem::take(&mut rows) {
            let key: Vec<_> = join.keys.iter().map(|key| code(&row, key.left)).collect();
            let allowed = join.guard.is_none_or(|input| code(&row, InputRef { leaf, input }) == Some(1));
            match (join.kind, by_key.get(&key).filter(|_| allowed)) {
                (JoinKind::Inner | JoinKind::Left, Some(partners)) => {
                    rows.extend(partners.iter().map(|other| row.iter().zip(other).map(|(a, b)| a.or(*b)).collect()));
                }
                (JoinKind::Left | JoinKind::Anti, None) | (JoinKind::Semi, Some(_)) => rows.push(row),
                _ => {}
            }
        }
    }
    rows
}

fn aggregate(aggregate: &Aggregate, rows: &[Joined]) -> Option<f64> {
    let branch = &aggregate.branches[0];
    let accepted = |row: &&Joined| {
        branch.conditions.iter().all(|condition| match *condition {
            Condition::NotNull(at) => code(row, at).is_some(),
            Condition::True(at) => code(row, at) == Some(1),
        })
    };
    let product = |row| branch.products[0].factors.iter().map(|&at| code(row, at).unwrap()).product();
    let values: Vec<i64> = rows.iter().filter(accepted).map(product).collect();
    let (count, sum) = (values.len() as f64, values.iter().sum::<i64>() as f64);
    Some(match aggregate.function {
        Function::Count => count,
        _ if values.is_empty() => return None,
        Function::IntegerSum | Function::FloatSum => sum,
        Function::Min => *values.iter().min()? as f64,
        Function::Max => *values.iter().max()? as f64,
        Function::BitXor => values.iter().fold(0, |bits, value| bits ^ value) as f64,
        Function::Spread(_) => values.iter().map(|&value| (value as f64 - sum / count).powi(2)).sum::<f64>() / count,
        other => panic!("the model lacks {other:?}"),
    })
}

pub fn answer(case: &Case) -> Answer {
    let mut groups = BTreeMap::new();
    if case.query.groups.is_empty() {
        groups.insert(Vec::new(), Vec::new());
    }
    for row in join_below(case, 0) {
        groups.entry(case.query.groups.iter().map(|&at| code(&row, at)).collect()).or_insert_with(Vec::new).push(row);
    }
    let aggregates = |rows: &[Joined]| case.query.aggregates.iter().map(|each| aggregate(each, rows)).collect();
    groups.into_iter().map(|(group, rows)| (group, aggregates(&rows))).collect()
}
