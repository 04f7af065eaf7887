// Marks a join to be planned as RANGE_STREAM. For an exact cut it marks the whole plan that RankPartners makes.
#pragma once

#include "asof/match/join_spec.hpp"
#include "plan/logical_mark.hpp"
#include "plan/expression_translator.hpp"

namespace merganser {

class LogicalRangeStream final : public LogicalMark {
public:
	//! `translator` has read the join, and `summary` says what the only recipe's search does
	LogicalRangeStream(ClientContext &context, unique_ptr<LogicalOperator> native, rust::Vec<RangeRecipe> recipes,
	                   const ExpressionTranslator &translator, const string &summary);

	//! What the operator reads in place of this child of the join
	unique_ptr<LogicalOperator> &Input(idx_t child);

	PhysicalOperator &CreatePlan(ClientContext &context, PhysicalPlanGenerator &planner) override;

private:
	LogicalOperator &Join();

	//! Its expressions are resolved when it is planned
	shared_ptr<JoinSpec> spec;
	//! Which child of the join is the right side
	const idx_t indexed;
};

} // namespace merganser
