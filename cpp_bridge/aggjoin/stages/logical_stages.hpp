#pragma once

#include "aggjoin/match/match.hpp"
#include "duckdb/planner/operator/logical_extension_operator.hpp"

namespace merganser {

//! Stands for an aggregation and the joins under it, and has its columns. Its only child computes them.
class LogicalStages final : public LogicalExtensionOperator {
public:
	//! Each of the `holes` in `native` had the leaf that now hangs in the same one of the `leaves`
	LogicalStages(unique_ptr<LogicalOperator> native, unique_ptr<LogicalOperator> staged, Places holes, Places leaves);

	string GetName() const override {
		return "AGGJOIN_STAGES";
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
	void SwapLeaves() const;

	const unique_ptr<LogicalOperator> native;
	const vector<ColumnBinding> bindings;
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
