// A correlated subquery, taken apart into an input that is not correlated and expressions over it and the outer row.
#pragma once

#include "duckdb/planner/expression/bound_columnref_expression.hpp"
#include "duckdb/planner/operator/logical_dependent_join.hpp"
#include "range_join/best_rows.hpp"

namespace merganser {

using ColumnVisit = std::function<void(BoundColumnRefExpression &column, unique_ptr<Expression> &place)>;

void VisitColumnsOf(unique_ptr<Expression> &expression, const ColumnVisit &visit);
//! Visits the columns that the operator's own expressions read
void VisitColumnsOf(LogicalOperator &op, const ColumnVisit &visit);

struct Subquery {
	//! Nothing unless the subquery is projections and filters, with at most one ordered limit or one aggregation.
	//! `outputs` are the columns of it that the outer query reads.
	static std::optional<Subquery> Read(ClientContext &context, LogicalDependentJoin &join,
	                                    vector<unique_ptr<Expression>> outputs);

	//! Visits the columns that all its expressions read
	void VisitColumns(const ColumnVisit &visit);
	//! The same subquery as the first row in an order, if its only aggregate is a `min` or a `max`
	std::optional<Subquery> AsFirstRow() const;

	optional_ptr<unique_ptr<LogicalOperator>> input;
	vector<unique_ptr<Expression>> conditions;
	//! It has no rows if there is no limit
	BestRows best;
	//! If there are aggregates, the outputs read them and not the input
	vector<unique_ptr<Expression>> aggregates;
	TableIndex aggregate_table;
	vector<unique_ptr<Expression>> outputs;

private:
	bool Absorb(LogicalOperator &op);
	bool Substitute(TableIndex table, const vector<unique_ptr<Expression>> &columns);
	void VisitExpressions(const std::function<void(unique_ptr<Expression> &)> &visit);
};

} // namespace merganser
