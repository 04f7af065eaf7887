//! Grouping by the join key.
//!
//! When the groups are exactly the key on which the root joins all its children, the root need not probe row by row.
//! It is summarised like the others, and a *hub*, a root with nothing to scan, multiplies the summaries once per key.
//! Its children do not wait for one another, and since all have one key they are merged and joined shard by shard.

use super::cost::distinct_keys;
use super::tree::{Edge, Group, Tree};
use crate::aggjoin::query::{Equality, Input, InputRef, JoinKind, Leaf, Query};

/// The query with a hub as one more leaf, and its tree, in which the former root is the hub's first child.
pub fn add_hub(query: &Query, tree: &Tree) -> Option<(Query, Tree)> {
    let (root, hub) = (tree.root(), query.leaves.len());
    let groups = tree.own_groups(root);
    if groups.is_empty() || tree.groups.iter().any(|group| group.input.leaf != root) {
        return None;
    }
    let at_hub = |input| InputRef { leaf: hub, input };
    // All the children's tables must have one key format.
    let moved = |edge: &Edge| {
        let key_for = |(column, group): (usize, &Group)| {
            let key = edge.keys.iter().find(|key| key.left == group.input)?;
            let (ours, theirs) = (query.input(key.left), query.input(key.right));
            let same = ours.kind == theirs.kind && (!group.nullable || key.null_safe && theirs.nullable);
            same.then_some(Equality { left: at_hub(column), ..*key })
        };
        let keys: Vec<Equality> = groups.iter().enumerate().map(key_for).collect::<Option<_>>()?;
        (keys.len() == edge.keys.len() && edge.guard.is_none()).then_some(Edge { keys, ..*edge })
    };
    let own_key = |(column, group): (usize, &Group)| Equality {
        left: at_hub(column),
        right: group.input,
        null_safe: group.nullable,
    };
    let own = Edge {
        child: root,
        kind: JoinKind::Inner,
        keys: groups.iter().enumerate().map(own_key).collect(),
        guard: None,
    };
    let edges = [Some(own)].into_iter().chain(tree.edges[root].iter().map(moved)).collect::<Option<_>>()?;

    let mut tree = tree.clone();
    tree.edges[root].clear();
    tree.edges.push(edges);
    tree.order.push(hub);
    tree.has_hub = true;
    for group in &mut tree.groups {
        group.input = at_hub(groups.iter().position(|own| own == group)?);
    }
    let inputs = groups.iter().map(|group| Input { nullable: group.nullable, ..query.input(group.input) }).collect();
    let key: Vec<InputRef> = groups.iter().map(|group| group.input).collect();
    let rows = distinct_keys(query, &key).min(query.leaves[root].rows);
    let mut query = query.clone();
    query.leaves.push(Leaf { inputs, filter: None, block: 0, rows, unfiltered_rows: rows });
    Some((query, tree))
}
