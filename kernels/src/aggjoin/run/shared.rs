//! What the threads of one node share when memory is short, so that its use follows the keys and not the threads.
//!
//! Each thread begins with a table of its own, whose limit is its share of the budget. If one of them fills up while
//! that share is small, all threads hand their entries over to a few large tables, and take turns with those from then
//! on. They still scan and probe in parallel. The rows that wait for a spilled child are collected in the same way.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use super::accumulate::Additions;
use super::backlog::Backlog;
use super::bypass::Bypass;
use super::limits::Shares;
use super::ordered::Admission;
use super::partial::Partial;
use super::spill::{PARTITIONS, Spill, SpillWriter};
use super::{Scope, lock};
use crate::error::Result;
use crate::keys::KeyTable;
use crate::words::WordColumns;

/// Up to one `T` for each thread, of which only the first few may be in use.
struct Turns<T> {
    items: Vec<Mutex<Option<T>>>,
    /// How many may be in use, and the bytes that each may take. Zero until [`open`](Self::open).
    count: AtomicUsize,
    bytes: AtomicUsize,
    /// Spreads the threads that find all of them taken.
    waiters: AtomicUsize,
}

impl<T> Turns<T> {
    fn new(threads: usize) -> Self {
        let items = (0..threads).map(|_| Mutex::new(None)).collect();
        Self { items, count: AtomicUsize::new(0), bytes: AtomicUsize::new(0), waiters: AtomicUsize::new(0) }
    }

    fn open(&self, shares: Shares) {
        self.bytes.store(shares.bytes, Relaxed);
        self.count.fetch_max(shares.count.clamp(1, self.items.len()), Relaxed);
    }

    fn is_open(&self) -> bool {
        self.count.load(Relaxed) > 0
    }

    /// The first that is free, so that the later ones stay empty unless threads do meet.
    fn take_turn(&self) -> MutexGuard<'_, Option<T>> {
        let items = &self.items[..self.count.load(Relaxed)];
        let free = items.iter().find_map(|item| item.try_lock().ok());
        free.unwrap_or_else(|| lock(&items[self.waiters.fetch_add(1, Relaxed) % items.len()]))
    }

    fn drain(&self) -> impl Iterator<Item = T> {
        self.items[..self.count.load(Relaxed)].iter().filter_map(|item| lock(item).take())
    }
}

pub struct Shared {
    tables: Turns<Partial>,
    /// For each probe, the rows that wait for its child; and then those of an ordered node that did not fit in memory.
    deferred: Vec<Turns<SpillWriter>>,
    pub admission: Admission,
    /// `None` until the first thread asks whether there is one.
    bypass: Mutex<Option<Option<Arc<Bypass>>>>,
}

/// Where one thread's entries go: to its own table, until the threads share theirs.
pub struct Accumulator {
    own: Partial,
    /// The bytes that its own table may take before the budget is asked again.
    pub limit: usize,
}

impl Shared {
    pub fn new(scope: Scope) -> Self {
        let threads = scope.context.limits.threads;
        let deferred = (0..=scope.node.probes.len()).map(|_| Turns::new(threads)).collect();
        Self { tables: Turns::new(threads), deferred, admission: Admission::default(), bypass: Mutex::default() }
    }

    /// The bypass of all threads, if the node has one.
    pub fn bypass(&self, scope: Scope) -> Result<Option<Arc<Bypass>>> {
        match &mut *lock(&self.bypass) {
            Some(decided) => Ok(decided.clone()),
            undecided => Ok(undecided.insert(Bypass::new(scope)?.map(Arc::new)).clone()),
        }
    }

    /// The same, once every sink is gone.
    pub fn take_bypass(&self) -> Option<Bypass> {
        let bypass = lock(&self.bypass).replace(None).flatten()?;
        Some(Arc::into_inner(bypass).expect("every sink has been given back"))
    }

    fn new_table(&self, scope: Scope) -> Result<KeyTable> {
        scope.new_table_among(self.tables.count.load(Relaxed))
    }

    fn with_partial<T>(&self, scope: Scope, work: impl FnOnce(&mut Partial) -> Result<T>) -> Result<T> {
        match &mut *self.tables.take_turn() {
            Some(partial) => work(partial),
            empty => work(empty.insert(Partial::new(self.new_table(scope)?))),
        }
    }

    fn add(&self, scope: Scope, partial: &mut Partial, additions: &Additions) -> Result<()> {
        while !additions.add_to(scope, &mut partial.table, self.tables.bytes.load(Relaxed))? {
            partial.flush(scope, self.new_table(scope)?)?;
            self.tables.open(scope.context.limits.spilling_tables());
        }
        Ok(())
    }

    /// Puts rows aside until probe `stage` can be given the shard that their `hashes` belong to.
    pub fn defer(&self, scope: Scope, stage: usize, rows: &WordColumns, hashes: &[u64]) -> Result<()> {
        let (writers, context) = (&self.deferred[stage], scope.context);
        if !writers.is_open() {
            writers.open(context.limits.deferred_buffers());
        }
        let new_writer =
            || SpillWriter::new(Spill::new(&context.pool, rows.layout().clone()), writers.bytes.load(Relaxed));
        writers.take_turn().get_or_insert_with(new_writer).push(rows, hashes, &context.limits)
    }

    /// The rows that were put aside at probe `stage`. No thread is adding any.
    pub fn take_deferred(&self, stage: usize) -> Result<Vec<Spill>> {
        self.deferred[stage].drain().map(SpillWriter::finish).collect()
    }

    /// All the node's entries, once every thread has given its accumulator back.
    pub fn take_partials(&self, scope: Scope, mut accumulators: Vec<Accumulator>) -> Result<Vec<Partial>> {
        accumulators.iter_mut().try_for_each(|accumulator| accumulator.hand_over(scope, self).map(drop))?;
        accumulators
            .iter_mut()
            .flat_map(|accumulator| &mut accumulator.own.backlog)
            .try_for_each(Backlog::end_bundle)?;
        let partials = accumulators.into_iter().map(|accumulator| accumulator.own).chain(self.tables.drain());
        Ok(partials.filter(|partial| partial.entries() > 0).collect())
    }
}

impl Accumulator {
    pub fn new(scope: Scope) -> Result<Self> {
        let limit = scope.context.limits.table_limit(scope.hashed_bytes(scope.node.expected.keys));
        Ok(Self { own: Partial::new(scope.new_table()?), limit })
    }

    pub fn add(&mut self, scope: Scope, shared: &Shared, additions: &Additions) -> Result<()> {
        while !self.hand_over(scope, shared)? {
            if self.own.add(scope, additions, self.limit)? {
                return Ok(());
            }
            self.make_room(scope, shared)?;
        }
        shared.with_partial(scope, |partial| shared.add(scope, partial, additions))
    }

    /// Gives `work` the table that the next entries would go to. It must not make the table grow.
    pub fn with_table<T>(
        &mut self,
        scope: Scope,
        shared: &Shared,
        work: impl FnOnce(&mut KeyTable) -> Result<T>,
    ) -> Result<T> {
        if self.hand_over(scope, shared)? {
            shared.with_partial(scope, |partial| work(&mut partial.table))
        } else {
            work(&mut self.own.table)
        }
    }

    /// For a full table: raises its limit, or else makes the threads share, or else flushes it.
    fn make_room(&mut self, scope: Scope, shared: &Shared) -> Result<()> {
        let limits = &scope.context.limits;
        let limit = limits.table_limit(self.limit.saturating_mul(16));
        if limit <= self.limit {
            match limits.shared_tables(limit, self.own.table.text_bytes() > 0) {
                Some(_) if shared.tables.is_open() => {}
                Some(shares) => shared.tables.open(shares),
                None => self.own.flush(scope, scope.new_table()?)?,
            }
        }
        self.limit = limit.max(limits.forced_limit(self.own.spill.as_ref().map_or(0, Spill::bytes)));
        Ok(())
    }

    /// Returns whether the threads share their tables. If they do, it first empties its own into one of those.
    fn hand_over(&mut self, scope: Scope, shared: &Shared) -> Result<bool> {
        let is_open = shared.tables.is_open();
        if is_open && self.own.table.key_count() > 0 {
            let table = std::mem::replace(&mut self.own.table, scope.new_table()?);
            for slots in table.scan_scattered() {
                let entries = Additions::of_table(&table, &slots);
                shared.with_partial(scope, |partial| shared.add(scope, partial, &entries))?;
            }
        }
        if let Some(mut backlog) = self.own.backlog.take_if(|_| is_open) {
            backlog.end_bundle()?;
            backlog.read(0..PARTITIONS, |entries| {
                let entries = Additions::of_entries(scope, entries);
                shared.with_partial(scope, |partial| shared.add(scope, partial, &entries))
            })?;
        }
        Ok(is_open)
    }
}
