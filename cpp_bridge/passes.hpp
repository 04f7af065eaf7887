#pragma once

#include "duckdb/main/config.hpp"

namespace merganser {

//! Adds our passes to DuckDB's optimizer
void RegisterPasses(duckdb::DBConfig &config);

} // namespace merganser
