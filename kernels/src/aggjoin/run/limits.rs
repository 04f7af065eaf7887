//! How AGGJOIN divides its budget: how large a table may grow, how many there are, and what stays in memory.

use crate::host::Budget;

/// What a thread's table may always take.
const LEAST_TABLE_BYTES: usize = 1 << 20;
/// A larger table is flushed in partitions, which are then merged within the cache.
const MOST_TABLE_BYTES: usize = 192 << 20;
/// A table that grows exists twice for a moment, beside its texts.
const GROWTH_FACTOR: usize = 3;
/// A backlog may prove to have a key for each row, and must then fit beside the shards that it makes.
const BACKLOG_FACTOR: usize = 6;
/// If each thread's table cannot have this much, the threads share fewer tables. Each of them would otherwise spill its
/// own copy of keys that fit in memory once.
const ROOMY_TABLE_BYTES: usize = 64 << 20;
/// Whatever is spilled is collected up to this size at least. Its piece for each partition is then a useful part of a
/// block, and a block is not read from disk again for each of hundreds of partitions.
const SPILLED_AT_ONCE_BYTES: usize = 24 << 20;
/// Rows that wait for a spilled child are collected up to this size at most.
const MOST_DEFERRED_BYTES: usize = 64 << 20;
/// The shards that are being merged take at most this part of the budget, which leaves room for their growth and for
/// the tables that their readers fill.
const SHARDS_DIVISOR: usize = 4;

pub struct Limits {
    pub budget: Budget,
    /// The most threads that work on one node at once.
    pub threads: usize,
}

/// So many tables or buffers, each of up to so many bytes.
#[derive(Clone, Copy, Default)]
pub struct Shares {
    pub count: usize,
    pub bytes: usize,
}

impl Limits {
    pub fn new(budget: Budget) -> Self {
        Self { threads: budget.threads(), budget }
    }

    pub fn forces_spilling(&self) -> bool {
        self.budget.host().forces_spilling()
    }

    /// Whether `bytes` are to stay in memory. They do if that leaves room for the tables of the nodes to come, or if
    /// they could go nowhere else.
    pub fn can_keep(&self, bytes: usize) -> bool {
        let wanted = bytes.saturating_add(bytes / 2);
        !self.forces_spilling()
            && (bytes <= LEAST_TABLE_BYTES
                || !self.budget.host().can_spill()
                || self.budget.available(wanted) >= wanted)
    }

    /// The bytes that a table of each thread may take, at most `wanted`.
    pub fn table_limit(&self, wanted: usize) -> usize {
        if self.forces_spilling() { 0 } else { self.share(wanted, GROWTH_FACTOR * self.threads) }
    }

    /// The bytes that a backlog of each thread may take, at most `wanted`. `None` unless memory is plentiful.
    pub fn backlog_limit(&self, wanted: usize) -> Option<usize> {
        let bytes = wanted.min(MOST_TABLE_BYTES);
        self.can_keep(bytes.saturating_mul(BACKLOG_FACTOR * self.threads)).then_some(bytes)
    }

    /// What is worth collecting, although spilling is forced, once so many bytes have been `spilled`. Pieces of a few
    /// rows would otherwise make a large input take minutes.
    pub fn forced_limit(&self, spilled: usize) -> usize {
        let wanted = spilled / 4;
        if self.forces_spilling() { self.share(wanted, GROWTH_FACTOR * self.threads).min(wanted) } else { 0 }
    }

    /// The tables that the threads should share once one's own is full at `own_limit`. `None` if it should be flushed.
    pub fn shared_tables(&self, own_limit: usize, has_texts: bool) -> Option<Shares> {
        let growth = GROWTH_FACTOR - usize::from(!has_texts);
        if self.forces_spilling() {
            None
        } else if self.budget.host().can_spill() {
            (own_limit < ROOMY_TABLE_BYTES).then(|| self.shares(ROOMY_TABLE_BYTES, MOST_TABLE_BYTES, growth))
        } else {
            // A flush frees no memory here, and makes it follow the rows. So it waits as long as it can.
            (own_limit < MOST_TABLE_BYTES).then(|| self.tables_without_spilling())
        }
    }

    /// The tables that the threads share once the keys have proved too many even for those of
    /// [`shared_tables`](Self::shared_tables). There may be more of them, so that more threads spill at once.
    pub fn spilling_tables(&self) -> Shares {
        if self.budget.host().can_spill() {
            self.shares(SPILLED_AT_ONCE_BYTES, MOST_TABLE_BYTES, GROWTH_FACTOR)
        } else {
            self.tables_without_spilling()
        }
    }

    /// The buffers in which the threads collect the rows that wait for a spilled child.
    pub fn deferred_buffers(&self) -> Shares {
        if self.forces_spilling() {
            return Shares { count: self.threads, bytes: 0 };
        }
        self.shares(SPILLED_AT_ONCE_BYTES, MOST_DEFERRED_BYTES, GROWTH_FACTOR)
    }

    /// How many threads may each merge a shard of this size at once.
    pub fn threads_for_shards(&self, bytes: usize) -> usize {
        if self.forces_spilling() {
            self.threads
        } else {
            self.budget.threads_for(bytes.saturating_mul(SHARDS_DIVISOR))
        }
    }

    fn tables_without_spilling(&self) -> Shares {
        Shares { count: self.budget.threads_for(GROWTH_FACTOR * MOST_TABLE_BYTES), bytes: MOST_TABLE_BYTES }
    }

    /// As many shares of `least` bytes as fit, if each needs `growth` times its size. They then take what is left over.
    fn shares(&self, least: usize, most: usize, growth: usize) -> Shares {
        let count = self.budget.threads_for(growth * least);
        // DuckDB grants most of the limit to a request that fits within it, but under half to one that does not.
        let grantable = self.budget.host().operator_limit() / 4 * 3;
        Shares {
            count,
            bytes: self.share(most.min(self.budget.beside_resident(grantable) / (growth * count)), growth * count),
        }
    }

    /// One of `parts` equal parts of the budget, at most `wanted`.
    fn share(&self, wanted: usize, parts: usize) -> usize {
        if wanted <= LEAST_TABLE_BYTES {
            return LEAST_TABLE_BYTES;
        }
        let available = self.budget.available(wanted.min(MOST_TABLE_BYTES).saturating_mul(parts));
        (available / parts).clamp(LEAST_TABLE_BYTES, MOST_TABLE_BYTES)
    }
}
