// ASOF_STREAM's settings and optimizer hook.
#pragma once

namespace duckdb {
class ClientContext;
struct DBConfig;
} // namespace duckdb

namespace merganser {

inline constexpr const char *ASOF_STREAM_SETTING = "asof_stream";
inline constexpr const char *ADJACENT_PROBE_SETTING = "asof_adjacent_probe";

bool IsEnabled(duckdb::ClientContext &context, const char *setting);

void RegisterAsOf(duckdb::DBConfig &config);

} // namespace merganser
