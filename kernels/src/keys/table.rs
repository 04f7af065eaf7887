//! A table from keys to rows of words.
//!
//! ```text
//! direct   slot = offset in a grid     | weight | the caller's words |
//! hashed   slot = near the hash's top  | weight | the caller's words | key words |
//! ```
//!
//! A row is in use exactly when its weight is not zero, and a fresh row is all zeros. One spare row of zeros follows
//! the last, so every look-up ends at a row. The table changes between the two forms as the keys seen suggest:
//! statistics can be absent or stale.

use std::ops::Range;

use super::hashed::{Batch, BatchJob, Buckets, LOOKAHEAD, dispatch};
use super::{Bounds, Grid, KeyFormat, Keys, prefetch};
use crate::column::{Words, select};
use crate::error::{Error, Result};
use crate::memory::{Buffer, SharedPool};
use crate::text::{Arena, Text};

/// A grid this small costs less than hashing, however few of its slots are used.
const SMALL_GRID: usize = 1 << 14;
/// Up to this many slots a key, a grid needs no more than a few times the memory of a hashed table.
const SLOTS_PER_KEY: usize = 8;
/// The same while enough rows are still expected to fill the grid.
const SLOTS_PER_EARLY_KEY: usize = 64;
/// How many times its need a hashed table may grow at once, towards the keys that it expects.
const LEAP: usize = 8;
/// Rows of a table larger than this are prefetched: it is the size of a core's own cache.
const CACHED_BYTES: usize = 512 << 10;
/// Slots looked at in one batch.
const SCAN: usize = 2048;

#[derive(Clone)]
enum Form {
    Direct(Grid),
    Hashed(Buckets),
}

pub struct KeyTable {
    pool: SharedPool,
    format: KeyFormat,
    state_words: usize,
    form: Form,
    rows: Buffer<u64>,
    arena: Arena,
    keys: usize,
    /// Of the keys in the table; not kept for texts.
    seen: Option<Bounds>,
    expected_rows: usize,
    expected_keys: usize,
    expected_bounds: Option<Bounds>,
    /// `Some` for a shard that must stay hashed: see [`Buckets::skip`].
    skip: Option<u32>,
}

impl KeyTable {
    /// Each row has `state_words` words, the weight included. `expected_rows` is a guess, and zero will do.
    pub fn new(pool: &SharedPool, format: &KeyFormat, state_words: usize, expected_rows: usize) -> Result<Self> {
        let stride = state_words + format.words();
        Ok(Self {
            pool: pool.clone(),
            format: format.clone(),
            state_words,
            form: Form::Hashed(Buckets { bits: 1, skip: 0, stride, key_start: state_words }),
            rows: Buffer::zeroed(pool, 3 * stride)?,
            arena: Arena::new(pool),
            keys: 0,
            seen: format.texts().is_empty().then(|| Bounds::empty(format.words())),
            expected_rows,
            expected_keys: 0,
            expected_bounds: None,
            skip: None,
        })
    }

    /// Guesses that save the table some of its growing. It stays right, and stays in proportion to its rows, if they are wrong.
    pub fn expecting(self, keys: usize, bounds: Option<Bounds>) -> Self {
        Self { expected_keys: keys.min(self.expected_rows), expected_bounds: bounds, ..self }
    }

    /// A table that stays hashed, for keys whose hashes agree in their first `shard_bits` bits.
    pub fn hashed_shard(pool: &SharedPool, format: &KeyFormat, state_words: usize, shard_bits: u32) -> Result<Self> {
        Ok(Self { skip: Some(shard_bits), ..Self::new(pool, format, state_words, 0)? })
    }

    /// A direct table, for keys within `bounds`.
    pub fn direct(pool: &SharedPool, format: &KeyFormat, state_words: usize, bounds: Bounds) -> Result<Self> {
        let mut table = Self::new(pool, format, state_words, 0)?;
        table.reform(Form::Direct(Grid::new(bounds)))?;
        Ok(table)
    }

    pub fn format(&self) -> &KeyFormat {
        &self.format
    }

    /// How many keys there are.
    pub fn key_count(&self) -> usize {
        self.keys
    }

    /// Bounds that hold all the keys, unless they hold a text.
    pub fn bounds(&self) -> Option<&Bounds> {
        self.seen.as_ref()
    }

    pub fn grid(&self) -> Option<&Grid> {
        if let Form::Direct(grid) = &self.form { Some(grid) } else { None }
    }

    pub fn bytes(&self) -> usize {
        self.rows.bytes() + self.arena.bytes()
    }

    pub fn text_bytes(&self) -> usize {
        self.arena.bytes()
    }

    /// Also the number of the spare row.
    pub fn slots(&self) -> usize {
        self.size_of(&self.form).0
    }

    pub fn state_words(&self) -> usize {
        self.state_words
    }

    pub fn stride(&self) -> usize {
        self.size_of(&self.form).1
    }

    /// Slot `s` has the words from `s * stride`.
    pub fn rows(&self) -> &[u64] {
        &self.rows
    }

    /// The rows, and an arena for the texts that the caller keeps in them.
    pub fn rows_mut(&mut self) -> (&mut [u64], &mut Arena) {
        (&mut self.rows, &mut self.arena)
    }

    /// Drops the rows and keeps the texts that they pointed to.
    pub fn into_arena(self) -> Arena {
        self.arena
    }

    /// Finds or adds each key and adds its weight (one if `None`; never zero) to its row's first word, saturating.
    /// The slots hold until the next call.
    pub fn upsert(&mut self, keys: &Keys, weights: Option<&[u64]>) -> Result<Vec<u32>> {
        Ok(self.upsert_within(keys, weights, usize::MAX)?.expect("there is no limit"))
    }

    /// As [`upsert`](Self::upsert), but adds nothing if a table with keys would have to grow beyond `limit` bytes.
    pub fn upsert_within(&mut self, keys: &Keys, weights: Option<&[u64]>, limit: usize) -> Result<Option<Vec<u32>>> {
        if keys.rows == 0 {
            return Ok(Some(Vec::new()));
        }
        let mut seen = self.seen.clone();
        seen.iter_mut().for_each(|seen| seen.include(keys));
        let form = self.next_form(seen.as_ref(), keys.rows, limit);
        let row_bytes = form.as_ref().map_or(0, |form| self.bytes_of(form));
        if self.keys > 0 && row_bytes.max(self.arena.bytes()) > limit {
            return Ok(None);
        }
        if let Some(form) = form {
            self.reform(form)?;
        }
        self.seen = seen;
        match weights {
            Some(weights) => self.add(keys, |index| weights[index]),
            None => self.add(keys, |_| 1),
        }
        .map(Some)
    }

    fn add(&mut self, keys: &Keys, weight: impl Fn(usize) -> u64) -> Result<Vec<u32>> {
        let rows = &mut *self.rows;
        let (slots, added) = match &self.form {
            Form::Direct(grid) => {
                let slots = grid.place(keys);
                let added = add_weights(rows, self.state_words, &slots, weight);
                (slots, added)
            }
            &Form::Hashed(buckets) => {
                let hashes = &self.format.hashes(keys);
                dispatch(&self.format, keys, Upsert { buckets, rows, arena: &mut self.arena, hashes, weight })?
            }
        };
        self.keys += added;
        Ok(slots)
    }

    /// Whether the table is direct and has slots for all keys within `bounds`. If so the caller may add to their rows
    /// itself, and then says with [`count_added`](Self::count_added) how many were not in use.
    pub fn admit(&mut self, bounds: &Bounds) -> bool {
        let fits = self.grid().is_some_and(|grid| grid.bounds().contains(bounds));
        self.seen.iter_mut().filter(|_| fits).for_each(|seen| seen.unite(bounds));
        fits
    }

    pub fn count_added(&mut self, keys: usize) {
        self.keys += keys;
    }

    /// Makes room for `more` keys that will arrive in hash order, which would pile up in a table that grows later.
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        match self.form {
            Form::Hashed(_) if (self.keys + more) * 5 > self.slots() * 4 => {
                self.reform(self.buckets_for((self.keys + more) * 5 / 4 + 1))
            }
            _ => Ok(()),
        }
    }

    /// The slot of each key; for a key that is absent, that of a row of zeros.
    pub fn find(&self, keys: &Keys) -> Vec<u32> {
        match &self.form {
            Form::Direct(grid) => grid.locate(keys),
            &Form::Hashed(buckets) => {
                let (rows, hashes) = (self.rows(), &self.format.hashes(keys));
                dispatch(&self.format, keys, Find { hashes, table: |_| (buckets, rows) })
            }
        }
    }

    /// The slots in use within `range`, in batches.
    pub fn scan(&self, range: Range<usize>) -> impl Iterator<Item = Vec<u32>> {
        let (rows, stride, end) = (self.rows(), self.stride(), range.end);
        let batch = move |start: usize| select(start..end.min(start + SCAN), |slot| rows[slot * stride] != 0);
        range.step_by(SCAN).map(batch).filter(|slots| !slots.is_empty())
    }

    /// The slots that hold the keys of shard `index`. In a hashed table some keys of other shards lie among them.
    pub fn slots_of(&self, shards: &Shards, index: usize) -> [Range<usize>; 2] {
        match (&self.form, shards) {
            (_, Shards::Hashed { bits: 0 }) => [0..self.slots(), 0..0],
            (Form::Direct(grid), Shards::Ranges { .. }) => {
                let ((low, high), (first, last)) =
                    (shards.bounds(index).0[0], self.seen.as_ref().expect("a grid has bounds").0[0]);
                [grid.slice((low.max(first), high.min(last))), 0..0]
            }
            (Form::Hashed(buckets), &Shards::Hashed { bits }) if buckets.skip == 0 => {
                let first = (index as u64) << (64 - bits);
                let (start, mut end) = (buckets.home(first), buckets.home(first | u64::MAX >> bits) + 1);
                // Collisions push keys on as far as the next empty row, which may be around the end.
                let slots = self.slots();
                while end < start + slots && self.rows[end % slots * buckets.stride] != 0 {
                    end += 1;
                }
                [start..end.min(slots), 0..end.saturating_sub(slots)]
            }
            _ => panic!("the table's form does not suit these shards"),
        }
    }

    /// Word `word` of the rows at `slots`.
    pub fn words_at(&self, slots: &[u32], word: usize) -> Vec<u64> {
        let (rows, stride) = (&self.rows[word..], self.stride());
        slots.iter().map(|&slot| rows[slot as usize * stride]).collect()
    }

    pub fn keys_at(&self, slots: &[u32]) -> Keys<'_> {
        let words: Vec<Words> = match &self.form {
            Form::Direct(grid) => grid.keys(slots),
            Form::Hashed(buckets) => {
                (self.state_words..buckets.stride).map(|word| self.words_at(slots, word).into()).collect()
            }
        };
        for &word in self.format.texts() {
            // They lie in the order in which they came, and whoever asks for keys reads them.
            let long = words[word].iter().zip(&*words[word + 1]).filter(|(head, _)| !Text([**head, 0]).is_inline());
            long.for_each(|(_, &address)| prefetch(std::ptr::without_provenance::<u8>(address as usize)));
        }
        Keys { rows: slots.len(), words }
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

    fn size_of(&self, form: &Form) -> (usize, usize) {
        match form {
            Form::Direct(grid) => (grid.slots(), self.state_words),
            Form::Hashed(buckets) => (1 << buckets.bits, buckets.stride),
        }
    }

    fn bytes_of(&self, form: &Form) -> usize {
        let (slots, stride) = self.size_of(form);
        slots * stride * 8
    }

    fn buckets_for(&self, slots: usize) -> Form {
        Form::Hashed(Buckets {
            bits: slots.max(2).next_power_of_two().ilog2(),
            skip: self.skip.unwrap_or(0),
            stride: self.state_words + self.format.words(),
            key_start: self.state_words,
        })
    }

    /// The form to take before `more` keys come in, unless the present one will do. `seen` includes them.
    fn next_form(&self, seen: Option<&Bounds>, more: usize, limit: usize) -> Option<Form> {
        let keys = self.keys + more;
        let fits = match &self.form {
            Form::Direct(grid) => seen.is_some_and(|seen| grid.bounds().contains(seen)),
            Form::Hashed(_) => 2 * self.keys + more < self.slots() && (self.keys > 0 || self.skip.is_some()),
        };
        if fits {
            return None;
        }
        let within = |slots: usize| {
            move |bounds: &Bounds| {
                bounds.volume() <= slots.min(limit / (8 * self.state_words)).clamp(SMALL_GRID, 1 << 31)
            }
        };
        let early = (SLOTS_PER_EARLY_KEY * keys).min(2 * self.expected_rows);
        let grid = seen.filter(|_| self.skip.is_none()).and_then(|seen| {
            let expected = self.expected_bounds.clone().filter(|expected| expected.contains(seen));
            let likely = expected.filter(within((SLOTS_PER_KEY * self.expected_keys).min(2 * self.expected_rows)));
            likely.or_else(|| {
                Some(seen.padded(self.grid().map(Grid::bounds))).filter(within((SLOTS_PER_KEY * keys).max(early)))
            })
        });
        let needed = 2 * keys + 1;
        let foreseen =
            (2 * self.expected_keys).min(LEAP * needed).min(limit / (16 * (self.state_words + self.format.words())));
        Some(match (grid, &self.form) {
            (Some(bounds), _) => Form::Direct(Grid::new(bounds)),
            (None, Form::Direct(_)) => self.buckets_for(needed),
            (None, Form::Hashed(_)) => self.buckets_for(needed.max(foreseen).max(self.slots())),
        })
    }

    /// Moves the rows to where `form` has them.
    fn reform(&mut self, form: Form) -> Result<()> {
        let (slots, stride) = self.size_of(&form);
        if slots > u32::MAX as usize {
            return Err(Error::OutOfMemory(format!("a table of {} keys cannot grow any further", self.keys)));
        }
        let mut buffer = Buffer::zeroed(&self.pool, (slots + 1) * stride)?;
        let (new_rows, old_rows, old_stride) = (&mut *buffer, self.rows(), self.stride());
        for old_slots in self.scan(0..self.slots()) {
            let keys = self.keys_at(&old_slots);
            let new_slots = match &form {
                Form::Direct(grid) => grid.place(&keys),
                Form::Hashed(buckets) => {
                    let claim = |(index, &hash): (usize, &u64)| {
                        let slot = buckets.probe(new_rows, hash, |_| false);
                        let row = &mut new_rows[slot * stride..][..stride];
                        row[0] = 1;
                        row[buckets.key_start..]
                            .iter_mut()
                            .zip(&keys.words)
                            .for_each(|(kept, words)| *kept = words[index]);
                        slot as u32
                    };
                    self.format.hashes(&keys).iter().enumerate().map(claim).collect()
                }
            };
            for word in 0..self.state_words {
                for (&old, &new) in old_slots.iter().zip(&new_slots) {
                    new_rows[new as usize * stride + word] = old_rows[old as usize * old_stride + word];
                }
            }
        }
        (self.rows, self.form) = (buffer, form);
        Ok(())
    }
}

/// Returns how many of the rows were not in use.
#[inline(never)]
fn add_weights(rows: &mut [u64], stride: usize, slots: &[u32], weight: impl Fn(usize) -> u64) -> usize {
    let (base, cached, mut added) = (rows.as_ptr(), size_of_val(rows) <= CACHED_BYTES, 0);
    let mut add = |index: usize, slot: u32| {
        let total = &mut rows[slot as usize * stride];
        added += usize::from(*total == 0);
        *total = total.saturating_add(weight(index));
    };
    let ahead = slots.get(LOOKAHEAD..).filter(|_| !cached).unwrap_or_default();
    for (index, (&slot, &ahead)) in slots.iter().zip(ahead).enumerate() {
        let row = base.wrapping_add(ahead as usize * stride);
        prefetch(row);
        if !stride.is_power_of_two() {
            prefetch(row.wrapping_add(stride - 1));
        }
        add(index, slot);
    }
    slots.iter().enumerate().skip(ahead.len()).for_each(|(index, &slot)| add(index, slot));
    added
}

/// A division of the keys among tables, so that each can be built by one thread, or loaded alone.
#[derive(Clone, Debug)]
pub enum Shards {
    /// By the first `bits` bits of the hash.
    Hashed { bits: u32 },
    /// Direct tables, each for `1 << bits` consecutive values of the first word.
    Ranges { bounds: Bounds, bits: u32 },
}

impl Shards {
    pub const ONE: Self = Self::Hashed { bits: 0 };

    pub fn count(&self) -> usize {
        match self {
            Self::Hashed { bits } => 1 << bits,
            Self::Ranges { bounds, bits } => (bounds.0[0].1.abs_diff(bounds.0[0].0) >> bits) as usize + 1,
        }
    }

    #[inline]
    pub fn of_hash(hash: u64, bits: u32) -> usize {
        (hash >> 32 >> (32 - bits)) as usize
    }

    /// The bounds of one of [`Ranges`](Self::Ranges).
    fn bounds(&self, index: usize) -> Bounds {
        let Self::Ranges { bounds, bits } = self else { panic!("hashed shards have no bounds") };
        let mut bounds = bounds.clone();
        let (first, last) = bounds.0[0];
        let low = first + ((index as i64) << bits);
        bounds.0[0] = (low, low.saturating_add((1 << bits) - 1).min(last));
        bounds
    }

    /// An empty table for shard `index`.
    pub fn table(&self, index: usize, pool: &SharedPool, format: &KeyFormat, state_words: usize) -> Result<KeyTable> {
        match *self {
            Self::Hashed { bits } => KeyTable::hashed_shard(pool, format, state_words, bits),
            Self::Ranges { .. } => KeyTable::direct(pool, format, state_words, self.bounds(index)),
        }
    }

    /// For each key, which of the `tables` and which slot in it: as with [`KeyTable::find`], a row of zeros if absent.
    pub fn find(&self, tables: &[KeyTable], keys: &Keys) -> (Vec<u32>, Vec<u32>) {
        match self {
            &Self::Hashed { bits } => {
                let parts: Vec<(Buckets, &[u64])> = tables
                    .iter()
                    .map(|table| match table.form {
                        Form::Hashed(buckets) => (buckets, table.rows()),
                        Form::Direct(_) => panic!("a hashed shard stays hashed"),
                    })
                    .collect();
                let hashes = &tables[0].format.hashes(keys);
                let find = Find { hashes, table: |hash| parts[Self::of_hash(hash, bits)] };
                (
                    hashes.iter().map(|&hash| Self::of_hash(hash, bits) as u32).collect(),
                    dispatch(&tables[0].format, keys, find),
                )
            }
            Self::Ranges { bounds, bits } => {
                // The whole grid's spare row falls on the last shard's.
                let mut slots = Grid::new(bounds.clone()).locate(keys);
                let (first, last) = bounds.0[0];
                let inner = (bounds.volume() / (last.abs_diff(first) as usize + 1)) as u32;
                let last_shard = tables.len() as u32 - 1;
                let shards: Vec<u32> = if inner == 1 {
                    slots.iter().map(|slot| (slot >> bits).min(last_shard)).collect()
                } else {
                    slots.iter().map(|slot| ((slot >> bits) / inner).min(last_shard)).collect()
                };
                slots.iter_mut().zip(&shards).for_each(|(slot, shard)| *slot -= (shard * inner) << bits);
                (shards, slots)
            }
        }
    }
}

struct Upsert<'a, W> {
    buckets: Buckets,
    rows: &'a mut [u64],
    arena: &'a mut Arena,
    hashes: &'a [u64],
    weight: W,
}

impl<W: Fn(usize) -> u64> BatchJob for Upsert<'_, W> {
    type Output = Result<(Vec<u32>, usize)>;

    fn run(self, batch: impl Batch) -> Self::Output {
        self.buckets.upsert(self.rows, self.arena, batch, self.hashes, self.weight)
    }
}

struct Find<'a, T> {
    hashes: &'a [u64],
    /// The table that a hash belongs to.
    table: T,
}

impl<'a, T: Fn(u64) -> (Buckets, &'a [u64])> BatchJob for Find<'a, T> {
    type Output = Vec<u32>;

    fn run(self, batch: impl Batch) -> Vec<u32> {
        let prefetch = |&hash: &u64| {
            let (buckets, rows) = (self.table)(hash);
            buckets.prefetch(rows, hash);
        };
        self.hashes.iter().take(LOOKAHEAD).for_each(prefetch);
        let find = |(index, &hash): (usize, &u64)| {
            if let Some(ahead) = self.hashes.get(index + LOOKAHEAD) {
                prefetch(ahead);
                let near = self.hashes[index + LOOKAHEAD / 2];
                let (buckets, rows) = (self.table)(near);
                buckets.prefetch_beyond(rows, near, batch, index + LOOKAHEAD / 2);
            }
            let (buckets, rows) = (self.table)(hash);
            buckets.probe(rows, hash, |stored| batch.matches(index, stored)) as u32
        };
        self.hashes.iter().enumerate().map(find).collect()
    }
}
