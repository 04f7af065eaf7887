//! Spilled rows of a side, in *pieces* of at most a batch. Output and search columns lie in separate files, so either
//! can be read, or freed, without the other.

use std::ops::Range;

use super::{Side, SideRows, Spec};
use crate::column::{BATCH_ROWS, Column, Kind};
use crate::error::Result;
use crate::host::SharedPool;
use crate::rows::{ColumnReader, Span, SpillFile, row_bytes, write_columns};

/// A piece is read whole, so a batch of wide rows is cut into pieces of about this size.
const PIECE_BYTES: usize = 1 << 20;

#[derive(Clone, Default)]
pub(crate) struct Piece {
    pub rows: usize,
    /// Pieces lie in the input in this order, and where it is equal in the order written.
    pub order: u64,
    /// How many rows the writer had written before.
    pub first: u64,
    pub output: Span,
    pub search: Span,
}

impl Piece {
    pub fn bytes(&self) -> u64 {
        (self.output.bytes() + self.search.bytes()) as u64
    }
}

pub(crate) fn count_rows(pieces: &[Piece]) -> u64 {
    pieces.iter().map(|piece| piece.rows as u64).sum()
}

pub(super) fn count_bytes(pieces: &[Piece]) -> u64 {
    pieces.iter().map(Piece::bytes).sum()
}

/// What the output columns of one row take on average.
pub(super) fn output_row_bytes(pieces: &[Piece]) -> u64 {
    pieces.iter().map(|piece| piece.output.bytes() as u64).sum::<u64>().div_ceil(count_rows(pieces).max(1))
}

/// Cuts `items` into consecutive groups that weigh at most `most`, unless one item alone does.
pub(super) fn cut<I>(items: impl IntoIterator<Item = I>, most: u64, weigh: impl Fn(&I) -> u64) -> Vec<Vec<I>> {
    let (mut groups, mut weight) = (Vec::<Vec<I>>::new(), 0);
    for item in items {
        let own = weigh(&item);
        weight += own;
        match groups.last_mut() {
            Some(group) if weight <= most => group.push(item),
            _ => {
                groups.push(vec![item]);
                weight = own;
            }
        }
    }
    groups
}

pub(crate) struct PieceWriter {
    files: [SpillFile; 2],
    /// Each piece, and where its output and its search columns lie.
    pieces: Vec<(Piece, [Range<u64>; 2])>,
    rows: u64,
    /// What each row counts for, beside its own bytes, when a batch is cut into pieces.
    extra_row_bytes: u64,
}

impl PieceWriter {
    pub fn new(pool: &SharedPool) -> Self {
        Self::with_extra_row_bytes(pool, 0)
    }

    pub fn with_extra_row_bytes(pool: &SharedPool, extra_row_bytes: u64) -> Self {
        Self { files: [(); 2].map(|()| SpillFile::new(pool)), pieces: Vec::new(), rows: 0, extra_row_bytes }
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Returns the bytes that the rows take.
    pub fn append(&mut self, rows: SideRows, order: u64) -> Result<u64> {
        let mut bytes = vec![0; rows.count];
        row_bytes(rows.output, &mut bytes);
        row_bytes(rows.search, &mut bytes);
        let total: u64 = bytes.iter().map(|&bytes| bytes as u64).sum();
        if rows.count <= BATCH_ROWS && total + rows.count as u64 * self.extra_row_bytes <= PIECE_BYTES as u64 {
            self.write(rows, order)?;
            return Ok(total);
        }
        let (extra, least) = (self.extra_row_bytes, (PIECE_BYTES / BATCH_ROWS) as u64);
        let weigh = |&row: &u32| (bytes[row as usize] as u64 + extra).max(least);
        for numbers in cut(0..rows.count as u32, PIECE_BYTES as u64, weigh) {
            rows.with_picked(&numbers, |rows| self.write(rows, order))?;
        }
        Ok(total)
    }

    /// Appends rows that have no search columns.
    pub fn append_output(&mut self, count: usize, output: &[Column], order: u64) -> Result<()> {
        self.append(SideRows { count, output, search: &[] }, order).map(drop)
    }

    fn write(&mut self, rows: SideRows, order: u64) -> Result<()> {
        if rows.count > 0 {
            let [output, search] = &mut self.files;
            let ranges = [write_columns(output, rows.output)?, write_columns(search, rows.search)?];
            self.pieces.push((Piece { rows: rows.count, order, first: self.rows, ..Piece::default() }, ranges));
            self.rows += rows.count as u64;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<Piece>> {
        let [outputs, searches] = self.files;
        let (outputs, searches) = (outputs.seal()?, searches.seal()?);
        let locate = |(piece, [output, search]): (Piece, [Range<u64>; 2])| Piece {
            output: outputs.span(output),
            search: searches.span(search),
            ..piece
        };
        Ok(self.pieces.into_iter().map(locate).collect())
    }
}

/// Reads one piece at a time. Its rows hold until the next is read.
pub(crate) struct PieceReader {
    output: (ColumnReader, Vec<Kind>),
    search: (ColumnReader, Vec<Kind>),
}

impl PieceReader {
    /// With no kinds for the output or the search columns, those are not read.
    pub fn new(pool: &SharedPool, output: &[Kind], search: &[Kind]) -> Self {
        Self { output: (ColumnReader::new(pool), output.to_vec()), search: (ColumnReader::new(pool), search.to_vec()) }
    }

    pub fn of_side(pool: &SharedPool, spec: &Spec, side: &Side) -> Self {
        Self::new(pool, &side.output, &spec.search_kinds(side))
    }

    pub fn read<R>(&mut self, piece: &Piece, visit: impl FnOnce(SideRows) -> Result<R>) -> Result<R> {
        let output = self.output.0.read(&piece.output, &self.output.1, piece.rows)?;
        let search = self.search.0.read(&piece.search, &self.search.1, piece.rows)?;
        visit(SideRows { count: piece.rows, output: &output, search: &search })
    }
}
