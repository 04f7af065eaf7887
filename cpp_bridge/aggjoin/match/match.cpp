#include "aggjoin/match/match.hpp"

#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/expression_iterator.hpp"
#include "duckdb/planner/operator/logical_aggregate.hpp"
#include "duckdb/planner/operator/logical_distinct.hpp"

namespace merganser {

namespace {

//! One expression for each column that the operator puts out
struct Aggregation {
	vector<reference<const Expression>> groups;
	vector<reference<const BoundAggregateExpression>> aggregates;
};

std::optional<Aggregation> ReadAggregation(LogicalOperator &op) {
	Aggregation result;
	if (op.type == LogicalOperatorType::LOGICAL_DISTINCT) {
		auto &targets = op.Cast<LogicalDistinct>().distinct_targets;
		const auto columns = op.GetColumnBindings();
		for (auto &binding : columns) {
			const auto target = std::find_if(targets.begin(), targets.end(), [&](auto &target) {
				return target->GetExpressionClass() == ExpressionClass::BOUND_COLUMN_REF &&
				       target->template Cast<BoundColumnRefExpression>().Binding() == binding;
			});
			if (target == targets.end()) {
				return std::nullopt;
			}
			result.groups.push_back(**target);
		}
		return targets.size() == columns.size() ? std::optional(result) : std::nullopt;
	}
	auto &aggregate = op.Cast<LogicalAggregate>();
	auto &sets = aggregate.grouping_sets;
	if (sets.size() > 1 || !aggregate.grouping_functions.empty() ||
	    (!sets.empty() && sets[0].size() != aggregate.groups.size())) {
		return std::nullopt;
	}
	for (auto &group : aggregate.groups) {
		result.groups.push_back(*group);
	}
	for (auto &expression : aggregate.expressions) {
		result.aggregates.push_back(expression->Cast<BoundAggregateExpression>());
	}
	return result;
}

//! Parsing text fails for whole classes of rows that a join is there to leave out, and each failure is slow
bool ParsesText(const Expression &expression) {
	bool parses = false;
	ExpressionIterator::VisitExpression<BoundFunctionExpression>(
	    expression, [&](const BoundFunctionExpression &function) {
		    const auto is_cast = BoundCastExpression::IsCast(function);
		    parses |= is_cast ? !BoundCastExpression::IsTryCast(function) &&
		                            BoundCastExpression::SourceType(function).id() == LogicalTypeId::VARCHAR
		                      : function.Function().GetName() == "strptime";
		    for (auto &child : function.GetChildren()) {
			    parses |= ParsesText(*child);
		    }
	    });
	return parses;
}

//! Flattens as much as can be, given the subplans that are `opaque`
MatchResult Attempt(ClientContext &context, LogicalOperator &op, const Aggregation &aggregation, MatchOptions options,
                    OpaqueSet opaque) {
	string reason = "a volatile expression lies between it and the join";
	while (true) {
		JoinGraph graph(context, *options.plan, options.trust_statistics, opaque);
		if (!graph.Flatten(op.children[0])) {
			opaque.insert(*graph.conflict);
			reason = graph.conflict_reason;
			continue;
		}
		if (graph.leaves.size() < 2) {
			return {nullptr, reason};
		}
		AggregateTranslator translator(graph, aggregation.groups.size());
		if (!std::all_of(aggregation.groups.begin(), aggregation.groups.end(),
		                 [&](auto group) { return translator.AddGroup(group); }) ||
		    !std::all_of(aggregation.aggregates.begin(), aggregation.aggregates.end(),
		                 [&](auto aggregate) { return translator.AddAggregate(aggregate); })) {
			return {nullptr, translator.refusal};
		}
		auto layout = translator.Finish();
		for (auto &leaf : graph.leaves) {
			for (auto &input : leaf.inputs) {
				if (!options.force && input.defers_errors && ParsesText(*input.expression)) {
					return {nullptr, input.expression->ToString() + " would parse the text of rows that do not join"};
				}
			}
		}
		auto planner = plan_aggjoin(graph.query);
		const auto planning = planner->planning();
		reason = string(planning.reason);
		if (planning.verdict == Verdict::Cyclic) {
			opaque.insert(graph.equality_joins[planning.equality]);
			continue;
		}
		if (planning.verdict == Verdict::Refused || (!options.force && planning.gain <= 0)) {
			return {nullptr, reason};
		}
		reason = to_string(graph.leaves.size()) + " leaves, " + reason;
		return {unique_ptr<Match>(new Match {std::move(graph.leaves), std::move(layout), std::move(planner)}), reason};
	}
}

idx_t CountLeaves(LogicalOperator &op) {
	auto &join = BelowProjectionsAndFilters(op);
	return IsFusableJoin(join) ? CountLeaves(*join.children[0]) + CountLeaves(*join.children[1]) : 1;
}

} // namespace

bool IsAggregation(const LogicalOperator &op) {
	return op.type == LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY ||
	       (op.type == LogicalOperatorType::LOGICAL_DISTINCT &&
	        op.Cast<LogicalDistinct>().distinct_type == DistinctType::DISTINCT);
}

MatchResult MatchAggregation(ClientContext &context, LogicalOperator &op, MatchOptions options) {
	auto &top = BelowProjectionsAndFilters(*op.children[0]);
	if (!IsFusableJoin(top)) {
		return {nullptr, "its input is " + top.GetName() + ", not an inner, left, semi or anti join"};
	}
	const auto aggregation = ReadAggregation(op);
	if (!aggregation) {
		return {nullptr, "it has grouping sets, or is DISTINCT under a collation"};
	}
	for (auto &aggregate : aggregation->aggregates) {
		if (!Classify(aggregate)) {
			return {nullptr, aggregate.get().ToString() + " is not supported"};
		}
	}
	const auto leaves = CountLeaves(top);
	if (leaves > aggjoin_max_leaves()) {
		return {nullptr,
		        StringUtil::Format("the join has %d leaves, and the limit is %d", leaves, aggjoin_max_leaves())};
	}
	auto whole = Attempt(context, op, *aggregation, options, {});
	if (whole.match || leaves == 2) {
		return whole;
	}
	// The top join is the largest, and fusing it alone asks the least of the query
	auto last = Attempt(context, op, *aggregation, options,
	                    {BelowProjectionsAndFilters(*top.children[0]), BelowProjectionsAndFilters(*top.children[1])});
	return last.match ? std::move(last) : std::move(whole);
}

} // namespace merganser
