//! Whether the leaves of a self-join should read one decoded copy of their file.

use crate::aggjoin::query::{Equality, Query};

/// Keeping a value and reading it back costs about half of decoding it.
const LEAST_READS_PER_COLUMN: usize = 2;
/// The part of the memory limit that the copy may take.
const MEMORY_DIVISOR: f64 = 16.0;
/// Ranges of keys that have this much in common rule out too few rows to matter.
const LEAST_OVERLAP: f64 = 0.9;

#[derive(Clone, Copy)]
pub struct Sharing {
    /// Of the file. `None` if a filter or a join may let a leaf skip a good part of it, which a copy would not.
    rows: Option<f64>,
}

impl Sharing {
    pub(super) fn new(query: &Query) -> Self {
        let overlaps = |key: &Equality| {
            query.input(key.left).range.zip(query.input(key.right).range).is_some_and(|(a, b)| {
                let extent = |low: i64, high: i64| high as f64 - low as f64 + 1.0;
                extent(a.0.max(b.0), a.1.min(b.1)) >= LEAST_OVERLAP * extent(a.0.min(b.0), a.1.max(b.1))
            })
        };
        let whole = query.leaves.iter().all(|leaf| leaf.filter.is_none() && leaf.rows >= leaf.unfiltered_rows)
            && query.equalities.iter().chain(query.outer_joins.iter().flat_map(|join| &join.keys)).all(overlaps);
        Self { rows: whole.then_some(query.leaves[0].rows) }
    }

    /// The leaves read `reads` columns in all, of which `columns` differ. `memory` is the limit in bytes.
    pub fn pays(self, reads: usize, columns: usize, memory: usize) -> bool {
        reads >= LEAST_READS_PER_COLUMN * columns
            && self.rows.is_some_and(|rows| rows * (8 * columns) as f64 <= memory as f64 / MEMORY_DIVISOR)
    }
}
