// The adjacent probe, for the patch to DuckDB's own ASOF operator: hands runs of its sort keys to the kernel.
// The patched unit includes this, so it needs no generated header.
#pragma once

#include "duckdb/common/optional_idx.hpp"
#include "duckdb/common/vector_size.hpp"

#include <array>

namespace duckdb {
class ClientContext;
}

namespace merganser {

//! One task's state
class AdjacentProbe {
	using idx_t = duckdb::idx_t;

public:
	AdjacentProbe(duckdb::ClientContext &context, bool strict);

	//! At the start of each left scan
	void Reset() {
		near = false;
		resolved_end = tried_end = 0;
	}

	//! The first right position that does not match the left key at `left_pos`, unless finding it takes more than the
	//! keys in one block from `right_pos`. The iterators keep what they have read pinned.
	template <class SORT_KEY, class ITERATOR>
	duckdb::optional_idx Find(ITERATOR &left, idx_t left_pos, idx_t left_end, ITERATOR &right, idx_t right_pos,
	                          idx_t right_end) {
		if (enabled && left_pos >= tried_end) {
			Resolve({sizeof(SORT_KEY) / sizeof(uint64_t), SORT_KEY::PARTS, !SORT_KEY::CONSTANT_SIZE},
			        RunFrom<SORT_KEY>(left, left_pos, left_end), RunFrom<SORT_KEY>(right, right_pos, right_end),
			        right_end);
		}
		return left_pos < resolved_end ? right_base + counts[left_pos - left_base] : duckdb::optional_idx();
	}

private:
	//! In words
	struct Layout {
		idx_t stride;
		idx_t words;
		bool variable;
	};

	//! Keys that lie side by side
	struct Run {
		const uint64_t *words;
		idx_t begin;
		idx_t count;
	};

	template <class SORT_KEY, class ITERATOR>
	static Run RunFrom(ITERATOR &keys, idx_t begin, idx_t end) {
		const auto address = [&](idx_t offset) {
			return reinterpret_cast<uintptr_t>(&keys[begin + offset]);
		};
		// A chunk of keys can straddle two blocks
		auto count = std::min<idx_t>(end - begin, STANDARD_VECTOR_SIZE - begin % STANDARD_VECTOR_SIZE);
		while (address(count - 1) != address(0) + (count - 1) * sizeof(SORT_KEY)) {
			count /= 2;
		}
		return {reinterpret_cast<const uint64_t *>(address(0)), begin, count};
	}

	void Resolve(Layout layout, Run left, Run right, idx_t right_end);

	const bool enabled;
	const bool strict;
	//! The last match moved the right position by little
	bool near = false;
	//! For the left positions from `left_base` to `resolved_end`, how many right keys from `right_base` match
	std::array<uint32_t, STANDARD_VECTOR_SIZE> counts;
	idx_t left_base = 0;
	idx_t right_base = 0;
	idx_t resolved_end = 0;
	//! One further, if the kernel gave up on the next position
	idx_t tried_end = 0;
};

} // namespace merganser
