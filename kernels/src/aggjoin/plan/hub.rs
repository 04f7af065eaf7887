//! Summarising the root too.
//!
//! A *hub* is a root with nothing to scan. It takes over some edges of the former root, which is summarised like any
//! other leaf, by its groups and its keys for those edges. So those probes run once for each entry, not for each row.

use super::cost::distinct_keys;
use super::tree::{Edge, Tree};
use crate::aggjoin::query::{Equality, Input, InputRef, JoinKind, Leaf, Query};

/// The node of a plan that is no leaf.
#[derive(Clone)]
pub struct Hub {
    /// Its number, which follows those of the leaves.
    pub node: usize,
    pub kind: HubKind,
    /// In the order of its probes. The entries of the first, which is the former root, are the hub's rows.
    pub children: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum HubKind {
    /// The groups are exactly the key on which the root joins all its children, and the hub takes every edge. As all
    /// its children have one key, they are merged and joined shard by shard.
    Keyed,
    /// The hub takes the edges that carry groups. If all their keys are groups too, each pair of entries is a group
    /// of its own, and the hub needs no table.
    Pairing { distinct: bool },
}

/// The tree with a hub above the former root. The cost model and the compiler read a node's inputs from a query, so
/// this also returns one that has the hub's inputs after those of the leaves.
pub fn add_hub(query: &Query, tree: &Tree) -> Option<(Query, Tree)> {
    let (root, hub) = (tree.root(), query.leaves.len());
    if tree.edges[root].iter().any(|edge| !edge.axes.is_empty()) {
        return None;
    }
    let carries = tree.carriers();
    let pairs = tree.edges[root].iter().any(|edge| carries[edge.child]);
    let (moved, kept): (Vec<_>, Vec<_>) =
        tree.edges[root].iter().cloned().partition(|edge| !pairs || carries[edge.child]);

    let mut key: Vec<InputRef> = tree.own_groups(root).iter().map(|group| group.input).collect();
    let groups = key.len();
    for edge in &moved {
        let guard = edge.guard.map(|input| InputRef { leaf: root, input });
        for input in edge.keys.iter().map(|key| key.left).chain(guard) {
            key.extend((!key.contains(&input)).then_some(input));
        }
    }
    let is_inner = |edge: &&Edge| edge.kind.needs_partner() && edge.kind.passes_columns();
    let inner_keys = || tree.edges[root].iter().filter(is_inner).flat_map(|edge| &edge.keys);
    let keeps_null = |at| query.input(at).nullable && inner_keys().all(|key| key.left != at || key.null_safe);
    let inputs: Vec<Input> =
        key.iter().map(|&at| Input { nullable: keeps_null(at), cost: 0.0, ..query.input(at) }).collect();

    let at_hub = |at| InputRef { leaf: hub, input: key.iter().position(|&own| own == at).expect("it is in the key") };
    let own_key =
        |(&at, input): (&InputRef, &Input)| Equality { left: at_hub(at), right: at, null_safe: input.nullable };
    let keys = key.iter().zip(&inputs).map(own_key).collect();
    let own = Edge { child: root, kind: JoinKind::Inner, keys, guard: None, axes: Vec::new() };
    let moved = moved.into_iter().map(|mut edge| {
        edge.keys.iter_mut().for_each(|key| key.left = at_hub(key.left));
        edge.keys.sort_by_key(|key| key.left);
        edge.guard = edge.guard.map(|input| at_hub(InputRef { leaf: root, input }).input);
        edge
    });
    let edges: Vec<Edge> = [own].into_iter().chain(moved).collect();
    let distinct = key.len() == groups;
    if key.is_empty() || !(pairs || distinct && edges.iter().all(|edge| has_key_format(query, edge, &inputs))) {
        return None;
    }

    let mut tree = tree.clone();
    tree.edges[root] = kept;
    tree.edges.push(edges);
    tree.order.push(hub);
    tree.hub = Some(if pairs { HubKind::Pairing { distinct } } else { HubKind::Keyed });
    tree.groups.iter_mut().filter(|group| group.input.leaf == root).for_each(|group| group.input = at_hub(group.input));
    let rows = distinct_keys(query, &key).min(query.leaves[root].rows);
    let mut query = query.clone();
    query.leaves.push(Leaf { inputs, filter: None, weight: None, block: 0, rows, unfiltered_rows: rows });
    Some((query, tree))
}

/// Whether the table of the edge's child has exactly the hub's inputs as its key.
fn has_key_format(query: &Query, edge: &Edge, inputs: &[Input]) -> bool {
    let is_same = |(column, (key, ours)): (usize, (&Equality, &Input))| {
        let theirs = query.input(key.right);
        key.left.input == column && ours.kind == theirs.kind && (!ours.nullable || key.null_safe && theirs.nullable)
    };
    edge.guard.is_none() && edge.keys.len() == inputs.len() && edge.keys.iter().zip(inputs).enumerate().all(is_same)
}
