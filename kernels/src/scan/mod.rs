//! The hot loops of a table scan, which the patch `scan-kernels` hands over: decoding columns, and filtering them.
//!
//! What they decode comes from a file, so no content may make them panic. Where it is amiss they stop early, and the
//! host's own loop goes on from there and reports it.

pub mod nulls;
pub mod runs;
pub mod select;
pub mod strings;
pub mod unpack;

use bytemuck::Pod;

/// The bits of an integer of either sign. All arithmetic on them wraps.
pub trait Integer: Pod + Ord + Into<u64> {
    /// The low bits of `word`.
    fn cut(word: u64) -> Self;

    fn plus(self, other: Self) -> Self {
        Self::cut(self.into().wrapping_add(other.into()))
    }

    fn minus(self, other: Self) -> Self {
        Self::cut(self.into().wrapping_sub(other.into()))
    }
}

impl Integer for u32 {
    fn cut(word: u64) -> Self {
        word as Self
    }
}

impl Integer for u64 {
    fn cut(word: u64) -> Self {
        word
    }
}
