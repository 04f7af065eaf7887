//! Which [`Shortcut`] the estimates promise a node.

use super::cost::{distinct_if_known, distinct_keys};
use super::node::Shortcut;
use crate::aggjoin::query::{Input, InputRef, Query};

/// Keys drawn at random from as many values repeat 1.6 times. With fewer rows a value than this, they may well be unique.
const UNIQUE_REPEATS: f64 = 1.4;
/// One table for unique keys has a slot for every value, and clearing a slot costs this part of accumulating a row.
const MOST_SLOTS_PER_ROW: f64 = 32.0;
/// The groups of a leaf with a shortcut get codes, which must stay in cache.
pub const MOST_SHARED_CODES: f64 = 30_000.0;
/// Lists of fewer rows are built within the cache, and are as quick as one table for unique keys that are not dense.
const FEWEST_SPARSE_UNIQUE_ROWS: f64 = 100_000.0;

/// Lists are logged if a table of their entries would leave the cache, and would not be much smaller than the log.
const FEWEST_LOGGED_ENTRIES: f64 = 50_000.0;
pub const MOST_ROWS_PER_LOGGED_ENTRY: f64 = 16.0;
/// Dense groups have a direct table, which is quicker if it merges more rows than this. It also keeps a list in the order
/// of its groups, which the outer product of long lists gains from.
const MOST_ROWS_PER_LOGGED_DENSE_ENTRY: f64 = 2.0;
const MOST_LOGGED_DENSE_GROUPS: f64 = 16.0;

/// What is expected of one node.
pub struct Load {
    /// The rows that its scan gives, those that pass its probes, and how many pairs each of the latter becomes.
    pub read: f64,
    pub rows: f64,
    pub fan_out: f64,
    /// The keys towards its parent, and the entries that they have.
    pub keys: f64,
    pub entries: f64,
}

/// `key` is that towards the parent, and `carried` are the groups from the node and from below it.
pub fn choose(query: &Query, key: &[InputRef], carried: &[InputRef], load: Load) -> Shortcut {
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
