#pragma once

#include "duckdb/main/extension/extension_loader.hpp"

namespace merganser {

//! Adds our passes to DuckDB's planner and optimizer
void RegisterPasses(duckdb::ExtensionLoader &loader);

} // namespace merganser
