//! The two hot loops of AGGJOIN, adding keys to a table and finding them, from cache-sized tables to large ones.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use merganser_kernels::aggjoin::run::BATCH_ROWS;
use merganser_kernels::column::Kind;
use merganser_kernels::host::PlainPool;
use merganser_kernels::keys::{KeyColumn, KeyFormat, KeyTable, Keys};
use merganser_kernels::text::Text;

const ROWS: usize = 4 << 20;

fn measure(criterion: &mut Criterion, name: &str, kind: Kind, keys: &[[u64; 2]]) {
    let mut rng = fastrand::Rng::with_seed(1);
    let format = KeyFormat::new(vec![KeyColumn { kind, nullable: false }]);
    let mut batch = || {
        let drawn: Vec<_> = (0..BATCH_ROWS).map(|_| keys[rng.usize(..keys.len())]).collect();
        format.complete(BATCH_ROWS, (0..kind.words()).map(|word| drawn.iter().map(|key| key[word]).collect()).collect())
    };
    let batches: Vec<Keys> = (0..ROWS / BATCH_ROWS).map(|_| batch()).collect();
    let fill = || {
        let mut table = KeyTable::new(&PlainPool::unlimited(), &format, 2, ROWS).unwrap();
        batches.iter().for_each(|batch| drop(black_box(table.upsert(batch, None).unwrap())));
        table
    };
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(ROWS as u64)).sample_size(10);
    group.bench_function(BenchmarkId::new("upsert", keys.len()), |bencher| bencher.iter(fill));
    let table = fill();
    group.bench_function(BenchmarkId::new("find", keys.len()), |bencher| {
        bencher.iter(|| batches.iter().for_each(|batch| drop(black_box(table.words_at(&table.find(batch), 0)))));
    });
}

fn tables(criterion: &mut Criterion) {
    for count in [1_000, 100_000, 2_000_000] {
        let numbers = |spacing: u64| (0..count).map(|key| [key * spacing, 0]).collect::<Vec<_>>();
        measure(criterion, "dense", Kind::I64, &numbers(1));
        measure(criterion, "sparse", Kind::I64, &numbers(1_000_003));
        for (name, width) in [("short text", 10), ("long text", 40)] {
            let texts: Vec<String> = (0..count).map(|key| format!("{key:0width$}")).collect();
            let keys: Vec<_> = texts.iter().map(|text| Text::new(text.as_bytes()).words()).collect();
            measure(criterion, name, Kind::Text, &keys);
        }
    }
}

criterion_group!(benches, tables);
criterion_main!(benches);
