#include "asof/operators/matcher.hpp"

#include "duckdb/common/vector/constant_vector.hpp"
#include "duckdb/main/client_context.hpp"

#include <numeric>

namespace merganser {

Matcher::Matcher(ClientContext &context, const JoinSpec &spec, const RightIndex &right)
    : context(context), spec(spec), right(right), prober(right.index->new_prober()), bounds(context), filter(context) {
	if (spec.bounds) {
		bounds.AddExpression(*spec.bounds);
	}
	if (spec.filter) {
		filter.AddExpression(*spec.filter);
	}
	auto types = spec.left.CarriedTypes();
	for (const auto column : spec.predicate_columns) {
		types.push_back(spec.right.types[column]);
	}
	if (!types.empty()) {
		pairs.Initialize(context, types);
	}
}

Rows Matcher::Match(DataChunk &prepared) {
	const auto rows = prepared.size();
	const auto columns = spec.left.View(prepared, views);
	if (!spec.HasPredicate()) {
		prober->nearest(columns, found.Room(rows));
		return found.First(rows);
	}
	prober->start_walk(columns, found.Room(rows));
	while (const auto count = prober->propose(left_rows.Room(), right_rows.Room())) {
		context.InterruptCheck();
		Judge(prepared, count);
	}
	return found.First(rows);
}

void Matcher::Judge(DataChunk &prepared, idx_t count) {
	pairs.Reset();
	for (idx_t column = 0; column < spec.left.carried; column++) {
		pairs.data[column].Slice(prepared.data[column], left_rows.selection, count);
	}
	for (idx_t i = 0; i < spec.predicate_columns.size(); i++) {
		right.payload.Gather(spec.predicate_columns[i], right_rows.First(count), pairs.data[spec.left.carried + i]);
	}
	// A predicate that statistics made constant reads no column, and then no vector tells the size
	pairs.SetCardinalityUnsafe(count);

	auto within_count = count;
	if (spec.bounds) {
		within_count = bounds.SelectExpression(pairs, within.selection);
	}
	if (within_count == count) {
		std::iota(&within[0], &within[0] + count, 0);
	}
	auto passing = within.First(within_count);
	if (spec.filter && within_count > 0) {
		if (within_count < count) {
			pairs.Slice(within.selection, within_count);
		}
		const auto passed_count = filter.SelectExpression(pairs, passed.selection);
		if (passed_count < within_count) {
			for (idx_t i = 0; i < passed_count; i++) {
				passed[i] = within[passed[i]];
			}
			passing = passed.First(passed_count);
		}
	}
	prober->settle(right_rows.First(count), within.First(within_count), passing, found.Room());
}

static void EmitRight(const JoinSpec &spec, idx_t count, const std::function<void(idx_t, Vector &)> &fetch,
                      DataChunk &result) {
	for (idx_t i = 0; i < spec.right_output.size(); i++) {
		auto &target = result.data[spec.left_output.size() + i];
		if (spec.right_output[i].IsValid()) {
			fetch(spec.right_output[i].GetIndex(), target);
		} else {
			ConstantVector::SetNull(target, count_t(count));
		}
	}
	result.CheckCardinality(count);
}

void EmitMatches(const JoinSpec &spec, DataChunk &left, Rows found, const RowStore &right, RowList &selection,
                 DataChunk &result) {
	const auto all = found.data();
	std::array<uint32_t, STANDARD_VECTOR_SIZE> matched;
	if (!IsLeftOuterJoin(spec.join_type) && std::count_if(all, all + found.size(), std::not_fn(IsRow)) > 0) {
		idx_t count = 0;
		for (idx_t row = 0; row < left.size(); row++) {
			selection[count] = UnsafeNumericCast<uint32_t>(row);
			matched[count] = all[row];
			count += IsRow(all[row]);
		}
		if (count == 0) {
			return;
		}
		found = {matched.data(), count};
	}
	for (idx_t i = 0; i < spec.left_output.size(); i++) {
		if (found.size() == left.size()) {
			result.data[i].Reference(left.data[spec.left_output[i]]);
		} else {
			result.data[i].Slice(left.data[spec.left_output[i]], selection.selection, found.size());
		}
	}
	EmitRight(spec, found.size(), [&](idx_t column, Vector &target) { right.Gather(column, found, target); }, result);
}

void EmitUnmatched(const JoinSpec &spec, idx_t count, const std::function<void(idx_t, Vector &)> &fetch,
                   DataChunk &result) {
	if (count == 0) {
		return;
	}
	for (idx_t i = 0; i < spec.left_output.size(); i++) {
		ConstantVector::SetNull(result.data[i], count_t(count));
	}
	EmitRight(spec, count, fetch, result);
}

} // namespace merganser
