//! The values that a variable can still have, and the ways to intersect them with a list.
//!
//! An intersection takes time in proportion to the shorter side, up to a logarithm, which is what makes the join
//! worst-case optimal. Between sides of like length, one is *marked* in an array by id, and the other looks there.

use super::bitmap::{Instructions, SPARE_PLACES, is_set, select_where};
use super::chosen::{Chosen, SHORT_COPY};
use super::{List, Lists};
use crate::error::Result;
use crate::host::{Buffer, SharedPool};

/// A binary search costs about as much as so many looks at the marks.
const LOOKS_PER_SEARCH: usize = 32;
/// A list of so many ids is looked through in the time that it takes to begin searching it.
const SHORT_LIST: usize = 64;
/// Places are found for so many ids at a time.
const PIECE: usize = 256;

/// Room for the places that one piece of a list has in common with a set.
pub type Places = [u32; PIECE + SPARE_PLACES];

pub struct Scratch {
    pub places: Places,
    /// Short lists, end to end.
    ids: [u32; PIECE + SHORT_COPY],
}

impl Scratch {
    pub const EMPTY: Self = Self { places: [0; _], ids: [0; _] };
}

#[inline(always)]
fn is_far_longer(long: usize, short: usize) -> bool {
    long > SHORT_LIST + LOOKS_PER_SEARCH * short
}

/// Where a set's ids lie.
#[derive(Clone, Copy)]
enum Source {
    /// In a level of an index.
    Index { level: usize, bounds: [u32; 2] },
    /// At the start of its own buffers.
    Own { length: usize, is_weighted: bool, is_sorted: bool },
}

pub struct Set {
    source: Source,
    ids: Buffer<u32>,
    weights: Buffer<u64>,
    marks: Marks,
    /// The ids that have been searched for in it, for want of marks.
    searched: usize,
    /// False for a fold whose list still has ids that repeat, or are not in it.
    is_listed: bool,
}

/// Each array is allocated when it is first needed, and is all zeros unless it `is_set`.
struct Marks {
    /// The number of ids that there are.
    domain: usize,
    is_set: bool,
    /// For a set without weights.
    bits: Buffer<u32>,
    /// For one with them.
    weights: Buffer<u64>,
}

/// A set that is ready for intersections.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    own: List<'a>,
    lookup: Lookup<'a>,
}

#[derive(Clone, Copy)]
enum Lookup<'a> {
    Search,
    Bits(&'a [u32], Instructions),
    Weights(&'a [u64]),
}

/// The start of a buffer, which grows if it has to, and then loses its values.
#[inline]
pub fn room<T: bytemuck::Pod>(buffer: &mut Buffer<T>, length: usize) -> Result<&mut [T]> {
    if buffer.len() < length {
        buffer.clear();
        buffer.grow_unset(length + length / 2)?;
    }
    Ok(&mut buffer[..length])
}

impl Marks {
    fn bits(&mut self) -> Result<&mut [u32]> {
        if self.bits.is_empty() {
            self.bits.grow(self.domain.div_ceil(32))?;
        }
        Ok(&mut self.bits)
    }

    fn weights(&mut self) -> Result<&mut [u64]> {
        if self.weights.is_empty() {
            self.weights.grow(self.domain)?;
        }
        Ok(&mut self.weights)
    }
}

impl Source {
    #[inline(always)]
    fn list<'a>(self, levels: &[Lists<'a>], ids: &'a Buffer<u32>, weights: &'a Buffer<u64>) -> List<'a> {
        match self {
            Self::Index { level, bounds } => levels[level].entries.slice(bounds),
            Self::Own { length, is_weighted, .. } => {
                List { ids: &ids[..length], weights: is_weighted.then(|| &weights[..length]) }
            }
        }
    }
}

impl Set {
    pub fn new(pool: &SharedPool, domain: usize) -> Self {
        let marks = Marks { domain, is_set: false, bits: Buffer::new(pool), weights: Buffer::new(pool) };
        let source = Source::Own { length: 0, is_weighted: false, is_sorted: true };
        Self { source, ids: Buffer::new(pool), weights: Buffer::new(pool), marks, searched: 0, is_listed: true }
    }

    #[inline(always)]
    pub fn list<'a>(&'a self, levels: &[Lists<'a>]) -> List<'a> {
        self.source.list(levels, &self.ids, &self.weights)
    }

    #[inline]
    pub fn is_sorted(&self) -> bool {
        !matches!(self.source, Source::Own { is_sorted: false, .. })
    }

    /// Its level and where it lies in that, if it was [opened](Self::open).
    #[inline]
    pub fn place(&self) -> (usize, [u32; 2]) {
        let Source::Index { level, bounds } = self.source else { panic!("the set is no list of an index") };
        (level, bounds)
    }

    /// Takes the marks back, which has to come before any change.
    #[inline]
    fn clear(&mut self, levels: &[Lists]) {
        self.searched = 0;
        if std::mem::take(&mut self.marks.is_set) {
            let own = self.source.list(levels, &self.ids, &self.weights);
            if own.weights.is_some() {
                let weights = &mut *self.marks.weights;
                own.ids.iter().for_each(|&id| weights[id as usize] = 0);
            } else {
                let bits = &mut *self.marks.bits;
                own.ids.iter().for_each(|&id| bits[id as usize / 32] = 0);
            }
        }
    }

    #[inline]
    pub fn open(&mut self, levels: &[Lists], level: usize, bounds: [u32; 2]) {
        self.clear(levels);
        self.source = Source::Index { level, bounds };
    }

    /// Makes the set ready for lists of so many ids in all. It is marked once searching it has cost as much.
    #[inline]
    pub fn probe<'a>(&'a mut self, levels: &[Lists<'a>], ids: usize, width: Instructions) -> Result<Probe<'a>> {
        let is_sorted = self.is_sorted();
        let own = self.source.list(levels, &self.ids, &self.weights);
        if !self.marks.is_set {
            self.searched += ids;
            if is_sorted && own.ids.len() / LOOKS_PER_SEARCH > self.searched {
                return Ok(Probe { own, lookup: Lookup::Search });
            }
            if let Some(weights) = own.weights {
                let marks = self.marks.weights()?;
                own.ids.iter().zip(weights).for_each(|(&id, &weight)| marks[id as usize] = weight);
            } else {
                let bits = self.marks.bits()?;
                own.ids.iter().for_each(|&id| bits[id as usize / 32] |= 1 << (id % 32));
            }
            self.marks.is_set = true;
        }
        let lookup = if own.weights.is_some() {
            Lookup::Weights(&self.marks.weights)
        } else {
            Lookup::Bits(&self.marks.bits, width)
        };
        Ok(Probe { own, lookup })
    }

    /// Becomes the intersection of two sets, and returns its size.
    #[inline]
    pub fn narrow(&mut self, levels: &[Lists], outer: Probe, inner: Side, places: &mut Places) -> Result<usize> {
        let is_weighted = outer.own.weights.is_some() || inner.list.weights.is_some();
        let is_sorted = if outer.leads(inner) { outer.own.ids.is_sorted() } else { inner.is_sorted };
        let mut writer = self.writer(levels, outer.own.ids.len().min(inner.list.ids.len()), is_weighted)?;
        outer.visit_common(inner, places, |id, weight| writer.push(id, weight));
        let length = writer.length;
        self.source = Source::Own { length, is_weighted, is_sorted };
        Ok(length)
    }

    /// Becomes those of a set that pass a test, and returns their number.
    pub fn filter(&mut self, levels: &[Lists], from: Side, test: impl Fn(u32) -> bool) -> Result<usize> {
        let is_weighted = from.list.weights.is_some();
        let mut writer = self.writer(levels, from.list.ids.len(), is_weighted)?;
        for (place, &id) in from.list.ids.iter().enumerate() {
            writer.push(id, from.list.weight(place));
            writer.length -= usize::from(!test(id));
        }
        let length = writer.length;
        self.source = Source::Own { length, is_weighted, is_sorted: from.is_sorted };
        Ok(length)
    }

    #[inline]
    fn writer(&mut self, levels: &[Lists], most: usize, is_weighted: bool) -> Result<Writer<'_>> {
        self.clear(levels);
        let weights = if is_weighted { Some(room(&mut self.weights, most)?) } else { None };
        Ok(Writer { ids: room(&mut self.ids, most)?, weights, length: 0 })
    }

    /// Becomes the union of the lists, each of which counts as often as its own weight says. Only its marks are right
    /// until it is [listed](Self::list_folded), for a loop that appends only new ids would wait for each mark.
    pub fn fold(&mut self, levels: &[Lists], lists: &Chosen, is_weighted: bool) -> Result<()> {
        self.clear(levels);
        let (length, is_few) = (lists.entries.min(self.marks.domain), lists.entries <= self.marks.domain);
        let ids = room(&mut self.ids, length + SHORT_COPY)?;
        if is_few {
            lists.bounds.iter().fold(0, |written, &bounds| written + lists.copy(bounds, &mut ids[written..]));
        } else {
            ids.iter_mut().zip(0..).for_each(|(place, id)| *place = id);
        }
        if !is_weighted {
            let bits = self.marks.bits()?;
            lists.iter().flat_map(|(list, _)| list.ids).for_each(|&id| bits[id as usize / 32] |= 1 << (id % 32));
        } else if is_few && !lists.is_weighted() {
            let marks = self.marks.weights()?;
            ids[..length].iter().for_each(|&id| marks[id as usize] += 1);
        } else {
            let marks = self.marks.weights()?;
            for (list, times) in lists.iter() {
                for (place, &id) in list.ids.iter().enumerate() {
                    marks[id as usize] = marks[id as usize].saturating_add(list.weight(place).saturating_mul(times));
                }
            }
        }
        room(&mut self.weights, if is_weighted { length } else { 0 })?;
        (self.source, self.marks.is_set) = (Source::Own { length, is_weighted, is_sorted: false }, true);
        self.is_listed = false;
        Ok(())
    }

    /// Leaves each id of a fold once in the list, with its weight, and takes the marks back.
    pub fn list_folded(&mut self) {
        let (Source::Own { length, is_weighted, .. }, false) = (&mut self.source, self.is_listed) else { return };
        let (ids, mut kept) = (&mut self.ids[..*length], 0);
        if *is_weighted {
            let (marks, weights) = (&mut *self.marks.weights, &mut self.weights[..*length]);
            ids.iter().zip(&mut *weights).for_each(|(&id, weight)| *weight = std::mem::take(&mut marks[id as usize]));
            for place in 0..ids.len() {
                (ids[kept], weights[kept]) = (ids[place], weights[place]);
                kept += usize::from(weights[place] != 0);
            }
        } else {
            let bits = &mut *self.marks.bits;
            for place in 0..ids.len() {
                let id = ids[place];
                ids[kept] = id;
                kept += usize::from(is_set(bits, id));
                bits[id as usize / 32] &= !(1 << (id % 32));
            }
        }
        (*length, self.marks.is_set, self.is_listed) = (kept, false, true);
    }

    /// The weight of all the lists' intersections with the set.
    #[inline(always)]
    pub fn total_of(
        &mut self,
        levels: &[Lists],
        lists: &Chosen,
        width: Instructions,
        scratch: &mut Scratch,
    ) -> Result<u64> {
        if !self.is_listed && is_far_longer(lists.longest, self.list(levels).ids.len()) {
            self.list_folded();
        }
        let (probe, Scratch { places, ids }) = (self.probe(levels, lists.entries, width)?, scratch);
        let mut total = 0u64;
        let mut add = |list: List, is_sorted, times| {
            total = total.saturating_add(probe.total(Side { list, is_sorted }, places).saturating_mul(times));
        };
        if lists.is_weighted() {
            lists.iter().for_each(|(list, times)| add(list, true, times));
            return Ok(total);
        }
        // Short lists are put end to end, which fills the vectors and spares a mispredicted branch for each.
        let mut written = 0;
        for &bounds in lists.bounds {
            if (bounds[1] - bounds[0]) as usize > SHORT_COPY {
                add(lists.all.slice(bounds), true, 1);
                continue;
            }
            written += lists.copy(bounds, &mut ids[written..]);
            if written >= PIECE {
                add(List { ids: &ids[..std::mem::take(&mut written)], weights: None }, false, 1);
            }
        }
        add(List { ids: &ids[..written], weights: None }, false, 1);
        Ok(total)
    }
}

struct Writer<'a> {
    ids: &'a mut [u32],
    weights: Option<&'a mut [u64]>,
    length: usize,
}

impl Writer<'_> {
    #[inline(always)]
    fn push(&mut self, id: u32, weight: u64) {
        self.ids[self.length] = id;
        if let Some(weights) = &mut self.weights {
            weights[self.length] = weight;
        }
        self.length += 1;
    }
}

/// The side of an intersection that is not marked.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub list: List<'a>,
    pub is_sorted: bool,
}

impl Probe<'_> {
    /// Whether the set is so much shorter that its ids are searched for in the other side.
    #[inline(always)]
    fn leads(&self, other: Side) -> bool {
        other.is_sorted && is_far_longer(other.list.ids.len(), self.own.ids.len())
    }

    /// Calls `visit` with each id that both have, and the product of its weights.
    #[inline(always)]
    fn visit_common(&self, other: Side, places: &mut Places, mut visit: impl FnMut(u32, u64)) {
        let list = other.list;
        if self.leads(other) {
            return search_each(self.own, list, visit);
        }
        for (ids, first) in list.ids.chunks(PIECE).zip((0..).step_by(PIECE)) {
            let found = match self.lookup {
                Lookup::Search => return search_each(list, self.own, visit),
                Lookup::Bits(bits, width) => width.select(bits, ids, places),
                Lookup::Weights(marks) => select_where(ids, places, |id| marks[id as usize] != 0),
            };
            for &place in &places[..found] {
                let (id, weight) = (ids[place as usize], list.weight(first + place as usize));
                visit(
                    id,
                    if let Lookup::Weights(marks) = self.lookup {
                        marks[id as usize].saturating_mul(weight)
                    } else {
                        weight
                    },
                );
            }
        }
    }

    /// The weight of the intersection.
    #[inline(always)]
    pub fn total(&self, other: Side, places: &mut Places) -> u64 {
        let ids = other.list.ids;
        match (self.lookup, other.list.weights) {
            _ if self.leads(other) => self.add_up(other, places),
            (Lookup::Bits(bits, width), None) => width.count(bits, ids) as u64,
            (Lookup::Weights(marks), None) => ids.iter().fold(0, |sum, &id| sum.saturating_add(marks[id as usize])),
            _ => self.add_up(other, places),
        }
    }

    fn add_up(&self, other: Side, places: &mut Places) -> u64 {
        let mut total = 0u64;
        self.visit_common(other, places, |_, weight| total = total.saturating_add(weight));
        total
    }
}

fn search_each(short: List, long: List, mut visit: impl FnMut(u32, u64)) {
    for (place, &id) in short.ids.iter().enumerate() {
        if let Ok(found) = long.ids.binary_search(&id) {
            visit(id, short.weight(place).saturating_mul(long.weight(found)));
        }
    }
}
