// Puts RANGE_STREAM in the place of each join that matches.

#include "compat/compat.hpp"
#include "duckdb/planner/expression/bound_aggregate_expression.hpp"
#include "duckdb/planner/operator/logical_distinct.hpp"
#include "host/settings.hpp"
#include "plan/pass.hpp"
#include "range_join/logical_range_stream.hpp"

namespace merganser {

//! Whether it is worth translating the operator to ask the kernels about it. Most are plain joins and aggregates.
static bool MayMatchRange(unique_ptr<LogicalOperator> &place) {
	auto &op = *place;
	const auto is_over_join = [](LogicalOperator &above) {
		return IsJoin(*SourceOf(above.children[0]));
	};
	switch (op.type) {
	case LogicalOperatorType::LOGICAL_COMPARISON_JOIN: {
		auto &conditions = op.Cast<LogicalComparisonJoin>().conditions;
		return std::any_of(conditions.begin(), conditions.end(),
		                   [](auto &condition) { return !condition.IsComparison() || IsInequality(condition); });
	}
	case LogicalOperatorType::LOGICAL_ANY_JOIN:
		return true;
	case LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY:
		return !op.expressions.empty() && is_over_join(op) &&
		       std::all_of(op.expressions.begin(), op.expressions.end(), [](const unique_ptr<Expression> &call) {
			       return may_pick_rows(TextOf(call->Cast<BoundAggregateExpression>().Function().GetName()));
		       });
	case LogicalOperatorType::LOGICAL_DISTINCT:
		return op.Cast<LogicalDistinct>().order_by && is_over_join(op);
	case LogicalOperatorType::LOGICAL_FILTER:
		return SourceOf(place)->type == LogicalOperatorType::LOGICAL_WINDOW && is_over_join(*SourceOf(place));
	default:
		return false;
	}
}

static void StreamRange(Planning &planning, unique_ptr<LogicalOperator> &place, bool force) {
	PlanTranslator translator(planning.context, planning.knowledge);
	const auto top = translator.ReadOperator(place);
	rust::String summary;
	auto recipes = match_range_join(translator.plan, top, force, TrustsStatistics(planning), summary);
	if (TracingPlans()) {
		Trace(RANGE_STREAM, (recipes.empty() ? "not used for " + place->GetName() + ": " : "used: ") + string(summary));
	}
	if (!recipes.empty()) {
		auto &join = translator.places[recipes[0].join].get();
		join = make_uniq<LogicalRangeStream>(planning.context, std::move(join), std::move(recipes), translator,
		                                     string(summary));
	}
}

static void VisitRanges(Planning &planning, unique_ptr<LogicalOperator> &place) {
	if (MayMatchRange(place)) {
		if (const auto mode = ModeOf(planning.context, RANGE_STREAM_SETTING); mode != "off") {
			StreamRange(planning, place, mode == "force");
		} else if (TracingPlans()) {
			Trace(RANGE_STREAM, "not used: range_stream_mode is 'off'");
		}
	}
	const auto is_ours =
	    place->type == LogicalOperatorType::LOGICAL_EXTENSION_OPERATOR && place->GetName() == RANGE_STREAM;
	auto &op = is_ours ? *place->children[0] : *place;
	for (idx_t child = 0; child < ChildrenRunOnce(op); child++) {
		VisitRanges(planning, op.children[child]);
	}
}

void StreamRangeJoins(Planning &planning) {
	VisitRanges(planning, planning.plan);
}

} // namespace merganser
