//! The lists that the ids of a set lead to.

use super::set::room;
use super::{List, Lists};
use crate::cache::prefetch;
use crate::error::Result;
use crate::host::Buffer;

/// A list of up to so many ids is copied as if it had that many, which takes no branch on its length.
pub const SHORT_COPY: usize = 16;

pub struct Chosen<'a> {
    /// The entries of the whole level, and where each list lies among them.
    pub all: List<'a>,
    pub bounds: &'a [[u32; 2]],
    /// The set, whose weights say how often each list counts.
    from: List<'a>,
    /// The entries of all the lists, and of the longest.
    pub entries: usize,
    pub longest: usize,
}

impl<'a> Chosen<'a> {
    /// The lists lie anywhere in memory, so all are asked for before the first is read.
    #[inline(always)]
    pub fn new(from: List<'a>, level: Lists<'a>, scratch: &'a mut Buffer<[u32; 2]>) -> Result<Self> {
        let (bounds, mut entries, mut longest) = (room(scratch, from.ids.len())?, 0, 0);
        for (bounds, &id) in bounds.iter_mut().zip(from.ids) {
            *bounds = level.bounds[id as usize];
            let length = (bounds[1] - bounds[0]) as usize;
            (entries, longest) = (entries + length, longest.max(length));
            prefetch(level.entries.ids.as_ptr().wrapping_add(bounds[0] as usize));
        }
        Ok(Self { all: level.entries, bounds, from, entries, longest })
    }

    #[inline(always)]
    pub fn is_weighted(&self) -> bool {
        self.from.weights.is_some() || self.all.weights.is_some()
    }

    /// Each list, and how often it counts.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (List<'a>, u64)> {
        self.bounds.iter().enumerate().map(|(place, &bounds)| (self.all.slice(bounds), self.from.weight(place)))
    }

    /// Copies a list's ids and returns their number. `into` has room for them, and for [`SHORT_COPY`].
    #[inline(always)]
    pub fn copy(&self, [start, end]: [u32; 2], into: &mut [u32]) -> usize {
        let (ids, length) = (&self.all.ids[start as usize..], (end - start) as usize);
        match ids.first_chunk::<SHORT_COPY>() {
            Some(short) if length <= SHORT_COPY => into[..SHORT_COPY].copy_from_slice(short),
            _ => into[..length].copy_from_slice(&ids[..length]),
        }
        length
    }
}
