//! Each left row's best partners: a window of places that grows, best place first, until enough of them have passed.
//!
//! Unless any tied row will do, a window never ends between two places that tie. So it has every row that could be among
//! the best, whatever breaks the ties.

use std::ops::Range;

use crate::ordered::{Axis, Time};

/// Which times of the first axis are best.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Best {
    Latest,
    Earliest,
    /// Those nearest to the left row's *origin*.
    Nearest,
}

/// The join may leave out a pair if its left row has so many `rows` of better partners.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut {
    pub best: Best,
    pub rows: u32,
}

pub(super) struct Window<T> {
    pub row: u32,
    /// The places within the row's band, and those of them that the window has so far.
    pub band: Range<u32>,
    pub taken: Range<u32>,
    pub origin: T,
}

impl<T: Time> Window<T> {
    pub fn is_whole(&self) -> bool {
        self.taken == self.band
    }

    /// Takes the `count` best of the other places, and if it keeps `ties` any that tie with the last of those. Returns the
    /// new places, which lie on either side of the old. With no `best`, any places will do.
    #[inline]
    pub fn grow(&mut self, best: Option<Best>, count: u32, ties: bool, axis: &Axis, times: &[T]) -> [Range<u32>; 2] {
        let (old, Range { start: first, end: last }) = (self.taken.clone(), self.band.clone());
        let (Range { start, end }, time) = (&mut self.taken, |place: u32| times[place as usize]);
        match best {
            None => *start = start.saturating_sub(count).max(first),
            Some(Best::Latest) => {
                *start = start.saturating_sub(count).max(first);
                while ties && *start > first && time(*start - 1) == time(*start) {
                    *start -= 1;
                }
            }
            Some(Best::Earliest) => {
                *end = end.saturating_add(count).min(last);
                while ties && *end < last && time(*end) == time(*end - 1) {
                    *end += 1;
                }
            }
            Some(Best::Nearest) => {
                let distance = |place: u32| axis.distance(time(place), self.origin);
                let (mut missing, mut furthest) = (count, 0);
                while (ties || missing > 0) && (*start > first || *end < last) {
                    let (before, after) =
                        ((*start > first).then(|| distance(*start - 1)), (*end < last).then(|| distance(*end)));
                    let goes_back = after.is_none_or(|after| before.is_some_and(|before| before <= after));
                    let next = if goes_back { before } else { after }.expect("there is a place on that side");
                    if missing == 0 && next > furthest {
                        break;
                    }
                    (missing, furthest) = (missing.saturating_sub(1), next);
                    (*start, *end) = (*start - u32::from(goes_back), *end + u32::from(!goes_back));
                }
            }
        }
        [*start..old.start, old.end..*end]
    }
}
