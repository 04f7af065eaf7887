// Puts RANGE_STREAM in the place of each join that matches.

#include "compat/compat.hpp"
#include "duckdb/planner/expression/bound_aggregate_expression.hpp"
#include "duckdb/planner/operator/logical_distinct.hpp"
#include "host/settings.hpp"
#include "plan/decisions.hpp"
#include "plan/pass.hpp"
#include "range_join/best_rows.hpp"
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
	auto recipes = match_range_join(translator.plan, top, {force, TrustsStatistics(planning)}, summary);
	ReportDecision(planning.context, RANGE_STREAM, *place, !recipes.empty(), string(summary));
	if (!recipes.empty()) {
		auto &join = translator.places[recipes[0].join].get();
		join = make_uniq<LogicalRangeStream>(planning.context, std::move(join), std::move(recipes), translator,
		                                     string(summary));
	}
}

//! Leaves an ASOF join, RANGE_STREAM or DuckDB's own operators in the place of a join that had a marker
static void StreamBestRows(Planning &planning, unique_ptr<LogicalOperator> &place, BestRows best) {
	auto &join = place->Cast<LogicalComparisonJoin>();
	auto &conditions = join.conditions;
	PlanTranslator translator(planning.context, planning.knowledge);
	const auto top =
	    ReadOrderedJoin(translator, join.join_type, conditions, best.order, join.children[0], join.children[1]);
	auto found = match_best_join(translator.plan, top, best.rows, TrustsStatistics(planning));
	const auto is_used = !found.recipes.empty();
	if (found.is_asof) {
		// Statistics may have made another condition always true
		const auto is_idle = [](const JoinCondition &condition) {
			return !condition.IsComparison();
		};
		conditions.erase(std::remove_if(conditions.begin(), conditions.end(), is_idle), conditions.end());
		return;
	}
	ReportDecision(planning.context, RANGE_STREAM, join, is_used, string(found.summary));
	place = RankPartners(planning.optimizer.binder, join, std::move(best));
	if (is_used) {
		place = make_uniq<LogicalRangeStream>(planning.context, std::move(place), std::move(found.recipes), translator,
		                                      string(found.summary));
	}
}

static void VisitRanges(Planning &planning, unique_ptr<LogicalOperator> &place) {
	if (auto best = TakeMarker(*place)) {
		StreamBestRows(planning, place, std::move(*best));
	}
	if (MayMatchRange(place)) {
		if (const auto mode = ModeOf(planning.context, RANGE_STREAM_SETTING); mode != "off") {
			StreamRange(planning, place, mode == "force");
		} else {
			ReportDecision(planning.context, RANGE_STREAM, *place, false, "range_stream_mode is 'off'");
		}
	}
	const auto is_ours = LogicalMark::Is(*place, RANGE_STREAM);
	for (idx_t child = 0; child < (is_ours ? 2 : ChildrenRunOnce(*place)); child++) {
		VisitRanges(planning, is_ours ? place->Cast<LogicalRangeStream>().Input(child) : place->children[child]);
	}
}

void StreamRangeJoins(Planning &planning) {
	VisitRanges(planning, planning.plan);
}

} // namespace merganser
