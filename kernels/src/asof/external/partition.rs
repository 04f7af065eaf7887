//! Cuts a right side that does not fit in memory into partitions that do, and sends each left row to its own.
//!
//! Right rows are ordered by the key's hash, then time, then input order, and a partition is a stretch of that order.
//! So many keys, one huge key and a huge tie all split evenly. Every cut is at a sampled right row, which goes to the
//! side on which it can be somebody's nearest; a left row thus finds its nearest right row in the partition that it
//! falls in. Only if that one is of no use (it fails a predicate, or two keys share a hash) does the left row move on.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use crate::asof::Comparison;
use crate::error::Result;
use crate::host::{Buffer, SharedPool};
use crate::keys::KeyFormat;
use crate::ordered::{Points, Ties, Time};
use crate::rows::NO_ROW;

/// Where a row lies in that order: the key's hash, the time's two halves, and the row's order and number, from one.
type Rank = [u64; 5];

/// The hash and time of each usable row, with the row.
fn ranks<'a, T: Time>(format: &KeyFormat, points: &'a Points<T>) -> impl Iterator<Item = (usize, [u64; 3])> + 'a {
    let hashes = format.hashes(points.keys());
    hashes.into_iter().enumerate().map(|(index, hash)| {
        let row = points.row_of(index);
        let time: u128 = points.times[row].into();
        // Key tables place a key by the leading bits of its hash, so those must vary within a partition.
        (row, [hash.rotate_left(32), (time >> 64) as u64, time as u64])
    })
}

/// So many rows are enough to cut a thousand partitions to within a third of their size.
const SAMPLE_ROWS: usize = if cfg!(test) { 1 << 6 } else { 1 << 15 };

/// Right rows drawn at random, each with a chance in proportion to its size.
pub struct Sample {
    /// Each row's rank and its ticket: a random number divided by the row's size.
    drawn: Buffer<[u64; 6]>,
    /// The rows drawn are those with a ticket up to this.
    threshold: u64,
    bytes: u64,
}

impl Sample {
    pub fn new(pool: &SharedPool) -> Self {
        Self { drawn: Buffer::new(pool), threshold: u64::MAX, bytes: 0 }
    }

    /// What it takes to join the rows seen, were they all in memory.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The rows are numbered from `first` within their `order`, and their columns take `bytes`.
    pub fn add<T: Time>(
        &mut self,
        format: &KeyFormat,
        points: &Points<T>,
        order: u64,
        first: u64,
        bytes: u64,
    ) -> Result<()> {
        // A log entry, a place in the index, and at worst a new key in a table that is half empty.
        let key_bytes = if format.words() > 0 { 16 * (format.words() + 2) } else { 0 };
        let row_bytes = bytes / points.times().len().max(1) as u64 + (2 * (size_of::<T>() + 4) + key_bytes) as u64;
        self.bytes += row_bytes * points.usable_rows() as u64;
        let dice = FixedState::with_seed(order);
        for (row, [hash, high, low]) in ranks(format, points) {
            let number = first + row as u64 + 1;
            self.offer([hash, high, low, order, number, dice.hash_one(number) / row_bytes])?;
        }
        Ok(())
    }

    pub fn absorb(&mut self, other: &Self) -> Result<()> {
        self.bytes += other.bytes;
        self.lower_threshold(other.threshold.min(self.threshold))?;
        other.drawn.iter().try_for_each(|&row| self.offer(row))
    }

    fn offer(&mut self, row @ [.., ticket]: [u64; 6]) -> Result<()> {
        while self.drawn.len() == SAMPLE_ROWS {
            self.lower_threshold(self.threshold / 2)?;
        }
        if ticket <= self.threshold { self.drawn.extend_from_slice(&[row]) } else { Ok(()) }
    }

    fn lower_threshold(&mut self, threshold: u64) -> Result<()> {
        self.threshold = threshold;
        let kept: Vec<_> = self.drawn.iter().copied().filter(|&[.., ticket]| ticket <= threshold).collect();
        self.drawn.clear();
        self.drawn.extend_from_slice(&kept)
    }

    /// Cuts so that each partition takes about `bytes` to join.
    pub fn split(&mut self, comparison: Comparison, bytes: u64) -> Splitters {
        self.drawn.sort_unstable();
        let partitions = self.bytes.div_ceil(bytes).clamp(1, self.drawn.len().max(1) as u64) as usize;
        let cut = |number: usize| {
            let [rank @ .., _] = self.drawn[number * self.drawn.len() / partitions];
            rank
        };
        Splitters { cuts: (1..partitions).map(cut).collect(), comparison }
    }
}

/// Rows that cannot match get the partition [`NO_ROW`].
#[derive(Clone)]
pub struct Splitters {
    cuts: Vec<Rank>,
    comparison: Comparison,
}

impl Splitters {
    pub fn partitions(&self) -> usize {
        self.cuts.len() + 1
    }

    /// No row of the partition before this one that has our first key is later than this.
    pub fn time_before(&self, partition: usize) -> Option<u128> {
        self.cuts.get(partition.wrapping_sub(1)).map(|cut| u128::from(cut[1]) << 64 | u128::from(cut[2]))
    }

    /// Whether a partition, which is neither the first nor the last, begins and ends with keys of the same hash.
    pub fn has_one_key(&self, partition: usize) -> bool {
        self.cuts[partition - 1][0] == self.cuts[partition][0]
    }

    fn partition_of(&self, rank: Rank) -> u32 {
        let forward = self.comparison.forward;
        // The hash alone mostly decides, and is searched for without a branch.
        let before = self.cuts.partition_point(|cut| cut[0] < rank[0]);
        let rest = Some(&self.cuts[before..]).filter(|rest| rest.first().is_some_and(|cut| cut[0] == rank[0]));
        let within = rest.map_or(0, |rest| rest.partition_point(|&cut| if forward { cut < rank } else { cut <= rank }));
        (before + within) as u32
    }

    /// `order` and `first` are as they were for [`Sample::add`].
    pub fn place_right<T: Time>(&self, format: &KeyFormat, points: &Points<T>, order: u64, first: u64) -> Vec<u32> {
        let place = |(row, [hash, high, low]): (usize, [u64; 3])| {
            self.partition_of([hash, high, low, order, first + row as u64 + 1])
        };
        points.spread(ranks(format, points).map(place).collect(), NO_ROW)
    }

    pub fn place_left<T: Time>(&self, format: &KeyFormat, points: &Points<T>) -> Vec<u32> {
        let among_ties = if self.comparison.ties() == Ties::BeforeBoundary { u64::MAX } else { 0 };
        let place =
            |(_, [hash, high, low]): (usize, [u64; 3])| self.partition_of([hash, high, low, among_ties, among_ties]);
        points.spread(ranks(format, points).map(place).collect(), NO_ROW)
    }

    /// The left rows that `found` nothing in `partition`, but still may in the next one in the search's direction.
    pub fn moving_on<T: Time>(
        &self,
        format: &KeyFormat,
        points: &Points<T>,
        partition: usize,
        found: &[u32],
    ) -> Vec<u32> {
        let cut = if self.comparison.forward { partition } else { partition.wrapping_sub(1) };
        let Some(cut) = self.cuts.get(cut).filter(|_| found.contains(&NO_ROW)) else { return Vec::new() };
        let moves = |(row, rank): (usize, [u64; 3])| (found[row] == NO_ROW && rank[0] == cut[0]).then_some(row as u32);
        ranks(format, points).filter_map(moves).collect()
    }
}

/// Orders some rows by partition, so that they can be written out one partition at a time, however many there are.
pub struct Router {
    partitions: Buffer<u32>,
    /// Once finished, where each partition's rows end. The rows that cannot match come last.
    ends: Vec<usize>,
    rows: Buffer<u32>,
}

impl Router {
    pub fn new(pool: &SharedPool, splitters: &Splitters) -> Self {
        Self { partitions: Buffer::new(pool), ends: vec![0; splitters.partitions() + 1], rows: Buffer::new(pool) }
    }

    pub fn push(&mut self, partitions: &[u32]) -> Result<()> {
        let last = self.ends.len() as u32 - 1;
        for (into, &partition) in self.partitions.grow(partitions.len())?.iter_mut().zip(partitions) {
            *into = partition.min(last);
            self.ends[*into as usize] += 1;
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        let mut next = 0;
        self.ends.iter_mut().for_each(|count| next += std::mem::replace(count, next));
        let rows = self.rows.grow(next)?;
        for (&partition, row) in self.partitions.iter().zip(0..) {
            rows[self.ends[partition as usize]] = row;
            self.ends[partition as usize] += 1;
        }
        Ok(())
    }

    /// In the order pushed. One past the last partition are the rows that cannot match.
    pub fn rows(&self, partition: usize) -> &[u32] {
        &self.rows[partition.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[partition]]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::asof::model::{Case, Chunk, for_cases};
    use crate::host::PlainPool;

    /// Samples the right side as two threads would, and returns the cuts and each right row's partition.
    fn cut(case: &mut Case, partitions: u64) -> (Splitters, Vec<u32>) {
        let batches = case.batches(case.right.len());
        let chunks = || batches.iter().map(|rows| Chunk::new(&case.right, rows)).zip(0..);
        let mut samples = [(); 2].map(|()| Sample::new(&PlainPool::unlimited()));
        for (chunk, order) in chunks() {
            samples[order as usize % 2].add(&case.format, &chunk.points::<u64>(&case.format), order, 0, 0).unwrap();
        }
        let [mut sample, other] = samples;
        sample.absorb(&other).unwrap();
        let splitters = sample.split(case.comparison, sample.bytes() / partitions + 1);
        let place = |(chunk, order): (Chunk, u64)| {
            splitters.place_right(&case.format, &chunk.points::<u64>(&case.format), order, 0)
        };
        let places = chunks().flat_map(place).collect();
        (splitters, places)
    }

    #[test]
    fn a_left_row_starts_where_its_nearest_row_is_and_moves_on_past_all_others() {
        for_cases(200, |mut case| {
            let (splitters, places) = cut(&mut case, 9);
            for (left, nearest) in case.answers(|_, _| true).into_iter().enumerate() {
                let Some(nearest) = nearest else { continue };
                let chunk = Chunk::new(&case.left, &[left]);
                let points = chunk.points::<u64>(&case.format);
                let start = splitters.place_left(&case.format, &points)[0];
                assert_eq!(start, places[nearest]);

                let mut end = start;
                while splitters.moving_on(&case.format, &points, end as usize, &[NO_ROW]) == [0] {
                    end = if case.comparison.forward { end + 1 } else { end - 1 };
                }
                let visited = start.min(end)..=start.max(end);
                let mut rows = case.right.iter().zip(&places);
                assert!(rows.all(|(&right, place)| visited.contains(place) || !case.eligible(case.left[left], right)));
            }
        });
    }

    #[test]
    fn no_partition_has_most_rows_whatever_the_keys_and_ties() {
        for_cases(100, |mut case| {
            let (splitters, places) = cut(&mut case, 8);
            let size = |partition| places.iter().filter(|&&place| place == partition).count();
            assert!(places.len() < 400 || (0..splitters.partitions() as u32).all(|p| size(p) < places.len() * 2 / 3));
        });
    }

    #[test]
    fn the_router_lists_each_partitions_rows_in_order() {
        for_cases(50, |mut case| {
            let (splitters, places) = cut(&mut case, 5);
            let mut router = Router::new(&PlainPool::unlimited(), &splitters);
            places.chunks(100).for_each(|places| router.push(places).unwrap());
            router.finish().unwrap();
            for (list, partition) in (0..splitters.partitions() as u32).chain([NO_ROW]).enumerate() {
                assert_eq!(router.rows(list), crate::column::select(0..places.len(), |row| places[row] == partition));
            }
        });
    }
}
