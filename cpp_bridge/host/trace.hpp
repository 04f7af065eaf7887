// Lines on standard error that say what the operators decided and did.
#pragma once

#include <string>

namespace merganser {

//! AGGJOIN_TRACE=1, or AGGJOIN_TRACE_STATS=1: why an operator was planned, or was not
bool TracingPlans();
//! AGGJOIN_TRACE_STATS=1: the path taken, and the counts
bool TracingStats();

//! Prints "[name] message"
void Trace(const char *name, const std::string &message);

} // namespace merganser
