//! The two hot loops of AGGJOIN, adding keys to a table and finding them, from cache-sized tables to large ones.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use merganser_kernels::column::{BATCH_ROWS, Column, Kind};
use merganser_kernels::host::PlainPool;
use merganser_kernels::keys::{KeyColumn, KeyFormat, KeyTable, Keys};
use merganser_kernels::text::Text;
use merganser_kernels::words::WordColumns;

const ROWS: usize = 4 << 20;

fn measure(criterion: &mut Criterion, name: &str, keys: Column) {
    let mut rng = fastrand::Rng::with_seed(1);
    let format = KeyFormat::new(vec![KeyColumn { kind: keys.kind(), nullable: false }]);
    let keys = WordColumns::of_column(&keys);
    let mut batch = || {
        let drawn: Vec<_> = (0..BATCH_ROWS).map(|_| rng.u32(..keys.rows as u32)).collect();
        format.complete(keys.select(&drawn))
    };
    let batches: Vec<Keys> = (0..ROWS / BATCH_ROWS).map(|_| batch()).collect();
    let fill = || {
        let mut table = KeyTable::new(&PlainPool::unlimited(), &format, 2, ROWS).unwrap();
        batches.iter().for_each(|batch| drop(black_box(table.upsert(batch, None).unwrap())));
        table
    };
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(ROWS as u64)).sample_size(10);
    group.bench_function(BenchmarkId::new("upsert", keys.rows), |bencher| bencher.iter(fill));
    let table = fill();
    group.bench_function(BenchmarkId::new("find", keys.rows), |bencher| {
        bencher.iter(|| batches.iter().for_each(|batch| drop(black_box(table.words_at(&table.find(batch), 0)))));
    });
}

fn tables(criterion: &mut Criterion) {
    for count in [1_000, 100_000, 2_000_000] {
        let numbers = |spacing: u64| (0..count).map(|key| key * spacing).collect::<Vec<_>>();
        measure(criterion, "dense", Column::of_numbers(Kind::I64, &numbers(1), None));
        measure(criterion, "sparse", Column::of_numbers(Kind::I64, &numbers(1_000_003), None));
        for (name, width) in [("short text", 10), ("long text", 40)] {
            let texts: Vec<String> = (0..count).map(|key| format!("{key:0width$}")).collect();
            let keys: Vec<_> = texts.iter().map(|text| Text::new(text.as_bytes())).collect();
            measure(criterion, name, Column::of_texts(&keys, None));
        }
    }
}

criterion_group!(benches, tables);
criterion_main!(benches);
