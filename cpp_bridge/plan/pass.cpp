#include "plan/pass.hpp"

namespace merganser {

bool IsJoin(const LogicalOperator &op) {
	return op.type == LogicalOperatorType::LOGICAL_COMPARISON_JOIN ||
	       op.type == LogicalOperatorType::LOGICAL_ANY_JOIN || op.type == LogicalOperatorType::LOGICAL_CROSS_PRODUCT;
}

unique_ptr<LogicalOperator> &SourceOf(unique_ptr<LogicalOperator> &place) {
	const auto passes =
	    place->type == LogicalOperatorType::LOGICAL_PROJECTION || place->type == LogicalOperatorType::LOGICAL_FILTER;
	return passes ? SourceOf(place->children[0]) : place;
}

//! A statement that writes in a CTE changes tables after their statistics were read
static bool WritesInCTE(const LogicalOperator &op) {
	const auto writes = [](const LogicalOperator &below) {
		return below.type == LogicalOperatorType::LOGICAL_INSERT || below.type == LogicalOperatorType::LOGICAL_UPDATE ||
		       below.type == LogicalOperatorType::LOGICAL_DELETE ||
		       below.type == LogicalOperatorType::LOGICAL_MERGE_INTO;
	};
	return (op.type == LogicalOperatorType::LOGICAL_MATERIALIZED_CTE ||
	        op.type == LogicalOperatorType::LOGICAL_RECURSIVE_CTE) &&
	       AnyOperator(*op.children[0], writes);
}

bool TrustsStatistics(Planning &planning) {
	return !AnyOperator(*planning.plan, WritesInCTE) &&
	       !planning.optimizer.OptimizerDisabled(OptimizerType::STATISTICS_PROPAGATION);
}

} // namespace merganser
