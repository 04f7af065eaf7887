// What one ASOF join computes, in terms of the chunks that its parts pass around.
#pragma once

#include "asof/operators/kernels.hpp"
#include "duckdb/execution/expression_executor.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"

namespace merganser {

//! Each input chunk is first *prepared*: | carried columns | keys | time |
struct SideSpec {
	//! Over the input's columns
	vector<unique_ptr<Expression>> expressions;
	//! Of the prepared chunk, in which an INTERVAL time is a HUGEINT that sorts alike
	vector<LogicalType> types;
	idx_t carried = 0;

	idx_t TimeColumn() const {
		return types.size() - 1;
	}
	vector<LogicalType> CarriedTypes() const;
	vector<LogicalType> KeyTypes() const;
	//! The keys and the time of a prepared chunk
	rust::Slice<const ColumnView> View(const DataChunk &prepared, ColumnViews &views) const;
};

struct JoinSpec {
	//! The join's conditions have been resolved. Right columns marked `unread` come out as NULL.
	JoinSpec(const LogicalComparisonJoin &join, const vector<bool> &unread);

	//! With `mirrored`, for an index of the left side that right rows search
	rust::Box<AsOfRule> MakeRule(ClientContext &context, bool mirrored = false) const;
	bool HasPredicate() const {
		return bounds || filter;
	}

	JoinType join_type;
	//! left.time >= right.time is backward and not strict
	bool forward = false;
	bool strict = false;
	vector<AsOfKey> keys;
	//! The left side carries what the predicate reads. The right carries what is output, and then what the predicate
	//! reads besides.
	SideSpec left;
	SideSpec right;

	//! The output is these columns of the left input, then these carried columns of the right
	vector<idx_t> left_output;
	vector<optional_idx> right_output;
	idx_t output_carried = 0;

	//! The extra predicate, over the left's carried columns and then `predicate_columns` of the right's. Once `bounds`
	//! fail, they fail for all right rows further away; when `filter` fails, the next row is tried. Either may be null.
	unique_ptr<Expression> bounds;
	unique_ptr<Expression> filter;
	vector<idx_t> predicate_columns;
};

//! Whether the condition is the join's inequality, and not one of its keys or part of its extra predicate
bool IsInequality(const JoinCondition &condition);

class ChunkPreparer {
public:
	ChunkPreparer(ClientContext &context, const SideSpec &side);

	//! The result holds until the next call, and as long as the input does
	DataChunk &Prepare(DataChunk &input);

private:
	ExpressionExecutor executor;
	DataChunk evaluated;
	DataChunk normalized;
	ColumnViews views;
};

} // namespace merganser
