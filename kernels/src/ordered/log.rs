//! The slot and time of each row that one thread has seen, in the order seen.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::directory::{NO_SLOT, SLOT_WORD, STATE_WORDS};
use super::{Points, SlotCache, Time};
use crate::error::Result;
use crate::host::{Buffer, SharedPool};
use crate::keys::{KeyFormat, KeyTable};
use crate::rows::pages::{Pages, SMALLEST_PAGE};

/// The slot of a segment whose rows have different slots.
const MIXED: u32 = u32::MAX;
/// This limit keeps the work on one segment in cache.
const LONGEST_SEGMENT: usize = 1 << 13;
const _: () = assert!(SMALLEST_PAGE.is_multiple_of(LONGEST_SEGMENT));

/// Consecutive rows of a log, within one page, that are consecutive in the input too.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Segment {
    /// Segments lie in the input in this order, and where it is equal in the order of their log.
    pub order: u64,
    start: u64,
    len: u32,
    /// The slot of all the rows, or [`MIXED`].
    slot: u32,
}

impl Segment {
    pub fn rows(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// The slots of some rows. Input in key order, or with no key, has long stretches of the same.
#[derive(Clone, Copy)]
pub(crate) enum Slots<'a> {
    Same(u32),
    Each(&'a [u32]),
}

impl<'a> Slots<'a> {
    pub fn of(slots: &'a [u32]) -> Self {
        match slots {
            [first, .., last] if first == last && slots.iter().fold(0, |bits, slot| bits | slot ^ first) == 0 => {
                Self::Same(*first)
            }
            _ => Self::Each(slots),
        }
    }
}

/// A log's slots are its own: keys are numbered from one as they first appear, and rows that cannot match have zero.
pub struct Log<T> {
    pub(super) table: KeyTable,
    pub(super) entries: Entries<T>,
    cache: SlotCache,
    key_count: u32,
    usable_rows: usize,
}

pub(super) struct Entries<T> {
    pub segments: Buffer<Segment>,
    /// Slots are written for mixed segments only.
    slots: Pages<u32>,
    times: Pages<T>,
}

impl<T: Time> Entries<T> {
    pub fn read(&self, segment: Segment) -> (Slots<'_>, &[T]) {
        let rows = segment.rows();
        let slots =
            if segment.slot == MIXED { Slots::Each(self.slots.slice(rows.clone())) } else { Slots::Same(segment.slot) };
        (slots, self.times.slice(rows))
    }

    fn append(&mut self, order: u64, slots: Slots, times: &[T]) -> Result<()> {
        let mut start = self.times.len();
        let slot = match slots {
            Slots::Same(slot) => slot,
            Slots::Each(slots) => {
                self.slots.pad(start)?;
                self.slots.extend(slots)?;
                MIXED
            }
        };
        self.times.extend(times)?;
        while start < self.times.len() {
            let len = (self.times.len() - start).min(LONGEST_SEGMENT - start % LONGEST_SEGMENT);
            match self.segments.last_mut() {
                Some(last) if (last.order, last.slot) == (order, slot) && !start.is_multiple_of(LONGEST_SEGMENT) => {
                    last.len += len as u32;
                }
                _ => {
                    self.segments.extend_from_slice(&[Segment { order, start: start as u64, len: len as u32, slot }])?
                }
            }
            start += len;
        }
        Ok(())
    }
}

impl<T: Time> Log<T> {
    pub fn new(pool: &SharedPool, format: &KeyFormat) -> Result<Self> {
        let entries = Entries { segments: Buffer::new(pool), slots: Pages::new(pool), times: Pages::new(pool) };
        let table = KeyTable::new(pool, format, STATE_WORDS, 0)?;
        Ok(Self { table, entries, cache: SlotCache::default(), key_count: 0, usable_rows: 0 })
    }

    pub fn rows(&self) -> usize {
        self.entries.times.len()
    }

    /// How many rows can match.
    pub fn usable_rows(&self) -> usize {
        self.usable_rows
    }

    /// The most memory that this log needs until it is part of an index, its share of the index included.
    pub fn footprint(&self) -> usize {
        let Entries { segments, slots, times } = &self.entries;
        // The table may double, or be merged into one as large, while it is still there.
        segments.bytes()
            + slots.footprint()
            + times.footprint()
            + self.rows() * (size_of::<T>() + 4)
            + 3 * self.table.bytes()
    }

    /// Returns the rows that brought a new key, in the order of those keys' slots.
    pub fn append(&mut self, points: &Points<T>, order: u64) -> Result<Vec<u32>> {
        let (mut new_rows, mut cache) = (Vec::new(), std::mem::take(&mut self.cache));
        let slots = cache.slots(points, |points| self.assign_slots(points, &mut new_rows))?;
        self.cache = cache;
        self.usable_rows += points.usable_rows();
        self.entries.append(order, Slots::of(&slots), &points.times)?;
        Ok(new_rows)
    }

    fn assign_slots(&mut self, points: &Points<T>, new_rows: &mut Vec<u32>) -> Result<Vec<u32>> {
        let slots = if self.table.format().words() == 0 {
            if self.key_count == 0 && points.usable_rows() > 0 {
                self.key_count = 1;
                new_rows.push(points.row_of(0) as u32);
            }
            vec![1; points.usable_rows()]
        } else {
            let mut places = self.table.upsert(points.keys(), None)?;
            let stride = self.table.stride();
            let (words, _) = self.table.rows_mut();
            for (index, place) in places.iter_mut().enumerate() {
                let slot = &mut words[*place as usize * stride + SLOT_WORD];
                if *slot == u64::from(NO_SLOT) {
                    self.key_count += 1;
                    *slot = self.key_count.into();
                    new_rows.push(points.row_of(index) as u32);
                }
                *place = *slot as u32;
            }
            places
        };
        Ok(points.spread(slots, NO_SLOT))
    }

    /// An `order` for a batch whose place in the input is not known. It restores an input that was in order of time.
    pub fn order_of(times: &[T]) -> u64 {
        times.first().map_or(0, |&time| time.into() as u64)
    }

    /// Reads back rows from `start`, as many as fit and have one `order`. A row's key is given as its number among
    /// the new keys, or [`NO_ROW`](crate::rows::NO_ROW) if it cannot match. Returns the order and the times.
    pub fn replay(&self, start: usize, keys: &mut [u32]) -> (u64, &[T]) {
        let segments = &self.entries.segments;
        let mut segment = segments[segments.partition_point(|segment| segment.rows().end <= start)];
        segment.len = (segment.rows().end - start).min(keys.len()) as u32;
        segment.start = start as u64;
        let (slots, times) = self.entries.read(segment);
        match slots {
            Slots::Same(slot) => keys.fill(slot.wrapping_sub(1)),
            Slots::Each(slots) => keys.iter_mut().zip(slots).for_each(|(key, slot)| *key = slot.wrapping_sub(1)),
        }
        (segment.order, times)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::asof::model::{Chunk, for_cases};
    use crate::column::gather;
    use crate::host::PlainPool;

    #[test]
    fn it_replays_what_was_appended() {
        for_cases(100, |mut case| {
            let mut log = Log::<u64>::new(&PlainPool::unlimited(), &case.format).unwrap();
            let (mut key_rows, mut appended) = (Vec::new(), Vec::new());
            for (rows, number) in case.batches(case.right.len()).iter().zip(0..) {
                let chunk = Chunk::new(&case.right, rows);
                let points = chunk.points(&case.format);
                key_rows.extend(gather(rows, &log.append(&points, number / 3).unwrap()));
                let usable = points.spread(vec![1; points.usable_rows()], 0);
                appended.extend(points.times.iter().zip(usable).map(|(&time, usable)| (number / 3, time, usable == 1)));
            }

            let mut row = 0;
            while row < log.rows() {
                let mut keys = [0; 50];
                let (order, times) = log.replay(row, &mut keys);
                for (&time, key) in times.iter().zip(keys) {
                    let key_row = key_rows.get(key as usize);
                    assert_eq!((order, time, key_row.is_some()), appended[row]);
                    assert!(
                        case.format.words() == 0
                            || key_row.is_none_or(|&key| case.right[key].key == case.right[row].key)
                    );
                    row += 1;
                }
            }
            assert_eq!(row, appended.len());
        });
    }
}
