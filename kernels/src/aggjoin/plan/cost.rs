//! The cost model, in nanoseconds of one core, and the gate that leaves a query native where fusing would lose.
//!
//! The constants are rough, and come from timing both plans on foreign-key stars, many-to-many joins and TPC-H, on an AMD
//! EPYC with 32 MiB of L3. `make bench BASELINE=without:aggjoin` shows where the gate lets a loss through.

use std::collections::HashSet;
use std::fmt;

use super::hub::HubKind;
use super::node::Shortcut;
use super::tree::{Edge, Graph, Tree};
use crate::aggjoin::query::{Condition, Equality, Input, InputRef, JoinKind, Leaf, Query};
use crate::column::Kind;

const SCAN_PER_COLUMN: f64 = 1.0;
const DIRECT_ACCESS: f64 = 1.5;
const HASHED_ACCESS: f64 = 4.0;
const PER_KEY_COLUMN: f64 = 1.0;
const PER_TEXT_COLUMN: f64 = 4.0;
/// A text in a join key costs this much more. Such texts are long more often than groups are, and must then be fetched
/// to be compared.
const PER_PROBED_TEXT: f64 = 4.0;
const PER_AGGREGATE: f64 = 1.0;
/// An aggregate of texts compares each with the stored one, and copies the winner.
const PER_TEXT_AGGREGATE: f64 = 20.0;
/// A condition on an aggregate takes a product, and a count of its own.
const PER_TEST: f64 = 2.0;
const EXPAND: f64 = 1.0;
/// What each key costs in growing its table, merging that with those of other threads, and reading it out.
const PER_DIRECT_KEY: f64 = 8.0;
const PER_HASHED_KEY: f64 = 40.0;
/// A hashed table of more keys is flushed and built again, which costs up to three times as much a key.
const FLUSHED_KEYS: f64 = 3e6;
/// A wider key costs in proportion, since the empty rows of its table are as wide.
const NARROW_KEY_WORDS: f64 = 3.0;
const PER_UNPACKED_GROUP: f64 = 3.0;
const PER_LIST_ENTRY: f64 = 50.0;
/// Logging a row, sorting it by a dense key and merging it into its list.
const PER_LOGGED_ROW: f64 = 12.0;
/// Lists are logged if a table of their entries would leave the cache, and would not be much smaller than the log.
const FEWEST_LOGGED_ENTRIES: f64 = 50_000.0;
pub const MOST_ROWS_PER_LOGGED_ENTRY: f64 = 16.0;
/// Dense groups have a direct table, which is quicker if it merges more rows than this. It also keeps a list in the order
/// of its groups, which the outer product of long lists gains from.
const MOST_ROWS_PER_LOGGED_DENSE_ENTRY: f64 = 2.0;
const MOST_LOGGED_DENSE_GROUPS: f64 = 16.0;
/// Codes cost one more look-up for each entry of the list and of the parent, and so need many rows for each.
pub(super) const ROWS_PER_CODED_ENTRY: f64 = 8.0;
/// Without statistics a list is taken to have one entry, and may have thousands. A tree that walks no such list costs at
/// worst what its inputs do, and is preferred unless it looks so many times dearer.
const UNKNOWN_LISTS_FACTOR: f64 = 4.0;
/// The host reads a leaf of fewer rows mostly on one thread.
const PARALLEL_ROWS: f64 = 200_000.0;

/// Logging a row of an ordered node, sorting it, and copying its states to their place.
const PER_ORDERED_ROW: f64 = 25.0;
/// Merging the rows of equal times costs a third of sorting them, if the table stays in cache. Each thread has one.
const LEAST_ROWS_PER_TIME: f64 = 16.0;
const MOST_MERGED_TIMES: f64 = 100_000.0;
/// One search of an ordered summary, for each axis.
const PER_ORDERED_SEARCH: f64 = 20.0;
/// An ordered list is searched once for each of its entries, whether or not that has a partner. So beyond this many
/// entries a key, the searches may outnumber the pairs, and they must then be few beside the child's rows.
const MOST_ORDERED_ENTRIES: f64 = 64.0;

const NATIVE_COMPARISON: f64 = 3.0;
const NATIVE_BUILD: f64 = 25.0;
const NATIVE_PROBE: f64 = 3.0;
const NATIVE_TEXT_KEY: f64 = 25.0;
const NATIVE_OUTPUT: f64 = 3.0;
const NATIVE_GROUP: f64 = 40.0;
/// A join to so few rows stays in the first-level cache, and is mostly an array look-up.
const TINY_BUILD_ROWS: f64 = 4096.0;
const TINY_BUILD_FACTOR: f64 = 0.3;

/// An access to a table of this many keys takes twice as long as one to a table in cache.
const KEYS_IN_CACHE: f64 = 500_000.0;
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
/// Two distinct counts that are within this factor may well be the same.
const SKETCH_ERROR: f64 = 2.5;
/// Distinct counts are sketches: a column is taken to repeat only with more rows a value than this.
const REPEATS: f64 = 1.5;

/// Keys drawn at random from as many values repeat 1.6 times. With fewer rows a value than this, they may well be unique.
const UNIQUE_REPEATS: f64 = 1.4;
/// One table for unique keys has a slot for every value, and clearing a slot costs this part of accumulating a row.
const MOST_SLOTS_PER_ROW: f64 = 32.0;
/// The groups of a leaf with a shortcut get codes, which must stay in cache.
const MOST_SHARED_CODES: f64 = 30_000.0;
/// Lists of fewer rows are built within the cache, and are as quick as one table for unique keys that are not dense.
const FEWEST_SPARSE_UNIQUE_ROWS: f64 = 100_000.0;

/// A root table of more than this part of the memory limit spills.
const SPILLING_SHARE: f64 = 0.5;
/// A root table that takes more than this part of the joined rows has saved few of them.
const UNREDUCED_SHARE: f64 = 0.5;

pub struct Estimate {
    fused: f64,
    /// How much of the fused cost goes into pairing lists with a leaf that only one thread reads.
    serial: f64,
    /// The table of each node.
    pub tables: Vec<TableSize>,
    /// The rows that reach the root's table, and the groups that they make.
    root_rows: f64,
    groups: f64,
    pub root_is_direct: bool,
    /// The bytes of the root's table, if it pairs lists and statistics tell how many groups they make. Otherwise zero.
    paired_bytes: f64,
    /// Whether some node looks up lists, or a table that has been flushed. Row for row, that is slower than the native join.
    bulky: bool,
    /// Whether some node searches ordered lists beyond [`MOST_ORDERED_ENTRIES`].
    searches_long_lists: bool,
    /// Whether some node walks lists of whose length statistics say nothing.
    walks_unknown_lists: bool,
}

#[derive(Clone, Copy, Default)]
pub struct TableSize {
    /// The rows that reach the table, and the entries that they make in it.
    pub rows: f64,
    pub entries: f64,
    /// See [`Expected::coding_limit`](super::node::Expected::coding_limit).
    pub coding_limit: f64,
    /// Whether it is ordered, and has so many rows for each key and time that merging them pays.
    pub times_repeat: bool,
    pub shortcut: Shortcut,
    /// See [`Expected::offers_codes`](super::node::Expected::offers_codes).
    pub offers_codes: bool,
}

impl Estimate {
    pub fn groups(&self) -> f64 {
        self.groups
    }

    /// Counts the work of turning the root's bitmaps into so many groups.
    pub fn unpack_to(&mut self, groups: f64) {
        self.fused += groups * PER_UNPACKED_GROUP;
        self.groups = groups;
    }

    /// The cost by which the trees of one query are compared. It counts serial work twice. The gate does not, because the
    /// native plan is no more parallel.
    pub fn elapsed(&self) -> f64 {
        (self.fused + self.serial) * if self.walks_unknown_lists { UNKNOWN_LISTS_FACTOR } else { 1.0 }
    }
}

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

/// What a summary is expected to hold.
#[derive(Clone, Default)]
struct Shape {
    keys: f64,
    entries: f64,
    carried: Vec<InputRef>,
    /// What it costs to add one row to its states.
    aggregates: f64,
    /// Its own leaf and those below it.
    leaves: Vec<usize>,
    shortcut: Shortcut,
}

/// Distinct combinations of these inputs before any filter, for as many rows.
pub fn distinct_keys(query: &Query, inputs: &[InputRef]) -> f64 {
    let distinct = |&at: &InputRef| query.input(at).distinct.unwrap_or(query.leaves[at.leaf].rows).max(1.0);
    let of_leaf = |inputs: &[InputRef]| {
        let widest = inputs.iter().map(distinct).fold(query.leaves[inputs[0].leaf].rows, f64::max);
        let once = inputs.iter().enumerate().filter(|&(index, at)| !inputs[..index].contains(at));
        once.map(|(_, at)| distinct(at)).product::<f64>().min(widest)
    };
    inputs.chunk_by(|a, b| a.leaf == b.leaf).map(of_leaf).product()
}

/// As [`distinct_keys`], if statistics tell of every one of the inputs.
fn distinct_if_known(query: &Query, inputs: &[InputRef]) -> Option<f64> {
    inputs.iter().all(|&at| query.input(at).distinct.is_some()).then(|| distinct_keys(query, inputs))
}

/// Whether statistics suggest that a leaf has one row for each of its keys, and that so many `rows` fill a grid of those.
fn is_dimension(query: &Query, key: &[InputRef], rows: f64) -> bool {
    let extent = |&at: &InputRef| query.input(at).range.map(|(low, high)| high as f64 - low as f64 + 1.0);
    key.first().zip(key.iter().map(extent).product::<Option<f64>>()).is_some_and(|(at, slots)| {
        let all_rows = query.leaves[at.leaf].unfiltered_rows;
        all_rows <= slots.min(UNIQUE_REPEATS * distinct_keys(query, key)) && slots <= MOST_SLOTS_PER_ROW * rows.max(1e3)
    })
}

/// Whether a leaf may well have one row for each of these keys, which no grid can hold.
fn are_sparse_ids(query: &Query, key: &[InputRef]) -> bool {
    key.iter().any(|&at| !query.input(at).dense)
        && query.leaves[key[0].leaf].unfiltered_rows <= UNIQUE_REPEATS * distinct_keys(query, key)
}

fn inputs_at(query: &Query, inputs: &[InputRef]) -> Vec<Input> {
    inputs.iter().map(|&at| query.input(at)).collect()
}

fn is_direct(inputs: &[Input], keys: f64) -> bool {
    inputs.iter().all(|input| input.dense)
        && inputs.iter().filter_map(|input| input.distinct).product::<f64>() <= (8.0 * keys).max(16384.0)
}

/// How many times slower a table of so many keys is than one in cache.
fn misses(keys: f64) -> f64 {
    1.0 + (keys / KEYS_IN_CACHE).min(2.0)
}

/// What it costs to add one row to the states that the leaves `within` have. Products share a state if they differ only
/// in what other leaves bring.
fn aggregating(query: &Query, within: impl Fn(usize) -> bool) -> f64 {
    let mut states = Vec::new();
    for aggregate in &query.aggregates {
        for branch in &aggregate.branches {
            let is_test = |condition: &&Condition| matches!(condition, Condition::True(at) if within(at.leaf));
            for product in &branch.products {
                let factors = Vec::from_iter(product.factors.iter().copied().filter(|at| within(at.leaf)));
                let state = (aggregate.function, factors, Vec::from_iter(branch.conditions.iter().filter(is_test)));
                states.extend((!states.contains(&state)).then_some(state));
            }
        }
    }
    let cost = |&at: &InputRef| if query.input(at).kind == Kind::Text { PER_TEXT_AGGREGATE } else { PER_AGGREGATE };
    states.iter().map(|(_, factors, tests)| factors.iter().map(cost).sum::<f64>() + tests.len() as f64 * PER_TEST).sum()
}

/// What it costs to find one row of a table with so many keys.
fn access(inputs: &[Input], keys: f64) -> f64 {
    let column = |input: &Input| if input.kind == Kind::Text { PER_TEXT_COLUMN } else { PER_KEY_COLUMN };
    let table = if is_direct(inputs, keys) { DIRECT_ACCESS } else { HASHED_ACCESS };
    table * misses(keys) + inputs.iter().map(column).sum::<f64>()
}

/// What one key costs a table, beside finding it.
fn upkeep(inputs: &[Input], keys: f64) -> f64 {
    let words: usize = inputs.iter().map(|input| input.kind.words()).sum();
    let hashed = PER_HASHED_KEY * (words as f64 / NARROW_KEY_WORDS).max(1.0) * (keys / FLUSHED_KEYS).clamp(1.0, 3.0);
    if is_direct(inputs, keys) { PER_DIRECT_KEY } else { hashed }
}

/// The memory of a table with a word for each aggregate; zero if nothing is known of a column of its key.
fn table_bytes(inputs: &[Input], keys: f64, aggregates: usize) -> f64 {
    let Some(grid) = inputs.iter().map(|input| input.distinct).product::<Option<f64>>() else { return 0.0 };
    let key_words: usize = inputs.iter().map(|input| input.kind.words()).sum();
    // A hashed table is at most half full.
    8.0 * if is_direct(inputs, keys) {
        grid * aggregates.max(1) as f64
    } else {
        2.0 * keys * (key_words + aggregates) as f64
    }
}

/// Up to how many keys a bitmap or a Bloom filter on this input of a leaf drops enough rows to pay for itself.
pub fn bloom_filter_limit(rows: f64, input: Input) -> f64 {
    (rows / 16.0).min(input.distinct.unwrap_or(rows) / 4.0)
}

/// How many rows a scan in effect gives, when a join's filter lets it skip all but those that survive.
fn after_pushdown(rows: f64, surviving: f64) -> f64 {
    rows.min(2.0 * surviving + 0.25 * rows)
}

fn sides(keys: &[Equality]) -> (Vec<InputRef>, Vec<InputRef>) {
    keys.iter().map(|key| (key.left, key.right)).unzip()
}

/// The share of the parent's rows that the edge lets through.
fn survival(query: &Query, edge: &Edge, child: &Shape) -> f64 {
    let (left, right) = sides(&edge.keys);
    // Where the parent's distinct count is unknown, its keys are taken to be among the child's.
    let known = left.iter().all(|&at| query.input(at).distinct.is_some());
    let domain = distinct_keys(query, &right).max(if known { distinct_keys(query, &left) } else { 1.0 });
    // A child that repeats its keys holds events, not a choice of entities, and so has the keys that are common.
    let repeats = query.leaves[edge.child].rows > REPEATS * distinct_keys(query, &right);
    match edge.kind {
        JoinKind::Inner if repeats => 1.0,
        JoinKind::Inner | JoinKind::Semi => (SKETCH_ERROR * child.keys / domain).min(1.0),
        JoinKind::Left | JoinKind::Anti => 1.0,
    }
}

/// How many rows the leaf's scan gives, after the filters that its children push into it.
fn delivered(query: &Query, leaf: usize, edges: &[Edge], shapes: &[Shape]) -> f64 {
    let rows = query.leaves[leaf].rows.max(1.0);
    let pushes = |edge: &&Edge| {
        edge.kind.needs_partner()
            && edge.keys.iter().any(|key| shapes[edge.child].keys <= bloom_filter_limit(rows, query.input(key.left)))
    };
    let filtered = |edge: &Edge| after_pushdown(rows, rows * survival(query, edge, &shapes[edge.child]) / SKETCH_ERROR);
    edges.iter().filter(pushes).map(filtered).fold(rows, f64::min)
}

/// What is expected of one node.
struct Load {
    /// The rows that its scan gives, those that pass its probes, and how many pairs each of the latter becomes.
    read: f64,
    rows: f64,
    fan_out: f64,
    /// The keys towards its parent, and the entries that they have.
    keys: f64,
    entries: f64,
}

fn shortcut(query: &Query, key: &[InputRef], carried: &[InputRef], load: Load) -> Shortcut {
    let Load { read, rows, fan_out, keys, entries } = load;
    let may_be_dense =
        |input: Input| input.kind.words() == 1 && !input.kind.is_float() && (input.dense || input.distinct.is_none());
    let beats_table = match carried.iter().all(|&at| query.input(at).dense) {
        true => {
            rows * fan_out <= MOST_ROWS_PER_LOGGED_DENSE_ENTRY * entries && entries <= MOST_LOGGED_DENSE_GROUPS * keys
        }
        false => rows * fan_out <= MOST_ROWS_PER_LOGGED_ENTRY * entries,
    };
    if distinct_if_known(query, carried).is_some_and(|codes| codes > MOST_SHARED_CODES) {
        Shortcut::None
    } else if fan_out <= UNIQUE_REPEATS && is_dimension(query, key, rows.min(read)) {
        Shortcut::DenseUnique
    } else if carried.is_empty() {
        Shortcut::None
    } else if fan_out <= UNIQUE_REPEATS && rows >= FEWEST_SPARSE_UNIQUE_ROWS && are_sparse_ids(query, key) {
        Shortcut::SparseUnique
    } else if matches!(key, &[at] if may_be_dense(query.input(at))) && entries >= FEWEST_LOGGED_ENTRIES && beats_table {
        Shortcut::LoggedLists
    } else {
        Shortcut::None
    }
}

/// Costs the tree, and puts each leaf's edges in the order to probe them: those that drop the most rows first, and
/// those that multiply rows last.
pub fn estimate(query: &Query, tree: &mut Tree) -> Estimate {
    let keys_up: Vec<Vec<InputRef>> =
        tree.edges_up().iter().map(|edge| edge.map_or_else(Vec::new, |e| sides(&e.keys).1)).collect();
    let times: Vec<Vec<InputRef>> =
        tree.edges_up().iter().map(|edge| edge.iter().flat_map(|e| &e.axes).map(|axis| axis.time).collect()).collect();
    let mut shapes = vec![Shape::default(); query.leaves.len()];
    let mut estimate = Estimate {
        fused: 0.0,
        serial: 0.0,
        tables: vec![TableSize::default(); shapes.len()],
        root_rows: 0.0,
        groups: 1.0,
        root_is_direct: false,
        paired_bytes: 0.0,
        bulky: false,
        searches_long_lists: false,
        walks_unknown_lists: false,
    };
    for &leaf in &tree.order {
        let rank = |edge: &Edge| {
            let child = &shapes[edge.child];
            survival(query, edge, child) * if child.carried.is_empty() { 1.0 } else { 2.0 * child.entries / child.keys }
        };
        let hub = tree.hub.filter(|_| leaf == tree.root());
        let first_probe = usize::from(hub.is_some());
        tree.edges[leaf][first_probe..].sort_by(|a, b| rank(a).total_cmp(&rank(b)));
        let (edges, inputs) = (&tree.edges[leaf], &query.leaves[leaf].inputs);

        let mut rows = query.leaves[leaf].rows.max(1.0);
        if hub == Some(HubKind::Keyed) {
            // A keyed hub probes shards that are in cache, and has no table.
            estimate.fused += rows * (edges.len() - 1) as f64 * access(inputs, rows.min(KEYS_IN_CACHE / 8.0));
            estimate.groups = rows;
            break;
        }
        let read = if hub.is_some() { shapes[edges[0].child].entries } else { delivered(query, leaf, edges, &shapes) };
        rows = if hub.is_some() { read } else { rows };
        estimate.fused += read * inputs.iter().map(|input| SCAN_PER_COLUMN + input.cost).sum::<f64>();

        let mut carried: Vec<InputRef> = tree.own_groups(leaf).iter().map(|group| group.input).collect();
        let mut filled_key = inputs_at(query, &[&keys_up[leaf][..], &carried].concat());
        let (mut fan_out, mut lists) = (1.0, Vec::new());
        for edge in &edges[first_probe..] {
            let child = &shapes[edge.child];
            estimate.bulky |=
                child.shortcut != Shortcut::DenseUnique && (!child.carried.is_empty() || child.keys > FLUSHED_KEYS);
            let key = inputs_at(query, &keys_up[edge.child]);
            let texts = key.iter().filter(|input| input.kind == Kind::Text).count() as f64;
            estimate.fused += rows.min(read) * fan_out * (access(&key, child.keys) + texts * PER_PROBED_TEXT);
            if !edge.axes.is_empty() {
                let searches = rows * fan_out * child.entries / child.keys;
                estimate.fused += searches * (PER_ORDERED_SEARCH * edge.axes.len() as f64 + child.aggregates);
                estimate.searches_long_lists |=
                    child.entries / child.keys > MOST_ORDERED_ENTRIES && searches > query.leaves[edge.child].rows;
            }
            rows = (rows * survival(query, edge, child)).max(1.0);
            if !child.carried.is_empty() {
                estimate.walks_unknown_lists |= distinct_if_known(query, &keys_up[edge.child]).is_none();
                fan_out *= child.entries / child.keys;
                lists.push((edge.child, rows * fan_out));
                carried.extend(&child.carried);
            }
        }
        let leaves = Vec::from_iter(edges.iter().flat_map(|edge| &shapes[edge.child].leaves).copied().chain([leaf]));
        let aggregates = aggregating(query, |other| leaves.contains(&other));
        let (key, pairs) = ([&keys_up[leaf][..], &carried].concat(), rows * fan_out);
        let keys = distinct_keys(query, &keys_up[leaf]).min(rows);
        let entries = (keys * distinct_keys(query, &carried)).min(distinct_keys(query, &key)).min(pairs).max(keys);
        let has_table = hub != Some(HubKind::Pairing { distinct: true });

        let is_child_of_hub = tree.hub.is_some() && tree.edges[tree.root()].iter().any(|edge| edge.child == leaf);
        let may_bypass = !is_child_of_hub && times[leaf].is_empty() && leaf != tree.root();
        let load = Load { rows, read, fan_out, keys, entries };
        let shortcut = if may_bypass { shortcut(query, &keys_up[leaf], &carried, load) } else { Shortcut::None };
        let is_unique = shortcut == Shortcut::DenseUnique;
        let entries = if is_unique { keys } else { entries };
        let coding_limit = pairs / ROWS_PER_CODED_ENTRY;
        // Any other table is decoded when it is full, which pays only if it has few entries.
        let keeps_codes = leaf == tree.root() && tree.hub.is_none();
        let mut pairing = 0.0;
        for (child, pairs) in lists {
            let mut groups = inputs_at(query, &shapes[child].carried);
            let codes = distinct_keys(query, &shapes[child].carried).min(shapes[child].entries);
            let as_codes = vec![Input { kind: Kind::I64, dense: true, distinct: Some(codes), ..groups[0] }];
            let has_few_entries = keeps_codes || entries <= coding_limit || distinct_if_known(query, &key).is_none();
            let is_logged = shapes[child].shortcut == Shortcut::LoggedLists;
            estimate.tables[child].offers_codes = is_unique || is_logged || has_table && has_few_entries;
            if shapes[child].shortcut == Shortcut::DenseUnique {
                filled_key.extend(if estimate.tables[child].offers_codes { as_codes } else { groups });
                continue;
            }
            if is_logged {
                groups = as_codes;
            } else if has_table && has_few_entries && !is_direct(&groups, codes) {
                estimate.tables[child].coding_limit = coding_limit;
                if shapes[child].entries <= coding_limit {
                    estimate.fused += shapes[child].entries * access(&groups, codes) + codes * upkeep(&groups, codes);
                    groups = as_codes;
                }
            }
            pairing += pairs * EXPAND * (1 + groups.len()) as f64;
            filled_key.extend(groups);
        }
        let find = match filled_key.split_at(keys_up[leaf].len()) {
            (_, groups) if shortcut == Shortcut::LoggedLists => PER_LOGGED_ROW + access(groups, 0.0),
            (edge, []) if is_unique => access(edge, entries),
            (edge, groups) if is_unique => access(edge, entries) + access(groups, 0.0),
            _ if has_table && !key.is_empty() => access(&filled_key, entries),
            _ => 0.0,
        };
        pairing += pairs * (find + aggregates * if has_table { misses(entries) } else { 1.0 });
        estimate.fused +=
            pairing + if times[leaf].is_empty() { 0.0 } else { pairs * (PER_ORDERED_ROW + 2.0 * aggregates) };
        if hub.is_none() && query.leaves[leaf].rows < PARALLEL_ROWS {
            estimate.serial += pairing * (1.0 - 1.0 / fan_out);
        }
        if shortcut != Shortcut::None && !carried.is_empty() {
            // A group is numbered by its thread, and then among all of them.
            let (groups, codes) = (inputs_at(query, &carried), distinct_keys(query, &carried).min(entries));
            estimate.fused += 2.0 * codes * upkeep(&groups, codes);
        }
        if has_table && !is_unique && shortcut != Shortcut::LoggedLists {
            let stored_key = if keeps_codes { filled_key } else { inputs_at(query, &key) };
            estimate.root_is_direct = leaf == tree.root() && is_direct(&stored_key, entries);
            let listing = if !carried.is_empty() && leaf != tree.root() { PER_LIST_ENTRY } else { 0.0 };
            estimate.fused += entries * (upkeep(&stored_key, entries) + aggregates + listing);
        }
        if leaf == tree.root() && has_table && fan_out > 1.0 {
            estimate.paired_bytes = table_bytes(&inputs_at(query, &key), entries, query.aggregates.len());
        }
        let distinct_times = times[leaf].iter().map(|&time| distinct_keys(query, &[time])).reduce(f64::max);
        let times_repeat =
            distinct_times.is_some_and(|times| entries * times <= MOST_MERGED_TIMES.min(pairs / LEAST_ROWS_PER_TIME));
        estimate.tables[leaf] = TableSize { rows: pairs, entries, times_repeat, shortcut, ..TableSize::default() };
        estimate.groups = entries;
        estimate.root_rows = pairs;
        shapes[leaf] = Shape { keys, entries, carried, aggregates, leaves, shortcut };
    }
    estimate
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
