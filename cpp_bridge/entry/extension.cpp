#include "entry/extension.hpp"

#include "explain_joins.hpp"
#include "host/host_pool.hpp"
#include "host/settings.hpp"
#include "passes.hpp"

const char *const merganser::VERSION = MERGANSER_VERSION;

extern "C" DUCKDB_CPP_EXTENSION_ENTRY(aggjoin, loader) {
	loader.SetDescription("Merganser: aggregates over joins (AGGJOIN) and ASOF joins without a sort (ASOF_STREAM)");
	auto &config = duckdb::DBConfig::GetConfig(loader.GetDatabaseInstance());
	merganser::HostPool::RegisterSettings(config);
	merganser::RegisterSettings(config);
	merganser::RegisterPasses(loader);
	merganser::RegisterExplainJoins(loader);
}
