//! Bit-packed integers: value `i` is the `width` bits from bit `i * width` of the bytes, the lowest first.

use bytemuck::pod_read_unaligned;

use super::Integer;
use crate::cache::prefetch;

/// So many values begin and end at a whole byte, whatever their width.
const GROUP: usize = 8;
/// The widest value that one load of a word holds, wherever in a byte it begins.
const WITHIN_A_WORD: usize = 56;
/// No load for a group reaches further than this from the group's first byte.
const REACH: usize = 72;

#[derive(Clone, Copy)]
pub struct Packing<T> {
    pub width: usize,
    /// Is added to each packed value.
    pub frame: T,
    /// If the packed values are differences, the value before the first.
    pub previous: Option<T>,
}

/// Fills `values`, whose length must be a multiple of 8. Returns false, and writes nothing, if there is no such
/// packing or too few bytes.
pub fn unpack<T: Integer>(packed: &[u8], packing: Packing<T>, values: &mut [T]) -> bool {
    let width = packing.width;
    let (groups, []) = values.as_chunks_mut::<GROUP>() else { return false };
    if !(1..=8 * size_of::<T>()).contains(&width) || packed.len() < groups.len() * width {
        return false;
    }
    // The last groups are read from a copy, which has room for loads that overshoot.
    let in_place = (packed.len().saturating_sub(REACH).div_ceil(width)).min(groups.len());
    let (first, last) = groups.split_at_mut(in_place);
    unpack_groups(packed, packing, first);

    let rest = &packed[in_place * width..][..last.len() * width];
    let mut padded = [0; 2 * REACH];
    padded[..rest.len()].copy_from_slice(rest);
    let previous = packing.previous.map(|previous| first.last().map_or(previous, |group| group[GROUP - 1]));
    unpack_groups(&padded, Packing { previous, ..packing }, last);
    true
}

/// `packed` has [`REACH`] bytes from the start of each group.
fn unpack_groups<T: Integer>(packed: &[u8], packing: Packing<T>, groups: &mut [[T; GROUP]]) {
    #[cfg(target_arch = "x86_64")]
    if packing.width <= avx2::WIDEST && is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has the feature.
        return unsafe { avx2::unpack_groups(packed, packing, groups) };
    }
    if packing.width <= WITHIN_A_WORD {
        unpack_singly(packed, packing, groups, |bytes, shift| u64::from_le(pod_read_unaligned(&bytes[..8])) >> shift);
    } else {
        unpack_singly(packed, packing, groups, |bytes, shift| {
            (u128::from_le(pod_read_unaligned(bytes)) >> shift) as u64
        });
    }
}

/// It also asks for the same place in the next batch, which lies behind `packed`. A scan turns to its other columns
/// meanwhile, so the processor would not foresee that: waiting for those bytes was half the time here.
#[inline(always)]
fn bytes_of_group(packed: &[u8], number: usize, width: usize) -> &[u8] {
    let bytes = &packed[number * width..][..REACH];
    prefetch(bytes.as_ptr().wrapping_add(packed.len()));
    bytes
}

/// `read` gives the bits of 16 bytes, from a bit of the first.
fn unpack_singly<T: Integer>(
    packed: &[u8],
    Packing { width, frame, mut previous }: Packing<T>,
    groups: &mut [[T; GROUP]],
    read: impl Fn(&[u8], usize) -> u64,
) {
    let width = width.clamp(1, 64);
    let mask = u64::MAX >> (64 - width);
    for (number, group) in groups.iter_mut().enumerate() {
        let bytes = bytes_of_group(packed, number, width);
        for (place, value) in group.iter_mut().enumerate() {
            let bit = place * width;
            *value = T::cut(read(&bytes[bit / 8..][..16], bit % 8) & mask).plus(frame);
        }
        if let Some(total) = &mut previous {
            for value in group {
                *total = total.plus(*value);
                *value = *total;
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::{cast, cast_slice, pod_read_unaligned};

    use super::{GROUP, Integer, Packing, bytes_of_group};

    /// The widest value that a lane holds, wherever in a byte it begins. Eight of them can be added up in a lane too.
    pub const WIDEST: usize = 25;

    #[target_feature(enable = "avx2")]
    pub fn unpack_groups<T: Integer>(packed: &[u8], packing: Packing<T>, groups: &mut [[T; GROUP]]) {
        let width = packing.width.min(WIDEST);
        // Each half of a register is loaded from the byte in which its first value begins.
        let upper_half = GROUP / 2 * width / 8;
        let bit = |lane: usize| (lane * width - if lane < GROUP / 2 { 0 } else { upper_half * 8 }) as u32;
        let bytes_of_lanes = cast(std::array::from_fn::<_, GROUP, _>(|lane| bit(lane) / 8 * 0x0101_0101 + 0x0302_0100));
        let shifts = cast(std::array::from_fn::<_, GROUP, _>(|lane| bit(lane) % 8));
        let mask = _mm256_set1_epi32((1 << width) - 1);
        let read = |number: usize| {
            let bytes = bytes_of_group(packed, number, width);
            let both =
                _mm256_set_m128i(pod_read_unaligned(&bytes[upper_half..][..16]), pod_read_unaligned(&bytes[..16]));
            _mm256_and_si256(_mm256_srlv_epi32(_mm256_shuffle_epi8(both, bytes_of_lanes), shifts), mask)
        };

        let Some(previous) = packing.previous else {
            let frames = registers([packing.frame; GROUP]);
            for (number, group) in groups.iter_mut().enumerate() {
                write(add::<T>(widen::<T>(read(number)), frames), group);
            }
            return;
        };
        let frames_of = |count: usize| T::cut(packing.frame.into().wrapping_mul(count as u64));
        let frames = registers([frames_of(GROUP); GROUP]);
        let mut bases = registers(std::array::from_fn(|lane| previous.plus(frames_of(lane + 1))));
        for (number, group) in groups.iter_mut().enumerate() {
            let sums = running_sums(read(number));
            write(add::<T>(widen::<T>(sums), bases), group);
            let [total, _] = widen::<T>(_mm256_permutevar8x32_epi32(sums, _mm256_set1_epi32(GROUP as i32 - 1)));
            bases = add::<T>(bases, add::<T>([total; 2], frames));
        }
    }

    /// A group in one register, twice, or in two.
    type Registers = [__m256i; 2];

    #[inline]
    fn registers<T: Integer>(group: [T; GROUP]) -> Registers {
        let bytes: &[u8] = cast_slice(&group);
        [pod_read_unaligned(&bytes[..32]), pod_read_unaligned(&bytes[bytes.len() - 32..])]
    }

    #[inline]
    fn write<T: Integer>(values: Registers, group: &mut [T; GROUP]) {
        group.copy_from_slice(&cast_slice(&values)[..GROUP]);
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn widen<T: Integer>(lanes: __m256i) -> Registers {
        if size_of::<T>() == 4 {
            return [lanes; 2];
        }
        [
            _mm256_cvtepu32_epi64(_mm256_castsi256_si128(lanes)),
            _mm256_cvtepu32_epi64(_mm256_extracti128_si256::<1>(lanes)),
        ]
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn add<T: Integer>(left: Registers, right: Registers) -> Registers {
        if size_of::<T>() == 4 {
            return [_mm256_add_epi32(left[0], right[0]); 2];
        }
        [_mm256_add_epi64(left[0], right[0]), _mm256_add_epi64(left[1], right[1])]
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn running_sums(lanes: __m256i) -> __m256i {
        let pairs = _mm256_add_epi32(lanes, _mm256_slli_si256::<4>(lanes));
        let halves = _mm256_add_epi32(pairs, _mm256_slli_si256::<8>(pairs));
        let totals = _mm256_shuffle_epi32::<0xff>(halves);
        _mm256_add_epi32(halves, _mm256_permute2x128_si256::<0x08>(totals, totals))
    }
}
