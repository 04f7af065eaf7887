#include "host/headroom.hpp"

#include "duckdb/main/client_context.hpp"
#include "duckdb/storage/buffer/buffer_pool.hpp"

namespace merganser {
using namespace duckdb;

//! About what the process holds beside the buffer manager's memory
static constexpr idx_t HEADROOM = 64 << 20;
static constexpr idx_t LIMIT_DIVISOR = 4;

namespace {
//! The public way to evict is to reserve, and a reservation would make other threads' allocations fail meanwhile
struct EvictingPool : BufferPool {
	using BufferPool::EvictBlocks;
};
} // namespace

bool MakeHeadroom(BufferManager &manager, idx_t bytes) {
	const auto limit = manager.GetMaxMemory();
	const auto wanted = MinValue(limit, bytes + MinValue(HEADROOM, limit / LIMIT_DIVISOR));
	if (manager.GetUsedMemory() <= limit - wanted || !manager.HasTemporaryDirectory()) {
		return false;
	}
	try {
		(manager.GetBufferPool().*&EvictingPool::EvictBlocks)(QueryContext(), MemoryTag::EXTENSION, 0, limit - wanted,
		                                                      nullptr);
	} catch (const OutOfMemoryException &) {
		// The temporary directory is at its limit, but the query may not need more of it
	}
	return true;
}

} // namespace merganser
