//! A table from keys to rows of words.
//!
//! ```text
//! direct   slot = offset in a grid     | weight | the caller's words |
//! hashed   slot = near the hash's top  | weight | the caller's words | key words |
//! ```
//!
//! A row is in use exactly when its weight is not zero, and a fresh row is all zeros. One more row of zeros follows
//! the last, so every look-up ends at a row. The table changes between the two forms as the keys seen suggest:
//! statistics can be absent or stale.

mod clusters;
mod growth;
mod shards;
mod shared_grid;
mod shared_shards;
mod states;
mod stretch;

use std::ops::Range;

use clusters::Clusters;
use growth::Novelty;
pub use shards::Shards;
pub use shared_grid::SharedGrid;
pub use shared_shards::SharedShards;
use states::StateTexts;
pub use states::StoredState;

use super::compare::dispatch;
use super::hashed::{Buckets, Find, Upsert, View};
use super::{Bounds, Grid, KeyFormat, Keys};
use crate::cache::{CACHED_BYTES, LOOKAHEAD, gather_strided, prefetch};
use crate::column::{Words, gather, select};
use crate::error::Result;
use crate::host::{Buffer, SharedPool};
use crate::text::{Arena, Text};
use crate::words::Layout;

/// Slots looked at in one batch.
const SCAN: usize = 2048;
/// Estimates can be anything. Up to this, the arithmetic on them cannot overflow.
const MOST_EXPECTED_ROWS: usize = usize::MAX / 64;

#[derive(Clone)]
enum Form {
    Direct(Grid),
    Hashed(Buckets),
}

pub struct KeyTable {
    pool: SharedPool,
    format: KeyFormat,
    state_words: usize,
    states: Layout,
    form: Form,
    rows: Buffer<u64>,
    /// Owns the long texts of the keys.
    arena: Arena,
    state_texts: StateTexts,
    keys: usize,
    /// The bounds of the keys in the table, unless they hold a text.
    seen: Option<Bounds>,
    expected_rows: usize,
    expected_keys: usize,
    /// Rows that will add to it or look it up.
    expected_visits: usize,
    expected_bounds: Option<Bounds>,
    /// The rows that it has been given.
    upserted_rows: usize,
    novelty: Novelty,
    /// The bounds of its grid or, if it is hashed now, of the last that it had.
    last_grid: Option<Bounds>,
    /// `Some` for a shard that must stay hashed: see [`Buckets::skip`].
    skip: Option<u32>,
}

impl KeyTable {
    /// Each row has `state_words` words, the weight included. `expected_rows` is a guess, and zero will do.
    pub fn new(pool: &SharedPool, format: &KeyFormat, state_words: usize, expected_rows: usize) -> Result<Self> {
        assert!(state_words > 0, "a row has a weight");
        let stride = state_words + format.words();
        Ok(Self {
            pool: pool.clone(),
            format: format.clone(),
            state_words,
            states: Layout::numbers(state_words),
            form: Form::Hashed(Buckets { bits: 1, skip: 0, stride, key_start: state_words }),
            rows: Buffer::zeroed(pool, 3 * stride)?,
            arena: Arena::new(pool),
            state_texts: StateTexts::new(pool),
            keys: 0,
            seen: format.texts().is_empty().then(|| Bounds::empty(format.words())),
            expected_rows: expected_rows.min(MOST_EXPECTED_ROWS),
            expected_keys: 0,
            expected_visits: 0,
            expected_bounds: None,
            upserted_rows: 0,
            novelty: Novelty::default(),
            last_grid: None,
            skip: None,
        })
    }

    /// Guesses that save the table some of its growing. It stays right, and stays in proportion to its rows, if they are wrong.
    pub fn expecting(self, keys: usize, visits: usize, bounds: Option<Bounds>) -> Self {
        Self { expected_keys: keys.min(self.expected_rows), expected_visits: visits, expected_bounds: bounds, ..self }
    }

    /// A table that stays hashed, for keys whose hashes agree in their first `shard_bits` bits.
    pub fn hashed_shard(pool: &SharedPool, format: &KeyFormat, state_words: usize, shard_bits: u32) -> Result<Self> {
        Ok(Self { skip: Some(shard_bits), ..Self::new(pool, format, state_words, 0)? })
    }

    /// A direct table, for keys within `bounds`.
    pub fn direct(pool: &SharedPool, format: &KeyFormat, state_words: usize, bounds: Bounds) -> Result<Self> {
        assert!(format.texts().is_empty() && bounds.0.len() == format.words());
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
        self.rows.bytes() + self.text_bytes()
    }

    pub fn text_bytes(&self) -> usize {
        self.arena.bytes() + self.state_texts.arena.bytes()
    }

    /// Also the number of the row of zeros that follows the last.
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

    /// The rows and their stride, for this crate's loops over state words that are numbers. The words of a key or of a
    /// text must stay as they are: [`update_numbers`](Self::update_numbers) checks that.
    pub(crate) fn rows_mut(&mut self) -> (&mut [u64], usize) {
        let stride = self.stride();
        (&mut self.rows, stride)
    }

    /// Drops the rows and keeps the texts that they pointed to.
    pub fn into_arena(mut self) -> Arena {
        self.arena.absorb(self.state_texts.arena);
        self.arena
    }

    /// Finds or adds each key and adds its weight (one if `None`; never zero) to its row's first word, saturating.
    /// The slots hold until the next call.
    pub fn upsert(&mut self, keys: &Keys, weights: Option<&[u64]>) -> Result<Vec<u32>> {
        Ok(self.upsert_within(keys, weights, usize::MAX)?.expect("there is no limit"))
    }

    /// As [`upsert`](Self::upsert), but adds nothing if a table with keys would have to grow beyond `limit` bytes.
    pub fn upsert_within(&mut self, keys: &Keys, weights: Option<&[u64]>, limit: usize) -> Result<Option<Vec<u32>>> {
        assert_eq!(keys.layout(), self.format.layout());
        if keys.rows == 0 {
            return Ok(Some(Vec::new()));
        }
        self.upserted_rows = self.upserted_rows.saturating_add(keys.rows);
        if self.grid().is_none()
            && self.bytes() > CACHED_BYTES
            && let Some(clusters) = Clusters::find(keys)
        {
            let slots = self.upsert_each(&keys.select(&clusters.starts), Some(&clusters.weights(weights)), limit)?;
            return Ok(slots.map(|slots| gather(&slots, &clusters.of_rows)));
        }
        self.upsert_each(keys, weights, limit)
    }

    fn upsert_each(&mut self, keys: &Keys, weights: Option<&[u64]>, limit: usize) -> Result<Option<Vec<u32>>> {
        let mut seen = self.seen.clone();
        seen.iter_mut().for_each(|seen| seen.include(keys));
        let form = self.next_form(seen.as_ref(), keys.rows, limit);
        let row_bytes = form.as_ref().map_or(0, |form| self.bytes_of(form));
        if self.keys > 0 && row_bytes.max(self.text_bytes()) > limit {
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
        self.novelty.note(keys.rows, added);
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

    /// The slot of each key; for a key that is absent, that of a row of zeros.
    pub fn find(&self, keys: &Keys) -> Vec<u32> {
        match &self.form {
            Form::Direct(grid) => grid.locate(keys),
            &Form::Hashed(buckets) => {
                let (view, hashes) = (View::new(buckets, self.rows()), &self.format.hashes(keys));
                dispatch(&self.format, keys, Find { hashes, bytes: self.bytes(), table: move |_| view })
            }
        }
    }

    /// How many of these keys it has.
    pub fn count_present(&self, keys: &Keys) -> usize {
        self.words_at(&self.find(keys), 0).into_iter().filter(|&weight| weight != 0).count()
    }

    /// The slots in use within `range`, in batches.
    pub fn scan(&self, range: Range<usize>) -> impl Iterator<Item = Vec<u32>> {
        let (rows, stride, end) = (self.rows(), self.stride(), range.end);
        let batch = move |start: usize| select(start..end.min(start + SCAN), |slot| rows[slot * stride] != 0);
        range.step_by(SCAN).map(batch).filter(|slots| !slots.is_empty())
    }

    /// As [`scan`](Self::scan) of the whole table, but not in hash order, in which keys would pile up in a table that
    /// grows as it takes them.
    pub fn scan_scattered(&self) -> impl Iterator<Item = Vec<u32>> {
        let (rows, stride, slots) = (self.rows(), self.stride(), self.slots());
        // An odd step visits each of a power of two of slots once, and the golden ratio spreads the visits evenly.
        let step = if self.grid().is_some() { 1 } else { (slots as f64 * 0.618) as u64 | 1 };
        let batch = move |start: usize| {
            let visits = (start..slots.min(start + SCAN)).map(|visit| (visit as u64 * step % slots as u64) as u32);
            visits.filter(|&slot| rows[slot as usize * stride] != 0).collect::<Vec<_>>()
        };
        (0..slots).step_by(SCAN).map(batch).filter(|slots| !slots.is_empty())
    }

    /// Word `word` of the rows at `slots`.
    pub fn words_at(&self, slots: &[u32], word: usize) -> Vec<u64> {
        gather_strided(&self.rows[word..], self.stride(), slots)
    }

    pub fn keys_at(&self, slots: &[u32]) -> Keys<'_> {
        let words: Vec<Words> = match &self.form {
            Form::Direct(grid) => grid.keys(slots),
            Form::Hashed(buckets) => {
                (self.state_words..buckets.stride).map(|word| self.words_at(slots, word).into()).collect()
            }
        };
        // SAFETY: a grid's keys have no text, and a stored key is all zeros or points into the arena.
        let keys = unsafe { Keys::from_raw(slots.len(), self.format.layout().clone(), words) };
        for &word in self.format.texts() {
            // Long texts lie in the order in which they came, and whoever asks for keys goes on to read them.
            keys.texts(word).filter(|text| !text.is_inline()).for_each(Text::prefetch);
        }
        keys
    }

    fn size_of(&self, form: &Form) -> (usize, usize) {
        match form {
            Form::Direct(grid) => (grid.slots(), self.state_words),
            Form::Hashed(buckets) => (1 << buckets.bits, buckets.stride),
        }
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
