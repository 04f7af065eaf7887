// A parallel phase of a sink's Finalize, on DuckDB's scheduler.
#pragma once

#include "duckdb/execution/physical_operator.hpp"

#include <functional>

namespace merganser {
using namespace duckdb;

//! Once `event` has finished, and before whatever waits for it, calls work(0) to work(steps - 1) on any threads, and
//! after them `then`, which may start another phase from the event it is given. Interrupts are seen between steps.
void RunParallel(Pipeline &pipeline, Event &event, const PhysicalOperator &op, idx_t steps,
                 std::function<void(idx_t)> work, std::function<void(Event &)> then = nullptr);

} // namespace merganser
