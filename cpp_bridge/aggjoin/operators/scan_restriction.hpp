// A summary's keys as filters on its parent's scan: their range, and a Bloom filter if they are few.
#pragma once

#include "host/scan_filters.hpp"
#include "merganser-bridge/src/aggjoin.rs.h"

namespace merganser {

struct ScanRestriction {
	//! Replaces the filters that `owner` pushed in an earlier execution
	static void Push(ClientContext &context, const vector<ScanRestriction> &restrictions, const PhysicalOperator &owner,
	                 const AggJoinRun &run, idx_t leaf);

	ScanTarget target;
	//! Which column of the summary's key restricts the target, and its type, which may be a wider one
	idx_t key_column;
	LogicalType key_type;
};

} // namespace merganser
