//! Filters on a column of integers: a comparison with a constant, and the bitmap of a join's keys; and on a dictionary's codes.
//!
//! Rows are tested 64 at a time into a word, from which those that passed are written. No branch depends on one row.

use super::Integer;
use crate::column::write_places;

/// The rows of one word of bits.
const WORD: usize = 64;

/// The values from `low` to `low + span`, which may wrap round. So it serves either sign, and `<>` too.
#[derive(Clone, Copy, Debug)]
pub struct Span<T> {
    pub low: T,
    pub span: T,
}

/// Which values a comparison with a constant accepts.
#[derive(Clone, Copy, Debug)]
pub struct Accepts {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
}

impl<T: Integer> Span<T> {
    /// `None` if no value passes.
    pub fn of_comparison(accepts: Accepts, constant: T, is_signed: bool) -> Option<Self> {
        let one = T::cut(1);
        let least = T::cut(u64::from(is_signed) << (8 * size_of::<T>() - 1));
        let most = least.minus(one);
        let (below, above) = (constant.minus(one), constant.plus(one));
        let less = accepts.less && constant != least;
        let greater = accepts.greater && constant != most;
        let (low, high) = match (less, accepts.equal, greater) {
            (false, false, false) => return None,
            (true, false, true) => (above, below),
            (_, equal, _) => {
                let (from, to) = if equal { (constant, constant) } else { (above, below) };
                (if less { least } else { from }, if greater { most } else { to })
            }
        };
        Some(Self { low, span: high.minus(low) })
    }

    /// A bit for each of up to 64 values, which says whether it lies in the span.
    #[inline(always)]
    fn test(self, values: &[T]) -> u64 {
        #[cfg(target_arch = "x86_64")]
        if let Some(values) = values.first_chunk().filter(|_| is_x86_feature_detected!("avx2")) {
            // SAFETY: the processor has the feature.
            return unsafe { avx2::test(self, values) };
        }
        test_each(values, |value| value.minus(self.low) <= self.span)
    }
}

/// A bit for each `1 << shift` values of a span.
#[derive(Clone, Copy)]
pub struct Bitmap<'a> {
    pub words: &'a [u64],
    pub shift: u32,
}

impl Bitmap<'_> {
    /// A bit for each of up to 64 values. It means nothing for one outside the span, which begins at `low`.
    #[inline(always)]
    fn test<T: Integer>(self, low: T, values: &[T]) -> u64 {
        let bit_of = |value: T| value.minus(low).into().wrapping_shr(self.shift);
        #[cfg(target_arch = "x86_64")]
        if let Some(values) = values.first_chunk::<WORD>()
            && self.words.len() <= u32::MAX as usize / WORD
            && is_x86_feature_detected!("avx2")
        {
            let bits = values.map(|value| bit_of(value) as u32);
            // SAFETY: the processor has the feature.
            let test = |bits| unsafe { crate::lanes::test_bits(bytemuck::cast_slice(self.words), bits) };
            return bits.chunks_exact(crate::lanes::LANES).rfold(0, |word, bits| word << 8 | u64::from(test(bits)));
        }
        let has = |bit: u64| self.words.get((bit / 64) as usize).is_some_and(|word| word >> (bit % 64) & 1 == 1);
        test_each(values, |value| has(bit_of(value)))
    }
}

#[derive(Clone, Copy)]
pub struct Integers<'a, T> {
    pub values: &'a [T],
    /// A bit for each row that is not NULL, or nothing if none is.
    pub validity: &'a [u64],
}

impl<T: Integer> Integers<'_, T> {
    /// Writes the rows whose values lie in `span` and in `bitmap`, and returns their number.
    pub fn select(self, span: Span<T>, bitmap: Option<Bitmap>, selected: &mut [u32]) -> usize {
        let mut found = 0;
        for (number, values) in self.values.chunks(WORD).enumerate() {
            let mut passed = span.test(values) & self.validity.get(number).unwrap_or(&u64::MAX);
            if let Some(bitmap) = bitmap.filter(|_| passed != 0) {
                passed &= bitmap.test(span.low, values);
            }
            found += write_places(passed, number * WORD, &mut selected[found..]);
        }
        found
    }

    /// The same among `rows`, but it writes their places in `rows`.
    pub fn select_among(self, rows: &[u32], span: Span<T>, bitmap: Option<Bitmap>, selected: &mut [u32]) -> usize {
        let mut found = 0;
        let mut values = [T::zeroed(); WORD];
        for (number, rows) in rows.chunks(WORD).enumerate() {
            let values = &mut values[..rows.len()];
            values.iter_mut().zip(rows).for_each(|(value, &row)| *value = self.values[row as usize]);
            let mut passed = span.test(values);
            if passed != 0 && !self.validity.is_empty() {
                passed &= test_each(rows, |row| self.validity[row as usize / WORD] >> (row as usize % WORD) & 1 == 1);
            }
            if let Some(bitmap) = bitmap.filter(|_| passed != 0) {
                passed &= bitmap.test(span.low, values);
            }
            found += write_places(passed, number * WORD, &mut selected[found..]);
        }
        found
    }
}

/// Writes the rows whose codes pass, and returns their number. If there are `rows`, it writes places in them.
pub fn select_codes(codes: &[u32], passes: &[u8], rows: Option<&[u32]>, selected: &mut [u32]) -> usize {
    let mut found = 0;
    for (number, chunk) in rows.unwrap_or(codes).chunks(WORD).enumerate() {
        let passed = match rows {
            Some(_) => test_each(chunk, |row| passes[codes[row as usize] as usize] != 0),
            None => test_each(chunk, |code| passes[code as usize] != 0),
        };
        found += write_places(passed, number * WORD, &mut selected[found..]);
    }
    found
}

/// Turns places in `rows` into those rows.
pub fn places_to_rows(places: &mut [u32], rows: &[u32]) {
    places.iter_mut().for_each(|place| *place = rows[*place as usize]);
}

/// A bit for each of up to 64 values.
#[inline(always)]
fn test_each<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> u64 {
    let bits = |values: &[T]| values.iter().rfold(0, |bits, &value| bits + bits + u64::from(test(value)));
    let (bytes, rest) = values.as_chunks::<8>();
    bytes.iter().rfold(bits(rest), |word, byte| word << 8 | bits(byte))
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::{cast_slice, pod_read_unaligned};

    use super::{Integer, Span, WORD};

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn test<T: Integer>(span: Span<T>, values: &[T; WORD]) -> u64 {
        // AVX2 compares only with a sign, so both sides have their highest bit flipped.
        let sign = T::cut(1 << (8 * size_of::<T>() - 1));
        let (low, most) = (span.low.plus(sign).into(), span.span.plus(sign).into());
        let mut failed = 0;
        for (register, bytes) in cast_slice::<T, [u8; 32]>(values).iter().enumerate() {
            let values = pod_read_unaligned(bytes);
            let beyond = if size_of::<T>() == 4 {
                let offsets = _mm256_sub_epi32(values, _mm256_set1_epi32(low as i32));
                _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpgt_epi32(offsets, _mm256_set1_epi32(most as i32))))
            } else {
                let offsets = _mm256_sub_epi64(values, _mm256_set1_epi64x(low as i64));
                _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(offsets, _mm256_set1_epi64x(most as i64))))
            };
            failed |= (beyond as u64) << (register * 32 / size_of::<T>());
        }
        !failed
    }
}
