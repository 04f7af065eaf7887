//! From a [`Query`] to a [`Plan`]: find the join trees, take the cheapest, hold it against the native plan, and lay
//! out each node's work.

mod bitmaps;
mod cost;
mod gate;
mod hub;
mod node;
mod program;
mod sharing;
mod shortcut;
mod tree;

use std::borrow::Cow;
use std::fmt;

pub(super) use bitmaps::Bitmaps;
pub use gate::Costs;
pub(super) use hub::{Hub, HubKind};
pub(super) use node::{Accumulation, Node, Offer, Operand, Probe, Reading, Repeats, Shortcut};
pub use sharing::Sharing;
pub(super) use shortcut::MOST_ROWS_PER_LOGGED_ENTRY;

use super::aggregates::Output;
use super::query::{JoinKind, MAX_LEAVES, Query};
use cost::Estimate;
use program::Program;
use tree::{Graph, Tree};

/// So many leaves are tried as the root: those with groups, and then the largest. The limit keeps planning quadratic in the number of leaves.
const ROOTS_TRIED: usize = 12;
/// Bitmaps that hold fewer values than this make the tables no smaller, unless they make them direct.
const FEWEST_VALUES_PER_BITMAP: f64 = 2.0;

pub struct Plan {
    /// The leaves by their numbers, and then any hub.
    pub(super) nodes: Vec<Node>,
    /// The nodes, with children before their parents. The root is last.
    order: Vec<usize>,
    pub(super) hub: Option<Hub>,
    pub(super) bitmaps: Option<Bitmaps>,
    /// For each group of the query, its column in the root's key.
    pub(super) groups: Vec<usize>,
    pub(super) outputs: Vec<Output>,
    /// The root's state words that tell of an overflowed product.
    pub(super) checks: Vec<usize>,
    pub costs: Costs,
    pub sharing: Sharing,
}

#[derive(Debug, PartialEq)]
pub enum Refusal {
    TooManyLeaves(usize),
    /// The equality with this number closes a cycle.
    Cyclic(usize),
    /// The inequalities close a cycle, or no tree has ordered edges that can serve them.
    Unordered,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooManyLeaves(leaves) => write!(f, "the join has {leaves} leaves, and the limit is {MAX_LEAVES}"),
            Self::Cyclic(_) => f.write_str("the join is cyclic"),
            Self::Unordered => f.write_str("no tree of ordered edges serves the inequalities of the join"),
        }
    }
}

/// The keys that a leaf's rows must have in one input to find a partner in one child.
pub struct Restriction {
    pub child: usize,
    /// Which column of the child's key.
    pub column: usize,
    pub input: usize,
}

/// One way to run a query.
struct Candidate<'a> {
    /// The query, with the inputs of any hub and any tile.
    query: Cow<'a, Query>,
    tree: Tree,
    estimate: Estimate,
    bitmaps: Option<Bitmaps>,
}

impl<'a> Candidate<'a> {
    /// The cheapest tree of those that are `wanted`, and the most rows that any root is expected to keep. `query` has the
    /// `bitmaps` applied.
    fn cheapest(
        query: &'a Query,
        graph: &Graph,
        bitmaps: Option<Bitmaps>,
        wanted: fn(&Estimate) -> bool,
    ) -> Option<(Self, f64)> {
        let mut roots: Vec<usize> = (0..query.leaves.len()).filter(|&leaf| query.leaves[leaf].block == 0).collect();
        let grouped = |leaf| query.groups.iter().any(|group| group.leaf == leaf);
        roots.sort_by(|&a, &b| grouped(b).cmp(&grouped(a)).then(query.leaves[b].rows.total_cmp(&query.leaves[a].rows)));
        // Bitmaps are unpacked from the root's table, which only this kind of hub has.
        let will_do = |tree: &Tree| bitmaps.is_none() || tree.hub == Some(HubKind::Pairing { distinct: false });
        let with_hub = |tree| {
            let hub = hub::add_hub(query, &tree).filter(|(_, tree)| will_do(tree));
            [(Cow::Borrowed(query), tree)].into_iter().chain(hub.map(|(query, tree)| (Cow::Owned(query), tree)))
        };
        let mut least_joined = 0f64;
        let cheapest = roots
            .iter()
            .take(ROOTS_TRIED)
            .flat_map(|&root| graph.trees(root))
            .flat_map(with_hub)
            .map(|(query, mut tree)| {
                let estimate = cost::estimate(&query, &mut tree);
                least_joined = least_joined.max(estimate.tables[tree.root()].rows);
                Self { query, tree, estimate, bitmaps }
            })
            .filter(|candidate| wanted(&candidate.estimate))
            .min_by(|a, b| a.estimate.elapsed().total_cmp(&b.estimate.elapsed()))?;
        Some((cheapest, least_joined))
    }
}

impl Plan {
    pub fn new(query: &Query) -> Result<Self, Refusal> {
        if query.leaves.len() > MAX_LEAVES {
            return Err(Refusal::TooManyLeaves(query.leaves.len()));
        }
        let graph = Graph::new(query, &query.equalities);
        if !graph.is_acyclic() && !query.inequalities.is_empty() {
            return Err(Refusal::Unordered);
        }
        if !graph.is_acyclic() {
            let closes = |&last: &usize| !Graph::new(query, &query.equalities[..=last]).is_acyclic();
            return Err(Refusal::Cyclic((0..query.equalities.len()).find(closes).expect("the whole is cyclic")));
        }
        let (mut best, least_joined) = Candidate::cheapest(query, &graph, None, |_| true).ok_or(Refusal::Unordered)?;
        let groups = best.estimate.groups();
        for bitmaps in Bitmaps::candidates(query, &graph) {
            let tiled = bitmaps.apply(query);
            let graph = Graph::new(&tiled, &tiled.equalities);
            if let Some((mut other, _)) = Candidate::cheapest(&tiled, &graph, Some(bitmaps), |_| true)
                && (other.estimate.groups() * FEWEST_VALUES_PER_BITMAP <= groups
                    || other.estimate.root_is_direct && !best.estimate.root_is_direct)
            {
                other.estimate.unpack_to(groups);
                if other.estimate.elapsed() < best.estimate.elapsed() {
                    let Candidate { query, tree, estimate, bitmaps } = other;
                    best = Candidate { query: Cow::Owned(query.into_owned()), tree, estimate, bitmaps };
                }
            }
        }
        // Without statistics the tree with the best worst case may look slower than the native plan. One that probes the
        // dimensions, as that plan does, is then still to be had: at worst it pays for the same pairs.
        let opens_gate =
            |candidate: &Candidate| gate::compare(query, &graph, &candidate.estimate, least_joined).gain() > 0.0;
        let lacks_statistics = query.leaves.iter().flat_map(|leaf| &leaf.inputs).any(|input| input.distinct.is_none());
        if lacks_statistics && !opens_gate(&best) {
            let probing = Candidate::cheapest(query, &graph, None, Estimate::guesses_dimensions);
            best = probing.map(|(candidate, _)| candidate).filter(opens_gate).unwrap_or(best);
        }
        let Candidate { query: extended, tree, estimate, bitmaps } = best;
        let Program { mut nodes, groups, outputs, checks } = program::compile(&extended, &tree, &estimate.tables);
        if let Some(Bitmaps { value, .. }) = bitmaps {
            nodes[value.leaf].tile_of = Some(value.input);
        }
        let costs = gate::compare(query, &graph, &estimate, least_joined);
        let children = tree.edges[tree.root()].iter().map(|edge| edge.child).collect();
        let hub = tree.hub.map(|kind| Hub { node: tree.root(), kind, children });
        Ok(Self {
            nodes,
            order: tree.order,
            hub,
            bitmaps,
            groups,
            outputs,
            checks,
            costs,
            sharing: Sharing::new(query),
        })
    }

    /// Whether this node is the hub, which the planner added after the leaves of the query. The host does not feed it.
    pub fn is_hub(&self, node: usize) -> bool {
        self.hub.as_ref().is_some_and(|hub| hub.node == node)
    }

    /// Whether a product that overflows in some joined row fails the query.
    pub fn checks_products(&self) -> bool {
        !self.checks.is_empty()
    }

    /// The nodes, each after its children.
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    pub fn root(&self) -> usize {
        self.order[self.order.len() - 1]
    }

    /// Whether the leaf lies below a LEFT join, and so must be given its row of NULLs.
    pub fn needs_null_row(&self, leaf: usize) -> bool {
        self.nodes[leaf].null_extended
    }

    /// The leaf's parent and how they are joined.
    pub fn parent(&self, leaf: usize) -> Option<(usize, JoinKind)> {
        let probes =
            self.nodes.iter().enumerate().flat_map(|(parent, node)| node.probes.iter().map(move |p| (parent, p)));
        probes.into_iter().find(|(_, probe)| probe.child == leaf).map(|(parent, probe)| (parent, probe.kind))
    }

    /// The host's inputs from which the leaf makes its key towards its parent.
    pub fn edge_inputs(&self, leaf: usize) -> impl Iterator<Item = usize> {
        let node = &self.nodes[leaf];
        node.edge_inputs.iter().map(|&input| node.tile_of.filter(|_| input == node.host_inputs()).unwrap_or(input))
    }

    /// Up to how many keys a leaf may have for one column of them to make a useful filter on its parent's scan.
    pub(super) fn bloom_filter_limit(&self, leaf: usize, column: usize) -> usize {
        let of_parent = |parent: &Node| {
            let probe = parent.probes.iter().find(|probe| probe.child == leaf)?;
            Some(cost::bloom_filter_limit(parent.expected.rows_read, parent.inputs[probe.keys[column]]) as usize)
        };
        self.nodes.iter().find_map(of_parent).unwrap_or(0)
    }

    /// Inputs whose values are of no use unless a child has them, and which a scan may filter.
    pub fn restrictions(&self, leaf: usize) -> Vec<Restriction> {
        let required = self.nodes[leaf].probes.iter().filter(|probe| probe.kind.needs_partner());
        let of_probe = |probe: &Probe| {
            let columns = probe.keys.iter().zip(&self.nodes[probe.child].key_columns).enumerate();
            columns
                .filter(|(_, (_, key))| !key.nullable)
                .map(|(column, (&input, _))| Restriction { child: probe.child, column, input })
                .collect::<Vec<_>>()
        };
        required.filter(|_| !self.is_hub(leaf)).flat_map(of_probe).collect()
    }
}
