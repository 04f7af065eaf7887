// Nested values as strings of bytes, so that kernels can store and spill them as they do any string. Unlike a sort key,
// the encoding goes by the physical type alone and keeps every bit, so a value of any type comes back as it was.
#pragma once

#include "duckdb/common/types/vector.hpp"

namespace merganser {
using namespace duckdb;

inline bool HasChildVectors(const LogicalType &type) {
	const auto physical = type.InternalType();
	return physical == PhysicalType::STRUCT || physical == PhysicalType::LIST || physical == PhysicalType::ARRAY;
}

//! Flattens `values`. `blobs` is a fresh vector of BLOB. A NULL stays NULL.
void EncodeNested(Vector &values, idx_t rows, Vector &blobs);

//! `result` is fresh, and its strings point into the blobs. Rows that have the very same long blob share its value,
//! through a dictionary, so the result is never much larger than what is stored.
void DecodeNested(const string_t *blobs, const ValidityMask &validity, idx_t rows, Vector &result);

} // namespace merganser
