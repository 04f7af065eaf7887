#include "asof/operators/logical_asof_stream.hpp"

#include "asof/operators/physical_asof_stream.hpp"

namespace merganser {

LogicalAsOfStream::LogicalAsOfStream(ClientContext &context, unique_ptr<LogicalOperator> child, vector<bool> unread,
                                     idx_t right_input)
    : LogicalMark(context, ASOF_STREAM, std::move(child)), unread(std::move(unread)), right_input(right_input) {
	auto &join = children[0]->Cast<LogicalComparisonJoin>();
	right_cardinality = join.children[1]->EstimateCardinality(context);
	// The keys and time of a held row are computed twice
	const auto is_volatile = [](const JoinCondition &condition) {
		return condition.IsComparison() && condition.GetLHS().IsVolatile();
	};
	holds_left = !IsRightOuterJoin(join.join_type) &&
	             asof_left_is_small(join.children[0]->EstimateCardinality(context), right_cardinality) &&
	             std::none_of(join.conditions.begin(), join.conditions.end(), is_volatile);
	if (holds_left) {
		scan_targets = FindRightScans(context, join);
	}
}

PhysicalOperator &LogicalAsOfStream::CreatePlan(ClientContext &, PhysicalPlanGenerator &planner) {
	auto &join = children[0]->Cast<LogicalComparisonJoin>();
	// Before the children are planned, which can add to their types
	const auto spec = make_shared_ptr<JoinSpec>(join, unread);
	auto &left = planner.CreatePlan(*join.children[0]);
	if (!holds_left && !spec->right.is_outer) {
		spec->shared_input = right_input;
		if (auto owner = PhysicalAsOfStream::FindOwner(left, *spec)) {
			spec->description["Index"] = "shared";
			return planner.Make<PhysicalAsOfStream>(join, spec, left, *owner);
		}
	}
	auto &right = planner.CreatePlan(*join.children[1]);
	if (!holds_left) {
		return planner.Make<PhysicalAsOfStream>(join, spec, left, right, nullptr);
	}
	auto &small = planner.Make<PhysicalAsOfSmallLeft>(left, spec, std::move(scan_targets), right_cardinality);
	return planner.Make<PhysicalAsOfStream>(join, spec, small, right, &static_cast<PhysicalAsOfSmallLeft &>(small));
}

} // namespace merganser
