//! The scan kernels against models that work a value, or a bit, at a time.

use std::fmt::Debug;

use fastrand::Rng;
use merganser_kernels::scan::select::{Accepts, Bitmap, Integers, Span, places_to_rows, select_codes};
use merganser_kernels::scan::unpack::{Packing, unpack};
use merganser_kernels::scan::{Integer, nulls, runs, strings};
use merganser_kernels::text::Text;

fn bit(words: &[u64], number: usize) -> bool {
    words[number / 64] >> (number % 64) & 1 == 1
}

fn unpacks_every_width<T: Integer + Debug>() {
    let mut rng = Rng::with_seed(1);
    for width in 1..=8 * size_of::<T>() {
        for round in 0..24 {
            let count = 8 * rng.usize(..if round < 4 { 300 } else { 20 });
            // All ones are the largest sums of differences.
            let packed: Vec<u8> = (0..count * width / 8 + rng.usize(..2) * rng.usize(..100))
                .map(|_| if round % 5 == 0 { u8::MAX } else { rng.u8(..) })
                .collect();
            let previous = (round % 2 == 0).then(|| T::cut(rng.u64(..)));
            let packing = Packing { width, frame: T::cut(rng.u64(..)), previous };

            let mut total = previous;
            let expected: Vec<T> = (0..count)
                .map(|row| {
                    let bits = (row * width..(row + 1) * width).map(|at| u64::from(packed[at / 8] >> (at % 8) & 1));
                    let value = T::cut(bits.rev().fold(0, |value, bit| value << 1 | bit)).plus(packing.frame);
                    total = total.map(|total| total.plus(value));
                    total.unwrap_or(value)
                })
                .collect();
            let mut values = vec![T::cut(0); count];
            assert!(unpack(&packed, packing, &mut values));
            assert_eq!(values, expected, "width {width}, round {round}");
        }
    }
}

#[test]
fn unpacks_like_a_reader_of_single_bits() {
    unpacks_every_width::<u32>();
    unpacks_every_width::<u64>();
}

#[test]
fn declines_a_packing_that_cannot_be() {
    let packing = |width| Packing { width, frame: 0u32, previous: None };
    assert!(!unpack(&[0; 64], packing(0), &mut [0; 8]));
    assert!(!unpack(&[0; 64], packing(33), &mut [0; 8]));
    assert!(!unpack(&[0; 64], packing(3), &mut [0; 7]));
    assert!(!unpack(&[0; 5], packing(3), &mut [0; 16]));
}

#[test]
fn expands_the_runs_that_end_before_the_rows_do() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..2000 {
        let longest = [3, 18, 200][rng.usize(..3)];
        let lengths: Vec<u16> = (0..rng.usize(1..60)).map(|_| rng.u16(..longest)).collect();
        let values: Vec<[u8; 4]> = lengths.iter().map(|_| rng.u32(..).to_le_bytes()).collect();
        let skipped = rng.usize(..=usize::from(lengths[0]));
        let mut rows = vec![[0; 4]; rng.usize(..400)];
        let done = runs::expand(&values, &lengths, skipped, &mut rows);

        let all = values.iter().zip(&lengths).flat_map(|(&value, &length)| vec![value; length.into()]);
        assert_eq!(rows[..done.rows], all.skip(skipped).take(done.rows).collect::<Vec<_>>());
        let end_of = |run: usize| lengths[..=run].iter().map(|&length| usize::from(length)).sum::<usize>() - skipped;
        assert_eq!(done.runs, (0..lengths.len()).take_while(|&run| end_of(run) < rows.len()).count());
        assert_eq!(done.rows, done.runs.checked_sub(1).map_or(0, end_of));
    }
}

#[test]
fn clears_listed_nulls_and_notices_a_corrupt_list() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..200 {
        let rows: Vec<usize> = (0..2048).filter(|_| rng.u8(..) < 12).collect();
        let mut counts: Vec<u8> =
            (0..8).map(|part| rows.iter().filter(|&row| row / 256 == part).count() as u8).collect();
        let mut list: Vec<u8> = rows.iter().map(|&row| row as u8).collect();
        let mut validity = [u64::MAX; 32];
        assert!(nulls::clear_listed(&counts, &list, &mut validity));
        assert_eq!((0..2048).filter(|&row| !bit(&validity, row)).collect::<Vec<_>>(), rows);

        assert!(!nulls::clear_listed(&counts, &list[1..], &mut validity));
        list.insert(0, list[0]);
        assert!(!nulls::clear_listed(&counts, &list, &mut validity));
        counts[rows[0] / 256] += 1;
        assert!(!nulls::clear_listed(&counts, &list, &mut validity));
    }
}

/// Values round both ends of either sign, and round zero.
fn near_an_end<T: Integer>(rng: &mut Rng, spread: i64) -> T {
    let end = u64::from(rng.bool()) << (8 * size_of::<T>() - 1);
    T::cut(end.wrapping_add_signed(rng.i64(-spread..=spread)))
}

/// Selects among all rows and among some, with and without NULLs.
fn check_selection<T: Integer>(
    rng: &mut Rng,
    spread: i64,
    span: Option<Span<T>>,
    bitmap: Option<Bitmap>,
    passes: impl Fn(T) -> bool,
) {
    let values: Vec<T> = (0..rng.usize(..300)).map(|_| near_an_end(rng, spread)).collect();
    let validity: Vec<u64> =
        (0..values.len().div_ceil(64) * rng.usize(..2)).map(|_| rng.u64(..) | rng.u64(..)).collect();
    let is_kept = |row: u32| (validity.is_empty() || bit(&validity, row as usize)) && passes(values[row as usize]);
    let expected: Vec<u32> = (0..values.len() as u32).filter(|&row| is_kept(row)).collect();
    let Some(span) = span else { return assert_eq!(expected, []) };

    let column = Integers { values: &values, validity: &validity };
    let mut selected = vec![0; values.len()];
    let found = column.select(span, bitmap, &mut selected);
    assert_eq!(selected[..found], expected);

    let rows: Vec<u32> = (0..values.len() as u32).filter(|_| rng.bool()).collect();
    let expected: Vec<u32> = (0..rows.len() as u32).filter(|&place| is_kept(rows[place as usize])).collect();
    let found = column.select_among(&rows, span, bitmap, &mut selected[..rows.len()]);
    assert_eq!(selected[..found], expected);
}

fn selects_like_comparisons<T: Integer>(signed: impl Fn(T) -> i64) {
    let mut rng = Rng::with_seed(4);
    for _ in 0..3000 {
        let accepts = Accepts { less: rng.bool(), equal: rng.bool(), greater: rng.bool() };
        let (constant, is_signed) = (near_an_end::<T>(&mut rng, 2), rng.bool());
        check_selection(&mut rng, 3, Span::of_comparison(accepts, constant, is_signed), None, |value| {
            let order = if is_signed { signed(value).cmp(&signed(constant)) } else { value.cmp(&constant) };
            order.is_lt() && accepts.less || order.is_eq() && accepts.equal || order.is_gt() && accepts.greater
        });
    }
}

#[test]
fn selects_like_a_comparison_of_either_sign() {
    selects_like_comparisons(|value: u32| i64::from(value as i32));
    selects_like_comparisons(|value: u64| value as i64);
}

fn selects_like_a_set<T: Integer>() {
    let mut rng = Rng::with_seed(5);
    for _ in 0..1000 {
        let (span, shift) = (rng.u64(..600), rng.u32(..3));
        let words: Vec<u64> = (0..=(span >> shift) / 64).map(|_| rng.u64(..)).collect();
        let low = near_an_end::<T>(&mut rng, 300);
        let bitmap = Some(Bitmap { words: &words, shift });
        check_selection(&mut rng, 400, Some(Span { low, span: T::cut(span) }), bitmap, |value| {
            let offset: u64 = value.minus(low).into();
            offset <= span && bit(&words, (offset >> shift) as usize)
        });
    }
}

#[test]
fn selects_the_keys_of_a_bitmap() {
    selects_like_a_set::<u32>();
    selects_like_a_set::<u64>();
}

#[test]
fn selects_the_rows_whose_codes_pass() {
    let mut rng = Rng::with_seed(6);
    for _ in 0..500 {
        let passes: Vec<u8> = (0..rng.usize(1..9)).map(|_| rng.u8(..2)).collect();
        let codes: Vec<u32> = (0..rng.usize(..300)).map(|_| rng.u32(..passes.len() as u32)).collect();
        let is_all = rng.bool();
        let rows: Vec<u32> = (0..codes.len() as u32).filter(|_| is_all || rng.bool()).collect();
        let mut selected = vec![0; rows.len()];
        let found = select_codes(&codes, &passes, (!is_all).then_some(&rows), &mut selected);
        places_to_rows(&mut selected[..found], &rows);
        let expected: Vec<u32> = rows.into_iter().filter(|&row| passes[codes[row as usize] as usize] == 1).collect();
        assert_eq!(selected[..found], expected);
    }
}

#[test]
fn reads_strings_as_texts_unless_a_total_is_amiss() {
    let mut rng = Rng::with_seed(7);
    for _ in 0..500 {
        let before = rng.i32(0..100);
        let mut total = before;
        let mut totals = vec![0; rng.usize(1..40)];
        totals.fill_with(|| {
            total += rng.i32(0..16);
            total
        });
        let bytes: Vec<u8> = (before..total).map(|_| rng.u8(..)).collect();
        let mut texts = vec![[0; 2]; totals.len()];
        assert!(strings::read(&bytes, &totals, before as u32, &mut texts));
        for (row, text) in texts.iter().enumerate() {
            let above = row.checked_sub(1).map_or(before, |above| totals[above]);
            assert_eq!(*text, Text::new(&bytes[(total - totals[row]) as usize..(total - above) as usize]).words());
        }

        let row = rng.usize(..totals.len());
        totals[row] = [-1 - totals[row], total + 1, before - 1][rng.usize(..3)];
        assert!(!strings::read(&bytes, &totals, before as u32, &mut texts));
    }
}
