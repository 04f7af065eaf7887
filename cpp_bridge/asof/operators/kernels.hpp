// The ASOF kernels, and their line in a trace.
#pragma once

#include "host/column_views.hpp"
#include "host/trace.hpp"
#include "merganser-bridge/src/asof.rs.h"

namespace merganser {

//! The operators' names in plans and traces
inline constexpr const char *RANGE_STREAM = "RANGE_STREAM";
inline constexpr const char *ASOF_STREAM = "ASOF_STREAM";

inline void TraceAsOf(const rust::String &report, const char *name = ASOF_STREAM) {
	if (TracingStats() && !report.empty()) {
		Trace(name, string(report));
	}
}

} // namespace merganser
