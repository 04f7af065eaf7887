//! One thread's search of one index: from a batch of left rows to its result, a batch at a time.

use std::ops::Range;
use std::sync::Arc;

use super::cut::Window;
use super::exact::{Ranks, are_too_many};
use super::shape::LeftBands;
use super::{Best, Shape, Yield};
use crate::asof::{Context, IndexedRows, PairTest, Verdict, stored_tested};
use crate::cache::{LOOKAHEAD, gather_strided, prefetch};
use crate::column::{BATCH_ROWS, Column, SIGN_BIT, gather, select};
use crate::error::Result;
use crate::host::Buffer;
use crate::host::scheduler::Workers;
use crate::ordered::{BandCursors, Bands, Cursors, Points, Ties, Time, Zones};
use crate::rows::{MatchedFlags, NO_ROW, Values, columns_of};

/// How many rows ahead to prefetch the zones. A search of them takes some tens of nanoseconds.
const ROWS_AHEAD: usize = 16;
const ROWS_PER_POLL: usize = 64;

/// What every part of one range join needs.
pub(super) struct Plan {
    /// Its spec is that of the kept form.
    pub context: Arc<Context>,
    pub shape: Shape,
    /// How many columns of the left and of the right side the extra predicate reads.
    pub tested: [usize; 2],
}

/// Right rows that can be searched.
pub(super) struct Searchable<T> {
    pub rows: Arc<IndexedRows<T>>,
    zones: Option<Zones<T>>,
    matched: Option<Arc<MatchedFlags>>,
}

impl<T: Time> Searchable<T> {
    pub async fn new(
        plan: &Plan,
        rows: Arc<IndexedRows<T>>,
        matched: Option<Arc<MatchedFlags>>,
        workers: &Workers,
    ) -> Result<Self> {
        let (Context { pool, spec }, mut zones) = (&*plan.context, None);
        if plan.shape.axes.len() > 1 {
            let column = stored_tested(spec)[plan.tested[1]];
            let times: Buffer<T> = rows.store.numbers(pool, column, rows.index.rows(), workers).await?;
            zones = Some(Zones::new(pool, &plan.shape.axes[1], &times, rows.index.starts(), workers).await?);
        }
        Ok(Self { rows, zones, matched })
    }
}

/// Rows of the result: a left row of the batch, with a right row or [`NO_ROW`].
#[derive(Default)]
pub(super) struct Pairs {
    pub left: Vec<u32>,
    pub right: Vec<u32>,
    /// The places of the right rows. Empty for [`NO_ROW`]s.
    pub places: Vec<u32>,
}

/// The pairs that an exact cut has still to choose among, or to give.
#[derive(Default)]
struct Held {
    left: Vec<u32>,
    places: Vec<u32>,
    /// They are the best, and no more will come.
    are_chosen: bool,
}

pub(super) struct Matcher<T> {
    plan: Arc<Plan>,
    pub right: Arc<Searchable<T>>,
    cursors: BandCursors,
    origin_cursors: Cursors,
    test: Option<Box<dyn PairTest>>,
    /// Of the batch. Its `found` counts the partners of each row.
    pub left: LeftBands<T>,
    /// The places that are still to be proposed, each with its left row, the last first.
    pending: Vec<(u32, Range<u32>)>,
    /// Left rows that have one place to be proposed, and those places.
    singles: (Vec<u32>, Vec<u32>),
    /// The rows that may need more places than they have been given, and how many each gets next.
    windows: Vec<Window<T>>,
    growth: u32,
    /// Each row's partners in earlier indexes.
    earlier: Vec<u32>,
    /// `None` if each pair of this batch that passes is in the result.
    held: Option<Held>,
}

impl<T: Time> Matcher<T> {
    pub fn new(plan: &Arc<Plan>, right: Arc<Searchable<T>>) -> Result<Self> {
        let (Context { pool, spec }, index) = (&*plan.context, &right.rows.index);
        Ok(Self {
            cursors: BandCursors::new(pool, index)?,
            origin_cursors: Cursors::new(pool, index)?,
            test: spec.predicate.as_ref().map(|predicate| predicate.new_test()).transpose()?,
            left: LeftBands { bands: Vec::new(), origin: None, numbers: None, found: Vec::new() },
            pending: Vec::new(),
            singles: Default::default(),
            windows: Vec::new(),
            growth: 0,
            earlier: Vec::new(),
            held: None,
            plan: plan.clone(),
            right,
        })
    }

    /// Begins a batch, given its [`slots`](Self::slots).
    pub fn start(&mut self, slots: &[u32], mut left: LeftBands<T>) {
        let (shape, index) = (&self.plan.shape, &self.right.rows.index);
        let asks_only_whether = shape.yields != Yield::Pairs && self.test.is_none() && shape.axes.len() == 1;
        let search = if asks_only_whether { BandCursors::some_places } else { BandCursors::places };
        let [starts, ends] = search(&mut self.cursors, index, &shape.axes[0], slots, &left.bands[0]);
        self.earlier = std::mem::replace(&mut left.found, vec![0; slots.len()]);
        let is_open = |row: usize| left.bands[1..].iter().all(|second| second.low[row] <= second.high[row]);
        let rows = (0..slots.len()).filter(|&row| starts[row] < ends[row] && is_open(row));
        let bands = rows.map(|row| (row as u32, starts[row]..ends[row]));
        let window = |row, band, at: u32, origin| Window { row, band, taken: at..at, origin };
        self.growth = shape.cut.map_or(1, |cut| cut.rows);
        match (shape.yields, shape.cut.map(|cut| cut.best), &left.origin) {
            (Yield::Pairs, None, _) => match self.right.zones.as_ref().zip(left.bands.get(1)) {
                Some((zones, second)) => {
                    self.singles = find_singles(zones, [&starts, &ends], second, &mut self.pending)
                }
                None => self.pending.extend(bands.rev()),
            },
            (Yield::Matched | Yield::Unmatched, ..) if self.test.is_none() => {
                let second = self.right.zones.as_ref().zip(left.bands.get(1));
                for (row, band) in bands.map(|(row, band)| (row as usize, band)) {
                    second.iter().zip(ends.get(row + ROWS_AHEAD)).for_each(|((zones, _), &end)| zones.prefetch(end));
                    let has_any = |(zones, bands): (&Zones<T>, &Bands<T>)| {
                        zones.last_stretch(band, bands.low[row], bands.high[row]).is_some()
                    };
                    left.found[row] = second.is_none_or(has_any).into();
                }
            }
            (_, Some(Best::Nearest), Some(origins)) => {
                let boundaries = self.origin_cursors.boundaries(index, slots, origins.values(), Ties::AfterBoundary);
                for (row, band) in bands {
                    let at = boundaries[row as usize].clamp(band.start, band.end);
                    match origins.get(row as usize) {
                        Some(origin) if shape.axes[0].is_finite(origin) => {
                            self.windows.push(window(row, band, at, origin));
                        }
                        None if shape.exact.as_ref().is_some_and(|exact| exact.needs_origin) => {}
                        // No partner is nearer than another, so any origin will do.
                        None if !shape.minds_ties() => self.windows.push(window(row, band, at, SIGN_BIT.into())),
                        _ => self.pending.push((row, band)),
                    }
                }
            }
            (_, best, _) => self.windows.extend(bands.map(|(row, band)| {
                let at = if best == Some(Best::Earliest) { band.start } else { band.end };
                window(row, band, at, T::default())
            })),
        }
        self.windows
            .iter()
            .for_each(|window| prefetch(index.times().as_ptr().wrapping_add(window.taken.start as usize)));
        let may_find_more =
            shape.minds_ties() || self.test.is_some() || self.right.zones.is_some() || !self.pending.is_empty();
        self.held = (shape.exact.is_some() && may_find_more).then(Held::default);
        self.left = left;
    }

    /// The slot of each left row, given the `keys`.
    pub fn slots(&self, keys: &[Column], left: &LeftBands<T>) -> Vec<u32> {
        let columns = [keys, &[Column::of_numbers(T::KIND, &left.bands[0].high, None)]].concat();
        self.right.rows.index.slots(&Points::new(&self.plan.context.spec.keys, &columns))
    }

    /// Whether the batch has had all its pairs.
    pub fn is_done(&mut self) -> bool {
        let (shape, times) = (&self.plan.shape, self.right.rows.index.times());
        while self.pending.is_empty() && !self.windows.is_empty() {
            let (wanted, best) = shape.cut.map_or((1, None), |cut| (cut.rows, Some(cut.best)));
            self.windows.retain(|window| self.left.found[window.row as usize] < wanted && !window.is_whole());
            for window in self.windows.iter_mut().rev() {
                let added = window.grow(best, self.growth, shape.minds_ties(), &shape.axes[0], times);
                self.pending
                    .extend(added.into_iter().filter(|places| !places.is_empty()).map(|places| (window.row, places)));
            }
            self.growth = self.growth.saturating_mul(2);
        }
        self.pending.is_empty()
            && self.singles.0.is_empty()
            && self.held.as_ref().is_none_or(|held| held.left.is_empty())
    }

    /// The next pairs of the result, which may be none, unless the batch [is done](Self::is_done). `tested` are the left's
    /// columns.
    pub fn next(&mut self, tested: &[Column]) -> Result<Pairs> {
        let Some(mut held) = self.held.take() else { return self.test_next(tested) };
        let mut pairs = Pairs::default();
        if self.pending.is_empty() {
            if !std::mem::replace(&mut held.are_chosen, true) {
                self.keep_best(&mut held);
            }
            let first = held.left.len().saturating_sub(BATCH_ROWS);
            pairs = self.pairs(held.left.split_off(first), held.places.split_off(first));
        } else {
            let Pairs { left, places, .. } = self.test_next(tested)?;
            held.left.extend(left);
            held.places.extend(places);
            if self.plan.shape.cut.is_some_and(|cut| are_too_many(held.left.len(), cut.rows)) {
                self.keep_best(&mut held);
            }
        }
        self.held = Some(held);
        Ok(pairs)
    }

    fn pairs(&self, left: Vec<u32>, places: Vec<u32>) -> Pairs {
        Pairs { left, right: gather_strided(self.right.rows.index.rows(), 1, &places), places }
    }

    fn keep_best(&self, held: &mut Held) {
        let rows = self.plan.shape.cut.expect("an exact join has a cut").rows;
        let (contested, mut kept): (Vec<u32>, Vec<u32>) =
            (0..held.left.len() as u32).partition(|&pair| self.left.found[held.left[pair as usize] as usize] > rows);
        let left = gather(&held.left, &contested);
        let best = self.ranks(&left, &gather(&held.places, &contested)).best(&left, rows);
        kept.extend(gather(&contested, &best));
        (held.left, held.places) = (gather(&held.left, &kept), gather(&held.places, &kept));
    }

    /// The ranks of some pairs of an exact cut.
    pub fn ranks(&self, left: &[u32], places: &[u32]) -> Ranks {
        let (Plan { context, shape, .. }, IndexedRows { index, store }) = (&*self.plan, &*self.right.rows);
        let badness = |(&row, &place): (&u32, &u32)| {
            let time = index.times()[place as usize];
            match (&self.left.origin, shape.cut.map(|cut| cut.best)) {
                (Some(origins), _) => {
                    origins.get(row as usize).map_or(0, |origin| shape.axes[0].distance(time, origin))
                }
                (None, Some(Best::Latest)) => !time.into(),
                (None, _) => time.into(),
            }
        };
        let (mut ranks, stored) = (Ranks::default(), stored_tested(&context.spec));
        let columns = &stored[stored.len() - shape.tie_breaks().len()..];
        for (left, places) in left.chunks(BATCH_ROWS).zip(places.chunks(BATCH_ROWS)) {
            let values = store.values_of(columns.iter().copied(), &gather_strided(index.rows(), 1, places));
            ranks.extend(left.iter().zip(places).map(badness), shape.tie_breaks(), &columns_of(&values));
        }
        ranks
    }

    /// Tests the next candidates, and returns those that pass, if the join gives pairs.
    fn test_next(&mut self, tested: &[Column]) -> Result<Pairs> {
        let (left, places) = self.propose()?;
        let mut pairs = self.pairs(left, places);
        let (Plan { context, shape, tested: [_, right_tested] }, rows) = (&*self.plan, &self.right.rows);
        context.pool.poll()?;
        if let Some(test) = self.test.as_mut().filter(|_| !pairs.left.is_empty()) {
            let verdicts = test.judge(pairs.left.len(), &|sink| {
                for (column, values) in Values::pick(tested, &pairs.left).iter().enumerate() {
                    sink.copy(column, &values.column())?;
                }
                rows.store.write(
                    stored_tested(&context.spec).into_iter().take(*right_tested),
                    &pairs.right,
                    sink,
                    tested.len(),
                )
            })?;
            let passed = select(0..pairs.left.len(), |pair| verdicts[pair] == Verdict::Passes);
            let [left, right, places] = [pairs.left, pairs.right, pairs.places].map(|all| gather(&all, &passed));
            pairs = Pairs { left, right, places };
        }
        pairs.left.iter().for_each(|&row| self.left.found[row as usize] += 1);
        self.right.matched.iter().for_each(|matched| matched.mark(&pairs.right));
        Ok(if shape.yields == Yield::Pairs { pairs } else { Pairs::default() })
    }

    /// At most a batch of left rows, each with a place that lies within its bands.
    fn propose(&mut self) -> Result<(Vec<u32>, Vec<u32>)> {
        if !self.singles.0.is_empty() {
            return Ok(std::mem::take(&mut self.singles));
        }
        let (mut left, mut places) = (Vec::with_capacity(BATCH_ROWS), Vec::with_capacity(BATCH_ROWS));
        let second = self.right.zones.as_ref().zip(self.left.bands.get(1));
        while let Some((row, rest)) = self.pending.last_mut().filter(|_| left.len() < BATCH_ROWS) {
            let stretch = match second {
                Some((zones, bands)) => {
                    zones.last_stretch(rest.clone(), bands.low[*row as usize], bands.high[*row as usize])
                }
                None => Some(rest.clone()),
            };
            let Range { start, end } = stretch.unwrap_or(rest.start..rest.start);
            rest.end = start.max(end.saturating_sub((BATCH_ROWS - left.len()) as u32));
            for place in rest.end..end {
                left.push(*row);
                places.push(place);
            }
            if rest.start == rest.end {
                self.pending.pop();
                if let Some((zones, _)) = second {
                    let ahead = self.pending.get(self.pending.len().wrapping_sub(ROWS_AHEAD));
                    ahead.inspect(|(_, places)| zones.prefetch(places.end));
                    // A row that finds nothing may still have walked over a whole run.
                    if self.pending.len().is_multiple_of(ROWS_PER_POLL) {
                        self.plan.context.pool.poll()?;
                    }
                }
            }
        }
        Ok((left, places))
    }

    /// Once the batch [is done](Self::is_done): makes `found` tell of the earlier indexes too.
    pub fn settle(&mut self) {
        self.left.found.iter_mut().zip(&self.earlier).for_each(|(found, &earlier)| *found = earlier.max(*found));
    }

    /// The left rows that are in the result without a right row, of those that `is_final` says meet no further index.
    pub fn lone_rows(&self, is_final: impl Fn(usize) -> bool) -> Pairs {
        let found = &self.left.found;
        let left = match self.plan.shape.yields {
            Yield::Matched => select(0..found.len(), |row| found[row] > 0 && is_final(row)),
            Yield::Pairs if !self.plan.context.spec.left.is_outer => Vec::new(),
            Yield::Pairs | Yield::Unmatched => select(0..found.len(), |row| found[row] == 0 && is_final(row)),
        };
        Pairs { right: vec![NO_ROW; left.len()], left, places: Vec::new() }
    }
}

/// Where intervals are disjoint, only the last place of a row's band can be within its `second` band. Returns the rows for
/// which just that one is, with their places, and adds those that may have others to `pending`. Whether a row has a partner
/// is often a coin toss, so no branch depends on it.
fn find_singles<T: Time>(
    zones: &Zones<T>,
    [starts, ends]: [&[u32]; 2],
    second: &Bands<T>,
    pending: &mut Vec<(u32, Range<u32>)>,
) -> (Vec<u32>, Vec<u32>) {
    let prefetch = |&end: &u32| [end, end.wrapping_sub(1)].into_iter().for_each(|end| zones.prefetch(end));
    ends.iter().take(LOOKAHEAD).for_each(prefetch);
    let (mut rows, mut places, mut count) = (vec![0; ends.len()], vec![0; ends.len()], 0);
    for (row, ((&start, &end), (&low, &high))) in
        starts.iter().zip(ends).zip(second.low.iter().zip(&second.high)).enumerate()
    {
        ends.get(row + LOOKAHEAD).into_iter().for_each(prefetch);
        let (last, before) = (end.saturating_sub(1), end.saturating_sub(2));
        if (start < last) & (zones.reach(before) >= low) & (low <= high) {
            pending.push((row as u32, start..end));
            continue;
        }
        (rows[count], places[count]) = (row as u32, last);
        count += usize::from((start < end) & (low <= zones.time(last)) & (zones.time(last) <= high));
    }
    pending.reverse();
    rows.truncate(count);
    places.truncate(count);
    (rows, places)
}
