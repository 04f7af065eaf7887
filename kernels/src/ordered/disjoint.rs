//! A slice that several threads write at once, each in places that no other touches.

use std::marker::PhantomData;
use std::ops::Range;

use crate::cache::prefetch;

#[derive(Clone, Copy)]
pub(super) struct Disjoint<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a [T]>,
}

// SAFETY: every access is `unsafe`, and its caller promises that no other thread makes it too.
unsafe impl<T: Send> Sync for Disjoint<'_, T> {}
unsafe impl<T: Send> Send for Disjoint<'_, T> {}

impl<'a, T: Copy> Disjoint<'a, T> {
    pub fn new(values: &'a mut [T]) -> Self {
        Self { start: values.as_mut_ptr(), len: values.len(), borrow: PhantomData }
    }

    /// # Safety
    /// Nothing else reads or writes `index` meanwhile.
    #[inline]
    pub unsafe fn set(self, index: usize, value: T) {
        assert!(index < self.len);
        // SAFETY: it is in bounds, and the caller's alone.
        unsafe { self.start.add(index).write(value) }
    }

    /// # Safety
    /// Nothing else reads or writes `range` while the result lives.
    pub unsafe fn slice(self, range: Range<usize>) -> &'a mut [T] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: it is in bounds, and the caller's alone.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) }
    }

    #[inline]
    pub fn prefetch(self, index: usize) {
        prefetch(self.start.wrapping_add(index));
    }
}
