#pragma once

namespace duckdb {
struct DBConfig;
} // namespace duckdb

namespace merganser {

//! Adds the setting aggjoin_mode, and the optimizer passes that put AGGJOIN into plans
void RegisterAggJoin(duckdb::DBConfig &config);

} // namespace merganser
