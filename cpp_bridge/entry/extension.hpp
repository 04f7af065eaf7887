#pragma once

#include "duckdb/main/extension/extension_loader.hpp"

namespace merganser {

//! Merganser's own version
extern const char *const VERSION;

} // namespace merganser

//! Adds both operators and their settings to a database. DuckDB derives this name from the extension's file name.
extern "C" DUCKDB_CPP_EXTENSION_ENTRY(aggjoin, loader);
