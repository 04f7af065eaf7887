//! Rows that wait in memory, by partition, for the shard that they will be added to.
//!
//! A hashed table that is far larger than the cache costs a miss for each row, however early its slot is asked for, and
//! each thread's table is then merged as well. A backlog is written and read in order, and its shard lies in the cache.
//!
//! ```text
//! batches -> staged rows -> a bundle: | partition 0 | partition 1 | ... |   one stretch for each word that varies
//! ```

use std::ops::Range;

use super::Scope;
use super::accumulate::Additions;
use super::spill::{PARTITIONS, partition_of};
use crate::cache::prefetch;
use crate::column::BATCH_ROWS;
use crate::error::Result;
use crate::host::Buffer;
use crate::keys::{KeyTable, Keys};
use crate::rows::pages::{Pages, SMALLEST_PAGE};
use crate::words::{Layout, WordColumns};

/// The rows of a bundle are sorted within a core's own cache, and a partition has several lines of them.
const BUNDLE_ROWS: usize = 1 << 14;
const _: () = assert!(SMALLEST_PAGE.is_multiple_of(BUNDLE_ROWS) && BUNDLE_ROWS <= u16::MAX as usize);
/// So many keys of each thread go to its table first. How often other rows have one of them tells how many there are.
pub const FIRST_KEYS: usize = 24 << 10;
const SAMPLES_PER_BATCH: usize = 16;
const LEAST_SAMPLES: usize = 256;
/// Each word of a row is moved several times, and so is its hash. That pays from this many keys for each of them.
const LEAST_KEYS_PER_WORD: usize = 100_000;
/// A backlog takes at most this many times the memory of the table that it saves. Later rows go to the table after all.
const MOST_TABLE_SIZES: usize = 2;
/// A reader asks for the first lines of its rows so many bundles ahead. The hardware follows a longer stretch itself.
const BUNDLES_AHEAD: usize = 2;
const PREFETCHED_LINES: usize = 32;

/// One word of the rows of a bundle.
#[derive(Clone, Copy)]
enum Stretch {
    /// Weights and flags of presence seldom vary.
    Same(u64),
    /// Where it starts among the backlog's words.
    Stored(usize),
}

struct Bundle {
    stretches: Vec<Stretch>,
    /// Partition `p` has the rows `starts[p]..starts[p + 1]`.
    starts: [u16; PARTITIONS + 1],
}

pub struct Backlog {
    /// A row is an entry's states and then its key. It has no long text.
    layout: Layout,
    staged: Vec<Buffer<u64>>,
    staged_partitions: Vec<u8>,
    words: Pages<u64>,
    bundles: Vec<Bundle>,
    rows: usize,
    /// Of the rows that were looked up in the table, how many there were and how many were found.
    samples: usize,
    found: usize,
    expected_keys: usize,
    granted_bytes: usize,
}

impl Backlog {
    /// A backlog for the rows that follow those in `table`, if that will grow large and there is memory to spare.
    pub fn after(scope: Scope, table: &KeyTable) -> Option<Self> {
        let (pool, limits) = (&scope.context.pool, &scope.context.limits);
        let expected_keys = table.expected_sparse_keys(scope.node.expected.keys)?;
        let layout = scope.entry_layout();
        // A lone thread has the whole cache, and no tables to merge.
        if limits.threads == 1 || scope.has_lists() || table.text_bytes() > 0 || expected_keys < least_keys(&layout) {
            return None;
        }
        let row_bytes = (scope.node.expected.table_rows / limits.threads).saturating_mul(8 * layout.words());
        let wanted = scope.hashed_bytes(expected_keys).saturating_mul(MOST_TABLE_SIZES).min(row_bytes);
        let granted_bytes = limits.backlog_limit(wanted)?;
        Some(Self {
            staged: (0..layout.words()).map(|_| Buffer::new(pool)).collect(),
            layout,
            staged_partitions: Vec::new(),
            words: Pages::new(pool),
            bundles: Vec::new(),
            rows: 0,
            samples: 0,
            found: 0,
            expected_keys,
            granted_bytes,
        })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// A guess at the keys among the rows of all threads.
    pub fn expected_keys(&self) -> usize {
        self.expected_keys
    }

    pub fn bytes(&self) -> usize {
        self.words.footprint()
    }

    /// Whether it has all the memory that it may take, or the keys have proved too few to be worth it.
    fn is_closed(&self, scope: Scope) -> bool {
        let most_bytes = scope.hashed_bytes(self.expected_keys).saturating_mul(MOST_TABLE_SIZES);
        self.expected_keys < least_keys(&self.layout) / 2 || self.bytes() > most_bytes.min(self.granted_bytes)
    }

    /// Keys that come round in a cycle, as those of daily snapshots do, all look new at first.
    fn revise_expected_keys(&mut self, scope: Scope, table: &KeyTable, keys: &Keys) {
        let rows = (0..keys.rows as u32).step_by(BATCH_ROWS / SAMPLES_PER_BATCH);
        let sample = keys.select(&Vec::from_iter(rows));
        self.samples += sample.rows;
        self.found += table.count_present(&sample);
        if self.samples >= LEAST_SAMPLES {
            let keys = table.key_count() as f64 * self.samples as f64 / self.found as f64;
            self.expected_keys = (keys as usize).min(scope.node.expected.keys);
        }
    }

    /// Returns false, and adds nothing, if it is closed or the rows have a long text. `table` is the one that it follows.
    pub fn add(&mut self, scope: Scope, table: &KeyTable, additions: &Additions) -> Result<bool> {
        let keys = additions.keys();
        if self.is_closed(scope) || keys.rows > BUNDLE_ROWS || keys.has_long_texts() {
            return Ok(false);
        }
        let states = additions.states();
        if states.has_long_texts() {
            return Ok(false);
        }
        scope.context.pool.poll()?;
        self.revise_expected_keys(scope, table, keys);
        if self.staged_partitions.len() + keys.rows > BUNDLE_ROWS {
            self.end_bundle()?;
        }
        for (staged, words) in self.staged.iter_mut().zip(states.iter().chain(keys.iter())) {
            staged.extend_from_slice(words)?;
        }
        self.staged_partitions.extend(scope.formats.table.hashes(keys).into_iter().map(partition_of));
        self.rows += keys.rows;
        Ok(true)
    }

    /// Makes a bundle of the staged rows. Only bundles are [read](Self::read).
    pub fn end_bundle(&mut self) -> Result<()> {
        if self.staged_partitions.is_empty() {
            return Ok(());
        }
        let (order, starts) = sort(&self.staged_partitions);
        let store = |staged: &Buffer<u64>| {
            let (words, first, start) = (&**staged, staged[0], self.words.len());
            let is_first = |words: &[u64]| words.iter().fold(0, |bits, word| bits | word ^ first) == 0;
            if words.chunks(64).all(is_first) {
                return Ok(Stretch::Same(first));
            }
            self.words.append(BUNDLE_ROWS, |_, sorted| {
                sorted.iter_mut().zip(&order).for_each(|(into, &row)| *into = words[usize::from(row)]);
                Ok(())
            })?;
            Ok(Stretch::Stored(start))
        };
        let stretches = self.staged.iter().map(store).collect::<Result<_>>()?;
        self.bundles.push(Bundle { stretches, starts });
        self.staged.iter_mut().for_each(Buffer::clear);
        self.staged_partitions.clear();
        Ok(())
    }

    /// Calls `visit` with the rows of these partitions, in batches.
    pub fn read(&self, partitions: Range<usize>, mut visit: impl FnMut(WordColumns) -> Result<()>) -> Result<()> {
        assert!(self.staged_partitions.is_empty(), "the last bundle has been ended");
        let rows_of =
            |bundle: &Bundle| usize::from(bundle.starts[partitions.start])..usize::from(bundle.starts[partitions.end]);
        let mut columns = vec![Vec::with_capacity(2 * BATCH_ROWS); self.layout.words()];
        for (number, bundle) in self.bundles.iter().enumerate() {
            if let Some(ahead) = self.bundles.get(number + BUNDLES_AHEAD) {
                self.prefetch(ahead, rows_of(ahead));
            }
            let rows = rows_of(bundle);
            for (column, &stretch) in columns.iter_mut().zip(&bundle.stretches) {
                match stretch {
                    Stretch::Same(word) => column.resize(column.len() + rows.len(), word),
                    Stretch::Stored(start) => {
                        column.extend(&self.words.slice(start..start + BUNDLE_ROWS)[rows.clone()])
                    }
                }
            }
            let rows = columns[0].len();
            if rows >= BATCH_ROWS / 2 || rows > 0 && number + 1 == self.bundles.len() {
                let words = columns.iter().map(|words| words.as_slice().into()).collect();
                // SAFETY: these are whole rows, and `add` took no text that points anywhere.
                visit(unsafe { WordColumns::from_raw(rows, self.layout.clone(), words) })?;
                columns.iter_mut().for_each(Vec::clear);
            }
        }
        Ok(())
    }

    fn prefetch(&self, bundle: &Bundle, rows: Range<usize>) {
        for &stretch in &bundle.stretches {
            if let Stretch::Stored(start) = stretch {
                let words = self.words.slice(start..start + BUNDLE_ROWS)[rows.clone()].iter();
                words.step_by(8).take(PREFETCHED_LINES).for_each(|word| prefetch(word));
            }
        }
    }
}

fn least_keys(layout: &Layout) -> usize {
    LEAST_KEYS_PER_WORD.saturating_mul(layout.words() + 1)
}

/// The numbers of the rows in the order of their partitions, and where each partition starts.
fn sort(partitions: &[u8]) -> (Vec<u16>, [u16; PARTITIONS + 1]) {
    let mut starts = [0; PARTITIONS + 1];
    partitions.iter().for_each(|&partition| starts[usize::from(partition) + 1] += 1);
    (0..PARTITIONS).for_each(|partition| starts[partition + 1] += starts[partition]);
    let (mut order, mut next) = (vec![0; partitions.len()], starts);
    for (row, &partition) in partitions.iter().enumerate() {
        let place = &mut next[usize::from(partition)];
        order[usize::from(*place)] = row as u16;
        *place += 1;
    }
    (order, starts)
}
