#include "asof/operators/scan_filters.hpp"

#include "duckdb/optimizer/join_filter_pushdown_optimizer.hpp"
#include "duckdb/planner/expression/bound_columnref_expression.hpp"
#include "duckdb/planner/expression/bound_comparison_expression.hpp"
#include "duckdb/planner/expression/bound_conjunction_expression.hpp"
#include "duckdb/planner/expression/bound_constant_expression.hpp"
#include "duckdb/planner/expression/bound_reference_expression.hpp"
#include "duckdb/planner/filter/expression_filter.hpp"
#include "duckdb/planner/filter/table_filter_functions.hpp"
#include "duckdb/planner/operator/logical_get.hpp"

namespace merganser {

namespace {

//! Up to so many keys are listed, since each is checked against every row group; of more, only the range is given
constexpr idx_t LISTED_KEYS = 64;
constexpr idx_t MOST_KEYS = 1 << 14;

//! A filter acts on what the file holds, which is not what a scan gives that casts, extracts or numbers its rows
bool IsPlainlyScanned(const LogicalGet &get, ColumnBinding binding) {
	const auto &column = get.GetColumnIndex(binding);
	const auto &all = get.GetColumnIds();
	return !column.IsVirtualColumn() && !column.HasType() && !column.HasChildren() &&
	       std::none_of(all.begin(), all.end(), [](const ColumnIndex &other) { return other.IsRowNumberColumn(); });
}

unique_ptr<Expression> Compare(ExpressionType comparison, const Value &value) {
	return BoundComparisonExpression::Create(comparison, make_uniq<BoundReferenceExpression>(value.type(), idx_t(0)),
	                                         make_uniq<BoundConstantExpression>(value));
}

} // namespace

vector<ScanTarget> FindScanTargets(LogicalComparisonJoin &join) {
	const auto is_comparison = [](const JoinCondition &condition) {
		return condition.IsComparison();
	};
	const auto time =
	    NumericCast<idx_t>(std::count_if(join.conditions.begin(), join.conditions.end(), is_comparison)) - 1;
	vector<ScanTarget> result;
	idx_t next_key = 0;
	for (const auto &condition : join.conditions) {
		if (!condition.IsComparison()) {
			continue;
		}
		const auto value = IsInequality(condition) ? time : next_key++;
		const auto &type = condition.GetRHS().GetReturnType();
		JoinFilterPushdownColumn column;
		column.join_filter_idx = value;
		// The statistics of a file need not account for NaN
		if (condition.GetComparisonType() == ExpressionType::COMPARE_NOT_DISTINCT_FROM || type.IsFloating() ||
		    !JoinFilterPushdownUtil::PushdownJoinFilterExpression(condition.GetRHS(), column)) {
			continue;
		}
		vector<PushdownFilterTarget> targets;
		JoinFilterPushdownOptimizer::GetPushdownFilterTargets(*join.children[1], {column}, targets);
		for (auto &target : targets) {
			const auto &found = target.columns[0];
			if (found.storage_type != type || !found.runtime_filter_casts.empty() ||
			    found.mode != JoinFilterPushdownMode::RECONSTRUCT_EXPRESSION ||
			    !IsPlainlyScanned(target.get, found.probe_column_index)) {
				continue;
			}
			if (!target.get.dynamic_filters) {
				target.get.dynamic_filters = make_shared_ptr<DynamicTableFilterSet>();
			}
			result.push_back({target.get.dynamic_filters, found.probe_column_index.column_index, value});
		}
	}
	return result;
}

LeftSummary::LeftSummary(const JoinSpec &spec, const vector<ScanTarget> &targets)
    : spec(spec), targets(targets), key_values(spec.keys.size()) {
}

void LeftSummary::Add(const DataChunk &prepared, Rows new_key_rows, idx_t furthest_row) {
	if (targets.empty() || furthest_row >= prepared.size()) {
		return;
	}
	lock_guard<mutex> guard(lock);
	const auto time = prepared.GetValue(spec.left.TimeColumn(), furthest_row);
	if (furthest.IsNull() || (spec.forward ? time < furthest : time > furthest)) {
		furthest = time;
	}
	for (idx_t key = 0; key < key_values.size(); key++) {
		for (idx_t i = 0; i < new_key_rows.size() && key_values[key].size() <= MOST_KEYS; i++) {
			key_values[key].push_back(prepared.GetValue(spec.left.carried + key, new_key_rows[i]));
		}
	}
}

unique_ptr<Expression> LeftSummary::KeyFilter(idx_t key) const {
	auto values = key_values[key];
	if (values.size() > MOST_KEYS) {
		return nullptr;
	}
	std::sort(values.begin(), values.end());
	values.erase(std::unique(values.begin(), values.end()), values.end());
	if (values.size() <= LISTED_KEYS) {
		auto column = make_uniq<BoundReferenceExpression>(values[0].type(), idx_t(0));
		return ExpressionFilter::CreateInExpression(std::move(column), std::move(values));
	}
	return make_uniq<BoundConjunctionExpression>(ExpressionType::CONJUNCTION_AND,
	                                             Compare(ExpressionType::COMPARE_GREATERTHANOREQUALTO, values.front()),
	                                             Compare(ExpressionType::COMPARE_LESSTHANOREQUALTO, values.back()));
}

void LeftSummary::Push(const PhysicalOperator &op) const {
	if (furthest.IsNull()) {
		return;
	}
	const auto reachable =
	    spec.forward ? ExpressionType::COMPARE_GREATERTHANOREQUALTO : ExpressionType::COMPARE_LESSTHANOREQUALTO;
	for (const auto &target : targets) {
		if (auto filter = target.value < spec.keys.size() ? KeyFilter(target.value) : Compare(reachable, furthest)) {
			// Only statistics are checked against an optional filter: the sieve looks at each row anyway
			const auto &type = spec.left.types[spec.left.carried + target.value];
			target.filters->PushFilter(
			    op, target.column,
			    make_uniq<ExpressionFilter>(CreateOptionalFilterExpression(std::move(filter), type)));
		}
	}
}

} // namespace merganser
