// Marks an ASOF join, its only child, to be planned as ASOF_STREAM.
#pragma once

#include "plan/logical_mark.hpp"
#include "asof/operators/scan_filters.hpp"

namespace merganser {

class LogicalAsOfStream final : public LogicalMark {
public:
	//! `unread` says of each column of the right input whether no operator above reads it. Joins whose right
	//! inputs give the same rows have the same `right_input`.
	LogicalAsOfStream(ClientContext &context, unique_ptr<LogicalOperator> join, vector<bool> unread, idx_t right_input);

	bool HoldsLeft() const {
		return holds_left;
	}

	PhysicalOperator &CreatePlan(ClientContext &context, PhysicalPlanGenerator &planner) override;

private:
	const vector<bool> unread;
	const idx_t right_input;
	idx_t right_cardinality;
	bool holds_left;
	vector<RightScan> scan_targets;
};

} // namespace merganser
