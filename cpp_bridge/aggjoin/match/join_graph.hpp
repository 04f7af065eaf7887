// The joins under an aggregate, flattened into leaves and the equalities between them.
#pragma once

#include "aggjoin/match/statistics.hpp"
#include "duckdb/common/reference_map.hpp"
#include "duckdb/planner/column_binding_map.hpp"
#include "merganser-bridge/src/aggjoin.rs.h"

#include <set>

namespace duckdb {
class LogicalComparisonJoin;
} // namespace duckdb

namespace merganser {

//! A column that a leaf computes for the kernels
struct LeafInput {
	unique_ptr<Expression> expression;
	//! Compared for equality or order, so equal values must be made identical
	bool is_key;
	//! DuckDB would compute it only for rows that join, so an error counts only if the row does
	bool defers_errors;
};

struct GraphLeaf {
	//! Where the subplan hangs in the native plan
	reference<unique_ptr<LogicalOperator>> slot;
	vector<LeafInput> inputs;
	vector<unique_ptr<Expression>> filters;
};

//! The subplans that must stay whole, as leaves
using OpaqueSet = reference_set_t<LogicalOperator>;

//! The first operator that is neither a projection nor a filter
LogicalOperator &BelowProjectionsAndFilters(LogicalOperator &op);
//! Whether it is a kind of join that can be flattened
bool IsFusableJoin(const LogicalOperator &op);

//! Reads the plan and changes nothing in it
class JoinGraph {
public:
	JoinGraph(ClientContext &context, LogicalOperator &plan, bool trust_statistics, const OpaqueSet &opaque)
	    : statistics(context, plan, trust_statistics), context(context), opaque(opaque) {
	}

	//! False if it found a subplan that must be opaque too: see `conflict`
	bool Flatten(unique_ptr<LogicalOperator> &top);

	//! An expression over the top's output, in terms of the leaves' columns
	unique_ptr<Expression> Resolve(const Expression &expression) const;
	std::set<idx_t> LeavesOf(const Expression &resolved) const;
	//! The input for a resolved expression over that leaf, or over none
	InputRef AddInput(idx_t leaf, const Expression &resolved, bool is_key, bool defers_errors);
	//! A leaf that every joined row has
	idx_t AnchorLeaf() const {
		return anchor;
	}

	vector<GraphLeaf> leaves;
	JoinQuery query;
	LeafStatistics statistics;
	//! The join that each of query.equalities came from
	vector<reference<LogicalOperator>> equality_joins;
	optional_ptr<LogicalOperator> conflict;
	string conflict_reason;

private:
	struct Scope {
		idx_t block;
		//! Below the nullable side of a LEFT join
		bool null_extended;
	};
	//! A flattened subplan
	struct Side {
		reference<LogicalOperator> op;
		idx_t first_leaf;
		idx_t end_leaf;
		idx_t block;
		//! A leaf of its own block
		idx_t anchor;
	};

	Side Visit(unique_ptr<LogicalOperator> &slot, Scope scope);
	Side AddLeaf(unique_ptr<LogicalOperator> &slot, Scope scope);
	Side VisitProjection(unique_ptr<LogicalOperator> &slot, Scope scope);
	Side VisitFilter(unique_ptr<LogicalOperator> &slot, Scope scope);
	Side VisitJoin(LogicalOperator &join, Scope scope);
	void AddConditions(LogicalComparisonJoin &join, const Side &left, const Side &right, bool swapped);
	//! The one leaf of the side that a key is computed from
	optional_idx KeyLeaf(LogicalOperator &join, const Side &side, const Expression &key, bool may_be_null_extended);
	bool AddFilter(const Side &side, unique_ptr<Expression> condition);
	void Conflict(LogicalOperator &op, const string &reason);
	void Conflict(LogicalOperator &join, const Side &side, const string &reason);
	double Rows(LogicalOperator &op);

	ClientContext &context;
	const OpaqueSet &opaque;
	column_binding_map_t<idx_t> leaf_columns;
	column_binding_map_t<unique_ptr<Expression>> projected;
	idx_t blocks = 1;
	idx_t anchor = 0;
};

} // namespace merganser
