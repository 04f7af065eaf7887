//! Uncompressed strings. They lie back to back, each before the one of the row above, and a row has the running total of
//! their lengths.

use crate::cache::prefetch;
use crate::text::{INLINE_BYTES, Text};

/// A row's string is asked for this many bytes early. Only its prefix is read, so the reads outrun the processor's guess.
const BYTES_AHEAD: usize = 2048;

/// Gives each row the words of its [`Text`], which may point into `bytes`. `total_before` is that of the row above the
/// first. Returns false at a total that is negative, as that of a string that is kept elsewhere is, or that is amiss.
pub fn read(bytes: &[u8], totals: &[i32], total_before: u32, texts: &mut [[u64; 2]]) -> bool {
    let mut end = bytes.len();
    let base = end + total_before as usize;
    let window_starts = (bytes.len() + 1).saturating_sub(size_of::<Text>());
    for (&total, text) in totals.iter().zip(texts) {
        let start = base.wrapping_sub(total as usize);
        let Some(length) = end.checked_sub(start) else { return false };
        // A text has its bytes after four of length, so they are in place in a window that begins as much earlier.
        let window = start.wrapping_sub(4);
        *text = if window < window_starts {
            // SAFETY: a window that starts there ends within `bytes`.
            let [head, tail] = unsafe { bytes.as_ptr().add(window).cast::<[u64; 2]>().read_unaligned() };
            let (address, masks) = (bytes.as_ptr().wrapping_add(start), &MASKS[length.min(INLINE_BYTES + 1)]);
            prefetch(address.wrapping_sub(BYTES_AHEAD));
            [head & masks.head | length as u64, tail & masks.tail | address.expose_provenance() as u64 & masks.address]
        } else {
            Text::new(&bytes[start..end]).words()
        };
        end = start;
    }
    true
}

/// What a text keeps of the two words of its window, and of its address.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Masks {
    head: u64,
    tail: u64,
    address: u64,
}

/// For each length that is inline, and then for all others.
static MASKS: [Masks; INLINE_BYTES + 2] = {
    let mut masks = [Masks { head: u64::MAX << 32, tail: 0, address: u64::MAX }; _];
    let mut length = 0;
    while length <= INLINE_BYTES {
        let bytes = ((1u128 << (8 * length)) - 1) << 32;
        masks[length] = Masks { head: bytes as u64, tail: (bytes >> 64) as u64, address: 0 };
        length += 1;
    }
    masks
};
