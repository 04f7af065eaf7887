//! What the kernels that use AVX2 share.

use std::arch::x86_64::*;

/// How many values of 32 bits a register holds.
pub const LANES: usize = 8;

/// For each mask of lanes, the numbers of those that are set, a byte each.
static SET_LANES: [u64; 1 << LANES] = {
    let (mut table, mut mask) = ([0; 1 << LANES], 1usize);
    while mask < table.len() {
        table[mask] = table[mask & (mask - 1)] << 8 | mask.trailing_zeros() as u64;
        mask += 1;
    }
    table
};

/// Writes `first` plus the number of each lane that `mask` has, and returns how many these are. It overwrites all of the
/// first [`LANES`] places.
#[inline]
#[target_feature(enable = "avx2,popcnt")]
pub fn write_set_lanes(mask: u8, first: usize, places: &mut [u32]) -> usize {
    let lanes = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(SET_LANES[usize::from(mask)] as i64));
    let numbers: [u32; LANES] = bytemuck::cast(_mm256_add_epi32(lanes, _mm256_set1_epi32(first as i32)));
    places[..LANES].copy_from_slice(&numbers);
    mask.count_ones() as usize
}

/// A bit for each of the first [`LANES`] ids, which says whether `bits` has it.
#[inline]
#[target_feature(enable = "avx2")]
pub fn test_bits(bits: &[u32], ids: &[u32]) -> u32 {
    let below = |limit: usize, values| _mm256_cmpgt_epi32(_mm256_set1_epi32(limit.min(1 << 30) as i32), values);
    let present = below(ids.len(), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    // SAFETY: only the lanes within `ids` are read.
    let ids = unsafe { _mm256_maskload_epi32(ids.as_ptr().cast(), present) };
    let words = _mm256_srli_epi32::<5>(ids);
    let valid = _mm256_and_si256(present, below(bits.len(), words));
    // SAFETY: only the words within `bits` are read.
    let words = unsafe { _mm256_mask_i32gather_epi32::<4>(_mm256_setzero_si256(), bits.as_ptr().cast(), words, valid) };
    let as_sign = _mm256_sllv_epi32(words, _mm256_andnot_si256(ids, _mm256_set1_epi32(31)));
    _mm256_movemask_ps(_mm256_castsi256_ps(as_sign)) as u32
}

/// One bit for each flag, which is zero or one.
#[inline]
#[target_feature(enable = "avx2")]
pub fn pack_flags(flags: &[u8; 64]) -> u64 {
    let [low, high] = bytemuck::cast::<_, [__m256i; 2]>(*flags);
    let pack = |flags| u64::from(_mm256_movemask_epi8(_mm256_slli_epi16::<7>(flags)) as u32);
    pack(low) | pack(high) << 32
}
