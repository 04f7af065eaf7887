//! CYCLE_JOIN's plans and kernels against nested loops, on seeded random joins.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;

use super::plan::{Plan, Step};
use super::run::{Execution, Reader};
use super::shape::{Input, Output, Relation, Shape, Test};
use crate::asof::model::validity;
use crate::column::{Column, Kind};
use crate::error::Result;
use crate::expression::Comparison;
use crate::host::{Budget, Host, PlainPool, SharedPool, scheduler};
use crate::keys::KeyColumn;
use crate::rows::ColumnSink;
use crate::text::Text;

/// The value of each key, and then the payload, which is the row's number.
type Row = Vec<Option<i64>>;
/// How often each row is in the result.
type Answer = BTreeMap<Row, u64>;

/// How the model's small numbers reach the kernels. Each keeps their order.
#[derive(Clone, Copy, PartialEq)]
enum Coding {
    Dense,
    Sparse,
    Text,
}

const SPARSE_STEP: i64 = 1 << 40;
const JOINS: [&str; 12] = [
    "ab bc ca",
    "ab bc ac",
    "ab bc ca ba",
    "ab bd ac cd",
    "ab bc cd da",
    "ab bc cd da ac",
    "ab ac ad bc bd cd",
    "ab bc cd de ea",
    "ab bc cd de ef fa",
    "abc cd da",
    "abc abd acd bcd",
    "ab bc ca ad de ea",
];

struct Case {
    shape: Shape,
    rows: Vec<Vec<Row>>,
    coding: Coding,
}

#[derive(Clone, Copy)]
struct Machine {
    threads: usize,
    forces_spilling: bool,
    memory: usize,
}

impl Host for Machine {
    fn threads(&self) -> usize {
        self.threads
    }

    fn grant(&self, wanted: usize) -> usize {
        wanted.min(self.memory)
    }

    fn forces_spilling(&self) -> bool {
        self.forces_spilling
    }

    fn can_spill(&self) -> bool {
        true
    }

    fn operator_limit(&self) -> usize {
        usize::MAX
    }
}

impl Case {
    /// Each input has up to `most_rows`, with keys below `values`, of which the low ones are `skew` times as common.
    fn random(rng: &mut Rng, join: &str, most_rows: usize, values: i64, skew: i32) -> Self {
        let coding = [Coding::Dense, Coding::Dense, Coding::Sparse, Coding::Text][rng.usize(..4)];
        let column =
            KeyColumn { kind: if coding == Coding::Text { Kind::Text } else { Kind::I64 }, nullable: rng.u8(..8) == 0 };
        let (mut shape, mut rows, repeats) = (Shape::default(), Vec::new(), rng.bool());
        for letters in join.split(' ') {
            let variables: Vec<usize> = letters.bytes().map(|letter| usize::from(letter - b'a')).collect();
            let same = shape.inputs.iter().position(|input| input.keys.len() == variables.len()).filter(|_| rng.bool());
            if same.is_none() {
                let count = rng.usize(most_rows / 3..=most_rows);
                let mut key = |_| (rng.u8(..40) > 0).then(|| (rng.f64().powi(skew) * values as f64) as i64 - 2);
                let mut keys: Vec<Row> = (0..count).map(|_| variables.iter().map(&mut key).collect()).collect();
                if !repeats {
                    keys.sort();
                    keys.dedup();
                }
                keys.iter_mut().zip(0..).for_each(|(row, number)| row.push(Some(number)));
                shape.inputs.push(Input {
                    keys: vec![vec![column]; variables.len()],
                    payload: vec![Kind::I64],
                    rows: count as f64,
                });
                rows.push(keys);
            }
            shape.values.resize(shape.values.len().max(variables.iter().max().unwrap() + 1), values as f64);
            shape.relations.push(Relation { input: same.unwrap_or(shape.inputs.len() - 1), variables });
        }
        let variables = shape.values.len();
        for _ in 0..if column.nullable { 0 } else { rng.usize(..5).saturating_sub(2) } {
            let left = rng.usize(..variables);
            let comparison = [Comparison::Less, Comparison::GreaterOrEqual, Comparison::NotEqual][rng.usize(..3)];
            shape.tests.push(Test { sides: [left, (left + rng.usize(1..variables)) % variables], comparison });
        }
        for _ in 0..rng.usize(..4) {
            shape.outputs.push(match rng.u8(..3) {
                0 => Output::Payload { relation: rng.usize(..shape.relations.len()), column: 0 },
                _ => Output::Key { variable: rng.usize(..variables), column: 0 },
            });
        }
        Self { shape, rows, coding }
    }

    fn model(&self) -> Answer {
        let mut answer = Answer::new();
        self.extend(&mut Vec::new(), &mut answer);
        answer
    }

    fn value(&self, chosen: &[&Row], variable: usize) -> Option<Option<i64>> {
        self.shape.uses(variable).find_map(|(relation, key)| Some(chosen.get(relation)?[key]))
    }

    /// Tries each row of the next relation beside those `chosen` so far.
    fn extend<'a>(&'a self, chosen: &mut Vec<&'a Row>, answer: &mut Answer) {
        let Some(relation) = self.shape.relations.get(chosen.len()) else {
            let value = |variable| self.value(chosen, variable).unwrap();
            let output = |output: &Output| match *output {
                Output::Key { variable, .. } => value(variable),
                Output::Payload { relation, .. } => *chosen[relation].last().unwrap(),
            };
            if self.shape.tests.iter().all(|test| test.holds(test.sides.map(|side| (value(side).unwrap() + 2) as u32)))
            {
                *answer.entry(self.shape.outputs.iter().map(output).collect()).or_default() += 1;
            }
            return;
        };
        let bound: Vec<_> = relation.variables.iter().map(|&variable| self.value(chosen, variable)).collect();
        let nullable = self.shape.inputs[0].keys[0][0].nullable;
        for row in &self.rows[relation.input] {
            if bound
                .iter()
                .zip(row)
                .all(|(bound, value)| bound.is_none_or(|bound| bound == *value) && (nullable || value.is_some()))
            {
                chosen.push(row);
                self.extend(chosen, answer);
                chosen.pop();
            }
        }
    }

    fn random_plan(&self, rng: &mut Rng) -> Plan {
        let mut order = vec![rng.usize(..self.shape.values.len())];
        while order.len() < self.shape.values.len() {
            let variables = &self.shape.relations[rng.usize(..self.shape.relations.len())].variables;
            let next = variables[rng.usize(..variables.len())];
            order.extend(
                (!order.contains(&next) && variables.iter().any(|other| order.contains(other))).then_some(next),
            );
        }
        if rng.u8(..8) == 0 {
            Plan::new(self.shape.clone())
        } else {
            Plan::in_order(self.shape.clone(), order, rng.bool())
        }
    }

    fn push(&self, execution: &Execution, input: usize, rows: &[Row]) -> Result<()> {
        let (keys, mut sink) = (self.shape.inputs[input].keys.len(), execution.sink(input));
        let values = |at: usize| rows.iter().map(move |row| row[at].unwrap_or(77));
        let step = |at| if at < keys && self.coding == Coding::Sparse { SPARSE_STEP } else { 1 };
        let numbers: Vec<Vec<i64>> = (0..=keys).map(|at| values(at).map(|value| value * step(at)).collect()).collect();
        let strings: Vec<Vec<String>> =
            (0..keys).map(|at| values(at).map(|value| format!("account no. {:05}", value + 2)).collect()).collect();
        let texts: Vec<Vec<Text>> =
            strings.iter().map(|all| all.iter().map(|one| Text::new(one.as_bytes())).collect()).collect();
        let masks: Vec<Vec<u64>> = (0..=keys).map(|at| validity(rows.iter().map(|row| row[at].is_some()))).collect();
        let column = |at: usize| match self.coding {
            Coding::Text if at < keys => Column::of_texts(&texts[at], Some(&masks[at])),
            _ => Column::of_numbers(Kind::I64, &numbers[at], Some(&masks[at])),
        };
        sink.push(rows.len(), &Vec::from_iter((0..=keys).map(column)))?;
        execution.combine(sink)
    }

    /// The answer, and the report of the path taken. The readers take turns, as threads would.
    fn run(&self, plan: Plan, pool: SharedPool, machine: Machine, may_weigh: bool) -> Result<(Answer, String)> {
        let execution = Execution::new(Arc::new(plan), pool, Budget::new(Box::new(machine)));
        for (input, rows) in self.rows.iter().enumerate() {
            rows.chunks(rows.len() / 5 + 1).try_for_each(|rows| self.push(&execution, input, rows))?;
        }
        let output = execution.output(may_weigh);
        scheduler::run(output.job(), machine.threads.min(2))?;
        let (mut answer, mut readers) =
            (Answer::new(), Vec::from_iter((0..machine.threads).map(|_| Reader::default())));
        while let Some(mut reader) = readers.pop() {
            let mut batch = Written { case: self, bytes: Vec::new(), columns: Vec::new() };
            let Some(rows) = reader.next(&output, &mut batch)? else { continue };
            for row in 0..rows {
                let mut values: Row = batch.columns.iter().map(|column| column[row]).collect();
                let weight = values.pop().unwrap().unwrap() as u64;
                assert!(weight == 1 || may_weigh && weight > 1);
                *answer.entry(values).or_default() += weight;
            }
            readers.insert(0, reader);
        }
        Ok((answer, output.report()))
    }
}

/// One batch of the result, as the model's numbers.
struct Written<'a> {
    case: &'a Case,
    bytes: Vec<u8>,
    columns: Vec<Row>,
}

impl Written<'_> {
    fn coding(&self, column: usize) -> Coding {
        if let Some(Output::Key { .. }) = self.case.shape.outputs.get(column) {
            self.case.coding
        } else {
            Coding::Dense
        }
    }
}

impl ColumnSink for Written<'_> {
    fn room(&mut self, column: usize, rows: usize) -> Result<&mut [u8]> {
        self.bytes = vec![0; rows * if self.coding(column) == Coding::Text { 16 } else { 8 }];
        Ok(&mut self.bytes)
    }

    fn finish(&mut self, column: usize, rows: usize, validity: Option<&[u64]>) -> Result<()> {
        let coding = self.coding(column);
        // SAFETY: the kernels wrote these, and keep their texts until the next batch.
        let values =
            unsafe { Column::new(if coding == Coding::Text { Kind::Text } else { Kind::I64 }, &self.bytes, validity) };
        let words = values.words(0);
        let value = |row: usize| match coding {
            Coding::Dense => words[row] as i64,
            Coding::Sparse => words[row] as i64 / SPARSE_STEP,
            Coding::Text => str::from_utf8(&values.text(row).bytes()[12..]).unwrap().parse::<i64>().unwrap() - 2,
        };
        self.columns.push((0..rows).map(|row| values.is_valid(row).then(|| value(row))).collect());
        Ok(())
    }
}

/// Returns the steps that ran, and the report.
fn check(seed: u64, rng: &mut Rng, case: &Case, machine: Machine) -> (Vec<Step>, String) {
    let (plan, pool) = (case.random_plan(rng), PlainPool::with_limit(usize::MAX));
    let steps = plan.program.steps.clone();
    let (answer, report) = case.run(plan, pool.clone(), machine, rng.u8(..3) > 0).unwrap();
    assert!(answer == case.model(), "seed {seed}: {steps:#?} for {:#?}", case.shape);
    assert_eq!(pool.used(), 0, "seed {seed}: memory is left behind");
    (if answer.is_empty() { Vec::new() } else { steps }, report)
}

#[test]
fn every_order_of_every_join_agrees_with_the_model() {
    let mut steps = Vec::new();
    for seed in 0..900 {
        let rng = &mut Rng::with_seed(seed);
        let case = Case::random(rng, JOINS[seed as usize % JOINS.len()], 18, 5, 1);
        let machine = Machine { threads: rng.usize(1..4), forces_spilling: rng.u8(..6) == 0, memory: usize::MAX };
        steps.extend(check(seed, rng, &case, machine).0);
    }
    let kinds: std::collections::HashSet<_> = steps.iter().map(std::mem::discriminant).collect();
    assert_eq!(kinds.len(), 9, "each kind of step has found rows");
}

#[test]
fn hubs_are_split_and_long_lists_are_searched() {
    let mut reports = Vec::new();
    for seed in 0..24 {
        let rng = &mut Rng::with_seed(seed);
        let case = Case::random(rng, JOINS[seed as usize % 3], 700, 3000, 7);
        reports.push(check(seed, rng, &case, Machine { threads: 3, forces_spilling: false, memory: usize::MAX }).1);
    }
    assert!(reports.iter().any(|report| report.ends_with("hubs split") && !report.ends_with(" 0 hubs split")));
}

#[test]
fn cells_keep_within_the_memory_that_is_granted() {
    for seed in 0..4 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = Case::random(rng, JOINS[0], 10_000, 1500, 1);
        case.shape.outputs.truncate(1);
        let run = |memory| {
            let machine = Machine { threads: 1, forces_spilling: false, memory };
            case.run(
                Plan::new(case.shape.clone()),
                PlainPool::with_limit(memory.saturating_add(1 << 18)),
                machine,
                true,
            )
            .unwrap()
        };
        let ((whole, _), (in_cells, report)) = (run(usize::MAX), run(500_000));
        assert!(report.contains("spilled") && whole == in_cells && !whole.is_empty(), "seed {seed}: {report}");
    }
}

#[test]
fn a_ring_is_counted_without_a_loop_over_its_paths() {
    for ring in [JOINS[4], JOINS[7], JOINS[8]] {
        let mut shape = Case::random(&mut Rng::with_seed(1), ring, 9, 100_000, 1).shape;
        shape.inputs.iter_mut().for_each(|input| input.rows = 1e6);
        (shape.tests, shape.outputs) = (Vec::new(), vec![Output::Key { variable: 1, column: 0 }]);
        let plan = Plan::new(shape);
        assert_eq!(Vec::from_iter((0..plan.order.len()).filter(|&variable| plan.binds(variable))), [1], "{ring}");
    }
}
