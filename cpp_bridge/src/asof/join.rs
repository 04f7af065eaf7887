//! The rule, the index and its searches.

use std::marker::PhantomData;
use std::sync::Arc;

use cxx::SharedPtr;
use merganser_kernels::asof::adjacent::{Layout, Probe};
use merganser_kernels::asof::{Batch, Comparison, Index, Log, Prober, Rule, Sieve, Time, Walk};
use merganser_kernels::column::Kind;
use merganser_kernels::host::SharedPool;
use merganser_kernels::keys::KeyColumn;

use super::deliver;
use super::ffi::{AdjacentState, AsOfIndexCounts, AsOfKey, ColumnView, HostPool, HostWorkers, ValueKind};
use super::timed::{Timed, timed};
use crate::guard::{Guarded, guard};
use crate::host;

#[derive(Clone)]
pub struct AsOfRule {
    pub(super) pool: SharedPool,
    pub(super) rule: Rule,
    time: Kind,
}

pub fn new_asof_rule(
    pool: SharedPtr<HostPool>,
    keys: &[AsOfKey],
    time: ValueKind,
    forward: bool,
    strict: bool,
) -> Guarded<Box<AsOfRule>> {
    guard(|| {
        let keys = keys.iter().map(|key| KeyColumn { kind: key.kind.into(), nullable: key.nullable }).collect();
        let rule = Rule::new(keys, Comparison { forward, strict });
        Ok(Box::new(AsOfRule { pool: host::pool(pool), rule, time: time.into() }))
    })
}

impl AsOfRule {
    fn width(&self) -> Timed<PhantomData<u64>, PhantomData<u128>> {
        if self.time.words() == 1 { Timed::Narrow(PhantomData) } else { Timed::Wide(PhantomData) }
    }

    fn batch<'a, T: Time>(&self, views: &'a [ColumnView]) -> Batch<'a, T> {
        // SAFETY: C++ passes the views of a live `ColumnViews`.
        self.rule.batch(&unsafe { host::columns(views) })
    }

    pub(super) fn timed_batch<'a>(&self, views: &'a [ColumnView]) -> Timed<Batch<'a, u64>, Batch<'a, u128>> {
        timed!(map self.width(), _ => self.batch(views))
    }

    pub fn new_log(&self) -> Guarded<Box<AsOfLog>> {
        guard(|| {
            let logs = timed!(map self.width(), _ => vec![Log::new(&self.pool, &self.rule)?]);
            Ok(Box::new(AsOfLog { rule: self.clone(), logs }))
        })
    }

    pub fn build_index(&self, log: Box<AsOfLog>, workers: &HostWorkers) -> Guarded<Box<AsOfIndex>> {
        guard(|| {
            let index = timed!(map log.logs, logs => Arc::new(Index::build(&self.pool, &self.rule, logs, workers)?));
            Ok(Box::new(AsOfIndex { rule: self.clone(), index }))
        })
    }

    pub fn furthest(&self, columns: &[ColumnView]) -> Guarded<usize> {
        let comparison = self.rule.comparison().mirrored();
        guard(|| Ok(timed!(self.timed_batch(columns), batch => batch.furthest(comparison)).unwrap_or(usize::MAX)))
    }
}

/// The log being written, and then those that it has absorbed.
pub struct AsOfLog {
    rule: AsOfRule,
    logs: Timed<Vec<Log<u64>>, Vec<Log<u128>>>,
}

impl AsOfLog {
    pub fn append(&mut self, columns: &[ColumnView], order: u64, new_key_rows: &mut [u32]) -> Guarded<usize> {
        guard(|| {
            let rows = timed!(&mut self.logs, logs => logs[0].append(&self.rule.batch(columns), order)?);
            Ok(deliver(&rows, new_key_rows))
        })
    }

    pub fn replay(&self, start: usize, keys: &mut [u32], times: &mut [u8], order: &mut u64) -> Guarded<usize> {
        guard(|| {
            Ok(timed!(&self.logs, logs => {
                let words;
                (*order, words) = logs[0].replay(start, keys);
                Time::write(words, self.rule.time, times);
                words.len()
            }))
        })
    }

    pub fn footprint(&self) -> usize {
        timed!(&self.logs, logs => logs.iter().map(Log::footprint).sum())
    }

    pub fn absorb(&mut self, other: Box<Self>) -> Guarded<()> {
        guard(|| {
            match (&mut self.logs, other.logs) {
                (Timed::Narrow(ours), Timed::Narrow(theirs)) => ours.extend(theirs),
                (Timed::Wide(ours), Timed::Wide(theirs)) => ours.extend(theirs),
                _ => panic!("the logs of one join have one width"),
            }
            Ok(())
        })
    }
}

pub struct AsOfIndex {
    rule: AsOfRule,
    index: Timed<Arc<Index<u64>>, Arc<Index<u128>>>,
}

impl AsOfIndex {
    pub fn counts(&self) -> AsOfIndexCounts {
        timed!(&self.index, index => AsOfIndexCounts {
            usable_rows: index.usable_rows(),
            runs: index.runs(),
            unordered_runs: index.unordered_runs(),
        })
    }

    pub fn new_prober(&self) -> Guarded<Box<AsOfProber>> {
        guard(|| {
            let prober = timed!(&self.index, index => Prober::new(&self.rule.pool, index)?);
            let index = timed!(map &self.index, index => index.clone());
            Ok(Box::new(AsOfProber { rule: self.rule.clone(), index, prober, walk: Walk::default() }))
        })
    }

    pub fn new_sieve(&self) -> Guarded<Box<AsOfSieve>> {
        guard(|| {
            let sieve = timed!(map &self.index, index => (Sieve::new(&self.rule.pool, index)?, index.clone()));
            Ok(Box::new(AsOfSieve { rule: self.rule.clone(), sieve }))
        })
    }
}

pub struct AsOfProber {
    rule: AsOfRule,
    index: Timed<Arc<Index<u64>>, Arc<Index<u128>>>,
    prober: Prober,
    walk: Walk,
}

impl AsOfProber {
    pub fn nearest(&mut self, columns: &[ColumnView], found: &mut [u32]) -> Guarded<()> {
        guard(|| {
            timed!(&self.index, index => self.prober.nearest(index, &self.rule.batch(columns), found));
            Ok(())
        })
    }

    pub fn start_walk(&mut self, columns: &[ColumnView], found: &mut [u32]) -> Guarded<()> {
        guard(|| {
            timed!(&self.index, index => self.walk.start(&mut self.prober, index, &self.rule.batch(columns), found));
            Ok(())
        })
    }

    pub fn propose(&mut self, left: &mut [u32], right: &mut [u32]) -> Guarded<usize> {
        guard(|| Ok(timed!(&self.index, index => self.walk.propose(index, left, right))))
    }

    pub fn settle(&mut self, right: &[u32], within: &[u32], passed: &[u32], found: &mut [u32]) -> Guarded<()> {
        guard(|| {
            self.walk.settle(right, within, passed, found);
            Ok(())
        })
    }
}

type SieveOver<T> = (Sieve<T>, Arc<Index<T>>);

pub struct AsOfSieve {
    rule: AsOfRule,
    sieve: Timed<SieveOver<u64>, SieveOver<u128>>,
}

impl AsOfSieve {
    pub fn eligible(&mut self, columns: &[ColumnView], rows: &mut [u32]) -> Guarded<usize> {
        guard(|| {
            Ok(deliver(
                &timed!(&mut self.sieve, (sieve, left) => sieve.eligible(left, &self.rule.batch(columns))),
                rows,
            ))
        })
    }

    pub fn admit(&mut self, columns: &[ColumnView], rows: &mut [u32]) -> Guarded<usize> {
        guard(|| {
            Ok(deliver(&timed!(&mut self.sieve, (sieve, left) => sieve.admit(left, &self.rule.batch(columns))?), rows))
        })
    }

    pub fn needs_weeding(&self) -> bool {
        timed!(&self.sieve, (sieve, _) => sieve.needs_weeding())
    }

    pub fn survivors(&self, first: usize, count: usize, rows: &mut [u32]) -> Guarded<usize> {
        guard(|| Ok(deliver(&timed!(&self.sieve, (sieve, _) => sieve.survivors(first, count)), rows)))
    }

    pub fn weed(&mut self) -> Guarded<()> {
        guard(|| timed!(&mut self.sieve, (sieve, _) => sieve.weed(&self.rule.pool)))
    }
}

/// # Safety
/// As for [`Probe::resolve`]: the blocks of both sides' keys, and of their long bytes, are pinned.
pub unsafe fn resolve_adjacent(
    state: &mut AdjacentState,
    left: &[u64],
    right: &[u64],
    is_last: bool,
    counts: &mut [u32],
) -> Guarded<usize> {
    guard(|| {
        let layout = Layout { stride: state.stride, words: state.words, variable: state.variable };
        let mut probe = Probe { layout, strict: state.strict, near: state.near };
        // SAFETY: the caller's promise.
        let resolved = unsafe { probe.resolve(left, right, is_last, counts) };
        state.near = probe.near;
        Ok(resolved)
    })
}
