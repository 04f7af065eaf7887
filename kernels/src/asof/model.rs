//! Random joins and their answers by a naive search, for the kernels' property tests.

use fastrand::Rng;

use super::Comparison;
use crate::column::{Codes, Column, Kind};
use crate::host::PlainPool;
use crate::keys::{KeyColumn, KeyFormat};
use crate::ordered::{Index, Log, Points, Time};
use crate::rows::{is_row, row_ranges};

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub key: Option<i64>,
    pub time: Option<i64>,
}

pub struct Case {
    pub random: Rng,
    pub format: KeyFormat,
    pub comparison: Comparison,
    pub left: Vec<Row>,
    pub right: Vec<Row>,
}

/// Runs `check` on a case for each seed, and names the seed if it fails.
pub fn for_cases(seeds: u64, check: impl Fn(Case)) {
    struct Seed(u64);
    impl Drop for Seed {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("the seed was {}", self.0);
            }
        }
    }
    (0..seeds).map(Seed).for_each(|seed| check(Case::new(seed.0)));
}

fn random_side(random: &mut Rng, rows: usize, keys: i64, span: i64) -> Vec<Row> {
    let (nulls, extremes) = (random.bool(), random.u8(..4) == 0);
    let row = |_| {
        // Far apart, keys are hashed; close together, they are indexed directly.
        let key = random.i64(0..keys) * if keys % 2 == 0 { 1 } else { 1_000_003 };
        let time = if extremes && random.u8(..20) == 0 {
            [i64::MIN, i64::MAX][random.usize(..2)]
        } else {
            random.i64(-span..span)
        };
        let mut unless_null = |value| (!nulls || random.u8(..10) > 0).then_some(value);
        Row { key: unless_null(key), time: unless_null(time) }
    };
    let mut side: Vec<Row> = (0..rows).map(row).collect();
    match random.u8(..6) {
        0 => {}
        1 => side.sort_by_key(|row| (row.key, row.time)),
        2 => side.sort_by_key(|row| std::cmp::Reverse(row.time)),
        3 => side.sort_by_cached_key(|row| row.time.map(|time| time.saturating_add(random.i64(0..span / 20 + 1)))),
        _ => side.sort_by_key(|row| row.time),
    }
    side
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let key = (random.u8(..4) > 0).then(|| KeyColumn { kind: Kind::I64, nullable: random.bool() });
        let format = KeyFormat::new(key.into_iter().collect());
        let comparison = Comparison { forward: random.bool(), strict: random.bool() };
        let (keys, span) = ([1, 2, 7, 150, 151][random.usize(..5)], [2, 100, 1 << 40][random.usize(..3)]);
        let left_rows = [0, 1, 12, 300, 300][random.usize(..5)];
        let right_rows = [0, 1, 30, 400, 400, 2500][random.usize(..6)];
        let left = random_side(&mut random, left_rows, keys, span);
        let right = random_side(&mut random, right_rows, keys, span);
        Self { random, format, comparison, left, right }
    }

    pub fn keys_match(&self, left: Row, right: Row) -> bool {
        self.format.columns().iter().all(|key| left.key == right.key && (key.nullable || left.key.is_some()))
    }

    /// Whether the keys and the inequality hold.
    pub fn eligible(&self, left: Row, right: Row) -> bool {
        let Comparison { forward, strict } = self.comparison;
        self.keys_match(left, right)
            && left.time.zip(right.time).is_some_and(|(l, r)| if l == r { !strict } else { (l < r) == forward })
    }

    /// For each left row, the number of the nearest right row that `passes`, which is given both rows' numbers.
    pub fn answers(&self, passes: impl Fn(usize, usize) -> bool) -> Vec<Option<usize>> {
        let answer = |(left, &row): (usize, &Row)| {
            let passing =
                (0..self.right.len()).filter(|&right| self.eligible(row, self.right[right]) && passes(left, right));
            let place = |&right: &usize| (self.right[right].time, right);
            if self.comparison.forward { passing.min_by_key(place) } else { passing.max_by_key(place) }
        };
        self.left.iter().enumerate().map(answer).collect()
    }

    /// The numbers up to `rows`, cut into batches.
    pub fn batches(&mut self, rows: usize) -> Vec<Vec<usize>> {
        let numbers: Vec<usize> = (0..rows).collect();
        numbers.chunks([3, 64, 2048][self.random.usize(..3)]).map(<[usize]>::to_vec).collect()
    }
}

/// Some rows of a side, as columns.
pub struct Chunk {
    keys: Vec<i64>,
    narrow_times: Vec<i64>,
    wide_times: Vec<i128>,
    key_validity: Vec<u64>,
    time_validity: Vec<u64>,
    /// Two chunks of three have codes, in a dictionary that changes now and then.
    codes: Option<(u64, Vec<u32>)>,
}

/// More than a case has keys.
const CODES: usize = 256;

pub fn validity(valid: impl Iterator<Item = bool>) -> Vec<u64> {
    let bits = |flags: &[bool]| flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u64::from(flag));
    valid.collect::<Vec<_>>().chunks(64).map(bits).collect()
}

impl Chunk {
    pub fn new(side: &[Row], numbers: &[usize]) -> Self {
        let rows = || numbers.iter().map(|&number| side[number]);
        // What lies under a NULL is arbitrary.
        let narrow_times: Vec<i64> = rows().map(|row| row.time.unwrap_or(1)).collect();
        let dictionary = numbers.first().filter(|&first| first % 3 < 2).map(|first| first / 200);
        let code = |row: Row, dictionary| (row.key.map_or(0, |key| 1 + key as usize % 1_000_002) + dictionary) % CODES;
        Self {
            codes: dictionary.map(|number| (number as u64, rows().map(|row| code(row, number) as u32).collect())),
            keys: rows().map(|row| row.key.unwrap_or(1)).collect(),
            wide_times: narrow_times.iter().map(|&time| i128::from(time) << 62).collect(),
            narrow_times,
            key_validity: validity(rows().map(|row| row.key.is_some())),
            time_validity: validity(rows().map(|row| row.time.is_some())),
        }
    }

    pub fn points<T: Time>(&self, format: &KeyFormat) -> Points<'_, T> {
        Points::new(format, &self.columns::<T>(format))
    }

    /// The key, if the join has one, and the time.
    pub fn columns<T: Time>(&self, format: &KeyFormat) -> Vec<Column<'_>> {
        let key = Column::of_numbers(Kind::I64, &self.keys, Some(&self.key_validity));
        let codes = self.codes.as_ref().map(|(dictionary, rows)| Codes { dictionary: *dictionary, count: CODES, rows });
        let key = codes.map_or(key, |codes| key.with_codes(codes));
        let time = match size_of::<T>() {
            8 => Column::of_numbers(Kind::I64, &self.narrow_times, Some(&self.time_validity)),
            _ => Column::of_numbers(Kind::I128, &self.wide_times, Some(&self.time_validity)),
        };
        [key, time][1 - format.columns().len()..].to_vec()
    }
}

/// An index, and the way back from its row numbers to those of the side.
pub struct Indexed<T> {
    pub index: Index<T>,
    /// For each log, its first row number and the side's rows that it got.
    logs: Vec<(u32, Vec<usize>)>,
}

impl<T: Time> Indexed<T> {
    /// Deals the `batches` out to a few logs, in any order.
    pub fn new(random: &mut Rng, format: &KeyFormat, side: &[Row], batches: &[Vec<usize>]) -> Self {
        let (pool, threads) = (PlainPool::unlimited(), random.usize(1..4));
        let mut logs: Vec<Log<T>> = (0..threads).map(|_| Log::new(&pool, format).unwrap()).collect();
        let mut numbers = vec![Vec::new(); threads];
        let mut batches: Vec<_> = batches.iter().zip(0..).collect();
        random.shuffle(&mut batches);
        for (rows, order) in batches {
            let thread = random.usize(..threads);
            logs[thread].append(&Chunk::new(side, rows).points(format), order).unwrap();
            numbers[thread].extend(rows);
        }
        let firsts = row_ranges(numbers.iter().map(Vec::len)).unwrap().into_iter().map(|range| range.start);
        let index = Index::job(&pool, logs, threads).finish().unwrap();
        Self { index, logs: firsts.zip(numbers).collect() }
    }

    pub fn of_right(case: &mut Case) -> Self {
        let batches = case.batches(case.right.len());
        Self::new(&mut case.random, &case.format, &case.right, &batches)
    }

    pub fn number_of(&self, found: u32) -> Option<usize> {
        let (first, numbers) = self.logs.iter().rfind(|(first, _)| *first <= found).filter(|_| is_row(found))?;
        Some(numbers[(found - first) as usize])
    }
}
