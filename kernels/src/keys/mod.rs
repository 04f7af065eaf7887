//! Keys of any type and any number of columns, and the table that gives each key a *slot*.
//!
//! ```text
//! columns --KeyFormat::encode--> Keys (word columns) --KeyTable--> slots --> rows of the caller's words
//! ```

mod compare;
mod direct;
mod format;
mod hashed;
mod table;

pub use direct::{Bounds, Grid};
pub use format::{KeyColumn, KeyFormat, Keys};
pub use table::{KeyTable, Shards};

/// Asks for the cache line of `value` without waiting for it.
#[inline(always)]
pub fn prefetch<T>(value: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and never faults, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(value.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}
