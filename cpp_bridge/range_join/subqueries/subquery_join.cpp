#include "range_join/subqueries/subquery_join.hpp"

#include "aggjoin/match/match.hpp"
#include "duckdb/function/builtin_function_lookup.hpp"
#include "duckdb/function/function_binder.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/expression_nullability.hpp"
#include "duckdb/planner/operator/logical_aggregate.hpp"
#include "duckdb/planner/operator/logical_filter.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "host/settings.hpp"

namespace merganser {

SubqueryJoin::SubqueryJoin(Planning &planning, unique_ptr<LogicalOperator> &outer, Subquery subquery_p, JoinType type,
                           bool pads)
    : planning(planning), outer(outer), subquery(std::move(subquery_p)), type(type), pads(pads) {
	LogicalJoin::GetTableReferences(*outer, outer_tables);
	LogicalJoin::GetTableReferences(**subquery.input, input_tables);
}

JoinSide SubqueryJoin::SideOf(const Expression &expression) const {
	return JoinSide::GetJoinSide(expression, outer_tables, input_tables);
}

string SubqueryJoin::ReasonToDecline(SubquerySurroundings around) {
	const auto find_columns = [&](unique_ptr<Expression> &expression, bool is_condition) {
		VisitColumnsOf(expression, [&](BoundColumnRefExpression &column, unique_ptr<Expression> &) {
			const auto is_it = [&](const BoundColumnRefExpression &other) {
				return other.Binding() == column.Binding();
			};
			if (SideOf(column) == JoinSide::LEFT) {
				outer_column = column.Copy();
			} else if (is_condition && ExpressionBecomesNull(*expression, is_it) &&
			           !column.GetReturnType().IsNested()) {
				partner = column.Copy();
			}
		});
	};
	vector<unique_ptr<Expression>> on_both;
	for (auto &condition : subquery.conditions) {
		const auto side = SideOf(*condition);
		if (side == JoinSide::LEFT) {
			return "a condition is on the outer row alone";
		}
		find_columns(condition, side == JoinSide::BOTH);
		(side == JoinSide::BOTH ? on_both : filters).push_back(std::move(condition));
	}
	for (auto &key : subquery.best.order) {
		find_columns(key.expression, false);
	}
	LogicalComparisonJoin::ExtractJoinConditions(planning.context, type,
	                                             subquery.best.rows ? JoinRefType::ASOF : JoinRefType::REGULAR, outer,
	                                             *subquery.input, on_both, conditions);
	std::partition(conditions.begin(), conditions.end(), [](auto &own) { return own.IsComparison(); });

	auto &aggregates = subquery.aggregates;
	if (!std::all_of(aggregates.begin(), aggregates.end(), [&](auto &call) { return PadAggregate(call); })) {
		return "AGGJOIN does not take its aggregates";
	}
	if (pads && !std::all_of(subquery.outputs.begin(), subquery.outputs.end(), [&](auto &own) { return Pad(own); })) {
		return "no column tells whether an outer row has a partner";
	}
	PlanTranslator translator(planning.context, planning.knowledge);
	const auto top = ReadOrderedJoin(translator, type, conditions, subquery.best.order, outer, *subquery.input);
	const RangeOptions options {ModeOf(planning.context, RANGE_STREAM_SETTING) == "force", TrustsStatistics(planning)};
	return string(judge_subquery(translator.plan, top, subquery.best.rows, !aggregates.empty(), around, options));
}

bool SubqueryJoin::Pad(unique_ptr<Expression> &expression) const {
	const auto is_of_input = [&](const Expression &column) {
		return column.GetExpressionType() == ExpressionType::BOUND_COLUMN_REF && SideOf(column) == JoinSide::RIGHT;
	};
	if (is_of_input(*expression) || !partner) {
		return ExpressionBecomesNull(*expression, is_of_input);
	}
	auto has_partner = make_uniq<BoundOperatorExpression>(ExpressionType::OPERATOR_IS_NOT_NULL, LogicalType::BOOLEAN);
	has_partner->GetChildrenMutable().push_back(partner->Copy());
	auto null = make_uniq<BoundConstantExpression>(Value(expression->GetReturnType()));
	expression = make_uniq<BoundCaseExpression>(std::move(has_partner), std::move(expression), std::move(null));
	return true;
}

//! Each aggregate that AGGJOIN takes passes over a row whose arguments are all NULL
bool SubqueryJoin::PadAggregate(unique_ptr<Expression> &call) const {
	auto &context = planning.context;
	ExpressionTranslator translator;
	const auto form = translator.ReadAggregate(*call);
	if (!partner || ModeOf(context, AGGJOIN_SETTING) == "off" || !aggjoin_supports(translator.plan, form) ||
	    form.has_modifiers || SideOf(*call) == JoinSide::LEFT || SideOf(*call) == JoinSide::BOTH) {
		return false;
	}
	if (form.arguments.empty()) {
		vector<unique_ptr<Expression>> arguments;
		arguments.push_back(partner->Copy());
		call = FunctionBinder(context).BindAggregateFunction(
		    GetBuiltinAggregateFunction(context, "count", {partner->GetReturnType()}), std::move(arguments),
		    std::move(call->Cast<BoundAggregateExpression>().GetFilterMutable()));
	}
	ExpressionIterator::EnumerateChildren(*call, [&](unique_ptr<Expression> &argument) { Pad(argument); });
	return true;
}

void SubqueryJoin::Build(vector<unique_ptr<Expression>> columns, bool is_below_filter) {
	auto &binder = planning.optimizer.binder;
	auto input = std::move(*subquery.input);
	if (!filters.empty()) {
		auto filter = make_uniq<LogicalFilter>();
		filter->expressions = std::move(filters);
		filter->AddChild(std::move(input));
		input = std::move(filter);
	}
	auto outer_row = subquery.aggregates.empty() ? nullptr : AddRowNumbers(binder, outer);
	if (subquery.best.rows > 0) {
		auto join = make_uniq<LogicalComparisonJoin>(type, LogicalOperatorType::LOGICAL_ASOF_JOIN);
		join->conditions = std::move(conditions);
		join->conditions.push_back(MakeMarker(subquery.best, outer_column->Copy()));
		join->AddChild(std::move(outer));
		join->AddChild(std::move(input));
		outer = std::move(join);
	} else {
		outer = LogicalComparisonJoin::CreateJoin(type, JoinRefType::REGULAR, std::move(outer), std::move(input),
		                                          std::move(conditions));
	}
	if (type == JoinType::SEMI || type == JoinType::ANTI) {
		return;
	}
	std::move(subquery.outputs.begin(), subquery.outputs.end(), std::back_inserter(columns));
	if (outer_row) {
		Aggregate(std::move(outer_row), columns, is_below_filter);
	}
	if (columns.empty()) {
		columns.push_back(make_uniq<BoundConstantExpression>(Value::BOOLEAN(true)));
	}
	auto projection = make_uniq<LogicalProjection>(binder.GenerateTableIndex(), std::move(columns));
	projection->AddChild(std::move(outer));
	outer = std::move(projection);
}

unique_ptr<Expression> SubqueryJoin::Carry(const Expression &column) const {
	auto &context = planning.context;
	const auto &type = column.GetReturnType();
	if (!type.IsIntegral() && !type.IsTemporal()) {
		return nullptr;
	}
	vector<unique_ptr<Expression>> arguments;
	arguments.push_back(column.Copy());
	auto call = FunctionBinder(context).BindAggregateFunction(GetBuiltinAggregateFunction(context, "min", {type}),
	                                                          std::move(arguments));
	ExpressionTranslator translator;
	const auto form = translator.ReadAggregate(*call);
	return aggjoin_supports(translator.plan, form) ? std::move(call) : nullptr;
}

//! Groups the join by the outer row, and keeps each column of it that `columns` read. A column is better carried by an
//! aggregate, which leaves the groups dense and is pruned if unread. But only a group lets a filter pass below the
//! join.
void SubqueryJoin::Aggregate(unique_ptr<Expression> outer_row, vector<unique_ptr<Expression>> &columns,
                             bool is_below_filter) {
	auto aggregate = make_uniq<LogicalAggregate>(planning.optimizer.binder.GenerateTableIndex(),
	                                             subquery.aggregate_table, std::move(subquery.aggregates));
	auto &groups = aggregate->groups;
	groups.push_back(std::move(outer_row));
	const auto read_group = [&](BoundColumnRefExpression &column, unique_ptr<Expression> &) {
		if (column.Binding().table_index == subquery.aggregate_table) {
			return;
		}
		if (auto call = is_below_filter ? nullptr : Carry(column)) {
			column.BindingMutable() =
			    ColumnBinding(subquery.aggregate_table, ProjectionIndex(aggregate->expressions.size()));
			aggregate->expressions.push_back(std::move(call));
			return;
		}
		const auto number = NumericCast<idx_t>(
		    std::find_if(groups.begin(), groups.end(), [&](auto &group) { return group->Equals(column); }) -
		    groups.begin());
		if (number == groups.size()) {
			groups.push_back(column.Copy());
		}
		column.BindingMutable() = ColumnBinding(aggregate->group_index, ProjectionIndex(number));
	};
	for (auto &column : columns) {
		VisitColumnsOf(column, read_group);
	}
	auto &set = aggregate->grouping_sets.emplace_back();
	for (idx_t group = 0; group < groups.size(); group++) {
		set.emplace(group);
	}
	aggregate->AddChild(std::move(outer));
	outer = std::move(aggregate);
}

} // namespace merganser
