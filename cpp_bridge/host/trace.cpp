#include "host/trace.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace merganser {

static bool IsSet(const char *variable) {
	const auto value = std::getenv(variable);
	return value && *value && std::strcmp(value, "0") != 0;
}

bool TracingPlans() {
	static const bool enabled = IsSet("AGGJOIN_TRACE") || TracingStats();
	return enabled;
}

bool TracingStats() {
	static const bool enabled = IsSet("AGGJOIN_TRACE_STATS");
	return enabled;
}

void Trace(const char *name, const std::string &message) {
	std::fprintf(stderr, "[%s] %s\n", name, message.c_str());
}

} // namespace merganser
