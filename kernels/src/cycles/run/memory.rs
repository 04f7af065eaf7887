//! What a cell will take, before it is loaded. Each figure is a bound, as the distinct values are not known yet.

use super::Context;
use super::store::Extent;
use crate::cycles::plan::{Step, Trie};

/// Integers are their own ids if their range is at most so many times the rows that have them, or is small anyway.
const DENSE_IDS_PER_ROW: u64 = 2;
const FEW_IDS: u64 = 1024;
const MOST_DENSE_IDS: u64 = 1 << 31;
/// A table has six slots for each key while it grows from half full to twice the size, and a copy of the key takes one.
const SLOTS_PER_KEY: f64 = 7.0;
/// A key's rank, and its entry while the ranks are found.
const BYTES_PER_NUMBERED_KEY: f64 = 28.0;
/// A row while its index is built: a record, and its copy in the sort.
const BYTES_PER_SORTED_ROW: f64 = 24.0;
/// A row in one level of an index: its id, and either its weight or the bounds of its list.
const BYTES_PER_LEVEL_ROW: f64 = 12.0;
/// For each id, the bounds of its list in an index, or its mark in a set.
const BYTES_PER_ID: f64 = 8.0;
/// An id and its weight in a set, with room to grow.
const BYTES_PER_SET_ENTRY: f64 = 18.0;
/// Large buffers take whole huge pages.
const ROUNDING: f64 = 1.25;

/// The mean bytes of an input's stored rows.
#[derive(Clone, Copy)]
pub struct RowBytes {
    pub keys: f64,
    pub payload: f64,
}

pub struct Footprint {
    /// The cell itself, at its peak.
    pub cell: usize,
    /// What each thread needs to search it.
    pub walk: usize,
}

impl Context {
    fn extent(&self, domain: usize) -> Extent {
        let shape = &self.plan.shape;
        let uses = self.plan.domains[domain].variables.iter().flat_map(|&variable| shape.uses(variable));
        uses.map(|(relation, key)| self.extents[shape.relations[relation].input][key])
            .fold(Extent::EMPTY, Extent::unite)
    }

    /// No more of a domain's values can join, in a cell with so many `rows` of each relation.
    fn most_values(&self, domain: usize, rows: &[usize]) -> u64 {
        let fewest = |&variable| self.plan.shape.uses(variable).map(|(relation, _)| rows[relation] as u64).min();
        self.plan.domains[domain].variables.iter().filter_map(fewest).sum()
    }

    /// The range of a domain's values, if they serve as ids in such a cell.
    pub(super) fn dense_extent(&self, domain: usize, rows: &[usize]) -> Option<Extent> {
        let most = (DENSE_IDS_PER_ROW * self.most_values(domain, rows)).clamp(FEW_IDS, MOST_DENSE_IDS);
        Some(self.extent(domain)).filter(|extent| extent.width() <= most)
    }

    /// If the cell `is_whole`, relations of one input share their rows.
    pub(super) fn footprint(&self, rows: &[usize], is_whole: bool) -> Footprint {
        let (plan, relations) = (&self.plan, &self.plan.shape.relations);
        let shares = |a: usize, b: usize| a == b || is_whole && relations[a].input == relations[b].input;
        let mut cell = BYTES_PER_SORTED_ROW * rows.iter().copied().max().unwrap_or(0) as f64;
        let mut ids = Vec::new();
        for (number, domain) in plan.domains.iter().enumerate() {
            let width = self.extent(number).width();
            if self.dense_extent(number, rows).is_some() {
                ids.push(width as f64);
                continue;
            }
            let (relation, _) = plan.shape.uses(domain.variables[0]).next().expect("a variable is in a relation");
            // Two more words are the table's own, and one is the hash of a text.
            let slot = 8 * (3 + domain.columns.iter().map(|column| column.words()).sum::<usize>());
            let key =
                SLOTS_PER_KEY * slot as f64 + BYTES_PER_NUMBERED_KEY + self.row_bytes[relations[relation].input].keys;
            ids.push(self.most_values(number, rows).min(width) as f64);
            cell += key * ids[number];
        }
        let ids = |variable: usize| ids[plan.domain_of[variable]];
        for (number, relation) in
            relations.iter().enumerate().filter(|(own, _)| !(0..*own).any(|other| shares(*own, other)))
        {
            cell += rows[number] as f64
                * (4.0 * (relation.variables.len() + 1) as f64 + self.row_bytes[relation.input].payload);
        }
        for (number, Trie { relation, form }) in plan.program.tries.iter().enumerate() {
            if !plan.program.tries[..number]
                .iter()
                .any(|other| other.form == *form && shares(other.relation, *relation))
            {
                let levels = form.keys.len() - usize::from(!form.lists_rows);
                cell += BYTES_PER_LEVEL_ROW * levels as f64 * rows[*relation] as f64;
                cell += BYTES_PER_ID * ids(relations[*relation].variables[form.keys[0]]);
            }
        }
        let of_set = |set: usize| plan.program.sets[set].map_or(0.0, ids);
        let of_step = |step: &Step| match *step {
            Step::Narrow { outer: set, .. } | Step::Fold { into: set, .. } => {
                (BYTES_PER_ID + BYTES_PER_SET_ENTRY) * of_set(set)
            }
            Step::Filter { into, .. } => BYTES_PER_SET_ENTRY * of_set(into),
            Step::Count { outer: set, inner: Some(_) } | Step::Pairs { to: set, .. } => BYTES_PER_ID * of_set(set),
            Step::Start { .. } | Step::Bind { .. } | Step::Open { .. } | Step::Count { .. } | Step::Finish => 0.0,
        };
        let walk: f64 = plan.program.steps.iter().map(of_step).sum();
        Footprint { cell: (ROUNDING * cell) as usize, walk: (ROUNDING * walk) as usize }
    }
}
