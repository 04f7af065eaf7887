// DuckDB evicts only at the memory limit, so a query that spills fills it, and the program's own code and scratch space
// come on top. The operators evict a little earlier, which keeps the whole process near a small limit.
#pragma once

#include "duckdb/storage/buffer_manager.hpp"

namespace merganser {

//! Evicts what it can, so that there is headroom after `bytes` more. It does not fail for lack of memory.
//! Returns whether it had to evict.
bool MakeHeadroom(duckdb::BufferManager &manager, duckdb::idx_t bytes);

} // namespace merganser
