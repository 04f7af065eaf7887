//! What a range join asks for beyond its keys and columns, and the form in which it keeps its rows.
//!
//! ```text
//!        as the host gives them               as they are kept, and spilled
//! right  tested | keys | times | tie-breaks   tested | second time | tie-breaks                         | keys | first time
//! left   tested | keys | limits | origin      tested | low | second low, high | origin | number | found | keys | high
//! ```
//!
//! The kept form is that of an ASOF join which looks backwards from `high`, so the two share a right side.

use super::{Best, Cut, Exact, TieBreak};
use crate::asof::{Comparison, Spec};
use crate::column::{Column, Kind, pack_bits};
use crate::ordered::{Axis, Bands, Time, Times};

/// Which rows the join gives, beside those of an outer side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Yield {
    Pairs,
    /// Each left row that has a partner, once.
    Matched,
    Unmatched,
}

#[derive(Clone, Debug)]
pub struct Shape {
    /// One or two. The index is in the order of the first.
    pub axes: Vec<Axis>,
    pub yields: Yield,
    pub cut: Option<Cut>,
    /// Only with a cut.
    pub exact: Option<Exact>,
    /// Its times need 128 bits.
    pub is_wide: bool,
}

/// A column of times that owns its values.
pub(super) struct TimeColumn<T> {
    values: Vec<T>,
    validity: Option<Vec<u64>>,
}

/// The part of a left batch's kept form that is computed.
pub(super) struct LeftBands<T> {
    /// Those of each axis.
    pub bands: Vec<Bands<T>>,
    /// The time from which a cut measures distances.
    pub origin: Option<TimeColumn<T>>,
    /// For an exact cut, each row's number in its batch.
    pub numbers: Option<Vec<u32>>,
    /// Zero for a row that has had no partner yet.
    pub found: Vec<u32>,
}

impl<T: Time> TimeColumn<T> {
    fn new(Times { values, presence }: Times<T>) -> Self {
        let bits = |flags: &[u64]| pack_bits(&std::array::from_fn(|bit| flags.get(bit).map_or(0, |&flag| flag as u8)));
        Self { values: values.into_owned(), validity: presence.map(|flags| flags.chunks(64).map(bits).collect()) }
    }

    pub fn column(&self) -> Column<'_> {
        Column::of_numbers(T::KIND, &self.values, self.validity.as_deref())
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }

    pub fn get(&self, row: usize) -> Option<T> {
        self.validity.as_ref().is_none_or(|mask| mask[row / 64] >> (row % 64) & 1 == 1).then(|| self.values[row])
    }
}

impl Shape {
    pub(super) fn tie_breaks(&self) -> &[TieBreak] {
        self.exact.as_ref().map_or(&[], |exact| &exact.tie_breaks)
    }

    /// Whether it matters which of the rows with equally good times a cut keeps.
    pub(super) fn minds_ties(&self) -> bool {
        self.exact.is_none() || !self.tie_breaks().is_empty()
    }

    fn has_origin(&self) -> bool {
        self.cut.is_some_and(|cut| cut.best == Best::Nearest)
    }

    /// The spec of the kept form, given one whose tested columns are the predicate's.
    pub(super) fn kept_spec<T: Time>(&self, mut spec: Spec) -> Spec {
        let second = self.axes.len() - 1;
        spec.right.tested.extend(vec![T::KIND; second]);
        spec.right.tested.extend(self.tie_breaks().iter().map(|key| key.kind));
        spec.tested_outputs.resize(spec.right.tested.len(), None);
        spec.left.tested.extend(vec![T::KIND; 1 + 2 * second + usize::from(self.has_origin())]);
        spec.left.tested.extend(vec![Kind::U32; 1 + usize::from(self.exact.is_some())]);
        Spec { time: T::KIND, comparison: Comparison { forward: false, strict: false }, keeps_order: false, ..spec }
    }

    /// The stored time on each axis. The first is NULL for a row that can match nothing.
    pub(super) fn right_times<T: Time>(&self, columns: &[Column]) -> Vec<TimeColumn<T>> {
        let mut times: Vec<Times<T>> =
            self.axes.iter().zip(columns).map(|(axis, time)| axis.store(Times::of(time))).collect();
        if let [first, second] = &mut times[..]
            && let Some(mut presence) = second.presence.take()
        {
            let firsts = first.presence.iter().flat_map(|flags| flags.iter());
            presence.to_mut().iter_mut().zip(firsts).for_each(|(both, first)| *both &= first);
            first.presence = Some(presence);
        }
        times.into_iter().map(TimeColumn::new).collect()
    }

    /// `columns` are the limits and the origin, as the host gives them.
    pub(super) fn left_bands<T: Time>(&self, rows: usize, columns: &[Column]) -> LeftBands<T> {
        let mut times = columns.iter().map(Times::of);
        let bands = self.axes.iter().map(|axis| axis.bands(rows, &Vec::from_iter(times.by_ref().take(axis.limits()))));
        let bands = bands.collect();
        let origin = times.next().map(|Times { values, presence }| {
            TimeColumn::new(Times { presence, ..self.axes[0].store(Times { values, presence: None }) })
        });
        LeftBands { bands, origin, numbers: self.exact.as_ref().map(|_| vec![0; rows]), found: vec![0; rows] }
    }

    /// The inverse of [`LeftBands::kept`]. `columns` begin after the predicate's.
    pub(super) fn read_left<T: Time>(&self, columns: &[Column]) -> LeftBands<T> {
        let (high, mut columns) = (&columns[columns.len() - 1], columns.iter());
        let mut next = || columns.next().expect("the row is in the kept form");
        let read = |column: &Column| T::read(column).into_owned();
        let mut bands = vec![Bands { low: read(next()), high: read(high) }];
        bands.extend(self.axes[1..].iter().map(|_| Bands { low: read(next()), high: read(next()) }));
        let origin = self.has_origin().then(|| TimeColumn::new(Times::of(next())));
        let mut counts = || next().words(0).iter().map(|&count| count as u32).collect();
        LeftBands { bands, origin, numbers: self.exact.as_ref().map(|_| counts()), found: counts() }
    }
}

impl<T: Time> LeftBands<T> {
    /// The search columns of the kept form.
    pub fn kept<'a>(&'a self, tested: &[Column<'a>], keys: &[Column<'a>]) -> Vec<Column<'a>> {
        let times = |times: &'a [T]| Column::of_numbers(T::KIND, times, None);
        let mut columns = [tested, &[times(&self.bands[0].low)]].concat();
        columns.extend(self.bands[1..].iter().flat_map(|second| [times(&second.low), times(&second.high)]));
        columns.extend(self.origin.iter().map(TimeColumn::column));
        columns
            .extend(self.numbers.iter().chain([&self.found]).map(|counts| Column::of_numbers(Kind::U32, counts, None)));
        [&columns, keys, &[times(&self.bands[0].high)]].concat()
    }
}
