//! Whole joins against the naive search, driven as the host drives them: in memory, spilled, and with a small left side.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::model::{Case, Chunk, Row, for_cases};
use super::*;
use crate::column::{Column, Kind, gather};
use crate::error::Result;
use crate::host::scheduler::run;
use crate::host::{Block, Budget, Host, Pool, SharedPool};
use crate::ordered::Time;
use crate::rows::ColumnSink;
use crate::text::Text;

#[derive(Clone, Copy)]
pub struct Machine {
    pub limit: usize,
    pub forced: bool,
}

pub const ROOMY: Machine = Machine { limit: 1 << 30, forced: false };

impl Host for Machine {
    fn threads(&self) -> usize {
        3
    }
    fn grant(&self, wanted: usize) -> usize {
        wanted.min(self.limit)
    }
    fn forces_spilling(&self) -> bool {
        self.forced
    }
    fn can_spill(&self) -> bool {
        true
    }
    fn operator_limit(&self) -> usize {
        self.limit
    }
}

/// A pool that notes the most bytes that were ever stored at once.
#[derive(Default)]
struct Disk {
    used: Arc<AtomicUsize>,
    peak: AtomicUsize,
}

struct Stored(Vec<u8>, Arc<AtomicUsize>);

impl Pool for Disk {
    fn reserve(&self, _: usize) -> Result<()> {
        Ok(())
    }
    fn release(&self, _: usize) {}
    fn poll(&self) -> Result<()> {
        Ok(())
    }
    fn limit(&self) -> usize {
        0
    }
    fn block_size(&self) -> usize {
        4096
    }
    fn store(&self, bytes: &[u8]) -> Result<Box<dyn Block>> {
        self.peak.fetch_max(self.used.fetch_add(bytes.len(), Relaxed) + bytes.len(), Relaxed);
        Ok(Box::new(Stored(bytes.to_vec(), self.used.clone())))
    }
}

impl Block for Stored {
    fn read(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        self.0.read(offset, into)
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        self.1.fetch_sub(self.0.len(), Relaxed);
    }
}

/// Takes columns of row numbers, and in its third column the texts that [`note`] made of them.
#[derive(Default)]
pub struct Numbers {
    room: Vec<u64>,
    pub columns: [Vec<Option<usize>>; 3],
}

fn note(number: usize, width: usize) -> String {
    format!("{number:0width$}")
}

impl ColumnSink for Numbers {
    fn room(&mut self, column: usize, rows: usize) -> Result<&mut [u8]> {
        self.room = vec![0; if column == 2 { 2 * rows } else { rows }];
        Ok(bytemuck::cast_slice_mut(&mut self.room))
    }

    fn finish(&mut self, column: usize, rows: usize, validity: Option<&[u64]>) -> Result<()> {
        let kind = if column == 2 { Kind::Text } else { Kind::U64 };
        // SAFETY: the texts that a sink is given are valid.
        let values = unsafe { Column::new(kind, bytemuck::cast_slice(&self.room), validity) };
        let number = |row: usize| match kind {
            Kind::Text => {
                str::from_utf8(values.text(row).bytes()).unwrap().trim_start_matches('0').parse().unwrap_or(0)
            }
            _ => self.room[row] as usize,
        };
        self.columns[column] = (0..rows).map(|row| values.is_valid(row).then(|| number(row))).collect();
        Ok(())
    }
}

/// One pair in so many passes.
#[derive(Clone, Copy)]
pub struct OneIn(pub usize);

impl OneIn {
    pub fn passes(self, left: usize, right: usize) -> bool {
        (left * 31 + right * 17).is_multiple_of(self.0)
    }
}

impl Predicate for OneIn {
    fn steps(&self) -> bool {
        true
    }
    fn new_test(&self) -> Result<Box<dyn PairTest>> {
        Ok(Box::new(*self))
    }
}

impl PairTest for OneIn {
    fn judge(&mut self, _: usize, fill: &dyn Fn(&mut dyn ColumnSink) -> Result<()>) -> Result<Vec<Verdict>> {
        let mut pairs = Numbers::default();
        fill(&mut pairs)?;
        let pairs = pairs.columns[0].iter().zip(&pairs.columns[1]);
        let passes = pairs.map(|(left, right)| self.passes(left.unwrap(), right.unwrap()));
        Ok(passes.map(|passes| if passes { Verdict::Passes } else { Verdict::Fails }).collect())
    }
}

/// The numbers of a result's left and right row.
type Pair = (Option<usize>, Option<usize>);

struct Trial {
    case: Case,
    spec: Spec,
    predicate: Option<OneIn>,
    /// The length of the right side's text.
    width: usize,
    disk: Arc<Disk>,
}

impl Trial {
    fn new<T: Time>(mut case: Case) -> Self {
        let random = &mut case.random;
        let predicate = [None, None, Some(OneIn(3)), Some(OneIn(200))][random.usize(..4)];
        let tested = Vec::from_iter(predicate.map(|_| Kind::U64));
        let spec = Spec {
            keys: case.format.clone(),
            time: if size_of::<T>() == 8 { Kind::I64 } else { Kind::I128 },
            comparison: case.comparison,
            left: Side { output: vec![Kind::U64], tested: tested.clone(), is_outer: random.bool() },
            right: Side { output: vec![Kind::U64, Kind::Text], tested, is_outer: random.bool() },
            tested_outputs: Vec::from_iter(predicate.map(|_| random.bool().then_some(0))),
            predicate: predicate.map(|predicate| Arc::new(predicate) as _),
            keeps_order: random.bool(),
        };
        let width = [1, 20, 600][random.usize(..3)];
        Self { case, spec, predicate, width, disk: Arc::default() }
    }

    /// Gives `visit` the rows of a side that have these `numbers`, with `outputs` output columns.
    fn with_rows<T: Time, R>(
        &self,
        side: &[Row],
        numbers: &[usize],
        outputs: usize,
        visit: impl FnOnce(SideRows) -> R,
    ) -> R {
        let words: Vec<u64> = numbers.iter().map(|&number| number as u64).collect();
        let notes: Vec<String> =
            numbers.iter().filter(|_| outputs > 1).map(|&number| note(number, self.width)).collect();
        let texts: Vec<Text> = notes.iter().map(|note| Text::new(note.as_bytes())).collect();
        let (chunk, output) =
            (Chunk::new(side, numbers), [Column::of_numbers(Kind::U64, &words, None), Column::of_texts(&texts, None)]);
        let search = [&output[..self.spec.left.tested.len()], &chunk.columns::<T>(&self.spec.keys)].concat();
        visit(SideRows { count: numbers.len(), output: &output[..outputs], search: &search })
    }

    fn small_left<T: Time>(&mut self) -> Arc<SmallLeft<T>> {
        let pool: SharedPool = self.disk.clone();
        let left = SmallLeft::new(&pool, Budget::new(Box::new(ROOMY)), self.spec.clone(), 1 << 20);
        let mut sinks = [(); 2].map(|()| SmallLeftSink::new(&left));
        for (numbers, order) in self.case.batches(self.case.left.len()).iter().zip(0..) {
            let sink = &mut sinks[self.case.random.usize(..2)];
            self.with_rows::<T, _>(&self.case.left, numbers, 1, |rows| sink.append(rows, order)).unwrap();
        }
        sinks.into_iter().for_each(|sink| sink.finish(&left).unwrap());
        left.finish().finish().unwrap();
        left
    }

    /// Returns the result, and whether the join spilled.
    fn run<T: Time>(&mut self, machine: Machine, left: Option<&SmallLeft<T>>) -> (Vec<Pair>, bool) {
        let pool: SharedPool = self.disk.clone();
        let join = Join::<T>::new(&pool, Budget::new(Box::new(machine)), self.spec.clone());
        let mut sinks: Vec<_> =
            (0..self.case.random.usize(1..4)).map(|_| RightSink::new(&join, left).unwrap()).collect();
        for (numbers, order) in self.case.batches(self.case.right.len()).iter().zip(0..) {
            let (thread, right) = (self.case.random.usize(..sinks.len()), &self.case.right);
            self.with_rows::<T, _>(right, numbers, 2, |all| {
                let chosen =
                    sinks[thread].choose(all.search).unwrap().map_or(numbers.clone(), |rows| gather(numbers, rows));
                self.with_rows::<T, _>(right, &chosen, 2, |own| sinks[thread].append(own.output, all.search, order))
                    .unwrap();
            });
        }
        sinks.into_iter().for_each(|sink| sink.finish().unwrap());
        let gives_nothing = join.gives_nothing();
        join.finish_right().finish().unwrap();

        let (mut stream, mut sink, mut result) = (LeftStream::new(&join).unwrap(), Numbers::default(), Vec::new());
        for numbers in self.case.batches(self.case.left.len()) {
            self.with_rows::<T, _>(&self.case.left, &numbers, 1, |rows| {
                if join.has_spilled() {
                    return stream.spill(rows).unwrap();
                }
                let kept = stream
                    .probe(rows.search, &mut sink)
                    .unwrap()
                    .map_or(numbers.clone(), |rows| gather(&numbers, &rows));
                assert_eq!(sink.columns[1], sink.columns[2]);
                result.extend(kept.into_iter().map(Some).zip(sink.columns[1].clone()));
            });
        }
        stream.finish().unwrap();
        result.extend(self.read(&join.late_output()));
        assert!(!gives_nothing || result.is_empty());
        (result, join.has_spilled())
    }

    /// Lets a few readers take turns at random.
    fn read(&mut self, output: &Output) -> Vec<Pair> {
        run(output, output.threads()).unwrap();
        let (mut readers, mut rows) = (Vec::from_iter((0..3).map(|_| OutputReader::default())), Vec::new());
        while !readers.is_empty() {
            let (turn, mut sink) = (self.case.random.usize(..readers.len()), Numbers::default());
            let Some(count) = readers[turn].next(output, &mut sink).unwrap() else {
                readers.swap_remove(turn);
                continue;
            };
            let [left, right, notes] = sink.columns;
            assert!(left.len() == count && right == notes);
            rows.extend((0..count).map(|row| (readers[turn].task(), (left[row], right.get(row).copied().flatten()))));
        }
        rows.sort_by_key(|row| row.0);
        rows.into_iter().map(|row| row.1).collect()
    }

    /// Returns whether the join spilled.
    fn check<T: Time>(&mut self, machine: Machine, left: Option<&SmallLeft<T>>) -> bool {
        let (mut result, spilled) = self.run(machine, left);
        let answers =
            self.case.answers(|left, right| self.predicate.is_none_or(|predicate| predicate.passes(left, right)));
        let mut expected: Vec<Pair> = (0..).map(Some).zip(answers.iter().copied()).collect();
        expected.retain(|pair| pair.1.is_some() || self.spec.left.is_outer);
        let ordered = if spilled && !self.spec.keeps_order { 0 } else { expected.len() };
        let unmatched = (0..self.case.right.len()).map(Some).filter(|right| !answers.contains(right));
        expected.extend(unmatched.filter(|_| self.spec.right.is_outer).map(|right| (None, right)));

        assert_eq!(result.len(), expected.len());
        result[ordered..].sort_unstable();
        expected[ordered..].sort_unstable();
        assert_eq!(result, expected);
        assert!(left.is_some() || self.disk.used.load(Relaxed) == 0, "blocks outlive the join");
        spilled
    }
}

#[test]
fn a_join_that_fits_does_not_spill() {
    for_cases(150, |case| assert!(!Trial::new::<u64>(case).check::<u64>(ROOMY, None)));
}

#[test]
fn a_join_that_is_forced_to_spill_gives_the_same_rows() {
    let forced = Machine { forced: true, ..ROOMY };
    for_cases(250, |case| assert!(Trial::new::<u64>(case).check::<u64>(forced, None)));
    for_cases(40, |case| assert!(Trial::new::<u128>(case).check::<u128>(forced, None)));
}

#[test]
fn a_join_spills_once_it_outgrows_its_memory() {
    for_cases(150, |case| {
        let mut trial = Trial::new::<u64>(case);
        let (limit, right_bytes) = (100_000, trial.case.right.len() * (trial.width + 32));
        let spilled = trial.check::<u64>(Machine { limit, forced: false }, None);
        assert!(spilled || right_bytes < limit);
    });
}

#[test]
fn a_small_left_side_comes_back_in_order_and_loses_no_match() {
    for_cases(150, |case| {
        let mut trial = Trial::new::<u64>(case);
        trial.spec.right.is_outer = false;
        let (left, forced) = (trial.small_left::<u64>(), trial.case.random.bool());
        assert!(left.index().is_some());
        trial.check(Machine { forced, ..ROOMY }, Some(&left));
        assert!(trial.read(&left.output()).into_iter().eq((0..trial.case.left.len()).map(|row| (Some(row), None))));
    });
}

#[test]
fn scan_filters_are_as_narrow_as_the_left_side() {
    for_cases(100, |case| {
        let mut trial = Trial::new::<u64>(case);
        let (left, case, keys) = (trial.small_left::<u64>(), &trial.case, trial.spec.keys.columns());
        let filter = |column| {
            let mut sink = Numbers::default();
            (left.scan_filter(column, &mut sink).unwrap(), Vec::from_iter(sink.room.iter().map(|&word| word as i64)))
        };
        let usable = || case.left.iter().filter(|row| row.time.is_some() && case.keys_match(**row, **row));
        let times = usable().filter_map(|row| row.time);
        let expected = match if case.comparison.forward { times.min() } else { times.max() } {
            None => return assert_eq!(filter(keys.len()).0, ScanFilter::Anything),
            Some(time) => (if case.comparison.forward { ScanFilter::AtLeast } else { ScanFilter::AtMost }, vec![time]),
        };
        assert_eq!(filter(keys.len()), expected);
        if keys.iter().any(|key| !key.nullable) {
            let keys = Vec::from_iter(usable().filter_map(|row| row.key).collect::<std::collections::BTreeSet<_>>());
            let between = (ScanFilter::Between, vec![keys[0], keys[keys.len() - 1]]);
            assert_eq!(filter(0), if keys.len() <= 64 { (ScanFilter::OneOf(keys.len()), keys) } else { between });
        }
    });
}

/// Thirty left rows match each wide right row, so the result is over twenty times the inputs.
#[test]
fn temporary_space_follows_the_inputs() {
    const RIGHT_ROWS: usize = 300;
    const WIDTH: usize = 2000;
    for_cases(8, |mut case| {
        let row = |time: usize| Row { key: Some(0), time: Some(time as i64) };
        case.right = (0..RIGHT_ROWS).map(row).collect();
        case.left = (0..30 * RIGHT_ROWS).map(|number| row(number / 30)).collect();
        if case.random.bool() {
            case.random.shuffle(&mut case.left);
        }
        let input_bytes = RIGHT_ROWS * WIDTH + case.left.len() * 32;
        let mut trial = Trial { width: WIDTH, ..Trial::new::<u64>(case) };
        for keeps_order in [false, true] {
            trial.spec.keeps_order = keeps_order;
            assert!(trial.check::<u64>(Machine { limit: 400_000, forced: false }, None));
            let peak = trial.disk.peak.load(Relaxed);
            assert!(peak < 3 * input_bytes, "{peak} bytes were stored for inputs of {input_bytes}");
        }
    });
}

#[test]
fn threads_follow_the_memory() {
    for_cases(1, |case| {
        let trial = Trial::new::<u64>(case);
        let threads = |limit| {
            let (pool, machine): (SharedPool, _) = (trial.disk.clone(), Machine { limit, forced: false });
            Join::<u64>::new(&pool, Budget::new(Box::new(machine)), trial.spec.clone()).right_threads()
        };
        assert_eq!([50 << 20, 150 << 20, 1 << 30].map(threads), [1, 2, 3]);
    });
}
