// A join with a dimension, on a column of an ASOF join's left side, drops each left row that has no partner there. A
// SEMI join with a copy of the dimension drops them before the ASOF join, which DuckDB moves no join through.

#include "asof/operators/kernels.hpp"
#include "compat/compat.hpp"
#include "duckdb/planner/expression/bound_columnref_expression.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "host/settings.hpp"
#include "plan/copy.hpp"

namespace merganser {

namespace {

//! A column of the left side of an ASOF join
struct LeftColumn {
	reference<LogicalOperator> join;
	reference<const Expression> column;
};

bool IsColumnOf(const Expression &expression, LogicalOperator &op) {
	if (expression.GetExpressionType() != ExpressionType::BOUND_COLUMN_REF) {
		return false;
	}
	const auto columns = op.GetColumnBindings();
	return std::count(columns.begin(), columns.end(), expression.Cast<BoundColumnRefExpression>().Binding()) > 0;
}

//! The one that `column` of `op` is a copy of, in the lowest ASOF join, if each row of `op` has one left row of that
std::optional<LeftColumn> TraceToLeft(LogicalOperator &op, const Expression &column) {
	const auto is_volatile = [](auto &expression) {
		return expression->IsVolatile();
	};
	if (!IsColumnOf(column, op) || std::any_of(op.expressions.begin(), op.expressions.end(), is_volatile)) {
		return std::nullopt;
	}
	switch (op.type) {
	case LogicalOperatorType::LOGICAL_PROJECTION:
		return TraceToLeft(*op.children[0],
		                   *op.expressions[column.Cast<BoundColumnRefExpression>().Binding().column_index]);
	case LogicalOperatorType::LOGICAL_FILTER:
		return TraceToLeft(*op.children[0], column);
	case LogicalOperatorType::LOGICAL_ASOF_JOIN: {
		auto &join = op.Cast<LogicalComparisonJoin>();
		const auto is_volatile_test = [](const JoinCondition &condition) {
			return condition.IsComparison() ? condition.GetLHS().IsVolatile() || condition.GetRHS().IsVolatile()
			                                : condition.GetJoinExpression().IsVolatile();
		};
		if ((join.join_type != JoinType::INNER && join.join_type != JoinType::LEFT) ||
		    !IsColumnOf(column, *op.children[0]) ||
		    std::any_of(join.conditions.begin(), join.conditions.end(), is_volatile_test)) {
			return std::nullopt;
		}
		return TraceToLeft(*op.children[0], column).value_or(LeftColumn {op, column});
	}
	default:
		return std::nullopt;
	}
}

//! DuckDB reads all of a build side, so a copy of it raises no error that the query would not. Not so if another join
//! filters its scan.
bool IsReadWhole(const LogicalOperator &build_side) {
	return !AnyOperator(build_side, [](const LogicalOperator &op) {
		return op.type == LogicalOperatorType::LOGICAL_GET && op.Cast<LogicalGet>().dynamic_filters;
	});
}

bool FilterLeftBy(Planning &planning, LogicalComparisonJoin &join, const JoinCondition &condition) {
	auto &context = planning.context;
	auto &dimension = join.children[1];
	if (!condition.IsComparison() || condition.GetComparisonType() != ExpressionType::COMPARE_EQUAL ||
	    !IsColumnOf(condition.GetRHS(), *dimension) || !IsReadWhole(*dimension)) {
		return false;
	}
	const auto traced = TraceToLeft(*join.children[0], condition.GetLHS());
	if (!traced) {
		return false;
	}
	auto &sides = traced->join.get().children;
	const auto rows_of = [&](LogicalOperator &op) {
		return double(MaxValue<idx_t>(op.EstimateCardinality(context), 1));
	};
	const auto kept = rows_of(*sides[0]) * rows_of(join) / rows_of(*join.children[0]);
	PlanTranslator translator(context, planning.knowledge);
	const auto top = translator.ReadOperator(dimension);
	if (!dimension_narrows_left(translator.plan, top, rows_of(*sides[0]), kept, rows_of(*sides[1]))) {
		return false;
	}
	auto copy = CopyPlan(planning, dimension);
	auto key = condition.GetRHS().Copy();
	RenameColumns(key, dimension->GetColumnBindings(), copy->GetColumnBindings());
	auto filter = make_uniq<LogicalComparisonJoin>(JoinType::SEMI);
	filter->conditions.emplace_back(traced->column.get().Copy(), std::move(key), ExpressionType::COMPARE_EQUAL);
	filter->SetEstimatedCardinality(idx_t(kept));
	filter->children.push_back(std::move(sides[0]));
	filter->children.push_back(std::move(copy));
	sides[0] = std::move(filter);
	sides[0]->ResolveOperatorTypes();
	return true;
}

void FilterLeftsByDimensions(Planning &planning, LogicalOperator &op) {
	if (op.type == LogicalOperatorType::LOGICAL_COMPARISON_JOIN) {
		auto &join = op.Cast<LogicalComparisonJoin>();
		if (join.join_type == JoinType::INNER || join.join_type == JoinType::SEMI) {
			for (const auto &condition : join.conditions) {
				if (FilterLeftBy(planning, join, condition)) {
					break;
				}
			}
		}
	}
	for (idx_t child = 0; child < ChildrenRunOnce(op); child++) {
		FilterLeftsByDimensions(planning, *op.children[child]);
	}
}

} // namespace

void FilterAsOfLeftsByDimensions(Planning &planning) {
	if (IsEnabled(planning.context, ASOF_STREAM_SETTING)) {
		FilterLeftsByDimensions(planning, *planning.plan);
	}
}

} // namespace merganser
