//! Mappings that buffers have given back, kept for the next buffer.
//!
//! The first write to a new page costs a fault, and under a hypervisor that takes free pages back, the fault is up to a
//! hundred times dearer than the write. `malloc` keeps freed memory for that reason, but not on huge pages. A spare
//! mapping is marked as free, so the system takes its pages whenever it needs them.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use memmap2::MmapMut;

/// The part of the memory limit that may lie spare. DuckDB allows its own allocator as much.
const LIMIT_DIVISOR: usize = 16;

static SPARE: Mutex<Spare> = Mutex::new(Spare { maps: VecDeque::new(), bytes: 0, displaced: BTreeSet::new() });

struct Spare {
    /// The oldest first.
    maps: VecDeque<MmapMut>,
    bytes: usize,
    /// The lengths of those that made way for a new mapping.
    displaced: BTreeSet<usize>,
}

impl Spare {
    fn lock() -> MutexGuard<'static, Self> {
        SPARE.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remove(&mut self, index: usize) -> Option<MmapMut> {
        self.maps.remove(index).inspect(|map| self.bytes -= map.len())
    }
}

/// A mapping of this length, with any contents.
pub fn take(bytes: usize) -> io::Result<MmapMut> {
    let mut spare = Spare::lock();
    if let Some(map) = spare.maps.iter().rposition(|map| map.len() == bytes).and_then(|index| spare.remove(index)) {
        return Ok(map);
    }
    // As much spare memory goes, so that it does not add to the peak, unless that is why there is none of this length.
    let kept = if spare.displaced.remove(&bytes) { spare.bytes } else { spare.bytes.saturating_sub(bytes) };
    while spare.bytes > kept {
        let length = spare.remove(0).map(|map| map.len());
        spare.displaced.extend(length);
    }
    drop(spare);
    let map = MmapMut::map_anon(bytes)?;
    // Only a hint: a system without huge pages declines it.
    let _ = map.advise(memmap2::Advice::HugePage);
    Ok(map)
}

pub fn give_back(map: MmapMut, memory_limit: usize) {
    let most = memory_limit / LIMIT_DIVISOR;
    // SAFETY: nothing borrows the mapping, and its next owner writes a page before it relies on what is there.
    let is_free = map.len() <= most && unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::Free) }.is_ok();
    let mut spare = Spare::lock();
    if is_free {
        spare.bytes += map.len();
        spare.maps.push_back(map);
    }
    while spare.bytes > most {
        spare.remove(0);
    }
}
