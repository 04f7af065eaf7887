//! One term's states by place, in a form that gives the state of any stretch of places in a few merges.

use std::borrow::Cow;

use crate::aggjoin::aggregates::{StateKind, Stretches, Target, wide};
use crate::cache::gather_strided;
use crate::column::BATCH_ROWS;
use crate::error::Result;
use crate::host::{Buffer, SharedPool};
use crate::words::WordColumns;

/// Each level of a tree has one state for so many of the level below.
const FAN_OUT: u32 = 16;

type Columns = Vec<Buffer<u64>>;

pub enum Totals {
    /// Every place counts one.
    Ones,
    /// For each place, the sum of the integers before it, which wraps at one word or at two.
    Running(Columns),
    /// The states themselves, and ever coarser levels above them. Nothing is subtracted, so a float keeps its digits.
    Tree(StateKind, Vec<Columns>),
}

impl Totals {
    /// `columns` have each word of the state for every place, and then a zero.
    ///
    /// # Safety
    /// Wherever the state has a text, the columns hold texts that outlive the result.
    pub unsafe fn new(pool: &SharedPool, kind: StateKind, mut columns: Columns) -> Result<Self> {
        // A count saturates, and cannot be taken back then.
        let saturates = || columns[0].iter().try_fold(0u64, |sum, &count| sum.checked_add(count)).is_none();
        if kind.state().is_integer_total() && !(kind == StateKind::Count && saturates()) {
            accumulate(&mut columns);
            return Ok(Self::Running(columns));
        }
        let mut levels = vec![columns];
        while let Some(below) = levels.last().filter(|below| below[0].len() > 2 * FAN_OUT as usize) {
            // SAFETY: the caller's promise, and a level has only texts of the one below.
            levels.push(level_above(pool, kind, &unsafe { view(kind, below) })?);
        }
        Ok(Self::Tree(kind, levels))
    }

    /// Whether a stretch whose end lies before its start can be given, to take those places away again.
    pub fn subtracts(&self) -> bool {
        !matches!(self, Self::Tree(..))
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Ones => 0,
            Self::Running(columns) => columns.iter().map(Buffer::bytes).sum(),
            Self::Tree(_, levels) => levels.iter().flatten().map(Buffer::bytes).sum(),
        }
    }

    /// Merges the states of each stretch into its row.
    pub fn add<'a>(&'a self, stretches: &Stretches, rows: &mut WordColumns<'a>) -> Result<()> {
        match self {
            Self::Ones => {
                let counts = rows.numbers_mut(0);
                for (row, places) in stretches.iter() {
                    let count = &mut counts[row as usize];
                    *count = count.wrapping_add(places.end.into()).wrapping_sub(places.start.into());
                }
            }
            Self::Running(columns) => add_differences(columns, stretches, rows),
            Self::Tree(kind, levels) => {
                let mut coarser: Option<Stretches> = None;
                for level in levels {
                    let (own, above) = split(coarser.as_ref().unwrap_or(stretches));
                    // SAFETY: the promise made to `new`.
                    let states = unsafe { view(*kind, level) };
                    kind.state().merge(Target::of_stretches(&states, &own, rows), &states)?;
                    if above.rows.is_empty() {
                        break;
                    }
                    coarser = Some(above);
                }
            }
        }
        Ok(())
    }
}

/// # Safety
/// As for [`WordColumns::from_raw`].
unsafe fn view(kind: StateKind, columns: &Columns) -> WordColumns<'_> {
    let words = columns.iter().map(|column| Cow::Borrowed(&**column)).collect();
    // SAFETY: the caller's promise.
    unsafe { WordColumns::from_raw(columns[0].len(), kind.state().layout(), words) }
}

/// Replaces each integer with the sum of those before it.
fn accumulate(columns: &mut Columns) {
    let mut sum = 0u128;
    match &mut columns[..] {
        [words] => {
            for word in words.iter_mut() {
                (*word, sum) = (sum as u64, sum.wrapping_add((*word).into()));
            }
        }
        [low, high] => {
            for (low, high) in low.iter_mut().zip(high.iter_mut()) {
                (*low, *high, sum) = (sum as u64, (sum >> 64) as u64, sum.wrapping_add(wide(*low, *high)));
            }
        }
        _ => panic!("an integer total has one word or two"),
    }
}

fn add_differences(columns: &Columns, stretches: &Stretches, rows: &mut WordColumns) {
    let at = |word: usize| [&stretches.starts, &stretches.ends].map(|places| gather_strided(&columns[word], 1, places));
    let ([starts, ends], targets) = (at(0), stretches.rows.iter().map(|&row| row as usize).enumerate());
    if columns.len() == 1 {
        let sums = rows.numbers_mut(0);
        return targets.for_each(|(at, row)| sums[row] = sums[row].wrapping_add(ends[at]).wrapping_sub(starts[at]));
    }
    let [high_starts, high_ends] = at(1);
    let mut sums: Vec<u128> = rows[0].iter().zip(&*rows[1]).map(|(&low, &high)| wide(low, high)).collect();
    for (at, row) in targets {
        sums[row] =
            sums[row].wrapping_add(wide(ends[at], high_ends[at])).wrapping_sub(wide(starts[at], high_starts[at]));
    }
    for word in 0..2 {
        rows.numbers_mut(word).iter_mut().zip(&sums).for_each(|(into, sum)| *into = (sum >> (64 * word)) as u64);
    }
}

/// What is to be merged at one level of a tree, and what at the level above.
fn split(stretches: &Stretches) -> (Stretches, Stretches) {
    let (mut own, mut coarser) = (Stretches::default(), Stretches::default());
    for (row, places) in stretches.iter() {
        if places.len() <= 2 * FAN_OUT as usize {
            own.push(row, places);
            continue;
        }
        let whole = places.start.div_ceil(FAN_OUT)..places.end / FAN_OUT;
        own.push(row, places.start..whole.start * FAN_OUT);
        own.push(row, whole.end * FAN_OUT..places.end);
        coarser.push(row, whole);
    }
    (own, coarser)
}

fn level_above(pool: &SharedPool, kind: StateKind, below: &WordColumns) -> Result<Columns> {
    let count = below.rows / FAN_OUT as usize;
    let mut level = below.iter().map(|_| Buffer::with_capacity(pool, count)).collect::<Result<Columns>>()?;
    for first in (0..count).step_by(BATCH_ROWS) {
        pool.poll()?;
        let mut stretches = Stretches::default();
        for (above, row) in (first as u32..count.min(first + BATCH_ROWS) as u32).zip(0..) {
            stretches.push(row, above * FAN_OUT..(above + 1) * FAN_OUT);
        }
        let mut states = WordColumns::zeroed(stretches.rows.len(), below.layout().clone());
        kind.state().merge(Target::of_stretches(below, &stretches, &mut states), below)?;
        level.iter_mut().zip(states.iter()).try_for_each(|(column, words)| column.extend_from_slice(words))?;
    }
    Ok(level)
}
