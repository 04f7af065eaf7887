// The settings that switch the operators. docs/settings.md describes them.
#pragma once

#include "duckdb/main/config.hpp"

namespace merganser {
using namespace duckdb;

inline constexpr const char *AGGJOIN_SETTING = "aggjoin_mode";
inline constexpr const char *DIRECT_GROUP_BY_SETTING = "direct_group_by_mode";
inline constexpr const char *CYCLE_JOIN_SETTING = "cycle_join";
inline constexpr const char *RANGE_STREAM_SETTING = "range_stream_mode";
inline constexpr const char *ASOF_STREAM_SETTING = "asof_stream";
inline constexpr const char *ADJACENT_PROBE_SETTING = "asof_adjacent_probe";

void RegisterSettings(DBConfig &config);
//! For a boolean setting, of which NULL means the default
bool IsEnabled(ClientContext &context, const char *setting);
//! "auto", "force" or "off"
string ModeOf(ClientContext &context, const char *setting);

} // namespace merganser
