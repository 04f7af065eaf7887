// The columns that kernels give back, as DuckDB's vectors: see ColumnSink in the kernels.
#pragma once

#include "duckdb/common/types/data_chunk.hpp"
#include "rust/cxx.h"

namespace merganser {
using namespace duckdb;

//! It takes values as ColumnViews::AddExact gave them. Strings are not copied.
class ColumnWriter {
public:
	//! The chunk is fresh. The kernel's columns go to its `positions`, or without those to its columns in order.
	explicit ColumnWriter(DataChunk &chunk, optional_ptr<const vector<idx_t>> positions = nullptr)
	    : chunk(chunk), positions(positions) {
	}

	rust::Slice<uint8_t> Room(size_t column, size_t rows);
	//! `validity` is empty if no row is NULL
	void Finish(size_t column, size_t rows, rust::Slice<const uint64_t> validity);

private:
	Vector &Target(size_t column);

	DataChunk &chunk;
	const optional_ptr<const vector<idx_t>> positions;
	//! The values of a nested column, until it is finished
	vector<string_t> encoded;
};

} // namespace merganser
