// Whether an aggregate, and how much of the join under it, becomes an AGGJOIN.
#pragma once

#include "aggjoin/match/aggregates.hpp"

namespace merganser {

struct MatchOptions {
	//! The root of the whole plan
	const unique_ptr<LogicalOperator> &plan;
	//! Pass the cost gate whatever it says
	bool force;
	bool trust_statistics;
};

//! Points into the plan, which it has not changed
struct Match {
	vector<GraphLeaf> leaves;
	ResultLayout layout;
	rust::Box<AggJoinPlanner> planner;
};

struct MatchResult {
	//! Null if the aggregate stays native
	unique_ptr<Match> match;
	string reason;
};

//! An aggregate or a DISTINCT
bool IsAggregation(const LogicalOperator &op);
//! Only for an aggregation
MatchResult MatchAggregation(ClientContext &context, LogicalOperator &op, MatchOptions options);

} // namespace merganser
