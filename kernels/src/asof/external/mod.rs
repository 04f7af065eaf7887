//! The join of a right side that did not fit in memory.
//!
//! ```text
//! partition   cuts the right side, at sampled points, into partitions that do fit
//! route       rewrites both sides partition by partition
//! search      indexes a partition and matches its left rows; if the order is free, that is the output
//! reorder     otherwise only the left rows' numbers were routed, and their matches are brought to the rows
//! ```

mod partition;
mod reorder;
mod route;
mod search;

use std::sync::Arc;

pub use partition::{Router, Sample, Splitters};
pub(crate) use route::Routing;
pub(crate) use search::{Partitions, unmatched_task};

use super::memory::ExternalPlan;
use super::pieces::{Piece, count_rows};
use super::spec::Context;
use super::{Output, Spec};
use crate::error::Result;
use crate::host::SharedPool;
use crate::ordered::Time;

pub(crate) struct SpilledRight {
    pub pieces: Vec<Piece>,
    pub sample: Sample,
}

impl SpilledRight {
    /// All threads' rows, in input order.
    pub fn unite(pool: &SharedPool, shares: Vec<Self>) -> Result<Self> {
        let mut all = Self { pieces: Vec::new(), sample: Sample::new(pool) };
        for share in shares {
            all.pieces.extend(share.pieces);
            all.sample.absorb(&share.sample)?;
        }
        all.pieces.sort_by_key(|piece| piece.order);
        Ok(all)
    }

    /// The same rows for another join. Their files last until both have read them.
    pub fn share(&self, pool: &SharedPool) -> Result<Self> {
        let mut sample = Sample::new(pool);
        sample.absorb(&self.sample)?;
        Ok(Self { pieces: self.pieces.clone(), sample })
    }

    /// Chooses the partitions. Also returns the pieces, and a line for the trace.
    pub fn split(mut self, spec: &Spec, plan: ExternalPlan, left: &[Piece]) -> (Splitters, Vec<Piece>, String) {
        let splitters = self.sample.split(spec.comparison, plan.share_of(self.sample.bytes()));
        let (left, right, partitions) = (count_rows(left), count_rows(&self.pieces), splitters.partitions());
        let report = format!("spilled {right} right rows and {left} left rows, to join in {partitions} partitions");
        (splitters, self.pieces, report)
    }
}

/// `left` has the rows of the left input, in order. Also returns a line for the trace.
pub(super) fn join<T: Time>(
    context: &Arc<Context>,
    plan: ExternalPlan,
    right: SpilledRight,
    left: Vec<Piece>,
) -> (Output, String) {
    let (context, spec) = (context.clone(), &context.spec);
    let (splitters, right, report) = right.split(spec, plan, &left);
    let (left_rows, right_rows) = (count_rows(&left), count_rows(&right));

    // Each side is read to be routed, and the left again to be matched.
    let rows_read = left_rows * (2 + u64::from(spec.keeps_order)) + right_rows * (1 + u64::from(spec.right.is_outer));
    let output = Output::new(plan.threads, rows_read, |workers, progress| async move {
        let routing = Routing { splitters: &splitters, plan, workers: &workers, progress: &progress };
        let right = routing.right::<T>(&context, right).await?;
        if context.spec.keeps_order {
            return reorder::join::<T>(&context, routing, right, left).await;
        }
        let left = routing.left::<T>(&context, left).await?;
        search::tasks::<T>(&context, splitters, right, left)
    });
    (output, report)
}
