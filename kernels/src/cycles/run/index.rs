//! A relation's ids as a trie of sorted lists.
//!
//! ```text
//! rows --scatter--> buckets of first ids --radix sort, in cache--> levels
//! ```
//!
//! A bucket writes its lists where its rows lay. Repeated rows so leave gaps, and no bucket waits for another.

use std::hint::select_unpredictable;

use super::ids::{Ids, NO_ID};
use crate::cycles::plan::TrieForm;
use crate::cycles::search::{List, Lists};
use crate::error::Result;
use crate::host::scheduler::Workers;
use crate::host::{Buffer, SharedPool};

/// A bucket of so many rows, and its copy, fit a core's own cache.
const BUCKET_ROWS: usize = if cfg!(test) { 64 } else { 1 << 14 };
/// With more buckets, scattering to them misses the cache.
const MOST_BUCKETS: usize = 1024;
const MOST_DIGIT_BITS: u32 = 11;
/// Fewer rows than this are sorted faster by comparing.
const FEWEST_RADIX_ROWS: usize = if cfg!(test) { 16 } else { 256 };
/// A thread scatters so many rows in one step, in about ten milliseconds.
const MOST_STEP_ROWS: usize = 1 << 22;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Record {
    /// The first id. While the levels are written, the row's place in the level above.
    parent: u32,
    /// The second id, or for a while a later one.
    id: u32,
    row: u32,
}

struct Level {
    bounds: Buffer<[u32; 2]>,
    ids: Buffer<u32>,
}

pub struct Index {
    levels: Vec<Level>,
    /// For the last level, if any of its entries stands for several rows.
    weights: Option<Buffer<u64>>,
}

/// The rows to index.
pub struct Source<'a> {
    /// For each key of the input, each row's id and what gave it.
    pub keys: Vec<(&'a [u32], &'a Ids)>,
    /// Each row's number in the store of payloads.
    pub numbers: &'a [u32],
    pub form: &'a TrieForm,
}

/// What one bucket writes of a level.
struct LevelPart<'a> {
    bounds: &'a mut [[u32; 2]],
    ids: &'a mut [u32],
    /// The place of the first of the `bounds`, and of the `ids`, in the whole level.
    first_parent: u32,
    first_place: u32,
}

/// Cuts the next `length` elements off a slice.
fn cut<'a, T>(rest: &mut &'a mut [T], length: usize) -> &'a mut [T] {
    rest.split_off_mut(..length.min(rest.len())).expect("it is no longer than the rest")
}

impl Index {
    pub async fn build(pool: &SharedPool, source: Source<'_>, workers: &Workers) -> Result<Self> {
        let (rows, firsts) = (source.column(0).len(), source.keys[source.form.keys[0]].1.count());
        let shift = firsts.div_ceil((rows / BUCKET_ROWS).clamp(1, MOST_BUCKETS)).next_power_of_two().ilog2();
        let (mut records, lengths) = source.scatter(pool, firsts.div_ceil(1 << shift), shift, workers).await?;
        let rest = &mut &mut *records;
        let mut buckets: Vec<&mut [Record]> = lengths.iter().map(|&length| cut(rest, length)).collect();
        let sort = |bucket: &mut &mut [Record]| source.sort(pool, bucket, shift).map(|()| source.has_repeats(bucket));
        let repeats = workers.map(buckets.iter_mut().collect(), sort).await?.contains(&true);

        let rows = lengths.iter().sum();
        let level = |depth| {
            let bounds = if depth == 0 { Buffer::zeroed(pool, firsts) } else { Buffer::unset(pool, rows) };
            Ok(Level { bounds: bounds?, ids: Buffer::unset(pool, rows)? })
        };
        let depths = source.form.keys.len() - usize::from(!source.form.lists_rows);
        let mut index = Self {
            levels: (0..depths).map(level).collect::<Result<_>>()?,
            weights: (repeats && !source.form.lists_rows).then(|| Buffer::unset(pool, rows)).transpose()?,
        };
        let mut rests: Vec<_> = index.levels.iter_mut().map(|level| (&mut *level.bounds, &mut *level.ids)).collect();
        let (mut weights, mut first_place, mut steps) = (index.weights.as_deref_mut(), 0, Vec::new());
        for (number, bucket) in buckets.into_iter().enumerate() {
            let mut parts = Vec::new();
            for (depth, (bounds, ids)) in rests.iter_mut().enumerate() {
                let (first_parent, parents) =
                    if depth == 0 { ((number << shift) as u32, 1 << shift) } else { (first_place, bucket.len()) };
                parts.push(LevelPart {
                    bounds: cut(bounds, parents),
                    ids: cut(ids, bucket.len()),
                    first_parent,
                    first_place,
                });
            }
            first_place += bucket.len() as u32;
            steps.push((weights.as_mut().map(|rest| cut(rest, bucket.len())), bucket, parts));
        }
        let write = |(mut weights, bucket, parts): (Option<&mut [u64]>, &mut [Record], Vec<LevelPart>)| {
            for (depth, part) in parts.into_iter().enumerate() {
                if depth > 0 {
                    source.take_ids(bucket, depth + 1);
                }
                part.write(bucket, weights.take_if(|_| depth + 1 == depths));
            }
            pool.poll()
        };
        workers.map(steps, write).await?;
        Ok(index)
    }

    pub fn levels(&self) -> impl ExactSizeIterator<Item = Lists<'_>> {
        self.levels.iter().enumerate().map(|(depth, level)| {
            let weights = self.weights.as_deref().filter(|_| depth + 1 == self.levels.len());
            Lists { bounds: &level.bounds, entries: List { ids: &level.ids, weights } }
        })
    }
}

impl Source<'_> {
    /// The ids of the trie's key at this depth. The rows' numbers follow the last.
    fn column(&self, depth: usize) -> &[u32] {
        self.form.keys.get(depth).map_or(self.numbers, |&key| self.keys[key].0)
    }

    fn take_ids(&self, records: &mut [Record], depth: usize) {
        let column = self.column(depth);
        records.iter_mut().for_each(|record| record.id = column[record.row as usize]);
    }

    /// Calls `visit` for each of these rows that can join.
    #[inline(always)]
    fn visit(&self, rows: std::ops::Range<usize>, mut visit: impl FnMut(Record)) {
        let is_plain = self.keys.len() == 2 && self.form.tests.is_empty();
        let passes = |row: usize| {
            let rank = |key: usize| self.keys[key].1.rank(self.keys[key].0[row]);
            self.keys.iter().all(|(ids, _)| ids[row] != NO_ID)
                && self.form.tests.iter().all(|test| test.holds(test.sides.map(rank)))
        };
        for ((&parent, &id), row) in self.column(0)[rows.clone()].iter().zip(&self.column(1)[rows.clone()]).zip(rows) {
            if if is_plain { parent != NO_ID && id != NO_ID } else { passes(row) } {
                visit(Record { parent, id, row: row as u32 });
            }
        }
    }

    /// The rows in the order of their buckets, and the length of each bucket.
    async fn scatter(
        &self,
        pool: &SharedPool,
        buckets: usize,
        shift: u32,
        workers: &Workers,
    ) -> Result<(Buffer<Record>, Vec<usize>)> {
        let rows = self.column(0).len();
        let step = rows.div_ceil(workers.threads()).clamp(BUCKET_ROWS, MOST_STEP_ROWS);
        let steps: Vec<_> = (0..rows).step_by(step).map(|first| first..rows.min(first + step)).collect();
        let count = |rows| {
            let mut counts = vec![0; buckets];
            self.visit(rows, |record| counts[record.parent as usize >> shift] += 1);
            Ok(counts)
        };
        let counts: Vec<Vec<usize>> = workers.map(steps.clone(), count).await?;
        let lengths: Vec<usize> = (0..buckets).map(|bucket| counts.iter().map(|counts| counts[bucket]).sum()).collect();
        let mut records = Buffer::unset(pool, lengths.iter().sum())?;
        let (rest, mut places) = (&mut &mut *records, Vec::from_iter(steps.into_iter().map(|rows| (rows, Vec::new()))));
        for bucket in 0..buckets {
            places
                .iter_mut()
                .zip(&counts)
                .for_each(|((_, places), counts)| places.push(cut(rest, counts[bucket]).iter_mut()));
        }
        let scatter = |(rows, mut places): (_, Vec<std::slice::IterMut<Record>>)| {
            self.visit(rows, |record| {
                *places[record.parent as usize >> shift].next().expect("it was counted") = record
            });
            Ok(())
        };
        workers.map(places, scatter).await?;
        Ok((records, lengths))
    }

    /// Sorts a bucket by all keys, from the last to the first. Its first ids differ only in their lowest `shift` bits.
    fn sort(&self, pool: &SharedPool, records: &mut [Record], shift: u32) -> Result<()> {
        let depths = self.form.keys.len();
        let pair = |record: &Record| u64::from(record.parent) << 32 | u64::from(record.id);
        if depths == 2 && records.is_sorted_by_key(pair) {
            return Ok(());
        }
        let mut spare = Buffer::unset(pool, records.len())?;
        for depth in (1..depths).rev() {
            if depths > 2 {
                self.take_ids(records, depth);
            }
            let bits = self.keys[self.form.keys[depth]].1.count().next_power_of_two().ilog2();
            sort_by_bits(pool, records, &mut spare, bits, |record| record.id)?;
        }
        sort_by_bits(pool, records, &mut spare, shift, |record| record.parent)
    }

    fn has_repeats(&self, sorted: &[Record]) -> bool {
        let same_later = |a: &Record, b: &Record| {
            (2..self.form.keys.len())
                .all(|depth| self.column(depth)[a.row as usize] == self.column(depth)[b.row as usize])
        };
        sorted
            .iter()
            .zip(sorted.iter().skip(1))
            .any(|(a, b)| (a.parent == b.parent) & (a.id == b.id) && same_later(a, b))
    }
}

/// A stable sort by a key that differs only in its lowest `bits`.
fn sort_by_bits(
    pool: &SharedPool,
    records: &mut [Record],
    spare: &mut [Record],
    bits: u32,
    key: impl Fn(&Record) -> u32,
) -> Result<()> {
    if records.len() < FEWEST_RADIX_ROWS || records.is_sorted_by_key(&key) {
        records.sort_by_key(key);
        return Ok(());
    }
    let passes = bits.div_ceil(MOST_DIGIT_BITS);
    let width = bits.div_ceil(passes);
    let (mut from, mut into) = (records, spare);
    for pass in 0..passes {
        pool.poll()?;
        let digit =
            |record: &Record| (key(record) >> (pass * width) & ((1 << width) - 1)) as usize % (1 << MOST_DIGIT_BITS);
        let mut places = [0u32; 1 << MOST_DIGIT_BITS];
        from.iter().for_each(|record| places[digit(record)] += 1);
        places[..1 << width].iter_mut().fold(0, |first, place| first + std::mem::replace(place, first));
        for record in &*from {
            let place = &mut places[digit(record)];
            into[*place as usize] = *record;
            *place += 1;
        }
        (from, into) = (into, from);
    }
    if passes % 2 == 1 {
        into.copy_from_slice(from);
    }
    Ok(())
}

impl LevelPart<'_> {
    /// Lists the distinct ids of each parent, and makes each record's place here its parent. Lists are short, so
    /// whether a record begins one is a coin toss, and is not branched on.
    fn write(self, records: &mut [Record], mut weights: Option<&mut [u64]>) {
        let (mut last, mut start, mut end, mut rows) = ([NO_ID; 2], 0, 0, 0);
        for record in records {
            let begins_list = record.parent != last[0];
            let begins_entry = begins_list | (record.id != last[1]);
            last = [record.parent, record.id];
            start = select_unpredictable(begins_list, end, start);
            end += u32::from(begins_entry);
            self.ids[end as usize - 1] = record.id;
            self.bounds[(record.parent - self.first_parent) as usize] =
                [self.first_place + start, self.first_place + end];
            if let Some(weights) = &mut weights {
                rows = select_unpredictable(begins_entry, 1, rows + 1);
                weights[end as usize - 1] = rows;
            }
            record.parent = self.first_place + end - 1;
        }
    }
}
