// A summary's keys as filters on its parent's scan: their range, and a Bloom filter if they are few.
#pragma once

#include "duckdb/planner/logical_operator.hpp"
#include "duckdb/planner/table_filter_set.hpp"
#include "merganser-bridge/src/aggjoin.rs.h"

#include <optional>

namespace merganser {
using namespace duckdb;

struct ScanRestriction {
	//! Only a scan in the leaf's own pipeline, which certainly starts after the filter is set
	static std::optional<ScanRestriction> Find(LogicalOperator &leaf, const Expression &key, idx_t key_column);

	//! Replaces what `owner` pushed in an earlier execution
	static void Push(ClientContext &context, const vector<ScanRestriction> &restrictions, const PhysicalOperator &owner,
	                 const AggJoinRun &run, idx_t leaf);

	//! In the summary's key
	idx_t key_column;
	shared_ptr<DynamicTableFilterSet> filters;
	ProjectionIndex scan_column;
	LogicalType type;
	//! The column may be widened to become the key
	LogicalType key_type;
};

} // namespace merganser
