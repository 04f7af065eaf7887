//! Signals and clocks.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;
use std::{fmt, mem};

use crate::engine;
use crate::error::{Result, fail};

/// Ctrl-C this often, with no reaction, ends the process: it may be waiting for input that never comes.
const INTERRUPTS_TO_EXIT: u32 = 3;

static INTERRUPTS: AtomicU32 = AtomicU32::new(0);

extern "C" fn on_interrupt(_: c_int) {
    if INTERRUPTS.fetch_add(1, Relaxed) + 1 >= INTERRUPTS_TO_EXIT {
        // SAFETY: `_exit` may be called from a signal handler.
        unsafe { libc::_exit(1) };
    }
    engine::interrupt();
}

pub fn handle_signals() {
    // SAFETY: the handler only touches atomics.
    unsafe {
        libc::signal(libc::SIGINT, on_interrupt as extern "C" fn(c_int) as libc::sighandler_t);
        // A closed pipe becomes an error, so that the database is closed and its temporary files are removed.
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
    }
}

pub fn interrupted() -> bool {
    INTERRUPTS.load(Relaxed) > 0
}

pub fn check_interrupt() -> Result {
    if interrupted() { fail("INTERRUPT Error: Interrupted!") } else { Ok(()) }
}

pub fn clear_interrupt() {
    INTERRUPTS.store(0, Relaxed);
}

/// Displays the time since its start, as `.timer` reports it.
pub struct Timer {
    start: Instant,
    processor: [f64; 2],
    digits: usize,
}

impl Timer {
    pub fn start(digits: usize) -> Self {
        Self { start: Instant::now(), processor: processor_seconds(), digits }
    }
}

impl fmt::Display for Timer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let real = self.start.elapsed().as_secs_f64();
        let [user, system] = processor_seconds();
        let (user, system) = (user - self.processor[0], system - self.processor[1]);
        write!(f, "Run Time (s): real {real:.0$} user {user:.6} sys {system:.6}", self.digits)
    }
}

/// User and system time.
fn processor_seconds() -> [f64; 2] {
    // SAFETY: `rusage` is plain numbers, and the pointer is valid for the call.
    let usage = unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
}
