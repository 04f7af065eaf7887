//! The gate, which holds the [cost](super::cost) of a tree against that of the native plan, and leaves a query native where
//! fusing would lose.

use std::collections::HashSet;
use std::fmt;

use super::cost::{
    Estimate, KEYS_IN_CACHE, PER_AGGREGATE, REPEATS, SCAN_PER_COLUMN, access, after_pushdown, aggregating,
    distinct_keys, inputs_at, misses, sides,
};
use super::node::Shortcut;
use super::tree::Graph;
use crate::aggjoin::query::{Equality, Input, InputRef, JoinKind, Leaf, Query};
use crate::column::Kind;

const NATIVE_COMPARISON: f64 = 3.0;
const NATIVE_BUILD: f64 = 25.0;
const NATIVE_PROBE: f64 = 3.0;
const NATIVE_TEXT_KEY: f64 = 25.0;
const NATIVE_OUTPUT: f64 = 3.0;
const NATIVE_GROUP: f64 = 40.0;
/// A join to so few rows stays in the first-level cache, and is mostly an array look-up.
const TINY_BUILD_ROWS: f64 = 4096.0;
const TINY_BUILD_FACTOR: f64 = 0.3;

/// Estimates take keys to be uniform, and so fall short of a many-to-many join's size by any factor, while the fused
/// cost is bound by the inputs. So there the native plan must promise to be this many times cheaper, for each such
/// join up to a few.
const MANY_TO_MANY_MARGIN: f64 = 3.0;
const MOST_MARGINS: usize = 3;
/// A single join with few rows for each key is nearly one along a foreign key. If its summaries are
/// [bulky](Estimate::bulky), it gets the whole margin only with at least this many rows for each key.
const FULL_MARGIN_REPEATS: f64 = 12.0;
/// Along foreign keys there is little to win, and an estimate that is a little off would make a loss of it.
const MANY_TO_ONE_MARGIN: f64 = 0.75;
/// Where every look-up is of a dense unique key, the estimates of the fused plan are too high by more than this.
/// That does not hold for the making of groups, which is the same work in both plans.
const DIMENSIONS_MARGIN: f64 = 1.2;
/// Along foreign keys, a smaller gain is not worth the risk of losing a filter that the native join pushes down.
const LEAST_MANY_TO_ONE_GAIN: f64 = 2e6;

/// A root table of more than this part of the memory limit spills.
const SPILLING_SHARE: f64 = 0.5;
/// A root table that takes more than this part of the joined rows has saved few of them.
const UNREDUCED_SHARE: f64 = 0.5;

#[derive(Clone, Copy, Debug)]
pub struct Costs {
    fused: f64,
    native: f64,
    /// If there is a many-to-many join, what the native cost is multiplied by.
    margin: Option<f64>,
    /// Whether every leaf but the root has [dense unique keys](Shortcut::DenseUnique).
    joins_dimensions: bool,
    /// [`Estimate::paired_bytes`], if that table takes nearly every joined row. Otherwise zero.
    unreduced_bytes: f64,
    joined: f64,
    groups: f64,
}

/// What it takes to judge a plan that is only a part of a query's work.
pub struct Estimates {
    pub fused: f64,
    pub native: f64,
    /// How much of the native cost goes into making the groups.
    pub native_grouping: f64,
    /// The rows of the join, and the groups that they make.
    pub joined: f64,
    pub groups: f64,
}

impl Costs {
    pub fn estimates(&self) -> Estimates {
        let Self { fused, native, joined, groups, .. } = *self;
        Estimates { fused, native, native_grouping: groups.min(joined) * NATIVE_GROUP, joined, groups }
    }

    /// Whether the fused plan would spill nearly every joined row under this memory limit. The native plan spills no
    /// more, and DuckDB's own aggregation does it faster.
    pub fn spills_every_pair(&self, memory_limit: usize) -> bool {
        self.unreduced_bytes > SPILLING_SHARE * memory_limit as f64
    }

    /// How much time fusing is thought to save; the gate opens when this is positive.
    pub fn gain(&self) -> f64 {
        match self.margin {
            Some(margin) => self.native * margin - self.fused,
            None if self.joins_dimensions => {
                let grouping = self.estimates().native_grouping;
                (self.native - grouping) * DIMENSIONS_MARGIN + grouping - self.fused - LEAST_MANY_TO_ONE_GAIN
            }
            None => self.native * MANY_TO_ONE_MARGIN - self.fused - LEAST_MANY_TO_ONE_GAIN,
        }
    }
}

impl fmt::Display for Costs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (fused, native) = (self.fused / 1e6, self.native / 1e6);
        let shape = if self.margin.is_some() { "many-to-many" } else { "many-to-one" };
        write!(f, "{shape}, estimated {fused:.2} ms fused and {native:.2} ms native")
    }
}

/// `least_joined` is the most rows that any root is expected to keep, each of which is in a joined row.
pub fn compare(query: &Query, graph: &Graph, estimate: &Estimate, least_joined: f64) -> Costs {
    let margin = match many_to_many(query, graph)[..] {
        _ if estimate.searches_long_lists => Some(0.0),
        [] => (query.compared_pairs > 0.0).then_some(1.0),
        [repeats] if estimate.bulky => {
            Some((MANY_TO_MANY_MARGIN * (repeats / FULL_MARGIN_REPEATS)).clamp(MANY_TO_ONE_MARGIN, MANY_TO_MANY_MARGIN))
        }
        ref joins => Some(MANY_TO_MANY_MARGIN.powi(joins.len().min(MOST_MARGINS) as i32)),
    };
    // The host estimates a join on several columns from one of them, and so promises more rows than foreign keys can give.
    // Out of cache our look-ups are no faster than its own, and only such rows would open the gate.
    let is_out_of_cache = estimate.tables.iter().any(|table| table.entries > KEYS_IN_CACHE);
    let largest_leaf = query.leaves.iter().map(|leaf| leaf.rows).fold(0.0, f64::max);
    let most_rows = if margin.is_none() && is_out_of_cache { largest_leaf } else { f64::INFINITY };
    // The host takes a SEMI join to keep a fifth of its rows, however few keys its other side has.
    let is_one_semi_join = query.leaves.len() == 2 && query.outer_joins.iter().any(|join| join.kind == JoinKind::Semi);
    let most_joined = if margin.is_none() && is_one_semi_join { least_joined } else { f64::INFINITY };
    let promised = query.native_joins.last().map_or(0.0, |join| join.output_rows.min(most_rows).min(most_joined));
    let joined = if margin.is_some() { promised.max(least_joined) } else { promised };
    let keys = || query.equalities.iter().chain(query.outer_joins.iter().flat_map(|join| &join.keys));
    let key_inputs: HashSet<InputRef> = keys().flat_map(|key| [key.left, key.right]).collect();
    let mut scans = 0.0;
    for (leaf, Leaf { inputs, rows, filter, block, .. }) in query.leaves.iter().enumerate() {
        let rows = if *block == 0 { after_pushdown(*rows, joined) } else { *rows };
        for (input, Input { cost, kind, .. }) in inputs.iter().enumerate() {
            let is_key = key_inputs.contains(&InputRef { leaf, input });
            scans += rows * (SCAN_PER_COLUMN + if is_key && *kind == Kind::Text { NATIVE_TEXT_KEY } else { 0.0 });
            // What no join needs is computed after the last.
            scans += cost * if is_key || *filter == Some(input) { rows } else { joined };
        }
    }
    let joins = query.native_joins.iter().map(|join| {
        let [build, probe, output] =
            [join.build_rows, join.probe_rows, join.output_rows.min(most_joined)].map(|rows| rows.min(most_rows));
        let speed = if build <= TINY_BUILD_ROWS { TINY_BUILD_FACTOR } else { misses(build) };
        build * NATIVE_BUILD + (after_pushdown(probe, output) * NATIVE_PROBE + output * NATIVE_OUTPUT) * speed
    });
    // A SEMI or ANTI join that builds on the parent visits each pair, though its output has none of them.
    let marks = query.outer_joins.iter().filter(|join| !join.kind.passes_columns()).map(|join| {
        let (parent, child) = (query.leaves[join.parent].rows, query.leaves[join.child].rows);
        let pairs = child * (parent / distinct_keys(query, &sides(&join.keys).0)).min(1.0);
        if child > parent { pairs * (NATIVE_PROBE + NATIVE_OUTPUT) * misses(parent) } else { 0.0 }
    });
    let grouping =
        if query.groups.is_empty() { 0.0 } else { access(&inputs_at(query, &query.groups), estimate.groups) };
    let aggregates = aggregating(query, |_| true).max(PER_AGGREGATE);
    let aggregate = joined * (grouping + aggregates) + estimate.groups.min(joined) * NATIVE_GROUP;

    Costs {
        fused: estimate.fused,
        native: scans
            + joins.chain(marks).sum::<f64>()
            + (joined - promised) * (NATIVE_PROBE + NATIVE_OUTPUT)
            + query.compared_pairs * NATIVE_COMPARISON
            + aggregate,
        margin,
        joins_dimensions: estimate.tables.iter().filter(|table| table.shortcut != Shortcut::DenseUnique).count() == 1,
        joined,
        groups: estimate.groups,
        unreduced_bytes: if estimate.root_rows > UNREDUCED_SHARE * joined { estimate.paired_bytes } else { 0.0 },
    }
}

/// For each pair of leaves that both repeat the whole key that they have in common, the rows for each key on the side
/// that has fewer. Infinite if that is not known.
fn many_to_many(query: &Query, graph: &Graph) -> Vec<f64> {
    // What a filter keeps is mostly a guess, and missing a many-to-many join costs far more than imagining one.
    let rows = |leaf: usize| query.leaves[leaf].rows.max(query.leaves[leaf].unfiltered_rows / 2.0);
    let repeats = |key: &[InputRef]| {
        let distinct: Option<f64> = key.iter().map(|&at| query.input(at).distinct).product();
        distinct.zip(key.first()).map_or(f64::INFINITY, |(distinct, at)| rows(at.leaf) / distinct)
    };
    let fewer = |keys: &[Equality]| {
        let (left, right) = sides(keys);
        repeats(&left).min(repeats(&right))
    };
    let left_joins = query.outer_joins.iter().filter(|join| join.kind.pads_with_nulls()).map(|join| fewer(&join.keys));
    left_joins.chain(graph.neighbours().map(|keys| fewer(&keys))).filter(|&repeats| repeats > REPEATS).collect()
}
