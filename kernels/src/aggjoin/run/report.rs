//! What `EXPLAIN ANALYZE` and the trace say of a node.

use std::fmt;

/// What a finished node did.
#[derive(Clone, Copy, Debug)]
pub struct NodeReport {
    pub rows: usize,
    /// For a table that is not merged yet, a key counts once for each thread, flush and row of a backlog that had it.
    pub keys: usize,
    pub merged: bool,
    pub direct: bool,
    pub shards: usize,
    pub lists: bool,
    pub coded: bool,
    pub bitmaps: bool,
    pub backlog: bool,
    pub spilled: bool,
    /// In how many orders an ordered node has its rows. Zero for a table.
    pub orders: usize,
    pub merged_times: bool,
}

impl fmt::Display for NodeReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bound = if self.merged { "" } else { "up to " };
        let table = match self.orders {
            0 if self.direct => "direct",
            0 => "hashed",
            1 => "ordered",
            _ => "ordered twice",
        };
        write!(f, "{} rows, {bound}{} keys, {table}", self.rows, self.keys)?;
        if self.shards > 1 {
            write!(f, ", {} shards", self.shards)?;
        }
        [
            (self.lists, ", lists"),
            (self.coded, ", coded"),
            (self.bitmaps, ", bitmaps"),
            (self.merged_times, ", equal times merged"),
            (self.backlog, ", backlog"),
            (self.spilled, ", spilled"),
        ]
        .iter()
        .filter(|note| note.0)
        .try_for_each(|note| f.write_str(note.1))
    }
}
