//! `libduckdb.so` through its C API, for what a shell cannot do: several connections, interrupts, single steps.
//!
//! Every `unsafe` block here calls a function with the signature that `duckdb.h` gives it, on handles that the
//! lifetimes keep open.

use std::ffi::{CStr, CString, c_char, c_void};
use std::marker::PhantomData;
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use libloading::Library;
use merganser_driver::Row;

/// Rows, or DuckDB's error message.
pub type Answer = Result<Vec<Row>, String>;

type Handle = *mut c_void;
/// A `duckdb_result`, whose fields are private.
type RawResult = [usize; 6];

#[repr(C)]
struct RawProgress {
    percentage: f64,
    rows: [u64; 2],
}

const SUCCESS: u32 = 0;
const PENDING_READY: u32 = 0;
const PENDING_ERROR: u32 = 2;

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    unsafe { Library::new(crate::built("build/release/libduckdb.so")) }.expect("`make` builds the library")
});

/// Calls a function of the library. The types of the arguments, and the one after the arrow, make its signature.
macro_rules! call {
    ($name:ident($($argument:expr => $type:ty),*) -> $result:ty) => {
        unsafe {
            let name = stringify!($name);
            LIBRARY.get::<unsafe extern "C" fn($($type),*) -> $result>(name.as_bytes()).expect(name)($($argument),*)
        }
    };
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("SQL has no zero byte")
}

fn owned(text: *const c_char) -> Option<String> {
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// Reads and frees the result that `fill` writes.
fn answer(fill: impl FnOnce(*mut RawResult) -> u32) -> Answer {
    let mut storage = RawResult::default();
    let result = &raw mut storage;
    let value = |column, row| {
        let text = call!(duckdb_value_varchar(result => *mut RawResult, column => u64, row => u64) -> *mut c_char);
        let value = owned(text).unwrap_or("NULL".into());
        call!(duckdb_free(text => *mut c_char) -> ());
        value
    };
    let answer = if fill(result) == SUCCESS {
        let columns = call!(duckdb_column_count(result => *mut RawResult) -> u64);
        let rows = call!(duckdb_row_count(result => *mut RawResult) -> u64);
        Ok((0..rows).map(|row| (0..columns).map(|column| value(column, row)).collect()).collect())
    } else {
        Err(owned(call!(duckdb_result_error(result => *mut RawResult) -> *const c_char)).unwrap_or_default())
    };
    call!(duckdb_destroy_result(result => *mut RawResult) -> ());
    answer
}

pub struct Database(Handle);
pub struct Connection<'a>(Handle, PhantomData<&'a Database>);
pub struct Prepared<'a>(Handle, PhantomData<&'a Connection<'a>>);

// SAFETY: DuckDB locks a database and a connection itself.
unsafe impl Sync for Database {}
unsafe impl Sync for Connection<'_> {}

impl Database {
    pub fn in_memory() -> Self {
        let mut handle = ptr::null_mut();
        assert_eq!(call!(duckdb_open(ptr::null() => *const c_char, &raw mut handle => *mut Handle) -> u32), SUCCESS);
        Self(handle)
    }

    pub fn connect(&self) -> Connection<'_> {
        let mut handle = ptr::null_mut();
        assert_eq!(call!(duckdb_connect(self.0 => Handle, &raw mut handle => *mut Handle) -> u32), SUCCESS);
        Connection(handle, PhantomData)
    }
}

impl Connection<'_> {
    pub fn try_rows(&self, sql: &str) -> Answer {
        let sql = c_string(sql);
        answer(
            |result| call!(duckdb_query(self.0 => Handle, sql.as_ptr() => *const c_char, result => *mut RawResult) -> u32),
        )
    }

    /// The rows of the last statement. Panics on an error.
    pub fn rows(&self, sql: &str) -> Vec<Row> {
        self.try_rows(sql).unwrap_or_else(|error| panic!("{error}\nin {sql}"))
    }

    pub fn number(&self, sql: &str) -> u64 {
        self.rows(sql)[0][0].parse().expect("the query gives a number")
    }

    pub fn uses(&self, operator: &str, query: &str) -> bool {
        self.rows(&format!("EXPLAIN (FORMAT json) {query}"))[0][1].contains(&format!("\"{operator}\""))
    }

    pub fn prepare(&self, sql: &str) -> Prepared<'_> {
        let (text, mut handle) = (c_string(sql), ptr::null_mut());
        let state = call!(duckdb_prepare(self.0 => Handle, text.as_ptr() => *const c_char, &raw mut handle => *mut Handle) -> u32);
        assert_eq!(state, SUCCESS, "cannot prepare {sql}");
        Prepared(handle, PhantomData)
    }

    pub fn interrupt(&self) {
        call!(duckdb_interrupt(self.0 => Handle) -> ());
    }

    /// Runs a query, and interrupts it after `delay`. Also gives the time from then until the query returned.
    pub fn interrupt_after(&self, sql: &str, delay: Duration) -> (Answer, Duration) {
        let (running, finished) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let interrupter = scope.spawn(move || {
                let mut first = None;
                // Again and again, for a query forgets an interrupt that came before it began.
                let mut wait = delay;
                while finished.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                    first.get_or_insert_with(Instant::now);
                    self.interrupt();
                    wait = Duration::from_millis(500);
                }
                first
            });
            let answer = self.try_rows(sql);
            let end = Instant::now();
            drop(running);
            let start = interrupter.join().expect("an interrupt does not panic");
            (answer, end.saturating_duration_since(start.unwrap_or(end)))
        })
    }

    /// What the progress bar would show, in percent. It is negative if an operator cannot tell.
    pub fn progress(&self) -> f64 {
        call!(duckdb_query_progress(self.0 => Handle) -> RawProgress).percentage
    }
}

impl Prepared<'_> {
    pub fn rows(&self) -> Answer {
        answer(|result| call!(duckdb_execute_prepared(self.0 => Handle, result => *mut RawResult) -> u32))
    }

    /// Runs the statement a short task at a time, and calls `between` after each. With one thread, nothing else runs.
    pub fn step_through(&self, mut between: impl FnMut()) -> Answer {
        let mut pending = ptr::null_mut();
        let mut state = match call!(duckdb_pending_prepared(self.0 => Handle, &raw mut pending => *mut Handle) -> u32) {
            SUCCESS => call!(duckdb_pending_execute_task(pending => Handle) -> u32),
            _ => PENDING_ERROR,
        };
        while state != PENDING_READY && state != PENDING_ERROR {
            between();
            state = call!(duckdb_pending_execute_task(pending => Handle) -> u32);
        }
        let answer = match state {
            PENDING_READY => {
                answer(|result| call!(duckdb_execute_pending(pending => Handle, result => *mut RawResult) -> u32))
            }
            _ => Err(owned(call!(duckdb_pending_error(pending => Handle) -> *const c_char)).unwrap_or_default()),
        };
        call!(duckdb_destroy_pending(&raw mut pending => *mut Handle) -> ());
        answer
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        call!(duckdb_close(&raw mut self.0 => *mut Handle) -> ());
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        call!(duckdb_disconnect(&raw mut self.0 => *mut Handle) -> ());
    }
}

impl Drop for Prepared<'_> {
    fn drop(&mut self) {
        call!(duckdb_destroy_prepare(&raw mut self.0 => *mut Handle) -> ());
    }
}
