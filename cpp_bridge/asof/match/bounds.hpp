// Finds the parts of an extra predicate that spare the search from stepping on: a maximum age, for one.
#pragma once

#include "duckdb/planner/expression.hpp"

namespace merganser {
using namespace duckdb;

//! The join's inequality. Expressions read the left columns and then the right ones.
struct Timeline {
	const Expression &left_time;
	const Expression &right_time;
	idx_t left_width;
	bool forward;
};

struct SplitPredicate {
	//! If one fails for a right row, the predicate fails for that row and for all that are further away
	vector<unique_ptr<Expression>> bounds;
	//! Together with the bounds, these are the predicate
	vector<unique_ptr<Expression>> filters;
};

SplitPredicate FindBounds(vector<unique_ptr<Expression>> terms, const Timeline &timeline);

} // namespace merganser
