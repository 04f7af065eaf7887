#include "range_join/subqueries/subquery.hpp"

#include "compat/compat.hpp"
#include "duckdb/execution/expression_executor.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/operator/logical_aggregate.hpp"
#include "duckdb/planner/operator/logical_filter.hpp"
#include "duckdb/planner/operator/logical_limit.hpp"
#include "duckdb/planner/operator/logical_order.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"

namespace merganser {

//! Substituting projections into one another can double the expressions each time
static constexpr idx_t MOST_COLUMNS_READ = 2000;

void VisitColumnsOf(unique_ptr<Expression> &expression, const ColumnVisit &visit) {
	ExpressionIterator::VisitExpressionMutable<BoundColumnRefExpression>(expression, visit);
}

void VisitColumnsOf(LogicalOperator &op, const ColumnVisit &visit) {
	LogicalOperatorVisitor::EnumerateExpressions(op, [&](unique_ptr<Expression> *own) { VisitColumnsOf(*own, visit); });
}

static bool ReadsOuterRow(LogicalOperator &op, const CorrelatedColumns &outer) {
	bool reads = false;
	VisitColumnsOf(op, [&](BoundColumnRefExpression &column, unique_ptr<Expression> &) {
		reads |= std::any_of(outer.begin(), outer.end(), [&](auto &own) { return own.binding == column.Binding(); });
	});
	return reads || std::any_of(op.children.begin(), op.children.end(),
	                            [&](auto &child) { return ReadsOuterRow(*child, outer); });
}

//! The kernels know `INTERVAL 5 DAYS` only as the constant that DuckDB's optimizer will make of it
static void FoldConstants(ClientContext &context, unique_ptr<Expression> &expression) {
	const auto type = expression->GetReturnType();
	Value value;
	if (TypeIsConstantSize(type.InternalType()) && expression->IsFoldable() &&
	    ExpressionExecutor::TryEvaluateScalar(context, *expression, value) && value.type() == type) {
		expression = make_uniq<BoundConstantExpression>(std::move(value));
	}
	ExpressionIterator::EnumerateChildren(*expression,
	                                      [&](unique_ptr<Expression> &child) { FoldConstants(context, child); });
}

static void SplitConditions(vector<unique_ptr<Expression>> &conditions) {
	LogicalFilter::SplitPredicates(conditions);
	for (idx_t number = 0; number < conditions.size(); number++) {
		if (conditions[number]->GetExpressionType() == ExpressionType::COMPARE_BETWEEN) {
			auto [lower, upper] = SplitBetween(*conditions[number]);
			conditions[number] = std::move(lower);
			conditions.push_back(std::move(upper));
		}
	}
}

std::optional<Subquery> Subquery::Read(ClientContext &context, LogicalDependentJoin &join,
                                       vector<unique_ptr<Expression>> outputs) {
	Subquery subquery;
	subquery.outputs = std::move(outputs);
	auto *place = &join.children[1];
	while (ReadsOuterRow(**place, join.correlated_columns)) {
		if (!subquery.Absorb(**place)) {
			return std::nullopt;
		}
		// A limit is absorbed together with its order
		const auto is_limit = (*place)->type == LogicalOperatorType::LOGICAL_LIMIT;
		place = &(is_limit ? (*place)->children[0] : *place)->children[0];
	}
	subquery.input = place;
	bool is_volatile = false;
	subquery.VisitExpressions([&](unique_ptr<Expression> &expression) {
		is_volatile |= expression->IsVolatile();
		FoldConstants(context, expression);
	});
	subquery.VisitColumns(
	    [](BoundColumnRefExpression &column, unique_ptr<Expression> &) { column.DepthMutable() = 0; });
	SplitConditions(subquery.conditions);
	return is_volatile ? std::nullopt : std::optional(std::move(subquery));
}

bool Subquery::Absorb(LogicalOperator &op) {
	const auto only_projects = conditions.empty() && aggregates.empty() && best.rows == 0;
	const auto copy_into = [&](vector<unique_ptr<Expression>> &copies) {
		for (const auto &expression : op.expressions) {
			copies.push_back(expression->Copy());
		}
	};
	switch (op.type) {
	case LogicalOperatorType::LOGICAL_PROJECTION:
		// A condition that can fail may rely on a filter further down
		return Substitute(op.Cast<LogicalProjection>().table_index, op.expressions) &&
		       std::none_of(conditions.begin(), conditions.end(), [](auto &test) { return test->CanThrow(); });
	case LogicalOperatorType::LOGICAL_FILTER:
		copy_into(conditions);
		return true;
	case LogicalOperatorType::LOGICAL_LIMIT: {
		auto &limit = op.Cast<LogicalLimit>();
		if (!only_projects || limit.limit_val.Type() != LimitNodeType::CONSTANT_VALUE ||
		    limit.offset_val.Type() != LimitNodeType::UNSET ||
		    op.children[0]->type != LogicalOperatorType::LOGICAL_ORDER_BY) {
			return false;
		}
		best.rows = NumericCast<uint32_t>(MinValue<idx_t>(limit.limit_val.GetConstantValue(), UINT32_MAX));
		for (const auto &key : op.children[0]->Cast<LogicalOrder>().orders) {
			best.order.push_back(key.Copy());
		}
		return best.rows > 0;
	}
	case LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY: {
		auto &aggregate = op.Cast<LogicalAggregate>();
		aggregate_table = aggregate.aggregate_index;
		copy_into(aggregates);
		return only_projects && !aggregates.empty() && aggregate.groups.empty() && aggregate.grouping_sets.empty();
	}
	default:
		return false;
	}
}

bool Subquery::Substitute(TableIndex table, const vector<unique_ptr<Expression>> &columns) {
	VisitColumns([&](BoundColumnRefExpression &column, unique_ptr<Expression> &place) {
		if (column.Binding().table_index == table) {
			place = columns[column.Binding().column_index]->Copy();
		}
	});
	idx_t read = 0;
	VisitColumns([&](BoundColumnRefExpression &, unique_ptr<Expression> &) { read++; });
	return read <= MOST_COLUMNS_READ;
}

std::optional<Subquery> Subquery::AsFirstRow() const {
	if (aggregates.size() != 1) {
		return std::nullopt;
	}
	auto &call = aggregates[0]->Cast<BoundAggregateExpression>();
	const auto &name = TextOf(call.Function().GetName());
	auto &values = call.GetChildren();
	// A column is NULL for a row without a partner, as the aggregate is
	if ((name != "min" && name != "max") || values.size() != 1 || call.GetFilter() ||
	    values[0]->GetExpressionType() != ExpressionType::BOUND_COLUMN_REF ||
	    values[0]->GetReturnType() != call.GetReturnType()) {
		return std::nullopt;
	}
	Subquery first;
	first.input = input;
	for (auto [from, to] : {std::pair(&conditions, &first.conditions), std::pair(&outputs, &first.outputs)}) {
		for (const auto &expression : *from) {
			to->push_back(expression->Copy());
		}
	}
	first.Substitute(aggregate_table, values);
	first.best.rows = 1;
	first.best.order.emplace_back(name == "max" ? OrderType::DESCENDING : OrderType::ASCENDING,
	                              OrderByNullType::NULLS_LAST, values[0]->Copy());
	return first;
}

void Subquery::VisitExpressions(const std::function<void(unique_ptr<Expression> &)> &visit) {
	for (auto list : {&conditions, &aggregates, &outputs}) {
		std::for_each(list->begin(), list->end(), visit);
	}
	for (auto &key : best.order) {
		visit(key.expression);
	}
}

void Subquery::VisitColumns(const ColumnVisit &visit) {
	VisitExpressions([&](unique_ptr<Expression> &expression) { VisitColumnsOf(expression, visit); });
}

} // namespace merganser
