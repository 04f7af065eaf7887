// DuckDB's vectors as the flat columns that kernels read.
#pragma once

#include "duckdb/common/types/vector.hpp"
#include "duckdb/function/create_sort_key.hpp"
#include "merganser-bridge/src/host.rs.h"

namespace merganser {
using namespace duckdb;

//! How values of this type reach a kernel. An INTERVAL is 16 opaque bytes, and a nested value is a text.
ValueKind KindOf(const LogicalType &type);

//! Whether two values of this type are equal exactly when their columns from ColumnViews::AddKey are
bool SupportsKey(const LogicalType &type);

//! Whether it is texts from a small dictionary that has an id, and stays the same for many chunks, as a stored one does
bool IsStoredDictionary(const Vector &vector);

//! The order of the sort keys that Add and AddKey make of nested values
inline const OrderModifiers NESTED_ORDER(OrderType::ASCENDING, OrderByNullType::NULLS_LAST);

//! The views of one chunk. They hold until Clear, or until the chunk changes.
class ColumnViews {
public:
	//! Flattens the vector
	void Add(const Vector &vector, idx_t rows);
	//! As Add, but equal intervals become identical. Collations are applied by the binder.
	void AddKey(const Vector &vector, idx_t rows);
	//! As AddKey, and the view has the codes of a stored dictionary too. Only one vector of a chunk may be added so.
	void AddOnlyKey(const Vector &vector, idx_t rows);
	//! For values that are only kept and given back, through a ColumnWriter: a nested one is not its sort key, which
	//! may lose bits. With a selection, the view has those rows. The vector is left as it is.
	void AddExact(const Vector &vector, optional_ptr<const SelectionVector> selection, idx_t rows);
	void Clear();

	rust::Slice<const ColumnView> Slice() const {
		return {views.data(), views.size()};
	}

private:
	vector<ColumnView> views;
	vector<unique_ptr<Vector>> encoded;
	//! Of the last dictionary that AddOnlyKey was given: its id, our number for that, and its codes for NULL
	string dictionary_id;
	uint64_t dictionary_number = 0;
	vector<sel_t> null_codes;
	//! The chunk's codes in that dictionary, and their values
	SelectionVector codes;
	vector<string_t> texts;
};

} // namespace merganser
