//! A batch's NULLs as a list: a byte for each, its row within a stretch of 256 rows, and a count for each stretch.

/// The words of validity that a stretch has.
const STRETCH_WORDS: usize = 4;

/// Clears the bit of each listed row. Returns false if the list is not ascending, or does not agree with its counts.
pub fn clear_listed(counts: &[u8], mut list: &[u8], validity: &mut [u64]) -> bool {
    let mut ascends = true;
    for (&count, words) in counts.iter().zip(validity.as_chunks_mut::<STRETCH_WORDS>().0) {
        let Some(rows) = list.split_off(..usize::from(count)) else { return false };
        let mut least = 0;
        for row in rows.iter().map(|&row| usize::from(row)) {
            ascends &= row >= least;
            least = row + 1;
            words[row / 64] &= !(1 << (row % 64));
        }
    }
    ascends && list.is_empty()
}
