#include "common/headroom.hpp"

namespace merganser {
using namespace duckdb;

//! About what the process holds beside the buffer manager's memory
static constexpr idx_t HEADROOM = 64 << 20;
static constexpr idx_t LIMIT_DIVISOR = 4;

void MakeHeadroom(BufferManager &manager, idx_t bytes) {
	const auto wanted = bytes + MinValue(HEADROOM, manager.GetMaxMemory() / LIMIT_DIVISOR);
	if (manager.GetUsedMemory() + wanted <= manager.GetMaxMemory() || !manager.HasTemporaryDirectory()) {
		return;
	}
	try {
		manager.ReserveMemory(wanted);
		manager.FreeReservedMemory(wanted);
	} catch (const OutOfMemoryException &) {
		// What is left is in use
	}
}

} // namespace merganser
