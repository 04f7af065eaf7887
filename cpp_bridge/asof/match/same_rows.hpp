// Whether two ASOF joins have the same right side, so that one index can serve both.
#pragma once

#include "plan/pass.hpp"

namespace merganser {

//! True only if the subplans are sure to give the same columns of the same rows, in the same order
bool GiveSameRows(Planning &planning, unique_ptr<LogicalOperator> &first, unique_ptr<LogicalOperator> &second);

} // namespace merganser
