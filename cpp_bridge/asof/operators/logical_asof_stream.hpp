// Marks an ASOF join, its only child, to be planned as ASOF_STREAM.
#pragma once

#include "asof/operators/scan_filters.hpp"
#include "duckdb/planner/operator/logical_extension_operator.hpp"

namespace merganser {

class LogicalAsOfStream final : public LogicalExtensionOperator {
public:
	//! `unread` says of each column of the right input whether no operator above reads it
	LogicalAsOfStream(ClientContext &context, unique_ptr<LogicalOperator> join, vector<bool> unread);

	bool HoldsLeft() const {
		return holds_left;
	}

	string GetName() const override {
		return ASOF_STREAM;
	}
	string GetExtensionName() const override {
		return "aggjoin";
	}
	//! Writes the join alone, which any DuckDB can read
	void Serialize(Serializer &serializer) const override {
		children[0]->Serialize(serializer);
	}
	vector<ColumnBinding> GetColumnBindings() override {
		return children[0]->GetColumnBindings();
	}
	PhysicalOperator &CreatePlan(ClientContext &context, PhysicalPlanGenerator &planner) override;

protected:
	void ResolveTypes() override {
		types = children[0]->types;
	}

private:
	const vector<bool> unread;
	idx_t right_cardinality;
	bool holds_left;
	vector<RightScan> scan_targets;
};

} // namespace merganser
