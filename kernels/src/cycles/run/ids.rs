//! Small numbers, *ids*, for the values of a domain.

use crate::column::{BATCH_ROWS, Column, Kind, write_values};
use crate::error::Result;
use crate::host::{Buffer, SharedPool};
use crate::keys::{KeyColumn, Numbering};
use crate::rows::ColumnSink;
use crate::text::Text;

/// In place of an id: the row joins nothing.
pub const NO_ID: u32 = u32::MAX;

pub enum Ids {
    /// An id is an integer's distance from the least.
    Offsets { least: i64, count: usize, kind: Kind },
    /// Only the values that can join have an id. There are ranks if the domain is ordered.
    Numbered { keys: Box<Numbering>, ranks: Option<Buffer<u32>> },
}

/// Takes away the id of each row that has NULL where NULL is no key.
pub fn drop_nulls(key: &[KeyColumn], columns: &[Column], ids: &mut [u32]) {
    for (_, column) in key.iter().zip(columns).filter(|(key, column)| !key.nullable && column.validity().is_some()) {
        ids.iter_mut().enumerate().filter(|(row, _)| !column.is_valid(*row)).for_each(|(_, id)| *id = NO_ID);
    }
}

impl Ids {
    pub fn numbered(pool: &SharedPool, keys: Numbering, is_ordered: bool) -> Result<Self> {
        let ranks = is_ordered.then(|| ranks(pool, &keys, keys.format().columns()[0].kind)).transpose()?;
        Ok(Self::Numbered { keys: Box::new(keys), ranks })
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Offsets { count, .. } => *count,
            Self::Numbered { keys, .. } => keys.count(),
        }
    }

    /// A number that differs where the values do, and in an ordered domain compares as they do.
    #[inline]
    pub fn rank(&self, id: u32) -> u32 {
        if let Self::Numbered { ranks: Some(ranks), .. } = self { ranks[id as usize] } else { id }
    }

    /// Writes the id of each row's key.
    pub fn find(&self, key: &[KeyColumn], columns: &[Column], ids: &mut [u32]) {
        match self {
            Self::Offsets { least, .. } => {
                let words = columns[0].words(0);
                ids.iter_mut().zip(&*words).for_each(|(id, &word)| *id = word.wrapping_sub(*least as u64) as u32);
            }
            Self::Numbered { keys, .. } => {
                let encoded = keys.format().encode(ids.len(), columns);
                ids.iter_mut()
                    .zip(keys.find(&encoded))
                    .for_each(|(id, number)| *id = number.map_or(NO_ID, |number| number as u32));
            }
        }
        drop_nulls(key, columns, ids);
    }

    /// Gives one column of the values with these ids to a sink, as its column `target`.
    pub fn write(&self, column: usize, ids: &[u32], sink: &mut dyn ColumnSink, target: usize) -> Result<()> {
        let room = sink.room(target, ids.len())?;
        let validity = match self {
            Self::Offsets { least, kind, .. } => {
                write_values(*kind, &[ids.iter().map(|&id| (*least as u64).wrapping_add(id.into())).collect()], room);
                None
            }
            Self::Numbered { keys, .. } => {
                let (format, keys) = (keys.format(), keys.values(&ids.iter().map(|&id| id.into()).collect::<Vec<_>>()));
                let (KeyColumn { kind, nullable }, words) =
                    (format.columns()[column], &keys[format.words_of(column..column + 1)]);
                write_values(kind, words, room);
                let pack = |present: &[u64]| present.iter().rev().fold(0, |bits, present| bits << 1 | present);
                nullable.then(|| words[kind.words()].chunks(64).map(pack).collect::<Vec<u64>>())
            }
        };
        sink.finish(target, ids.len(), validity.as_deref())
    }
}

/// For each key of one column, how many are less.
fn ranks(pool: &SharedPool, keys: &Numbering, kind: Kind) -> Result<Buffer<u32>> {
    // The words of each key, and its id.
    let mut sorted = Buffer::<[u64; 3]>::unset(pool, keys.count())?;
    for (entries, first) in sorted.chunks_mut(BATCH_ROWS).zip((0..).step_by(BATCH_ROWS)) {
        pool.poll()?;
        let ids: Vec<u64> = (first..).take(entries.len()).collect();
        let words = keys.values(&ids);
        for (row, entry) in entries.iter_mut().enumerate() {
            *entry = [words[0][row], words[kind.words() - 1][row], ids[row]];
        }
    }
    if kind == Kind::Text {
        // SAFETY: these are the words of texts that `keys` holds.
        let text = |entry: &[u64; 3]| unsafe { Text::from_words([entry[0], entry[1]]) };
        sort(pool, &mut sorted, &|a, b| text(a).bytes().cmp(text(b).bytes()))?;
    } else {
        let sign = u64::from(kind.is_signed()) << 63;
        sort(pool, &mut sorted, &|a, b| (a[1] ^ sign, a[0]).cmp(&(b[1] ^ sign, b[0])))?;
    }
    let mut ranks = Buffer::unset(pool, sorted.len())?;
    sorted.iter().zip(0..).for_each(|(entry, rank)| ranks[entry[2] as usize] = rank);
    Ok(ranks)
}

/// Sorts in pieces, so that an interrupt need not wait for the whole.
fn sort<T>(pool: &SharedPool, entries: &mut [T], compare: &impl Fn(&T, &T) -> std::cmp::Ordering) -> Result<()> {
    const AT_ONCE: usize = if cfg!(test) { 8 } else { 1 << 17 };
    pool.poll()?;
    if entries.len() <= AT_ONCE {
        entries.sort_unstable_by(compare);
        return Ok(());
    }
    let (lower, _, upper) = entries.select_nth_unstable_by(entries.len() / 2, compare);
    sort(pool, lower, compare).and_then(|()| sort(pool, upper, compare))
}
