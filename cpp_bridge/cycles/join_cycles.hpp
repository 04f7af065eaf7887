#pragma once

#include "aggjoin/match/match.hpp"

namespace merganser {

//! Whether JoinCycles would rewrite the joins under this aggregation
bool HasCycleJoin(Planning &planning, LogicalOperator &aggregation, const MatchOptions &options);

} // namespace merganser
