//! From the inequalities of a join to the times that each probing row accepts.
//!
//! An *axis* is one expression of the indexed side. Each inequality on it is a *bound*, whose *limit* the probing row
//! supplies. Together the bounds leave that row one inclusive range of times, its *band*.

use std::borrow::Cow;

use super::Time;
use crate::column::{Column, Kind, canonical_float, ordered_float, unordered_float};

/// A float's band is widened by this share of its limit, which is more than a difference of that type can be rounded by.
const FLOAT_SLACK: f64 = 4.0 * f32::EPSILON as f64;
const DOUBLE_SLACK: f64 = 4.0 * f64::EPSILON;

/// What must lie between the two values of an [`Inequality`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gap {
    /// `lesser + steps <= greater`, where one step leads from a value of the type to the next. So `<` is one step.
    Steps(i64),
    /// `lesser + distance <= greater`, give or take the rounding of a float.
    Distance(f64),
    /// `lesser <> greater`.
    Unequal,
}

/// A condition on two values of one type, one from each side of a join.
#[derive(Clone, Debug, PartialEq)]
pub struct Inequality<V> {
    /// The lesser and the greater.
    pub values: [V; 2],
    pub gap: Gap,
    /// For each value, whether the condition holds wherever that value is NULL, as it does for an interval with no end.
    pub open: [bool; 2],
}

#[derive(Clone, Copy, Debug)]
struct Bound {
    is_upper: bool,
    gap: Gap,
    /// A NULL limit accepts every time.
    open: bool,
}

/// Where the index keeps the rows whose time is NULL.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Nulls {
    Nowhere,
    First,
    Last,
}

#[derive(Clone, Debug)]
pub struct Axis {
    pub kind: Kind,
    pub nulls: Nulls,
    bounds: Vec<Bound>,
    /// A NULL time passes the only bound.
    open: bool,
    /// Every time is stored one lower, so that the greatest is left for NULL.
    shifted: bool,
}

/// An axis, with the values that its time and its limits come from.
#[derive(Clone, Debug)]
pub struct PlannedAxis<V> {
    pub axis: Axis,
    pub time: V,
    pub limits: Vec<V>,
    /// The numbers of the inequalities that it serves.
    pub inequalities: Vec<usize>,
}

/// A batch of one column's values as times.
pub struct Times<'a, T: Time> {
    pub values: Cow<'a, [T]>,
    /// Zero for a NULL; `None` if there is none.
    pub presence: Option<Cow<'a, [u64]>>,
}

/// The band of each row of a batch. It is empty where `low > high`.
#[derive(Clone, Default)]
pub struct Bands<T> {
    pub low: Vec<T>,
    pub high: Vec<T>,
}

impl<'a, T: Time> Times<'a, T> {
    pub fn of(column: &Column<'a>) -> Self {
        Self { values: T::read(column), presence: column.presence().map(Cow::Owned) }
    }

    fn nulls(&self) -> impl Iterator<Item = usize> {
        self.presence.iter().flat_map(|presence| (0..presence.len()).filter(|&row| presence[row] == 0))
    }
}

/// Sorts the inequalities by the axis that each bounds. The axes that narrow a search most come first.
pub fn plan_axes<V: Clone + PartialEq>(
    inequalities: &[Inequality<V>],
    is_indexed: impl Fn(&V) -> bool,
    kind_of: impl Fn(&V) -> Kind,
) -> Vec<PlannedAxis<V>> {
    let mut axes: Vec<PlannedAxis<V>> = Vec::new();
    for (number, Inequality { values, gap, open }) in inequalities.iter().enumerate() {
        let own = usize::from(!is_indexed(&values[0]));
        let (time, bound) = (&values[own], Bound { is_upper: own == 0, gap: *gap, open: open[1 - own] });
        let stands_alone = open[own] || *gap == Gap::Unequal;
        let shares = |other: &PlannedAxis<V>| other.time == *time && !other.axis.open && !other.axis.excludes();
        let place = axes.iter().position(shares).filter(|_| !stands_alone).unwrap_or_else(|| {
            let axis = Axis { open: open[own], ..Axis::unbounded(kind_of(time), Nulls::Nowhere) };
            axes.push(PlannedAxis { axis, time: time.clone(), limits: Vec::new(), inequalities: Vec::new() });
            axes.len() - 1
        });
        axes[place].axis.bounds.push(bound);
        axes[place].limits.push(values[1 - own].clone());
        axes[place].inequalities.push(number);
    }
    for PlannedAxis { axis, .. } in &mut axes {
        // An open time goes where its bound accepts it. Otherwise NULL goes where only a NULL limit is likely to.
        let is_last = axis.has_upper() != axis.open;
        if axis.open || axis.accepts_null_by_chance() {
            axis.nulls = if is_last { Nulls::Last } else { Nulls::First };
        }
        axis.shifted = axis.open && is_last && axis.kind == Kind::I64;
    }
    // The zones of a second axis are searched backwards from the first's upper bound.
    axes.sort_by_key(|planned| (!planned.axis.has_upper(), !planned.axis.has_lower()));
    axes
}

impl Axis {
    /// An axis that only orders the rows.
    pub fn unbounded(kind: Kind, nulls: Nulls) -> Self {
        Self { kind, nulls, bounds: Vec::new(), open: false, shifted: false }
    }

    /// The same, on which no value is stored as NULL is, provided that none is the least of its type.
    pub fn with_nulls_apart(kind: Kind) -> Self {
        Self { shifted: kind == Kind::I64, ..Self::unbounded(kind, Nulls::Last) }
    }

    pub fn limits(&self) -> usize {
        self.bounds.len()
    }

    pub fn has_lower(&self) -> bool {
        self.excludes() || self.bounds.iter().any(|bound| !bound.is_upper)
    }

    pub fn has_upper(&self) -> bool {
        self.excludes() || self.bounds.iter().any(|bound| bound.is_upper)
    }

    /// Whether the bound is `<>`, so that a row accepts the times outside its band, unless that is empty.
    pub fn excludes(&self) -> bool {
        self.bounds.iter().any(|bound| bound.gap == Gap::Unequal)
    }

    /// Whether a band may take in a NULL time that the inequalities refuse. Such a time has to be indexed, because it
    /// passes where every limit is NULL.
    pub fn accepts_null_by_chance(&self) -> bool {
        !self.open && !self.bounds.is_empty() && self.bounds.iter().all(|bound| bound.open)
    }

    /// If this axis has the starts of intervals and `end` their ends, each bounded by the same point: what must be added
    /// to a stored end to give the first stored start that no point reaches while it reaches that end.
    pub fn beyond_end(&self, end: &Self) -> Option<i64> {
        match (&self.bounds[..], &end.bounds[..]) {
            (
                &[Bound { is_upper: true, gap: Gap::Steps(before), open: false }],
                &[Bound { is_upper: false, gap: Gap::Steps(after), open: false }],
            ) => {
                let shifts = i128::from(end.shifted) - i128::from(self.shifted);
                i32::try_from(1 - i128::from(before) - i128::from(after) + shifts).ok().map(i64::from)
            }
            _ => None,
        }
    }

    /// The times of indexed rows as they are stored. Those that are still NULL can match nothing.
    pub fn store<'a, T: Time>(&self, mut times: Times<'a, T>) -> Times<'a, T> {
        if self.shifted {
            times.values.to_mut().iter_mut().for_each(|time| *time = time.offset(-1).unwrap_or_default());
        }
        let null = match self.nulls {
            Nulls::Nowhere => return times,
            Nulls::First => T::default(),
            Nulls::Last => T::MAX,
        };
        let nulls: Vec<usize> = times.nulls().collect();
        nulls.into_iter().for_each(|row| times.values.to_mut()[row] = null);
        Times { presence: None, ..times }
    }

    /// The bands of so many `rows`, given a limit for each bound.
    pub fn bands<T: Time>(&self, rows: usize, limits: &[Times<T>]) -> Bands<T> {
        let mut bands = Bands { low: vec![T::default(); rows], high: vec![T::MAX; rows] };
        for (&bound, limits) in self.bounds.iter().zip(limits) {
            let kept: Vec<_> = limits.nulls().map(|row| (row, bands.low[row], bands.high[row])).collect();
            self.narrow(&mut bands, bound, &limits.values);
            for (row, low, high) in kept {
                (bands.low[row], bands.high[row]) = if bound.open { (low, high) } else { self.no_value(bound) };
            }
        }
        bands
    }

    /// The band of a row for which no value passes the bound.
    fn no_value<T: Time>(&self, bound: Bound) -> (T, T) {
        match (self.open, bound.is_upper) {
            (false, _) => (T::MAX, T::default()),
            (true, false) => (T::MAX, T::MAX),
            (true, true) => (T::default(), T::default()),
        }
    }

    fn narrow<T: Time>(&self, bands: &mut Bands<T>, bound: Bound, limits: &[T]) {
        let rows = bands.low.iter_mut().zip(&mut bands.high).zip(limits);
        match (bound.gap, bound.is_upper) {
            (Gap::Unequal, _) => rows.for_each(|((low, high), &limit)| (*low, *high) = (limit, limit)),
            (Gap::Distance(distance), false) => {
                rows.for_each(|((low, _), &limit)| *low = self.moved(limit, distance, -1.0).max(*low));
            }
            (Gap::Distance(distance), true) => {
                rows.for_each(|((_, high), &limit)| *high = self.moved(limit, -distance, 1.0).min(*high));
            }
            (Gap::Steps(steps), is_upper) => {
                let steps = if is_upper { -steps } else { steps } - i64::from(self.shifted);
                rows.for_each(|((low, high), limit)| match limit.offset(steps) {
                    Some(end) if is_upper => *high = end.min(*high),
                    Some(end) => *low = end.max(*low),
                    // The end lies beyond all times: on the far side of them, or on the near side.
                    None if is_upper == (steps > 0) => {}
                    None => (*low, *high) = self.no_value(bound),
                });
            }
        }
    }

    /// The time of a float that has been moved by `distance`, and then a little further in the `outward` direction.
    fn moved<T: Time>(&self, time: T, distance: f64, outward: f64) -> T {
        let (value, share) = (float_of(time), if self.kind == Kind::F32 { FLOAT_SLACK } else { DOUBLE_SLACK });
        let end = value + distance + outward * (share * value.abs() + share * distance.abs());
        T::from(ordered_float(canonical_float(end.to_bits())))
    }

    /// A number that grows with the absolute difference of two stored times, and is equal where that is. NULL is
    /// furthest from everything.
    pub fn distance<T: Time>(&self, a: T, b: T) -> u128 {
        match self.kind {
            _ if self.nulls == Nulls::Last && a.max(b) == T::MAX => u128::MAX,
            Kind::F32 => (float_of(a) as f32 - float_of(b) as f32).abs().to_bits().into(),
            Kind::F64 => (float_of(a) - float_of(b)).abs().to_bits().into(),
            _ => a.into().abs_diff(b.into()),
        }
    }

    /// Whether the distance from this stored time rises with each step away from it.
    pub fn is_finite<T: Time>(&self, time: T) -> bool {
        !self.kind.is_float() || float_of(time).is_finite()
    }
}

fn float_of<T: Time>(time: T) -> f64 {
    f64::from_bits(unordered_float(time.into() as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUES: [Option<i64>; 8] =
        [None, Some(i64::MIN + 1), Some(-2), Some(0), Some(1), Some(3), Some(i64::MAX - 1), Some(i64::MAX)];

    fn times(kind: Kind, word: Option<u64>) -> Times<'static, u64> {
        let values = u64::read(&Column::of_numbers(kind, &[word.unwrap_or(7)], None)).into_owned().into();
        Times { values, presence: word.is_none().then(|| vec![0].into()) }
    }

    /// Whether the row with `limits` finds the one with `time`. Value zero of the inequalities is the time.
    fn finds(inequalities: &[Inequality<usize>], kind: Kind, words: &[Option<u64>]) -> (bool, bool) {
        let axes = plan_axes(inequalities, |&value| value == 0, |_| kind);
        let accepts = |PlannedAxis { axis, limits, .. }: &PlannedAxis<usize>| {
            let limits: Vec<_> = limits.iter().map(|&limit| times(kind, words[limit])).collect();
            let (stored, Bands { low, high }) = (axis.store(times(kind, words[0])), axis.bands(1, &limits));
            let is_within = (low[0]..=high[0]).contains(&stored.values[0]);
            stored.presence.is_none() && low[0] <= high[0] && is_within != axis.excludes()
        };
        (axes.iter().all(accepts), axes.iter().any(|planned| planned.axis.accepts_null_by_chance()))
    }

    #[test]
    fn a_band_holds_exactly_the_integers_that_pass() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let values = [(); 3].map(|()| VALUES[random.usize(..VALUES.len())]);
            let inequality = |limit| {
                let open = [[false; 2], [false; 2], [true, false], [false, true]][random.usize(..4)];
                let gaps = [Gap::Steps(0), Gap::Steps(1), Gap::Steps(-2), Gap::Steps(3), Gap::Unequal];
                let gap = gaps[random.usize(..if open.contains(&true) { 2 } else { 5 })];
                Inequality { values: if random.bool() { [0, limit] } else { [limit, 0] }, gap, open }
            };
            let inequalities: Vec<_> = (1..3).map(inequality).collect();
            let holds = |each: &Inequality<usize>| match (each.values.map(|value| values[value]), each.gap) {
                ([Some(a), Some(b)], Gap::Steps(steps)) => i128::from(a) + i128::from(steps) <= b.into(),
                ([Some(a), Some(b)], _) => a != b,
                (pair, _) => (0..2).any(|side| each.open[side] && pair[side].is_none()),
            };
            let (found, by_chance) = finds(&inequalities, Kind::I64, &values.map(|value| value.map(|v| v as u64)));
            let expected = inequalities.iter().all(holds);
            assert!(found == expected || found && by_chance && values[0].is_none(), "{inequalities:?} {values:?}");
        }
    }

    #[test]
    fn a_widened_band_misses_no_float_whose_difference_rounds_into_it() {
        let tenths = (0..40).map(|tenths| f64::from(tenths) / 10.0);
        let values: Vec<f64> = tenths.chain([f64::NEG_INFINITY, -1e308, 1e17, 1e308, f64::INFINITY]).collect();
        for (&a, &b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
            for (order, words) in [([0, 1], [a, b]), ([1, 0], [b, a])] {
                let inequality = Inequality { values: order, gap: Gap::Distance(-0.3), open: [false; 2] };
                let (found, _) = finds(&[inequality], Kind::F64, &words.map(|value| Some(value.to_bits())));
                assert!(found || a - b > 0.3 || (a - b).is_nan(), "{a} - {b}");
                assert!(!found || a - b < 0.31 || a.abs().max(b.abs()) > 1e16, "{a} - {b}");
            }
        }
    }
}
