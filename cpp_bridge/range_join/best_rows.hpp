// A join in which each left row keeps only its best few partners.
//
// DuckDB's optimizers see it as an ASOF join, which is the one join whose right side they know not to filter by what
// lies above. A last condition, the *marker*, holds the order and the number of rows. StreamRangeJoins always removes
// it.
#pragma once

#include "duckdb/planner/bound_result_modifier.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "plan/pass.hpp"

namespace merganser {

struct BestRows {
	vector<BoundOrderByNode> order;
	uint32_t rows = 0;
};

//! DuckDB copies a plan by serializing it, so the marker's function has to be in the catalog
ScalarFunction MarkerFunction();
//! `left_column` is any column of the left side. It keeps DuckDB from taking the marker for a filter on the right.
JoinCondition MakeMarker(const BestRows &best, unique_ptr<Expression> left_column);
//! Removes the operator's marker, if it has one
std::optional<BestRows> TakeMarker(LogicalOperator &op);

//! Reads a join that is not in the plan, under a DISTINCT ON that has the order, and returns the number of that
size_t ReadOrderedJoin(PlanTranslator &translator, JoinType type, const vector<JoinCondition> &conditions,
                       const vector<BoundOrderByNode> &order, unique_ptr<LogicalOperator> &left,
                       unique_ptr<LogicalOperator> &right);

//! Puts `row_number()` over the plan, and returns its column
unique_ptr<Expression> AddRowNumbers(Binder &binder, unique_ptr<LogicalOperator> &plan,
                                     unique_ptr<Expression> partition = nullptr, vector<BoundOrderByNode> order = {});
//! The same rows and columns from DuckDB's own operators: a filter over a window over a join, whose left rows are
//! numbered
unique_ptr<LogicalOperator> RankPartners(Binder &binder, LogicalComparisonJoin &join, BestRows best);

} // namespace merganser
