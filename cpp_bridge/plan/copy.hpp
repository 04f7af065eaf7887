// Two ways to read a subplan several times.
#pragma once

#include "duckdb/planner/operator/logical_materialized_cte.hpp"
#include "plan/pass.hpp"

namespace merganser {

//! A copy with table indexes of its own. The kernels must have read the plan, and found that it may be copied.
unique_ptr<LogicalOperator> CopyPlan(Planning &planning, unique_ptr<LogicalOperator> &original);

//! A CTE whose body is a projection of all the columns of `rows`. Its second child is still to be set.
unique_ptr<LogicalMaterializedCTE> KeepRows(Planning &planning, unique_ptr<LogicalOperator> rows);
unique_ptr<LogicalOperator> ReadKeptRows(Planning &planning, const LogicalMaterializedCTE &cte);

//! Makes what reads one of the columns `from` read the same one of `to`
void RenameColumns(unique_ptr<Expression> &expression, const vector<ColumnBinding> &from,
                   const vector<ColumnBinding> &to);

} // namespace merganser
