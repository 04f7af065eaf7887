//! AGGJOIN's planner and kernels against a naive join, on seeded random trees.

mod backlog;
mod case;
mod gate;
mod host;
mod memory;
mod model;

use fastrand::Rng;
use merganser_kernels::aggjoin::plan::{Plan, Refusal};
use merganser_kernels::aggjoin::query::{Equality, Function, InputRef, JoinKind};
use merganser_kernels::aggjoin::run::NodeReport;
use merganser_kernels::column::Kind;
use merganser_kernels::host::PlainPool;
use merganser_kernels::ordered::{Gap, Inequality};

use case::{Case, GROUP, INTEGER};
use host::Machine;

/// `None` if the memory ran out.
fn check(seed: u64, case: &Case, machine: Machine, memory: usize) -> Option<Vec<NodeReport>> {
    let pool = PlainPool::with_limit(memory);
    let outcome = host::run(case, pool.clone(), machine);
    assert_eq!(pool.used(), 0, "seed {seed}: memory is left behind");
    let ((got, reports), want) = (outcome.ok()?, model::answer(case));
    assert!(got.keys().eq(want.keys()), "seed {seed}: other groups for {:#?}", case.query);
    for (got, want) in got.values().flatten().zip(want.values().flatten()) {
        let are_close =
            |(got, want): (f64, f64)| (got - want).abs() < 1e-6 + 1e-12 * want.abs() || got.is_nan() && want.is_nan();
        let is_close = |want: &Option<f64>| got.zip(*want).map_or(got == want, are_close);
        assert!(want.iter().any(is_close), "seed {seed}: {got:?}, not {want:?}, for {:#?}", case.query);
    }
    Some(reports)
}

#[test]
fn small_trees_agree_with_the_model() {
    let mut reports = Vec::new();
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let machine = Machine::new(rng.usize(1..4), seed % 4 == 0);
        reports.extend(check(seed, &Case::random(&mut rng, 5, 16), machine, usize::MAX).unwrap());
    }
    assert!(reports.iter().any(|leaf| leaf.lists && leaf.spilled));
    assert!(reports.iter().any(|leaf| leaf.lists && !leaf.spilled));
    assert!(reports.iter().any(|leaf| leaf.coded));
}

/// Checks the case with inequalities added, unless no tree can serve those.
fn check_ordered(seed: u64, rng: &mut Rng, mut case: Case, machine: Machine) -> Vec<NodeReport> {
    case.add_inequalities(rng);
    match Plan::new(&case.query) {
        Err(refusal) => {
            assert_eq!(refusal, Refusal::Unordered);
            Vec::new()
        }
        Ok(_) => check(seed, &case, machine, usize::MAX).unwrap(),
    }
}

#[test]
fn ordered_edges_agree_with_the_model() {
    let mut reports = Vec::new();
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let machine = Machine::new(rng.usize(1..4), seed % 4 == 0);
        let case = if seed % 10 < 2 { Case::random(rng, 2, 300) } else { Case::random(rng, 4, 16) };
        reports.extend(check_ordered(seed, rng, case, machine));
    }
    for (lists, spilled) in [(false, false), (false, true), (true, false), (true, true)] {
        assert!(reports.iter().any(|leaf| leaf.orders > 0 && (leaf.lists, leaf.spilled) == (lists, spilled)));
    }
    assert!(reports.iter().any(|leaf| leaf.orders == 2));
}

#[test]
fn merged_times_and_intervals_agree_with_the_model() {
    let mut merged = [0; 2];
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = Case::random(rng, 2, 200);
        let (point, is_interval) = (InputRef { leaf: 0, input: INTEGER }, seed % 3 > 0);
        let [start, end] = [INTEGER, GROUP].map(|input| InputRef { leaf: 1, input });
        case.query.leaves[1].inputs[GROUP].kind = Kind::I64;
        for (values, own) in [([start, point], 0), ([point, end], 1)].into_iter().take(1 + usize::from(is_interval)) {
            let open = [0, 1].map(|side| side == own && rng.bool());
            let gap = Gap::Steps(if open[own] { rng.i64(0..2) } else { rng.i64(-30..3) });
            case.query.inequalities.push(Inequality { values, gap, open });
        }
        case.query
            .aggregates
            .retain(|sum| !is_interval || matches!(sum.function, Function::Count | Function::IntegerSum));
        // These estimates promise many rows for each time.
        for leaf in &mut case.query.leaves {
            leaf.rows = 1e6;
            leaf.inputs.iter_mut().for_each(|input| input.distinct = Some(3.0));
        }
        let Ok(_) = Plan::new(&case.query) else { continue };
        let reports = check(seed, &case, Machine::new(rng.usize(1..4), seed % 4 == 0), usize::MAX).unwrap();
        merged[usize::from(is_interval)] += usize::from(reports.iter().any(|leaf| leaf.merged_times));
    }
    assert!(merged.iter().all(|&cases| cases > 50), "{merged:?}");
}

#[test]
fn ordered_rows_that_outgrow_their_grant_agree_with_the_model() {
    let mut reports = Vec::new();
    for seed in 0..8 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = Case::random(rng, 2, 100_000);
        case.rows[0].truncate(5);
        case.query.groups.retain(|group| group.leaf == 0);
        // These estimates make the large leaf the child.
        (case.query.leaves[0].rows, case.query.leaves[1].rows) = (1e6, 1e3);
        reports.extend(check_ordered(seed, rng, case, Machine { memory: 8 << 20, ..Machine::new(2, false) }));
    }
    assert!(reports.iter().any(|leaf| leaf.orders > 0 && leaf.spilled));
}

#[test]
fn hubs_that_pair_lists_agree_with_the_model() {
    let (mut with_table, mut without) = (0, 0);
    for seed in 0..600 {
        let mut rng = Rng::with_seed(seed);
        let mut case = Case::random(&mut rng, 3, 60);
        let visible = case.visible_leaves();
        let keys = (0..rng.usize(..3)).map(|input| InputRef { leaf: 0, input });
        case.query.groups = keys.chain(visible.iter().map(|&leaf| InputRef { leaf, input: GROUP })).collect();
        let machine = Machine::new(2, seed % 4 == 0);
        let reports = check(seed, &case, machine, usize::MAX).unwrap();
        if visible.len() > 1 && Plan::new(&case.query).unwrap().order().len() > case.rows.len() {
            *(if reports.len() > case.rows.len() { &mut with_table } else { &mut without }) += 1;
        }
    }
    assert!(with_table > 20 && without > 20, "{with_table} hubs with a table, {without} without");
}

#[test]
fn codes_agree_with_the_model_when_their_table_overflows() {
    for seed in 0..3 {
        let mut rng = Rng::with_seed(seed);
        let mut case = std::iter::repeat_with(|| Case::random(&mut rng, 2, 16))
            .find(|case| case.joins[0].kind == JoinKind::Left && case.joins[0].keys[0].left.input == 1)
            .unwrap();
        // The estimates promise a handful of groups, and every row has one of its own.
        case.rows[0] = (0..60_000).map(|row| [row * 1_000_003, row % 4, 0, row % 7, 1, 1].map(Some)).collect();
        case.query.groups = vec![InputRef { leaf: 0, input: 0 }, InputRef { leaf: 1, input: GROUP }];
        (case.query.leaves[0].rows, case.query.leaves[1].rows) = (1e6, 1e6);
        for input in case.query.leaves.iter_mut().flat_map(|leaf| &mut leaf.inputs) {
            (input.distinct, input.dense) = (Some(4.0), false);
        }
        case.query.leaves[0].inputs[1].distinct = Some(1e6);
        let reports = check(seed, &case, Machine::new(1, false), usize::MAX).unwrap();
        assert!(reports[0].coded, "seed {seed}");
    }
}

#[test]
fn keys_that_statistics_call_unique_agree_with_the_model() {
    let (mut kept, mut abandoned) = (0, 0);
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = std::iter::repeat_with(|| Case::random(rng, 4, 16))
            .find(|case| case.query.leaves[0].inputs[0].kind == Kind::I64)
            .unwrap();
        for (leaf, (rows, description)) in case.rows.iter_mut().zip(&mut case.query.leaves).enumerate() {
            // In one case of three, a key repeats or lies out of its range.
            rows.iter_mut().zip(0..).for_each(|(row, key)| row[0] = row[0].map(|_| key));
            if let Some(row) = rows.last_mut().filter(|_| seed % 3 == 0) {
                row[0] = Some([0, 99][leaf % 2]);
            }
            description.rows = if leaf == 0 { 1e6 } else { 16.0 };
            description.unfiltered_rows = description.rows;
            for (key, high) in description.inputs.iter_mut().zip([15, 2]) {
                (key.distinct, key.dense, key.range) = (Some(high as f64 + 1.0), true, Some((0, high)));
            }
        }
        let reports = check(seed, &case, Machine::new(rng.usize(1..4), false), usize::MAX).unwrap();
        kept += usize::from(reports.iter().any(|leaf| leaf.coded && !leaf.lists));
        abandoned += usize::from(seed % 3 == 0 && reports.iter().any(|leaf| leaf.lists));
    }
    assert!(kept > 20 && abandoned > 20, "{kept} kept, {abandoned} abandoned");
}

#[test]
fn sparse_keys_that_may_be_unique_agree_with_the_model() {
    let (mut kept, mut abandoned) = (0, 0);
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = Case::random(rng, 3, if seed % 100 == 0 { 3000 } else { 16 });
        for (leaf, (rows, description)) in case.rows.iter_mut().zip(&mut case.query.leaves).enumerate() {
            rows.iter_mut().zip(0..).for_each(|(row, key)| row[0] = row[0].map(|_| key));
            // In one case of three, the last key repeats.
            if let Some(row) = rows.last_mut().filter(|_| seed % 3 == 0) {
                row[0] = Some(0);
            }
            description.rows = if leaf == 0 { 1e6 } else { 1e5 };
            description.unfiltered_rows = description.rows;
            for (input, distinct) in description.inputs.iter_mut().zip([description.rows, 3.0]) {
                (input.distinct, input.dense, input.range) = (Some(distinct), false, None);
            }
        }
        let reports = check(seed, &case, Machine::new(rng.usize(1..4), false), usize::MAX).unwrap();
        kept += usize::from(reports.iter().any(|leaf| leaf.coded && !leaf.lists && leaf.shards > 1));
        abandoned += usize::from(seed % 3 == 0 && reports.iter().any(|leaf| leaf.lists));
    }
    assert!(kept > 10 && abandoned > 10, "{kept} tables kept, {abandoned} abandoned");
}

#[test]
fn logged_lists_agree_with_the_model() {
    let (mut kept, mut sharded, mut abandoned) = (0, 0, 0);
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let (leaves, rows) = if seed % 100 == 0 { (2, 300_000) } else { (4, 16) };
        let has_one_dense_key =
            |case: &Case| case.query.leaves[0].inputs[0].kind == Kind::I64 && case.joins[0].keys.len() == 1;
        let mut case = std::iter::repeat_with(|| Case::random(rng, leaves, rows)).find(has_one_dense_key).unwrap();
        case.query.groups = case.visible_leaves().into_iter().map(|leaf| InputRef { leaf, input: GROUP }).collect();
        case.rows[0].truncate(16);
        // The keys lie around a multiple of 2^32. In one case of four, the last is far from the others.
        for (rows, description) in case.rows.iter_mut().zip(&mut case.query.leaves) {
            rows.iter_mut().for_each(|row| row[0] = row[0].map(|key| key % 1_000_002 + ((seed as i64 % 3 - 1) << 32)));
            if let Some(row) = rows.last_mut().filter(|_| seed % 4 == 1) {
                row[0] = Some(1 << 40);
            }
            (description.rows, description.unfiltered_rows) = (1e6, 1e6);
            for (input, distinct) in description.inputs.iter_mut().zip([1e5, 1e5, 4.0]) {
                (input.distinct, input.dense, input.range) = (Some(distinct), distinct > 4.0, None);
            }
        }
        let reports = check(seed, &case, Machine::new(rng.usize(1..4), false), usize::MAX).unwrap();
        let is_logged = |leaf: &&NodeReport| leaf.lists && leaf.coded && leaf.direct;
        kept += reports.iter().filter(is_logged).count();
        sharded += reports.iter().filter(is_logged).filter(|leaf| leaf.shards > 1).count();
        abandoned += usize::from(seed % 4 == 1 && reports.iter().any(|leaf| leaf.lists && !leaf.direct));
    }
    assert!(kept > 100 && sharded > 0 && abandoned > 20, "{kept} kept, {sharded} in shards, {abandoned} abandoned");
}

#[test]
fn bitmaps_of_distinct_values_agree_with_the_model() {
    let mut reports = Vec::new();
    for seed in 0..1100 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = if seed % 100 == 0 { Case::random(rng, 2, 20_000) } else { Case::random(rng, 4, 16) };
        let leaf = rng.choice(case.visible_leaves()).unwrap();
        let value = InputRef { leaf, input: rng.choice([0, INTEGER]).unwrap() };
        case.query.aggregates.clear();
        case.query.groups.insert(rng.usize(..=case.query.groups.len()), value);
        // These estimates promise a few tiles that are full.
        case.query.leaves.iter_mut().for_each(|leaf| leaf.rows = 1e5);
        let input = &mut case.query.leaves[leaf].inputs[value.input];
        (input.distinct, input.dense) = (Some(5e4), true);
        let machine = Machine::new(rng.usize(1..4), seed % 4 == 0);
        reports.extend(match seed % 3 {
            1 if seed % 100 > 0 => check_ordered(seed, rng, case, machine),
            _ => check(seed, &case, machine, usize::MAX).unwrap(),
        });
    }
    reports.retain(|leaf| leaf.bitmaps);
    assert!(reports.len() > 200, "{}", reports.len());
    assert!(reports.iter().any(|leaf| leaf.lists) && reports.iter().any(|leaf| leaf.spilled));
}

#[test]
fn long_lists_agree_with_the_model() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut case = Case::random(&mut rng, 2, 80);
        case.query.groups = vec![InputRef { leaf: 0, input: 0 }];
        if case.query.outer_joins.is_empty() {
            case.query.groups.push(InputRef { leaf: 1, input: 0 });
        }
        check(seed, &case, Machine::new(2, false), usize::MAX).unwrap();
    }
}

#[test]
fn sharded_tables_agree_with_the_model() {
    let mut reports = Vec::new();
    for seed in 0..8 {
        let case = Case::random(&mut Rng::with_seed(seed), 2, 400_000);
        reports.extend(check(seed, &case, Machine::new(3, false), usize::MAX).unwrap());
    }
    for direct in [false, true] {
        assert!(reports.iter().any(|leaf| leaf.shards > 1 && leaf.direct == direct));
    }
}

#[test]
fn tables_that_outgrow_their_grant_agree_with_the_model() {
    let mut reports = Vec::new();
    for seed in 0..12 {
        fastrand::seed(seed);
        let machine = Machine { busy: true, ..Machine::new(2, false) };
        reports.extend(check(seed, &Case::random(&mut Rng::with_seed(seed), 2, 200_000), machine, usize::MAX).unwrap());
    }
    for merged in [false, true] {
        assert!(reports.iter().any(|leaf| leaf.spilled && leaf.merged == merged));
    }
}

#[test]
fn a_refused_allocation_is_an_error_and_leaves_nothing_behind() {
    let finished = (0..300).filter(|&seed| {
        let mut rng = Rng::with_seed(seed);
        let (machine, memory) = (Machine::new(2, rng.bool()), 1 << rng.u32(8..20));
        check(seed, &Case::random(&mut rng, 4, 16), machine, memory).is_some()
    });
    assert!((30..270).contains(&finished.count()));
}

#[test]
fn only_a_real_cycle_is_refused() {
    let mut query = Case::random(&mut Rng::with_seed(0), 2, 16).query;
    query.leaves = vec![query.leaves[0].clone(); 3];
    query.outer_joins.clear();
    let triangle = |input| {
        let edge = |leaf| Equality {
            left: InputRef { leaf, input: 0 },
            right: InputRef { leaf: (leaf + 1) % 3, input },
            null_safe: false,
        };
        (0..3).map(edge).collect()
    };
    query.equalities = triangle(0);
    assert!(Plan::new(&query).is_ok());
    query.equalities = triangle(1);
    assert_eq!(Plan::new(&query).err(), Some(Refusal::Cyclic(2)));
}
