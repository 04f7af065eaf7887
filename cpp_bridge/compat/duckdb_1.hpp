// Names of DuckDB 2 that 1.4 and 1.5 lack. scripts/build-extension has every unit start with this file.

#pragma once

#include "duckdb/common/enums/ordinality_request_type.hpp"

#include <array>
#include <cstdint>
#include <mutex>

#if HOST_RELEASE < 105
#define GetDataInternal GetData
#endif

namespace duckdb {
using TableIndex = uint64_t;
using ProjectionIndex = uint64_t;
enum class count_t : uint64_t {};
enum class AggregateStateExportMode { NONE };
using annotated_mutex = std::mutex;
template <class MUTEX>
using annotated_unique_lock = std::unique_lock<MUTEX>;
} // namespace duckdb
