// DuckDB computes a join once, as a CTE, when several operators read it: the branches of several DISTINCT aggregates,
// or the equal parts of a long self-join. That builds the very rows which AGGJOIN is there to avoid.
#pragma once

#include "aggjoin/match/match.hpp"

namespace duckdb {
class Binder;
} // namespace duckdb

namespace merganser {

//! Moves the CTEs that lie between the aggregation in `slot` and its joins above it
void LiftSharedJoins(unique_ptr<LogicalOperator> &slot);

//! Replaces the CTE in `slot` by a copy for each reader, if its join would then be fused in every one of them
void InlineSharedJoin(Binder &binder, unique_ptr<LogicalOperator> &slot, MatchOptions options);

} // namespace merganser
