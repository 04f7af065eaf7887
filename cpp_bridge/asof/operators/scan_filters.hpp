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

//! The keys and the furthest time of the left rows
class LeftSummary {
public:
	LeftSummary(const JoinSpec &spec, const vector<RightScan> &targets);

	//! `new_key_rows` have keys not seen before, and `furthest_row` is past the end if no row can match
	void Add(const DataChunk &prepared, Rows new_key_rows, idx_t furthest_row);
	void Push(const PhysicalOperator &op) const;

private:
	const JoinSpec &spec;
	const vector<RightScan> &targets;
	mutable mutex lock;
	//! Of each key column, until there are too many to rule much out
	vector<vector<Value>> key_values;
	Value furthest;
};

} // namespace merganser
