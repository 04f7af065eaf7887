//! Intersecting a list of ids with a bitmap, in the widest vectors that the processor has.

/// [`Instructions::select`] may write so many places past those that it finds.
pub const SPARE_PLACES: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Instructions(Width);

/// A value is made only where the processor has the instructions.
#[derive(Clone, Copy, Debug)]
enum Width {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Instructions {
    /// Those that this processor has, the widest last.
    fn available() -> impl Iterator<Item = Self> {
        let widths = [
            Some(Width::Portable),
            #[cfg(target_arch = "x86_64")]
            (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt")).then_some(Width::Avx2),
            #[cfg(target_arch = "x86_64")]
            (is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("popcnt")).then_some(Width::Avx512),
        ];
        widths.into_iter().flatten().map(Self)
    }

    pub fn widest() -> Self {
        Self::available().last().expect("the portable ones are always there")
    }

    /// How many of the ids have their bit set. An id beyond the bitmap has not.
    #[inline]
    pub fn count(self, bits: &[u32], ids: &[u32]) -> usize {
        match self.0 {
            Width::Portable => ids.iter().filter(|&&id| is_set(bits, id)).count(),
            // SAFETY: the invariant of `Width`.
            #[cfg(target_arch = "x86_64")]
            Width::Avx2 => unsafe { avx2::count(bits, ids) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Width::Avx512 => unsafe { avx512::count(bits, ids) },
        }
    }

    /// As [`count`](Self::count), and writes the places of those ids in ascending order.
    #[inline]
    pub fn select(self, bits: &[u32], ids: &[u32], places: &mut [u32]) -> usize {
        match self.0 {
            Width::Portable => select_where(ids, places, |id| is_set(bits, id)),
            // SAFETY: the invariant of `Width`.
            #[cfg(target_arch = "x86_64")]
            Width::Avx2 => unsafe { avx2::select(bits, ids, places) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Width::Avx512 => unsafe { avx512::select(bits, ids, places) },
        }
    }
}

#[inline(always)]
pub fn is_set(bits: &[u32], id: u32) -> bool {
    bits.get(id as usize / 32).is_some_and(|word| word >> (id % 32) & 1 == 1)
}

/// Writes the places of the ids that pass `test`, without a branch on it, and returns their number.
#[inline(always)]
pub fn select_where(ids: &[u32], places: &mut [u32], test: impl Fn(u32) -> bool) -> usize {
    ids.iter().zip(0..).fold(0, |found, (&id, place)| {
        places[found] = place;
        found + usize::from(test(id))
    })
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use crate::lanes::{LANES, test_bits, write_set_lanes};

    #[target_feature(enable = "avx2,popcnt")]
    pub fn count(bits: &[u32], ids: &[u32]) -> usize {
        let mut found = 0;
        for ids in ids.chunks(LANES) {
            found += test_bits(bits, ids).count_ones() as usize;
        }
        found
    }

    #[target_feature(enable = "avx2,popcnt")]
    pub fn select(bits: &[u32], ids: &[u32], places: &mut [u32]) -> usize {
        let mut found = 0;
        for (number, ids) in ids.chunks(LANES).enumerate() {
            found += write_set_lanes(test_bits(bits, ids) as u8, number * LANES, &mut places[found..]);
        }
        found
    }
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;

    const LANES: usize = 16;

    /// A bit for each of up to [`LANES`] ids, which says whether it is set.
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn test(bits: &[u32], ids: &[u32]) -> u16 {
        let present = ((1u32 << ids.len().min(LANES)) - 1) as u16;
        // SAFETY: only the lanes within `ids` are read.
        let ids = unsafe { _mm512_maskz_loadu_epi32(present, ids.as_ptr().cast()) };
        let words = _mm512_srli_epi32::<5>(ids);
        let valid = _mm512_mask_cmplt_epu32_mask(present, words, _mm512_set1_epi32(bits.len().min(1 << 30) as i32));
        // SAFETY: only the words within `bits` are read.
        let words =
            unsafe { _mm512_mask_i32gather_epi32::<4>(_mm512_setzero_si512(), valid, words, bits.as_ptr().cast()) };
        _mm512_test_epi32_mask(_mm512_rorv_epi32(words, ids), _mm512_set1_epi32(1))
    }

    #[target_feature(enable = "avx512f,popcnt")]
    pub fn count(bits: &[u32], ids: &[u32]) -> usize {
        let mut found = 0;
        for ids in ids.chunks(LANES) {
            found += test(bits, ids).count_ones() as usize;
        }
        found
    }

    #[target_feature(enable = "avx512f,popcnt")]
    pub fn select(bits: &[u32], ids: &[u32], places: &mut [u32]) -> usize {
        let (mut found, mut lanes) = (0, _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
        for ids in ids.chunks(LANES) {
            let mask = test(bits, ids);
            let hits = _mm512_maskz_compress_epi32(mask, lanes);
            // SAFETY: the slice has a place for each lane.
            unsafe { _mm512_storeu_si512(places[found..found + LANES].as_mut_ptr().cast(), hits) };
            found += mask.count_ones() as usize;
            lanes = _mm512_add_epi32(lanes, _mm512_set1_epi32(LANES as i32));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_finds_the_ids_that_are_set() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in (0..70).chain([1000]) {
            let bits: Vec<u32> = (0..random.usize(..9)).map(|_| random.u32(..)).collect();
            let ids: Vec<u32> =
                (0..length).map(|_| if random.u8(..9) == 0 { random.u32(..) } else { random.u32(..300) }).collect();
            let has = |id: u32| (id as usize) < 32 * bits.len() && bits[id as usize / 32] & 1 << (id % 32) != 0;
            let expected: Vec<u32> = (0..length).filter(|&place| has(ids[place as usize])).collect();
            for instructions in Instructions::available() {
                let mut places = vec![0; ids.len() + SPARE_PLACES];
                let found = instructions.select(&bits, &ids, &mut places);
                assert_eq!(places[..found], expected, "{instructions:?}");
                assert_eq!(instructions.count(&bits, &ids), expected.len(), "{instructions:?}");
            }
        }
    }
}
