//! A summary for an edge with inequalities. It keeps the child's rows, in a run for each key and in order of time, and
//! gives a parent row the merged states of those within its band.
//!
//! ```text
//! index    | run of slot 1     | run of slot 2 ...     the time of each place
//! totals   for each term, what gives the state of any stretch of places
//! zones    the time of each place on a second axis, if there is one
//! lists    if the child carries groups, each has runs of its own: key -> | slot | groups | ...
//! ```

mod search;
mod totals;
mod writer;

pub use search::{Block, OrderedSearch};
pub use writer::{OrderedWriter, ordered_rows};

use super::{Formats, Shard, listed};
use crate::aggjoin::plan::Node;
use crate::error::Result;
use crate::host::scheduler::Workers;
use crate::host::{Buffer, SharedPool};
use crate::keys::{KeyTable, Shards};
use crate::ordered::{Index, Zones};
use crate::rows::RowStore;
use crate::text::Arena;
use totals::Totals;
use writer::stored_words;

/// The word of a list's entry that has the slot of its run. The first is the weight that every table has.
const SLOT_WORD: usize = 1;
/// So many searches of the zones are tried, to see how long they are.
const TRIAL_SEARCHES: usize = 16;
/// Sorting a place by its second time costs about as much as walking over so many stretches.
const STRETCHES_PER_SORTED_PLACE: f64 = 2.0;

/// The places in one order, and each term's totals in that order.
struct Sorted {
    index: Index<u64>,
    totals: Vec<Totals>,
}

pub struct Ordered {
    first: Sorted,
    zones: Option<Zones<u64>>,
    /// The places in the order of the second axis. With these, the intervals that hold a point are those that have begun
    /// less those that have ended, however many there are.
    second: Option<Sorted>,
    lists: Option<Shard>,
    /// The long texts of the states.
    arena: Arena,
}

impl Ordered {
    /// `writers` is not empty.
    pub(crate) async fn build(
        pool: &SharedPool,
        (node, formats): (&Node, &Formats),
        writers: Vec<OrderedWriter>,
        workers: &Workers,
    ) -> Result<Self> {
        let (mut logs, mut stores, mut arena) = (Vec::new(), Vec::new(), Arena::new(pool));
        for writer in writers {
            logs.push(writer.log);
            stores.push(writer.words);
            arena.absorb(writer.arena);
        }
        let (store, index) = (RowStore::new(stores)?, Index::build(pool, logs, workers).await?);
        let lists = (!formats.group_words.is_empty()).then(|| lists_of(pool, formats, &index)).transpose()?;
        let first = Sorted::new(pool, node, &store, index, workers).await?;
        let mut summary = Self { first, zones: None, second: None, lists, arena };
        if node.axes.len() > 1 {
            let times: Buffer<u64> = store.numbers(pool, 0, summary.first.index.rows(), workers).await?;
            let zones = Zones::new(pool, &node.axes[1].axis, &times, summary.first.index.starts(), workers).await?;
            if summary.pays_to_subtract(node, &zones) {
                let index = summary.first.index.reordered(pool, times, workers).await?;
                summary.second = Some(Sorted::new(pool, node, &store, index, workers).await?);
            }
            summary.zones = Some(zones);
        }
        Ok(summary)
    }

    fn pays_to_subtract(&self, node: &Node, zones: &Zones<u64>) -> bool {
        let (Sorted { index, totals }, [first, second]) = (&self.first, [0, 1].map(|axis| &node.axes[axis].axis));
        let is_interval = !first.has_lower() && !second.has_upper();
        if !is_interval || !totals.iter().all(Totals::subtracts) || index.usable_rows() == 0 {
            return false;
        }
        let starts = index.starts();
        let stretches = |trial: usize| {
            let place = starts[0] + (index.usable_rows() as u64 * trial as u64 / TRIAL_SEARCHES as u64) as u32;
            let run = starts[starts.partition_point(|&start| start <= place) - 1];
            zones.stretches(run..place, zones.time(place), u64::MAX).count()
        };
        let each = (0..TRIAL_SEARCHES).map(stretches).sum::<usize>() as f64 / TRIAL_SEARCHES as f64;
        let lists = self.lists.as_ref().map_or(1.0, |lists| index.runs() as f64 / lists.index.key_count() as f64);
        (each - 1.0) * lists * node.expected.parent_rows > STRETCHES_PER_SORTED_PLACE * index.usable_rows() as f64
    }

    /// The number of runs, which is zero only if no row can match.
    pub fn runs(&self) -> usize {
        self.first.index.runs().min(self.first.index.usable_rows())
    }

    pub fn has_two_orders(&self) -> bool {
        self.second.is_some()
    }

    pub fn bytes(&self) -> usize {
        let sorted = [&self.first].into_iter().chain(&self.second);
        let sorted = sorted.map(|sorted| sorted.index.bytes() + sorted.totals.iter().map(Totals::bytes).sum::<usize>());
        let lists = self.lists.iter().map(|lists| lists.index.bytes() + lists.entries().bytes());
        sorted.chain(lists).chain(self.zones.iter().map(Zones::bytes)).sum::<usize>() + self.arena.bytes()
    }
}

impl Sorted {
    async fn new(
        pool: &SharedPool,
        node: &Node,
        store: &RowStore,
        index: Index<u64>,
        workers: &Workers,
    ) -> Result<Self> {
        let mut terms = Vec::new();
        for (term, words) in stored_words(node).into_iter().enumerate() {
            let mut columns = Vec::new();
            for word in words {
                columns.push(store.numbers(pool, word, index.rows(), workers).await?);
            }
            terms.push((node.accumulations[term].kind, columns));
        }
        let totals = |(kind, columns): (_, Vec<Buffer<u64>>)| match columns.is_empty() {
            true => Ok(Totals::Ones),
            // SAFETY: the writers put the texts into the arenas that the summary keeps beside its totals.
            false => unsafe { Totals::new(pool, kind, columns) },
        };
        let totals = workers.map(terms, totals).await?;
        Ok(Self { index, totals })
    }
}

/// For each key towards the parent, an entry for each of its runs.
fn lists_of(pool: &SharedPool, formats: &Formats, index: &Index<u64>) -> Result<Shard> {
    let mut table = KeyTable::new(pool, &formats.table, SLOT_WORD + 1, index.runs())?;
    // The keys come in the order of their hashes, which would crowd a table that was still growing.
    table.reserve(index.runs())?;
    index.visit_keys(|keys, slots| {
        let rows = table.upsert(&keys, None)?;
        table.update_numbers(SLOT_WORD, rows.into_iter().zip(slots), |[word], slot| *word = slot);
        pool.poll()
    })?;
    listed::build_shard(pool, formats, table, &Shards::ONE, 0)
}
