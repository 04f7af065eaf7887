//! Reading at random from more memory than the cache holds.

/// Anything larger than this is prefetched: it is half of a core's own cache.
pub const CACHED_BYTES: usize = 512 << 10;
/// How many rows ahead to prefetch: enough to cover a miss to memory at two nanoseconds a row.
pub const LOOKAHEAD: usize = 96;

/// Asks for the cache line of `value` without waiting for it.
#[inline(always)]
pub fn prefetch<T>(value: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and never faults, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(value.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above. The intrinsic for this instruction is not stable yet.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) value, options(nostack, preserves_flags, readonly));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = value;
}

/// The element at `index * stride` for each index.
pub fn gather_strided<T: Copy>(values: &[T], stride: usize, indexes: &[u32]) -> Vec<T> {
    // Indexes in order, or close together, need no help.
    let span = indexes.first().zip(indexes.get(LOOKAHEAD)).map_or(0, |(first, later)| first.abs_diff(*later) as usize);
    if size_of_val(values) <= CACHED_BYTES || span <= 8 * LOOKAHEAD {
        return indexes.iter().map(|&index| values[index as usize * stride]).collect();
    }
    gather_ahead(indexes.len(), move |row| (values, indexes[row] as usize * stride))
}

/// The element that `place` names for each of so many rows.
#[inline(always)]
pub fn gather_ahead<'a, T: Copy + 'a>(rows: usize, place: impl Fn(usize) -> (&'a [T], usize) + Copy) -> Vec<T> {
    let fetch = move |row| {
        let (values, index) = place(row);
        prefetch(values.as_ptr().wrapping_add(index));
    };
    let read = move |row| {
        let (values, index) = place(row);
        values[index]
    };
    (0..LOOKAHEAD.min(rows)).for_each(fetch);
    let mut gathered = Vec::with_capacity(rows);
    gathered.extend((LOOKAHEAD..rows).map(move |ahead| {
        fetch(ahead);
        read(ahead - LOOKAHEAD)
    }));
    gathered.extend((gathered.len()..rows).map(read));
    gathered
}
