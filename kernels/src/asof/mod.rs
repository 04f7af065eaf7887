//! ASOF joins without a sort.
//!
//! ```text
//! right rows --> RightSink --+--> fits in memory: row store and ordered index
//!                  ^         |                        ^
//!       GapFilter  |         |       left rows --> LeftStream --> Matcher --> output, at once
//!                  |         |                        |
//! left rows --> SmallLeft    +--> does not: pieces <--+--> external join --> Output, after the left's end
//! ```
//!
//! A [`Join`] holds the right side, and decides whether it spills. A left row finds its nearest right row with a
//! [`Searcher`], and a [`Walk`] goes on from there if there is an extra predicate. A [`SmallLeft`] is read first, so that a
//! [`GapFilter`] can drop the right rows that cannot be chosen. [`adjacent`] stands apart: it serves DuckDB's own operator.

pub mod adjacent;
mod candidates;
pub mod dimension;
mod external;
mod gaps;
mod indexed;
mod join;
mod matcher;
mod memory;
#[cfg(test)]
pub(crate) mod model;
mod nearest;
mod output;
mod pieces;
mod right_sink;
mod small_left;
mod spec;
mod stream;
#[cfg(test)]
pub(crate) mod tests;
mod walk;

pub use external::{Router, Sample, Splitters};
pub use gaps::GapFilter;
pub use join::Join;
pub use matcher::{PairTest, Predicate};
pub use nearest::Searcher;
pub use output::{Output, OutputReader};
pub use right_sink::RightSink;
pub use small_left::{ScanFilter, SmallLeft, SmallLeftSink, left_is_small};
pub use spec::{Comparison, Side, SideRows, Spec};
pub use stream::LeftStream;
pub use walk::{Verdict, Walk};

// A range join keeps its right side as an ASOF join does, in memory and spilled.
pub(crate) use {
    external::{Partitions, Routing, SpilledRight, unmatched_task},
    indexed::{IndexedRows, stored_tested},
    join::Right,
    memory::ExternalPlan,
    output::{Progress, Sequence, Task, Tasks, write_rows},
    pieces::{Piece, PieceReader, PieceWriter, count_rows},
    spec::Context,
};

use crate::rows::NO_ROW;

/// In place of a right row: a bound failed, so no row further away can qualify, in this partition or any other.
const OUT_OF_BOUNDS: u32 = NO_ROW - 1;
