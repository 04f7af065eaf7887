//! Lists on a dense key, made by a counting sort.
//!
//! ```text
//!   log, in the order of arrival      sorted by key      lists: equal codes of a key are merged
//!   | key, code, weight | states |    7a 7b 7a 9b        7: a b    9: b
//! ```
//!
//! A table by key and group would miss the cache for each row, and then have to be sorted into lists all the same.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::accumulate::Additions;
use super::{Scope, lock};
use crate::aggjoin::edges::{Entries, Shard};
use crate::aggjoin::plan::MOST_ROWS_PER_LOGGED_ENTRY;
use crate::cache::prefetch;
use crate::column::{BATCH_ROWS, Kind, select};
use crate::error::Result;
use crate::host::Buffer;
use crate::keys::{Bounds, KeyColumn, KeyFormat, KeyTable, Shards};
use crate::words::WordColumns;

/// The first word of a record is its *head*: the low half of the key, the code of the groups, and the weight.
const CODE_BITS: u32 = 17;
const WEIGHT_BITS: u32 = 15;
const MOST_ROWS: usize = i32::MAX as usize;
/// A block of this size is one huge page.
const BLOCK_WORDS: usize = 1 << 18;
/// The log, its sorted copy, a table of the states and the lists exist at the same time.
const COPIES: usize = 4;
/// The index of the lists has a slot for every key within the bounds.
const MOST_SLOTS_PER_ROW: usize = 4;
/// Each shard reads the whole log for its own keys, so there are few.
const MOST_SHARDS: usize = 16;
const FEWEST_SHARD_ROWS: usize = 1 << 16;
/// So many records ahead, the place that a record is sorted to is fetched.
const RECORDS_AHEAD: usize = 16;

pub struct ListLog {
    /// The words of a record: the head, and the states that follow the weight.
    stride: usize,
    /// Blocks of records, in a list for each thread that writes at one time.
    blocks: Vec<Mutex<Vec<Buffer<u64>>>>,
    bytes: AtomicUsize,
    /// The rows that were logged, and the bounds of their keys.
    seen: Mutex<(usize, Bounds)>,
}

/// A log to which nothing more is added.
pub struct Logged {
    stride: usize,
    blocks: Vec<Buffer<u64>>,
    pub rows: usize,
    bounds: Bounds,
}

fn code_of(head: u64) -> u64 {
    head >> WEIGHT_BITS & ((1 << CODE_BITS) - 1)
}

/// How far the key lies above `low`, given that this fits 32 bits.
fn offset_of(head: u64, low: i64) -> usize {
    ((head >> 32) as u32).wrapping_sub(low as u32) as usize
}

/// The states of some records, with the weight first.
fn states_of(records: &[u64], stride: usize) -> WordColumns<'static> {
    let column = |word: usize| records.iter().skip(word).step_by(stride).copied();
    let weights = column(0).map(|head| head & ((1 << WEIGHT_BITS) - 1)).collect();
    WordColumns::numbers([weights].into_iter().chain((1..stride).map(|word| column(word).collect())))
}

impl ListLog {
    /// `None` if the rows that are expected would not fit in memory.
    pub fn new(scope: Scope) -> Option<Self> {
        let (stride, limits) = (scope.node.states.words(), &scope.context.limits);
        limits.can_keep(scope.node.expected.table_rows.saturating_mul(8 * stride * COPIES)).then(|| Self {
            stride,
            blocks: (0..limits.threads).map(|_| Mutex::default()).collect(),
            bytes: AtomicUsize::new(0),
            seen: Mutex::new((0, Bounds::empty(1))),
        })
    }

    /// Logs all the rows, or else none: if their keys prove sparse, if a table would be far smaller than the log, or if
    /// the memory is short. So many `groups` have a code.
    pub fn append(
        &self,
        scope: Scope,
        keys: &WordColumns,
        (codes, groups): (&[u64], usize),
        states: &WordColumns,
    ) -> Result<bool> {
        let weights = &*states[0];
        if groups > 1 << CODE_BITS || weights.iter().fold(0, |bits, weight| bits | weight) >> WEIGHT_BITS != 0 {
            return Ok(false);
        }
        let words = keys.rows * self.stride;
        let free = self.blocks.iter().find_map(|blocks| blocks.try_lock().ok());
        let mut blocks = free.unwrap_or_else(|| lock(&self.blocks[0]));
        if blocks.last().is_none_or(|last| last.len() + words > last.capacity()) {
            let capacity = blocks.last().map_or(0, |last| 4 * last.capacity()).min(BLOCK_WORDS).max(words);
            let bytes = self.bytes.fetch_add(8 * capacity, Relaxed) + 8 * capacity;
            if !scope.context.limits.can_keep(bytes.saturating_mul(COPIES)) {
                return Ok(false);
            }
            blocks.push(Buffer::with_capacity(&scope.context.pool, capacity)?);
        }
        if !self.admit(keys, groups, scope.node.expected.table_rows) {
            return Ok(false);
        }
        let records = blocks.last_mut().expect("a block has room").grow_unset(words)?;
        let heads = keys[0]
            .iter()
            .zip(codes)
            .zip(weights)
            .map(|((key, code), weight)| key << 32 | code << WEIGHT_BITS | weight);
        records.iter_mut().step_by(self.stride).zip(heads).for_each(|(into, head)| *into = head);
        for (word, column) in states.iter().enumerate().skip(1) {
            records[word..].iter_mut().step_by(self.stride).zip(&**column).for_each(|(into, &state)| *into = state);
        }
        Ok(true)
    }

    fn admit(&self, keys: &WordColumns, groups: usize, expected_rows: usize) -> bool {
        let mut bounds = Bounds::empty(1);
        bounds.include(keys);
        let mut seen = lock(&self.seen);
        bounds.unite(&seen.1);
        let (rows, slots) = (seen.0 + keys.rows, bounds.volume());
        let is_dense = slots <= rows.max(expected_rows).saturating_mul(MOST_SLOTS_PER_ROW).min(MOST_ROWS);
        let most_rows = slots.saturating_mul(groups).saturating_mul(MOST_ROWS_PER_LOGGED_ENTRY as usize);
        let admits = is_dense && rows <= most_rows.clamp(FEWEST_SHARD_ROWS, MOST_ROWS);
        if admits {
            *seen = (rows, bounds);
        }
        admits
    }

    pub fn close(self) -> Logged {
        let (rows, bounds) = self.seen.into_inner().unwrap_or_else(PoisonError::into_inner);
        let blocks = self.blocks.into_iter().flat_map(|own| own.into_inner().unwrap_or_else(PoisonError::into_inner));
        Logged { stride: self.stride, blocks: blocks.collect(), rows, bounds }
    }
}

impl Logged {
    fn batches(&self) -> impl Iterator<Item = &[u64]> {
        self.blocks.iter().flat_map(|block| block.chunks(BATCH_ROWS * self.stride))
    }

    /// Gives `visit` the keys, the codes and the states of each batch of rows.
    pub fn replay(&self, mut visit: impl FnMut(Vec<u64>, &[u64], WordColumns) -> Result<()>) -> Result<()> {
        let low = self.bounds.0[0].0;
        self.batches().try_for_each(|records| {
            let heads = records.iter().step_by(self.stride);
            let keys = heads.clone().map(|&head| (low + offset_of(head, low) as i64) as u64).collect();
            visit(keys, &Vec::from_iter(heads.map(|&head| code_of(head))), states_of(records, self.stride))
        })
    }

    /// `None` if the rows have proved too few for the bounds of their keys.
    pub fn shards(&self, threads: usize) -> Option<Shards> {
        let slots = Some(self.bounds.volume())
            .filter(|slots| (1..=self.rows.saturating_mul(MOST_SLOTS_PER_ROW)).contains(slots))?;
        let count = (2 * threads).min(MOST_SHARDS).min(self.rows.div_ceil(FEWEST_SHARD_ROWS));
        Some(Shards::Ranges { bounds: self.bounds.clone(), bits: slots.div_ceil(count).next_power_of_two().ilog2() })
    }

    /// The lists of shard `index`. So many `groups` have a code.
    pub fn build_shard(&self, scope: Scope, shards: &Shards, index: usize, groups: usize) -> Result<Shard> {
        let pool = &scope.context.pool;
        let lists = shards.table(index, pool, &scope.formats.edge, Shard::INDEX_WORDS)?;
        let low = lists.grid().expect("a range of keys is direct").bounds().0[0].0;
        let (mut records, mut ends) = self.sort(scope, low, lists.slots())?;

        // From here on a head has the number of its entry in the place of its key, and an end counts entries.
        let mut codes = Buffer::unset(pool, records.len() / self.stride)?;
        let mut latest_entry = Buffer::<u32>::zeroed(pool, groups)?;
        let (all_codes, latest_entry, heads) = (&mut *codes, &mut *latest_entry, &mut *records);
        let (mut row, mut entries) = (0, 0);
        for end in ends.iter_mut() {
            let start = entries;
            for head in heads[row * self.stride..*end as usize * self.stride].iter_mut().step_by(self.stride) {
                // An entry is counted from one here, so that zero is in no list.
                let latest = &mut latest_entry[code_of(*head) as usize];
                let is_new = *latest <= start;
                all_codes[entries as usize] = code_of(*head);
                entries += u32::from(is_new);
                *latest = if is_new { entries } else { *latest };
                *head = u64::from(*latest - 1) << 32 | u64::from(*head as u32);
            }
            (row, *end) = (*end as usize, entries);
        }
        codes.truncate(entries as usize);

        let format = KeyFormat::new(vec![KeyColumn { kind: Kind::I64, nullable: false }]);
        let numbers = Bounds(vec![(0, i64::from(entries.max(1)) - 1)]);
        let mut states = KeyTable::direct(pool, &format, self.stride, numbers)?;
        for records in records.chunks(BATCH_ROWS * self.stride) {
            let keys = WordColumns::numbers([records.iter().step_by(self.stride).map(|head| head >> 32).collect()]);
            Additions::Entries { keys, states: states_of(records, self.stride) }.add_to(
                scope,
                &mut states,
                usize::MAX,
            )?;
        }
        drop(records);
        Ok(Shard::of_lists(lists, &ends, Entries::of_codes(pool, &states, codes)?))
    }

    /// The records of so many `keys` from `low` on in the order of those, and where each key's end.
    fn sort(&self, scope: Scope, low: i64, keys: usize) -> Result<(Buffer<u64>, Buffer<u32>)> {
        let (pool, stride) = (&scope.context.pool, self.stride);
        let own =
            |records: &[u64]| select(0..records.len() / stride, |row| offset_of(records[row * stride], low) < keys);
        let mut places = Buffer::<u32>::zeroed(pool, keys)?;
        let next = &mut *places;
        for records in self.batches() {
            pool.poll()?;
            own(records).into_iter().for_each(|row| next[offset_of(records[row as usize * stride], low)] += 1);
        }
        let rows = next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        let mut sorted = Buffer::<u64>::unset(pool, rows as usize * stride)?;
        let into = &mut *sorted;
        for records in self.batches() {
            pool.poll()?;
            let own = own(records);
            let place = |&row: &u32| {
                let place = &mut next[offset_of(records[row as usize * stride], low)];
                std::mem::replace(place, *place + 1) as usize * stride
            };
            let places: Vec<usize> = own.iter().map(place).collect();
            for (number, (&row, &place)) in own.iter().zip(&places).enumerate() {
                places.get(number + RECORDS_AHEAD).inspect(|&&ahead| prefetch(&raw const into[ahead]));
                into[place] = records[row as usize * stride];
            }
            for word in 1..stride {
                own.iter()
                    .zip(&places)
                    .for_each(|(&row, &place)| into[place + word] = records[row as usize * stride + word]);
            }
        }
        Ok((sorted, places))
    }
}
