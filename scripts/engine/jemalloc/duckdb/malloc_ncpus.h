// Included by DuckDB's allocator, which defines the function.
#pragma once

extern "C" unsigned duckdb_malloc_ncpus();
