#include "host/column_writer.hpp"

#include "host/nested_values.hpp"
#include "duckdb/common/vector/flat_vector.hpp"

namespace merganser {

Vector &ColumnWriter::Target(size_t column) {
	return chunk.data[positions ? (*positions)[column] : column];
}

rust::Slice<uint8_t> ColumnWriter::Room(size_t column, size_t rows) {
	if (rows > STANDARD_VECTOR_SIZE) {
		throw InternalException("A kernel wrote more rows than a vector has");
	}
	auto &target = Target(column);
	if (HasChildVectors(target.GetType())) {
		encoded.resize(MaxValue<size_t>(rows, 1));
		return {data_ptr_cast(encoded.data()), rows * sizeof(string_t)};
	}
	const auto width = static_cast<size_t>(GetTypeIdSize(target.GetType().InternalType()));
	return {FlatVector::GetDataMutable(target), rows * width};
}

void ColumnWriter::Finish(size_t column, size_t rows, rust::Slice<const uint64_t> validity) {
	auto &target = Target(column);
	const auto nested = HasChildVectors(target.GetType());
	ValidityMask own;
	if (!validity.empty()) {
		auto &mask = nested ? own : FlatVector::ValidityMutable(target);
		mask.EnsureWritable();
		std::copy_n(validity.data(), ValidityMask::EntryCount(rows), mask.GetData());
	}
	if (nested) {
		return DecodeNested(encoded.data(), own, rows, target);
	}
	FlatVector::SetSize(target, rows);
}

} // namespace merganser
