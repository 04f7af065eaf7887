//! Direct indexing: where keys are dense, a key's slot is its offset in a grid with one axis per word.

use std::ops::Range;

use super::Keys;
use crate::column::Words;

/// The least and greatest value of each word, read as signed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bounds(pub Vec<(i64, i64)>);

impl Bounds {
    pub fn empty(words: usize) -> Self {
        Self(vec![(i64::MAX, i64::MIN); words])
    }

    pub fn include(&mut self, columns: &[Words]) {
        for (bounds, words) in self.0.iter_mut().zip(columns) {
            *bounds = words.iter().fold(*bounds, |(low, high), &word| (low.min(word as i64), high.max(word as i64)));
        }
    }

    pub fn unite(&mut self, other: &Self) {
        for (ours, theirs) in self.0.iter_mut().zip(&other.0) {
            *ours = (ours.0.min(theirs.0), ours.1.max(theirs.1));
        }
    }

    /// What these bounds and `other` have in common.
    pub(super) fn within(mut self, other: &Self) -> Self {
        for (ours, theirs) in self.0.iter_mut().zip(&other.0) {
            *ours = (ours.0.max(theirs.0), ours.1.min(theirs.1));
        }
        self
    }

    /// The number of keys within the bounds, saturating.
    pub fn volume(&self) -> usize {
        let extent = |&(low, high): &(i64, i64)| if low > high { 0 } else { high.abs_diff(low).saturating_add(1) };
        usize::try_from(self.0.iter().map(extent).fold(1, u64::saturating_mul)).unwrap_or(usize::MAX)
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(ours, theirs)| ours.0 <= theirs.0 && theirs.1 <= ours.1)
    }

    /// Leaves room for keys yet to come: a little on every side, since a sample falls short of the extremes, and
    /// half as much again on each side that has outgrown `previous`, so that ascending keys move only a few times.
    pub(super) fn padded(&self, previous: Option<&Self>) -> Self {
        let pad = |(axis, &(low, high)): (usize, &(i64, i64))| {
            let extent = high.saturating_sub(low);
            let (old_low, old_high) = previous.map_or((low, high), |previous| previous.0[axis]);
            let margin = |outgrown| if outgrown { extent / 2 } else { extent / 64 };
            (low.saturating_sub(margin(low < old_low)), high.saturating_add(margin(high > old_high)))
        };
        Self(self.0.iter().enumerate().map(pad).collect())
    }
}

/// The first word is the outermost axis.
#[derive(Clone, Debug)]
pub struct Grid {
    bounds: Bounds,
    slots: usize,
}

impl Grid {
    pub fn new(bounds: Bounds) -> Self {
        let slots = bounds.volume();
        assert!((1..u32::MAX as usize).contains(&slots));
        Self { bounds, slots }
    }

    pub fn bounds(&self) -> &Bounds {
        &self.bounds
    }

    pub fn slots(&self) -> usize {
        self.slots
    }

    fn axes(&self) -> impl DoubleEndedIterator<Item = (u64, u32)> + ExactSizeIterator {
        self.bounds.0.iter().map(|&(low, high)| (low as u64, high.abs_diff(low) as u32 + 1))
    }

    /// The slots of keys that are known to lie within the bounds.
    pub(super) fn place(&self, keys: &Keys) -> Vec<u32> {
        let mut slots = vec![0; keys.rows];
        self.descend(0, keys.iter().map(|words| &**words), &mut slots);
        slots
    }

    /// Refines offsets in the axes before `first` by one more axis for each column of words, all within the bounds.
    #[inline]
    pub fn descend<'a>(&self, first: usize, columns: impl Iterator<Item = &'a [u64]>, offsets: &mut [u32]) {
        for ((low, extent), words) in self.axes().skip(first).zip(columns).filter(|((_, extent), _)| *extent > 1) {
            offsets
                .iter_mut()
                .zip(words)
                .for_each(|(offset, word)| *offset = *offset * extent + word.wrapping_sub(low) as u32);
        }
    }

    /// The slots of any keys, with [`slots`](Self::slots) for those outside the bounds.
    pub(super) fn locate(&self, keys: &Keys) -> Vec<u32> {
        let outside = self.slots as u32;
        let mut axes = self.axes().zip(keys.iter());
        let Some(((low, extent), words)) = axes.next() else { return vec![0; keys.rows] };
        let offset = |word: u64| word.wrapping_sub(low);
        let mut slots: Vec<u32> = words
            .iter()
            .map(|&word| if offset(word) < extent.into() { offset(word) as u32 } else { outside })
            .collect();
        for ((low, extent), words) in axes {
            for (slot, word) in slots.iter_mut().zip(words.iter()) {
                let offset = word.wrapping_sub(low);
                let inside = *slot != outside && offset < extent.into();
                *slot = if inside { *slot * extent + offset as u32 } else { outside };
            }
        }
        slots
    }

    /// The keys at `slots`.
    pub(super) fn keys(&self, slots: &[u32]) -> Vec<Words<'static>> {
        let mut rest = slots.to_vec();
        let mut words = Vec::new();
        for (axis, (low, extent)) in self.axes().enumerate().rev() {
            words.push(if axis == 0 {
                rest.iter().map(|&offset| low.wrapping_add(offset.into())).collect()
            } else if extent == 1 {
                vec![low; slots.len()].into()
            } else {
                let split = |slot: &mut u32| {
                    let offset = *slot % extent;
                    *slot /= extent;
                    low.wrapping_add(offset.into())
                };
                rest.iter_mut().map(split).collect()
            });
        }
        words.reverse();
        words
    }

    /// The slots of the keys whose first word lies in `low..=high`.
    pub(super) fn slice(&self, (low, high): (i64, i64)) -> Range<usize> {
        let (first, last) = self.bounds.0[0];
        let (low, high) = (low.max(first), high.min(last));
        if low > high {
            return 0..0;
        }
        let inner = self.slots / (last.abs_diff(first) as usize + 1);
        low.abs_diff(first) as usize * inner..(high.abs_diff(first) as usize + 1) * inner
    }
}
