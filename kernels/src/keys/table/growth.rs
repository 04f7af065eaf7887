//! When a table grows, and whether it then becomes direct or hashed.

use super::{Form, KeyTable};
use crate::cache::{LOOKAHEAD, prefetch};
use crate::error::{Error, Result};
use crate::host::Buffer;
use crate::keys::hashed::Buckets;
use crate::keys::{Bounds, Grid, Keys};

/// A grid this small costs less than hashing, however few of its slots are used.
const SMALL_GRID: usize = 1 << 14;
/// A grid of up to this size costs less too if each slot has many visits, since only its lines in use take up cache.
const VISITED_GRID_BYTES: usize = 4 << 20;
const VISITS_PER_SLOT: usize = 8;
/// Up to this many slots a key, a grid needs no more than a few times the memory of a hashed table.
const SLOTS_PER_KEY: usize = 8;
/// A grid may have this many slots a key while enough rows are still expected to fill it.
const SLOTS_PER_EARLY_KEY: usize = 64;
/// As many, once the keys have moved beyond a large grid: later rows will then not fill what lies behind them. It leaves
/// room for several threads that each see a share of dense keys.
const SLOTS_PER_DRIFTING_KEY: usize = 24;
/// How many times its need a hashed table may grow at once, towards the keys that it expects.
const LEAP: usize = 8;
/// A shard may be this full. One that begins as a copy of a half full table then has room for a few more keys.
const MERGED_EIGHTHS: usize = 5;
/// So many keys tell what share of them is new, to within a tenth.
const SAMPLED_KEYS: usize = 128;

/// Rows that tell the share of new keys, to within a few hundredths.
const SAMPLED_ROWS: usize = 2048;

/// The share of rows that brought a new key, at first and of late. If keys come at random, it falls in step with the
/// share of all keys that has been seen. Statistics of distinct values, which come from samples, can be ten times too high.
#[derive(Default)]
pub(super) struct Novelty {
    first: f64,
    recent: f64,
    /// The rows, and the new keys among them, since `recent` was set.
    rows: usize,
    added: usize,
}

impl Novelty {
    pub fn note(&mut self, rows: usize, added: usize) {
        (self.rows, self.added) = (self.rows + rows, self.added + added);
        if self.rows >= SAMPLED_ROWS {
            let recent = self.added as f64 / self.rows as f64;
            *self = Self { first: if self.first > 0.0 { self.first } else { recent }, recent, rows: 0, added: 0 };
        }
    }

    /// How many keys there will be in the end, if there are `keys` now; a little too few rather than too many.
    fn total(&self, keys: usize) -> usize {
        if self.recent < self.first {
            (0.9 * keys as f64 / (1.0 - self.recent / self.first)) as usize
        } else {
            usize::MAX
        }
    }
}

impl KeyTable {
    /// Makes room for `more` keys that will arrive in hash order, which would pile up in a table that grows later.
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        let needed = (self.keys + more) * 8 / MERGED_EIGHTHS + 1;
        if self.grid().is_none() && needed > self.slots() { self.reform(self.buckets_for(needed)) } else { Ok(()) }
    }

    /// As [`reserve`](Self::reserve), for `count` keys of which it may have some already. `first` are the first of them.
    pub fn reserve_for(&mut self, count: usize, first: &Keys) -> Result<()> {
        if self.grid().is_some() {
            return Ok(());
        }
        let sample = first.select(&Vec::from_iter(0..first.rows.min(SAMPLED_KEYS) as u32));
        let absent = sample.rows - self.count_present(&sample);
        self.reserve((count as u64 * absent as u64 / sample.rows.max(1) as u64) as usize)
    }

    /// A guess at how many keys there will be, up to `most`, from the share of the latest rows that brought a new one.
    /// `None` if they may fill a grid.
    pub fn expected_sparse_keys(&self, most: usize) -> Option<usize> {
        let keys = ((self.keys as f64 / (1.0 - self.novelty.recent)) as usize).min(most);
        let is_dense = |seen: &Bounds| seen.volume() / SLOTS_PER_KEY <= keys;
        (self.grid().is_none() && !self.seen.as_ref().is_some_and(is_dense)).then_some(keys)
    }

    /// Puts the rows in hash order, if they are not.
    pub fn make_hashed(&mut self) -> Result<()> {
        if self.grid().is_some() { self.reform(self.buckets_for(self.keys * 4 / 3 + 1)) } else { Ok(()) }
    }

    /// Puts the rows in a grid, if they are not. The keys have no text, and bounds that are not too wide.
    pub fn make_direct(&mut self) -> Result<()> {
        match (&self.form, &self.seen) {
            (Form::Hashed(_), Some(seen)) if self.keys > 0 => self.reform(Form::Direct(Grid::new(seen.clone()))),
            _ => Ok(()),
        }
    }

    pub(super) fn bytes_of(&self, form: &Form) -> usize {
        let (slots, stride) = self.size_of(form);
        slots.saturating_mul(stride * 8)
    }

    fn buckets_for(&self, slots: usize) -> Form {
        Form::Hashed(Buckets {
            bits: slots.max(2).next_power_of_two().ilog2(),
            skip: self.skip.unwrap_or(0),
            stride: self.state_words + self.format.words(),
            key_start: self.state_words,
        })
    }

    /// How many there will be in the end, if `keys` grows in step with the rows.
    fn keys_at_this_rate(&self, keys: usize) -> usize {
        match self.expected_rows as f64 / self.upserted_rows as f64 {
            times @ 1.0.. => (keys as f64 * times) as usize,
            _ => usize::MAX,
        }
    }

    /// The form to take before `more` keys come in, unless the present one will do. `seen` includes them.
    pub(super) fn next_form(&self, seen: Option<&Bounds>, more: usize, limit: usize) -> Option<Form> {
        let keys = self.keys + more;
        let fits = match &self.form {
            Form::Direct(grid) => seen.is_some_and(|seen| grid.bounds().contains(seen)),
            Form::Hashed(_) if self.skip.is_some() => {
                8 * self.keys <= MERGED_EIGHTHS * self.slots() && 8 * keys < 7 * self.slots()
            }
            Form::Hashed(_) => self.keys > 0 && 2 * self.keys + more < self.slots(),
        };
        if fits {
            return None;
        }
        let visited = (self.expected_visits / VISITS_PER_SLOT).min(VISITED_GRID_BYTES / (8 * self.state_words));
        let within = |slots: usize| {
            move |bounds: &Bounds| {
                bounds.volume() <= slots.max(visited).min(limit / (8 * self.state_words)).clamp(SMALL_GRID, 1 << 31)
            }
        };
        let has_drifted = self.last_grid.as_ref().is_some_and(|outgrown| outgrown.volume() > 4 * SMALL_GRID);
        let slots_per_early_key = if has_drifted { SLOTS_PER_DRIFTING_KEY } else { SLOTS_PER_EARLY_KEY };
        let early = (slots_per_early_key * keys).min(2 * self.expected_rows);
        let grid = seen.filter(|_| self.skip.is_none()).and_then(|seen| {
            let expected = self.expected_bounds.clone().filter(|expected| expected.contains(seen));
            let likely = expected.filter(within((SLOTS_PER_KEY * self.expected_keys).min(4 * self.expected_rows)));
            likely.or_else(|| {
                // Keys that have left one grid would leave a tight one with the next batch.
                Some(seen.padded(self.last_grid.as_ref())).filter(within((SLOTS_PER_KEY * keys).max(early)))
            })
        });
        let needed = 2 * keys + 1;
        let expected_keys = self.expected_keys.min(self.novelty.total(self.keys)).min(self.keys_at_this_rate(keys));
        let foreseen =
            (2 * expected_keys).min(LEAP * needed).min(limit / (16 * (self.state_words + self.format.words())));
        Some(match (grid, &self.form) {
            (Some(bounds), _) => Form::Direct(Grid::new(bounds)),
            (None, Form::Direct(_)) => self.buckets_for(needed),
            (None, Form::Hashed(_)) => self.buckets_for(needed.max(foreseen).max(self.slots())),
        })
    }

    /// Moves the rows to where `form` has them.
    pub(super) fn reform(&mut self, form: Form) -> Result<()> {
        let (slots, stride) = self.size_of(&form);
        if u32::try_from(slots).is_err() {
            return Err(Error::OutOfMemory(format!("a table of {} keys cannot grow any further", self.keys)));
        }
        let mut buffer = Buffer::<u64>::zeroed(&self.pool, (slots + 1).saturating_mul(stride))?;
        let (new_rows, old_rows, old_stride) = (&mut *buffer, self.rows(), self.stride());
        for old_slots in self.scan(0..self.slots()) {
            self.pool.poll()?;
            let keys = self.keys_at(&old_slots);
            let new_slots = match &form {
                Form::Direct(grid) => grid.place(&keys),
                Form::Hashed(buckets) => {
                    let (hashes, base) = (self.format.hashes(&keys), new_rows.as_ptr());
                    let claim = |(index, &hash): (usize, &u64)| {
                        if let Some(&ahead) = hashes.get(index + LOOKAHEAD / 2) {
                            prefetch(base.wrapping_add(buckets.home(ahead) * stride));
                        }
                        let slot = buckets.seek(new_rows, buckets.home(hash), |_| false);
                        let row = &mut new_rows[slot * stride..][..stride];
                        row[0] = 1;
                        row[buckets.key_start..]
                            .iter_mut()
                            .zip(keys.iter())
                            .for_each(|(kept, words)| *kept = words[index]);
                        slot as u32
                    };
                    hashes.iter().enumerate().map(claim).collect()
                }
            };
            for word in 0..self.state_words {
                for (&old, &new) in old_slots.iter().zip(&new_slots) {
                    new_rows[new as usize * stride + word] = old_rows[old as usize * old_stride + word];
                }
            }
        }
        if let Form::Direct(grid) = &form {
            self.last_grid = Some(grid.bounds().clone());
        }
        (self.rows, self.form) = (buffer, form);
        Ok(())
    }
}
