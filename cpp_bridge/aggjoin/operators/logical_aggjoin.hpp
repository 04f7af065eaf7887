#pragma once

#include "aggjoin/match/match.hpp"
#include "aggjoin/operators/scan_restriction.hpp"
#include "duckdb/planner/operator/logical_extension_operator.hpp"

namespace merganser {

//! Stands for an aggregate and the joins under it. Its children are the leaves, and its columns the aggregate's.
class LogicalAggJoin final : public LogicalExtensionOperator {
public:
	//! Takes the leaves out of the aggregation's plan
	LogicalAggJoin(ClientContext &context, LogicalOperator &aggregation, Match match);

	string GetName() const override {
		return "AGGJOIN";
	}
	string GetExtensionName() const override {
		return "aggjoin";
	}
	bool SupportSerialization() const override {
		return false;
	}
	vector<ColumnBinding> GetColumnBindings() override {
		return bindings;
	}
	void ResolveColumnBindings(ColumnBindingResolver &resolver, vector<ColumnBinding> &result) override;
	PhysicalOperator &CreatePlan(ClientContext &context, PhysicalPlanGenerator &generator) override;

protected:
	void ResolveTypes() override;

private:
	const vector<ColumnBinding> bindings;
	InsertionOrderPreservingMap<string> description;
	ResultLayout layout;
	rust::Box<AggJoinPlanner> planner;
	const rust::Vec<PlannedLeaf> order;
	//! By leaf
	vector<vector<LeafInput>> inputs;
	//! By leaf, the scans that its keys restrict
	vector<vector<ScanRestriction>> restrictions;
};

} // namespace merganser
