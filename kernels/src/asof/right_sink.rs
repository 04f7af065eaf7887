//! One thread's right rows, on their way into the join.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::candidates::Candidates;
use super::external::SpilledRight;
use super::indexed::RightWriter;
use super::pieces::PieceWriter;
use super::spec::Context;
use super::{Join, Sample, SideRows, SmallLeft};
use crate::column::Column;
use crate::error::Result;
use crate::host::scheduler::lock;
use crate::ordered::Time;
use crate::rows::{Values, columns_of};

/// The part of the right side that one thread at a time adds to.
pub(super) enum Share<T> {
    InMemory { writer: Box<RightWriter<T>>, footprint: usize },
    Spilling(Box<SpillingShare>),
}

pub(super) struct SpillingShare {
    writer: PieceWriter,
    sample: Sample,
}

impl SpillingShare {
    fn new(context: &Context) -> Box<Self> {
        Box::new(Self { writer: PieceWriter::new(&context.pool), sample: Sample::new(&context.pool) })
    }

    fn append<T: Time>(&mut self, context: &Context, rows: SideRows, order: u64) -> Result<()> {
        let (first, bytes) = (self.writer.rows(), self.writer.append(rows, order)?);
        self.sample.add(&context.spec.keys, &context.spec.points::<T>(rows.search), order, first, bytes)
    }
}

impl<T: Time> Share<T> {
    pub fn new(join: &Join<T>) -> Result<Self> {
        if join.spilling.load(Relaxed) {
            return Ok(Self::Spilling(SpillingShare::new(&join.context)));
        }
        Ok(Self::InMemory { writer: Box::new(RightWriter::new(&join.context, join.memory.can_spill)?), footprint: 0 })
    }

    fn append(&mut self, join: &Join<T>, rows: SideRows, order: u64) -> Result<()> {
        match self {
            Self::InMemory { writer, footprint } if !join.spilling.load(Relaxed) => {
                writer.append(rows, order)?;
                let before = std::mem::replace(footprint, writer.footprint());
                if !join.memory.admit(rows.count, before, *footprint) {
                    join.spilling.store(true, Relaxed);
                }
                Ok(())
            }
            Self::InMemory { .. } => {
                let in_memory = std::mem::replace(self, Self::new(join)?);
                *self = Self::Spilling(in_memory.into_spilling(&join.context)?);
                self.append(join, rows, order)
            }
            Self::Spilling(share) => share.append::<T>(&join.context, rows, order),
        }
    }

    /// Whether it is known that none of the rows can match.
    pub fn cannot_match(&self) -> bool {
        matches!(self, Self::InMemory { writer, .. } if writer.log.usable_rows() == 0)
    }

    pub fn into_writer(self) -> RightWriter<T> {
        let Self::InMemory { writer, .. } = self else { panic!("a share spills only after its join has begun to") };
        *writer
    }

    fn into_spilling(self, context: &Context) -> Result<Box<SpillingShare>> {
        match self {
            Self::Spilling(share) => Ok(share),
            Self::InMemory { writer, .. } => {
                let mut share = SpillingShare::new(context);
                writer.replay(|rows, order| share.append::<T>(context, rows, order))?;
                Ok(share)
            }
        }
    }

    pub fn into_spilled(self, context: &Context) -> Result<SpilledRight> {
        let SpillingShare { writer, sample } = *self.into_spilling(context)?;
        Ok(SpilledRight { pieces: writer.finish()?, sample })
    }
}

/// For each batch, the host calls [`choose`](Self::choose) and then [`append`](Self::append).
pub struct RightSink<T> {
    join: Arc<Join<T>>,
    share: Share<T>,
    candidates: Option<Candidates<T>>,
    chosen: Option<Vec<u32>>,
}

impl<T: Time> RightSink<T> {
    /// `left` is the left side, if it has been read first.
    pub fn new(join: &Arc<Join<T>>, left: Option<&SmallLeft<T>>) -> Result<Self> {
        let idle = lock(&join.idle).pop();
        let share = idle.map_or_else(|| Share::new(join), Ok)?;
        let candidates = left.and_then(SmallLeft::index).map(|left| Candidates::new(&join.context, left));
        Ok(Self { join: join.clone(), share, candidates: candidates.transpose()?, chosen: None })
    }

    /// False if the left side is known to match nothing.
    pub fn wants_rows(&self) -> bool {
        self.candidates.as_ref().is_none_or(|candidates| candidates.left.usable_rows() > 0)
    }

    /// With a predicate that steps on from the nearest row, any row in a gap can be chosen, and not just the best.
    fn keeps_whole_gaps(&self) -> bool {
        self.join.context.spec.predicate.as_ref().is_some_and(|predicate| predicate.steps())
    }

    /// The rows of a batch that are worth keeping; `None` if all are.
    pub fn choose(&mut self, search: &[Column]) -> Result<Option<&[u32]>> {
        let keeps_whole_gaps = self.keeps_whole_gaps();
        let Some(Candidates { left, filter, .. }) = &mut self.candidates else { return Ok(None) };
        let points = self.join.context.spec.points(search);
        let chosen = if keeps_whole_gaps { filter.eligible(left, &points) } else { filter.admit(left, &points)? };
        self.chosen = (chosen.len() < points.times().len()).then_some(chosen);
        Ok(self.chosen.as_deref())
    }

    /// `output` has the chosen rows only, so the host need not encode the others. `search` is as it was for `choose`.
    /// Batches lie in the input by their `order`, and where that is equal as they are appended.
    pub fn append(&mut self, output: &[Column], search: &[Column], order: u64) -> Result<()> {
        let picked = self.chosen.take().map(|rows| Values::pick(search, &rows));
        let search = picked.as_deref().map_or_else(|| search.to_vec(), columns_of);
        let rows = SideRows { count: search[0].rows(), output, search: &search };
        let keeps_whole_gaps = self.keeps_whole_gaps();
        match &mut self.candidates {
            _ if rows.count == 0 => Ok(()),
            Some(candidates) if !keeps_whole_gaps => candidates.append(&self.join.context, rows, order),
            _ => self.share.append(&self.join, rows, order),
        }
    }

    pub fn finish(mut self) -> Result<()> {
        if let Some(candidates) = self.candidates {
            candidates.finish(&self.join.context, |rows, order| self.share.append(&self.join, rows, order))?;
        }
        lock(&self.join.idle).push(self.share);
        Ok(())
    }
}
