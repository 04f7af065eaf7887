#include "host/headroom.hpp"

#include "compat/compat.hpp"
#include "duckdb/storage/buffer/buffer_pool.hpp"

namespace merganser {
using namespace duckdb;

//! About what the process holds beside the buffer manager's memory
static constexpr idx_t HEADROOM = 64 << 20;
static constexpr idx_t LIMIT_DIVISOR = 4;

bool MakeHeadroom(BufferManager &manager, idx_t bytes) {
	const auto limit = manager.GetMaxMemory();
	const auto wanted = MinValue(limit, bytes + MinValue(HEADROOM, limit / LIMIT_DIVISOR));
	// The count is off by what each core has not reported yet, but collecting that takes microseconds.
	if (manager.GetBufferPool().GetUsedMemory(false) <= limit - wanted || !manager.HasTemporaryDirectory()) {
		return false;
	}
	try {
		EvictDownTo(manager.GetBufferPool(), limit - wanted);
	} catch (const OutOfMemoryException &) {
		// The temporary directory is at its limit, but the query may not need more of it
	}
	return true;
}

} // namespace merganser
