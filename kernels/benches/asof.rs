//! The ASOF kernels on one thread, in rows a second: `cargo bench -p merganser-kernels --bench asof`.

use std::hint::black_box;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BatchSize, BenchmarkGroup, Criterion, Throughput, criterion_group, criterion_main};
use merganser_kernels::asof::adjacent::{Layout, Probe};
use merganser_kernels::asof::{
    Batch, Comparison, Index, Log, Marks, Payload, PayloadWriter, Prober, Router, Rule, Sample, Sieve, Threads, Walk,
};
use merganser_kernels::column::{Column, Kind};
use merganser_kernels::host::PlainPool;
use merganser_kernels::keys::KeyColumn;

const ROWS: usize = 1 << 21;
const BATCH: usize = 2048;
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
    rule: Rule,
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
        Self { rule: Rule::new(key.into_iter().collect(), BACKWARD), keys: key.map(|_| keys), times }
    }

    fn batches<'a>(&'a self, rule: &'a Rule) -> impl Iterator<Item = Batch<'a, u64>> {
        (0..self.times.len()).step_by(BATCH).map(|start| {
            let column = |values: &'a Vec<i64>| Column::of_numbers(Kind::I64, &values[start..][..BATCH], None);
            rule.batch(&self.keys.iter().chain([&self.times]).map(column).collect::<Vec<_>>())
        })
    }

    fn log(&self) -> Log<u64> {
        let mut log = Log::new(&PlainPool::unlimited(), &self.rule).unwrap();
        for batch in self.batches(&self.rule) {
            log.append(&batch, 0).unwrap();
        }
        log
    }

    fn index(&self, log: Log<u64>) -> Index<u64> {
        Index::build(&PlainPool::unlimited(), &self.rule, vec![log], &Threads(1)).unwrap()
    }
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
            bencher.iter_batched(|| right.log(), |log| right.index(log), BatchSize::PerIteration);
        });

        let (pool, index, mut found) = (PlainPool::unlimited(), right.index(right.log()), [0; BATCH]);
        let mut prober = Prober::new(&pool, &index).unwrap();
        group.bench_function("probe", |bencher| {
            bencher.iter(|| {
                left.batches(&right.rule).for_each(|batch| prober.nearest(&index, &batch, black_box(&mut found)))
            });
        });

        let mut few = Side::new(3, 4 * BATCH, keys, order);
        few.rule = Rule::new(
            Vec::from_iter((keys > 0).then_some(KeyColumn { kind: Kind::I64, nullable: false })),
            BACKWARD.mirrored(),
        );
        let gaps = few.index(few.log());
        group.bench_function("sieve", |bencher| {
            bencher.iter(|| {
                let mut sieve = Sieve::new(&pool, &gaps).unwrap();
                right.batches(&few.rule).map(|batch| sieve.admit(&gaps, &batch).unwrap().len()).sum::<usize>()
            });
        });
    }
}

/// Every fourth right row passes the predicate.
fn walk(criterion: &mut Criterion) {
    let (left, right) = (Side::new(1, ROWS, 500, Order::Time), Side::new(2, ROWS, 500, Order::Time));
    let index = right.index(right.log());
    let (mut prober, mut walk) = (Prober::new(&PlainPool::unlimited(), &index).unwrap(), Walk::default());
    let [mut found, mut left_rows, mut right_rows] = [[0; BATCH]; 3];
    let all: Vec<u32> = (0..BATCH as u32).collect();
    group(criterion, "time_order").bench_function("walk", |bencher| {
        bencher.iter(|| {
            for batch in left.batches(&right.rule) {
                walk.start(&mut prober, &index, &batch, &mut found);
                while let count @ 1.. = walk.propose(&index, &mut left_rows, &mut right_rows) {
                    let passed = merganser_kernels::column::select(0..count, |pair| right_rows[pair] % 4 == 0);
                    walk.settle(&right_rows[..count], &all[..count], &passed, &mut found);
                }
            }
        });
    });
}

fn payload(criterion: &mut Criterion) {
    let (mut group, pool, values) = (group(criterion, "payload"), PlainPool::unlimited(), [1.5; BATCH]);
    let write = || {
        let mut writer = PayloadWriter::new(&pool, &[Kind::F64]);
        (0..ROWS / BATCH).for_each(|_| writer.append(BATCH, &[Column::of_numbers(Kind::F64, &values, None)]).unwrap());
        Payload::new(vec![writer]).unwrap()
    };
    group.bench_function("write", |bencher| bencher.iter(write));

    let (payload, mut rows) = (write(), Vec::from_iter(0..ROWS as u32));
    let (mut bytes, mut validity) = ([0; 8 * BATCH], [0; BATCH / 64]);
    for order in ["in_order", "shuffled"] {
        group.bench_function(format!("gather_{order}"), |bencher| {
            bencher
                .iter(|| rows.chunks(BATCH).any(|rows| payload.gather(0, rows, black_box(&mut bytes), &mut validity)));
        });
        group.bench_function(format!("mark_{order}"), |bencher| {
            bencher.iter(|| {
                let marks = Marks::new(&pool, ROWS).unwrap();
                rows.chunks(BATCH).for_each(|rows| marks.mark(rows));
                marks
            });
        });
        fastrand::Rng::with_seed(1).shuffle(&mut rows);
    }
}

fn partition(criterion: &mut Criterion) {
    let (mut group, pool) = (group(criterion, "partition"), PlainPool::unlimited());
    let side = Side::new(1, ROWS, 500, Order::Time);
    let numbered = || side.batches(&side.rule).zip(0..);
    let split = || {
        let mut sample = Sample::new(&pool);
        numbered().for_each(|(batch, order)| sample.add(&side.rule, &batch, order, 0, 0).unwrap());
        sample.split(&side.rule, sample.bytes() / 64)
    };
    group.bench_function("sample", |bencher| bencher.iter(split));
    let splitters = split();
    group.bench_function("route", |bencher| {
        bencher.iter(|| {
            let mut router = Router::new(&pool, &splitters);
            numbered()
                .for_each(|(batch, order)| router.push(&splitters.place_right(&side.rule, &batch, order, 0)).unwrap());
            router.finish().unwrap();
            router
        });
    });
}

/// The patch's kernel, by how far each left key moves the right position.
fn adjacent(criterion: &mut Criterion) {
    let mut group = group(criterion, "adjacent");
    let (right, mut counts) = (Vec::from_iter(0..64 * BATCH as u64), [0; BATCH]);
    for (name, steps) in [("dense", [1, 1, 1, 1]), ("mixed", [1, 1, 1, 60]), ("sparse", [60; 4])] {
        let advance = |key: &mut u64, step| Some(std::mem::replace(key, *key + step));
        let left: Vec<u64> = steps.into_iter().cycle().scan(0, advance).take(BATCH).collect();
        let mut probe = Probe { layout: Layout { stride: 1, words: 1, variable: false }, strict: false, near: false };
        // SAFETY: these keys hold no addresses.
        let mut resolve = || unsafe { probe.resolve(&left, &right, true, black_box(&mut counts)) };
        group.bench_function(name, |bencher| bencher.iter(|| (0..ROWS / BATCH).map(|_| resolve()).sum::<usize>()));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    targets = join, walk, payload, partition, adjacent
}
criterion_main!(benches);
