//! From a join tree to a [`Node`] for each leaf.

use std::collections::HashMap;

use super::cost::Table;
use super::node::{Node, Operand, Probe, Step};
use super::terms::{self, Output, Part, Term};
use super::tree::{Edge, Group, Tree};
use crate::aggjoin::query::{Condition, Equality, JoinKind, Query};
use crate::aggjoin::state::Op;
use crate::column::Kind;
use crate::keys::KeyColumn;

/// Values up to this have a sum of 64 bits in any leaf of fewer than 2^43 rows, which would take days to scan.
const SMALL_MAGNITUDE: f64 = (1 << 20) as f64;

/// The distinct terms of one table, and where each lies in its rows.
struct States {
    terms: Vec<Term>,
    offsets: HashMap<Term, usize>,
    words: usize,
}

impl States {
    fn new() -> Self {
        Self { terms: vec![Term::WEIGHT], offsets: HashMap::from([(Term::WEIGHT, 0)]), words: 1 }
    }

    fn register(&mut self, term: Term) -> usize {
        *self.offsets.entry(term).or_insert_with_key(|term| {
            self.terms.push(term.clone());
            self.words += term.op.words();
            self.words - term.op.words()
        })
    }
}

struct Compiler<'a> {
    query: &'a Query,
    tree: &'a Tree,
    /// By leaf, whether each leaf is in its subtree.
    below: Vec<Vec<bool>>,
    states: Vec<States>,
    /// By leaf, the groups in its key.
    groups: Vec<Vec<Group>>,
    nodes: Vec<Node>,
}

pub struct Program {
    /// By leaf.
    pub nodes: Vec<Node>,
    /// For each group of the query, its column in the root's key.
    pub groups: Vec<usize>,
    pub outputs: Vec<Output<usize>>,
    /// The root's state words that tell of an overflowed product.
    pub checks: Vec<usize>,
}

pub fn compile(query: &Query, tree: &Tree, tables: &[Table]) -> Program {
    let (leaves, root) = (query.leaves.len(), tree.root());
    let mut compiler = Compiler {
        query,
        tree,
        below: vec![vec![false; leaves]; leaves],
        states: (0..leaves).map(|_| States::new()).collect(),
        groups: vec![Vec::new(); leaves],
        nodes: (0..leaves).map(|_| Node::default()).collect(),
    };
    let register = &mut |term| compiler.states[root].register(term);
    let outputs: Vec<_> = query.aggregates.iter().map(|aggregate| terms::lower(query, aggregate, register)).collect();
    let checks = query.checks.iter().map(Term::of_check).map(register).collect();
    let root_terms = compiler.states[root].terms.clone();

    let up = tree.edges_up();
    for &leaf in &tree.order {
        let below = |other| other == leaf || tree.edges[leaf].iter().any(|edge| compiler.below[edge.child][other]);
        compiler.below[leaf] = (0..leaves).map(below).collect();
        for term in &root_terms {
            let part = compiler.part_below(leaf, term);
            if !up[leaf].is_some_and(|edge| compiler.counts_matches(edge, &part)) {
                compiler.states[leaf].register(part);
            }
        }
        let parent_rows =
            up[leaf].and_then(|edge| edge.keys.first()).map_or(0.0, |key| query.leaves[key.left.leaf].rows);
        compiler.nodes[leaf] = Node {
            expected_rows: tables[leaf].rows as usize,
            expected_keys: tables[leaf].entries as usize,
            expected_visits: query.leaves[leaf].rows.max(parent_rows) as usize,
            most_coded: tables[leaf].most_coded as usize,
            ..compiler.node(leaf, up[leaf])
        };
    }
    for &leaf in tree.order.iter().rev() {
        for edge in &tree.edges[leaf] {
            let inherited = edge.kind == JoinKind::Inner && compiler.nodes[leaf].null_extended;
            compiler.nodes[edge.child].null_extended = edge.kind == JoinKind::Left || inherited;
        }
    }
    let column_of =
        |group| compiler.groups[root].iter().position(|kept| kept == group).expect("every group reaches the root");
    let groups = tree.groups.iter().map(column_of).collect();
    Program { nodes: compiler.nodes, groups, outputs, checks }
}

impl Compiler<'_> {
    /// What the leaf's table keeps of a term.
    fn part_below(&self, leaf: usize, term: &Term) -> Term {
        let part = term.restricted(|other| self.below[leaf][other]);
        let magnitude: f64 = part.values.iter().map(|&(at, _)| self.query.input(at).magnitude).product();
        let small = part.op == Op::IntegerSum
            && self.tree.edges[leaf].is_empty()
            && magnitude <= SMALL_MAGNITUDE
            && part.values.iter().all(|&(_, part)| part == Part::Whole);
        if small { Term { op: Op::SmallSum, ..part } } else { part }
    }

    /// Whether the child's part of a term is its weight, but zero for a LEFT join's miss. It then needs no state.
    fn counts_matches(&self, edge: &Edge, part: &Term) -> bool {
        let tests_match = |condition: &Condition| matches!(*condition, Condition::NotNull(at) if at.leaf == edge.child && self.query.input(at).null_only_if_unmatched);
        edge.kind == JoinKind::Left
            && part.op == Op::Count
            && !part.conditions.is_empty()
            && part.conditions.iter().all(tests_match)
            && !self.tree.groups.iter().any(|group| self.below[edge.child][group.input.leaf])
    }

    /// NULL is a key only if both sides can have it.
    fn key_column(&self, key: &Equality) -> KeyColumn {
        let (left, right) = (self.query.input(key.left), self.query.input(key.right));
        KeyColumn { kind: right.kind, nullable: key.null_safe && left.nullable && right.nullable }
    }

    /// The node of a leaf whose children have theirs.
    fn node(&mut self, leaf: usize, up: Option<&Edge>) -> Node {
        let description = &self.query.leaves[leaf];
        let mut node = Node {
            inputs: description.inputs.clone(),
            rows: description.rows,
            state_words: self.states[leaf].words,
            ..Node::default()
        };
        for input in &description.inputs {
            let column = node.add_columns(input.kind.words() + 1).start;
            node.input_columns.push(column);
            node.texts.extend((input.kind == Kind::Text).then_some(column));
        }
        node.required.extend(description.filter.map(|input| node.input_columns[input]));
        for key in up.iter().flat_map(|edge| &edge.keys) {
            let column = self.key_column(key);
            node.required.extend((!column.nullable).then(|| node.not_null_column(key.right.input)));
            node.key_columns.push(column);
            node.edge_inputs.push(key.right.input);
        }

        let mut groups = self.tree.own_groups(leaf);
        node.group_inputs = groups.iter().map(|group| group.input.input).collect();
        for edge in &self.tree.edges[leaf] {
            let probe = self.probe(&mut node, edge, groups.len());
            node.probes.push(probe);
            groups.extend(&self.groups[edge.child]);
        }
        let key_column =
            |group: &Group| KeyColumn { kind: self.query.input(group.input).kind, nullable: group.nullable };
        node.key_columns.extend(groups.iter().map(key_column));
        let edge = node.edge_inputs.iter().map(|&input| description.inputs[input]);
        let inputs = edge.chain(groups.iter().map(|group| self.query.input(group.input)));
        node.expected_ranges = inputs.map(|input| input.range).collect();
        self.groups[leaf] = groups;

        node.steps = self.states[leaf].terms.iter().map(|term| self.step(leaf, &node, term)).collect();
        node.note_uses();
        node
    }

    fn probe(&self, node: &mut Node, edge: &Edge, earlier_groups: usize) -> Probe {
        let child = &self.nodes[edge.child];
        let states = node.add_columns(child.state_words);
        let carried = node.add_columns(child.key_columns[edge.keys.len()..].iter().map(|key| key.words()).sum());
        node.texts.extend(child.entry_texts().iter().map(|word| states.start + word));
        let strict = edge.keys.iter().filter(|key| !self.key_column(key).nullable);
        let guard = edge.guard.map(|input| node.input_columns[input]);
        let required = strict.map(|key| node.not_null_column(key.left.input)).chain(guard).collect();
        let keys = edge.keys.iter().map(|key| key.left.input).collect();
        let matches = (edge.kind == JoinKind::Left && carried.is_empty()).then(|| node.add_columns(1).start);
        let first_group = node.edge_inputs.len() + earlier_groups;
        let groups = first_group..first_group + self.groups[edge.child].len();
        Probe { child: edge.child, kind: edge.kind, keys, required, states, carried, groups, matches }
    }

    fn step(&self, leaf: usize, node: &Node, term: &Term) -> Step {
        let own = term.restricted(|other| other == leaf);
        let condition = |condition: &Condition| match *condition {
            Condition::NotNull(at) => node.not_null_column(at.input),
            Condition::True(at) => node.input_columns[at.input],
        };
        let mut counts: Vec<usize> = own.conditions.iter().map(condition).collect();
        let mut values: Vec<Operand> = own
            .values
            .iter()
            .map(|&(at, part)| Operand::Input {
                column: node.input_columns[at.input],
                kind: node.inputs[at.input].kind,
                part,
            })
            .collect();
        let probes = node.probes.iter().zip(&self.tree.edges[leaf]);
        for (probe, edge) in probes.filter(|(probe, _)| matches!(probe.kind, JoinKind::Inner | JoinKind::Left)) {
            let part = self.part_below(probe.child, term);
            if self.counts_matches(edge, &part) {
                counts.extend(probe.matches);
                continue;
            }
            let column = probe.states.start + self.states[probe.child].offsets[&part];
            if !part.values.is_empty() {
                values.push(Operand::State { column, words: part.op.words() });
            } else if !(term.op.ignores_weight() && part == Term::WEIGHT) {
                counts.push(column);
            }
        }
        Step { op: term.op, offset: self.states[leaf].offsets[term], counts, values }
    }
}
