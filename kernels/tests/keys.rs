//! The key table against a map, as it grows, changes form and is cut into shards.

use std::collections::BTreeMap;

use fastrand::Rng;
use merganser_kernels::column::{Column, Kind};
use merganser_kernels::host::PlainPool;
use merganser_kernels::keys::{KeyColumn, KeyFormat, KeyTable, Keys, Shards, SharedShards};
use merganser_kernels::text::Text;
use merganser_kernels::words::{Layout, WordColumns};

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
    Keys::numbers(words)
}

fn key(keys: &Keys, row: usize) -> Vec<u64> {
    keys.iter().map(|words| words[row]).collect()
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
            assert_eq!(*table.keys_at(&slots), *keys, "seed {seed}");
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
        assert_eq!(contents(&table, table.scan_scattered()), all_of(&table), "seed {seed}");
        assert_eq!((slots.len(), table.key_count()), (model.len(), model.len()), "seed {seed}");
        assert!((0..keys.rows).all(|row| model[&key(&keys, row)] == weights[row]), "seed {seed}");
    }
    assert!(changes_of_form.iter().all(|&changes| changes > 10), "{changes_of_form:?}");
}

#[test]
fn a_large_hashed_table_counts_neighbouring_rows_with_one_key() {
    let mut rng = Rng::with_seed(1);
    let format = KeyFormat::new(vec![KeyColumn { kind: Kind::I64, nullable: false }; 2]);
    let mut table = KeyTable::new(&PlainPool::unlimited(), &format, 1, 0).unwrap();
    let mut model = BTreeMap::new();
    for round in 0..120 {
        // A cluster may differ from the one before in either word, or in none.
        let (mut rows, mut last, longest) = (Vec::new(), [0; 2], [1, 6, 12][round % 3]);
        while rows.len() < 2000 {
            last[rng.usize(..2)] = rng.u64(..400) << 40;
            rows.extend(vec![last; rng.usize(1..=longest)]);
        }
        let keys = Keys::numbers([0, 1].map(|word| rows.iter().map(|row| row[word]).collect()));
        let weights = rng.bool().then(|| Vec::from_iter(rows.iter().map(|_| rng.u64(1..9))));
        let slots = table.upsert(&keys, weights.as_deref()).unwrap();
        assert_eq!(*table.keys_at(&slots), *keys);
        for row in 0..keys.rows {
            *model.entry(key(&keys, row)).or_insert(0) += weights.as_ref().map_or(1, |weights| weights[row]);
        }
    }
    assert!(table.grid().is_none() && table.bytes() > 1 << 20);
    assert_eq!(all_of(&table), Vec::from_iter(model));
}

/// Each key's words, and then its weight.
fn contents(table: &KeyTable, slots: impl Iterator<Item = Vec<u32>>) -> Vec<(Vec<u64>, u64)> {
    let slots: Vec<u32> = slots.flatten().collect();
    let (keys, weights) = (table.keys_at(&slots), table.words_at(&slots, 0));
    let mut contents: Vec<_> = (0..keys.rows).map(|row| (key(&keys, row), weights[row])).collect();
    contents.sort();
    contents
}

fn all_of(table: &KeyTable) -> Vec<(Vec<u64>, u64)> {
    contents(table, table.scan(0..table.slots()))
}

#[test]
fn shards_together_hold_what_their_table_holds() {
    let mut concatenated = 0;
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let (words, rows) = (rng.usize(1..=2), 1 << rng.u32(..12));
        let format = KeyFormat::new(vec![KeyColumn { kind: Kind::I64, nullable: false }; words]);
        let mut table = KeyTable::new(&PlainPool::unlimited(), &format, rng.usize(1..4), 0).unwrap();
        let column = |word| (0..rows).map(|_| rng.i64(-20..[900, -10][word]) as u64).collect();
        let keys = Keys::numbers((0..words).map(column));
        table.upsert(&keys, None).unwrap();
        let shards = if rng.bool() {
            table.make_direct().unwrap();
            let mut bounds = if rng.bool() { table.grid().unwrap().bounds() } else { table.bounds().unwrap() }.clone();
            bounds.0[0].0 -= rng.i64(0..100);
            Shards::Ranges { bounds, bits: rng.u32(3..10) }
        } else {
            table.make_hashed().unwrap();
            Shards::Hashed { bits: rng.u32(..7) }
        };

        let copies: Vec<_> = (0..shards.count()).map(|index| table.copy_shard(&shards, index).unwrap()).collect();
        for (index, copy) in copies.iter().enumerate() {
            assert_eq!(all_of(copy), contents(&table, table.slots_of(&shards, index)), "seed {seed}");
            assert_eq!(all_of(copy).len(), copy.key_count(), "seed {seed}");
        }
        assert_eq!(copies.iter().map(KeyTable::key_count).sum::<usize>(), table.key_count(), "seed {seed}");
        let weights = table.words_at(&table.find(&keys), 0);
        if copies.len() > 1 {
            let (indexes, slots) = shards.find(&copies, &keys);
            let found = indexes.iter().zip(slots).map(|(&index, slot)| copies[index as usize].words_at(&[slot], 0)[0]);
            assert!(found.eq(weights), "seed {seed}");
        }
        if let Some(whole) = shards.concatenate(&copies).unwrap() {
            assert_eq!((all_of(&whole), whole.bounds()), (all_of(&table), table.bounds()), "seed {seed}");
            concatenated += 1;
        }
    }
    assert!(concatenated > 100);
}

#[test]
fn shared_shards_keep_each_row_or_give_it_back() {
    let format = KeyFormat::new(vec![KeyColumn { kind: Kind::I64, nullable: false }]);
    for seed in 0..40 {
        let (mut rng, has_repeats) = (Rng::with_seed(seed), seed % 2 == 1);
        let mut keys: Vec<u64> = (0..3000).map(|number| number * 1_000_003).collect();
        keys.extend_from_within(..if has_repeats { rng.usize(1..5) } else { 0 });
        rng.shuffle(&mut keys);
        let mut rows: Vec<[u64; 2]> = keys.into_iter().zip(0..).map(Into::into).collect();

        let shared = SharedShards::new(&PlainPool::unlimited(), &format, 2, rows.len(), 2).unwrap();
        let mut found = Vec::new();
        for batch in rows.chunks(rng.usize(100..2000)) {
            let column = |word: usize| batch.iter().map(|row| row[word]).collect();
            let states = WordColumns::numbers([vec![1; batch.len()].into(), column(1)]);
            let refused = shared.insert(&Keys::numbers([column(0)]), &states).unwrap();
            found.extend(refused.into_iter().map(|row| batch[row as usize]));
        }
        assert_eq!(!found.is_empty(), has_repeats, "seed {seed}");
        for table in shared.into_tables().1 {
            for slots in table.scan(0..table.slots()) {
                assert!(table.words_at(&slots, 0).iter().all(|&weight| weight == 1), "seed {seed}");
                found.extend(
                    table.keys_at(&slots)[0].iter().copied().zip(table.words_at(&slots, 1)).map(<[_; 2]>::from),
                );
            }
        }
        found.sort_unstable();
        rows.sort_unstable();
        assert!(found == rows, "seed {seed}");
    }
}

/// Gives each slot the string of its row as its state, which follows the weight.
fn store_texts(table: &mut KeyTable, slots: &[u32], strings: &[String]) {
    let texts: Vec<Text> = strings.iter().map(|string| Text::new(string.as_bytes())).collect();
    let states = WordColumns::of_column(&Column::of_texts(&texts, None));
    table.replace_states(1, &states, slots.iter().copied().enumerate(), |_, _| true).unwrap();
}

fn table_of_texts(format: &KeyFormat) -> KeyTable {
    KeyTable::new(&PlainPool::unlimited(), format, 3, 0).unwrap().with_states(&Layout::of([Kind::U64, Kind::Text]))
}

#[test]
fn a_shard_owns_its_texts() {
    let format = KeyFormat::new(vec![KeyColumn { kind: Kind::Text, nullable: false }]);
    let strings: Vec<String> = (0..3000).map(|number| format!("{number:width$}", width = number % 30)).collect();
    let texts: Vec<Text> = strings.iter().map(|string| Text::new(string.as_bytes())).collect();
    let keys = format.encode(texts.len(), &[Column::of_texts(&texts, None)]);
    let mut table = table_of_texts(&format);
    let slots = table.upsert(&keys, None).unwrap();
    store_texts(&mut table, &slots, &strings);

    let shards = Shards::Hashed { bits: 2 };
    let copies: Vec<_> = (0..4).map(|index| table.copy_shard(&shards, index).unwrap()).collect();
    // These are the second words of the state and of the key.
    let addresses = [2, 4].map(|word| (word, table.words_at(&slots, word)));
    let (indexes, slots) = shards.find(&copies, &keys);
    for (row, string) in strings.iter().enumerate() {
        let (copy, slot) = (&copies[indexes[row] as usize], &slots[row..=row]);
        assert_eq!(copy.states_at(slot, 1..3).text(0, 0).bytes(), string.as_bytes());
        let has_moved = addresses.iter().all(|(word, originals)| copy.words_at(slot, *word)[0] != originals[row]);
        assert!(texts[row].is_inline() || has_moved, "a text is still in the table's arena");
    }
}

#[test]
fn the_texts_of_states_take_memory_for_their_keys_and_not_for_their_rows() {
    let mut rng = Rng::with_seed(1);
    let mut table = table_of_texts(&KeyFormat::new(vec![KeyColumn { kind: Kind::I64, nullable: false }]));
    let mut model = BTreeMap::new();
    for _ in 0..100 {
        let keys = Keys::numbers([(0..500).map(|_| rng.u64(..100) * 1_000_003).collect()]);
        let strings: Vec<String> = (0..500).map(|_| rng.u64(..).to_string().repeat(rng.usize(..50))).collect();
        let slots = table.upsert(&keys, None).unwrap();
        store_texts(&mut table, &slots, &strings);
        model.extend(keys[0].iter().copied().zip(strings));
        assert!(table.bytes() < 1 << 20, "{} bytes", table.bytes());

        let states = table.states_at(&table.find(&Keys::numbers([model.keys().copied().collect()])), 1..3);
        assert!(states.texts(0).zip(model.values()).all(|(text, string)| text.bytes() == string.as_bytes()));
    }
}

#[test]
#[should_panic]
fn a_table_of_texts_does_not_take_numbers_for_addresses() {
    let mut table = table_of_texts(&KeyFormat::new(vec![KeyColumn { kind: Kind::Text, nullable: false }]));
    let _ = table.upsert(&Keys::numbers([100, 8, 0].map(|word| vec![word].into())), None);
}

#[test]
fn a_table_finds_texts_that_another_format_has_encoded() {
    let texts = [&b"short"[..], b"too long to lie inline"].map(Text::new);
    let [ours, theirs] = [(); 2].map(|()| KeyFormat::new(vec![KeyColumn { kind: Kind::Text, nullable: false }]));
    let column = [Column::of_texts(&texts, None)];
    let mut table = KeyTable::new(&PlainPool::unlimited(), &ours, 1, 0).unwrap();
    let slots = table.upsert(&ours.encode(texts.len(), &column), None).unwrap();
    assert_eq!(table.find(&theirs.encode(texts.len(), &column)), slots);
}

#[test]
fn rising_keys_that_have_left_a_grid_do_not_take_one_that_the_next_batch_leaves() {
    let format = KeyFormat::new(vec![KeyColumn { kind: Kind::I64, nullable: false }]);
    let mut table = KeyTable::new(&PlainPool::unlimited(), &format, 2, 45_000).unwrap();
    let add = |batch: u64| {
        table.upsert(&Keys::numbers([(2048 * batch..2048 * (batch + 1)).map(|row| 7 * row).collect()]), None).unwrap();
        table.grid().is_some()
    };
    let is_direct: Vec<bool> = (0..100).map(add).collect();
    assert!(
        is_direct.contains(&false) && !is_direct.windows(3).any(|forms| forms == [false, true, false]),
        "{is_direct:?}"
    );
}
