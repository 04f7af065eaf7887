//! The rows of the join. If the inputs fit in memory, all threads load one cell and then share its tasks. If not, each
//! thread loads and searches cells of its own.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::grid::{Grid, parts_for};
use super::store::{Batch, rows_in};
use super::{Cell, Context};
use crate::column::BATCH_ROWS;
use crate::cycles::search::{Rows, Walk};
use crate::cycles::shape;
use crate::error::Result;
use crate::host::scheduler::{AsyncJob, Job, Workers};
use crate::rows::ColumnSink;

/// Smaller cells mean that each row is indexed more often, so a thread takes part only if it can have this much.
const LEAST_CELL_BYTES: usize = 48 << 20;
/// The places in a cell have 32 bits, and its ids come from several relations.
const MOST_CELL_ROWS: usize = 1 << 30;
/// When spilling is forced, a cell has this part of the largest input: two parts for each variable, and now and then
/// two chunks of a piece.
const FORCED_CELL_DIVISOR: usize = 3;

enum Cells {
    /// An input has no rows.
    None,
    One(Arc<Cell>),
    Many(Arc<Grid>),
}

struct Prepared {
    cells: Cells,
    /// How many threads have memory to search.
    threads: usize,
}

pub struct Output {
    context: Arc<Context>,
    job: AsyncJob<()>,
    prepared: Arc<OnceLock<Prepared>>,
    /// By input.
    rows: Vec<usize>,
    may_weigh: bool,
    readers: AtomicUsize,
}

/// One thread's place in an [`Output`].
#[derive(Default)]
pub struct Reader {
    /// `None` until it has been admitted.
    rows: Option<Rows>,
    search: Option<(Walk, Arc<Cell>)>,
    /// The search has ended, and its cell is kept only for the texts of the last batch.
    is_spent: bool,
}

impl Output {
    pub(super) fn new(context: Context, inputs: Vec<Vec<Batch>>, may_weigh: bool) -> Self {
        let (context, prepared) = (Arc::new(context), Arc::new(OnceLock::new()));
        let rows = inputs.iter().map(|batches| rows_in(batches)).collect();
        let job = AsyncJob::new(context.budget.threads(), |workers| {
            let (context, prepared) = (context.clone(), prepared.clone());
            async move { prepare(&context, inputs, &workers).await.map(|done| _ = prepared.set(done)) }
        });
        Self { context, job, prepared, rows, may_weigh, readers: AtomicUsize::new(0) }
    }

    /// The work that comes before the first row.
    pub fn job(&self) -> &dyn Job {
        &self.job
    }

    pub fn threads(&self) -> usize {
        self.context.budget.threads()
    }

    pub fn progress(&self) -> f64 {
        match self.prepared.get().map(|prepared| &prepared.cells) {
            None => 0.0,
            Some(Cells::None) => 1.0,
            Some(Cells::One(cell)) => cell.tasks.progress(),
            Some(Cells::Many(grid)) => grid.progress(&self.context.plan.shape),
        }
    }

    /// The path that was taken, once the job is finished.
    pub fn report(&self) -> String {
        let rows: Vec<String> = self.rows.iter().map(usize::to_string).collect();
        let path = match self.prepared.get().map(|prepared| &prepared.cells) {
            None | Some(Cells::None) => "nothing to search".to_owned(),
            Some(Cells::One(cell)) => format!("{} indexes, {} hubs split", cell.index_count(), cell.tasks.hubs()),
            Some(Cells::Many(grid)) => format!("spilled, {} cells", grid.choices(&self.context.plan.shape)),
        };
        format!("{} rows, {path}", rows.join(" + "))
    }

    /// The cell that a reader searches after `last`, which is freed first.
    fn next_cell(&self, cells: &Cells, last: Option<(Walk, Arc<Cell>)>) -> Result<Option<Arc<Cell>>> {
        match cells {
            Cells::None => Ok(None),
            Cells::One(cell) => Ok(last.is_none().then(|| cell.clone())),
            Cells::Many(grid) => {
                drop(last);
                let (context, grid) = (self.context.clone(), grid.clone());
                let job = AsyncJob::new(1, |workers| async move {
                    let Some(rows) = grid.take(&context.plan.shape) else { return Ok(None) };
                    Ok(Some(Arc::new(Cell::load(&context, &rows, &workers).await?)))
                });
                job.finish()
            }
        }
    }
}

async fn prepare(context: &Context, inputs: Vec<Vec<Batch>>, workers: &Workers) -> Result<Prepared> {
    let (shape, budget) = (&context.plan.shape, &context.budget);
    let all: Vec<&[Batch]> = shape.relations.iter().map(|relation| &inputs[relation.input][..]).collect();
    let rows: Vec<usize> = all.iter().map(|batches| rows_in(batches)).collect();
    if rows.contains(&0) {
        return Ok(Prepared { cells: Cells::None, threads: 1 });
    }
    let (whole, largest) = (context.footprint(&rows, true), rows.iter().copied().max().unwrap_or(0));
    let memory = budget.available(whole.cell.saturating_add(whole.walk.saturating_mul(workers.threads())));
    let walks = memory.saturating_sub(whole.cell) / whole.walk.max(1);
    let is_forced = budget.host().forces_spilling();
    if !is_forced && (largest <= BATCH_ROWS || walks > 0 && largest <= MOST_CELL_ROWS) {
        let cells = Cells::One(Arc::new(Cell::load(context, &all, workers).await?));
        return Ok(Prepared { cells, threads: if whole.walk == 0 { usize::MAX } else { walks.max(1) } });
    }

    let threads = if is_forced { workers.threads() } else { (memory / LEAST_CELL_BYTES).clamp(1, workers.threads()) };
    let fits = |&most: &usize| {
        let footprint = context.footprint(&rows.iter().map(|&rows| rows.min(most)).collect::<Vec<_>>(), false);
        footprint.cell.saturating_add(footprint.walk) <= memory / threads
    };
    let mut sizes =
        std::iter::successors(Some(largest.min(MOST_CELL_ROWS)), |&rows| (rows > BATCH_ROWS).then(|| rows / 8 * 7));
    let cell_rows =
        if is_forced { largest.div_ceil(FORCED_CELL_DIVISOR) } else { sizes.find(fits).unwrap_or(BATCH_ROWS) };
    // A piece that is being written holds a block, and as much again while that grows.
    let writers = if is_forced { usize::MAX } else { memory / (2 * context.pool.block_size()) };
    let parts = parts_for(shape, largest, cell_rows, writers);
    let grid = Grid::new(context, inputs, [parts, cell_rows, writers], workers).await?;
    Ok(Prepared { cells: Cells::Many(Arc::new(grid)), threads })
}

impl Reader {
    /// Writes the plan's outputs and then the weights, and returns the number of rows, which may be zero. `None` is
    /// the end. The job must be finished.
    pub fn next(&mut self, output: &Output, sink: &mut dyn ColumnSink) -> Result<Option<usize>> {
        let Context { plan, pool, .. } = &*output.context;
        let prepared = output.prepared.get().expect("the job is finished");
        pool.poll()?;
        if self.rows.is_none() && output.readers.fetch_add(1, Relaxed) >= prepared.threads {
            return Ok(None);
        }
        let rows = self.rows.get_or_insert_with(|| {
            let is_output = |&own: &usize| {
                plan.shape
                    .outputs
                    .iter()
                    .any(|output| matches!(*output, shape::Output::Key { variable, .. } if variable == own))
            };
            Rows::new((0..plan.order.len()).filter(is_output), plan.program.rows.len(), output.may_weigh)
        });
        if self.search.is_none() || self.is_spent {
            let cell = output.next_cell(&prepared.cells, self.search.take())?;
            self.search = cell.map(|cell| (Walk::new(pool, plan, &cell), cell));
        }
        let Some((walk, cell)) = &mut self.search else { return Ok(None) };
        rows.clear();
        self.is_spent = !walk.fill(plan, cell, rows)?;
        if !rows.weights.is_empty() {
            cell.write(plan, rows, sink)?;
        }
        Ok(Some(rows.weights.len()))
    }
}
