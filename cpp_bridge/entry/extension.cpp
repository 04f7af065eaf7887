#include "entry/extension.hpp"

#include "aggjoin/rewrite/register.hpp"
#include "asof/rewrite/register.hpp"
#include "host/host_pool.hpp"
#include "duckdb/main/config.hpp"

const char *const merganser::VERSION = MERGANSER_VERSION;

extern "C" DUCKDB_CPP_EXTENSION_ENTRY(aggjoin, loader) {
	loader.SetDescription("Merganser: aggregates over joins (AGGJOIN) and ASOF joins without a sort (ASOF_STREAM)");
	auto &config = duckdb::DBConfig::GetConfig(loader.GetDatabaseInstance());
	merganser::HostPool::RegisterSettings(config);
	merganser::RegisterAggJoin(config);
	merganser::RegisterAsOf(config);
}
