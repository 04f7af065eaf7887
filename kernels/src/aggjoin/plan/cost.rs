//! What a join tree costs, in nanoseconds of one core.
//!
//! The constants are rough, and come from timing both plans on foreign-key stars, many-to-many joins and TPC-H, on an AMD
//! EPYC with 32 MiB of L3. `make bench BASELINE=without:aggjoin` shows where the gate lets a loss through.

use super::hub::HubKind;
use super::node::Shortcut;
use super::shortcut::{self, Load};
use super::tree::{Edge, Tree};
use crate::aggjoin::query::{Condition, Equality, Input, InputRef, JoinKind, Query};
use crate::column::Kind;

pub(super) const SCAN_PER_COLUMN: f64 = 1.0;
const DIRECT_ACCESS: f64 = 1.5;
const HASHED_ACCESS: f64 = 4.0;
const PER_KEY_COLUMN: f64 = 1.0;
const PER_TEXT_COLUMN: f64 = 4.0;
/// A text in a join key costs this much more. Such texts are long more often than groups are, and must then be fetched
/// to be compared.
const PER_PROBED_TEXT: f64 = 4.0;
pub(super) const PER_AGGREGATE: f64 = 1.0;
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
/// Codes cost one more look-up for each entry of the list and of the parent, and so need many rows for each.
pub(super) const ROWS_PER_CODED_ENTRY: f64 = 8.0;
/// Without statistics a list is taken to have one entry, and may have thousands. A tree that walks no such list costs at
/// worst what its inputs do, and is preferred unless it looks so many times dearer.
const UNKNOWN_LISTS_FACTOR: f64 = 4.0;
/// Without statistics, a leaf is taken for a dimension if its lists stay in cache, and its parent has many more rows.
const MOST_DIMENSION_ROWS: f64 = 200_000.0;
const FEWEST_FACTS_PER_DIMENSION_ROW: f64 = 16.0;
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

/// An access to a table of this many keys takes twice as long as one to a table in cache.
pub(super) const KEYS_IN_CACHE: f64 = 500_000.0;
/// Two distinct counts that are within this factor may well be the same.
const SKETCH_ERROR: f64 = 2.5;
/// Distinct counts are sketches: a column is taken to repeat only with more rows a value than this.
pub(super) const REPEATS: f64 = 1.5;

pub struct Estimate {
    pub(super) fused: f64,
    /// How much of the fused cost goes into pairing lists with a leaf that only one thread reads.
    serial: f64,
    /// How many entries one key could have, summed over the nodes with lists. A single list must fit in memory.
    longest_lists: f64,
    /// The table of each node.
    pub tables: Vec<TableSize>,
    /// The rows that reach the root's table, and the groups that they make.
    pub(super) root_rows: f64,
    pub(super) groups: f64,
    pub root_is_direct: bool,
    /// The bytes of the root's table, if it pairs lists and statistics tell how many groups they make. Otherwise zero.
    pub(super) paired_bytes: f64,
    /// Whether some node looks up lists, or a table that has been flushed. Row for row, that is slower than the native join.
    pub(super) bulky: bool,
    /// Whether some node searches ordered lists beyond [`MOST_ORDERED_ENTRIES`].
    pub(super) searches_long_lists: bool,
    /// Whether some node walks lists of whose length statistics say nothing.
    walks_unknown_lists: bool,
    /// Whether one of those is of a leaf that is not taken for a dimension, or meets groups that may be as many as the rows.
    walks_other_unknown_lists: bool,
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

    /// Whether it walks lists of unknown length, and all are of leaves that look like dimensions.
    pub fn guesses_dimensions(&self) -> bool {
        self.walks_unknown_lists && !self.walks_other_unknown_lists
    }

    /// The cost by which the trees of one query are compared. It counts serial work twice. The gate does not, because the
    /// native plan is no more parallel. Of trees that cost nearly the same, it prefers the one whose lists cannot be long.
    pub fn elapsed(&self) -> f64 {
        (self.fused + self.serial + self.longest_lists * EXPAND)
            * if self.walks_unknown_lists { UNKNOWN_LISTS_FACTOR } else { 1.0 }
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
pub(super) fn distinct_if_known(query: &Query, inputs: &[InputRef]) -> Option<f64> {
    inputs.iter().all(|&at| query.input(at).distinct.is_some()).then(|| distinct_keys(query, inputs))
}

pub(super) fn inputs_at(query: &Query, inputs: &[InputRef]) -> Vec<Input> {
    inputs.iter().map(|&at| query.input(at)).collect()
}

fn is_direct(inputs: &[Input], keys: f64) -> bool {
    inputs.iter().all(|input| input.dense)
        && inputs.iter().filter_map(|input| input.distinct).product::<f64>() <= (8.0 * keys).max(16384.0)
}

/// How many times slower a table of so many keys is than one in cache.
pub(super) fn misses(keys: f64) -> f64 {
    1.0 + (keys / KEYS_IN_CACHE).min(2.0)
}

/// What it costs to add one row to the states that the leaves `within` have. Products share a state if they differ only
/// in what other leaves bring.
pub(super) fn aggregating(query: &Query, within: impl Fn(usize) -> bool) -> f64 {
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
pub(super) fn access(inputs: &[Input], keys: f64) -> f64 {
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
pub(super) fn after_pushdown(rows: f64, surviving: f64) -> f64 {
    rows.min(2.0 * surviving + 0.25 * rows)
}

pub(super) fn sides(keys: &[Equality]) -> (Vec<InputRef>, Vec<InputRef>) {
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
        longest_lists: 0.0,
        tables: vec![TableSize::default(); shapes.len()],
        root_rows: 0.0,
        groups: 1.0,
        root_is_direct: false,
        paired_bytes: 0.0,
        bulky: false,
        searches_long_lists: false,
        walks_unknown_lists: false,
        walks_other_unknown_lists: false,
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
        let has_unknown_groups = distinct_if_known(query, &carried).is_none();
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
                if distinct_if_known(query, &keys_up[edge.child]).is_none() {
                    let most = MOST_DIMENSION_ROWS.min(query.leaves[leaf].rows / FEWEST_FACTS_PER_DIMENSION_ROW);
                    estimate.walks_unknown_lists = true;
                    estimate.walks_other_unknown_lists |=
                        query.leaves[edge.child].unfiltered_rows > most || has_unknown_groups;
                }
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
        let shortcut =
            if may_bypass { shortcut::choose(query, &keys_up[leaf], &carried, load) } else { Shortcut::None };
        let is_unique = shortcut == Shortcut::DenseUnique;
        let entries = if is_unique { keys } else { entries };
        let coding_limit = pairs / ROWS_PER_CODED_ENTRY;
        // Any other table is decoded when it is full, which pays only if it has few entries.
        let keeps_codes = leaf == tree.root() && tree.hub.is_none();
        let mut pairing = 0.0;
        for (child, pairs) in lists {
            let mut groups = inputs_at(query, &shapes[child].carried);
            let codes = distinct_keys(query, &shapes[child].carried).min(shapes[child].entries);
            estimate.longest_lists += codes;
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
            let codes = distinct_if_known(query, &carried).unwrap_or(shortcut::MOST_SHARED_CODES).min(entries);
            let groups = inputs_at(query, &carried);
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
