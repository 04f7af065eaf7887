// DuckDB's PartialAggregatePushdown rewrites some aggregates over a join into a form that hides the pattern. It does
// less than AGGJOIN for the same queries, and leaves alone an aggregate with a two-argument function. So each aggregate
// whose functions we support gets one that nothing reads, and which DuckDB prunes two passes later.

#include "aggjoin/match/match.hpp"
#include "duckdb/catalog/catalog_entry/aggregate_function_catalog_entry.hpp"
#include "duckdb/function/builtin_function_lookup.hpp"
#include "duckdb/function/function_binder.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/operator/logical_aggregate.hpp"
#include "duckdb/planner/operator/logical_materialized_cte.hpp"

namespace merganser {

static bool MayBeFused(const LogicalAggregate &aggregate, bool force) {
	const auto may_join = [](const LogicalOperator &below) {
		return below.children.size() > 1 || below.type == LogicalOperatorType::LOGICAL_CTE_REF;
	};
	const auto is_supported = [](auto &expression) {
		ExpressionTranslator translator;
		const auto form = translator.ReadAggregate(*expression);
		return aggjoin_supports(translator.plan, form);
	};
	auto &functions = aggregate.expressions;
	return !aggregate.groups.empty() && (force || aggregate.groups.size() <= most_held_groups()) &&
	       !functions.empty() && aggregate.grouping_sets.size() <= 1 && AnyOperator(aggregate, may_join) &&
	       std::all_of(functions.begin(), functions.end(), is_supported);
}

static void HoldBack(ClientContext &context, LogicalOperator &op, bool force) {
	// In a correlated subquery, the function would also keep DuckDB from removing the join with the correlated values.
	if (!force && op.type == LogicalOperatorType::LOGICAL_MATERIALIZED_CTE &&
	    StringUtil::StartsWith(op.Cast<LogicalMaterializedCTE>().ctename.GetIdentifierName(),
	                           "__duckdb_delim_dedup_")) {
		return;
	}
	for (idx_t child = 0; child < ChildrenRunOnce(op); child++) {
		HoldBack(context, *op.children[child], force);
	}
	if (op.type != LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY ||
	    !MayBeFused(op.Cast<LogicalAggregate>(), force)) {
		return;
	}
	if (auto function =
	        TryGetBuiltinAggregateFunction(context, "arg_min", {LogicalType::INTEGER, LogicalType::INTEGER})) {
		vector<unique_ptr<Expression>> arguments;
		arguments.push_back(make_uniq<BoundConstantExpression>(Value::INTEGER(0)));
		arguments.push_back(arguments[0]->Copy());
		op.expressions.push_back(
		    FunctionBinder(context).BindAggregateFunction(std::move(function), std::move(arguments)));
	}
}

void HoldBackPushdown(Planning &planning) {
	const auto options = OptionsFor(planning);
	if (options && !planning.optimizer.OptimizerDisabled(OptimizerType::UNUSED_COLUMNS)) {
		HoldBack(planning.context, *planning.plan, options->force);
	}
}

} // namespace merganser
