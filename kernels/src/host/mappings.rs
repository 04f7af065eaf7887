//! Mappings that buffers have given back, kept for the next buffer.
//!
//! The first write to a new page costs a fault, and under a hypervisor that takes free pages back, the fault is up to a
//! hundred times dearer than the write. `malloc` keeps freed memory for that reason, but not on huge pages. A cached
//! mapping is marked as free, so the system takes its pages whenever it needs them.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use memmap2::MmapMut;

/// The part of the memory limit that the cache may keep. DuckDB allows its own allocator as much.
const LIMIT_DIVISOR: usize = 16;

/// No system has smaller pages.
const PAGE: usize = 4096;
/// Other systems, WebAssembly among them, have neither huge pages nor this way to mark pages as free.
pub const SUPPORTED: bool = cfg!(target_os = "linux");

static CACHE: Mutex<Cache> = Mutex::new(Cache { maps: VecDeque::new(), bytes: 0, displaced: BTreeMap::new() });

/// The system may replace a page that is marked as free with zeros at any moment, until the page is next written. So a
/// mapping lends out only the pages that it has [claimed](Self::claim) back.
pub struct Mapping {
    map: MmapMut,
    /// So many bytes from the start are stable. It is a multiple of [`PAGE`].
    claimed: usize,
}

impl Mapping {
    /// Makes the first `bytes` stable, by writing to each page among them that is still marked as free.
    #[inline]
    pub fn claim(&mut self, bytes: usize) {
        while self.claimed < bytes {
            assert!(self.claimed < self.map.len());
            // SAFETY: the byte is within the mapping. The write is volatile because it is made for its effect on the page.
            unsafe { self.map.as_mut_ptr().add(self.claimed).write_volatile(0) };
            self.claimed += PAGE;
        }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.map[..self.claimed]
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.map[..self.claimed]
    }
}

struct Cache {
    /// The oldest first.
    maps: VecDeque<MmapMut>,
    bytes: usize,
    /// For each length, how many mappings made way for a new one and have not been asked for since.
    displaced: BTreeMap<usize, usize>,
}

impl Cache {
    fn lock() -> MutexGuard<'static, Self> {
        CACHE.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remove(&mut self, index: usize) -> Option<MmapMut> {
        self.maps.remove(index).inspect(|map| self.bytes -= map.len())
    }
}

/// A mapping of this length, with any contents.
pub fn take(bytes: usize) -> io::Result<Mapping> {
    let mut cache = Cache::lock();
    if let Some(map) = cache.maps.iter().rposition(|map| map.len() == bytes).and_then(|index| cache.remove(index)) {
        return Ok(Mapping { map, claimed: 0 });
    }
    // The cache shrinks by as much as is mapped, so that it does not add to the peak. It does not if such shrinking
    // is the very reason why it has no mapping of this length.
    let displaced = cache.displaced.get_mut(&bytes).filter(|count| **count > 0).map(|count| *count -= 1);
    let kept = if displaced.is_some() { cache.bytes } else { cache.bytes.saturating_sub(bytes) };
    while cache.bytes > kept
        && let Some(map) = cache.remove(0)
    {
        *cache.displaced.entry(map.len()).or_default() += 1;
    }
    drop(cache);
    let map = MmapMut::map_anon(bytes)?;
    // Only a hint: a system without huge pages declines it.
    #[cfg(target_os = "linux")]
    let _ = map.advise(memmap2::Advice::HugePage);
    Ok(Mapping { map, claimed: bytes })
}

pub fn give_back(Mapping { map, .. }: Mapping, memory_limit: usize) {
    let most = memory_limit / LIMIT_DIVISOR;
    let is_free = map.len() <= most && mark_free(&map);
    let mut cache = Cache::lock();
    if is_free {
        cache.bytes += map.len();
        cache.maps.push_back(map);
    }
    while cache.bytes > most {
        cache.remove(0);
    }
}

#[cfg(target_os = "linux")]
fn mark_free(map: &MmapMut) -> bool {
    // SAFETY: nothing borrows the mapping, and its next owner claims each page before it reads there.
    unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::Free) }.is_ok()
}

#[cfg(not(target_os = "linux"))]
fn mark_free(_: &MmapMut) -> bool {
    false
}
