#include "aggjoin/rewrite/register.hpp"

#include "aggjoin/operators/logical_aggjoin.hpp"
#include "aggjoin/rewrite/shared_joins.hpp"
#include "aggjoin/rewrite/shared_scans.hpp"
#include "host/trace.hpp"
#include "duckdb/main/client_context.hpp"
#include "duckdb/catalog/catalog_entry/aggregate_function_catalog_entry.hpp"
#include "duckdb/function/builtin_function_lookup.hpp"
#include "duckdb/function/function_binder.hpp"
#include "duckdb/main/config.hpp"
#include "duckdb/optimizer/optimizer.hpp"
#include "duckdb/optimizer/optimizer_extension.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/operator/logical_aggregate.hpp"
#include "duckdb/planner/operator/logical_materialized_cte.hpp"

namespace merganser {

namespace {

constexpr const char *MODE_SETTING = "aggjoin_mode";
//! With more groups the gate mostly declines, and DuckDB's own rewrites would then have been held back for nothing
constexpr idx_t MOST_HELD_GROUPS = 3;

void CheckMode(ClientContext &, SetScope, Value &value) {
	const auto mode = StringUtil::Lower(value.ToString());
	if (mode != "auto" && mode != "force" && mode != "off") {
		throw InvalidInputException("aggjoin_mode must be 'auto', 'force' or 'off', not '%s'", value.ToString());
	}
	value = mode;
}

string Mode(ClientContext &context) {
	Value mode;
	return context.TryGetCurrentSetting(MODE_SETTING, mode) ? mode.ToString() : "auto";
}

template <class PREDICATE>
bool Any(const LogicalOperator &op, PREDICATE predicate) {
	return predicate(op) ||
	       std::any_of(op.children.begin(), op.children.end(), [&](auto &child) { return Any(*child, predicate); });
}

//! The recursive part of a CTE runs again and again, and DuckDB keeps some of its sinks from one round to the next
idx_t FusableChildren(const LogicalOperator &op) {
	return op.type == LogicalOperatorType::LOGICAL_RECURSIVE_CTE ? 1 : op.children.size();
}

//! DuckDB's PartialAggregatePushdown rewrites some aggregates over a join into a form that hides the pattern. It does
//! less than AGGJOIN for the same queries, and leaves alone an aggregate with a two-argument function. So each
//! aggregate whose functions we support gets one that nothing reads, and which DuckDB prunes two passes later.
void HoldBackPushdown(ClientContext &context, LogicalOperator &op, bool force) {
	// In a correlated subquery, it would also keep DuckDB from removing the join with the correlated values
	if (!force && op.type == LogicalOperatorType::LOGICAL_MATERIALIZED_CTE &&
	    StringUtil::StartsWith(op.Cast<LogicalMaterializedCTE>().ctename.GetIdentifierName(),
	                           "__duckdb_delim_dedup_")) {
		return;
	}
	for (idx_t child = 0; child < FusableChildren(op); child++) {
		HoldBackPushdown(context, *op.children[child], force);
	}
	if (op.type != LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY) {
		return;
	}
	auto &aggregate = op.Cast<LogicalAggregate>();
	const auto may_join = [](const LogicalOperator &below) {
		return below.children.size() > 1 || below.type == LogicalOperatorType::LOGICAL_CTE_REF;
	};
	const auto supported = [](auto &expression) {
		return Classify(expression->template Cast<BoundAggregateExpression>()).has_value();
	};
	if (aggregate.groups.empty() || (!force && aggregate.groups.size() > MOST_HELD_GROUPS) || op.expressions.empty() ||
	    aggregate.grouping_sets.size() > 1 || !Any(op, may_join) ||
	    !std::all_of(op.expressions.begin(), op.expressions.end(), supported)) {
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

void BeforeOptimizers(OptimizerExtensionInput &input, unique_ptr<LogicalOperator> &plan) {
	if (Any(*plan, IsAggregation) && Mode(input.context) != "off" &&
	    !input.optimizer.OptimizerDisabled(OptimizerType::UNUSED_COLUMNS)) {
		HoldBackPushdown(input.context, *plan, Mode(input.context) == "force");
	}
}

//! A statement that writes in a CTE changes tables after their statistics were read
bool WritesInCTE(const LogicalOperator &op) {
	const auto writes = [](const LogicalOperator &below) {
		return below.type == LogicalOperatorType::LOGICAL_INSERT || below.type == LogicalOperatorType::LOGICAL_UPDATE ||
		       below.type == LogicalOperatorType::LOGICAL_DELETE ||
		       below.type == LogicalOperatorType::LOGICAL_MERGE_INTO;
	};
	return (op.type == LogicalOperatorType::LOGICAL_MATERIALIZED_CTE ||
	        op.type == LogicalOperatorType::LOGICAL_RECURSIVE_CTE) &&
	       Any(*op.children[0], writes);
}

void InlineSharedJoins(Binder &binder, unique_ptr<LogicalOperator> &slot, MatchOptions options) {
	if (IsAggregation(*slot)) {
		LiftSharedJoins(slot);
	}
	// Inner CTEs first, since they may read outer ones
	for (idx_t child = 0; child < FusableChildren(*slot); child++) {
		InlineSharedJoins(binder, slot->children[child], options);
	}
	const auto recurses = [](const LogicalOperator &op) {
		return op.type == LogicalOperatorType::LOGICAL_RECURSIVE_CTE;
	};
	if (slot->type == LogicalOperatorType::LOGICAL_MATERIALIZED_CTE && !Any(*slot, recurses)) {
		InlineSharedJoin(binder, slot, options);
	}
}

void Fuse(Binder &binder, unique_ptr<LogicalOperator> &slot, MatchOptions options) {
	if (IsAggregation(*slot)) {
		auto result = MatchAggregation(binder.context, *slot, options);
		if (TracingPlans()) {
			Trace("AGGJOIN", (result.match ? "fused: " : "native: ") + result.reason);
		}
		if (result.match) {
			auto shared = ShareScans(binder, *result.match);
			slot = make_uniq<LogicalAggJoin>(binder.context, *slot, std::move(*result.match));
			if (shared) {
				shared->SetEstimatedCardinality(slot->estimated_cardinality);
				shared->children[1] = std::move(slot);
				slot = std::move(shared);
			}
		}
	}
	for (idx_t child = 0; child < FusableChildren(*slot); child++) {
		Fuse(binder, slot->children[child], options);
	}
}

void AfterOptimizers(OptimizerExtensionInput &input, unique_ptr<LogicalOperator> &plan) {
	if (!Any(*plan, IsAggregation)) {
		return;
	}
	const auto mode = Mode(input.context);
	if (mode == "off") {
		return TracingPlans() ? Trace("AGGJOIN", "native: aggjoin_mode is 'off'") : void();
	}
	const MatchOptions options {plan, mode == "force",
	                            !Any(*plan, WritesInCTE) &&
	                                !input.optimizer.OptimizerDisabled(OptimizerType::STATISTICS_PROPAGATION)};
	if (options.trust_statistics) {
		InlineSharedJoins(input.optimizer.binder, plan, options);
	}
	Fuse(input.optimizer.binder, plan, options);
}

} // namespace

void RegisterAggJoin(DBConfig &config) {
	config.AddExtensionOption(MODE_SETTING,
	                          "When aggregates over joins run as AGGJOIN: where it is thought faster ('auto'), "
	                          "wherever it can ('force'), or never ('off')",
	                          LogicalType::VARCHAR, Value("auto"), CheckMode);
	OptimizerExtension passes;
	passes.pre_optimize_function = BeforeOptimizers;
	passes.optimize_function = AfterOptimizers;
	OptimizerExtension::Register(config, std::move(passes));
}

} // namespace merganser
