//! The kernels of the patch to DuckDB's table scan. A column crosses as bytes, with the size of one value.

use bytemuck::{cast_slice, cast_slice_mut};
use merganser_kernels::scan::select::{self, Accepts, Bitmap, Integers, Span};
use merganser_kernels::scan::unpack::{self, Packing};
use merganser_kernels::scan::{Integer, nulls, runs, strings};

use crate::guard::{Guarded, guard};

#[cxx::bridge(namespace = "merganser")]
mod ffi {
    struct BitPacking {
        size: usize,
        width: usize,
        frame: u64,
        has_previous: bool,
        previous: u64,
    }

    struct ExpandedRuns {
        runs: usize,
        rows: usize,
    }

    /// Of 4 or 8 bytes each.
    struct ScannedIntegers<'a> {
        size: usize,
        values: &'a [u8],
        validity: &'a [u64],
        /// Empty for all rows.
        rows: &'a [u32],
    }

    struct ConstantComparison {
        constant: u64,
        is_signed: bool,
        less: bool,
        equal: bool,
        greater: bool,
    }

    struct JoinKeyBitmap<'a> {
        low: u64,
        span: u64,
        shift: u32,
        /// Empty if every bit is set.
        words: &'a [u64],
    }

    extern "Rust" {
        fn unpack_integers(packed: &[u8], packing: &BitPacking, values: &mut [u8]) -> Result<bool>;
        fn expand_runs(
            size: usize,
            values: &[u8],
            lengths: &[u16],
            skipped: usize,
            rows: &mut [u8],
        ) -> Result<ExpandedRuns>;
        fn read_strings(bytes: &[u8], totals: &[i32], total_before: u32, texts: &mut [u64]) -> Result<bool>;
        fn clear_listed_nulls(counts: &[u8], list: &[u8], validity: &mut [u64]) -> Result<bool>;
        /// Writes the rows that pass.
        fn select_compared(column: &ScannedIntegers, by: &ConstantComparison, selected: &mut [u32]) -> Result<usize>;
        /// Writes the rows, of `rows` or else of all, whose codes pass.
        fn select_codes(codes: &[u32], passes: &[u8], rows: &[u32], selected: &mut [u32]) -> Result<usize>;
        /// Writes the places, among the column's `rows`, of those that pass.
        fn select_join_keys(column: &ScannedIntegers, keys: &JoinKeyBitmap, selected: &mut [u32]) -> Result<usize>;
    }
}

fn unpack_integers(packed: &[u8], packing: &ffi::BitPacking, values: &mut [u8]) -> Guarded<bool> {
    guard(|| {
        fn typed<T: Integer>(packed: &[u8], packing: &ffi::BitPacking, values: &mut [u8]) -> bool {
            let previous = packing.has_previous.then(|| T::cut(packing.previous));
            let packing = Packing { width: packing.width, frame: T::cut(packing.frame), previous };
            bytemuck::try_cast_slice_mut(values).is_ok_and(|values| unpack::unpack(packed, packing, values))
        }
        Ok(if packing.size == 4 {
            typed::<u32>(packed, packing, values)
        } else {
            typed::<u64>(packed, packing, values)
        })
    })
}

fn expand_runs(
    size: usize,
    values: &[u8],
    lengths: &[u16],
    skipped: usize,
    rows: &mut [u8],
) -> Guarded<ffi::ExpandedRuns> {
    guard(|| {
        let done = match size {
            1 => runs::expand::<1>(cast_slice(values), lengths, skipped, cast_slice_mut(rows)),
            2 => runs::expand::<2>(cast_slice(values), lengths, skipped, cast_slice_mut(rows)),
            4 => runs::expand::<4>(cast_slice(values), lengths, skipped, cast_slice_mut(rows)),
            8 => runs::expand::<8>(cast_slice(values), lengths, skipped, cast_slice_mut(rows)),
            _ => runs::Expanded { runs: 0, rows: 0 },
        };
        Ok(ffi::ExpandedRuns { runs: done.runs, rows: done.rows })
    })
}

fn read_strings(bytes: &[u8], totals: &[i32], total_before: u32, texts: &mut [u64]) -> Guarded<bool> {
    guard(|| Ok(strings::read(bytes, totals, total_before, texts.as_chunks_mut().0)))
}

fn clear_listed_nulls(counts: &[u8], list: &[u8], validity: &mut [u64]) -> Guarded<bool> {
    guard(|| Ok(nulls::clear_listed(counts, list, validity)))
}

impl ffi::ScannedIntegers<'_> {
    fn select<T: Integer>(&self, span: Span<T>, bitmap: Option<Bitmap>, selected: &mut [u32]) -> usize {
        let column = Integers { values: cast_slice(self.values), validity: self.validity };
        match self.rows {
            [] => column.select(span, bitmap, selected),
            rows => column.select_among(rows, span, bitmap, selected),
        }
    }
}

fn select_compared(column: &ffi::ScannedIntegers, by: &ffi::ConstantComparison, out: &mut [u32]) -> Guarded<usize> {
    guard(|| {
        fn typed<T: Integer>(column: &ffi::ScannedIntegers, by: &ffi::ConstantComparison, out: &mut [u32]) -> usize {
            let accepts = Accepts { less: by.less, equal: by.equal, greater: by.greater };
            let span = Span::of_comparison(accepts, T::cut(by.constant), by.is_signed);
            span.map_or(0, |span| column.select(span, None, out))
        }
        let found = if column.size == 4 { typed::<u32>(column, by, out) } else { typed::<u64>(column, by, out) };
        if !column.rows.is_empty() {
            select::places_to_rows(&mut out[..found], column.rows);
        }
        Ok(found)
    })
}

fn select_join_keys(column: &ffi::ScannedIntegers, keys: &ffi::JoinKeyBitmap, out: &mut [u32]) -> Guarded<usize> {
    guard(|| {
        fn typed<T: Integer>(column: &ffi::ScannedIntegers, keys: &ffi::JoinKeyBitmap, out: &mut [u32]) -> usize {
            let bitmap = (!keys.words.is_empty()).then_some(Bitmap { words: keys.words, shift: keys.shift });
            column.select(Span { low: T::cut(keys.low), span: T::cut(keys.span) }, bitmap, out)
        }
        Ok(if column.size == 4 { typed::<u32>(column, keys, out) } else { typed::<u64>(column, keys, out) })
    })
}

fn select_codes(codes: &[u32], passes: &[u8], rows: &[u32], out: &mut [u32]) -> Guarded<usize> {
    guard(|| {
        let found = select::select_codes(codes, passes, Some(rows).filter(|rows| !rows.is_empty()), out);
        if !rows.is_empty() {
            select::places_to_rows(&mut out[..found], rows);
        }
        Ok(found)
    })
}
