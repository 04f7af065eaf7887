#pragma once

#include "aggjoin/match/match.hpp"
#include "aggjoin/operators/scan_restriction.hpp"
#include "duckdb/planner/operator/logical_extension_operator.hpp"

namespace merganser {

//! Stands for an aggregation and the joins under it. Its children are the leaves, and its columns the aggregation's.
class LogicalAggJoin final : public LogicalExtensionOperator {
public:
	LogicalAggJoin(ClientContext &context, unique_ptr<LogicalOperator> native, Match match);

	string GetName() const override {
		return "AGGJOIN";
	}
	string GetExtensionName() const override {
		return "aggjoin";
	}
	vector<ColumnBinding> GetColumnBindings() override {
		return bindings;
	}
	//! Writes the native plan, which any DuckDB can read
	void Serialize(Serializer &serializer) const override;
	void ResolveColumnBindings(ColumnBindingResolver &resolver, vector<ColumnBinding> &result) override;
	PhysicalOperator &CreatePlan(ClientContext &context, PhysicalPlanGenerator &generator) override;

protected:
	void ResolveTypes() override;

private:
	//! Moves the leaves from `native` to `children`, or back
	void SwapLeaves();

	//! The plan that this stands for, with a hole where each leaf was
	const unique_ptr<LogicalOperator> native;
	const vector<ColumnBinding> bindings;
	InsertionOrderPreservingMap<string> description;
	Match match;
	const rust::Vec<PlannedLeaf> order;
	//! By leaf, the scans that its keys restrict
	vector<vector<ScanRestriction>> restrictions;
};

} // namespace merganser
