//! Which relations of a bag are the same rows, so that one scan and one index can serve them all.
//!
//! The host gives the scans of a self-join different filters, such as `a >= 1` where the column that `a` is joined to
//! has no lower value. Those drop only rows that join nothing, so a shared scan does without them.

use super::Scanned;
use super::region::Region;
use crate::expression::{ColumnId, Comparison, Constant, Op, Scalar, inequality};
use crate::logical::{Kind, Scan};

/// Up to this, an integer survives its rounding to an `f64`.
const EXACT_MAGNITUDE: f64 = 1e15;

/// A relation that is stored columns under filters.
pub struct Plain<'a> {
    scan: &'a Scan,
    columns: &'a [ColumnId],
    source: usize,
    /// The filters that matter, in its scan and above it.
    filters: Vec<Scalar>,
    /// The filters above its scan that matter.
    pub kept_filters: Vec<Scalar>,
    /// Whether its scan has filters that matter, and others that do not.
    pub scan_filters: [bool; 2],
}

impl<'a> Plain<'a> {
    pub fn new(region: &Region<'a>, relation: usize, scans: &[Scanned]) -> Option<Self> {
        let own = &region.relations[relation];
        let (Kind::Scan(scan), columns) = (&region.plan[own.operator].kind, &region.plan[own.operator].columns) else {
            return None;
        };
        let scanned = scans.iter().find(|scanned| scanned.operator == own.operator)?;
        if !scan.features.is_empty() || scan.columns.iter().any(|column| column.stored.is_none()) {
            return None;
        }
        let matters = |filter: &Scalar| is_implied(region, relation, filter) != Some(true);
        let kept_filters: Vec<Scalar> = own.filters.iter().filter(|filter| matters(filter)).cloned().collect();
        let (mut filters, implied): (Vec<_>, Vec<_>) =
            scanned.filters.iter().flat_map(inequality::conjuncts).partition(matters);
        let scan_filters = [!filters.is_empty(), !implied.is_empty()];
        filters.extend(kept_filters.iter().cloned());
        Some(Self { scan, columns, source: scanned.source, filters, kept_filters, scan_filters })
    }

    /// Whether its scan, less the filters that do not matter, gives the rows of `other`.
    pub fn serves(&self, other: &Self) -> bool {
        let covers =
            |a: &Self, b: &Self| a.filters.iter().all(|own| b.filters.iter().any(|theirs| a.is_same(own, b, theirs)));
        self.source == other.source && self.scan_filters != [true; 2] && covers(self, other) && covers(other, self)
    }

    fn stored(&self, column: ColumnId) -> Option<u64> {
        self.scan.columns[column.index].stored
    }

    /// Whether an expression over its columns computes the same as one over those of `other`.
    pub fn is_same(&self, own: &Scalar, other: &Self, theirs: &Scalar) -> bool {
        let identity = |scalar: &Scalar| scalar.origin.as_ref().map(|origin| origin.identity);
        match (own.as_column(), theirs.as_column()) {
            (Some(own), Some(theirs)) => self.stored(own) == other.stored(theirs),
            _ => {
                (&own.op, own.ty, identity(own), own.arguments.len())
                    == (&theirs.op, theirs.ty, identity(theirs), theirs.arguments.len())
                    && own.arguments.iter().zip(&theirs.arguments).all(|(own, theirs)| self.is_same(own, other, theirs))
            }
        }
    }

    /// A column of `other` as one of its own, by its place in the output.
    pub fn read(&self, other: &Self, column: &Scalar) -> Option<Scalar> {
        let stored = other.stored(column.as_column()?);
        let index = self.columns.iter().position(|&own| self.stored(own) == stored)?;
        Some(Scalar::new(Op::Column(ColumnId { table: 0, index }), column.ty, Vec::new(), None))
    }
}

/// Whether the filter is on a key, and holds for every value that some relation of that key's variable can have.
fn is_implied(region: &Region, relation: usize, filter: &Scalar) -> Option<bool> {
    let key = (relation, filter.arguments.first()?.clone());
    let variable = region.variables.iter().find(|variable| !variable.null_safe && variable.keys.contains(&key))?;
    let holds = |(low, high): (f64, f64)| match (&filter.op, filter.arguments.get(1).map(|bound| &bound.op)) {
        (Op::Compare(Comparison::GreaterOrEqual), Some(&Op::Constant(Constant::Integer(bound)))) => low >= bound as f64,
        (Op::Compare(Comparison::LessOrEqual), Some(&Op::Constant(Constant::Integer(bound)))) => high <= bound as f64,
        _ => false,
    };
    let mut ranges = variable.keys.iter().filter_map(|(relation, key)| stored_range(region, *relation, key));
    Some(filter.op == Op::IsNotNull || ranges.any(holds))
}

fn stored_range(region: &Region, relation: usize, key: &Scalar) -> Option<(f64, f64)> {
    let Kind::Scan(scan) = &region.plan[region.relations[relation].operator].kind else { return None };
    // The magnitude is known only if the statistics are trusted, and describe this column.
    let is_exact =
        key.ty.is_integer() && region.statistics.facts(key).magnitude < EXACT_MAGNITUDE.min(key.ty.magnitude());
    scan.columns[key.as_column().filter(|_| is_exact)?.index].statistics?.range
}
