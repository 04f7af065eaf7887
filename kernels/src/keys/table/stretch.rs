//! The part of a table that belongs to one shard. It is one stretch of slots, as tables lie in key or in hash order.
//!
//! ```text
//! hashed   ... x x|x x _ x _ _ x x _ x|x x _ ...      x a key, _ an empty row, | where the shard's homes begin and end
//!                  edge|   core    |  edge
//! ```
//!
//! A collision pushes a key on as far as the next empty row, so only the edges mix the keys of several shards.

use std::ops::Range;

use super::{Form, KeyTable, SCAN, Shards};
use crate::column::{gather, select};
use crate::error::Result;
use crate::keys::hashed::Buckets;
use crate::text::{Arena, Text};

struct Stretch {
    core: Range<usize>,
    /// The slots of the shard's other keys.
    edges: Vec<u32>,
}

impl KeyTable {
    /// The slots of the keys of shard `index`, in batches.
    pub fn slots_of(&self, shards: &Shards, index: usize) -> impl Iterator<Item = Vec<u32>> {
        self.batches(self.stretch(shards, index))
    }

    /// Shard `index`, with this table's rows for it.
    pub fn copy_shard(&self, shards: &Shards, index: usize) -> Result<Self> {
        let mut shard = match shards {
            Shards::Hashed { bits: 0 } => Self::new(&self.pool, &self.format, self.state_words, 0)?,
            _ => shards.table(index, &self.pool, &self.format, self.state_words)?,
        }
        .with_states(&self.states);
        let mut stretch = self.stretch(shards, index);
        if let Some(start) = self.match_form(&mut shard, shards, &stretch.core)? {
            let (core, stride) = (std::mem::take(&mut stretch.core), self.stride());
            let rows = &self.rows[core.start * stride..core.end * stride];
            shard.rows[start * stride..][..rows.len()].copy_from_slice(rows);
            shard.keys = rows.iter().step_by(stride).filter(|&&weight| weight != 0).count();
            shard.seen = self.seen.clone().map(|seen| match shard.grid() {
                Some(grid) => seen.within(grid.bounds()),
                None => seen,
            });
            if self.text_bytes() > 0 {
                let texts = self.format.texts().iter().map(|word| self.state_words + word);
                shard.keep_texts(texts, |shard| (&mut shard.rows, &mut shard.arena))?;
            }
        }
        for slots in self.batches(stretch) {
            self.pool.poll()?;
            let (copies, stride) = (shard.upsert(&self.keys_at(&slots), None)?, shard.stride());
            for word in 0..self.state_words {
                let (rows, states) = (&mut shard.rows[word..], self.words_at(&slots, word));
                copies.iter().zip(states).for_each(|(&copy, state)| rows[copy as usize * stride] = state);
            }
        }
        shard
            .keep_texts(self.states.texts().iter().copied(), |shard| (&mut shard.rows, &mut shard.state_texts.arena))?;
        Ok(shard)
    }

    /// Lays the empty `shard` out so that the `core` can be copied as it is, if possible, and says to which slot.
    fn match_form(&self, shard: &mut Self, shards: &Shards, core: &Range<usize>) -> Result<Option<usize>> {
        Ok(match (&self.form, shards) {
            _ if core.is_empty() || self.keys == 0 => None,
            (form, Shards::Hashed { bits: 0 }) => shard.reform(form.clone()).map(|()| Some(0))?,
            (&Form::Hashed(buckets), &Shards::Hashed { bits }) => {
                shard.reform(Form::Hashed(Buckets { bits: buckets.bits - bits, skip: bits, ..buckets }))?;
                Some(core.start % shard.slots())
            }
            _ => {
                let (ours, its) = self.grid().zip(shard.grid()).expect("ranges are cut from grids");
                let first = self.keys_at(&[core.start as u32]);
                (ours.bounds().0[1..] == its.bounds().0[1..]).then(|| its.place(&first)[0] as usize)
            }
        })
    }

    /// Copies the texts that begin at these words of each row into the arena that `rows_and_arena` picks.
    fn keep_texts(
        &mut self,
        words: impl Iterator<Item = usize>,
        rows_and_arena: fn(&mut Self) -> (&mut [u64], &mut Arena),
    ) -> Result<()> {
        let stride = self.stride();
        for word in words {
            for start in (0..self.slots()).step_by(SCAN) {
                self.pool.poll()?;
                let end = self.slots().min(start + SCAN);
                let (rows, arena) = rows_and_arena(self);
                let rows = &mut rows[word..];
                // SAFETY: the text is all zeros, or in an arena of the table that is being copied.
                let text = |rows: &[u64], slot: usize| unsafe {
                    Text::from_words([rows[slot * stride], rows[slot * stride + 1]])
                };
                let long = select(start..end, |slot| !text(rows, slot).is_inline());
                long.iter().for_each(|&slot| text(rows, slot as usize).prefetch());
                for slot in long.into_iter().map(|slot| slot as usize) {
                    rows[slot * stride + 1] = arena.keep(text(rows, slot))?.words()[1];
                }
            }
        }
        Ok(())
    }

    fn batches(&self, Stretch { core, edges }: Stretch) -> impl Iterator<Item = Vec<u32>> {
        self.scan(core).chain((!edges.is_empty()).then_some(edges))
    }

    fn stretch(&self, shards: &Shards, index: usize) -> Stretch {
        let only = |core| Stretch { core, edges: Vec::new() };
        match (&self.form, shards) {
            _ if self.keys == 0 => only(0..0),
            (_, Shards::Hashed { bits: 0 }) => only(0..self.slots()),
            (Form::Direct(grid), Shards::Ranges { .. }) => {
                only(grid.slice(shards.bounds(index).within(self.seen.as_ref().expect("a grid has bounds")).0[0]))
            }
            (Form::Hashed(buckets), &Shards::Hashed { bits }) if buckets.skip == 0 => {
                let first_hash = (index as u64) << (64 - bits);
                let homes = buckets.home(first_hash)..buckets.home(first_hash | u64::MAX >> bits) + 1;
                let is_empty = |slot: &usize| self.rows[slot % self.slots() * buckets.stride] == 0;
                let first_empty = homes.clone().find(is_empty).unwrap_or(homes.end);
                let core = first_empty..homes.clone().rfind(is_empty).unwrap_or(homes.end);
                // The last edge may go on around the table's end, but not into the first.
                let last_edge =
                    (core.end..homes.start + self.slots()).take_while(|slot| *slot < homes.end || !is_empty(slot));
                let edges = (homes.start..core.start).chain(last_edge).filter(|slot| !is_empty(slot));
                let edges: Vec<u32> = edges.map(|slot| (slot % self.slots()) as u32).collect();
                let keys = self.keys_at(&edges);
                let hashes = self.format.hashes(&keys);
                let ours = select(0..keys.rows, |key| Shards::of_hash(hashes[key], bits) == index);
                Stretch { core, edges: gather(&edges, &ours) }
            }
            _ => panic!("the table's form does not suit these shards"),
        }
    }
}
