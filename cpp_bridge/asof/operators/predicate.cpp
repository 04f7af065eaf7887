#include "asof/operators/predicate.hpp"

#include "asof/match/join_spec.hpp"

namespace merganser {

bool AsOfPredicate::Steps() const {
	return spec->filter != nullptr;
}

std::unique_ptr<AsOfPairTest> AsOfPredicate::NewTest() const {
	return std::make_unique<AsOfPairTest>(context, *spec);
}

AsOfPairTest::AsOfPairTest(ClientContext &context, const JoinSpec &spec) : bounds(context), filter(context) {
	if (spec.bounds) {
		bounds.AddExpression(*spec.bounds);
	}
	if (spec.filter) {
		filter.AddExpression(*spec.filter);
	}
	vector<LogicalType> types;
	for (const auto side : {&spec.left, &spec.right}) {
		for (const auto column : side->tested) {
			types.push_back(side->input_types[column]);
		}
	}
	if (!types.empty()) {
		pairs.Initialize(context, types);
	}
}

ColumnWriter &AsOfPairTest::Start() {
	pairs.Reset();
	return writer;
}

//! Selects the pairs that pass the expression, which is all of them if the executor has none
static idx_t SelectPairs(ExpressionExecutor &executor, DataChunk &pairs, SelectionVector &selection) {
	const auto count = executor.expressions.empty() ? pairs.size() : executor.SelectExpression(pairs, selection);
	// DuckDB need not fill the selection if every row passes
	for (idx_t pair = 0; count == pairs.size() && pair < count; pair++) {
		selection.set_index(pair, pair);
	}
	return count;
}

void AsOfPairTest::Judge(rust::Slice<AsOfVerdict> verdicts) {
	// A predicate that statistics made constant reads no column, and then no vector tells the size
	pairs.SetCardinalityUnsafe(verdicts.size());
	const auto within_count = SelectPairs(bounds, pairs, within);
	if (within_count == 0) {
		return;
	}
	if (within_count < verdicts.size()) {
		pairs.Slice(within, within_count);
	}
	const auto results = verdicts.data();
	for (idx_t i = 0; i < within_count; i++) {
		results[within.get_index(i)] = AsOfVerdict::Fails;
	}
	const auto passed_count = SelectPairs(filter, pairs, passed);
	for (idx_t i = 0; i < passed_count; i++) {
		results[within.get_index(passed.get_index(i))] = AsOfVerdict::Passes;
	}
}

} // namespace merganser
