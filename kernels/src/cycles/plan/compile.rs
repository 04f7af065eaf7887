//! The steps for one order of the variables, and what they are thought to cost.
//!
//! A variable that the result does not show is counted out without a loop where it can be: if no later variable
//! depends on it, or only one does, through one relation.

use super::{Level, Program, Step, Trie, TrieForm};
use crate::cycles::shape::{Shape, Test};

/// Nanoseconds, from counting triangles, rings and cliques in a graph of a million edges.
const PER_INDEXED_ROW: f64 = 10.0;
const PER_STEP: f64 = 5.0;
const PER_LIST: f64 = 6.0;
const PER_VALUE: f64 = 1.0;
const PER_ROW_OUT: f64 = 15.0;
/// Edges are often stored in order of their first column, and then need no sorting.
const PER_TURNED_ROW: f64 = 1.0;
/// Real graphs are clustered: an intersection keeps at least this share of the smaller set, whatever chance would say.
const CLUSTERING: f64 = 0.1;

/// What is known so far of the values that a variable can have.
#[derive(Clone, Copy)]
struct Candidates {
    set: usize,
    /// The estimated values in the set, when it has any.
    size: f64,
    /// No relation to a bound variable has narrowed it.
    is_folded: bool,
}

struct Compiler<'a> {
    shape: &'a Shape,
    order: &'a [usize],
    program: Program,
    /// By variable.
    candidates: Vec<Option<Candidates>>,
    is_done: Vec<bool>,
    /// By relation, the list that was opened last.
    opened: Vec<Option<usize>>,
    /// The tests that no relation has both sides of, until they are applied.
    tests: Vec<Test>,
    /// The innermost loop's step, and how often the steps within it run.
    last_loop: usize,
    turns: f64,
}

/// If it `looks_ahead`, a variable two relations from the first is narrowed from both sides before its loop.
pub fn compile(shape: &Shape, order: &[usize], looks_ahead: bool) -> Program {
    let is_within =
        |test: &Test| shape.relations.iter().any(|own| test.sides.iter().all(|&side| own.key_of(side).is_some()));
    let mut compiler = Compiler {
        shape,
        order,
        program: Program { rows_out: 1.0, ..Program::default() },
        candidates: vec![None; order.len()],
        is_done: vec![false; order.len()],
        opened: vec![None; shape.relations.len()],
        tests: shape.tests.iter().copied().filter(|test| !is_within(test)).collect(),
        last_loop: 0,
        turns: 1.0,
    };
    for (number, relation) in shape.relations.iter().enumerate() {
        compiler.add_trie(number, order.iter().filter_map(|&variable| relation.key_of(variable)).collect());
    }
    compiler.start(order[0]);
    if looks_ahead {
        compiler.look_ahead();
    }
    for &variable in &order[1..] {
        if !compiler.is_done[variable] {
            compiler.take(variable);
        }
    }
    compiler.push(Step::Finish, 0.0);
    compiler.finish()
}

impl Compiler<'_> {
    fn add_trie(&mut self, relation: usize, keys: Vec<usize>) -> usize {
        let own = &self.shape.relations[relation];
        let on_keys =
            |test: &Test| Some(Test { sides: [own.key_of(test.sides[0])?, own.key_of(test.sides[1])?], ..*test });
        let tests = self.shape.tests.iter().filter_map(on_keys).collect();
        let form = TrieForm { keys, lists_rows: self.shape.gives_rows_of(relation), tests };
        let is_same = |trie: &Trie| trie.form == form && self.shape.relations[trie.relation].input == own.input;
        if !self.program.tries.iter().any(is_same) {
            self.program.cost += self.rows(relation) * (PER_INDEXED_ROW + PER_TURNED_ROW * form.keys[0] as f64);
        }
        self.program.tries.push(Trie { relation, form });
        self.program.tries.len() - 1
    }

    fn rows(&self, relation: usize) -> f64 {
        self.shape.inputs[self.shape.relations[relation].input].rows.max(1.0)
    }

    /// The variable of a trie's key at this depth.
    fn variable_at(&self, trie: usize, depth: usize) -> Option<usize> {
        let Trie { relation, form } = &self.program.tries[trie];
        form.keys.get(depth).map(|&key| self.shape.relations[*relation].variables[key])
    }

    /// The estimated length of a level's lists. Below one, it is the share of them that are not empty.
    fn list_length(&self, level: Level) -> f64 {
        let Trie { relation, form } = &self.program.tries[level.trie];
        let values = |depth| self.variable_at(level.trie, depth).map_or(f64::INFINITY, |at| self.shape.values[at]);
        let below_first = self.rows(*relation) / values(0);
        let length = if below_first < 1.0 { below_first } else { below_first.powf(1.0 / (form.keys.len() - 1) as f64) };
        if level.depth == 0 { length.min(values(1)) } else { length.clamp(1.0, values(level.depth + 1).max(1.0)) }
    }

    fn push(&mut self, step: Step, cost: f64) {
        self.program.steps.push(step);
        self.program.cost += self.turns * (PER_STEP + cost);
    }

    fn new_set(&mut self, variable: Option<usize>) -> usize {
        self.program.sets.push(variable);
        self.program.sets.len() - 1
    }

    /// Narrows the variable's candidates to those in a set that has just been made.
    fn offer(&mut self, variable: usize, mut offered: Candidates) {
        if let Some(known) = self.candidates[variable] {
            let (into, smaller) = (self.new_set(Some(variable)), known.size.min(offered.size));
            self.push(Step::Narrow { into, outer: known.set, inner: offered.set }, offered.size * PER_VALUE);
            let size = (known.size * offered.size / self.shape.values[variable]).clamp(CLUSTERING * smaller, smaller);
            offered = Candidates { set: into, size, is_folded: known.is_folded && offered.is_folded };
        }
        self.turns *= offered.size.min(1.0);
        self.candidates[variable] = Some(Candidates { size: offered.size.max(1.0), ..offered });
        self.apply_tests(variable);
    }

    fn known(&self, variable: usize) -> Candidates {
        self.candidates[variable].expect("a variable shares a relation with an earlier one")
    }

    /// Filters the variable's candidates by its tests against bound variables.
    fn apply_tests(&mut self, variable: usize) {
        let is_due =
            |test: &mut Test| test.sides.contains(&variable) && test.sides.iter().any(|&side| self.is_done[side]);
        for test in self.tests.extract_if(.., is_due).collect::<Vec<_>>() {
            let (known, into) = (self.known(variable), self.new_set(Some(variable)));
            self.push(Step::Filter { into, from: known.set, test }, known.size * PER_VALUE);
            self.candidates[variable] = Some(Candidates { set: into, ..known });
        }
    }

    fn start(&mut self, variable: usize) {
        self.turns = self.shape.values[variable];
        self.begin_loop(Step::Start { variable }, variable);
    }

    /// Begins the loop that binds a variable, and opens the lists that its value leads to.
    fn begin_loop(&mut self, step: Step, variable: usize) {
        self.last_loop = self.program.steps.len();
        self.push(step, 0.0);
        self.is_done[variable] = true;
        for (relation, key) in self.shape.uses(variable) {
            let form = &self.program.tries[relation].form;
            let depth = form.keys.iter().position(|&own| own == key).expect("a trie has all keys");
            let (level, next) = (Level { trie: relation, depth }, self.variable_at(relation, depth + 1));
            if next.is_none() && !form.lists_rows {
                continue;
            }
            let into = self.new_set(next);
            let parent = self.opened[relation].replace(into);
            self.push(Step::Open { into, level, variable, parent }, PER_LIST);
            match next {
                Some(next) => {
                    self.offer(next, Candidates { set: into, size: self.list_length(level), is_folded: false })
                }
                None => self.program.rows.push((relation, into)),
            }
        }
        if self.shape.shows(variable) {
            (self.program.last_shown, self.program.rows_out) = (Some(self.last_loop), self.turns);
        }
    }

    /// Gives each variable that has no candidates yet those that a later neighbour of the first variable can reach.
    fn look_ahead(&mut self) {
        let reached: Vec<bool> = self.candidates.iter().map(Option::is_some).collect();
        for relation in 0..self.shape.relations.len() {
            let &[first, second] = &self.program.tries[relation].form.keys[..] else { continue };
            let [near, far] = [second, first].map(|key| self.shape.relations[relation].variables[key]);
            if reached[near] && !reached[far] && far != self.order[0] {
                let trie = self.add_trie(relation, vec![second, first]);
                self.fold(near, Level { trie, depth: 0 }, far, false);
            }
        }
    }

    fn fold(&mut self, from: usize, level: Level, onto: usize, weighs: bool) {
        let (known, length, into) = (self.known(from), self.list_length(level), self.new_set(Some(onto)));
        let step = Step::Fold { into, from: known.set, level, weighs };
        self.push(step, known.size * (PER_LIST + 2.0 * length * PER_VALUE));
        let size = (known.size * length).min(self.shape.values[onto]);
        self.offer(onto, Candidates { set: into, size, is_folded: true });
    }

    /// The relations that join the variable to one that is not done.
    fn open_relations(&self, variable: usize) -> Vec<usize> {
        let is_open = |&relation: &usize| {
            self.shape.relations[relation].variables.iter().any(|&other| other != variable && !self.is_done[other])
        };
        self.shape.uses(variable).map(|(relation, _)| relation).filter(is_open).collect()
    }

    /// Whether neither the result nor a test needs the variable's values one by one.
    fn may_count(&self, variable: usize) -> bool {
        !self.shape.shows(variable) && !self.tests.iter().any(|test| test.sides.contains(&variable))
    }

    fn take(&mut self, variable: usize) {
        self.apply_tests(variable);
        let known = self.known(variable);
        match self.open_relations(variable)[..] {
            [] if self.may_count(variable) => self.count(known),
            [trie] if self.may_count(variable) && self.count_through(variable, Level { trie, depth: 0 }) => {}
            _ => {
                self.turns *= known.size;
                self.begin_loop(Step::Bind { variable, set: known.set }, variable);
            }
        }
        self.is_done[variable] = true;
    }

    /// An intersection that is made in this loop, and only counted, need not be written down.
    fn count(&mut self, known: Candidates) {
        let makes_it = |step: &Step| matches!(*step, Step::Narrow { into, .. } if into == known.set);
        let made = self.program.steps[self.last_loop..].iter().position(makes_it);
        match made.map(|made| self.program.steps.remove(self.last_loop + made)) {
            Some(Step::Narrow { outer, inner, .. }) => {
                self.program.steps.push(Step::Count { outer, inner: Some(inner) })
            }
            _ => self.push(Step::Count { outer: known.set, inner: None }, known.size * PER_VALUE),
        }
    }

    /// Counts out a variable whose only open relation is that of `level`. Returns false if a loop is better.
    fn count_through(&mut self, variable: usize, level: Level) -> bool {
        let (Some(next), None) = (self.variable_at(level.trie, 1), self.variable_at(level.trie, 2)) else {
            return false;
        };
        match self.candidates[next] {
            Some(to) if self.may_count(next) && self.open_relations(next).len() == 1 => {
                let from = self.known(variable);
                let cost = to.size * PER_VALUE + from.size * (PER_LIST + self.list_length(level) * PER_VALUE);
                self.push(Step::Pairs { from: from.set, level, to: to.set }, cost);
                self.is_done[next] = true;
            }
            // A fold reads whole lists, where an intersection with these candidates can skip most of a long one.
            Some(to) if !to.is_folded => return false,
            _ => self.fold(variable, level, next, true),
        }
        true
    }

    fn finish(mut self) -> Program {
        for &(relation, _) in &self.program.rows.clone() {
            let variables = &self.shape.relations[relation].variables;
            let combinations: f64 = variables.iter().map(|&variable| self.shape.values[variable]).product();
            self.program.rows_out *= (self.rows(relation) / combinations).max(1.0);
        }
        self.program.cost += self.program.rows_out * PER_ROW_OUT;
        self.program
    }
}
