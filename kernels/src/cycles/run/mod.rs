//! One run of a plan: the host fills a [`Sink`] for each input and thread, and then reads the [`Output`].

mod cell;
mod grid;
mod ids;
mod index;
mod memory;
mod output;
mod store;

use std::sync::{Arc, Mutex};

pub(super) use cell::Cell;
use memory::RowBytes;
pub use output::{Output, Reader};
pub use store::Sink;
use store::{Batch, Extent, Stored, rows_in};

use super::plan::Plan;
use crate::error::Result;
use crate::host::scheduler::lock;
use crate::host::{Budget, SharedPool};

pub struct Execution {
    plan: Arc<Plan>,
    pool: SharedPool,
    budget: Arc<Budget>,
    inputs: Mutex<Vec<Stored>>,
}

/// What is known once all rows have come.
struct Context {
    plan: Arc<Plan>,
    pool: SharedPool,
    budget: Arc<Budget>,
    /// By input, and for the extents then by key.
    extents: Vec<Vec<Extent>>,
    row_bytes: Vec<RowBytes>,
}

impl Execution {
    pub fn new(plan: Arc<Plan>, pool: SharedPool, budget: Budget) -> Self {
        let inputs = Mutex::new(plan.shape.inputs.iter().map(Stored::new).collect());
        Self { plan, pool, budget: Arc::new(budget), inputs }
    }

    /// The most threads that should fill sinks at once.
    pub fn threads(&self) -> usize {
        self.budget.threads()
    }

    pub fn sink(&self, input: usize) -> Sink {
        Sink::new(&self.pool, input, &self.plan.shape.inputs[input])
    }

    pub fn combine(&self, sink: Sink) -> Result<()> {
        let (input, Stored { batches, extents }) = (sink.number, sink.finish()?);
        let stored = &mut lock(&self.inputs)[input];
        stored.batches.extend(batches);
        stored.extents.iter_mut().zip(extents).for_each(|(all, own)| *all = all.unite(own));
        Ok(())
    }

    /// Takes the rows, once every sink is combined. Unless the host `may_weigh` them, each row has a weight of one.
    pub fn output(&self, may_weigh: bool) -> Output {
        let stored =
            std::mem::replace(&mut *lock(&self.inputs), self.plan.shape.inputs.iter().map(Stored::new).collect());
        let (inputs, extents): (Vec<_>, _) = stored.into_iter().map(|input| (input.batches, input.extents)).unzip();
        let row_bytes = |batches: &Vec<Batch>| {
            let mean = |bytes: fn(&Batch) -> usize| {
                batches.iter().map(|batch| bytes(batch) as f64).sum::<f64>() / rows_in(batches).max(1) as f64
            };
            RowBytes { keys: mean(|batch| batch.keys.bytes()), payload: mean(|batch| batch.payload.bytes()) }
        };
        let context = Context {
            plan: self.plan.clone(),
            pool: self.pool.clone(),
            budget: self.budget.clone(),
            extents,
            row_bytes: inputs.iter().map(row_bytes).collect(),
        };
        Output::new(context, inputs, may_weigh)
    }
}
