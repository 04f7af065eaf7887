//! Strings as two words, laid out like DuckDB's `string_t`.
//!
//! ```text
//! up to 12 bytes   | length: u32 | bytes 0..4 |  | bytes 4..12, zero-padded |
//! longer           | length: u32 | bytes 0..4 |  | address of all the bytes |
//! ```
//!
//! A long text borrows its bytes, and the borrow is not checked once it has become words. The rule throughout the
//! crate is that words in a batch point into whatever the batch was made from, and that whoever keeps a text beyond
//! its batch first copies it into an [`Arena`] of its own.

use std::hint::select_unpredictable;
use std::ptr::without_provenance;

use crate::cache::prefetch;
use crate::error::Result;
use crate::host::{Buffer, SharedPool};

const INLINE_BYTES: usize = 12;

#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct Text(pub [u64; 2]);

impl Text {
    /// Borrows `bytes` if they are long.
    pub fn new(bytes: &[u8]) -> Self {
        let mut raw = [0; 16];
        let length = u32::try_from(bytes.len()).expect("a text is shorter than 4 GiB");
        raw[..4].copy_from_slice(&length.to_ne_bytes());
        if bytes.len() <= INLINE_BYTES {
            raw[4..4 + bytes.len()].copy_from_slice(bytes);
        } else {
            raw[4..8].copy_from_slice(&bytes[..4]);
            raw[8..].copy_from_slice(&bytes.as_ptr().expose_provenance().to_ne_bytes());
        }
        Self(bytemuck::cast(raw))
    }

    #[inline]
    pub fn length(self) -> usize {
        self.0[0] as u32 as usize
    }

    #[inline]
    pub fn is_inline(self) -> bool {
        self.length() <= INLINE_BYTES
    }

    /// Asks for the first and the last byte of a long text, and without a branch for nothing if it is short.
    #[inline(always)]
    pub fn prefetch(self) {
        // An address that is not mapped costs a walk of the page tables each time.
        static CACHED: [u8; INLINE_BYTES + 1] = [0; _];
        let bytes =
            select_unpredictable(self.is_inline(), &raw const CACHED[1], without_provenance(self.0[1] as usize));
        prefetch(bytes);
        prefetch(bytes.wrapping_add(self.length().wrapping_sub(1)));
    }

    /// # Safety
    /// The bytes that a long text borrows are still there: see the module's rule.
    #[inline]
    pub unsafe fn bytes(&self) -> &[u8] {
        if self.is_inline() {
            &bytemuck::bytes_of(&self.0)[4..4 + self.length()]
        } else {
            // SAFETY: the caller's promise.
            unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(self.0[1] as usize), self.length()) }
        }
    }

    /// # Safety
    /// As for [`bytes`](Self::bytes), of both texts.
    #[inline]
    pub unsafe fn equals(self, other: Self) -> bool {
        // SAFETY: the caller's promise.
        self.0[0] == other.0[0]
            && (self.0[1] == other.0[1] || !self.is_inline() && unsafe { self.bytes() == other.bytes() })
    }
}

/// Owns the bytes of long texts, which never move.
pub struct Arena {
    pool: SharedPool,
    chunks: Vec<Buffer<u8>>,
    bytes: usize,
}

impl Arena {
    pub fn new(pool: &SharedPool) -> Self {
        Self { pool: pool.clone(), chunks: Vec::new(), bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// `length` bytes, to be written, that stay where they are until the arena is dropped.
    pub fn allocate(&mut self, length: usize) -> Result<&mut [u8]> {
        if self.chunks.last().is_none_or(|chunk| chunk.capacity() - chunk.len() < length) {
            let chunk = Buffer::with_capacity(&self.pool, self.bytes.clamp(4 << 10, 2 << 20).max(length))?;
            self.bytes += chunk.bytes();
            self.chunks.push(chunk);
        }
        self.chunks.last_mut().expect("a chunk with room").grow_unset(length)
    }

    /// The same text, valid for as long as the arena.
    ///
    /// # Safety
    /// As for [`Text::bytes`].
    #[inline]
    pub unsafe fn keep(&mut self, text: Text) -> Result<Text> {
        if text.is_inline() {
            return Ok(text);
        }
        let copy = self.allocate(text.length())?;
        // SAFETY: the caller's promise.
        copy.copy_from_slice(unsafe { text.bytes() });
        Ok(Text::new(copy))
    }
}
