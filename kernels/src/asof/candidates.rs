//! One thread's right rows that a small left side may choose, as its [`GapFilter`] names them.

use std::sync::Arc;

use super::pieces::{Piece, PieceReader, PieceWriter, count_rows};
use super::spec::Context;
use super::{GapFilter, SideRows};
use crate::error::Result;
use crate::ordered::{Index, Time};
use crate::rows::{Values, columns_of};

/// The candidates of the last batch. In an input in order of time the next batch beats most, which then are never written.
struct Pending {
    count: usize,
    output: Vec<Values<'static>>,
    search: Vec<Values<'static>>,
    order: u64,
}

pub(super) struct Candidates<T> {
    pub left: Arc<Index<T>>,
    pub filter: GapFilter<T>,
    /// The candidates that survived the last weeding, and those that have come since.
    weeded: Vec<Piece>,
    writer: PieceWriter,
    pending: Option<Pending>,
    /// How many candidates come before the pending ones.
    written: usize,
}

impl<T: Time> Candidates<T> {
    pub fn new(Context { pool, spec }: &Context, left: &Arc<Index<T>>) -> Result<Self> {
        let (filter, writer) = (GapFilter::new(pool, left, spec.comparison)?, PieceWriter::new(pool));
        Ok(Self { left: left.clone(), filter, weeded: Vec::new(), writer, pending: None, written: 0 })
    }

    /// Takes the rows that the filter has just admitted.
    pub fn append(&mut self, context: &Context, rows: SideRows, order: u64) -> Result<()> {
        self.write_pending()?;
        match Values::detach(rows.output).zip(Values::detach(rows.search)) {
            Some((output, search)) => self.pending = Some(Pending { count: rows.count, output, search, order }),
            None => self.write(rows, order)?,
        }
        if self.filter.needs_weeding() { self.weed(context) } else { Ok(()) }
    }

    /// Gives `visit` the best row of each gap.
    pub fn finish(mut self, context: &Context, visit: impl FnMut(SideRows, u64) -> Result<()>) -> Result<()> {
        self.weed(context)?;
        self.visit_survivors(context, &self.weeded, visit)
    }

    fn write(&mut self, rows: SideRows, order: u64) -> Result<()> {
        self.written += rows.count;
        self.writer.append(rows, order).map(drop)
    }

    fn write_pending(&mut self) -> Result<()> {
        let Some(Pending { count, output, search, order }) = self.pending.take() else { return Ok(()) };
        let survivors = self.filter.weed_some(self.written, count);
        let rows = SideRows { count, output: &columns_of(&output), search: &columns_of(&search) };
        rows.with_picked(&survivors, |rows| self.write(rows, order))
    }

    /// Puts what the `writer` has after the weeded candidates.
    fn seal(&mut self, writer: PieceWriter) -> Result<()> {
        let before = count_rows(&self.weeded);
        self.weeded.extend(writer.finish()?.into_iter().map(|piece| Piece { first: before + piece.first, ..piece }));
        Ok(())
    }

    fn survivors(&self, piece: &Piece) -> Vec<u32> {
        self.filter.survivors(piece.first as usize, piece.rows)
    }

    /// Gives `visit` those rows of the `pieces` that are still the best of their gap.
    fn visit_survivors(
        &self,
        Context { pool, spec }: &Context,
        pieces: &[Piece],
        mut visit: impl FnMut(SideRows, u64) -> Result<()>,
    ) -> Result<()> {
        let mut reader = PieceReader::of_side(pool, spec, &spec.right);
        for (piece, survivors) in pieces.iter().map(|piece| (piece, self.survivors(piece))) {
            if !survivors.is_empty() {
                reader.read(piece, |rows| rows.with_picked(&survivors, |rows| visit(rows, piece.order)))?;
            }
        }
        Ok(())
    }

    /// Drops the candidates that have been beaten. In an input in order of time, those are among the last.
    fn weed(&mut self, context: &Context) -> Result<()> {
        self.write_pending()?;
        let new = std::mem::replace(&mut self.writer, PieceWriter::new(&context.pool));
        self.seal(new)?;
        let whole = self.weeded.iter().take_while(|piece| self.survivors(piece).len() == piece.rows).count();
        let (rest, mut kept) = (self.weeded.split_off(whole), PieceWriter::new(&context.pool));
        self.visit_survivors(context, &rest, |rows, order| kept.append(rows, order).map(drop))?;
        self.seal(kept)?;
        self.written = count_rows(&self.weeded) as usize;
        self.filter.weed(&context.pool)
    }
}
