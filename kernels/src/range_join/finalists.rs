//! The last step of an exact cut whose right side has spilled.
//!
//! Each partition gives a left row its own best partners, the *finalists*. They are spilled with their ranks, and the best
//! of them come out once the row has met every partition. A left row is known by its *batch*, which is the order of its
//! piece, and by its number in that batch.

use std::sync::Arc;

use super::exact::{Ranks, are_too_many};
use crate::asof::{Context, Piece, PieceReader, PieceWriter, Progress, SideRows, Task, write_rows};
use crate::column::{Column, Kind, gather};
use crate::error::Result;
use crate::rows::ColumnSink;
use crate::text::Text;

/// Spills finalists: their columns of the result, and for each its left row's number and its rank.
pub(super) fn write(into: &mut PieceWriter, batch: u64, output: &[Column], left: &[u32], ranks: &Ranks) -> Result<()> {
    let ranks: Vec<_> = (0..left.len()).map(|pair| Text::new(ranks.get(pair))).collect();
    let search = &[Column::of_numbers(Kind::U32, left, None), Column::of_texts(&ranks, None)];
    into.append(SideRows { count: left.len(), output, search }, batch).map(drop)
}

/// Gives the best of the finalists.
pub(super) struct Winners {
    context: Arc<Context>,
    rows: u32,
    /// By batch.
    finalists: Vec<Piece>,
    /// The other pieces of the present batch, each with its rows that have won.
    winners: Vec<(Piece, Vec<u32>)>,
    rank_reader: PieceReader,
    output_reader: PieceReader,
}

impl Winners {
    pub fn new(context: &Arc<Context>, rows: u32, mut finalists: Vec<Piece>) -> Self {
        let Context { pool, spec } = &**context;
        finalists.sort_by_key(|piece| piece.order);
        Self {
            context: context.clone(),
            rows,
            finalists,
            winners: Vec::new(),
            rank_reader: PieceReader::new(pool, &[], &[Kind::U32, Kind::Text]),
            output_reader: PieceReader::new(pool, &[&spec.left.output[..], &spec.right.output].concat(), &[]),
        }
    }

    fn choose(&mut self, batch: u64) -> Result<()> {
        let pieces = self.finalists.split_off(self.finalists.partition_point(|piece| piece.order < batch));
        let (mut left, mut ranks, mut sources) = (Vec::new(), Ranks::default(), Vec::new());
        for (number, piece) in pieces.iter().enumerate() {
            self.rank_reader.read(piece, |rows| {
                left.extend(rows.search[0].words(0).iter().map(|&row| row as u32));
                (0..rows.count).for_each(|row| ranks.push(rows.search[1].text(row).bytes()));
                sources.extend((0..rows.count as u32).map(|row| (number, row)));
                self.context.pool.poll()
            })?;
            if number + 1 == pieces.len() || are_too_many(left.len(), self.rows) {
                let (best, all) = (ranks.best(&left, self.rows), std::mem::take(&mut ranks));
                best.iter().for_each(|&pair| ranks.push(all.get(pair as usize)));
                (left, sources) = (gather(&left, &best), gather(&sources, &best));
            }
        }
        self.winners = pieces.into_iter().map(|piece| (piece, Vec::new())).collect();
        sources.into_iter().for_each(|(piece, row)| self.winners[piece].1.push(row));
        Ok(())
    }
}

impl Task for Winners {
    fn next(&mut self, sink: &mut dyn ColumnSink, _: &Progress) -> Result<Option<usize>> {
        if let Some(last) = self.finalists.last().filter(|_| self.winners.is_empty()) {
            self.choose(last.order)?;
        }
        let Some((piece, winners)) = self.winners.pop() else { return Ok(None) };
        self.output_reader.read(&piece, |rows| write_rows(rows.output, Some(&winners), sink, 0))?;
        Ok(Some(winners.len()))
    }
}
