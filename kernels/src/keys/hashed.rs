//! Open addressing with linear probing. A key lies in the row that holds its state, so a look-up is one cache miss.
//!
//! Whether a key lies in its home slot is a coin toss, and a mispredicted branch costs more than a prefetched miss. So
//! a batch searches in rounds without branches: every key tries one slot, and those that must go on are listed.

use std::hint::select_unpredictable;

use super::compare::{Comparer, Search};
use crate::cache::{CACHED_BYTES, LOOKAHEAD, prefetch};
use crate::column::{gather, select};
use crate::error::Result;
use crate::text::Arena;

/// Where a hashed table's rows lie.
#[derive(Clone, Copy)]
pub(super) struct Buckets {
    /// There are `1 << bits` of them.
    pub bits: u32,
    /// Leading hash bits that are the same for all keys of this table, because they chose it among shards.
    pub skip: u32,
    pub stride: usize,
    pub key_start: usize,
}

impl Buckets {
    #[inline]
    pub fn home(self, hash: u64) -> usize {
        (hash << self.skip >> (64 - self.bits)) as usize
    }

    #[inline(always)]
    fn next(self, slot: usize) -> usize {
        (slot + 1) & ((1 << self.bits) - 1)
    }

    #[inline(always)]
    fn row(self, rows: &[u64], slot: usize) -> &[u64] {
        &rows[slot * self.stride..][..self.stride]
    }

    /// The first slot from `slot` on that holds the key, or is empty.
    #[inline(always)]
    pub fn seek(self, rows: &[u64], mut slot: usize, matches: impl Fn(&[u64]) -> bool) -> usize {
        while let row = self.row(rows, slot)
            && row[0] != 0
            && !matches(&row[self.key_start..])
        {
            slot = self.next(slot);
        }
        slot
    }
}

/// A table's rows, for the loops in which checking bounds would be a third of the work.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    buckets: Buckets,
    rows: &'a [u64],
}

impl<'a> View<'a> {
    pub fn new(buckets: Buckets, rows: &'a [u64]) -> Self {
        assert!(
            buckets.key_start > 0
                && buckets.key_start <= buckets.stride
                && buckets.stride << buckets.bits <= rows.len()
        );
        Self { buckets, rows }
    }

    /// The weight and the key.
    #[inline(always)]
    fn entry(self, slot: u32) -> (u64, &'a [u64]) {
        let start = (slot as usize & ((1 << self.buckets.bits) - 1)) * self.buckets.stride;
        // SAFETY: `new` checked that every slot within the mask has a whole row.
        unsafe {
            (
                *self.rows.get_unchecked(start),
                self.rows.get_unchecked(start + self.buckets.key_start..start + self.buckets.stride),
            )
        }
    }

    #[inline(always)]
    fn prefetch(self, slot: u32) {
        let row = self.rows.as_ptr().wrapping_add(slot as usize * self.buckets.stride);
        prefetch(row);
        prefetch(row.wrapping_add(self.buckets.stride - 1));
    }

    /// Whether another key has the slot.
    #[inline(always)]
    fn is_taken(self, slot: u32, keys: impl Comparer, index: usize) -> bool {
        let (weight, key) = self.entry(slot);
        (weight != 0) & !keys.resembles(index, key)
    }
}

/// For each key, the slot that holds it or the empty one where it belongs. `table` takes a key's number in the batch.
#[inline(always)]
fn locate<'a>(keys: impl Comparer, hashes: &[u64], cached: bool, table: impl Fn(usize) -> View<'a> + Copy) -> Vec<u32> {
    let (rows, keys) = (hashes.len(), keys.first(hashes.len()));
    let mut slots: Vec<u32> = (0..rows).map(|index| table(index).buckets.home(hashes[index]) as u32).collect();
    let homes = &slots[..rows];
    let mut open = if cached {
        select(0..rows, move |index| table(index).is_taken(homes[index], keys, index))
    } else {
        (0..LOOKAHEAD.min(rows)).for_each(|index| table(index).prefetch(homes[index]));
        select(0..rows, move |index| {
            let ahead = (index + LOOKAHEAD).min(rows - 1);
            table(ahead).prefetch(homes[ahead]);
            table(index).is_taken(homes[index], keys, index)
        })
    };
    while !open.is_empty() {
        for &index in &open {
            let (table, slot) = (table(index as usize), &mut slots[index as usize]);
            *slot = table.buckets.next(*slot as usize) as u32;
            table.prefetch(*slot);
        }
        let is_taken = |index: usize| table(index).is_taken(slots[index], keys, index);
        open = gather(&open, &select(0..open.len(), |listed| is_taken(open[listed] as usize)));
    }
    if keys.has_long_texts() {
        for index in 0..rows {
            if let Some(&ahead) = slots.get(index + LOOKAHEAD / 2) {
                keys.prefetch_texts(table(index + LOOKAHEAD / 2).entry(ahead).1);
            }
            let View { buckets, rows } = table(index);
            slots[index] = buckets.seek(rows, slots[index] as usize, |stored| keys.matches(index, stored)) as u32;
        }
    }
    slots
}

/// Finds or adds each key, and adds its weight to the row's first word. Gives the slots and how many are new.
pub(super) struct Upsert<'a, W> {
    pub buckets: Buckets,
    pub rows: &'a mut [u64],
    pub arena: &'a mut Arena,
    pub hashes: &'a [u64],
    pub weight: W,
}

impl<W: Fn(usize) -> u64> Search for Upsert<'_, W> {
    type Output = Result<(Vec<u32>, usize)>;

    #[inline(never)]
    fn run(self, keys: impl Comparer) -> Self::Output {
        let Self { buckets, rows, arena, hashes, weight } = self;
        let view = View::new(buckets, rows);
        let mut slots = locate(keys, hashes, size_of_val(rows) <= CACHED_BYTES, move |_| view);
        let absent = add_where_present(rows, buckets.stride, &slots, &weight);
        let mut added = 0;
        for index in absent.into_iter().map(|index| index as usize) {
            // An earlier row of the batch may have taken the slot.
            let slot = buckets.seek(rows, slots[index] as usize, |stored| keys.matches(index, stored));
            let row = &mut rows[slot * buckets.stride..][..buckets.stride];
            if row[0] == 0 {
                keys.store(index, &mut row[buckets.key_start..], arena)?;
                added += 1;
            }
            row[0] = row[0].saturating_add(weight(index));
            slots[index] = slot as u32;
        }
        Ok((slots, added))
    }
}

/// Returns the numbers of the keys whose slot is empty.
#[inline(never)]
fn add_where_present(rows: &mut [u64], stride: usize, slots: &[u32], weight: impl Fn(usize) -> u64) -> Vec<u32> {
    select(0..slots.len(), |index| {
        let total = &mut rows[slots[index] as usize * stride];
        let absent = *total == 0;
        *total = select_unpredictable(absent, 0, total.saturating_add(weight(index)));
        absent
    })
}

pub(super) struct Find<'a, T> {
    pub hashes: &'a [u64],
    /// Of all the tables.
    pub bytes: usize,
    /// The table that the key with this number belongs to.
    pub table: T,
}

impl<'a, T: Fn(usize) -> View<'a> + Copy> Search for Find<'a, T> {
    type Output = Vec<u32>;

    #[inline(never)]
    fn run(self, keys: impl Comparer) -> Vec<u32> {
        locate(keys, self.hashes, self.bytes <= CACHED_BYTES, self.table)
    }
}
