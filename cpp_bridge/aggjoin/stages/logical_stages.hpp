#pragma once

#include "aggjoin/match/match.hpp"
#include "aggjoin/operators/logical_fused.hpp"

namespace merganser {

//! Its only child computes the aggregation's columns from several parts
class LogicalStages final : public LogicalFused {
public:
	//! Each of the `holes` in `native` had the leaf that now hangs in the same one of the `leaves`
	LogicalStages(unique_ptr<LogicalOperator> native, unique_ptr<LogicalOperator> staged, Places holes, Places leaves);

	void ResolveColumnBindings(ColumnBindingResolver &resolver, vector<ColumnBinding> &result) override;
	PhysicalOperator &CreatePlan(ClientContext &context, PhysicalPlanGenerator &generator) override;

protected:
	void ResolveTypes() override;

private:
	void SwapLeaves() override;

	const Places holes;
	const Places leaves;
};

//! What the AGGJOIN of one part takes for its native plan. It only holds the leaves, and names the columns.
class LogicalPart final : public LogicalExtensionOperator {
public:
	LogicalPart(TableIndex table, idx_t columns, InsertionOrderPreservingMap<string> description)
	    : table(table), columns(columns), description(std::move(description)) {
	}

	vector<ColumnBinding> GetColumnBindings() override {
		return GenerateColumnBindings(table, columns);
	}
	InsertionOrderPreservingMap<string> ParamsToString() const override {
		return description;
	}
	PhysicalOperator &CreatePlan(ClientContext &, PhysicalPlanGenerator &) override {
		throw InternalException("A part of an AGGJOIN has no native plan");
	}

protected:
	void ResolveTypes() override {
	}

private:
	const TableIndex table;
	const idx_t columns;
	const InsertionOrderPreservingMap<string> description;
};

} // namespace merganser
