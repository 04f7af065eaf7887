//! What both operators pass across the bridge: columns, and DuckDB's buffer manager.

use std::slice;
use std::sync::Arc;

use cxx::{SharedPtr, UniquePtr};
use merganser_kernels::column::{Codes, Column, Kind};
use merganser_kernels::error::{Error, Result};
use merganser_kernels::host::{Block, Budget, Host, Pool, SharedPool};

#[cxx::bridge(namespace = "merganser")]
pub mod ffi {
    /// How a value lies in memory.
    #[derive(Debug)]
    enum ValueKind {
        I8,
        I16,
        I32,
        I64,
        I128,
        U8,
        U16,
        U32,
        U64,
        U128,
        F32,
        F64,
        Text,
    }

    /// A flat vector. Only `ColumnViews` makes these, and keeps the buffers alive.
    #[derive(Clone, Copy)]
    struct ColumnView {
        kind: ValueKind,
        data: *const u8,
        /// Null if every row is valid.
        validity: *const u64,
        rows: usize,
        /// The fields of [`Codes`](super::Codes). `codes` is null if there are none.
        codes: *const u32,
        code_count: usize,
        dictionary: u64,
    }

    unsafe extern "C++" {
        include!("host/host_pool.hpp");

        type HostPool;
        type HostBlock;

        #[rust_name = "panic_is_due"]
        fn PanicIsDue(self: &HostPool) -> bool;
        #[rust_name = "reserve"]
        fn Reserve(self: &HostPool, bytes: usize) -> Result<()>;
        #[rust_name = "release"]
        fn Release(self: &HostPool, bytes: usize);
        #[rust_name = "poll"]
        fn Poll(self: &HostPool) -> Result<()>;
        #[rust_name = "limit"]
        fn Limit(self: &HostPool) -> usize;
        #[rust_name = "block_size"]
        fn BlockSize(self: &HostPool) -> usize;
        #[rust_name = "store"]
        fn Store(self: &HostPool, bytes: &[u8]) -> Result<UniquePtr<HostBlock>>;
        #[rust_name = "threads"]
        fn Threads(self: &HostPool) -> usize;
        #[rust_name = "grant"]
        fn Grant(self: &HostPool, wanted: usize) -> usize;
        #[rust_name = "forces_spilling"]
        fn ForcesSpilling(self: &HostPool) -> bool;
        #[rust_name = "can_spill"]
        fn CanSpill(self: &HostPool) -> bool;
        #[rust_name = "operator_limit"]
        fn OperatorLimit(self: &HostPool) -> usize;
        #[rust_name = "read"]
        fn Read(self: &HostBlock, offset: usize, into: &mut [u8]) -> Result<()>;
    }

    impl SharedPtr<HostPool> {}
    impl Vec<ValueKind> {}
}

impl From<ffi::ValueKind> for Kind {
    fn from(kind: ffi::ValueKind) -> Self {
        match kind {
            ffi::ValueKind::I8 => Self::I8,
            ffi::ValueKind::I16 => Self::I16,
            ffi::ValueKind::I32 => Self::I32,
            ffi::ValueKind::I64 => Self::I64,
            ffi::ValueKind::I128 => Self::I128,
            ffi::ValueKind::U8 => Self::U8,
            ffi::ValueKind::U16 => Self::U16,
            ffi::ValueKind::U32 => Self::U32,
            ffi::ValueKind::U64 => Self::U64,
            ffi::ValueKind::U128 => Self::U128,
            ffi::ValueKind::F32 => Self::F32,
            ffi::ValueKind::F64 => Self::F64,
            ffi::ValueKind::Text => Self::Text,
            _ => panic!("{kind:?} is not a kind of value"),
        }
    }
}

/// # Safety
/// The view is as `ColumnViews` made it: it points to a flat vector of `rows` values, which outlives the borrow.
pub unsafe fn column(view: &ffi::ColumnView) -> Column<'_> {
    let kind = Kind::from(view.kind);
    // SAFETY: the caller's promise.
    unsafe {
        let bytes = if view.rows == 0 { &[] } else { slice::from_raw_parts(view.data, view.rows * kind.bytes()) };
        let validity = (!view.validity.is_null()).then(|| slice::from_raw_parts(view.validity, view.rows.div_ceil(64)));
        let column = Column::new(kind, bytes, validity);
        if view.codes.is_null() {
            return column;
        }
        let rows = slice::from_raw_parts(view.codes, view.rows);
        column.with_codes(Codes { dictionary: view.dictionary, count: view.code_count, rows })
    }
}

/// # Safety
/// As for [`column`], of each view.
pub unsafe fn columns(views: &[ffi::ColumnView]) -> Vec<Column<'_>> {
    // SAFETY: the caller's promise.
    views.iter().map(|view| unsafe { column(view) }).collect()
}

// SAFETY: both only call DuckDB's memory managers and read the interrupt flag, which are thread-safe.
unsafe impl Send for ffi::HostPool {}
unsafe impl Sync for ffi::HostPool {}
unsafe impl Send for ffi::HostBlock {}
unsafe impl Sync for ffi::HostBlock {}

struct BufferManager(SharedPtr<ffi::HostPool>);
struct StoredBlock(UniquePtr<ffi::HostBlock>);

pub fn pool(host: SharedPtr<ffi::HostPool>) -> SharedPool {
    Arc::new(BufferManager(host))
}

pub fn budget(host: SharedPtr<ffi::HostPool>) -> Budget {
    Budget::new(Box::new(BufferManager(host)))
}

/// Carries a C++ exception through the kernels. It reaches DuckDB again as it was.
pub fn host_error(exception: cxx::Exception) -> Error {
    Error::Host(exception.what().to_owned())
}

impl Pool for BufferManager {
    fn reserve(&self, bytes: usize) -> Result<()> {
        assert!(!self.0.panic_is_due(), "debug_kernel_panic_at is set");
        self.0.reserve(bytes).map_err(host_error)
    }

    fn release(&self, bytes: usize) {
        self.0.release(bytes);
    }

    fn poll(&self) -> Result<()> {
        self.0.poll().map_err(host_error)
    }

    fn limit(&self) -> usize {
        self.0.limit()
    }

    fn block_size(&self) -> usize {
        self.0.block_size()
    }

    fn store(&self, bytes: &[u8]) -> Result<Box<dyn Block>> {
        Ok(Box::new(StoredBlock(self.0.store(bytes).map_err(host_error)?)))
    }
}

impl Host for BufferManager {
    fn threads(&self) -> usize {
        self.0.threads()
    }

    fn grant(&self, wanted: usize) -> usize {
        self.0.grant(wanted)
    }

    fn forces_spilling(&self) -> bool {
        self.0.forces_spilling()
    }

    fn can_spill(&self) -> bool {
        self.0.can_spill()
    }

    fn operator_limit(&self) -> usize {
        self.0.operator_limit()
    }
}

impl Block for StoredBlock {
    fn read(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        self.0.read(offset, into).map_err(host_error)
    }
}
