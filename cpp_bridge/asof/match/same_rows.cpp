#include "asof/match/same_rows.hpp"

#include "duckdb/planner/operator/logical_cteref.hpp"
#include "duckdb/planner/operator/logical_filter.hpp"
#include "duckdb/planner/operator/logical_get.hpp"

namespace merganser {

static bool AreSameScan(LogicalGet &a, LogicalGet &b) {
	const auto are_identical = [](const Value &first, const Value &second) {
		return first.ToSQLString() == second.ToSQLString();
	};
	const auto are_same_option = [&](auto &option) {
		const auto other = b.named_parameters.find(option.first);
		return other != b.named_parameters.end() && are_identical(option.second, other->second);
	};
	return a.function.GetName() == b.function.GetName() && a.GetTable().get() == b.GetTable().get() &&
	       (a.GetTable() || !a.parameters.empty()) &&
	       std::equal(a.parameters.begin(), a.parameters.end(), b.parameters.begin(), b.parameters.end(),
	                  are_identical) &&
	       a.named_parameters.size() == b.named_parameters.size() &&
	       std::all_of(a.named_parameters.begin(), a.named_parameters.end(), are_same_option) &&
	       a.extra_info.file_filters == b.extra_info.file_filters && a.GetColumnIds() == b.GetColumnIds() &&
	       a.projection_ids == b.projection_ids && a.table_filters.Equals(b.table_filters) && !a.dynamic_filters &&
	       !b.dynamic_filters;
}

//! With the input's columns by their places, which do not depend on the table indexes
static vector<unique_ptr<Expression>> ResolvedExpressions(LogicalOperator &op) {
	vector<unique_ptr<Expression>> expressions;
	for (const auto &expression : op.expressions) {
		expressions.push_back(expression->Copy());
		ResolveColumns(expressions.back(), op.children[0]->GetColumnBindings());
	}
	return expressions;
}

static bool AreSamePlan(LogicalOperator &a, LogicalOperator &b) {
	switch (a.type == b.type ? a.type : LogicalOperatorType::LOGICAL_INVALID) {
	case LogicalOperatorType::LOGICAL_GET:
		return AreSameScan(a.Cast<LogicalGet>(), b.Cast<LogicalGet>());
	case LogicalOperatorType::LOGICAL_CTE_REF:
		return a.Cast<LogicalCTERef>().cte_index == b.Cast<LogicalCTERef>().cte_index;
	case LogicalOperatorType::LOGICAL_FILTER:
		if (a.Cast<LogicalFilter>().projection_map != b.Cast<LogicalFilter>().projection_map) {
			return false;
		}
		[[fallthrough]];
	case LogicalOperatorType::LOGICAL_PROJECTION:
		return AreSamePlan(*a.children[0], *b.children[0]) &&
		       Expression::ListEquals(ResolvedExpressions(a), ResolvedExpressions(b));
	default:
		return false;
	}
}

bool GiveSameRows(Planning &planning, unique_ptr<LogicalOperator> &first, unique_ptr<LogicalOperator> &second) {
	const auto repeats = [&](unique_ptr<LogicalOperator> &plan) {
		PlanTranslator translator(planning.context, planning.knowledge);
		const auto top = translator.ReadOperator(plan);
		return may_copy(translator.plan, top);
	};
	return AreSamePlan(*first, *second) && repeats(first) && repeats(second);
}

} // namespace merganser
