#pragma once

#include "aggjoin/match/match.hpp"
#include "aggjoin/operators/scan_restriction.hpp"
#include "aggjoin/operators/logical_fused.hpp"

namespace merganser {

//! Its children are the leaves
class LogicalAggJoin final : public LogicalFused {
public:
	LogicalAggJoin(ClientContext &context, unique_ptr<LogicalOperator> native, Match match);

	void ResolveColumnBindings(ColumnBindingResolver &resolver, vector<ColumnBinding> &result) override;
	PhysicalOperator &CreatePlan(ClientContext &context, PhysicalPlanGenerator &generator) override;

protected:
	void ResolveTypes() override;

private:
	void SwapLeaves() override;

	InsertionOrderPreservingMap<string> description;
	Match match;
	const rust::Vec<PlannedLeaf> order;
	//! By leaf, the scans that its keys restrict
	vector<vector<ScanRestriction>> restrictions;
};

} // namespace merganser
