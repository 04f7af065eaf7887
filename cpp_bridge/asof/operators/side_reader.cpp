#include "asof/operators/side_reader.hpp"

namespace merganser {

SideReader::SideReader(ClientContext &context, const SideSpec &side)
    : side(side), executor(context, side.keys_and_time) {
	vector<LogicalType> types;
	for (const auto &expression : side.keys_and_time) {
		types.push_back(expression->GetReturnType());
	}
	keys_and_time.Initialize(context, types);
}

rust::Slice<const ColumnView> SideReader::Search(DataChunk &input) {
	keys_and_time.Reset();
	executor.Execute(input, keys_and_time);
	search.Clear();
	for (const auto column : side.tested) {
		search.AddExact(input.data[column], nullptr, input.size());
	}
	for (auto &values : keys_and_time.data) {
		const auto is_only_key = keys_and_time.ColumnCount() == 2 && &values == &keys_and_time.data[0];
		is_only_key ? search.AddOnlyKey(values, input.size()) : search.AddKey(values, input.size());
	}
	return search.Slice();
}

rust::Slice<const ColumnView> SideReader::Output(DataChunk &input, const vector<idx_t> &columns, idx_t count) {
	output.Clear();
	for (const auto column : columns) {
		output.AddExact(input.data[column], count < input.size() ? &selection : nullptr, count);
	}
	return output.Slice();
}

} // namespace merganser
