//! The kernel of the patch to DuckDB's own ASOF operator.

use merganser_kernels::asof::adjacent::{AdjacentSearch, Layout};

use super::ffi::AdjacentState;
use crate::guard::{Guarded, guard};

/// # Safety
/// As for [`AdjacentSearch::resolve`]: the blocks of both sides' keys, and of their long bytes, are pinned.
pub unsafe fn resolve_adjacent(
    state: &mut AdjacentState,
    left: &[u64],
    right: &[u64],
    is_last: bool,
    counts: &mut [u32],
) -> Guarded<usize> {
    guard(|| {
        let layout = Layout { stride: state.stride, words: state.words, variable: state.variable };
        let mut search = AdjacentSearch { layout, strict: state.strict, near: state.near };
        // SAFETY: the caller's promise.
        let resolved = unsafe { search.resolve(left, right, is_last, counts) };
        state.near = search.near;
        Ok(resolved)
    })
}
