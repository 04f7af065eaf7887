//! How much the operator may hold before it spills.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::host::Host;

/// What a thread's table may always take.
const LEAST_TABLE_BYTES: usize = 1 << 20;
/// A larger table is flushed in partitions, which are then merged within the cache.
const MOST_TABLE_BYTES: usize = 192 << 20;
/// A table that grows exists twice for a moment, beside its texts.
const GROWTH_FACTOR: usize = 3;

pub struct Budget {
    pub host: Box<dyn Host>,
    /// Held by the summaries that are waiting for their parents.
    resident: AtomicUsize,
}

impl Budget {
    pub fn new(host: Box<dyn Host>) -> Self {
        Self { host, resident: AtomicUsize::new(0) }
    }

    pub fn hold(&self, bytes: usize) {
        self.resident.fetch_add(bytes, Relaxed);
    }

    pub fn free(&self, bytes: usize) {
        self.resident.fetch_sub(bytes, Relaxed);
    }

    /// How much of `wanted` there is beside the resident summaries.
    fn available(&self, wanted: usize) -> usize {
        let resident = self.resident.load(Relaxed);
        self.host.grant(resident.saturating_add(wanted)).saturating_sub(resident)
    }

    /// Whether `bytes` can stay in memory, with room left for the tables of the leaves to come.
    pub fn can_keep(&self, bytes: usize) -> bool {
        let wanted = bytes + bytes / 2;
        !self.host.forces_spilling() && (bytes <= LEAST_TABLE_BYTES || self.available(wanted) >= wanted)
    }

    /// The bytes that a table of each thread may take, at most `wanted`.
    pub fn table_limit(&self, wanted: usize) -> usize {
        if self.host.forces_spilling() { 0 } else { self.share(wanted) }
    }

    /// What is worth collecting, although spilling is forced, once so many bytes have been `spilled`. Pieces of a few
    /// rows would otherwise make a large input take minutes.
    pub fn forced_limit(&self, spilled: usize) -> usize {
        if self.host.forces_spilling() { self.share(spilled / 4).min(spilled / 4) } else { 0 }
    }

    fn share(&self, wanted: usize) -> usize {
        if wanted <= LEAST_TABLE_BYTES {
            return LEAST_TABLE_BYTES;
        }
        let shares = GROWTH_FACTOR * self.host.threads();
        (self.available(wanted.min(MOST_TABLE_BYTES) * shares) / shares).clamp(LEAST_TABLE_BYTES, MOST_TABLE_BYTES)
    }
}
