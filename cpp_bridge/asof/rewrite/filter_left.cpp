// Each left row of a LEFT ASOF join is in its result, so a filter on those rows can as well come first, even if it can
// fail. DuckDB moves only one that cannot.

#include "compat/compat.hpp"
#include "duckdb/planner/expression/bound_columnref_expression.hpp"
#include "duckdb/planner/operator/logical_filter.hpp"
#include "duckdb/planner/operator/logical_join.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "host/settings.hpp"
#include "plan/pass.hpp"

namespace merganser {

static bool AnyIsVolatile(const vector<unique_ptr<Expression>> &expressions) {
	return std::any_of(expressions.begin(), expressions.end(), [](auto &one) { return one->IsVolatile(); });
}

static void FilterLeftFirst(ClientContext &context, LogicalOperator &filter) {
	vector<reference<LogicalOperator>> projections;
	auto join = filter.children[0].get();
	for (; join->type == LogicalOperatorType::LOGICAL_PROJECTION; join = join->children[0].get()) {
		projections.push_back(*join);
	}
	if (join->type != LogicalOperatorType::LOGICAL_ASOF_JOIN || join->Cast<LogicalJoin>().join_type != JoinType::LEFT) {
		return;
	}
	auto is_movable = !filter.expressions.empty() && !AnyIsVolatile(filter.expressions);
	auto first = make_uniq<LogicalFilter>();
	const auto left = join->children[0]->GetColumnBindings();
	const auto trace = [&](BoundColumnRefExpression &column, unique_ptr<Expression> &place) {
		reference<const Expression> source = column;
		for (auto &projection : projections) {
			auto &made = projection.get().expressions;
			source = *made[source.get().Cast<BoundColumnRefExpression>().Binding().column_index];
			if (source.get().GetExpressionType() != ExpressionType::BOUND_COLUMN_REF || AnyIsVolatile(made)) {
				is_movable = false;
				return;
			}
		}
		auto &binding = source.get().Cast<BoundColumnRefExpression>().Binding();
		is_movable &= std::find(left.begin(), left.end(), binding) != left.end();
		place = source.get().Copy();
	};
	for (auto &condition : filter.expressions) {
		first->expressions.push_back(condition->Copy());
		ExpressionIterator::VisitExpressionMutable<BoundColumnRefExpression>(first->expressions.back(), trace);
	}
	if (is_movable) {
		filter.expressions.clear();
		first->SetEstimatedCardinality(filter.EstimateCardinality(context));
		join->SetEstimatedCardinality(first->estimated_cardinality);
		first->children.push_back(std::move(join->children[0]));
		join->children[0] = std::move(first);
	}
}

static void FilterLeftsFirst(ClientContext &context, LogicalOperator &op) {
	if (op.type == LogicalOperatorType::LOGICAL_FILTER) {
		FilterLeftFirst(context, op);
	}
	for (auto &child : op.children) {
		FilterLeftsFirst(context, *child);
	}
}

void FilterAsOfLefts(Planning &planning) {
	if (IsEnabled(planning.context, ASOF_STREAM_SETTING)) {
		FilterLeftsFirst(planning.context, *planning.plan);
	}
}

} // namespace merganser
