// One thread's chunks of one side, as the columns that the kernels take.
#pragma once

#include "asof/match/join_spec.hpp"
#include "duckdb/execution/expression_executor.hpp"

namespace merganser {

//! What a method returns holds until its next call, and for as long as the input does
class SideReader {
public:
	SideReader(ClientContext &context, const SideSpec &side);

	//! The tested columns, the keys and the time
	rust::Slice<const ColumnView> Search(DataChunk &input);
	//! These `columns` of the input. If `count` is less than its size, they have only the rows in `selection`.
	rust::Slice<const ColumnView> Output(DataChunk &input, const vector<idx_t> &columns, idx_t count);

	//! For a kernel to fill `selection`
	rust::Slice<uint32_t> Room() {
		return {selection.data(), STANDARD_VECTOR_SIZE};
	}

	SelectionVector selection {STANDARD_VECTOR_SIZE};

private:
	const SideSpec &side;
	ExpressionExecutor executor;
	DataChunk keys_and_time;
	ColumnViews search;
	ColumnViews output;
};

} // namespace merganser
