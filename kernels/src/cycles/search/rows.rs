//! One batch of the result, as ids and row numbers.

use crate::column::BATCH_ROWS;

pub struct Rows {
    /// For each variable that the result has a column of, its ids.
    pub ids: Vec<(usize, Vec<u32>)>,
    /// For each relation whose rows come out, their numbers.
    pub numbers: Vec<Vec<u32>>,
    pub weights: Vec<u64>,
    /// Whether a row may stand for several. If not, it is repeated.
    may_weigh: bool,
    /// Of the binding that is being written: the next row of each relation, and how many copies of that are written.
    places: Vec<usize>,
    copies: u64,
    is_midway: bool,
}

impl Rows {
    pub fn new(variables: impl Iterator<Item = usize>, relations: usize, may_weigh: bool) -> Self {
        Self {
            ids: variables.map(|variable| (variable, Vec::new())).collect(),
            numbers: vec![Vec::new(); relations],
            weights: Vec::new(),
            may_weigh,
            places: vec![0; relations],
            copies: 0,
            is_midway: false,
        }
    }

    pub fn clear(&mut self) {
        self.ids.iter_mut().map(|(_, ids)| ids).chain(&mut self.numbers).for_each(Vec::clear);
        self.weights.clear();
    }

    /// Adds a row for each combination of the relations' rows in the `lists`, for the variables' `values`. Returns false if the batch is
    /// full first, and then goes on from there when it is called again with the same.
    #[inline]
    pub(super) fn add(&mut self, values: &[u32], lists: &[&[u32]], weight: u64) -> bool {
        let first = self.weights.len();
        let count = lists.iter().fold(1usize, |count, list| count.saturating_mul(list.len()));
        if self.is_midway || count > BATCH_ROWS - first || !(self.may_weigh || weight == 1) {
            self.is_midway = !self.add_in_runs(values, lists, weight);
            return !self.is_midway;
        }
        let end = first + count;
        self.weights.resize(end, weight);
        self.ids.iter_mut().for_each(|(variable, ids)| ids.resize(end, values[*variable]));
        // Each row of a relation is repeated for the combinations of those before it.
        let mut repeats = 1;
        for (numbers, list) in self.numbers.iter_mut().zip(lists) {
            match list {
                [only] => numbers.resize(end, *only),
                _ if repeats == 1 => (0..count / list.len()).for_each(|_| numbers.extend_from_slice(list)),
                _ => {
                    while numbers.len() < end {
                        list.iter().for_each(|&number| numbers.resize(numbers.len() + repeats, number));
                    }
                }
            }
            repeats *= list.len();
        }
        true
    }

    /// Counts through the combinations like an odometer. Its fastest wheel is written a run at a time, and is the
    /// longest: a relation's rows, or else the copies.
    fn add_in_runs(&mut self, values: &[u32], lists: &[&[u32]], weight: u64) -> bool {
        let (copies, weight) = if self.may_weigh { (1, weight) } else { (weight, 1) };
        let longest = (0..self.places.len()).max_by_key(|&relation| lists[relation].len());
        let fastest = longest.filter(|&relation| lists[relation].len() as u64 >= copies);
        while let room @ 1.. = BATCH_ROWS - self.weights.len() {
            let left = fastest.map_or(copies - self.copies, |at| (lists[at].len() - self.places[at]) as u64);
            let run = left.min(room as u64) as usize;
            let length = self.weights.len() + run;
            self.weights.resize(length, weight);
            self.ids.iter_mut().for_each(|(variable, ids)| ids.resize(length, values[*variable]));
            for (relation, (numbers, place)) in self.numbers.iter_mut().zip(&mut self.places).enumerate() {
                if fastest == Some(relation) {
                    numbers.extend_from_slice(&lists[relation][*place..][..run]);
                    *place = (*place + run) % lists[relation].len();
                } else {
                    numbers.resize(length, lists[relation][*place]);
                }
            }
            if (run as u64) < left {
                self.copies += if fastest.is_none() { run as u64 } else { 0 };
                return false;
            }
            self.copies = if fastest.is_some() && self.copies + 1 < copies { self.copies + 1 } else { 0 };
            let turn = |relation: usize| {
                self.places[relation] = (self.places[relation] + 1) % lists[relation].len();
                self.places[relation] > 0
            };
            if self.copies == 0 && !(0..self.numbers.len()).filter(|&relation| fastest != Some(relation)).any(turn) {
                return true;
            }
        }
        false
    }
}
