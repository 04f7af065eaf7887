//! Rows that an operator keeps: in memory by number ([`RowStore`]), or where the host may move them to disk
//! ([`SpillFile`]). Values are copied bit for bit; a nested value is a text that the host has encoded.

mod matched;
pub(crate) mod pages;
mod spill;
mod spilled_columns;
mod store;
mod values;

pub use matched::MatchedFlags;
pub use pages::row_ranges;
pub use spill::{SealedFile, Span, SpillFile};
pub use spilled_columns::{ColumnReader, row_bytes, write_columns};
pub use store::{RowStore, RowWriter};
#[cfg(test)]
pub(crate) use values::model;
pub use values::{ColumnSink, Values, columns_of};

/// In place of a row number: there is no such row.
pub const NO_ROW: u32 = u32::MAX;

/// The two greatest numbers are no rows, so that a search can say why it found none.
#[inline]
pub fn is_row(number: u32) -> bool {
    number < NO_ROW - 1
}
