// DuckDB's allocator calls its vendored jemalloc, which the source package leaves out.
// These names lead it to the jemalloc that cpp_bridge links from Rust.
#pragma once

#include <cstddef>

extern "C" {
void *duckdb_je_malloc(size_t size) __asm__("_rjem_malloc");
void *duckdb_je_realloc(void *pointer, size_t size) __asm__("_rjem_realloc");
void duckdb_je_free(void *pointer) __asm__("_rjem_free");
int duckdb_je_mallctl(const char *name, void *old_value, size_t *old_size, void *new_value,
                      size_t new_size) __asm__("_rjem_mallctl");
}

#define MALLCTL_ARENAS_ALL    4096
#define DUCKDB_JEMALLOC_DECAY 1
