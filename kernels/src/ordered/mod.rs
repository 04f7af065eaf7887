//! An index of rows by key and time, which turns a time into a position among the rows of its key.
//!
//! ```text
//! points --> Log (one for each thread) --> Index: | run of slot 1 | run of slot 2 | ...   (time, row) pairs
//!                                                       ^               ^
//! points --> slots ----------------------> Cursors:  a cursor in each run --> boundaries
//! ```
//!
//! A *time* is any ordering value, and a *point* is a row's key and time. A key's *slot* is its number, and its *run* is
//! its rows in order of time, ties in input order. A *place* is a position among all runs, and a *boundary* is the place
//! at which a time cuts its run. The rows between two bounds are those between two boundaries.

mod cursors;
mod directory;
mod disjoint;
mod distribute;
mod index;
mod interpolation;
mod log;
mod points;
mod search;
mod sort;
mod time;

pub use cursors::{Cursors, Ties};
pub use index::Index;
pub use log::Log;
pub(crate) use log::Slots;
pub use points::Points;
pub use time::Time;
