//! Strings as two words, laid out like DuckDB's `string_t`.
//!
//! ```text
//! up to 12 bytes   | length: u32 | bytes 0..4 |  | bytes 4..12, zero-padded |
//! longer           | length: u32 | bytes 0..4 |  | address of all the bytes |
//! ```
//!
//! Where addresses have 32 bits, the upper half of a long text's second word is padding, and may hold anything.

use std::hint::select_unpredictable;
use std::marker::PhantomData;
use std::ptr::{with_exposed_provenance, without_provenance};

use crate::cache::prefetch;
use crate::error::Result;
use crate::host::{Buffer, SharedPool};

/// The most bytes that a text holds in its own words. `host/host_pool.cpp` asserts the same of `string_t`.
pub(crate) const INLINE_BYTES: usize = 12;

const _: () = assert!(size_of::<Text>() == 16 && size_of::<usize>() <= 8);
const _: () = assert!(cfg!(target_endian = "little"), "the length and the address are the low ends of their words");

/// A string of bytes that lives for `'a`. The compiler checks the borrow:
///
/// ```compile_fail,E0505
/// let bytes = vec![7; 100];
/// let text = merganser_kernels::text::Text::new(&bytes);
/// drop(bytes);
/// text.bytes();
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct Text<'a> {
    words: [u64; 2],
    borrow: PhantomData<&'a [u8]>,
}

/// The length of the text that has this first word, or `None` if the text is inline.
#[inline(always)]
pub fn long_length(head: u64) -> Option<usize> {
    Some(head as u32 as usize).filter(|&length| length > INLINE_BYTES)
}

impl<'a> Text<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let mut raw = [0; 16];
        let length = u32::try_from(bytes.len()).expect("a text is shorter than 4 GiB");
        raw[..4].copy_from_slice(&length.to_le_bytes());
        if bytes.len() <= INLINE_BYTES {
            raw[4..4 + bytes.len()].copy_from_slice(bytes);
        } else {
            raw[4..8].copy_from_slice(&bytes[..4]);
            raw[8..].copy_from_slice(&(bytes.as_ptr().expose_provenance() as u64).to_le_bytes());
        }
        Self { words: bytemuck::cast(raw), borrow: PhantomData }
    }

    /// # Safety
    /// These are the words of a text whose bytes, if it is long, stay in place and unchanged for `'a`.
    #[inline(always)]
    pub unsafe fn from_words(words: [u64; 2]) -> Self {
        Self { words, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn words(self) -> [u64; 2] {
        self.words
    }

    #[inline]
    pub fn length(self) -> usize {
        self.words[0] as u32 as usize
    }

    #[inline]
    pub fn is_inline(self) -> bool {
        self.length() <= INLINE_BYTES
    }

    /// Asks for the first and the last byte of a long text. It takes no branch for a short one.
    #[inline(always)]
    pub fn prefetch(self) {
        // An address that is not mapped costs a walk of the page tables each time.
        static CACHED: [u8; INLINE_BYTES + 1] = [0; _];
        let address = without_provenance(self.words[1] as usize);
        let bytes = select_unpredictable(self.is_inline(), &raw const CACHED[1], address);
        prefetch(bytes);
        prefetch(bytes.wrapping_add(self.length().wrapping_sub(1)));
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        if self.is_inline() {
            &bytemuck::bytes_of(&self.words)[4..4 + self.length()]
        } else {
            // SAFETY: both constructors make sure that the bytes live for `'a`.
            unsafe { std::slice::from_raw_parts(with_exposed_provenance(self.words[1] as usize), self.length()) }
        }
    }
}

impl PartialEq for Text<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.words[0] == other.words[0]
            && (self.words[1] == other.words[1] || !self.is_inline() && self.bytes() == other.bytes())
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

    /// A copy of the text. Its [words](Text::words) stay those of a text until the arena is dropped.
    #[inline]
    pub fn keep(&mut self, text: Text) -> Result<Text<'_>> {
        if text.is_inline() {
            return Ok(Text { words: text.words, borrow: PhantomData });
        }
        let copy = self.allocate(text.length())?;
        copy.copy_from_slice(text.bytes());
        Ok(Text::new(copy))
    }

    /// Takes over the texts of another arena, which stay where they are.
    pub fn absorb(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.chunks.extend(other.chunks);
    }
}
