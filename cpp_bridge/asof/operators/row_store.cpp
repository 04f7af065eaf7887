#include "asof/operators/row_store.hpp"

#include "duckdb/common/enums/memory_tag.hpp"
#include "duckdb/common/type_visitor.hpp"
#include "duckdb/common/vector/constant_vector.hpp"
#include "duckdb/common/vector/flat_vector.hpp"

namespace merganser {

namespace {

bool IsFlat(const LogicalType &type) {
	return TypeIsConstantSize(type.InternalType()) || type.InternalType() == PhysicalType::VARCHAR;
}

shared_ptr<TupleDataLayout> LayoutOf(const vector<LogicalType> &types) {
	auto layout = make_shared_ptr<TupleDataLayout>();
	layout->Initialize(types, TupleDataValidityType::CAN_HAVE_NULL_VALUES);
	return layout;
}

rust::Box<AsOfPayloadWriter> NewFlatWriter(const AsOfRule &rule, const vector<LogicalType> &types) {
	vector<ValueKind> kinds;
	for (const auto &type : types) {
		if (IsFlat(type)) {
			kinds.push_back(KindOf(type));
		}
	}
	if (kinds.size() < types.size()) {
		kinds.push_back(KindOf(LogicalType::POINTER));
	}
	return rule.new_payload_writer({kinds.data(), kinds.size()});
}

vector<unique_ptr<RowWriter>> Alone(unique_ptr<RowWriter> writer) {
	vector<unique_ptr<RowWriter>> writers;
	writers.push_back(std::move(writer));
	return writers;
}

} // namespace

NestedRows::NestedRows(ClientContext &context, const vector<LogicalType> &types)
    : rows(context, LayoutOf(types), MemoryTag::EXTENSION) {
	rows.InitializeAppend(state, TupleDataPinProperties::KEEP_EVERYTHING_PINNED);
	DataChunk nulls;
	nulls.Initialize(context, types, 1);
	for (auto &column : nulls.data) {
		column.Append(Value(column.GetType()));
	}
	rows.Append(state, nulls);
	null_row = FlatVector::GetData<data_ptr_t>(state.chunk_state.row_locations)[0];
}

RowWriter::RowWriter(ClientContext &context, const AsOfRule &rule, vector<LogicalType> types_p)
    : types(std::move(types_p)), flat(NewFlatWriter(rule, types)) {
	vector<LogicalType> nested_types;
	std::remove_copy_if(types.begin(), types.end(), std::back_inserter(nested_types), IsFlat);
	if (!nested_types.empty()) {
		nested = make_uniq<NestedRows>(context, nested_types);
		nested_chunk.InitializeEmpty(nested_types);
	}
}

void RowWriter::Append(const DataChunk &chunk, idx_t first_column) {
	const auto rows = chunk.size();
	views.Clear();
	for (idx_t column = 0, position = 0; column < types.size(); column++) {
		const auto &values = chunk.data[first_column + column];
		if (IsFlat(types[column])) {
			views.Add(values, rows);
		} else {
			nested_chunk.data[position++].Reference(values);
		}
	}
	if (nested) {
		nested_chunk.CheckCardinality(rows);
		nested->rows.Append(nested->state, nested_chunk);
		FlatVector::SetSize(nested->state.chunk_state.row_locations, rows);
		views.Add(nested->state.chunk_state.row_locations, rows);
	}
	flat->append(rows, views.Slice());
	count += rows;
}

idx_t RowWriter::Footprint() const {
	return flat->footprint() + (nested ? nested->rows.SizeInBytes() : 0);
}

RowStore::RowStore(const AsOfRule &rule, unique_ptr<RowWriter> writer) : RowStore(rule, Alone(std::move(writer))) {
}

RowStore::RowStore(const AsOfRule &rule, vector<unique_ptr<RowWriter>> writers) : types(writers[0]->types) {
	for (idx_t column = 0; column < types.size(); column++) {
		positions.push_back(IsFlat(types[column]) ? flat_count++ : column - flat_count);
	}
	for (idx_t i = 1; i < writers.size(); i++) {
		writers[0]->flat->absorb(std::move(writers[i]->flat));
	}
	flat = rule.finish_payload(std::move(writers[0]->flat));
	for (idx_t i = 0; i < writers.size(); i++) {
		ranges.push_back({(*flat)->first_row(i), NumericCast<uint32_t>(writers[i]->count)});
		nested.push_back(std::move(writers[i]->nested));
	}
}

void RowStore::GatherFlat(idx_t position, Rows rows, Vector &result) const {
	const auto bytes = rows.size() * GetTypeIdSize(result.GetType().InternalType());
	std::array<validity_t, ValidityMask::STANDARD_ENTRY_COUNT> validity;
	const auto has_null = (*flat)->gather(position, rows, {FlatVector::GetDataMutable(result), bytes},
	                                      {validity.data(), validity.size()});
	if (has_null) {
		auto &mask = FlatVector::ValidityMutable(result);
		mask.EnsureWritable();
		std::copy_n(validity.begin(), ValidityMask::EntryCount(rows.size()), mask.GetData());
	}
	FlatVector::SetSize(result, rows.size());
}

void RowStore::Gather(idx_t column, Rows rows, Vector &result) const {
	if (IsFlat(types[column])) {
		return GatherFlat(positions[column], rows, result);
	}
	Vector locations(LogicalType::POINTER);
	GatherFlat(flat_count, rows, locations);
	FlatVector::ValidityMutable(locations).Reset();
	const auto addresses = FlatVector::GetDataMutable<data_ptr_t>(locations);
	std::replace(addresses, addresses + rows.size(), data_ptr_t(nullptr), nested[0]->null_row);

	// Rows hold an array as a list. Gathering needs only the layout, which all writers' rows share.
	unique_ptr<Vector> as_list;
	if (TypeVisitor::Contains(types[column], LogicalTypeId::ARRAY)) {
		as_list = make_uniq<Vector>(ArrayType::ConvertToList(types[column]));
	}
	const auto &all = *FlatVector::IncrementalSelectionVector();
	nested[0]->rows.Gather(locations, all, rows.size(), positions[column], result, all, as_list.get());
	FlatVector::SetSize(result, rows.size());
}

void RowStore::Gather(Rows rows, DataChunk &result, idx_t first_column) const {
	for (idx_t column = 0; column < types.size(); column++) {
		Gather(column, rows, result.data[first_column + column]);
	}
}

} // namespace merganser
