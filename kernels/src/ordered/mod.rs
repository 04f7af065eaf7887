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
//! at which a time cuts its run. The rows between two bounds are those between two boundaries. An [`Axis`]
//! turns inequalities into such bounds, and [`Zones`] search a second axis between them.

mod band;
mod cursors;
mod directory;
mod disjoint;
mod distribute;
mod index;
mod interpolation;
mod log;
mod points;
mod search;
mod slabs;
mod slot_cache;
mod sort;
mod time;
mod zones;

pub use band::{Axis, Bands, Gap, Inequality, Nulls, PlannedAxis, Times, plan_axes};
pub use cursors::{BandCursors, Cursors, Ties};
pub(crate) use directory::NO_SLOT;
pub use index::Index;
pub use log::Log;
pub(crate) use log::Slots;
pub use points::Points;
pub(crate) use slot_cache::SlotCache;
pub use time::Time;
pub use zones::Zones;
