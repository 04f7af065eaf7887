//! How much memory, and how many threads, one operator of one query may plan to use.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A thread's scan buffers, its scratch space and its smallest table take about this much.
const LEAST_BYTES_PER_THREAD: usize = 8 << 20;
/// With no temporary directory the host grants whatever is asked. The operator then plans with this many fifths of the
/// limit, since the tables that it reads may be in memory too, and cannot be evicted.
const PLANNED_FIFTHS: usize = 2;

/// What an operator needs to know of the host, beside its [`Pool`](super::Pool).
pub trait Host: Send + Sync {
    fn threads(&self) -> usize;
    /// How much of `wanted` the operator may plan to hold from now on, given what else is running. Each call replaces
    /// the grant before it, so zero gives everything back.
    fn grant(&self, wanted: usize) -> usize;
    /// Whether to spill whatever can be spilled, so that small tests reach those paths.
    fn forces_spilling(&self) -> bool;
    /// Whether stored blocks can leave memory.
    fn can_spill(&self) -> bool;
    /// The most memory that one operator can ever be granted.
    fn operator_limit(&self) -> usize;
}

pub struct Budget {
    host: Box<dyn Host>,
    /// The bytes of the finished structures that the operator keeps for a later phase.
    resident: AtomicUsize,
}

impl Budget {
    pub fn new(host: Box<dyn Host>) -> Self {
        Self { host, resident: AtomicUsize::new(0) }
    }

    pub fn host(&self) -> &dyn Host {
        &*self.host
    }

    /// The most threads that should work at once. Under a small limit it is fewer than the host has.
    pub fn threads(&self) -> usize {
        self.host.threads().min(self.host.operator_limit() / LEAST_BYTES_PER_THREAD).max(1)
    }

    /// How many threads can each have `bytes` at the same time; at least one.
    pub fn threads_for(&self, bytes: usize) -> usize {
        (self.available(bytes.saturating_mul(self.threads())) / bytes.max(1)).clamp(1, self.threads())
    }

    pub fn add_resident(&self, bytes: usize) {
        self.resident.fetch_add(bytes, Relaxed);
    }

    pub fn remove_resident(&self, bytes: usize) {
        self.resident.fetch_sub(bytes, Relaxed);
    }

    /// What the resident bytes leave of `total`.
    pub fn beside_resident(&self, total: usize) -> usize {
        total.saturating_sub(self.resident.load(Relaxed))
    }

    /// Asks for `wanted` bytes beside the resident ones, and returns how many of them there are.
    pub fn available(&self, wanted: usize) -> usize {
        let resident = self.resident.load(Relaxed);
        let most = if self.host.can_spill() { usize::MAX } else { self.host.operator_limit() / 5 * PLANNED_FIFTHS };
        self.host.grant(resident.saturating_add(wanted).min(most)).saturating_sub(resident)
    }
}
