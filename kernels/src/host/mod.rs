//! Memory that the host knows about. Whatever grows with the input lives in a [`Buffer`], which is counted, or in a
//! [`SpillFile`](crate::rows::SpillFile), which the host may move to disk. Plain `Vec`s hold only what one batch of rows needs.

mod budget;
mod buffer;
mod mappings;
pub mod scheduler;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use budget::{Budget, Host};
pub use buffer::{Buffer, Reservation};

use crate::error::{Error, Result};

/// The host's memory manager.
pub trait Pool: Send + Sync {
    /// Counts `bytes` against the memory limit, or fails.
    fn reserve(&self, bytes: usize) -> Result<()>;
    fn release(&self, bytes: usize);
    /// Fails once the query has been interrupted. Work that can take long calls this now and then.
    fn poll(&self) -> Result<()>;
    /// The memory limit.
    fn limit(&self) -> usize;
    /// The most that [`store`](Self::store) takes at once.
    fn block_size(&self) -> usize;
    /// Keeps a copy of `bytes`, in memory or on disk as the host sees fit.
    fn store(&self, bytes: &[u8]) -> Result<Box<dyn Block>>;
}

/// Bytes that a [`Pool`] keeps until this is dropped.
pub trait Block: Send + Sync {
    fn read(&self, offset: usize, into: &mut [u8]) -> Result<()>;
}

pub type SharedPool = Arc<dyn Pool>;

/// A pool with no host behind it, for tests and benchmarks. Stored blocks count as being on disk.
pub struct PlainPool {
    limit: usize,
    used: AtomicUsize,
}

impl PlainPool {
    pub fn with_limit(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, used: AtomicUsize::new(0) })
    }

    pub fn unlimited() -> SharedPool {
        Self::with_limit(usize::MAX)
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }
}

impl Pool for PlainPool {
    fn reserve(&self, bytes: usize) -> Result<()> {
        self.used
            .fetch_update(Relaxed, Relaxed, |used| used.checked_add(bytes).filter(|&sum| sum <= self.limit))
            .map(drop)
            .map_err(|used| Error::Host(format!("cannot reserve {bytes} bytes with {used} in use")))
    }

    fn release(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }

    fn poll(&self) -> Result<()> {
        Ok(())
    }

    fn limit(&self) -> usize {
        self.limit
    }

    fn block_size(&self) -> usize {
        4096
    }

    fn store(&self, bytes: &[u8]) -> Result<Box<dyn Block>> {
        Ok(Box::new(bytes.to_vec()))
    }
}

impl Block for Vec<u8> {
    fn read(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        into.copy_from_slice(&self[offset..][..into.len()]);
        Ok(())
    }
}
