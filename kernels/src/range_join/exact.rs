//! An *exact* cut gives each left row its best partners and no others, so nothing above the join has to choose.
//!
//! A window of places can hold too many, if it ends in a tie or looks ahead for rows that pass a test. Each pair then gets
//! a *rank*: bytes that sort as the query's order does.

use crate::column::{BATCH_ROWS, Column, Kind};
use crate::ordered::Time;

/// The pairs of one batch of left rows are held in scratch space, so a cut to more rows than this is not exact.
pub const MOST_EXACT_ROWS: u32 = 128;

#[derive(Clone, Debug, Default)]
pub struct Exact {
    /// Where the times are equally good, these columns of the right side decide. After them, any row will do.
    pub tie_breaks: Vec<TieBreak>,
    /// A left row whose origin is NULL has no partner.
    pub needs_origin: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct TieBreak {
    pub kind: Kind,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Default)]
pub(super) struct Ranks {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Ranks {
    pub fn get(&self, pair: usize) -> &[u8] {
        &self.bytes[pair.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[pair]]
    }

    pub fn push(&mut self, rank: &[u8]) {
        self.bytes.extend_from_slice(rank);
        self.ends.push(self.bytes.len());
    }

    /// Adds a batch of pairs, given how bad the time of each is and its values of the `tie_breaks`.
    pub fn extend(&mut self, badness: impl Iterator<Item = u128>, tie_breaks: &[TieBreak], values: &[Column]) {
        let numbers: Vec<_> = values.iter().map(u128::read).collect();
        for (pair, badness) in badness.enumerate() {
            self.bytes.extend(badness.to_be_bytes());
            for ((key, column), numbers) in tie_breaks.iter().zip(values).zip(&numbers) {
                self.bytes.push(u8::from(column.is_valid(pair) == key.nulls_first));
                let start = self.bytes.len();
                match key.kind {
                    _ if !column.is_valid(pair) => {}
                    Kind::Text => self.push_text(column.text(pair).bytes()),
                    _ => self.bytes.extend(numbers[pair].to_be_bytes()),
                }
                if key.descending {
                    self.bytes[start..].iter_mut().for_each(|byte| *byte = !*byte);
                }
            }
            self.ends.push(self.bytes.len());
        }
    }

    /// A zero within the text is followed by a one, and the zero that ends it by another, so no text begins another.
    fn push_text(&mut self, text: &[u8]) {
        for &byte in text {
            self.bytes.push(byte);
            self.bytes.extend((byte == 0).then_some(1));
        }
        self.bytes.extend([0, 0]);
    }

    /// The pairs that are among the best `rows` of their `left` row.
    pub fn best(&self, left: &[u32], rows: u32) -> Vec<u32> {
        let (mut pairs, mut best) = (Vec::from_iter(0..left.len() as u32), Vec::new());
        pairs.sort_by_key(|&pair| left[pair as usize]);
        for partners in pairs.chunk_by_mut(|&a, &b| left[a as usize] == left[b as usize]) {
            if partners.len() > rows as usize {
                partners.select_nth_unstable_by_key(rows as usize, |&pair| self.get(pair as usize));
            }
            best.extend(partners.iter().take(rows as usize));
        }
        best
    }
}

/// Whether it is time to drop all but the best `rows` of each left row from so many `pairs` of one batch.
pub(super) fn are_too_many(pairs: usize, rows: u32) -> bool {
    pairs > 2 * BATCH_ROWS * rows as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::model::column_of;

    #[test]
    fn texts_rank_as_they_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = || (random.u8(..9) > 0).then(|| (0..random.usize(..4)).map(|_| random.u8(..3)).collect());
        let texts: [Vec<Option<Vec<u8>>>; 2] = [(); 2].map(|()| (0..100).map(|_| text()).collect());
        let values = texts.each_ref().map(|texts| column_of(Kind::Text, texts));
        for (descending, nulls_first) in [(false, false), (false, true), (true, false), (true, true)] {
            let (mut ranks, key) = (Ranks::default(), TieBreak { kind: Kind::Text, descending, nulls_first });
            ranks.extend([0; 100].into_iter(), &[key; 2], &values.each_ref().map(|values| values.column()));
            for (a, b) in (0..100).flat_map(|a| (0..100).map(move |b| (a, b))) {
                let [first, second] = texts.each_ref().map(|texts| {
                    let is_reversed = if texts[a].is_some() && texts[b].is_some() { descending } else { !nulls_first };
                    if is_reversed { texts[b].cmp(&texts[a]) } else { texts[a].cmp(&texts[b]) }
                });
                assert_eq!(ranks.get(a).cmp(ranks.get(b)), first.then(second));
            }
        }
    }
}
