//! One cyclic join, as the kernels see it.

use crate::column::Kind;
use crate::expression::Comparison;
use crate::keys::KeyColumn;

#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub inputs: Vec<Input>,
    pub relations: Vec<Relation>,
    /// For each variable, an estimate of its distinct values. The relations connect all variables.
    pub values: Vec<f64>,
    /// Between variables of one column and one type, which are not nullable.
    pub tests: Vec<Test>,
    pub outputs: Vec<Output>,
}

/// Rows that the host delivers: the columns of each key, and then the payload.
#[derive(Clone, Debug)]
pub struct Input {
    /// At least two. A row with NULL in a column that is not nullable joins nothing.
    pub keys: Vec<Vec<KeyColumn>>,
    pub payload: Vec<Kind>,
    /// An estimate.
    pub rows: f64,
}

/// One use of an input. A self-join has several of the same.
#[derive(Clone, Debug)]
pub struct Relation {
    pub input: usize,
    /// The variable of each key of the input. No two are the same.
    pub variables: Vec<usize>,
}

/// An inequality between two variables, or between two keys of a relation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Test {
    pub sides: [usize; 2],
    pub comparison: Comparison,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Output {
    Key { variable: usize, column: usize },
    Payload { relation: usize, column: usize },
}

impl Test {
    /// Whether it holds for values of these ranks.
    #[inline]
    pub fn holds(self, [left, right]: [u32; 2]) -> bool {
        match self.comparison {
            Comparison::Less => left < right,
            Comparison::LessOrEqual => left <= right,
            Comparison::Greater => left > right,
            Comparison::GreaterOrEqual => left >= right,
            Comparison::Equal | Comparison::NotDistinct => left == right,
            Comparison::NotEqual | Comparison::Distinct => left != right,
        }
    }

    /// Whether it asks which value is less, and not only whether they differ.
    pub fn needs_order(self) -> bool {
        self.holds([0, 1]) != self.holds([1, 0])
    }
}

impl Input {
    pub fn key_kinds(&self) -> Vec<Kind> {
        self.keys.iter().flatten().map(|column| column.kind).collect()
    }

    /// Which of the input's columns make up a key.
    pub fn columns_of(&self, key: usize) -> std::ops::Range<usize> {
        let first = self.keys[..key].iter().map(Vec::len).sum();
        first..first + self.keys[key].len()
    }
}

impl Relation {
    /// Which of its keys is this variable.
    pub fn key_of(&self, variable: usize) -> Option<usize> {
        self.variables.iter().position(|&own| own == variable)
    }
}

impl Shape {
    /// Whether the relation's rows come out one by one, because some of its payload does.
    pub fn gives_rows_of(&self, relation: usize) -> bool {
        self.outputs.iter().any(|output| matches!(*output, Output::Payload { relation: own, .. } if own == relation))
    }

    /// Whether the result's rows differ by this variable. The others are only counted.
    pub fn shows(&self, variable: usize) -> bool {
        self.outputs.iter().any(|output| match *output {
            Output::Key { variable: own, .. } => own == variable,
            Output::Payload { relation, .. } => self.relations[relation].key_of(variable).is_some(),
        })
    }

    /// Each relation that has the variable, and as which key.
    pub fn uses(&self, variable: usize) -> impl Iterator<Item = (usize, usize)> {
        self.relations
            .iter()
            .enumerate()
            .filter_map(move |(number, relation)| Some((number, relation.key_of(variable)?)))
    }
}
