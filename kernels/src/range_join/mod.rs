//! RANGE_STREAM: joins on inequalities, in time that follows the inputs and the output.
//!
//! ```text
//! right rows --> times on each axis --> row store and ordered index, or spilled partitions, as for an ASOF join
//!                                                   ^
//! left rows --> bands --> places within them --> zones of a second axis --> extra predicate --> pairs
//! ```
//!
//! The *right* side is the one that is indexed, and [`matching`] chooses which that is. A [`Cut`] keeps only each left
//! row's best partners, for a query that asks for its latest or its nearest rows. It may keep a few more, unless it is
//! [`Exact`].

mod cut;
mod exact;
mod external;
mod finalists;
mod join;
mod matcher;
pub mod matching;
mod shape;
#[cfg(test)]
mod tests;

pub use cut::{Best, Cut};
pub use exact::{Exact, MOST_EXACT_ROWS, TieBreak};
pub use join::{Probed, RangeJoin, RangeSink, RangeStream};
pub use shape::{Shape, Yield};
