#include "aggjoin/match/match.hpp"

#include "aggjoin/match/finishers.hpp"
#include "aggjoin/match/skew.hpp"
#include "cycles/logical_cycle_join.hpp"
#include "duckdb/planner/operator/logical_aggregate.hpp"
#include "duckdb/planner/operator/logical_distinct.hpp"
#include "duckdb/storage/buffer_manager.hpp"
#include "host/settings.hpp"

namespace merganser {

bool IsAggregation(const LogicalOperator &op) {
	return op.type == LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY ||
	       (op.type == LogicalOperatorType::LOGICAL_DISTINCT &&
	        op.Cast<LogicalDistinct>().distinct_type == DistinctType::DISTINCT);
}

std::optional<MatchOptions> OptionsFor(Planning &planning) {
	const auto mode = AnyOperator(*planning.plan, IsAggregation) ? ModeOf(planning.context, AGGJOIN_SETTING) : "off";
	if (mode == "off") {
		return std::nullopt;
	}
	return MatchOptions {mode == "force", TrustsStatistics(planning),
	                     BufferManager::GetBufferManager(planning.context).GetMaxMemory(), false};
}

static unique_ptr<Expression> MakeResult(const ExpressionTranslator &translator, const ResultRecipe &recipe) {
	auto value = translator.Make(recipe.value);
	if (recipe.kind == ResultKind::Average) {
		return Average(std::move(value), translator.Make(recipe.others[0]), translator.Make(recipe.of_type));
	}
	if (recipe.kind == ResultKind::State) {
		return ExportedState(translator.Make(recipe.of_type), std::move(value), translator.Make(recipe.others));
	}
	return recipe.kind == ResultKind::DecimalSum ? CheckedDecimalSum(std::move(value)) : std::move(value);
}

Match MakeMatch(const PlanTranslator &translator, const MatchRecipe &recipe, rust::Box<AggJoinPlanner> planner) {
	Match match;
	match.planner = std::move(planner);
	match.reason = string(recipe.reason);
	match.shares_scans = recipe.shares_scans;
	match.error_columns.assign(recipe.error_columns.begin(), recipe.error_columns.end());
	for (const auto &leaf : recipe.leaves) {
		match.leaves.push_back(translator.places[leaf.subplan]);
		auto &inputs = match.inputs.emplace_back();
		for (const auto &input : leaf.inputs) {
			inputs.push_back({translator.Make(input.scalar), input.is_key, input.defers_errors});
		}
	}
	for (const auto &type : recipe.emitted) {
		match.emitted.push_back(translator.Make(type));
	}
	for (const auto &column : recipe.columns) {
		match.columns.push_back(MakeResult(translator, column));
	}
	return match;
}

static Match MatchTranslated(Planning &planning, PlanTranslator &translator, size_t top, const MatchOptions &options) {
	MatchRecipe recipe {};
	auto planner = match_aggjoin(translator.plan, top, options, recipe);
	auto match = MakeMatch(translator, recipe, std::move(planner));
	if (recipe.may_need_stages) {
		MatchStages(planning, translator, top, options, recipe, match);
	}
	return match;
}

Match MatchAggregation(Planning &planning, unique_ptr<LogicalOperator> &aggregation, const MatchOptions &options) {
	Match match;
	if (auto &source = *SourceOf(aggregation->children[0]); !IsJoin(source) && !LogicalCycleJoin::Is(source)) {
		match.reason = "something other than a filter lies between the aggregate and the join, such as a LIMIT";
		return match;
	}
	PlanTranslator translator(planning.context, planning.knowledge);
	const auto top = translator.ReadOperator(aggregation);
	match = MatchTranslated(planning, translator, top, options);
	if (match.leaves.empty() && !options.force && HasSkewedJoin(planning.context, translator, top)) {
		auto skewed = options;
		skewed.is_skewed = true;
		match = MatchTranslated(planning, translator, top, skewed);
	}
	return match;
}

Match MatchGroupBy(Planning &planning, unique_ptr<LogicalOperator> &aggregation, MatchOptions options) {
	const auto mode = ModeOf(planning.context, DIRECT_GROUP_BY_SETTING);
	options.force = mode == "force";
	const auto rows = static_cast<double>(aggregation->children[0]->EstimateCardinality(planning.context));
	const auto has_groups = aggregation->type == LogicalOperatorType::LOGICAL_DISTINCT ||
	                        !aggregation->Cast<LogicalAggregate>().groups.empty();
	if (mode == "off" || !has_groups || !(options.force || group_by_may_pay(rows))) {
		return {};
	}
	PlanTranslator translator(planning.context, planning.knowledge);
	const auto top = translator.ReadOperator(aggregation);
	MatchRecipe recipe {};
	auto planner = match_group_by(translator.plan, top, options, recipe);
	auto match = MakeMatch(translator, recipe, std::move(planner));
	match.operator_name = DIRECT_GROUP_BY;
	return match;
}

} // namespace merganser
