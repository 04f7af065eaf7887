//! A stable, parallel counting pass that brings (time, row) pairs together by slot.

use super::Time;
use super::disjoint::Disjoint;
use super::log::Slots;
use crate::cache::prefetch;
use crate::error::Result;
use crate::host::scheduler::Workers;
use crate::host::{Buffer, SharedPool};

/// Fewer pairs than this are not worth a thread.
const PAIRS_PER_THREAD: usize = if cfg!(test) { 1 << 7 } else { 1 << 15 };
/// With more slots than this, the places being written do not all stay in cache.
const CACHED_SLOTS: usize = if cfg!(test) { 1 << 6 } else { 1 << 12 };
const LOOKAHEAD: usize = 16;

#[derive(Clone, Copy)]
pub(super) enum Rows<'a> {
    From(u32),
    Each(&'a [u32]),
}

/// The pairs to distribute, in stretches.
///
/// # Safety
/// Both methods give the same on every call, since threads write unchecked to the places that a first pass counted.
pub(super) unsafe trait Source<T>: Sync {
    fn stretches(&self) -> usize;

    /// `scratch` is for slots that have to be computed.
    fn stretch<'a>(&'a self, index: usize, scratch: &'a mut Vec<u32>) -> (Slots<'a>, &'a [T], Rows<'a>);
}

/// Fills `times` and `rows` from `source`, and returns where each slot's pairs start, and then where the last end.
pub(super) async fn distribute<T: Time>(
    pool: &SharedPool,
    source: &impl Source<T>,
    slots: usize,
    (times, rows): (&mut [T], &mut [u32]),
    workers: &Workers,
) -> Result<Buffer<u32>> {
    // Each share has a counter for every slot, and all the counters together should not outweigh the pairs.
    let shares = workers.threads().min(times.len() / PAIRS_PER_THREAD).min(2 * times.len() / slots).max(1);
    let share = |index: usize| index * source.stretches() / shares..(index + 1) * source.stretches() / shares;

    let count_share = |index: usize| {
        let (mut buffer, mut scratch) = (Buffer::<u32>::zeroed(pool, slots)?, Vec::new());
        let counts = &mut *buffer;
        for stretch in share(index) {
            pool.poll()?;
            match source.stretch(stretch, &mut scratch) {
                (Slots::Same(slot), times, _) => counts[slot as usize] += times.len() as u32,
                (Slots::Each(slots), ..) => slots.iter().for_each(|&slot| counts[slot as usize] += 1),
            }
        }
        Ok(buffer)
    };
    let mut cursors = workers.map((0..shares).collect(), count_share).await?;

    let mut starts = Buffer::zeroed(pool, slots + 1)?;
    let mut counts: Vec<&mut [u32]> = cursors.iter_mut().map(|counts| &mut **counts).collect();
    let mut next = 0;
    for (slot, end) in starts[1..].iter_mut().enumerate() {
        if slot.is_multiple_of(PAIRS_PER_THREAD) {
            pool.poll()?;
        }
        for counts in &mut counts {
            next += std::mem::replace(&mut counts[slot], next);
        }
        *end = next;
    }
    assert_eq!(next as usize, times.len());

    let target = Target { times: Disjoint::new(times), rows: Disjoint::new(rows) };
    let place_share = |(index, mut cursors): (usize, Buffer<u32>)| {
        let mut scratch = Vec::new();
        for stretch in share(index) {
            pool.poll()?;
            // SAFETY: the share's cursors start on stretches of their own, as long as its counts.
            unsafe {
                match source.stretch(stretch, &mut scratch) {
                    (slots, times, Rows::From(first)) => target.place(&mut cursors, slots, times, first..),
                    (slots, times, Rows::Each(rows)) => target.place(&mut cursors, slots, times, rows.iter().copied()),
                }
            }
        }
        Ok(())
    };
    workers.map(cursors.into_iter().enumerate().collect(), place_share).await?;
    Ok(starts)
}

#[derive(Clone, Copy)]
struct Target<'a, T> {
    times: Disjoint<'a, T>,
    rows: Disjoint<'a, u32>,
}

impl<T: Time> Target<'_, T> {
    /// # Safety
    /// No other thread touches the places that `cursors` pass over.
    unsafe fn place(self, cursors: &mut [u32], slots: Slots, times: &[T], rows: impl Iterator<Item = u32>) {
        let slots = match slots {
            Slots::Each(slots) => slots,
            Slots::Same(slot) => {
                let start = cursors[slot as usize] as usize;
                let range = start..start + times.len();
                cursors[slot as usize] = range.end as u32;
                // SAFETY: the caller's promise.
                let (into_times, into_rows) = unsafe { (self.times.slice(range.clone()), self.rows.slice(range)) };
                into_times.copy_from_slice(times);
                return into_rows.iter_mut().zip(rows).for_each(|(into, row)| *into = row);
            }
        };
        let cached = cursors.len() <= CACHED_SLOTS;
        for (index, ((&slot, &time), row)) in slots.iter().zip(times).zip(rows).enumerate() {
            let place = cursors[slot as usize] as usize;
            cursors[slot as usize] += 1;
            // The hardware follows a few dozen streams of writes, and there may be one for every slot.
            let upcoming = match slots.get(index + LOOKAHEAD..=index + 2 * LOOKAHEAD) {
                Some(&[near, .., far]) if !cached => {
                    prefetch(cursors.as_ptr().wrapping_add(far as usize));
                    cursors[near as usize] as usize
                }
                _ => place + LOOKAHEAD,
            };
            self.times.prefetch(upcoming);
            self.rows.prefetch(upcoming);
            // SAFETY: the caller's promise.
            unsafe {
                self.times.set(place, time);
                self.rows.set(place, row);
            }
        }
    }
}
