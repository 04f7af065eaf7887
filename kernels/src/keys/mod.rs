//! Keys of any type and any number of columns, and the table that gives each key a number: its *slot*.
//!
//! ```text
//! columns --KeyFormat::encode--> Keys (word columns) --KeyTable--> slots --> rows of the caller's words
//! ```

mod compare;
mod direct;
mod format;
mod hashed;
mod numbering;
mod table;

pub use direct::{Bounds, Grid};
pub use format::{KeyColumn, KeyFormat, Keys};
pub use numbering::Numbering;
pub use table::{KeyTable, Shards, SharedGrid, SharedShards, StoredState};
