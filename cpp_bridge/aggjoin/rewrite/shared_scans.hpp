// In a self-join of a Parquet file, such as a path through a graph, decoding the file for each leaf is most of the
// work.
#pragma once

#include "aggjoin/match/match.hpp"

namespace duckdb {
class Binder;
class LogicalMaterializedCTE;
} // namespace duckdb

namespace merganser {

//! If all leaves scan the same files and it pays, makes them read a CTE instead. Returns that CTE, whose second child
//! is still to be set.
unique_ptr<LogicalMaterializedCTE> ShareScans(Binder &binder, Match &match);

} // namespace merganser
