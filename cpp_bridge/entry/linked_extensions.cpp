// Makes every database of the shell and the library load DuckDB's linked extensions, and then ours.

#include "duckdb/main/database.hpp"
#include "duckdb_static_extension.h"
#include "entry/extension.hpp"

extern "C" int32_t duckdb_register_static_extensions();

namespace merganser {

static int32_t Describe(duckdb_extension_descriptor *descriptor) {
	descriptor->version = 1;
	descriptor->name = "aggjoin";
	descriptor->extension_version = VERSION;
	descriptor->api_version = duckdb::DuckDB::LibraryVersion();
	descriptor->entry_cpp = reinterpret_cast<void (*)()>(aggjoin_duckdb_cpp_init);
	return 0;
}

//! DuckDB remembers a failure here, and reports it when a database is opened.
__attribute__((constructor)) static void RegisterLinkedExtensions() {
	duckdb_register_static_extensions();
	duckdb_register_static_extension(Describe);
}

} // namespace merganser
