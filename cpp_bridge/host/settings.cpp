#include "host/settings.hpp"

#include "duckdb/main/client_context.hpp"

namespace merganser {

template <const char *const &SETTING>
static void CheckMode(ClientContext &, SetScope, Value &value) {
	const auto mode = StringUtil::Lower(value.ToString());
	if (mode != "auto" && mode != "force" && mode != "off") {
		throw InvalidInputException("%s must be 'auto', 'force' or 'off', not '%s'", SETTING, value.ToString());
	}
	value = mode;
}

void RegisterSettings(DBConfig &config) {
	config.AddExtensionOption(AGGJOIN_SETTING,
	                          "When aggregates over joins run as AGGJOIN: where it is thought faster ('auto'), "
	                          "wherever it can ('force'), or never ('off')",
	                          LogicalType::VARCHAR, Value("auto"), CheckMode<AGGJOIN_SETTING>);
	config.AddExtensionOption(DIRECT_GROUP_BY_SETTING,
	                          "When other aggregates run as DIRECT_GROUP_BY, unless aggjoin_mode is 'off': where it is "
	                          "thought faster ('auto'), wherever it can ('force'), or never ('off')",
	                          LogicalType::VARCHAR, Value("auto"), CheckMode<DIRECT_GROUP_BY_SETTING>);
	config.AddExtensionOption(CYCLE_JOIN_SETTING,
	                          "Run the cyclic joins under aggregates with CYCLE_JOIN, where aggjoin_mode says so",
	                          LogicalType::BOOLEAN, Value::BOOLEAN(true));
	config.AddExtensionOption(RANGE_STREAM_SETTING,
	                          "When joins on inequalities run as RANGE_STREAM: where it is thought faster ('auto'), "
	                          "wherever it can ('force'), or never ('off')",
	                          LogicalType::VARCHAR, Value("auto"), CheckMode<RANGE_STREAM_SETTING>);
	config.AddExtensionOption(ASOF_STREAM_SETTING, "Run ASOF joins with ASOF_STREAM, which sorts neither input",
	                          LogicalType::BOOLEAN, Value::BOOLEAN(true));
	config.AddExtensionOption(
	    ADJACENT_PROBE_SETTING,
	    "Let the sorting ASOF join try adjacent rows before it searches (needs the patched build)",
	    LogicalType::BOOLEAN, Value::BOOLEAN(true));
}

bool IsEnabled(ClientContext &context, const char *setting) {
	Value value;
	return context.TryGetCurrentSetting(setting, value) && (value.IsNull() || value.GetValue<bool>());
}

string ModeOf(ClientContext &context, const char *setting) {
	Value mode;
	return context.TryGetCurrentSetting(setting, mode) ? mode.ToString() : "auto";
}

} // namespace merganser
