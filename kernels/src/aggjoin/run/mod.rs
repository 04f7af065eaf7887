//! Running a [`Plan`]. The host reads each leaf after its children, on its own threads. For each leaf it
//!
//! 1. gives batches to any number of [`Sink`]s, and hands each back with [`Execution::combine`];
//! 2. calls [`Execution::advance`], and [`Execution::step`] for each step that this returns, until there are none.
//!
//! After the root, it drains every one of [`Execution::parts`] with an [`Emitter`].

mod accumulate;
mod batch;
mod budget;
mod codes;
mod emit;
mod execution;
mod expand;
mod finish;
mod hub;
mod merge;
mod outer_product;
mod parts;
mod probe;
mod report;
mod restrict;
mod sink;
mod spill;
mod summary;

use std::sync::Arc;

pub use crate::host::Host;
pub use emit::Emitter;
pub use execution::Execution;
pub use finish::ResultColumn;
pub use report::LeafReport;
pub use restrict::KeyFilter;
pub use sink::Sink;

use super::plan::{Node, Plan};
use crate::host::SharedPool;
use crate::keys::KeyFormat;
use budget::Budget;

pub use crate::column::BATCH_ROWS;

/// What every part of one execution shares.
struct Context {
    plan: Arc<Plan>,
    pool: SharedPool,
    budget: Budget,
    /// By leaf, for its table's key.
    table_formats: Vec<KeyFormat>,
    /// By leaf, for the key towards its parent: the table's own, unless it carries groups.
    edge_formats: Vec<KeyFormat>,
}

/// One leaf of one execution.
#[derive(Clone, Copy)]
struct Leaf<'a> {
    context: &'a Context,
    node: &'a Node,
    table_format: &'a KeyFormat,
    edge_format: &'a KeyFormat,
    /// Its summary has a list of entries for each key.
    has_lists: bool,
}

impl Context {
    fn leaf(&self, index: usize) -> Leaf<'_> {
        let node = &self.plan.nodes[index];
        Leaf {
            context: self,
            node,
            table_format: &self.table_formats[index],
            edge_format: &self.edge_formats[index],
            has_lists: index != self.plan.root() && node.carries_groups(),
        }
    }
}
