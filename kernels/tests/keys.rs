//! The key table against a map, as it grows and changes form.

use std::collections::BTreeMap;

use fastrand::Rng;
use merganser_kernels::column::Kind;
use merganser_kernels::keys::{KeyColumn, KeyFormat, KeyTable, Keys};
use merganser_kernels::memory::PlainPool;

/// Keys around a base that may drift or jump, and that may lie at either end of the words.
fn batch(rng: &mut Rng, words: usize, base: &mut i64) -> Keys<'static> {
    *base = match rng.u8(..12) {
        0 => rng.choice([i64::MIN, i64::MAX - 40, 0]).unwrap(),
        1..6 => base.wrapping_add(rng.i64(-100..300)),
        _ => *base,
    };
    let (rows, width) = (rng.usize(1..600), 1 << rng.u32(..9));
    let words =
        (0..words).map(|word| (0..rows).map(|_| base.wrapping_add(rng.i64(0..=width >> (2 * word))) as u64).collect());
    Keys { rows, words: words.collect() }
}

fn key(keys: &Keys, row: usize) -> Vec<u64> {
    keys.words.iter().map(|words| words[row]).collect()
}

#[test]
fn a_table_holds_what_a_map_holds() {
    let mut changes_of_form = [0; 2];
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let words = rng.usize(1..=4);
        let format = KeyFormat::new(vec![KeyColumn { kind: Kind::I64, nullable: false }; words]);
        let mut table = KeyTable::new(&PlainPool::unlimited(), &format, rng.usize(1..4), rng.usize(..10_000)).unwrap();
        let (mut model, mut base) = (BTreeMap::new(), 0);
        for _ in 0..12 {
            let (keys, was_direct) = (batch(&mut rng, words, &mut base), table.grid().is_some());
            let weights: Vec<u64> = (0..keys.rows).map(|_| rng.u64(1..9)).collect();
            let slots = table.upsert(&keys, Some(&weights)).unwrap();
            (0..keys.rows).for_each(|row| *model.entry(key(&keys, row)).or_insert(0) += weights[row]);
            assert_eq!(table.keys_at(&slots).words, keys.words, "seed {seed}");
            changes_of_form[usize::from(was_direct)] += usize::from(was_direct != table.grid().is_some());

            let sought = batch(&mut rng, words, &mut base.clone());
            let weight = |row| model.get(&key(&sought, row)).copied().unwrap_or(0);
            assert!(
                table.words_at(&table.find(&sought), 0).into_iter().eq((0..sought.rows).map(weight)),
                "seed {seed}"
            );
        }
        let slots: Vec<u32> = table.scan(0..table.slots()).flatten().collect();
        let (keys, weights) = (table.keys_at(&slots), table.words_at(&slots, 0));
        assert_eq!((slots.len(), table.key_count()), (model.len(), model.len()), "seed {seed}");
        assert!((0..keys.rows).all(|row| model[&key(&keys, row)] == weights[row]), "seed {seed}");
    }
    assert!(changes_of_form.iter().all(|&changes| changes > 10), "{changes_of_form:?}");
}
