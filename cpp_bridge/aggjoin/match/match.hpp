// Asks the kernels whether an aggregation becomes an AGGJOIN, and translates their answer.
#pragma once

#include "merganser-bridge/src/aggjoin.rs.h"
#include "plan/pass.hpp"

#include <optional>

namespace merganser {

inline constexpr const char *AGGJOIN = "AGGJOIN";
//! An AGGJOIN of one leaf
inline constexpr const char *DIRECT_GROUP_BY = "DIRECT_GROUP_BY";

//! A column that a leaf computes for the kernels
struct LeafInput {
	unique_ptr<Expression> expression;
	//! The kernels compare it, so equal values must be made identical
	bool is_key;
	//! DuckDB would compute it only for rows that join, so an error counts only if the row does
	bool defers_errors;
};

using Places = vector<reference<unique_ptr<LogicalOperator>>>;
struct Stages;

//! A match points into the plan, which it has not changed
struct Match {
	const char *operator_name = AGGJOIN;
	//! Where each leaf's subplan hangs in the native plan. There are none if the aggregation stays native.
	Places leaves;
	vector<vector<LeafInput>> inputs;
	//! The types of the columns that the kernels emit, and the aggregation's columns as expressions over those
	vector<LogicalType> emitted;
	vector<unique_ptr<Expression>> columns;
	//! The emitted columns that hold the number of a deferred error, or zero
	vector<idx_t> error_columns;
	bool shares_scans = false;
	std::optional<rust::Box<AggJoinPlanner>> planner;
	//! Set if it takes several AGGJOINs, or work above one. Of all the above, only the leaves are then given.
	shared_ptr<Stages> stages;
	string reason;
};

//! Whether it is an aggregate or a DISTINCT
bool IsAggregation(const LogicalOperator &op);

//! Nothing if the plan has no aggregation, or AGGJOIN is switched off
std::optional<MatchOptions> OptionsFor(Planning &planning);
Match MatchAggregation(Planning &planning, unique_ptr<LogicalOperator> &aggregation, const MatchOptions &options);
//! Matches the aggregation alone, whatever its input is
Match MatchGroupBy(Planning &planning, unique_ptr<LogicalOperator> &aggregation, MatchOptions options);
Match MakeMatch(const PlanTranslator &translator, const MatchRecipe &recipe, rust::Box<AggJoinPlanner> planner);

//! Replaces `match`, which was made from `whole`, if stages do better. Before DuckDB 2 they never do.
void MatchStages(Planning &planning, PlanTranslator &translator, size_t aggregation, const MatchOptions &options,
                 const MatchRecipe &whole, Match &match);
//! Puts the stages in the place of their aggregation, and returns where the leaves hang then
Places FuseStages(Planning &planning, unique_ptr<LogicalOperator> &aggregation, Stages &stages);

} // namespace merganser
