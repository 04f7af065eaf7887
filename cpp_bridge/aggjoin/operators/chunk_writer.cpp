#include "aggjoin/operators/chunk_writer.hpp"

#include "host/column_views.hpp"
#include "duckdb/common/vector/flat_vector.hpp"
#include "duckdb/common/vector/string_vector.hpp"

namespace merganser {

rust::Slice<uint8_t> ChunkWriter::Values(size_t column, size_t rows) {
	auto &vector = chunk.data[column];
	if (KindOf(vector.GetType()) == ValueKind::Text) {
		texts.resize(rows);
		return {data_ptr_cast(texts.data()), rows * sizeof(string_t)};
	}
	return {FlatVector::GetDataMutable(vector), rows * size_t(GetTypeIdSize(vector.GetType().InternalType()))};
}

void ChunkWriter::Finish(size_t column, size_t rows, rust::Slice<const uint64_t> presence) {
	auto &vector = chunk.data[column];
	const auto is_text = KindOf(vector.GetType()) == ValueKind::Text;
	const auto is_string = vector.GetType().InternalType() == PhysicalType::VARCHAR;
	const auto strings = is_string ? FlatVector::GetDataMutable<string_t>(vector) : nullptr;
	const auto present = presence.empty() ? nullptr : presence.data();
	for (idx_t row = 0; row < rows && (is_text || present); row++) {
		if (present && !present[row]) {
			FlatVector::SetNull(vector, row, true);
		} else if (is_string) {
			strings[row] = texts[row].IsInlined() ? texts[row] : StringVector::AddStringOrBlob(vector, texts[row]);
		} else if (is_text) {
			CreateSortKeyHelpers::DecodeSortKey(texts[row], vector, row, NESTED_ORDER);
		}
	}
}

} // namespace merganser
