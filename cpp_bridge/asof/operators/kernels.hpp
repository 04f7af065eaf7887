// The ASOF kernels, and small helpers for calling them.
#pragma once

#include "host/column_views.hpp"
#include "duckdb/common/types/data_chunk.hpp"
#include "merganser-bridge/src/asof.rs.h"

namespace merganser {

//! The operator's name in plans and traces
inline constexpr const char *ASOF_STREAM = "ASOF_STREAM";

//! As in kernels/src/asof/mod.rs: the two greatest numbers say why there is no right row
inline constexpr uint32_t NO_ROW = UINT32_MAX;
inline bool IsRow(uint32_t found) {
	return found < NO_ROW - 1;
}

using Rows = rust::Slice<const uint32_t>;

//! Room for a row number for each row of a chunk
class RowList {
public:
	RowList() : selection(STANDARD_VECTOR_SIZE) {
	}

	rust::Slice<uint32_t> Room(idx_t count = STANDARD_VECTOR_SIZE) {
		return {selection.data(), count};
	}
	Rows First(idx_t count) const {
		return {selection.data(), count};
	}
	uint32_t &operator[](idx_t index) {
		return selection.data()[index];
	}

	SelectionVector selection;
};

} // namespace merganser
