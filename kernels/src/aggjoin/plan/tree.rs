//! Join trees.
//!
//! Inputs that the equalities make equal form a *variable*. A join is acyclic when some tree connects the leaves of
//! each variable, and then every spanning tree with the most shared variables does: it is the same test as GYO
//! reduction, and gives a tree for any root. Two leaves with inequalities between them count as sharing one more variable,
//! so they are neighbours in every such tree.

use std::collections::{BTreeMap, BTreeSet};

use super::hub::HubKind;
use crate::aggjoin::query::{Equality, InputRef, JoinKind, Query};
use crate::ordered::{PlannedAxis, plan_axes};

pub struct Variable {
    pub members: Vec<InputRef>,
    /// One plain `=` rules NULL out for all members.
    null_safe: bool,
}

pub struct Graph<'a> {
    query: &'a Query,
    pub variables: Vec<Variable>,
    /// How many variables each pair of leaves has in common.
    shared: Vec<Vec<u32>>,
    /// How many pairs of leaves an inner join compares by inequalities.
    ordered_pairs: usize,
}

#[derive(Clone)]
pub struct Edge {
    pub child: usize,
    pub kind: JoinKind,
    /// Each has the parent's input on the left.
    pub keys: Vec<Equality>,
    pub guard: Option<usize>,
    /// Its inequalities, by the child's input that each bounds. An edge that has any is *ordered*.
    pub axes: Vec<PlannedAxis<InputRef>>,
}

/// A group column, as one leaf supplies it.
#[derive(Clone, Copy, PartialEq)]
pub struct Group {
    pub input: InputRef,
    pub nullable: bool,
}

#[derive(Clone)]
pub struct Tree {
    /// For each node, the edges to its children.
    pub edges: Vec<Vec<Edge>>,
    /// The nodes, with children before their parents.
    pub order: Vec<usize>,
    /// One for each group of the query; equal groups are identical.
    pub groups: Vec<Group>,
    /// `Some` if the root is no leaf of the query.
    pub hub: Option<HubKind>,
}

/// Where leaves that share a variable hang.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// Side by side, so that each costs one look-up a row.
    Star,
    /// One below the other, the smallest lowest, so that its keys thin out all the others.
    Chain,
}

impl<'a> Graph<'a> {
    pub fn new(query: &'a Query, equalities: &[Equality]) -> Self {
        let mut variables: Vec<Variable> = Vec::new();
        for equality in equalities {
            let mut united = Variable { members: vec![equality.left, equality.right], null_safe: equality.null_safe };
            let touches =
                |other: &mut Variable| other.members.iter().any(|m| [equality.left, equality.right].contains(m));
            for other in variables.extract_if(.., touches) {
                united.members.extend(other.members);
                united.null_safe &= other.null_safe;
            }
            united.members.sort();
            united.members.dedup();
            variables.push(united);
        }
        let mut shared = vec![vec![0; query.leaves.len()]; query.leaves.len()];
        for leaves in variables.iter().map(Variable::leaves) {
            for &a in &leaves {
                leaves.iter().for_each(|&b| shared[a][b] += 1);
            }
        }
        let leaves = query.inequalities.iter().map(|inequality| inequality.values.map(|value| value.leaf));
        let inner = leaves.filter(|&[a, b]| query.leaves[a].block == query.leaves[b].block);
        let ordered: BTreeSet<_> = inner.map(|[a, b]| (a.min(b), a.max(b))).collect();
        for &(a, b) in &ordered {
            shared[a][b] += 1;
            shared[b][a] += 1;
        }
        Self { query, variables, shared, ordered_pairs: ordered.len() }
    }

    pub fn is_acyclic(&self) -> bool {
        let first_of_block: BTreeMap<_, _> =
            self.query.leaves.iter().enumerate().map(|(leaf, l)| (l.block, leaf)).collect();
        let links = first_of_block.values().flat_map(|&leaf| self.span(leaf, Style::Star));
        let connected: usize = links.map(|(parent, child)| self.shared[parent][child] as usize).sum();
        connected
            == self.ordered_pairs + self.variables.iter().map(|variable| variable.leaves().len() - 1).sum::<usize>()
    }

    /// The trees with this root that are worth costing.
    pub fn trees(&self, root: usize) -> Vec<Tree> {
        let chains = self.variables.iter().any(|variable| variable.leaves().len() > 2);
        let styles = [Style::Star, Style::Chain];
        let trees = styles[..1 + usize::from(chains)].iter().map(|&style| self.tree(root, style));
        trees.filter(|tree| self.can_order(tree)).collect()
    }

    /// Whether an ordered summary can serve each edge that needs one.
    fn can_order(&self, tree: &Tree) -> bool {
        let carries = tree.carriers();
        let is_exact = |planned: &PlannedAxis<InputRef>| {
            let time = self.query.input(planned.time);
            !planned.axis.accepts_null_by_chance() || !time.nullable || time.null_only_if_unmatched
        };
        tree.edges.iter().flatten().all(|edge| match &edge.axes[..] {
            [] => true,
            _ if carries[edge.child] && edge.kind != JoinKind::Inner => false,
            [only] => is_exact(only),
            [_, _] => edge.axes.iter().all(|planned| is_exact(planned) && !planned.axis.excludes()),
            _ => false,
        })
    }

    fn axes(&self, parent: usize, child: usize) -> Vec<PlannedAxis<InputRef>> {
        let mut between = self.query.inequalities.clone();
        between.retain(|inequality| inequality.values.iter().all(|value| [parent, child].contains(&value.leaf)));
        plan_axes(&between, |value| value.leaf == child, |&value| self.query.input(value).kind)
    }

    /// The keys of each pair of leaves that have some in common.
    pub fn neighbours(&self) -> impl Iterator<Item = Vec<Equality>> {
        let pairs = (0..self.shared.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        pairs.filter(|&(a, b)| self.shared[a][b] > 0).map(|(a, b)| self.keys(a, b))
    }

    /// Prim's algorithm over the root's block: (parent, child), each parent before its children.
    fn span(&self, root: usize, style: Style) -> Vec<(usize, usize)> {
        let leaves = &self.query.leaves;
        let mut outside: Vec<(usize, usize)> = (0..leaves.len())
            .filter(|&leaf| leaf != root && leaves[leaf].block == leaves[root].block)
            .map(|leaf| (root, leaf))
            .collect();
        outside.sort_by(|a, b| leaves[a.1].rows.total_cmp(&leaves[b.1].rows));
        let mut links = Vec::new();
        while let Some(next) = (0..outside.len()).max_by_key(|&index| self.shared[outside[index].0][outside[index].1]) {
            let (parent, added) = outside.remove(next);
            links.push((parent, added));
            for (parent, leaf) in &mut outside {
                let (old, new) = (self.shared[*parent][*leaf], self.shared[added][*leaf]);
                if new > old || (new == old && new > 0 && style == Style::Chain) {
                    *parent = added;
                }
            }
        }
        links
    }

    fn tree(&self, root: usize, style: Style) -> Tree {
        let query = self.query;
        let mut edges: Vec<Vec<Edge>> = query.leaves.iter().map(|_| Vec::new()).collect();
        for top in query.outer_joins.iter().map(|join| join.child).chain([root]) {
            for (parent, child) in self.span(top, style) {
                let (keys, axes) = (self.keys(parent, child), self.axes(parent, child));
                edges[parent].push(Edge { child, kind: JoinKind::Inner, keys, guard: None, axes });
            }
        }
        for join in &query.outer_joins {
            edges[join.parent].push(Edge {
                child: join.child,
                kind: join.kind,
                keys: join.keys.clone(),
                guard: join.guard,
                axes: self.axes(join.parent, join.child),
            });
        }
        // The order is depth first, so that few summaries are alive at once.
        let (mut order, mut pending) = (Vec::new(), vec![root]);
        while let Some(leaf) = pending.pop() {
            order.push(leaf);
            pending.extend(edges[leaf].iter().map(|edge| edge.child));
        }
        let groups = query.groups.iter().map(|&input| self.supplier(input, &order)).collect();
        order.reverse();
        Tree { edges, order, groups, hub: None }
    }

    /// Every member that either leaf has of a common variable is compared with one of the other leaf.
    fn keys(&self, parent: usize, child: usize) -> Vec<Equality> {
        let mut keys = Vec::new();
        for variable in &self.variables {
            let of = |leaf| variable.members.iter().copied().filter(move |member| member.leaf == leaf);
            if let (Some(left), Some(right)) = (of(parent).next(), of(child).next()) {
                let pairs = of(parent).map(|left| (left, right)).chain(of(child).skip(1).map(|right| (left, right)));
                keys.extend(pairs.map(|(left, right)| Equality { left, right, null_safe: variable.null_safe }));
            }
        }
        keys
    }

    /// The inputs that have this group's value in every joined row. There are none below a LEFT join, whose row of NULLs
    /// obeys no equality.
    pub fn variable_of_group(&self, input: InputRef) -> Option<&Variable> {
        let variable = self.variables.iter().find(|variable| variable.members.contains(&input));
        variable.filter(|_| self.query.leaves[input.leaf].block == 0)
    }

    /// A group that is a join key comes from the leaf nearest the root that has it.
    fn supplier(&self, input: InputRef, top_down: &[usize]) -> Group {
        match self.variable_of_group(input) {
            Some(variable) => {
                let member = |&leaf: &usize| variable.members.iter().copied().find(|member| member.leaf == leaf);
                let input = top_down.iter().find_map(member).expect("a variable has members");
                Group { input, nullable: variable.null_safe && self.query.input(input).nullable }
            }
            None => Group { input, nullable: self.query.input(input).nullable },
        }
    }
}

impl Variable {
    fn leaves(&self) -> Vec<usize> {
        let mut leaves: Vec<usize> = self.members.iter().map(|member| member.leaf).collect();
        leaves.dedup();
        leaves
    }
}

impl Tree {
    pub fn root(&self) -> usize {
        self.order[self.order.len() - 1]
    }

    /// The groups that this leaf supplies, each once.
    pub fn own_groups(&self, leaf: usize) -> Vec<Group> {
        let first =
            |&(index, group): &(usize, &Group)| group.input.leaf == leaf && !self.groups[..index].contains(group);
        self.groups.iter().enumerate().filter(first).map(|(_, &group)| group).collect()
    }

    /// By leaf, whether it or a leaf below it supplies a group.
    pub fn carriers(&self) -> Vec<bool> {
        let mut carries = vec![false; self.edges.len()];
        self.groups.iter().for_each(|group| carries[group.input.leaf] = true);
        for &leaf in &self.order {
            carries[leaf] |= self.edges[leaf].iter().any(|edge| carries[edge.child]);
        }
        carries
    }

    /// For each node, the edge from its parent.
    pub fn edges_up(&self) -> Vec<Option<&Edge>> {
        let mut up = vec![None; self.edges.len()];
        self.edges.iter().flatten().for_each(|edge| up[edge.child] = Some(edge));
        up
    }
}
