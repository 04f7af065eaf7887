// The debug and sanitize builds have no jemalloc: the engine's calls go to malloc, where memory checkers see them.

#include "../../scripts/engine/jemalloc/jemalloc/jemalloc.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>

void *duckdb_je_malloc(size_t size) {
	return malloc(size);
}

void *duckdb_je_realloc(void *pointer, size_t size) {
	return realloc(pointer, size);
}

void duckdb_je_free(void *pointer) {
	free(pointer);
}

int duckdb_je_mallctl(const char *, void *old_value, size_t *old_size, void *, size_t) {
	// The engine reads some values without looking at the status.
	if (old_value) {
		memset(old_value, 0, *old_size);
	}
	return ENOENT;
}
