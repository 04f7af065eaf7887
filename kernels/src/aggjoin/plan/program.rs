//! From a join tree to a [`Node`] for each of its nodes.

use std::collections::HashMap;

use super::cost::TableSize;
use super::hub::HubKind;
use super::node::{Accumulation, Expected, Node, Offer, Operand, Probe, Reading, Repeats, Shortcut};
use super::tree::{Edge, Group, Tree};
use crate::aggjoin::aggregates::{self, IntegerSum, Output, StateKind, Term};
use crate::aggjoin::query::{Condition, Equality, JoinKind, Query};
use crate::column::Kind;
use crate::keys::KeyColumn;
use crate::words::Layout;

/// Values up to this have a sum of 64 bits in any leaf of fewer than 2^43 rows, which would take days to scan.
const SMALL_MAGNITUDE: f64 = (1 << 20) as f64;

/// The distinct terms of one table, and where each lies in its rows.
struct States {
    terms: Vec<Term>,
    offsets: HashMap<Term, usize>,
    layout: Layout,
}

impl States {
    fn new() -> Self {
        Self { terms: vec![Term::WEIGHT], offsets: HashMap::from([(Term::WEIGHT, 0)]), layout: Layout::numbers(1) }
    }

    fn register(&mut self, term: Term) -> usize {
        *self.offsets.entry(term).or_insert_with_key(|term| {
            self.terms.push(term.clone());
            self.layout.append(&term.kind.state().layout()).start
        })
    }
}

struct Compiler<'a> {
    query: &'a Query,
    tree: &'a Tree,
    /// For each node, whether each node is in its subtree.
    below: Vec<Vec<bool>>,
    states: Vec<States>,
    /// For each node, the groups in its key.
    groups: Vec<Vec<Group>>,
    nodes: Vec<Node>,
}

pub struct Program {
    /// The leaves by their numbers, and then any hub.
    pub nodes: Vec<Node>,
    /// For each group of the query, its column in the root's key.
    pub groups: Vec<usize>,
    pub outputs: Vec<Output>,
    /// The root's state words that tell of an overflowed product.
    pub checks: Vec<usize>,
}

pub fn compile(query: &Query, tree: &Tree, tables: &[TableSize]) -> Program {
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
    let outputs: Vec<_> =
        query.aggregates.iter().map(|aggregate| aggregates::lower(query, aggregate, register)).collect();
    let checks = query.checks.iter().map(Term::of_check).map(register).collect();
    let root_terms = compiler.states[root].terms.clone();

    let up = tree.edges_up();
    for &leaf in &tree.order {
        let is_below = |other| other == leaf || tree.edges[leaf].iter().any(|edge| compiler.below[edge.child][other]);
        compiler.below[leaf] = (0..leaves).map(is_below).collect();
        for term in &root_terms {
            let below = compiler.term_below(leaf, term);
            if !up[leaf].is_some_and(|edge| compiler.counts_matches(edge, &below)) {
                compiler.states[leaf].register(below);
            }
        }
        let parent_rows =
            up[leaf].and_then(|edge| edge.keys.first()).map_or(0.0, |key| query.leaves[key.left.leaf].rows);
        let mut node = compiler.node(leaf, up[leaf]);
        // An ordered parent keeps its rows, and has no table in which codes could be gathered.
        let parent = tree.edges.iter().position(|edges| edges.iter().any(|edge| edge.child == leaf));
        let can_code = parent.and_then(|parent| up[parent]).is_none_or(|edge| edge.axes.is_empty());
        node.expected = Expected {
            rows_read: query.leaves[leaf].rows,
            parent_rows: parent.map_or(0.0, |parent| query.leaves[parent].rows),
            table_rows: tables[leaf].rows as usize,
            keys: tables[leaf].entries as usize,
            visits: query.leaves[leaf].rows.max(parent_rows) as usize,
            coding_limit: if can_code { tables[leaf].coding_limit as usize } else { 0 },
            shortcut: match tables[leaf].shortcut {
                _ if !node.states.texts().is_empty() => Shortcut::None,
                Shortcut::LoggedLists if !can_code => Shortcut::None,
                shortcut => shortcut,
            },
            offers_codes: can_code && tables[leaf].offers_codes,
            ranges: node.expected.ranges,
        };
        node.repeats = repeats_of(&node).filter(|_| tables[leaf].times_repeat);
        compiler.nodes[leaf] = node;
    }
    compiler.nodes[root].reading = Reading::Streamed;
    match (tree.hub, &tree.edges[root][..]) {
        (None, _) => {}
        (Some(HubKind::Pairing { .. }), edges) => compiler.nodes[edges[0].child].reading = Reading::Streamed,
        (Some(HubKind::Keyed), edges) => {
            edges.iter().for_each(|edge| compiler.nodes[edge.child].reading = Reading::WithSiblings);
        }
    }
    for &leaf in tree.order.iter().rev() {
        for edge in &tree.edges[leaf] {
            compiler.nodes[edge.child].null_extended = match edge.kind {
                JoinKind::Left => true,
                JoinKind::Inner => compiler.nodes[leaf].null_extended,
                JoinKind::Semi | JoinKind::Anti => false,
            };
        }
    }
    let column_of =
        |group| compiler.groups[root].iter().position(|kept| kept == group).expect("every group reaches the root");
    let groups = tree.groups.iter().map(column_of).collect();
    Program { nodes: compiler.nodes, groups, outputs, checks }
}

/// How the node's rows can be merged, if it is ordered.
fn repeats_of(node: &Node) -> Option<Repeats> {
    match &node.axes[..] {
        [_] => Some(Repeats::Times),
        [start, end] if start.limits == end.limits => {
            // A weight from a child may have saturated, and could not be taken away again.
            let subtracts = node.probes.iter().all(|probe| !probe.kind.passes_columns())
                && node.accumulations.iter().all(|term| term.kind.state().is_integer_total());
            start.axis.beyond_end(&end.axis).filter(|_| subtracts).map(|beyond| Repeats::Intervals { beyond })
        }
        _ => None,
    }
}

impl Compiler<'_> {
    /// What the leaf's table keeps of a term.
    fn term_below(&self, leaf: usize, term: &Term) -> Term {
        let below = term.restricted(|other| self.below[leaf][other]);
        let magnitude: f64 = below.values.iter().map(|&at| self.query.input(at).magnitude).product();
        let small = below.kind == StateKind::IntegerSum(IntegerSum::Whole)
            && self.tree.edges[leaf].is_empty()
            && self.query.leaves[leaf].weight.is_none()
            && magnitude <= SMALL_MAGNITUDE;
        if small { Term { kind: StateKind::SmallSum, ..below } } else { below }
    }

    /// Whether what the child keeps of a term is its weight, but zero for a LEFT join's miss. It then needs no state.
    fn counts_matches(&self, edge: &Edge, below: &Term) -> bool {
        let tests_match = |condition: &Condition| matches!(*condition, Condition::NotNull(at) if at.leaf == edge.child && self.query.input(at).null_only_if_unmatched);
        edge.kind.pads_with_nulls()
            && below.kind == StateKind::Count
            && !below.conditions.is_empty()
            && below.conditions.iter().all(tests_match)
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
        let mut node =
            Node { inputs: description.inputs.clone(), states: self.states[leaf].layout.clone(), ..Node::default() };
        for input in &description.inputs {
            node.input_columns.push(node.layout.append(&Layout::of([input.kind, Kind::U8])).start);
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
        node.expected.ranges = inputs.map(|input| input.range).collect();
        node.axes = up.map(|edge| edge.axes.clone()).unwrap_or_default();
        node.offer = match up {
            _ if !node.axes.is_empty() => Offer::Ordered,
            Some(_) if !groups.is_empty() => Offer::Listed,
            _ => Offer::Keyed,
        };
        self.groups[leaf] = groups;

        node.accumulations = self.states[leaf].terms.iter().map(|term| self.accumulation(leaf, &node, term)).collect();
        node.note_uses();
        node
    }

    fn probe(&self, node: &mut Node, edge: &Edge, earlier_groups: usize) -> Probe {
        let child = &self.nodes[edge.child];
        let states = node.layout.append(&child.states);
        for group in child.carried_groups() {
            node.layout.append(&group.layout());
        }
        let carried = states.end..node.layout.words();
        let strict = edge.keys.iter().filter(|key| !self.key_column(key).nullable);
        let guard = edge.guard.map(|input| node.input_columns[input]);
        let required = strict.map(|key| node.not_null_column(key.left.input)).chain(guard).collect();
        let keys = edge.keys.iter().map(|key| key.left.input).collect();
        let matches =
            (edge.kind.pads_with_nulls() && carried.is_empty()).then(|| node.layout.append(&Layout::numbers(1)).start);
        let first_group = node.edge_inputs.len() + earlier_groups;
        let groups = first_group..first_group + self.groups[edge.child].len();
        let limits = edge.axes.iter().flat_map(|planned| &planned.limits).map(|limit| limit.input).collect();
        Probe {
            child: edge.child,
            kind: edge.kind,
            keys,
            limits,
            required,
            states,
            carried,
            groups,
            matches,
            takes_codes: false,
        }
    }

    fn accumulation(&self, leaf: usize, node: &Node, term: &Term) -> Accumulation {
        let own = term.restricted(|other| other == leaf);
        let condition = |condition: &Condition| match *condition {
            Condition::NotNull(at) => node.not_null_column(at.input),
            Condition::True(at) => node.input_columns[at.input],
        };
        // A NULL reads as zero, and so adds nothing to an exact sum of products that it is a factor of.
        let is_exact_sum = matches!(term.kind, StateKind::IntegerSum(_) | StateKind::SmallSum);
        let matters = |own_condition: &&Condition| {
            !(is_exact_sum && matches!(own_condition, Condition::NotNull(at) if own.values.contains(at)))
        };
        let mut counts: Vec<usize> = own.conditions.iter().filter(matters).map(condition).collect();
        let weight = self.query.leaves[leaf].weight.filter(|_| !term.kind.state().ignores_weight());
        counts.extend(weight.map(|input| node.input_columns[input]));
        let mut values: Vec<Operand> = own
            .values
            .iter()
            .map(|at| Operand::Input { column: node.input_columns[at.input], kind: node.inputs[at.input].kind })
            .collect();
        let probes = node.probes.iter().zip(&self.tree.edges[leaf]);
        for (probe, edge) in probes.filter(|(probe, _)| probe.kind.passes_columns()) {
            let below = self.term_below(probe.child, term);
            if self.counts_matches(edge, &below) {
                counts.extend(probe.matches);
                continue;
            }
            let column = probe.states.start + self.states[probe.child].offsets[&below];
            if !below.values.is_empty() {
                values.push(Operand::State { column, words: below.kind.state().layout().words() });
            } else if !(term.kind.state().ignores_weight() && below == Term::WEIGHT) {
                counts.push(column);
            }
        }
        let first = self.states[leaf].offsets[term];
        Accumulation { kind: term.kind, words: first..first + term.kind.state().layout().words(), counts, values }
    }
}
