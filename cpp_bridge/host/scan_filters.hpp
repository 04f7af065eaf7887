// Filters that an operator gives a scan at run time, once it knows which values of a column can still matter.
#pragma once

#include "compat/compat.hpp"

namespace merganser {

//! A scanned column that takes filters. Its filters let some other rows through, so the operator still tests each row.
struct ScanTarget {
	ScanTarget(LogicalGet &get, idx_t column);

	//! Removes what `owner` pushed in an earlier execution of the plan
	void Clear(const PhysicalOperator &owner) const;
	//! These values are not NULL, and may be of a wider integer type than the column
	void PushBound(const PhysicalOperator &owner, ExpressionType comparison, const Value &bound) const;
	void PushValues(const PhysicalOperator &owner, const vector<Value> &values) const;

	shared_ptr<DynamicTableFilterSet> filters;
	idx_t column;
	LogicalType type;
};

} // namespace merganser
