// Marks a join, its only child, to be planned as RANGE_STREAM.
#pragma once

#include "asof/match/join_spec.hpp"
#include "duckdb/planner/operator/logical_extension_operator.hpp"
#include "plan/expression_translator.hpp"

namespace merganser {

class LogicalRangeStream final : public LogicalExtensionOperator {
public:
	//! `translator` has read the join, and `summary` says what the only recipe's search does
	LogicalRangeStream(ClientContext &context, unique_ptr<LogicalOperator> join, rust::Vec<RangeRecipe> recipes,
	                   const ExpressionTranslator &translator, const string &summary);

	string GetName() const override {
		return RANGE_STREAM;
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
	//! Its expressions are resolved when it is planned
	shared_ptr<JoinSpec> spec;
	//! Which child of the join is the right side
	const idx_t indexed;
};

} // namespace merganser
