// Marks some joins to be planned as one CYCLE_JOIN.
#pragma once

#include "cycles/physical_cycle_join.hpp"
#include "plan/logical_mark.hpp"

namespace merganser {

//! Its only child is a projection over those joins. The last column is a weight of one.
class LogicalCycleJoin final : public LogicalMark {
public:
	struct Input {
		//! Where its subplan hangs among the joins
		reference<unique_ptr<LogicalOperator>> place;
		CycleColumns columns;
	};

	LogicalCycleJoin(ClientContext &context, unique_ptr<LogicalOperator> projection, CycleBag bag,
	                 vector<Input> inputs);

	static bool Is(const LogicalOperator &op) {
		return LogicalMark::Is(op, CYCLE_JOIN);
	}
	//! AGGJOIN calls this for each expression that it computes of a leaf. If that is the weight of a CYCLE_JOIN, which
	//! AGGJOIN alone reads by its place, a row of the join may stand for several.
	static void NoteRead(LogicalOperator &leaf, const Expression &read);

	PhysicalOperator &CreatePlan(ClientContext &context, PhysicalPlanGenerator &planner) override;

private:
	CycleBag bag;
	vector<Input> inputs;
};

} // namespace merganser
