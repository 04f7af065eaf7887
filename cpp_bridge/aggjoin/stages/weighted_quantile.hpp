#pragma once

#include "duckdb/planner/expression/bound_aggregate_expression.hpp"
#include "merganser-bridge/src/matching.rs.h"

namespace merganser {
using namespace duckdb;

//! The aggregate that gives what `original` would if each `value` came `weight` times. That is a quantile or a `mad`.
unique_ptr<Expression> WeightedQuantile(const BoundAggregateExpression &original, MergeKind kind,
                                        unique_ptr<Expression> value, unique_ptr<Expression> weight);

} // namespace merganser
