# Unpatched DuckDB as one archive. It is built in the cache, once for all checkouts: see scripts/build-engine.
cmake_minimum_required(VERSION 3.19)
project(duckdb_engine CXX)

include(flags.cmake)

# Whatever links the archive registers the extensions that it wants.
list(FILTER DUCKDB_UNITS EXCLUDE REGEX static_extension_autoregister)
list(TRANSFORM DUCKDB_UNITS PREPEND ${DUCKDB_SOURCE}/)

add_library(duckdb_engine STATIC ${DUCKDB_UNITS})
target_link_libraries(duckdb_engine PRIVATE duckdb_flags)
target_compile_options(duckdb_engine PRIVATE -w ${LTO})
target_compile_definitions(duckdb_engine PRIVATE DUCKDB_BUILD_LIBRARY DUCKDB_ENABLE_JEMALLOC)
target_include_directories(duckdb_engine PRIVATE jemalloc)

# Most units are small, and would spend their time parsing the same headers.
target_precompile_headers(duckdb_engine PRIVATE <duckdb.hpp>)
list(FILTER DUCKDB_UNITS INCLUDE REGEX "/third_party/|/icu/.*(collation|datetime)/|http")
set_source_files_properties(${DUCKDB_UNITS} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
