//! The naive way: build every joined row, then aggregate.

use std::collections::{BTreeMap, HashMap};

use merganser_kernels::aggjoin::query::{Aggregate, Condition, Function, InputRef, JoinKind, Regression, Spread};
use merganser_kernels::ordered::{Gap, Inequality};

use crate::case::{Case, Row};

/// From the groups' codes to the aggregates.
pub type Answer = BTreeMap<Vec<Option<i64>>, Vec<Option<f64>>>;

/// As [`Answer`], with every result that would be right: `arg_min` may take any of several tied rows.
pub type Allowed = BTreeMap<Vec<Option<i64>>, Vec<Vec<Option<f64>>>>;

/// A row of each leaf; `None` where a LEFT join missed, and outside the subtree.
type Joined<'a> = Vec<Option<&'a Row>>;

fn code(row: &Joined, at: InputRef) -> Option<i64> {
    row[at.leaf]?[at.input]
}

/// Whether the inequalities between `child` and its parent hold. A parent has a lower number than its children.
fn are_ordered(case: &Case, parent: &Joined, below: &Joined, child: usize) -> bool {
    let is_ours = |each: &&Inequality<InputRef>| each.values[0].leaf.max(each.values[1].leaf) == child;
    case.query.inequalities.iter().filter(is_ours).all(|Inequality { values, gap, open }| {
        match (values.map(|at| code(if at.leaf == child { below } else { parent }, at)), *gap) {
            ([Some(a), Some(b)], Gap::Steps(steps)) => a + steps <= b,
            ([Some(a), Some(b)], _) => a != b,
            (codes, _) => (0..2).any(|value| open[value] && codes[value].is_none()),
        }
    })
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
            let partners = by_key
                .get(&key)
                .into_iter()
                .flatten()
                .filter(|other| allowed && are_ordered(case, &row, other, join.child));
            match (join.kind, Some(Vec::from_iter(partners)).filter(|partners| !partners.is_empty())) {
                (JoinKind::Inner | JoinKind::Left, Some(partners)) => {
                    rows.extend(partners.iter().map(|other| row.iter().zip(*other).map(|(a, b)| a.or(*b)).collect()));
                }
                (JoinKind::Left | JoinKind::Anti, None) | (JoinKind::Semi, Some(_)) => rows.push(row),
                _ => {}
            }
        }
    }
    rows
}

fn aggregate(aggregate: &Aggregate, rows: &[Joined]) -> Vec<Option<f64>> {
    let branch = &aggregate.branches[0];
    let accepted = |row: &&Joined| {
        branch.conditions.iter().all(|condition| match *condition {
            Condition::NotNull(at) => code(row, at).is_some(),
            Condition::True(at) => code(row, at) == Some(1),
        })
    };
    let (rows, factors): (Vec<_>, _) = (rows.iter().filter(accepted).collect(), &branch.products[0].factors);
    let payloads_of = |best: Option<i64>| {
        let winners = rows.iter().filter(|row| code(row, factors[0]) == best);
        best.map_or(vec![None], |_| winners.map(|row| code(row, factors[1]).map(|code| code as f64)).collect())
    };
    let orders = || rows.iter().filter_map(|row| code(row, factors[0]));
    let product = |row, factors: &[InputRef]| factors.iter().map(|&at| code(row, at).unwrap()).product::<i64>();
    let values = || rows.iter().map(|row| branch.products.iter().map(|each| product(row, &each.factors)).sum::<i64>());
    let integer = match aggregate.function {
        Function::ArgMin => return payloads_of(orders().min()),
        Function::ArgMax => return payloads_of(orders().max()),
        Function::Spread(measure) => {
            return vec![spread(measure, &values().map(|value| value as f64).collect::<Vec<_>>())];
        }
        Function::Regression(measure) => {
            let [y, x] = [0, 1].map(|place| rows.iter().map(|row| code(row, factors[place]).unwrap() as f64).collect());
            return vec![regression(measure, [y, x])];
        }
        Function::Bitmap => panic!("only the planner asks for bitmaps"),
        Function::Count => Some(rows.len() as i64),
        Function::IntegerSum | Function::FloatSum => values().reduce(|a, b| a + b),
        Function::Min => values().min(),
        Function::Max => values().max(),
        Function::BitAnd => values().reduce(|a, b| a & b),
        Function::BitOr => values().reduce(|a, b| a | b),
        Function::BitXor => values().reduce(|a, b| a ^ b),
    };
    vec![integer.map(|integer| integer as f64)]
}

fn spread(measure: Spread, values: &[f64]) -> Option<f64> {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    let variance = |divisor: f64| (divisor > 0.0).then(|| squares / divisor);
    match measure {
        Spread::Mean => (count > 0.0).then_some(mean),
        Spread::Squares => (count > 0.0).then_some(squares),
        Spread::VarPop => variance(count),
        Spread::VarSamp => variance(count - 1.0),
        Spread::StddevPop => variance(count).map(f64::sqrt),
        Spread::StddevSamp => variance(count - 1.0).map(f64::sqrt),
        Spread::StandardError => variance(count).map(|variance| (variance / count).sqrt()),
    }
}

/// The sums are of small integers, and so exact.
fn regression(measure: Regression, [y, x]: [Vec<f64>; 2]) -> Option<f64> {
    let (count, sum) = (y.len() as f64, |values: &[f64]| values.iter().sum::<f64>());
    let centred =
        |a: &[f64], b: &[f64]| (count * a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>() - sum(a) * sum(b)) / count;
    let (sxy, sxx, syy) = (centred(&x, &y), centred(&x, &x), centred(&y, &y));
    match measure {
        Regression::Count => Some(count),
        _ if y.is_empty() => None,
        Regression::Sxy => Some(sxy),
        Regression::CovarPop => Some(sxy / count),
        Regression::CovarSamp => (count > 1.0).then(|| sxy / (count - 1.0)),
        Regression::Corr => Some(sxy / (sxx * syy).sqrt()),
        Regression::R2 => (sxx != 0.0).then(|| if syy == 0.0 { 1.0 } else { sxy * sxy / (sxx * syy) }),
        Regression::Slope => Some(sxy / sxx),
        Regression::Intercept => (sxx != 0.0).then(|| (sum(&y) - sxy / sxx * sum(&x)) / count),
    }
}

pub fn answer(case: &Case) -> Allowed {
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
