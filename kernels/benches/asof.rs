//! The ASOF kernels on one thread, in rows a second: `cargo bench -p merganser-kernels --bench asof`.

use std::hint::black_box;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BatchSize, BenchmarkGroup, Criterion, Throughput, criterion_group, criterion_main};
use merganser_kernels::asof::adjacent::{AdjacentSearch, Layout};
use merganser_kernels::asof::{Comparison, GapFilter, Router, Sample, Searcher, Verdict, Walk};
use merganser_kernels::column::{BATCH_ROWS, Column, Kind};
use merganser_kernels::host::PlainPool;
use merganser_kernels::keys::{KeyColumn, KeyFormat};
use merganser_kernels::ordered::{Index, Log, Points};
use merganser_kernels::rows::{MatchedFlags, RowStore, RowWriter};

const ROWS: usize = 1 << 21;
const BACKWARD: Comparison = Comparison { forward: false, strict: false };

#[derive(Clone, Copy)]
enum Order {
    Time,
    Key,
    Shuffled,
}

/// A name, the number of keys (zero for a join without any), and the order of both sides.
const SHAPES: [(&str, i64, Order); 6] = [
    ("no_key", 0, Order::Time),
    ("no_key_shuffled", 0, Order::Shuffled),
    ("time_order", 500, Order::Time),
    ("key_order", 500, Order::Key),
    ("shuffled", 500, Order::Shuffled),
    ("many_keys", ROWS as i64 / 5, Order::Time),
];

struct Side {
    format: KeyFormat,
    keys: Option<Vec<i64>>,
    times: Vec<i64>,
}

impl Side {
    /// Whatever their number, the rows span the same times.
    fn new(seed: u64, rows: usize, keys: i64, order: Order) -> Self {
        let (mut random, step) = (fastrand::Rng::with_seed(seed), (100 * ROWS / rows) as i64);
        let row = |number| (random.i64(0..keys.max(1)), number * step + random.i64(0..step));
        let mut rows: Vec<(i64, i64)> = (0..rows as i64).map(row).collect();
        match order {
            Order::Time => {}
            Order::Key => rows.sort_unstable(),
            Order::Shuffled => random.shuffle(&mut rows),
        }
        let key = (keys > 0).then_some(KeyColumn { kind: Kind::I64, nullable: false });
        let (keys, times) = rows.into_iter().unzip();
        Self { format: KeyFormat::new(key.into_iter().collect()), keys: key.map(|_| keys), times }
    }

    fn batches<'a>(&'a self, format: &'a KeyFormat) -> impl Iterator<Item = Points<'a, u64>> {
        (0..self.times.len()).step_by(BATCH_ROWS).map(|start| {
            let column = |values: &'a Vec<i64>| Column::of_numbers(Kind::I64, &values[start..][..BATCH_ROWS], None);
            Points::new(format, &self.keys.iter().chain([&self.times]).map(column).collect::<Vec<_>>())
        })
    }

    fn log(&self) -> Log<u64> {
        let mut log = Log::new(&PlainPool::unlimited(), &self.format).unwrap();
        for batch in self.batches(&self.format) {
            log.append(&batch, 0).unwrap();
        }
        log
    }
}

fn index(log: Log<u64>) -> Index<u64> {
    Index::job(&PlainPool::unlimited(), vec![log], 1).finish().unwrap()
}

fn group<'a>(criterion: &'a mut Criterion, name: &str) -> BenchmarkGroup<'a, WallTime> {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(ROWS as u64));
    group
}

fn join(criterion: &mut Criterion) {
    for (name, keys, order) in SHAPES {
        let mut group = group(criterion, name);
        let (left, right) = (Side::new(1, ROWS, keys, order), Side::new(2, ROWS, keys, order));
        group.bench_function("log", |bencher| bencher.iter(|| right.log()));
        group.bench_function("index", |bencher| {
            bencher.iter_batched(|| right.log(), index, BatchSize::PerIteration);
        });

        let (pool, index) = (PlainPool::unlimited(), index(right.log()));
        let mut searcher = Searcher::new(&pool, &index, BACKWARD).unwrap();
        group.bench_function("probe", |bencher| {
            bencher.iter(|| {
                left.batches(&right.format).for_each(|points| drop(black_box(searcher.nearest_rows(&index, &points))))
            });
        });

        let few = Side::new(3, 4 * BATCH_ROWS, keys, order);
        let gaps = self::index(few.log());
        group.bench_function("gap_filter", |bencher| {
            bencher.iter(|| {
                let mut filter = GapFilter::new(&pool, &gaps, BACKWARD).unwrap();
                right.batches(&few.format).map(|points| filter.admit(&gaps, &points).unwrap().len()).sum::<usize>()
            });
        });
    }
}

/// Every fourth right row passes the predicate.
fn walk(criterion: &mut Criterion) {
    let (left, right) = (Side::new(1, ROWS, 500, Order::Time), Side::new(2, ROWS, 500, Order::Time));
    let index = index(right.log());
    let (mut searcher, mut walk) = (Searcher::new(&PlainPool::unlimited(), &index, BACKWARD).unwrap(), Walk::default());
    let verdict = |row: &u32| if row.is_multiple_of(4) { Verdict::Passes } else { Verdict::Fails };
    group(criterion, "time_order").bench_function("walk", |bencher| {
        bencher.iter(|| {
            for points in left.batches(&right.format) {
                let judge = |_: &[u32], right: &[u32]| Ok(right.iter().map(verdict).collect());
                black_box(walk.run(&mut searcher, &index, &points, judge).unwrap());
            }
        });
    });
}

fn row_store(criterion: &mut Criterion) {
    let (mut group, pool, values) = (group(criterion, "row_store"), PlainPool::unlimited(), [1.5; BATCH_ROWS]);
    let write = || {
        let mut writer = RowWriter::new(&pool, &[Kind::F64]);
        (0..ROWS / BATCH_ROWS)
            .for_each(|_| writer.append(BATCH_ROWS, &[Column::of_numbers(Kind::F64, &values, None)]).unwrap());
        RowStore::new(vec![writer]).unwrap()
    };
    group.bench_function("write", |bencher| bencher.iter(write));

    let (store, mut rows) = (write(), Vec::from_iter(0..ROWS as u32));
    for order in ["in_order", "shuffled"] {
        group.bench_function(format!("gather_{order}"), |bencher| {
            bencher.iter(|| rows.chunks(BATCH_ROWS).for_each(|rows| drop(black_box(store.values(0, rows)))));
        });
        group.bench_function(format!("mark_{order}"), |bencher| {
            bencher.iter(|| {
                let flags = MatchedFlags::new(&pool, ROWS).unwrap();
                rows.chunks(BATCH_ROWS).for_each(|rows| flags.mark(rows));
                flags
            });
        });
        fastrand::Rng::with_seed(1).shuffle(&mut rows);
    }
}

fn partition(criterion: &mut Criterion) {
    let (mut group, pool) = (group(criterion, "partition"), PlainPool::unlimited());
    let side = Side::new(1, ROWS, 500, Order::Time);
    let numbered = || side.batches(&side.format).zip(0..);
    let split = || {
        let mut sample = Sample::new(&pool);
        numbered().for_each(|(batch, order)| sample.add(&side.format, &batch, order, 0, 0).unwrap());
        sample.split(BACKWARD, sample.bytes() / 64)
    };
    group.bench_function("sample", |bencher| bencher.iter(split));
    let splitters = split();
    group.bench_function("route", |bencher| {
        bencher.iter(|| {
            let mut router = Router::new(&pool, &splitters);
            numbered().for_each(|(batch, order)| {
                router.push(&splitters.place_right(&side.format, &batch, order, 0)).unwrap()
            });
            router.finish().unwrap();
            router
        });
    });
}

/// The patch's kernel, by how far each left key moves the right position.
fn adjacent(criterion: &mut Criterion) {
    let mut group = group(criterion, "adjacent");
    let (right, mut counts) = (Vec::from_iter(0..64 * BATCH_ROWS as u64), [0; BATCH_ROWS]);
    for (name, steps) in [("dense", [1, 1, 1, 1]), ("mixed", [1, 1, 1, 60]), ("sparse", [60; 4])] {
        let advance = |key: &mut u64, step| Some(std::mem::replace(key, *key + step));
        let left: Vec<u64> = steps.into_iter().cycle().scan(0, advance).take(BATCH_ROWS).collect();
        let mut search =
            AdjacentSearch { layout: Layout { stride: 1, words: 1, variable: false }, strict: false, near: false };
        // SAFETY: these keys hold no addresses.
        let mut resolve = || unsafe { search.resolve(&left, &right, true, black_box(&mut counts)) };
        group.bench_function(name, |bencher| bencher.iter(|| (0..ROWS / BATCH_ROWS).map(|_| resolve()).sum::<usize>()));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    targets = join, walk, row_store, partition, adjacent
}
criterion_main!(benches);
