//! The stored columns of rows, and the marks on them.

use merganser_kernels::asof::{Marks, Payload, PayloadWriter};
use merganser_kernels::column::Kind;

use super::AsOfRule;
use super::ffi::{ColumnView, ValueKind};
use crate::guard::{Guarded, guard};
use crate::host;

impl AsOfRule {
    pub fn new_payload_writer(&self, kinds: &[ValueKind]) -> Guarded<Box<AsOfPayloadWriter>> {
        guard(|| {
            let kinds: Vec<Kind> = kinds.iter().map(|&kind| kind.into()).collect();
            Ok(Box::new(AsOfPayloadWriter(vec![PayloadWriter::new(&self.pool, &kinds)])))
        })
    }

    pub fn finish_payload(&self, writer: Box<AsOfPayloadWriter>) -> Guarded<Box<AsOfPayload>> {
        guard(|| Ok(Box::new(AsOfPayload(Payload::new(writer.0)?))))
    }

    pub fn new_marks(&self, rows: usize) -> Guarded<Box<AsOfMarks>> {
        guard(|| Ok(Box::new(AsOfMarks(Marks::new(&self.pool, rows)?))))
    }
}

/// The writer in use, and then those that it has absorbed.
pub struct AsOfPayloadWriter(Vec<PayloadWriter>);

impl AsOfPayloadWriter {
    pub fn append(&mut self, rows: usize, columns: &[ColumnView]) -> Guarded<()> {
        // SAFETY: C++ passes the views of a live `ColumnViews`.
        guard(|| self.0[0].append(rows, &unsafe { host::columns(columns) }))
    }

    pub fn footprint(&self) -> usize {
        self.0.iter().map(PayloadWriter::footprint).sum()
    }

    #[expect(clippy::boxed_local, reason = "C++ gives up its ownership")]
    pub fn absorb(&mut self, other: Box<Self>) {
        self.0.extend(other.0);
    }
}

pub struct AsOfPayload(Payload);

impl AsOfPayload {
    pub fn gather(&self, column: usize, rows: &[u32], into: &mut [u8], validity: &mut [u64]) -> Guarded<bool> {
        guard(|| Ok(self.0.gather(column, rows, into, validity)))
    }

    pub fn first_row(&self, writer: usize) -> Guarded<u32> {
        guard(|| Ok(self.0.ranges()[writer].start))
    }
}

pub struct AsOfMarks(Marks);

impl AsOfMarks {
    pub fn mark(&self, found: &[u32]) -> Guarded<()> {
        guard(|| {
            self.0.mark(found);
            Ok(())
        })
    }

    pub fn unmarked(&self, first: u32, count: u32, rows: &mut [u32]) -> Guarded<usize> {
        guard(|| Ok(self.0.unmarked(first..first + count, rows)))
    }
}
