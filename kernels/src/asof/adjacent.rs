//! The adjacent probe: the search of DuckDB's own ASOF operator, over sort keys that it has put in order.
//!
//! When a match moved the right position by little, the next one probably will too. So a few adjacent keys are tried
//! one by one before the exponential search, which then goes on from where they ended.

use std::cmp::Ordering;

/// How many adjacent keys are tried, and how far a match may move for the next search to try them.
pub const ADJACENT: usize = 4;

/// A key starts with words that compare as integers. A variable one then has its length and the address of all its
/// bytes, both zero if those words hold them all. Whatever follows is not looked at.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// From one key to the next.
    pub stride: usize,
    pub words: usize,
    pub variable: bool,
}

#[derive(Clone, Copy)]
pub struct AdjacentSearch {
    pub layout: Layout,
    /// A right key equal to the left one does not match.
    pub strict: bool,
    /// The last match moved the right position by at most [`ADJACENT`].
    pub near: bool,
}

impl AdjacentSearch {
    /// For each `left` key, how many `right` keys match it. `right` starts at the present right position, and `is_last`
    /// says that no keys follow it. Returns how many left keys were resolved: the next needs keys past the end.
    ///
    /// # Safety
    /// The addresses in variable keys are those of as many live bytes as their lengths say.
    pub unsafe fn resolve(&mut self, left: &[u64], right: &[u64], is_last: bool, counts: &mut [u32]) -> usize {
        let Layout { words, variable, .. } = self.layout;
        match (variable, words) {
            (false, 1) => self.resolve_by(left, right, is_last, counts, |a, b| a[0].cmp(&b[0])),
            (false, 2) => self.resolve_by(left, right, is_last, counts, |a, b| (a[0], a[1]).cmp(&(b[0], b[1]))),
            (false, _) => self.resolve_by(left, right, is_last, counts, |a, b| a[..words].cmp(&b[..words])),
            (true, _) => self.resolve_by(left, right, is_last, counts, |a, b| {
                // SAFETY: the caller's promise.
                a[..words].cmp(&b[..words]).then_with(|| unsafe { long_bytes(a, words).cmp(long_bytes(b, words)) })
            }),
        }
    }

    #[inline]
    fn resolve_by(
        &mut self,
        left: &[u64],
        right: &[u64],
        is_last: bool,
        counts: &mut [u32],
        compare: impl Fn(&[u64], &[u64]) -> Ordering,
    ) -> usize {
        let stride = self.layout.stride;
        let (right_keys, limit) = (right.len() / stride, if self.strict { Ordering::Less } else { Ordering::Equal });
        let mut count = 0;
        for (resolved, (key, into)) in left.chunks_exact(stride).zip(counts.iter_mut()).enumerate() {
            let matches =
                |index: usize| index < right_keys && compare(&right[index * stride..][..stride], key) <= limit;
            let before = count;
            let tries = if self.near { ADJACENT } else { 0 };
            while count < before + tries && matches(count) {
                count += 1;
            }
            if count == before + tries {
                count = search_on(count, matches);
            }
            self.near = count - before <= ADJACENT;
            if count == right_keys && !is_last {
                return resolved;
            }
            *into = count as u32;
        }
        counts.len().min(left.len() / stride)
    }
}

/// The first index from `low` that does not match, by exponential and then binary search.
#[inline]
fn search_on(mut low: usize, matches: impl Fn(usize) -> bool) -> usize {
    let mut step = 1;
    while matches(low + step - 1) {
        low += step;
        step *= 2;
    }
    while step > 1 {
        step /= 2;
        low += if matches(low + step - 1) { step } else { 0 };
    }
    low
}

/// All the bytes of a variable key that does not fit its words, and none of one that does.
unsafe fn long_bytes(key: &[u64], words: usize) -> &[u8] {
    let (length, address) = (key[words] as usize, key[words + 1] as usize);
    if length <= 8 * words {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(address), length) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(keys: &[Vec<u8>], layout: Layout) -> Vec<u64> {
        let mut words = Vec::new();
        for (index, key) in keys.iter().enumerate() {
            let mut padded = key.clone();
            padded.resize(8 * layout.words, 0);
            words.extend(padded.as_chunks().0.iter().map(|&word| u64::from_be_bytes(word)));
            if layout.variable {
                let long = key.len() > 8 * layout.words;
                words.extend(if long { [key.len() as u64, key.as_ptr().expose_provenance() as u64] } else { [0, 0] });
            }
            words.resize((index + 1) * layout.stride, index as u64);
        }
        words
    }

    #[test]
    fn it_counts_as_a_linear_scan_does() {
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (words, variable) = (random.usize(1..=3), random.bool());
            let layout = Layout { stride: words + 2 * usize::from(variable) + random.usize(..2), words, variable };
            let mut sorted_keys = || {
                let count = [0, 3, 40, 300][random.usize(..4)];
                let key = |_| {
                    let length = if variable { random.usize(8 * words - 2..8 * words + 4) } else { 8 * words };
                    (0..length)
                        .map(|byte| if byte % 8 == 0 || byte + 3 > length { random.u8(1..4) } else { 1 })
                        .collect()
                };
                let mut keys: Vec<Vec<u8>> = (0..count).map(key).collect();
                keys.sort();
                keys
            };
            let (left, right) = (sorted_keys(), sorted_keys());
            let (strict, is_last) = (random.bool(), random.bool());
            let count = |key| right.iter().filter(|&other| other < key || !strict && other == key).count() as u32;
            let expected: Vec<u32> =
                left.iter().map(count).take_while(|&count| is_last || (count as usize) < right.len()).collect();

            let (mut search, mut counts) =
                (AdjacentSearch { layout, strict, near: random.bool() }, vec![0; left.len()]);
            // SAFETY: the addresses are those of `left` and `right`.
            let resolved =
                unsafe { search.resolve(&encode(&left, layout), &encode(&right, layout), is_last, &mut counts) };
            assert_eq!(counts[..resolved], expected, "seed {seed}");
        }
    }
}
