// Rows that the buffer manager may move to the temporary directory, written once and read in order.
#pragma once

#include "duckdb/common/types/column/column_data_collection.hpp"

namespace merganser {
using namespace duckdb;

//! Consecutive rows of a collection, which is freed with its last extent
struct Extent {
	shared_ptr<ColumnDataCollection> collection;
	idx_t begin;
	idx_t count;
	//! Extents lie in the input in this order, and where it is equal in the order written
	idx_t order;
	//! How many rows their writer had written before
	idx_t first;

	idx_t RowBytes() const;
};

using Extents = vector<Extent>;

idx_t CountRows(const Extents &extents);
idx_t CountBytes(const Extents &extents);
void MoveExtents(Extents from, Extents &to);
void SortByOrder(Extents &extents);
//! Cuts the rows into consecutive groups that weigh about `weight`, given what one row of an extent weighs
vector<Extents> CutExtents(const Extents &extents, idx_t weight, const std::function<idx_t(const Extent &)> &weigh_row);

class SpoolWriter {
public:
	SpoolWriter(ClientContext &context, vector<LogicalType> types);

	//! Returns about how many bytes the rows take
	idx_t Append(DataChunk &chunk, idx_t order = 0);
	idx_t Count() const {
		return count;
	}
	//! What was appended since the last call. It can be read once this writer has stopped.
	Extents Take();

private:
	ClientContext &context;
	const vector<LogicalType> types;
	shared_ptr<ColumnDataCollection> collection;
	unique_ptr<ColumnDataAppendState> state;
	Extents extents;
	idx_t count = 0;
};

class SpoolReader {
public:
	SpoolReader(ClientContext &context, Extents extents);

	//! Null at the end. The chunk has rows of one extent, and holds until the next call.
	optional_ptr<DataChunk> Next();
	//! Of the last chunk
	idx_t Order() const {
		return extents[current].order;
	}
	idx_t First() const {
		return extents[current].first + chunk_offset;
	}

private:
	ClientContext &context;
	Extents extents;
	idx_t current = 0;
	//! Within the current extent
	idx_t chunk_offset = 0;
	idx_t next_offset = 0;
	ChunkManagementState pins;
	vector<column_t> columns;
	DataChunk chunk;
};

} // namespace merganser
