#include "host/column_views.hpp"

#include "compat/compat.hpp"
#include "host/nested_values.hpp"
#include "duckdb/common/type_visitor.hpp"
#include "duckdb/common/types/interval.hpp"
#include "duckdb/common/vector/dictionary_vector.hpp"
#include "duckdb/common/vector/flat_vector.hpp"

#include <algorithm>

namespace merganser {

ValueKind KindOf(const LogicalType &type) {
	switch (type.InternalType()) {
	case PhysicalType::INT8:
		return ValueKind::I8;
	case PhysicalType::INT16:
		return ValueKind::I16;
	case PhysicalType::INT32:
		return ValueKind::I32;
	case PhysicalType::INT64:
		return ValueKind::I64;
	case PhysicalType::INT128:
	case PhysicalType::INTERVAL:
		return ValueKind::I128;
	case PhysicalType::BOOL:
	case PhysicalType::UINT8:
		return ValueKind::U8;
	case PhysicalType::UINT16:
		return ValueKind::U16;
	case PhysicalType::UINT32:
		return ValueKind::U32;
	case PhysicalType::UINT64:
		return ValueKind::U64;
	case PhysicalType::UINT128:
		return ValueKind::U128;
	case PhysicalType::FLOAT:
		return ValueKind::F32;
	case PhysicalType::DOUBLE:
		return ValueKind::F64;
	default:
		return ValueKind::Text;
	}
}

bool SupportsKey(const LogicalType &type) {
	return !TypeVisitor::Contains(type, [&](const LogicalType &part) {
		switch (part.id()) {
		case LogicalTypeId::UNION:
		case LogicalTypeId::VARIANT:
			return true;
		case LogicalTypeId::INTERVAL:
			// A sort key keeps an interval's fields as they are
			return type.IsNested();
		default:
			return part.InternalType() == PhysicalType::INVALID || part.InternalType() == PhysicalType::UNKNOWN;
		}
	});
}

bool IsStoredDictionary(const Vector &vector) {
	// A dictionary's values are each looked up once, which pays only if its row group has many rows for each
	constexpr idx_t MOST_VALUES = 8192;
	if (vector.GetVectorType() != VectorType::DICTIONARY_VECTOR ||
	    vector.GetType().InternalType() != PhysicalType::VARCHAR) {
		return false;
	}
	const auto size = DictionaryVector::DictionarySize(vector);
	return !DictionaryVector::DictionaryId(vector).empty() && DictionaryVector::SelVector(vector).data() &&
	       size.IsValid() && size.GetIndex() <= MOST_VALUES &&
	       DictionaryVector::Child(vector).GetVectorType() == VectorType::FLAT_VECTOR;
}

void ColumnViews::Add(const Vector &vector, idx_t rows) {
	const auto kind = KindOf(vector.GetType());
	if (kind == ValueKind::Text && vector.GetType().InternalType() != PhysicalType::VARCHAR) {
		auto &keys = *encoded.emplace_back(make_uniq<Vector>(LogicalType::BLOB, MaxValue<idx_t>(rows, 1)));
		CreateSortKeyHelpers::CreateSortKeyWithValidity(vector, keys, NESTED_ORDER, rows);
		FlatVector::SetSize(keys, rows);
		return Add(keys, rows);
	}
	Flatten(vector, rows);
	views.push_back({kind, FlatVector::GetData(vector), FlatVector::Validity(vector).GetData(), rows, nullptr, 0, 0});
}

void ColumnViews::AddKey(const Vector &vector, idx_t rows) {
	if (vector.GetType().InternalType() != PhysicalType::INTERVAL) {
		return Add(vector, rows);
	}
	Flatten(vector, rows);
	auto &keys = *encoded.emplace_back(make_uniq<Vector>(LogicalType::HUGEINT, MaxValue<idx_t>(rows, 1)));
	const auto intervals = FlatVector::GetData<interval_t>(vector);
	const auto normalized = FlatVector::GetDataMutable<hugeint_t>(keys);
	for (idx_t row = 0; row < rows; row++) {
		int64_t months, days, micros;
		intervals[row].Normalize(months, days, micros);
		// DuckDB compares the three in turn. In some releases the days and the microseconds can be negative.
		normalized[row] = hugeint_t(months * 2 * Interval::DAYS_PER_MONTH + days,
		                            static_cast<uint64_t>(micros + Interval::MICROS_PER_DAY));
	}
	views.push_back(
	    {ValueKind::I128, FlatVector::GetData(keys), FlatVector::Validity(vector).GetData(), rows, nullptr, 0, 0});
}

void ColumnViews::AddOnlyKey(const Vector &vector, idx_t rows) {
	if (!IsStoredDictionary(vector)) {
		return AddKey(vector, rows);
	}
	const auto &dictionary = DictionaryVector::Child(vector);
	const auto code_count = DictionaryVector::DictionarySize(vector).GetIndex();
	static atomic<uint64_t> dictionaries {0};
	if (auto &id = DictionaryVector::DictionaryId(vector); id != dictionary_id) {
		dictionary_id = id;
		dictionary_number = ++dictionaries;
		null_codes.clear();
		for (sel_t code = 0; code < code_count; code++) {
			if (!FlatVector::Validity(dictionary).RowIsValid(code)) {
				null_codes.push_back(code);
			}
		}
	}
	codes.Initialize(DictionaryVector::SelVector(vector));
	const auto row_codes = codes.data();
	if (null_codes.size() > 1 || (!null_codes.empty() && std::count(row_codes, row_codes + rows, null_codes[0]) > 0)) {
		Add(vector, rows);
	} else {
		// A stored dictionary always has a NULL, for whose sake Flatten would copy the validity bit by bit
		const auto values = FlatVector::GetData<string_t>(dictionary);
		texts.resize(rows);
		std::transform(row_codes, row_codes + rows, texts.begin(), [&](sel_t code) { return values[code]; });
		views.push_back({ValueKind::Text, const_data_ptr_cast(texts.data()), nullptr, rows, nullptr, 0, 0});
	}
	views.back().codes = codes.data();
	views.back().code_count = code_count;
	views.back().dictionary = dictionary_number;
}

void ColumnViews::AddExact(const Vector &vector, optional_ptr<const SelectionVector> selection, idx_t rows) {
	auto &values = *encoded.emplace_back(make_uniq<Vector>(vector.GetType(), nullptr));
	selection ? values.Slice(vector, *selection, rows) : values.Reference(vector);
	if (!HasChildVectors(vector.GetType())) {
		return Add(values, rows);
	}
	auto &blobs = *encoded.emplace_back(make_uniq<Vector>(LogicalType::BLOB, MaxValue<idx_t>(rows, 1)));
	EncodeNested(values, rows, blobs);
	Add(blobs, rows);
}

void ColumnViews::Clear() {
	views.clear();
	encoded.clear();
}

} // namespace merganser
