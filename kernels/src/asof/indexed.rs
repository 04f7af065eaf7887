//! Right rows in memory: as they are being written, and once they can be searched.
//!
//! The row store has the output columns, and then those tested columns that are not among them.

use std::sync::Arc;

use super::spec::Context;
use super::{SideRows, Spec};
use crate::column::{BATCH_ROWS, Column, pack_bits};
use crate::error::Result;
use crate::host::scheduler::Workers;
use crate::ordered::{Index, Log, Time};
use crate::rows::{RowStore, RowWriter, Values, columns_of, is_row};

/// Where each tested right column is in the row store.
pub(crate) fn stored_tested(spec: &Spec) -> Vec<usize> {
    let mut own = spec.right.output.len()..;
    spec.tested_outputs.iter().filter_map(|output| output.or_else(|| own.next())).collect()
}

/// What the row store keeps, of a list with an entry for each output column and one for each tested column.
fn stored<V: Copy>(spec: &Spec, output: &[V], tested: &[V]) -> Vec<V> {
    let own = tested.iter().zip(&spec.tested_outputs).filter(|(_, output)| output.is_none());
    output.iter().chain(own.map(|pair| pair.0)).copied().collect()
}

/// The rows that one thread has seen.
pub(super) struct RightWriter<T> {
    context: Arc<Context>,
    store: RowWriter,
    pub log: Log<T>,
    /// Each key once, in the order of its slot. Only a replay needs them.
    keys: Option<RowWriter>,
}

impl<T: Time> RightWriter<T> {
    pub fn new(context: &Arc<Context>, can_replay: bool) -> Result<Self> {
        let Context { pool, spec } = &**context;
        Ok(Self {
            context: context.clone(),
            store: RowWriter::new(pool, &stored(spec, &spec.right.output, &spec.right.tested)),
            log: Log::new(pool, &spec.keys)?,
            keys: can_replay.then(|| RowWriter::new(pool, &spec.key_kinds())),
        })
    }

    /// Rows lie in the input by their `order`, and where that is equal as they were appended.
    pub fn append(&mut self, rows: SideRows, order: u64) -> Result<()> {
        let spec = &self.context.spec;
        self.store.append(rows.count, &stored(spec, rows.output, rows.search))?;
        let new_key_rows = self.log.append(&spec.points(rows.search), order)?;
        match &mut self.keys {
            Some(keys) if !new_key_rows.is_empty() => keys
                .append(new_key_rows.len(), &columns_of(&Values::pick(spec.key_columns(rows.search), &new_key_rows))),
            _ => Ok(()),
        }
    }

    /// The most memory that the rows need, their share of the index included.
    pub fn footprint(&self) -> usize {
        self.store.footprint() + self.log.footprint() + self.keys.as_ref().map_or(0, RowWriter::footprint)
    }

    /// Gives back what was appended, but with NULL for the keys and the time of a row that cannot match.
    pub fn replay(self, mut visit: impl FnMut(SideRows, u64) -> Result<()>) -> Result<()> {
        let Context { pool, spec } = &*self.context;
        let store = RowStore::new(vec![self.store])?;
        let keys = RowStore::new(vec![self.keys.expect("the writer can replay")])?;
        let mut start = 0;
        while start < self.log.rows() {
            pool.poll()?;
            let mut key_rows = [0; BATCH_ROWS];
            let (order, times) = self.log.replay(start, &mut key_rows);
            let (count, rows) = (times.len(), Vec::from_iter(start as u32..(start + times.len()) as u32));

            let mut time_bytes = vec![0; count * spec.time.bytes()];
            T::write(times, spec.time, &mut time_bytes);
            let usable = key_rows.map(|key| u8::from(is_row(key)));
            let validity: Vec<u64> = usable.as_chunks().0.iter().map(pack_bits).collect();
            // SAFETY: `Context::new` has checked that a time is no text.
            let time = unsafe { Column::new(spec.time, &time_bytes, Some(&validity)) };

            let output = store.values_of(0..spec.right.output.len(), &rows);
            let tested = store.values_of(stored_tested(spec), &rows);
            let keys = keys.values_of(0..spec.keys.columns().len(), &key_rows[..count]);
            let search = [columns_of(&tested), columns_of(&keys), vec![time]].concat();
            visit(SideRows { count, output: &columns_of(&output), search: &search }, order)?;
            start += count;
        }
        Ok(())
    }
}

pub(crate) struct IndexedRows<T> {
    pub store: RowStore,
    pub index: Index<T>,
}

impl<T: Time> IndexedRows<T> {
    /// `writers` is not empty.
    pub(super) async fn build(writers: Vec<RightWriter<T>>, workers: &Workers) -> Result<Self> {
        let pool = writers[0].context.pool.clone();
        let (stores, logs) = writers.into_iter().map(|writer| (writer.store, writer.log)).unzip();
        Ok(Self { store: RowStore::new(stores)?, index: Index::build(&pool, logs, workers).await? })
    }
}
