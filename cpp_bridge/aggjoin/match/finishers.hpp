// The last step of the aggregates whose results must be rounded, or checked, exactly as DuckDB's own are.
#pragma once

#include "duckdb/planner/expression.hpp"

namespace merganser {
using namespace duckdb;

//! The average of values of type `argument`, from their sum as stored
unique_ptr<Expression> Average(unique_ptr<Expression> sum, unique_ptr<Expression> count, const LogicalType &argument);
//! The sum, unless it has more digits than a DECIMAL can
unique_ptr<Expression> CheckedDecimalSum(unique_ptr<Expression> sum);
//! An aggregate's unfinished state, from a value for each field that is no struct. A struct is NULL unless `present`.
unique_ptr<Expression> ExportedState(const LogicalType &type, unique_ptr<Expression> present,
                                     vector<unique_ptr<Expression>> fields);

} // namespace merganser
