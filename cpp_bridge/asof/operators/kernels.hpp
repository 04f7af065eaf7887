// The ASOF kernels, and their line in a trace.
#pragma once

#include "host/column_views.hpp"
#include "host/trace.hpp"
#include "merganser-bridge/src/asof.rs.h"

namespace merganser {

//! The operator's name in plans and traces
inline constexpr const char *ASOF_STREAM = "ASOF_STREAM";

inline void TraceAsOf(const rust::String &report) {
	if (TracingStats() && !report.empty()) {
		Trace(ASOF_STREAM, string(report));
	}
}

} // namespace merganser
