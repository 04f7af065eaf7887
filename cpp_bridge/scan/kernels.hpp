// What the patch `scan-kernels` calls. Each function may decline, and DuckDB's own loop then does the work.
#pragma once

#include "duckdb/common/array_ptr.hpp"
#include "duckdb/common/enums/expression_type.hpp"
#include "duckdb/common/optional_idx.hpp"
#include "duckdb/common/vector/flat_vector.hpp"
#include "merganser-bridge/src/scan.rs.h"

#include <algorithm>
#include <optional>

namespace merganser {
namespace scan {

using duckdb::idx_t;

template <class T>
inline constexpr bool IS_WIDE_INTEGER = std::is_integral_v<T> && (sizeof(T) == 4 || sizeof(T) == 8);

template <class T>
rust::Slice<const uint8_t> BytesOf(const T *values, idx_t count) {
	return {duckdb::const_data_ptr_cast(values), count * sizeof(T)};
}

template <class T>
rust::Slice<uint8_t> WritableBytesOf(T *values, idx_t count) {
	return {duckdb::data_ptr_cast(values), count * sizeof(T)};
}

//! `previous` is null unless the packed values are differences. Then it is the value before, and becomes the last.
template <class T>
bool Unpack(duckdb::unsafe_array_ptr<const uint8_t> packed, idx_t width, T frame, T *previous, T *values, idx_t count) {
	if constexpr (IS_WIDE_INTEGER<T>) {
		const BitPacking packing {sizeof(T), width, uint64_t(frame), previous != nullptr,
		                          previous ? uint64_t(*previous) : 0};
		if (count > 0 && unpack_integers({packed.data(), packed.size()}, packing, WritableBytesOf(values, count))) {
			if (previous) {
				*previous = values[count - 1];
			}
			return true;
		}
	}
	return false;
}

//! Expands the runs from `run` on that end within `count` rows, moves past them, and returns their rows
template <class T>
idx_t ExpandRuns(const T *values, const uint16_t *lengths, idx_t run_count, idx_t &run, idx_t &position_in_run, T *rows,
                 idx_t count) {
	const auto done = expand_runs(sizeof(T), BytesOf(values + run, run_count - run), {lengths + run, run_count - run},
	                              position_in_run, WritableBytesOf(rows, count));
	run += done.runs;
	position_in_run = done.runs > 0 ? 0 : position_in_run;
	return done.rows;
}

//! `offsets` are those of the `count` strings, which have been validated
template <class STRINGS>
bool ReadStrings(const STRINGS &strings, const int32_t *offsets, duckdb::string_t *texts, idx_t count) {
	if (count == 0 || offsets[0] < 0) {
		return false;
	}
	const auto first = strings.GetEntry(0).data;
	const auto begin = strings.GetEntry(count - 1).data.data();
	return read_strings({begin, idx_t(first.data() + first.size() - begin)}, {offsets, count},
	                    uint32_t(idx_t(offsets[0]) - first.size()), {reinterpret_cast<uint64_t *>(texts), 2 * count});
}

inline bool ClearListedNulls(duckdb::unsafe_array_ptr<const uint8_t> counts,
                             duckdb::unsafe_array_ptr<const uint8_t> list, duckdb::ValidityMask &validity,
                             idx_t count) {
	validity.EnsureWritable();
	return clear_listed_nulls({counts.data(), counts.size()}, {list.data(), list.size()},
	                          {validity.GetData(), validity.EntryCount(count)});
}

//! The first `count` of `rows` in `vector`, if the kernels can filter them
template <class T>
std::optional<ScannedIntegers> Scanned(const duckdb::Vector &vector, const duckdb::SelectionVector &rows, idx_t count) {
	if (!IS_WIDE_INTEGER<T> || count == 0 || vector.GetVectorType() != duckdb::VectorType::FLAT_VECTOR) {
		return {};
	}
	const auto values = duckdb::FlatVector::GetDataUnsafe<T>(vector);
	if (reinterpret_cast<uintptr_t>(values) % sizeof(T) != 0) {
		return {};
	}
	const auto &validity = duckdb::FlatVector::Validity(vector);
	const auto size = rows.IsSet() ? std::max(vector.size(), duckdb::FlatVector::GetCapacity(vector)) : count;
	return ScannedIntegers {sizeof(T),
	                        BytesOf(values, size),
	                        {validity.GetData(), validity.CanHaveNull() ? validity.EntryCount(size) : 0},
	                        {rows.data(), rows.IsSet() ? count : 0}};
}

//! Selects the rows that pass, and returns their number
template <class T>
duckdb::optional_idx SelectCompared(const duckdb::Vector &vector, duckdb::ExpressionType comparison, T constant,
                                    const duckdb::SelectionVector &rows, idx_t count,
                                    duckdb::SelectionVector &selected) {
	const auto column = Scanned<T>(vector, rows, count);
	if (!column) {
		return {};
	}
	using Type = duckdb::ExpressionType;
	const auto is_any = [&](auto... types) {
		return ((comparison == types) || ...);
	};
	const ConstantComparison by {
	    uint64_t(constant), std::is_signed_v<T>,
	    is_any(Type::COMPARE_LESSTHAN, Type::COMPARE_LESSTHANOREQUALTO, Type::COMPARE_NOTEQUAL),
	    is_any(Type::COMPARE_LESSTHANOREQUALTO, Type::COMPARE_EQUAL, Type::COMPARE_GREATERTHANOREQUALTO),
	    is_any(Type::COMPARE_GREATERTHAN, Type::COMPARE_GREATERTHANOREQUALTO, Type::COMPARE_NOTEQUAL)};
	return select_compared(*column, by, {selected.data(), count});
}

inline duckdb::optional_idx SelectCompared(const duckdb::Vector &vector, duckdb::ExpressionType comparison,
                                           const duckdb::Value &constant, const duckdb::SelectionVector &rows,
                                           idx_t count, duckdb::SelectionVector &selected) {
	switch (constant.type().InternalType()) {
	case duckdb::PhysicalType::INT32:
		return SelectCompared(vector, comparison, constant.GetValueUnsafe<int32_t>(), rows, count, selected);
	case duckdb::PhysicalType::INT64:
		return SelectCompared(vector, comparison, constant.GetValueUnsafe<int64_t>(), rows, count, selected);
	case duckdb::PhysicalType::UINT32:
		return SelectCompared(vector, comparison, constant.GetValueUnsafe<uint32_t>(), rows, count, selected);
	case duckdb::PhysicalType::UINT64:
		return SelectCompared(vector, comparison, constant.GetValueUnsafe<uint64_t>(), rows, count, selected);
	default:
		return {};
	}
}

//! Selects the places, among `rows`, of those that pass, and returns their number
template <class T>
duckdb::optional_idx SelectJoinKeys(const duckdb::Vector &vector, const JoinKeyBitmap &keys,
                                    const duckdb::SelectionVector &rows, idx_t count,
                                    duckdb::SelectionVector &selected) {
	const auto column = Scanned<T>(vector, rows, count);
	return column ? select_join_keys(*column, keys, {selected.data(), count}) : duckdb::optional_idx();
}

//! Selects the rows whose codes pass, and returns their number. Whether NULL's code 0 does may be unknown yet.
inline duckdb::optional_idx SelectCodes(const duckdb::SelectionVector &codes, idx_t size, const bool *passes,
                                        idx_t code_count, bool knows_null, const duckdb::SelectionVector &rows,
                                        idx_t count, duckdb::SelectionVector &selected) {
	size = rows.IsSet() ? size : count;
	if (count == 0 || !codes.IsSet() || (!knows_null && std::count(codes.data(), codes.data() + size, 0) > 0)) {
		return {};
	}
	return select_codes({codes.data(), size}, BytesOf(passes, code_count), {rows.data(), rows.IsSet() ? count : 0},
	                    {selected.data(), count});
}

} // namespace scan
} // namespace merganser
