// One thread's search for the right row of each left row.
#pragma once

#include "asof/operators/right_index.hpp"

namespace merganser {

class Matcher {
public:
	Matcher(ClientContext &context, const JoinSpec &spec, const RightIndex &right);

	//! For each row of a chunk that starts with the prepared left columns, a right row or else not IsRow. The result
	//! holds until the next call.
	Rows Match(DataChunk &prepared);

private:
	//! Evaluates the predicate on the `count` pairs that the kernel has proposed, and tells it the outcome
	void Judge(DataChunk &prepared, idx_t count);

	ClientContext &context;
	const JoinSpec &spec;
	const RightIndex &right;
	rust::Box<AsOfProber> prober;
	ColumnViews views;
	RowList found;

	ExpressionExecutor bounds;
	ExpressionExecutor filter;
	DataChunk pairs;
	RowList left_rows;
	RowList right_rows;
	RowList within;
	RowList passed;
};

//! Fills `result` from the rows of the left input and what was `found` for them. The output's right columns are the
//! first of `right`. `selection` is scratch space, which `result` may point into.
void EmitMatches(const JoinSpec &spec, DataChunk &left, Rows found, const RowStore &right, RowList &selection,
                 DataChunk &result);

//! Fills `result` with `count` rows that have no left row. `fetch` gives a carried column of the right ones.
void EmitUnmatched(const JoinSpec &spec, idx_t count, const std::function<void(idx_t, Vector &)> &fetch,
                   DataChunk &result);

} // namespace merganser
