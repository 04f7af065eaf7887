// What one ASOF join or range join computes, in terms of the columns of its inputs: see Spec in the kernels.
#pragma once

#include "asof/operators/kernels.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"

namespace merganser {

struct SideSpec {
	vector<LogicalType> input_types;
	//! The input's columns that are in the result, and those that the extra predicate reads
	vector<idx_t> output;
	vector<idx_t> tested;
	//! In a range join, the times of the right side and the limits of the left take the place of the time
	vector<unique_ptr<Expression>> keys_and_time;
	bool is_outer = false;
};

struct JoinSpec {
	JoinSpec() = default;
	//! The join's conditions have been resolved. Right columns marked `unread` come out as NULL.
	JoinSpec(const LogicalComparisonJoin &join, const vector<bool> &unread);

	//! Finds the tested columns, given `bounds` and `filter` over all the left's columns and then the right's
	void NumberTestedColumns();
	AsOfSpec Describe() const;
	//! Whether both joins keep the same right rows in the same way
	bool SharesIndexWith(const JoinSpec &other) const;
	bool HasPredicate() const {
		return bounds || filter;
	}

	const char *name = ASOF_STREAM;
	//! What EXPLAIN shows
	InsertionOrderPreservingMap<string> description;
	//! A range join has one recipe, which owns its shape, and an ASOF join none
	rust::Vec<RangeRecipe> range;
	//! left.time >= right.time is backward and not strict
	bool forward = false;
	bool strict = false;
	vector<AsOfKey> keys;
	SideSpec left;
	SideSpec right;
	//! Equal for joins whose right inputs give the same rows. Not set if this one needs an index of its own.
	optional_idx shared_input;

	//! The columns of the result that the left's and then the right's output go to, and the others
	vector<idx_t> written_columns;
	vector<idx_t> unread_columns;

	//! The extra predicate, over the left's tested columns and then the right's. Once `bounds` fail, they fail for all
	//! right rows further away; when `filter` fails, the next row is tried. Either may be null. A range
	//! join makes no use of the difference, but that `filter` is tested only where `bounds` hold.
	unique_ptr<Expression> bounds;
	unique_ptr<Expression> filter;
};

//! Whether the condition is the join's inequality, and not one of its keys or part of its extra predicate
bool IsInequality(const JoinCondition &condition);

rust::Vec<ValueKind> KindsOf(const vector<LogicalType> &types, const vector<idx_t> &columns);

} // namespace merganser
