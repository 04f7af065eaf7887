#pragma once

#include "duckdb/main/extension/extension_loader.hpp"

namespace merganser {

//! Adds the table function explain_joins(query)
void RegisterExplainJoins(duckdb::ExtensionLoader &loader);

} // namespace merganser
