// Columns of any type, held in memory and read by row number.
#pragma once

#include "asof/operators/kernels.hpp"
#include "duckdb/common/types/row/tuple_data_collection.hpp"

namespace merganser {

//! The kernels hold numbers and strings. Nested values lie in pinned rows of DuckDB's own, and the kernels hold the
//! address of each row as one more column.
struct NestedRows {
	NestedRows(ClientContext &context, const vector<LogicalType> &types);

	TupleDataCollection rows;
	TupleDataAppendState state;
	//! All NULL, for what is not a row
	data_ptr_t null_row;
};

class RowWriter {
public:
	RowWriter(ClientContext &context, const AsOfRule &rule, vector<LogicalType> types);

	//! Appends as many columns as there are types, from `first_column`
	void Append(const DataChunk &chunk, idx_t first_column = 0);
	idx_t Count() const {
		return count;
	}
	idx_t Footprint() const;

private:
	friend class RowStore;

	const vector<LogicalType> types;
	rust::Box<AsOfPayloadWriter> flat;
	unique_ptr<NestedRows> nested;
	DataChunk nested_chunk;
	ColumnViews views;
	idx_t count = 0;
};

class RowStore {
public:
	struct Range {
		uint32_t first;
		uint32_t count;
	};

	//! There is at least one writer
	RowStore(const AsOfRule &rule, vector<unique_ptr<RowWriter>> writers);
	RowStore(const AsOfRule &rule, unique_ptr<RowWriter> writer);

	//! `result` is fresh, and gets NULL for what is not a row. Its strings hold for as long as this store.
	void Gather(idx_t column, Rows rows, Vector &result) const;
	//! All columns, into those of `result` from `first_column`
	void Gather(Rows rows, DataChunk &result, idx_t first_column = 0) const;

	//! The row numbers of each writer. The first start at zero.
	const vector<Range> &Ranges() const {
		return ranges;
	}

private:
	void GatherFlat(idx_t position, Rows rows, Vector &result) const;

	vector<LogicalType> types;
	//! Of each column, among the flat or among the nested ones
	vector<idx_t> positions;
	idx_t flat_count = 0;
	std::optional<rust::Box<AsOfPayload>> flat;
	vector<unique_ptr<NestedRows>> nested;
	vector<Range> ranges;
};

} // namespace merganser
