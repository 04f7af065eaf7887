//! A counted vector whose growth can fail.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

use super::SharedPool;
use super::mappings::{self, Mapping};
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
    Mapped(Mapping),
}

pub struct Buffer<T> {
    storage: Storage<T>,
    len: usize,
    reservation: Reservation,
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if let Storage::Mapped(map) = std::mem::replace(&mut self.storage, Storage::Heap(Vec::new())) {
            mappings::give_back(map, self.reservation.pool.limit());
        }
    }
}

impl<T: Pod> Buffer<T> {
    pub fn new(pool: &SharedPool) -> Self {
        let reservation = Reservation { pool: pool.clone(), bytes: 0 };
        Self { storage: Storage::Heap(Vec::new()), len: 0, reservation }
    }

    pub fn with_capacity(pool: &SharedPool, capacity: usize) -> Result<Self> {
        let wanted = capacity.saturating_mul(size_of::<T>()).min(isize::MAX as usize);
        let mapped = mappings::SUPPORTED && wanted >= HUGE_PAGE / 2;
        let bytes = if mapped { wanted.next_multiple_of(HUGE_PAGE) } else { wanted };
        let reservation = Reservation::new(pool, bytes)?;
        let refused = || Error::OutOfMemory(format!("the operating system refused an allocation of {bytes} bytes"));
        let storage = if mapped {
            Storage::Mapped(mappings::take(bytes).map_err(|_| refused())?)
        } else {
            Storage::Heap(bytemuck::try_zeroed_vec(capacity).map_err(|()| refused())?)
        };
        Ok(Self { storage, len: 0, reservation })
    }

    pub fn zeroed(pool: &SharedPool, len: usize) -> Result<Self> {
        let mut buffer = Self::with_capacity(pool, len)?;
        buffer.grow(len)?;
        Ok(buffer)
    }

    /// As [`zeroed`](Self::zeroed), but the elements start with arbitrary values, which saves writing them twice.
    pub fn unset(pool: &SharedPool, len: usize) -> Result<Self> {
        let mut buffer = Self::with_capacity(pool, len)?;
        buffer.grow_unset(len)?;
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
        self.make_room(count)?;
        let step = HUGE_PAGE / size_of::<T>();
        for done in (0..count).step_by(step) {
            // New pages can take milliseconds each.
            if done > 0 {
                self.reservation.pool.poll()?;
            }
            bytemuck::fill_zeroes(self.grow_unset(step.min(count - done))?);
        }
        Ok(&mut self[start..])
    }

    /// As [`grow`](Self::grow), but the new elements start with arbitrary values.
    pub fn grow_unset(&mut self, count: usize) -> Result<&mut [T]> {
        let start = self.len;
        self.make_room(count)?;
        self.len += count;
        if let Storage::Mapped(map) = &mut self.storage {
            map.claim(self.len * size_of::<T>());
        }
        Ok(&mut self[start..])
    }

    fn make_room(&mut self, count: usize) -> Result<()> {
        let needed = self.len.saturating_add(count);
        if needed > self.capacity() {
            let mut larger = Self::with_capacity(&self.reservation.pool, needed.max(2 * self.len))?;
            larger.extend_from_slice(self)?;
            *self = larger;
        }
        Ok(())
    }

    pub fn extend_from_slice(&mut self, values: &[T]) -> Result<()> {
        self.grow_unset(values.len())?.copy_from_slice(values);
        Ok(())
    }

    /// Empties the buffer and keeps its memory.
    pub fn clear(&mut self) {
        self.truncate(0);
    }

    /// Keeps at most the first `len` elements, and all of its memory.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match &self.storage {
            Storage::Heap(values) => &values[..self.len],
            Storage::Mapped(map) => bytemuck::cast_slice(&map.bytes()[..self.len * size_of::<T>()]),
        }
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.storage {
            Storage::Heap(values) => &mut values[..self.len],
            Storage::Mapped(map) => bytemuck::cast_slice_mut(&mut map.bytes_mut()[..self.len * size_of::<T>()]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::PlainPool;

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

    #[test]
    fn a_size_beyond_the_address_space_is_an_error() {
        let mut buffer = Buffer::<u64>::zeroed(&PlainPool::unlimited(), 3).unwrap();
        assert!(matches!(buffer.grow_unset(usize::MAX), Err(Error::OutOfMemory(_))));
        assert_eq!(*buffer, [0; 3]);
    }

    #[test]
    fn memory_that_is_used_again_grows_by_zeros() {
        let pool = PlainPool::unlimited();
        for _ in 0..4 {
            let mut buffer = Buffer::<u64>::zeroed(&pool, 1_234_567).unwrap();
            assert!(buffer.iter().all(|&value| value == 0));
            buffer.fill(7);
            buffer.clear();
            assert_eq!(buffer.grow(3).unwrap(), [0; 3]);
        }
    }
}
