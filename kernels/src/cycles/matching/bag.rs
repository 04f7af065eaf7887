//! From some relations of a region to the [`Shape`] of their join, and the expressions that the host computes for it.

use super::Scanned;
use super::hypergraph::{Relations, distinct_within, members};
use super::region::{Region, Variable};
use super::sharing::Plain;
use crate::cycles::plan::Plan;
use crate::cycles::shape::{self, Output, Shape, Test};
use crate::expression::{Class, Comparison, Op, Scalar};
use crate::keys::KeyColumn;
use crate::logical::Kind;

/// Where nothing is known of a key, each value is taken to have so many rows.
const ROWS_PER_UNKNOWN_VALUE: f64 = 8.0;

/// One CYCLE_JOIN.
pub struct Bag {
    pub plan: Plan,
    /// For each input of the shape.
    pub inputs: Vec<BagInput>,
    /// The relations' columns that it gives, one for each output of the shape.
    pub outputs: Vec<Scalar>,
    /// The shape's tests, as conditions.
    pub tests: Vec<Scalar>,
    /// For plans and traces.
    pub summary: String,
}

pub struct BagInput {
    /// The relation that is scanned for it: by its number in the region, and in a rewrite by its place in the bag's chain.
    pub relation: usize,
    /// The columns of all keys.
    pub keys: Vec<Scalar>,
    pub payload: Vec<Scalar>,
    /// `Some` if other relations read it too: the filters that it keeps above its scan, and whether it drops those in it.
    pub shared: Option<(Vec<Scalar>, bool)>,
}

pub struct Builder<'a> {
    region: &'a Region<'a>,
    pub relations: Relations,
    /// Each variable of the shape is those of the region that have the same relations here.
    variables: Vec<Vec<&'a Variable>>,
    tests: Vec<Test>,
}

/// A variable, and the columns that a relation has for it.
type Key = (usize, Vec<Scalar>);

/// What one relation reads.
struct Reading {
    relation: usize,
    keys: Vec<Key>,
    payload: Vec<Scalar>,
}

/// Whether equal values of this class are identical, so that any of them can stand for the others.
fn is_plain(class: Class) -> bool {
    is_ordered(class) || matches!(class, Class::Boolean | Class::Plain)
}

/// Whether values of this class compare as their numbers or their bytes do.
fn is_ordered(class: Class) -> bool {
    use Class::{Date, Decimal, Integer, String, Timestamp, ZonedTimestamp};
    matches!(class, Integer | Decimal { .. } | Date | Timestamp | ZonedTimestamp | String)
}

impl<'a> Builder<'a> {
    pub fn new(region: &'a Region<'a>, relations: Relations) -> Self {
        let parts = |set| region.variables.iter().filter(|variable| variable.relations() & relations == set).collect();
        let variables = distinct_within(&region.variable_sets(), relations).into_iter().map(parts).collect();
        Self { region, relations, variables, tests: Vec::new() }
    }

    /// The variable of the shape that has this key, and as which of its columns.
    fn find(&self, key: &Scalar) -> Option<(usize, usize)> {
        let has_it = |part: &&Variable| part.keys.iter().any(|(_, own)| own == key);
        self.variables.iter().enumerate().find_map(|(variable, parts)| Some((variable, parts.iter().position(has_it)?)))
    }

    /// Takes over a condition if it is an inequality between two of the variables.
    pub fn take_test(&mut self, condition: &Scalar) -> bool {
        use Comparison::{Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
        let Op::Compare(comparison @ (Less | LessOrEqual | Greater | GreaterOrEqual | NotEqual)) = condition.op else {
            return false;
        };
        let side = |key: &Scalar| {
            let (variable, _) = self.find(key).filter(|_| is_ordered(key.ty.class))?;
            matches!(self.variables[variable][..], [only] if !only.null_safe).then_some(variable)
        };
        let sides =
            side(&condition.arguments[0]).zip(side(&condition.arguments[1])).filter(|(left, right)| left != right);
        sides.map(|sides| self.tests.push(Test { sides: sides.into(), comparison })).is_some()
    }

    fn key(&self, variable: usize) -> &Scalar {
        self.variables[variable][0].key_in(self.relations).expect("the bag has the variable")
    }

    fn key_columns(&self, variable: usize) -> Vec<KeyColumn> {
        let column = |part: &&Variable| KeyColumn { kind: part.keys[0].1.ty.kind, nullable: part.null_safe };
        self.variables[variable].iter().map(column).collect()
    }

    /// The variable and the column of it that can stand for a relation's column.
    fn shown_by(&self, column: &Scalar) -> Option<(usize, usize)> {
        self.find(column).filter(|_| is_plain(column.ty.class))
    }

    fn reading(&self, relation: usize, outputs: &[Scalar]) -> Reading {
        let key = |(variable, parts): (usize, &Vec<&Variable>)| {
            Some((variable, parts.iter().map(|part| part.key_in(1 << relation).cloned()).collect::<Option<_>>()?))
        };
        let mut keys: Vec<Key> = self.variables.iter().enumerate().filter_map(key).collect();
        // The planner takes the first key for the one that the rows may be sorted by.
        keys.sort_by_key(|(_, columns)| self.stored_place(relation, &columns[0]));
        let is_payload =
            |column: &&Scalar| self.region.relations_of(column) == 1 << relation && self.shown_by(column).is_none();
        Reading { relation, keys, payload: outputs.iter().filter(is_payload).cloned().collect() }
    }

    fn stored_place(&self, relation: usize, key: &Scalar) -> Option<u64> {
        let index = key.columns().first()?.index;
        match &self.region.plan[self.region.relations[relation].operator].kind {
            Kind::Scan(scan) => scan.columns[index].stored,
            _ => Some(index as u64),
        }
    }

    fn values(&self, variable: usize) -> f64 {
        let in_relation = |relation: usize| {
            let keys = self.variables[variable].iter().filter_map(|part| part.key_in(1 << relation));
            let distinct: Option<f64> = keys.map(|key| self.region.statistics.facts(key).distinct).product();
            let rows = self.region.relations[relation].rows;
            distinct.map_or(rows / ROWS_PER_UNKNOWN_VALUE, |distinct| distinct.min(rows))
        };
        members(self.variables[variable][0].relations() & self.relations).map(in_relation).fold(1.0, f64::max)
    }

    /// `outputs` are the columns of its relations that are read above it.
    pub fn finish(self, outputs: Vec<Scalar>, scans: &[Scanned]) -> Bag {
        let mut readings: Vec<Reading> =
            members(self.relations).map(|relation| self.reading(relation, &outputs)).collect();
        readings.sort_by_key(|reading| std::cmp::Reverse(reading.payload.len()));
        let plain: Vec<_> = readings.iter().map(|reading| Plain::new(self.region, reading.relation, scans)).collect();
        let values = (0..self.variables.len()).map(|variable| self.values(variable)).collect();
        let mut shape = Shape { values, tests: self.tests.clone(), ..Shape::default() };
        // Each input, with the reading that it is made of.
        let (mut inputs, mut payloads) = (Vec::<(usize, BagInput)>::new(), Vec::new());
        for (number, reading) in readings.iter().enumerate() {
            let share = |(input, (first, _)): (usize, &(usize, BagInput))| {
                let (own, theirs) = (plain[*first].as_ref()?, plain[number].as_ref()?);
                let payload: Option<Vec<_>> = reading.payload.iter().map(|column| own.read(theirs, column)).collect();
                Some((input, payload?))
                    .filter(|_| own.serves(theirs) && self.have_same_keys((&readings[*first], own), (reading, theirs)))
            };
            let (input, payload) = match inputs.iter().enumerate().find_map(share) {
                Some((input, payload)) => {
                    let own = plain[inputs[input].0].as_ref().expect("it is shared");
                    inputs[input].1.shared = Some((own.kept_filters.clone(), own.scan_filters[1]));
                    (input, payload)
                }
                None => {
                    let keys = reading.keys.iter().flat_map(|(_, columns)| columns.clone()).collect();
                    inputs.push((
                        number,
                        BagInput { relation: reading.relation, keys, payload: Vec::new(), shared: None },
                    ));
                    let by_place = |column: &Scalar| plain[number].as_ref().and_then(|own| own.read(own, column));
                    (
                        inputs.len() - 1,
                        reading.payload.iter().map(|column| by_place(column).unwrap_or(column.clone())).collect(),
                    )
                }
            };
            for (column, read) in reading.payload.iter().zip(payload) {
                let all = &mut inputs[input].1.payload;
                all.extend((!all.contains(&read)).then(|| read.clone()));
                let place = all.iter().position(|own| *own == read).expect("it was added");
                payloads.push((column, Output::Payload { relation: number, column: place }));
            }
            shape.relations.push(shape::Relation { input, variables: reading.keys.iter().map(|key| key.0).collect() });
        }
        shape.inputs.extend(inputs.iter().map(|(first, input)| shape::Input {
            keys: readings[*first].keys.iter().map(|key| self.key_columns(key.0)).collect(),
            payload: input.payload.iter().map(|column| column.ty.kind).collect(),
            rows: self.region.relations[input.relation].rows,
        }));
        shape.outputs.extend(outputs.iter().map(|output| match self.shown_by(output) {
            Some((variable, column)) => Output::Key { variable, column },
            None => payloads.iter().find(|(column, _)| *column == output).expect("a relation reads it").1,
        }));
        let plan = Plan::new(shape);
        let tests =
            self.tests.iter().map(|test| self.key(test.sides[0]).compare(test.comparison, self.key(test.sides[1])));
        Bag {
            summary: self.summary(&plan),
            plan,
            inputs: inputs.into_iter().map(|(_, input)| input).collect(),
            outputs,
            tests: tests.collect(),
        }
    }

    fn have_same_keys(&self, (own, plain): (&Reading, &Plain), (theirs, other): (&Reading, &Plain)) -> bool {
        let is_same = |((variable, columns), (their_variable, their_columns)): (&Key, &Key)| {
            self.key_columns(*variable) == self.key_columns(*their_variable)
                && columns.iter().zip(their_columns).all(|(own, theirs)| plain.is_same(own, other, theirs))
        };
        own.keys.len() == theirs.keys.len() && own.keys.iter().zip(&theirs.keys).all(is_same)
    }

    fn summary(&self, plan: &Plan) -> String {
        let bound = plan.order.iter().filter(|&&variable| plan.binds(variable)).count();
        let (relations, inputs) = (plan.shape.relations.len(), plan.shape.inputs.len());
        format!(
            "{relations} relations from {inputs} inputs, {bound} variables bound and {} counted",
            plan.order.len() - bound
        )
    }
}
