//! Random join trees with their data. A value is a small integer *code*, which each kind of column spells its own way.

use fastrand::Rng;
use merganser_kernels::aggjoin::query::{
    Aggregate, Branch, Condition, Equality, Function, Input, InputRef, JoinKind, Leaf, OuterJoin, Product, Query,
    Regression, Spread,
};
use merganser_kernels::column::Kind;
use merganser_kernels::ordered::{Gap, Inequality};

/// A leaf's inputs: two keys, then these.
pub const GROUP: usize = 2;
pub const INTEGER: usize = 3;
const FLOAT: usize = 4;
const FLAG: usize = 5;

pub type Row = [Option<i64>; 6];

pub struct Case {
    pub query: Query,
    /// By leaf.
    pub rows: Vec<Vec<Row>>,
    /// Every join, inner ones too, as it was drawn. The planner is free to find another tree.
    pub joins: Vec<OuterJoin>,
}

fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

impl Case {
    /// Each leaf has up to `most_rows` rows, and about as many distinct keys if there are many.
    pub fn random(rng: &mut Rng, most_leaves: usize, most_rows: usize) -> Self {
        let mut case = Self { query: Query::default(), rows: Vec::new(), joins: Vec::new() };
        let key_kind = pick(rng, &[Kind::I64, Kind::I64, Kind::I128, Kind::F64, Kind::Text]);
        let (keys, spacing) = (rng.i64(most_rows as i64 / 4..most_rows as i64), pick(rng, &[1, 1, 1_000_003]));
        // Whether a LEFT join can make a leaf's columns NULL.
        let mut extended = vec![false];
        for leaf in 0..rng.usize(2..=most_leaves) {
            let mut block = 0;
            if leaf > 0 {
                let join = case.add_join(rng, leaf);
                extended.push(extended[join.parent] || join.kind == JoinKind::Left);
                block = if join.kind == JoinKind::Inner { case.query.leaves[join.parent].block } else { leaf };
            }
            let kinds = [key_kind, key_kind, pick(rng, &[Kind::I64, Kind::Text]), Kind::I64, Kind::F64, Kind::U8];
            let has_nulls = kinds.map(|_| rng.bool());
            let count = if rng.u8(..20) == 0 { 0 } else { rng.usize(most_rows / 2..most_rows) };
            let row = |_| {
                let codes = [
                    spacing * rng.i64(-2..keys),
                    rng.i64(0..3),
                    rng.i64(0..4),
                    rng.i64(-99..99),
                    rng.i64(-99..99),
                    rng.u8(..4).min(1).into(),
                ];
                std::array::from_fn(|input| Some(codes[input]).filter(|_| !has_nulls[input] || rng.u8(..8) > 0))
            };
            case.rows.push((0..count).map(row).collect());
            // Estimates may be anything, while promises must hold.
            let input = |input: usize| Input {
                kind: kinds[input],
                nullable: has_nulls[input] || extended[leaf],
                null_only_if_unmatched: !has_nulls[input] && extended[leaf],
                distinct: rng.bool().then(|| rng.f64() * most_rows as f64),
                cost: 0.0,
                dense: rng.bool(),
                magnitude: if input >= INTEGER && rng.bool() { 100.0 } else { f64::INFINITY },
                range: (kinds[input] == Kind::I64 && rng.bool()).then(|| (-2, rng.i64(0..2 * keys))),
            };
            let inputs = (0..kinds.len()).map(input).collect();
            let filter = (rng.u8(..5) == 0).then_some(FLAG);
            let rows = rng.f64() * pick(rng, &[2.0, 2.0, 200.0]) * most_rows as f64;
            case.query.leaves.push(Leaf { inputs, filter, weight: None, block, rows, unfiltered_rows: rows });
        }
        let visible = case.visible_leaves();
        let group = |rng: &mut Rng| InputRef { leaf: pick(rng, &visible), input: pick(rng, &[0, 0, 1, GROUP]) };
        case.query.groups = (0..pick(rng, &[0, 1, 1, 2, 3])).map(|_| group(rng)).collect();
        case.query.aggregates = (0..rng.usize(1..5)).map(|_| aggregate(rng, &visible)).collect();
        case
    }

    /// Gives some of the joins inequalities between their leaves' numbers, and takes the keys from some of those.
    pub fn add_inequalities(&mut self, rng: &mut Rng) {
        let shapes: [&[(usize, usize, bool)]; 6] = [
            &[(INTEGER, INTEGER, true)],
            &[(FLOAT, FLOAT, false)],
            &[(INTEGER, INTEGER, true), (INTEGER, INTEGER, false)],
            &[(INTEGER, INTEGER, true), (FLOAT, FLOAT, false)],
            &[(INTEGER, INTEGER, false), (FLOAT, FLOAT, true)],
            &[(INTEGER, INTEGER, true), (FLOAT, FLOAT, true)],
        ];
        for join in &mut self.joins {
            let shape = pick(rng, &shapes);
            if join.child > 1 && rng.bool() {
                continue;
            }
            for &(ours, theirs, is_parent_lesser) in shape {
                let mut values =
                    [InputRef { leaf: join.parent, input: ours }, InputRef { leaf: join.child, input: theirs }];
                values.rotate_left(usize::from(!is_parent_lesser));
                let open = pick(rng, &[[false; 2], [false; 2], [false; 2], [true, false], [false, true]]);
                let gap = match open.contains(&true) {
                    false if shape.len() == 1 && rng.u8(..3) == 0 => Gap::Unequal,
                    false if ours == INTEGER => Gap::Steps(rng.i64(-90..9)),
                    _ => Gap::Steps(rng.i64(0..2)),
                };
                self.query.inequalities.push(Inequality { values, gap, open });
            }
            if rng.u8(..3) == 0 {
                self.query.equalities.retain(|key| key.right.leaf != join.child);
                self.query
                    .outer_joins
                    .iter_mut()
                    .filter(|outer| outer.child == join.child)
                    .for_each(|outer| outer.keys.clear());
                join.keys.clear();
            }
        }
    }

    /// Those whose columns reach the aggregate.
    pub fn visible_leaves(&self) -> Vec<usize> {
        let mut visible = vec![0];
        for join in self.joins.iter().filter(|join| matches!(join.kind, JoinKind::Inner | JoinKind::Left)) {
            visible.extend(visible.contains(&join.parent).then_some(join.child));
        }
        visible
    }

    fn add_join(&mut self, rng: &mut Rng, child: usize) -> OuterJoin {
        use JoinKind::{Anti, Inner, Left, Semi};
        let (parent, kind) = (rng.usize(..child), pick(rng, &[Inner, Inner, Inner, Left, Left, Semi, Anti]));
        let key = |&input: &usize| Equality {
            left: InputRef { leaf: parent, input },
            right: InputRef { leaf: child, input },
            null_safe: self.rows[parent].len() < 1000 && rng.u8(..4) == 0,
        };
        let shapes: &[&[usize]] =
            if self.rows[parent].len() < 1000 { &[&[0], &[1], &[0, 1]] } else { &[&[0], &[0, 1]] };
        let keys = shapes[(child + self.rows[parent].len()) % shapes.len()].iter().map(key).collect();
        let guard = (kind != Inner && rng.u8(..4) == 0).then_some(FLAG);
        let join = OuterJoin { kind, parent, child, keys, guard };
        if kind == Inner {
            self.query.equalities.extend(&join.keys);
        } else {
            self.query.outer_joins.push(join.clone());
        }
        self.joins.push(join.clone());
        join
    }
}

fn aggregate(rng: &mut Rng, leaves: &[usize]) -> Aggregate {
    use Regression::*;
    let measure = pick(rng, &[Count, Sxy, CovarPop, CovarSamp, Corr, R2, Slope, Intercept]);
    let (function, inputs) = pick::<(Function, &[usize])>(
        rng,
        &[
            (Function::Count, &[]),
            (Function::Count, &[INTEGER]),
            (Function::IntegerSum, &[INTEGER]),
            (Function::IntegerSum, &[INTEGER, INTEGER]),
            (Function::FloatSum, &[FLOAT]),
            (Function::FloatSum, &[FLOAT, FLOAT]),
            (Function::Min, &[GROUP]),
            (Function::Max, &[FLOAT]),
            (Function::Max, &[GROUP]),
            (Function::Min, &[INTEGER]),
            (Function::ArgMin, &[INTEGER, GROUP]),
            (Function::ArgMax, &[FLOAT, INTEGER]),
            (Function::ArgMax, &[GROUP, GROUP]),
            (Function::BitAnd, &[INTEGER]),
            (Function::BitOr, &[INTEGER]),
            (Function::BitXor, &[INTEGER]),
            (Function::Spread(Spread::VarSamp), &[FLOAT]),
            (Function::Spread(Spread::StddevSamp), &[FLOAT]),
            (Function::Spread(Spread::StddevPop), &[FLOAT]),
            (Function::Spread(Spread::StandardError), &[FLOAT]),
            (Function::Spread(Spread::VarPop), &[FLOAT]),
            (Function::Spread(Spread::Mean), &[FLOAT]),
            (Function::Spread(Spread::Squares), &[FLOAT]),
            (Function::Min, &[INTEGER, INTEGER, INTEGER]),
            (Function::Max, &[FLOAT, FLOAT]),
            (Function::Regression(measure), &[FLOAT, FLOAT]),
            (Function::Regression(measure), &[FLOAT, FLOAT]),
        ],
    );
    let mut factors: Vec<_> = inputs.iter().map(|&input| InputRef { leaf: pick(rng, leaves), input }).collect();
    // The second factor of these is a payload. It is of the first one's leaf, and may be NULL.
    let has_payload = matches!(function, Function::ArgMin | Function::ArgMax);
    if has_payload {
        factors[1].leaf = factors[0].leaf;
    }
    let not_null = &factors[..factors.len() - usize::from(has_payload)];
    let filter = (rng.u8(..4) == 0).then(|| Condition::True(InputRef { leaf: pick(rng, leaves), input: FLAG }));
    let conditions = not_null.iter().copied().map(Condition::NotNull).chain(filter).collect();
    let product = |factors: &[InputRef]| Product { coefficient: 1, factors: factors.to_vec() };
    let products = match function {
        Function::Min | Function::Max => factors.chunks(1).map(product).collect(),
        _ => vec![product(&factors)],
    };
    Aggregate { function, branches: vec![Branch { conditions, products }] }
}
