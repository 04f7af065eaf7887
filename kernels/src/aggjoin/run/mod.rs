//! Running a [`Plan`]. The host reads each leaf after its children, on its own threads. For each leaf it
//!
//! 1. gives batches to any number of [`Sink`]s, and hands each back with [`Execution::combine`];
//! 2. runs the leaf's [`Execution::job`] to its end.
//!
//! After the last leaf, it drains every one of [`Execution::parts`] with an [`Emitter`].

mod accumulate;
mod backlog;
mod bypass;
mod coding;
mod emit;
mod execution;
mod hub;
mod hub_join;
mod input_codes;
mod limits;
mod list_log;
mod merge;
mod nodes;
mod ordered;
mod outer_product;
mod part;
mod partial;
mod repeats;
mod report;
mod restrict;
mod shared;
mod sink;
mod spill;
mod strategy;
mod unpack;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

pub use super::edges::Selection;
pub use emit::{Emitter, ResultColumn};
pub use execution::Execution;
pub use report::NodeReport;
pub use restrict::KeyFilter;
pub use sink::Sink;

use super::edges::Formats;
use super::plan::{Node, Offer, Plan};
use crate::error::Result;
use crate::host::SharedPool;
use crate::keys::KeyTable;
use crate::words::Layout;
use coding::Coding;
use limits::Limits;

/// A hashed table is between a quarter and a half full.
const SLOTS_PER_KEY: usize = 3;

/// What all the nodes of one execution share.
struct Context {
    plan: Arc<Plan>,
    pool: SharedPool,
    limits: Limits,
    /// The formats of each node.
    formats: Vec<Formats>,
    /// The root keeps the codes of its children until it emits. This is set before its first row, unless it is a hub.
    root_coding: OnceLock<Option<Coding>>,
}

/// What the work on one node needs to know.
#[derive(Clone, Copy)]
struct Scope<'a> {
    context: &'a Context,
    node: &'a Node,
    formats: &'a Formats,
}

impl Context {
    fn scope(&self, node: usize) -> Scope<'_> {
        let scope = Scope { context: self, node: &self.plan.nodes[node], formats: &self.formats[node] };
        self.root_coding().filter(|_| node == self.plan.root()).map_or(scope, |coding| coding.apply(scope))
    }

    fn root_coding(&self) -> Option<&Coding> {
        self.root_coding.get()?.as_ref()
    }
}

impl Scope<'_> {
    /// Whether the table becomes lists, and so is sharded by only the first columns of its key.
    fn has_lists(self) -> bool {
        match self.node.offer {
            Offer::Keyed | Offer::Ordered => false,
            Offer::Listed => true,
        }
    }

    /// An empty table for one of `threads` that share the node's rows.
    fn new_table_among(self, threads: usize) -> Result<KeyTable> {
        let Node { states, expected, .. } = self.node;
        let table =
            KeyTable::new(&self.context.pool, &self.formats.table, states.words(), expected.table_rows / threads)?;
        Ok(table.with_states(states).expecting(expected.keys, expected.visits, self.node.expected_bounds()))
    }

    fn new_table(self) -> Result<KeyTable> {
        self.new_table_among(self.context.limits.threads)
    }

    /// Of an entry outside its table: the states, and then the key.
    fn entry_layout(self) -> Layout {
        let mut layout = self.node.states.clone();
        layout.append(self.formats.table.layout());
        layout
    }

    /// What so many entries take in a hashed table and, if there are any, in lists.
    fn hashed_bytes(self, entries: usize) -> usize {
        let words = self.node.states.words() + self.formats.table.words();
        entries.saturating_mul(8 * words * (SLOTS_PER_KEY + usize::from(self.has_lists())))
    }
}

/// A panic has failed the query by the time that anyone finds its lock poisoned.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
