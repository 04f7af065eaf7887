#include "host/settings.hpp"

#include "duckdb/main/client_context.hpp"

namespace merganser {

static constexpr const char *MODE_SETTING = "aggjoin_mode";

static void CheckMode(ClientContext &, SetScope, Value &value) {
	const auto mode = StringUtil::Lower(value.ToString());
	if (mode != "auto" && mode != "force" && mode != "off") {
		throw InvalidInputException("aggjoin_mode must be 'auto', 'force' or 'off', not '%s'", value.ToString());
	}
	value = mode;
}

void RegisterSettings(DBConfig &config) {
	config.AddExtensionOption(MODE_SETTING,
	                          "When aggregates over joins run as AGGJOIN: where it is thought faster ('auto'), "
	                          "wherever it can ('force'), or never ('off')",
	                          LogicalType::VARCHAR, Value("auto"), CheckMode);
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

string AggJoinMode(ClientContext &context) {
	Value mode;
	return context.TryGetCurrentSetting(MODE_SETTING, mode) ? mode.ToString() : "auto";
}

} // namespace merganser
