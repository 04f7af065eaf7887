// The plain join that takes the place of a correlated subquery.
#pragma once

#include "asof/operators/kernels.hpp"
#include "range_join/subqueries/subquery.hpp"

namespace merganser {

class SubqueryJoin {
public:
	//! `type` is SEMI or ANTI for EXISTS. A LEFT join `pads` the outputs with NULL where an outer row has no partner,
	//! or else computes them from the NULLs of the input.
	SubqueryJoin(Planning &planning, unique_ptr<LogicalOperator> &outer, Subquery subquery, JoinType type, bool pads);

	//! Why DuckDB should run the subquery in its own way, or nothing
	string ReasonToDecline(SubquerySurroundings around);
	//! Puts the join in the place of the outer rows. Except for EXISTS, it then gives these `outer_columns` and the
	//! subquery's outputs, under new bindings.
	void Build(vector<unique_ptr<Expression>> outer_columns, bool is_below_filter);

private:
	//! Makes an expression NULL for an outer row without a partner. False if it cannot.
	bool Pad(unique_ptr<Expression> &expression) const;
	bool PadAggregate(unique_ptr<Expression> &call) const;
	//! An aggregate that gives back this column of an outer row unchanged, if AGGJOIN has one
	unique_ptr<Expression> Carry(const Expression &column) const;
	void Aggregate(unique_ptr<Expression> outer_row, vector<unique_ptr<Expression>> &columns, bool is_below_filter);
	JoinSide SideOf(const Expression &expression) const;

	Planning &planning;
	unique_ptr<LogicalOperator> &outer;
	Subquery subquery;
	const JoinType type;
	const bool pads;
	unordered_set<TableIndex> outer_tables;
	unordered_set<TableIndex> input_tables;
	vector<JoinCondition> conditions;
	//! The conditions on the input alone
	vector<unique_ptr<Expression>> filters;
	//! A column of the input that is NULL in no pair, if there is one
	unique_ptr<Expression> partner;
	//! A column of the outer row that the search reads
	unique_ptr<Expression> outer_column;
};

} // namespace merganser
