//! One probe of an ordered summary: from a batch's bands to stretches of places, and from those to states.

use std::sync::Arc;

use super::{Ordered, SLOT_WORD, Sorted};
use crate::aggjoin::aggregates::Stretches;
use crate::aggjoin::edges::keyed::attach_states;
use crate::aggjoin::edges::listed::{LIST_LENGTH, LIST_START};
use crate::aggjoin::edges::{Batch, Entries, Formats, Shard};
use crate::aggjoin::plan::Node;
use crate::aggjoin::query::JoinKind;
use crate::column::{BATCH_ROWS, gather, select};
use crate::error::Result;
use crate::host::SharedPool;
use crate::ordered::{BandCursors, Bands, Cursors, Points, Ties, Zones};
use crate::words::WordColumns;

/// The stretches that the zones give are merged whenever there are so many, so that they stay in cache.
const STRETCHES_AT_ONCE: usize = 4 * BATCH_ROWS;
/// How many rows ahead to prefetch the zones. A search of them takes some tens of nanoseconds.
const ROWS_AHEAD: usize = 16;
const ROWS_PER_POLL: u32 = 64;

/// One thread's search of one summary.
pub struct OrderedSearch {
    summary: Arc<Ordered>,
    pool: SharedPool,
    first: BandCursors,
    second: Option<Cursors>,
}

/// For a child that is searched one block of its rows at a time: what the earlier blocks found.
pub struct Block<'a> {
    /// For each row of the batch, one if it has had a partner.
    pub matched: &'a mut [u8],
    pub is_last: bool,
}

/// Takes the rows that have crossed the edge.
type Next<'n> = &'n mut dyn FnMut(Batch) -> Result<()>;

impl OrderedSearch {
    pub fn new(pool: &SharedPool, summary: Arc<Ordered>) -> Result<Self> {
        let first = BandCursors::new(pool, &summary.first.index)?;
        let second = summary.second.as_ref().map(|second| Cursors::new(pool, &second.index)).transpose()?;
        Ok(Self { summary, pool: pool.clone(), first, second })
    }

    /// Takes the batch through its node's probe number `stage`, which is that of `child`.
    pub fn probe(
        &mut self,
        batch: Batch,
        stage: usize,
        (child, formats): (&Node, &Formats),
        null_entry: Option<&Entries>,
        block: Option<Block>,
        next: Next,
    ) -> Result<()> {
        let (summary, probe) = (self.summary.clone(), &batch.node().probes[stage]);
        let (keys, allowed) = (batch.keys(&probe.keys, &formats.edge), batch.product(&probe.required));
        let is_allowed = |row: usize| allowed.as_ref().is_none_or(|allowed| allowed[row] != 0);
        let Some(lists @ Shard { index, .. }) = &summary.lists else {
            let mut slots = summary.first.index.slots(&Points::of(keys, &vec![0; batch.rows]));
            if allowed.is_some() {
                slots.iter_mut().enumerate().for_each(|(row, slot)| *slot *= u32::from(is_allowed(row)));
            }
            let states = self.states(&summary, child, probe.kind, &batch, &slots)?;
            return cross(batch, stage, states, null_entry, block, next);
        };
        assert_eq!(probe.kind, JoinKind::Inner, "the plan has ordered lists only on inner edges");
        let (found, entries) = (index.find(&keys), lists.entries());
        let (lengths, starts) = (index.words_at(&found, LIST_LENGTH), index.words_at(&found, LIST_START));
        let list = |row: usize| (starts[row]..starts[row] + lengths[row]).map(move |entry| (row as u32, entry as u32));
        let mut pairs = (0..batch.rows).filter(|&row| is_allowed(row)).flat_map(list).peekable();
        while pairs.peek().is_some() {
            self.pool.poll()?;
            let (rows, chosen): (Vec<u32>, Vec<u32>) = pairs.by_ref().take(BATCH_ROWS).unzip();
            let slots: Vec<u32> =
                chosen.iter().map(|&entry| entries.column(SLOT_WORD)[entry as usize] as u32).collect();
            let mut paired = batch.select(&rows);
            paired.fill(probe.carried.start, entries.view(0..entries.count(), entries.group_words()).select(&chosen));
            let states = self.states(&summary, child, probe.kind, &paired, &slots)?;
            cross(paired, stage, states, None, None, next)?;
        }
        Ok(())
    }

    /// The merged states of each row's partners in the run of its slot. A join that only filters may get just one partner's.
    fn states<'a>(
        &mut self,
        summary: &'a Ordered,
        child: &Node,
        kind: JoinKind,
        batch: &Batch,
        slots: &[u32],
    ) -> Result<WordColumns<'a>> {
        let bands = |axis: usize| {
            let limits: Vec<_> = child.axes[axis].limits.iter().map(|limit| batch.times(limit.input)).collect();
            child.axes[axis].axis.bands(batch.rows, &limits)
        };
        let (axis, first, runs) = (&child.axes[0].axis, bands(0), summary.first.index.starts());
        let [starts, ends] = match kind.passes_columns() || summary.zones.is_some() || axis.excludes() {
            true => self.first.places(&summary.first.index, axis, slots, &first),
            false => self.first.some_places(&summary.first.index, axis, slots, &first),
        };
        let zeroed =
            |words: &std::ops::Range<usize>| WordColumns::zeroed(batch.rows, child.states.slice(words.clone()));
        let terms = child.accumulations.iter().map(|accumulation| zeroed(&accumulation.words)).collect();
        let mut sums = Sums { pool: &self.pool, terms };
        let mut within = Stretches { rows: (0..batch.rows as u32).collect(), starts, ends };
        match (&summary.zones, summary.second.as_ref().zip(self.second.as_mut())) {
            (None, _) if axis.excludes() => {
                let mut outside = Stretches::default();
                for (row, equal) in
                    within.iter().filter(|&(row, _)| first.low[row as usize] <= first.high[row as usize])
                {
                    let slot = slots[row as usize] as usize;
                    outside.push(row, runs[slot]..equal.start);
                    outside.push(row, equal.end..runs[slot + 1]);
                }
                sums.add(&summary.first, &outside)?;
            }
            (None, _) => sums.add(&summary.first, &within)?,
            (Some(zones), None) => sums.add_zones(&summary.first, zones, &within, &bands(1))?,
            (Some(zones), Some((second, cursors))) => {
                // The partners are those that have begun, less those that have ended. That takes away too many if some
                // have ended and not begun, so these are added again.
                let Bands { mut low, high } = bands(1);
                for row in select(0..batch.rows, |row| first.low[row] > first.high[row] || low[row] > high[row]) {
                    (within.ends[row as usize], low[row as usize]) = (within.starts[row as usize], 0);
                }
                sums.add(&summary.first, &within)?;
                let ended = cursors.boundaries(&second.index, slots, &low, Ties::AfterBoundary);
                sums.add(second, &Stretches { rows: within.rows.clone(), starts: ended, ends: within.starts })?;
                let later = Stretches { rows: within.rows, starts: within.ends, ends: gather(&runs[1..], slots) };
                let before = Bands {
                    low: low.iter().map(|&low| u64::from(low == 0)).collect(),
                    high: low.iter().map(|low| low.saturating_sub(1)).collect(),
                };
                sums.add_zones(&summary.first, zones, &later, &before)?;
            }
        }
        let mut states = WordColumns::new(batch.rows);
        sums.terms.into_iter().for_each(|term| states.append(term));
        Ok(states)
    }
}

/// The states that the rows of a batch have found so far.
struct Sums<'p, 'a> {
    pool: &'p SharedPool,
    terms: Vec<WordColumns<'a>>,
}

impl<'a> Sums<'_, 'a> {
    fn add(&mut self, sorted: &'a Sorted, stretches: &Stretches) -> Result<()> {
        self.pool.poll()?;
        sorted.totals.iter().zip(&mut self.terms).try_for_each(|(totals, rows)| totals.add(stretches, rows))
    }

    /// Adds those places of each stretch that lie within its row's band on the second axis.
    fn add_zones(
        &mut self,
        sorted: &'a Sorted,
        zones: &Zones<u64>,
        within: &Stretches,
        bands: &Bands<u64>,
    ) -> Result<()> {
        let mut found = Stretches::default();
        for (row, places) in within.iter() {
            within.ends.get(row as usize + ROWS_AHEAD).inspect(|&&end| zones.prefetch(end));
            // A row that finds nothing may still walk over a whole run.
            if row.is_multiple_of(ROWS_PER_POLL) {
                self.pool.poll()?;
            }
            let (low, high) = (bands.low[row as usize], bands.high[row as usize]);
            for stretch in zones.stretches(if low <= high { places } else { 0..0 }, low, high) {
                match found.starts.last_mut() {
                    Some(start) if *start == stretch.end && found.rows.last() == Some(&row) => *start = stretch.start,
                    _ => found.push(row, stretch),
                }
                if found.rows.len() == STRETCHES_AT_ONCE {
                    self.add(sorted, &std::mem::take(&mut found))?;
                }
            }
        }
        self.add(sorted, &found)
    }
}

/// Applies the kind of join to rows that have found these `states`, of which the first word is the weight.
fn cross<'a>(
    mut batch: Batch<'a>,
    stage: usize,
    mut states: WordColumns<'a>,
    null_entry: Option<&'a Entries>,
    block: Option<Block>,
    next: Next,
) -> Result<()> {
    let (probe, weights) = (&batch.node().probes[stage], &*states[0]);
    let is_new = |row: usize| block.as_ref().is_none_or(|block| block.matched[row] == 0);
    let is_last = block.as_ref().is_none_or(|block| block.is_last);
    let kept = match probe.kind {
        JoinKind::Inner => select(0..batch.rows, |row| weights[row] != 0),
        JoinKind::Semi => select(0..batch.rows, |row| weights[row] != 0 && is_new(row)),
        JoinKind::Anti => select(0..batch.rows, |row| weights[row] == 0 && is_last && is_new(row)),
        JoinKind::Left => select(0..batch.rows, |row| weights[row] != 0 || is_last && is_new(row)),
    };
    if let Some(block) = block {
        block.matched.iter_mut().zip(weights).for_each(|(matched, &weight)| *matched |= u8::from(weight != 0));
    }
    if kept.is_empty() {
        return Ok(());
    }
    batch.forget_before(stage + 1);
    if kept.len() < batch.rows {
        (batch, states) = (batch.select(&kept), states.select(&kept));
    }
    if probe.kind.passes_columns() {
        let others = states.split_off(1);
        attach_states(probe, null_entry, &mut batch, states.into_words().remove(0).into_owned(), others);
    }
    next(batch)
}
