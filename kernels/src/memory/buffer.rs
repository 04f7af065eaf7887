//! A counted vector whose growth can fail.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

use super::SharedPool;
use crate::error::{Error, Result};

/// Large buffers are read at random, where TLB misses cost as much as cache misses, so they lie on huge pages.
const HUGE_PAGE: usize = 2 << 20;

/// Bytes counted against a pool until this is dropped.
pub struct Reservation {
    pool: SharedPool,
    bytes: usize,
}

impl Reservation {
    pub fn new(pool: &SharedPool, bytes: usize) -> Result<Self> {
        pool.reserve(bytes)?;
        Ok(Self { pool: pool.clone(), bytes })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.pool.release(self.bytes);
    }
}

enum Storage<T> {
    Heap(Vec<T>),
    Mapped(MmapMut),
}

/// Elements past `len` are always zero.
pub struct Buffer<T> {
    storage: Storage<T>,
    len: usize,
    reservation: Reservation,
}

impl<T: Pod> Buffer<T> {
    pub fn new(pool: &SharedPool) -> Self {
        Self { storage: Storage::Heap(Vec::new()), len: 0, reservation: Reservation { pool: pool.clone(), bytes: 0 } }
    }

    pub fn with_capacity(pool: &SharedPool, capacity: usize) -> Result<Self> {
        let wanted = capacity.saturating_mul(size_of::<T>()).min(isize::MAX as usize);
        let mapped = wanted >= HUGE_PAGE / 2;
        let bytes = if mapped { wanted.next_multiple_of(HUGE_PAGE) } else { wanted };
        let reservation = Reservation::new(pool, bytes)?;
        let refused = || Error::OutOfMemory(format!("the operating system refused an allocation of {bytes} bytes"));
        let storage = if mapped {
            let map = MmapMut::map_anon(bytes).map_err(|_| refused())?;
            // Only a hint: a system without huge pages declines it.
            #[cfg(target_os = "linux")]
            let _ = map.advise(memmap2::Advice::HugePage);
            Storage::Mapped(map)
        } else {
            Storage::Heap(bytemuck::try_zeroed_vec(capacity).map_err(|()| refused())?)
        };
        Ok(Self { storage, len: 0, reservation })
    }

    pub fn zeroed(pool: &SharedPool, len: usize) -> Result<Self> {
        Ok(Self { len, ..Self::with_capacity(pool, len)? })
    }

    pub fn from_slice(pool: &SharedPool, values: &[T]) -> Result<Self> {
        let mut buffer = Self::zeroed(pool, values.len())?;
        buffer.copy_from_slice(values);
        Ok(buffer)
    }

    pub fn capacity(&self) -> usize {
        self.reservation.bytes / size_of::<T>()
    }

    /// What the pool counts for this buffer.
    pub fn bytes(&self) -> usize {
        self.reservation.bytes
    }

    /// Appends `count` zeros and returns them. The elements move only when the capacity is exceeded.
    pub fn grow(&mut self, count: usize) -> Result<&mut [T]> {
        let start = self.len;
        if start + count > self.capacity() {
            let mut larger = Self::with_capacity(&self.reservation.pool, (start + count).max(2 * start))?;
            larger.grow(start)?.copy_from_slice(self);
            *self = larger;
        }
        self.len += count;
        Ok(&mut self[start..])
    }

    pub fn extend_from_slice(&mut self, values: &[T]) -> Result<()> {
        self.grow(values.len())?.copy_from_slice(values);
        Ok(())
    }

    /// Empties the buffer and keeps its memory.
    pub fn clear(&mut self) {
        bytemuck::fill_zeroes(self);
        self.len = 0;
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match &self.storage {
            Storage::Heap(values) => &values[..self.len],
            Storage::Mapped(map) => bytemuck::cast_slice(&map[..self.len * size_of::<T>()]),
        }
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.storage {
            Storage::Heap(values) => &mut values[..self.len],
            Storage::Mapped(map) => bytemuck::cast_slice_mut(&mut map[..self.len * size_of::<T>()]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::PlainPool;

    #[test]
    fn growth_keeps_the_values_and_the_count() {
        let plain = PlainPool::with_limit(16 << 20);
        let pool: SharedPool = plain.clone();
        let mut buffer = Buffer::new(&pool);
        let values: Vec<u64> = (0..500_000).collect();
        for piece in values.chunks(7001) {
            buffer.extend_from_slice(piece).unwrap();
            assert_eq!(plain.used(), buffer.bytes());
        }
        assert!(buffer.grow(4 << 20).is_err());
        assert_eq!(*buffer, *values);
        drop(buffer);
        assert_eq!(plain.used(), 0);
    }
}
