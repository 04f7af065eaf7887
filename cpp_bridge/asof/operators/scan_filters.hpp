// Tells the scans of the right side which row groups no left row can match in.
#pragma once

#include "asof/match/join_spec.hpp"
#include "host/scan_filters.hpp"

namespace merganser {

//! A scanned column whose values become one of the right side's keys, or its time
struct RightScan {
	ScanTarget target;
	//! The number of the key; one past the last for the time
	idx_t value;
};

//! The join's conditions have not been resolved yet
vector<RightScan> FindRightScans(ClientContext &context, LogicalComparisonJoin &join);

//! Gives each target the keys or the furthest time of the finished `left`
void PushScanFilters(ClientContext &context, const AsOfSmallLeft &left, const JoinSpec &spec,
                     const vector<RightScan> &targets, const PhysicalOperator &owner);

} // namespace merganser
