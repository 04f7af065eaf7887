// What an optimizer pass works on, and every pass. passes.cpp gives their order.
#pragma once

#include "duckdb/main/extension/extension_loader.hpp"
#include "duckdb/optimizer/optimizer.hpp"
#include "plan/plan_translator.hpp"

namespace merganser {

struct Planning {
	ClientContext &context;
	Optimizer &optimizer;
	unique_ptr<LogicalOperator> &plan;
	PlanKnowledge knowledge;
};

//! Adds the pass that follows binding, which turns correlated subqueries on inequalities into joins
void RegisterSubqueryPass(ExtensionLoader &loader);
//! Gives the inputs of ASOF joins the filters and the limits that follow from those above
void NarrowAsOfInputs(Planning &planning);
//! Keeps DuckDB from rewriting an aggregate over a join into a form that hides it
void HoldBackPushdown(Planning &planning);
//! Drops the left rows of an ASOF join that a join with a dimension above it would drop
void FilterAsOfLeftsByDimensions(Planning &planning);
//! Gives each reader of a shared join a copy of its own, where AGGJOIN then fuses every copy
void InlineSharedJoins(Planning &planning);
//! Turns the cyclic joins under aggregations into CYCLE_JOIN
void JoinCycles(Planning &planning);
//! Turns aggregations over joins into AGGJOIN
void FuseAggregations(Planning &planning);
//! Turns joins on inequalities, and joins for each row's latest or nearest partners, into RANGE_STREAM
void StreamRangeJoins(Planning &planning);
//! Moves a filter on the left rows of a LEFT ASOF join below the join
void FilterAsOfLefts(Planning &planning);
//! Turns ASOF joins into ASOF_STREAM
void StreamAsOfJoins(Planning &planning);

bool IsJoin(const LogicalOperator &op);
//! The first operator, from `place` down, that is neither a projection nor a filter
unique_ptr<LogicalOperator> &SourceOf(unique_ptr<LogicalOperator> &place);
//! False if the tables may change between the reading of their statistics and their scans
bool TrustsStatistics(Planning &planning);

template <class PREDICATE>
bool AnyOperator(const LogicalOperator &op, PREDICATE predicate) {
	return predicate(op) || std::any_of(op.children.begin(), op.children.end(),
	                                    [&](auto &child) { return AnyOperator(*child, predicate); });
}

//! How many of the operator's children run only once. The recursive part of a CTE runs again and again, and DuckDB
//! keeps some of its sinks from one round to the next.
inline idx_t ChildrenRunOnce(const LogicalOperator &op) {
	return op.type == LogicalOperatorType::LOGICAL_RECURSIVE_CTE ? 1 : op.children.size();
}

} // namespace merganser
