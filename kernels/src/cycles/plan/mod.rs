//! From a [`Shape`] to the indexes that it needs and the steps that search them.
//!
//! A *set* holds the values that a variable can still have, each with a weight. For triangles `x(a, b), y(b, c), z(a, c)`:
//!
//! ```text
//! Start  a                      for each a:
//! Open   set 0 = x[a]             the values of b
//! Open   set 1 = z[a]             the values of c
//! Pairs  set 0, y, set 1          for each b in set 0: count y[b] within set 1
//! Finish
//! ```

mod compile;
mod domains;
mod orders;

pub use domains::Domain;

use super::shape::{Shape, Test};

pub struct Plan {
    pub shape: Shape,
    /// The variables, in the order in which they are bound or counted.
    pub order: Vec<usize>,
    pub(super) program: Program,
    pub(super) domains: Vec<Domain>,
    /// By variable.
    pub(super) domain_of: Vec<usize>,
}

#[derive(Clone, Default)]
pub(super) struct Program {
    pub tries: Vec<Trie>,
    pub steps: Vec<Step>,
    /// The variable of each set, or `None` for a set of a relation's rows.
    pub sets: Vec<Option<usize>>,
    /// Each relation whose rows come out, with the set that has them.
    pub rows: Vec<(usize, usize)>,
    /// The last loop by which rows of the result differ. What lies within it adds up to a weight.
    pub last_shown: Option<usize>,
    /// Estimates: the nanoseconds of one core, and the rows that come out.
    pub cost: f64,
    pub rows_out: f64,
}

/// A relation with its keys in some order. Level 0 lists the second key for each value of the first, and so on.
#[derive(Clone, PartialEq)]
pub(super) struct Trie {
    pub relation: usize,
    pub form: TrieForm,
}

/// Tries of one form over the same rows are one index.
#[derive(Clone, PartialEq)]
pub(super) struct TrieForm {
    pub keys: Vec<usize>,
    /// One more level lists the rows. Without it, the last level has their number as a weight.
    pub lists_rows: bool,
    /// Only rows whose keys pass these are in it.
    pub tests: Vec<Test>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Level {
    pub trie: usize,
    pub depth: usize,
}

/// A step that leaves an empty set, or counts nothing, ends the turn of the loop that it is in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    /// The outermost loop, over all values of the variable.
    Start {
        variable: usize,
    },
    /// A loop over a set. It goes on to the last step.
    Bind {
        variable: usize,
        set: usize,
    },
    /// Takes the list of a bound variable's value. Below level 0, that value is one of the set `parent`.
    Open {
        into: usize,
        level: Level,
        variable: usize,
        parent: Option<usize>,
    },
    /// An intersection. The `outer` set changes less often, and is the one to mark.
    Narrow {
        into: usize,
        outer: usize,
        inner: usize,
    },
    /// Keeps the values that pass a test against a bound variable.
    Filter {
        into: usize,
        from: usize,
        test: Test,
    },
    /// Adds up the lists of all values of a set. That counts their variable out, unless the weights are not wanted.
    Fold {
        into: usize,
        from: usize,
        level: Level,
        weighs: bool,
    },
    /// Multiplies the weight by that of a set, or of its intersection with another.
    Count {
        outer: usize,
        inner: Option<usize>,
    },
    /// Multiplies the weight by that of a relation's pairs that lead from one set to another.
    Pairs {
        from: usize,
        level: Level,
        to: usize,
    },
    Finish,
}

impl Plan {
    /// Takes the cheapest of the orders that are worth trying.
    pub fn new(shape: Shape) -> Self {
        let orders = orders::worth_trying(&shape);
        let choices = orders.iter().flat_map(|order| [(order, false), (order, true)]);
        let (order, program) = choices
            .map(|(order, looks_ahead)| (order.clone(), compile::compile(&shape, order, looks_ahead)))
            .min_by(|a, b| a.1.cost.total_cmp(&b.1.cost))
            .expect("there is a variable");
        Self::of_program(shape, order, program)
    }

    /// The plan for one order, in which each variable but the first shares a relation with an earlier one.
    pub fn in_order(shape: Shape, order: Vec<usize>, looks_ahead: bool) -> Self {
        let program = compile::compile(&shape, &order, looks_ahead);
        Self::of_program(shape, order, program)
    }

    fn of_program(shape: Shape, order: Vec<usize>, program: Program) -> Self {
        let (domains, domain_of) = domains::find(&shape);
        Self { shape, order, program, domains, domain_of }
    }

    /// The estimated nanoseconds of one core to index the inputs and search them.
    pub fn cost(&self) -> f64 {
        self.program.cost
    }

    /// The estimated rows that it gives if it may weigh them.
    pub fn rows(&self) -> f64 {
        self.program.rows_out
    }

    /// Whether the variable's values are gone through one by one, and not counted in bulk.
    pub fn binds(&self, variable: usize) -> bool {
        let binds = |step: &Step| match *step {
            Step::Start { variable: own } | Step::Bind { variable: own, .. } => own == variable,
            _ => false,
        };
        self.program.steps.iter().any(binds)
    }
}
