// Marks some joins to be planned as one CYCLE_JOIN.
#pragma once

#include "cycles/physical_cycle_join.hpp"
#include "duckdb/planner/operator/logical_extension_operator.hpp"

namespace merganser {

//! Its only child is a projection over those joins, so whatever reads or writes the plan finds DuckDB's own operators.
//! The last column is a weight of one.
class LogicalCycleJoin final : public LogicalExtensionOperator {
public:
	struct Input {
		//! Where its subplan hangs among the joins
		reference<unique_ptr<LogicalOperator>> place;
		CycleColumns columns;
	};

	LogicalCycleJoin(unique_ptr<LogicalOperator> projection, CycleBag bag, vector<Input> inputs);

	static bool Is(const LogicalOperator &op) {
		return op.type == LogicalOperatorType::LOGICAL_EXTENSION_OPERATOR && op.GetName() == CYCLE_JOIN;
	}
	//! AGGJOIN calls this for each expression that it computes of a leaf. If that is the weight of a CYCLE_JOIN, which
	//! AGGJOIN alone reads by its place, a row of the join may stand for several.
	static void NoteRead(LogicalOperator &leaf, const Expression &read);

	string GetName() const override {
		return CYCLE_JOIN;
	}
	string GetExtensionName() const override {
		return "aggjoin";
	}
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
	CycleBag bag;
	vector<Input> inputs;
};

} // namespace merganser
