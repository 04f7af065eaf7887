// Asks the kernels whether an aggregation becomes stages, and translates their answer.

#include "aggjoin/stages/stages.hpp"
#include "duckdb/function/builtin_function_lookup.hpp"
#include "duckdb/function/function_binder.hpp"
#include "duckdb/function/scalar/generic_common.hpp"
#include "duckdb/planner/expression/bound_aggregate_expression.hpp"

namespace merganser {

//! The call that gives the state of an aggregate which AGGJOIN has, or null. It is bound anew, since statistics may
//! have given the original a narrower state than its name stands for.
static unique_ptr<Expression> ExportOf(ClientContext &context, const BoundAggregateExpression &aggregate) {
	if (aggregate.StateExportMode() != AggregateStateExportMode::NONE) {
		return aggregate.Copy();
	}
	vector<LogicalType> types;
	vector<unique_ptr<Expression>> arguments;
	for (auto &argument : aggregate.GetChildren()) {
		types.push_back(argument->GetReturnType());
		arguments.push_back(argument->Copy());
	}
	auto &name = aggregate.Function().GetName();
	auto function = TryGetBuiltinAggregateFunction(context, name == "sum_no_overflow" ? Name("sum") : name, types);
	if (!function) {
		return nullptr;
	}
	auto filter = aggregate.GetFilter() ? aggregate.GetFilter()->Copy() : nullptr;
	auto call = FunctionBinder(context).BindAggregateFunction(function, std::move(arguments), std::move(filter));
	const auto exports = call->Function().HasStateCombineCallback() && call->Function().HasGetStateTypeCallback();
	return exports && call->GetReturnType() == aggregate.GetReturnType()
	           ? ExportAggregateFunction::Bind(std::move(call))
	           : nullptr;
}

void MatchStages(Planning &planning, PlanTranslator &translator, size_t aggregation, const MatchOptions &options,
                 const MatchRecipe &whole, Match &match) {
	rust::Vec<ExportForm> exports;
	for (auto &aggregate : translator.places[aggregation].get()->expressions) {
		ExportForm form {};
		const auto original = translator.ReadAggregate(*aggregate);
		if (aggjoin_supports(translator.plan, original)) {
			if (const auto call = ExportOf(planning.context, aggregate->Cast<BoundAggregateExpression>())) {
				form.call.push_back(translator.ReadAggregate(*call));
			}
		}
		exports.push_back(std::move(form));
	}
	StagesRecipe recipe {};
	const auto planners =
	    match_stages(translator.plan, aggregation, {exports.data(), exports.size()}, options, whole, recipe);
	if (recipe.parts.empty()) {
		match.reason = match.leaves.empty() ? string(recipe.reason) : match.reason;
		return;
	}

	match = {};
	match.reason = string(recipe.reason);
	match.stages = make_shared_ptr<Stages>();
	auto &stages = *match.stages;
	for (const auto &part : recipe.parts) {
		auto found = MakeMatch(translator, part.found, planners->planner(stages.parts.size()));
		match.leaves.insert(match.leaves.end(), found.leaves.begin(), found.leaves.end());
		const auto rows = static_cast<idx_t>(std::min<double>(part.rows, NumericLimits<uint32_t>::Maximum()));
		stages.parts.push_back({std::move(found), translator.Make(part.filter), translator.Make(part.row), rows});
	}
	if (recipe.is_merged) {
		stages.merges.emplace(recipe.merges.begin(), recipe.merges.end());
	}
	for (const auto leaf : recipe.kept) {
		stages.kept.push_back(translator.places[leaf]);
	}
}

} // namespace merganser
