//! The search of one cell's indexes: the [steps](super::plan::Step) of a plan, on one thread.

mod bitmap;
mod chosen;
mod rows;
mod set;
mod tasks;
mod walk;

pub use rows::Rows;
pub use tasks::Tasks;
pub use walk::Walk;

/// Ids with their weights.
#[derive(Clone, Copy)]
pub struct List<'a> {
    pub ids: &'a [u32],
    /// `None` if they are all one.
    pub weights: Option<&'a [u64]>,
}

/// One level of an index.
#[derive(Clone, Copy)]
pub struct Lists<'a> {
    /// Where each list begins and ends among the `entries`: by id at level 0, and below by the place in the level above.
    pub bounds: &'a [[u32; 2]],
    /// Each list is in ascending order, and has no id twice.
    pub entries: List<'a>,
}

impl List<'_> {
    #[inline(always)]
    fn slice(self, [start, end]: [u32; 2]) -> Self {
        let range = start as usize..end as usize;
        Self { ids: &self.ids[range.clone()], weights: self.weights.map(|weights| &weights[range]) }
    }

    #[inline(always)]
    fn weight(self, place: usize) -> u64 {
        self.weights.map_or(1, |weights| weights[place])
    }

    /// Weights saturate, here and throughout. AGGJOIN raises the error if such a count reaches a result.
    fn total(self) -> u64 {
        self.weights
            .map_or(self.ids.len() as u64, |weights| weights.iter().fold(0, |sum, &one| sum.saturating_add(one)))
    }
}
