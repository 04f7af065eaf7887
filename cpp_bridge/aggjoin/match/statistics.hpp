// What the statistics of the scanned columns say of an expression over a leaf.
#pragma once

#include "duckdb/planner/column_binding_map.hpp"
#include "duckdb/planner/logical_operator.hpp"

#include <optional>

namespace merganser {
using namespace duckdb;

struct Facts {
	//! False is certain
	bool nullable = true;
	//! No value, as stored, is further from zero. Certain, and infinite if nothing is known.
	double magnitude = std::numeric_limits<double>::infinity();
	//! An estimate; zero if there is none
	double distinct = 0;
	//! A guess that the values fill their range
	bool dense = false;
	//! A guess at the least and greatest value as stored, for dense integers; none if the first is the greater
	int64_t low = 1, high = 0;
};

//! A magnitude is within a limit if it is below this share of it, for magnitudes are rounded
constexpr double SAFETY = 0.999;

//! No value of this numeric type, as stored, is further from zero
double MagnitudeLimit(const LogicalType &type);
//! What a stored value is multiplied by in a cast between exact types, unless the cast rounds
std::optional<int64_t> ExactCastFactor(const LogicalType &from, const LogicalType &to);

//! Roughly the nanoseconds that it takes for a row
double EstimateCost(const Expression &expression);

class LeafStatistics {
public:
	//! Statistics that are not `trusted` give only estimates
	LeafStatistics(ClientContext &context, LogicalOperator &plan, bool trusted)
	    : context(context), plan(plan), trusted(trusted) {
	}

	void AddLeaf(LogicalOperator &op, bool null_extended);
	Facts Of(const Expression &expression);
	//! As Expression::CanThrow, but arithmetic that cannot overflow does not count
	bool CanFail(const Expression &expression);

	//! Whether it is a column without NULLs, to which only a LEFT join above its leaf adds one
	bool IsNullOnlyIfUnmatched(const Expression &expression);

private:
	struct Owner {
		reference<LogicalOperator> op;
		//! Something between it and the aggregate can add NULLs
		bool null_extended;
		//! So can something within its leaf
		bool nulls_within_leaf;
	};

	void AddOwners(LogicalOperator &op, bool null_extended, bool nulls_within_leaf);

	Facts Derive(const Expression &expression);
	Facts OfColumn(ColumnBinding binding, const LogicalType &type);
	Facts OfCTE(LogicalOperator &reader, idx_t column, const LogicalType &type);
	Facts OfFunction(const Expression &expression);

	ClientContext &context;
	//! The whole plan, which has the definitions of CTEs
	LogicalOperator &plan;
	const bool trusted;
	unordered_map<TableIndex, Owner> owners;
	column_binding_map_t<Facts> known;
	//! The scanned columns that have no NULL when they leave their leaf
	column_binding_set_t without_nulls;
};

} // namespace merganser
