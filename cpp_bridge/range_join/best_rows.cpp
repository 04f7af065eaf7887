#include "range_join/best_rows.hpp"

#include "duckdb/function/builtin_function_lookup.hpp"
#include "duckdb/function/window_function.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/operator/logical_distinct.hpp"
#include "duckdb/planner/operator/logical_dummy_scan.hpp"
#include "duckdb/planner/operator/logical_filter.hpp"
#include "duckdb/planner/operator/logical_window.hpp"

namespace merganser {

static constexpr const char *MARKER = "__internal_best_rows";

//! Its arguments are a left column, the number of rows, and for each key of the order its value and two constants
ScalarFunction MarkerFunction() {
	// DuckDB may copy a condition into a filter below the join, where this one must let every row pass
	const auto pass = [](DataChunk &input, ExpressionState &, Vector &result) {
		result.Reference(Value::BOOLEAN(true), count_t(input.size()));
	};
	const auto refuse = [](BindScalarFunctionInput &) -> unique_ptr<FunctionData> {
		throw BinderException("%s is for internal use only", MARKER);
	};
	ScalarFunction function(MARKER, vector<LogicalType>(), LogicalType::BOOLEAN, pass, refuse, nullptr, nullptr,
	                        LogicalType::ANY, FunctionStability::VOLATILE, FunctionNullHandling::SPECIAL_HANDLING);
	// With these, a copy is not bound again
	function.SetSerializeCallback([](Serializer &, const optional_ptr<FunctionData>, const BoundScalarFunction &) {});
	function.SetDeserializeCallback([](Deserializer &, BoundScalarFunction &) { return unique_ptr<FunctionData>(); });
	return function;
}

JoinCondition MakeMarker(const BestRows &best, unique_ptr<Expression> left_column) {
	vector<unique_ptr<Expression>> arguments;
	arguments.push_back(std::move(left_column));
	arguments.push_back(make_uniq<BoundConstantExpression>(Value::UINTEGER(best.rows)));
	for (const auto &key : best.order) {
		arguments.push_back(key.expression->Copy());
		for (const auto flag : {key.type == OrderType::DESCENDING, key.null_order == OrderByNullType::NULLS_FIRST}) {
			arguments.push_back(make_uniq<BoundConstantExpression>(Value::BOOLEAN(flag)));
		}
	}
	BoundScalarFunction function(MarkerFunction());
	for (const auto &argument : arguments) {
		function.GetArguments().push_back(argument->GetReturnType());
	}
	return JoinCondition(make_uniq<BoundFunctionExpression>(std::move(function), std::move(arguments), nullptr));
}

std::optional<BestRows> TakeMarker(LogicalOperator &op) {
	if (op.type != LogicalOperatorType::LOGICAL_ASOF_JOIN) {
		return std::nullopt;
	}
	auto &conditions = op.Cast<LogicalComparisonJoin>().conditions;
	const auto marker = std::find_if(conditions.begin(), conditions.end(), [](const JoinCondition &condition) {
		return !condition.IsComparison() && CallName(condition.GetJoinExpression()) == MARKER;
	});
	if (marker == conditions.end()) {
		return std::nullopt;
	}
	auto &arguments = marker->GetJoinExpression().Cast<BoundFunctionExpression>().GetChildrenMutable();
	const auto constant = [&](idx_t argument) {
		return arguments[argument]->Cast<BoundConstantExpression>().GetValue().GetValue<uint32_t>();
	};
	BestRows best {{}, constant(1)};
	for (idx_t key = 2; key < arguments.size(); key += 3) {
		best.order.emplace_back(constant(key + 1) ? OrderType::DESCENDING : OrderType::ASCENDING,
		                        constant(key + 2) ? OrderByNullType::NULLS_FIRST : OrderByNullType::NULLS_LAST,
		                        std::move(arguments[key]));
	}
	conditions.erase(marker);
	return best;
}

size_t ReadOrderedJoin(PlanTranslator &translator, JoinType type, const vector<JoinCondition> &conditions,
                       const vector<BoundOrderByNode> &order, unique_ptr<LogicalOperator> &left,
                       unique_ptr<LogicalOperator> &right) {
	auto join = make_uniq<LogicalComparisonJoin>(type);
	for (const auto &condition : conditions) {
		join->conditions.push_back(condition.Copy());
	}
	join->AddChild(make_uniq<LogicalDummyScan>(TableIndex(0)));
	join->AddChild(make_uniq<LogicalDummyScan>(TableIndex(0)));
	auto distinct = make_uniq<LogicalDistinct>(DistinctType::DISTINCT_ON);
	distinct->order_by = make_uniq<BoundOrderModifier>();
	for (const auto &key : order) {
		distinct->order_by->orders.push_back(key.Copy());
	}
	distinct->AddChild(std::move(join));

	// The inputs stay where they are, and the form of the join names them in place of its empty children
	const rust::Vec<size_t> inputs {translator.ReadOperator(left), translator.ReadOperator(right)};
	unique_ptr<LogicalOperator> place = std::move(distinct);
	const auto top = translator.ReadOperator(place, false);
	translator.plan.operators[translator.plan.operators[top].children[0]].children = inputs;
	return top;
}

unique_ptr<Expression> AddRowNumbers(Binder &binder, unique_ptr<LogicalOperator> &plan,
                                     unique_ptr<Expression> partition, vector<BoundOrderByNode> order) {
	auto call = GetBuiltinWindowFunction(binder.context, "row_number", {})->Bind(binder.context);
	if (partition) {
		call->PartitionsMutable().push_back(std::move(partition));
	}
	call->OrderByMutable() = std::move(order);
	call->WindowStartMutable() = WindowBoundary::UNBOUNDED_PRECEDING;
	call->WindowEndMutable() = WindowBoundary::CURRENT_ROW_RANGE;
	const auto table = binder.GenerateTableIndex();
	auto window = make_uniq<LogicalWindow>(table);
	window->expressions.push_back(std::move(call));
	window->AddChild(std::move(plan));
	plan = std::move(window);
	return make_uniq<BoundColumnRefExpression>("row_number", LogicalType::BIGINT,
	                                           ColumnBinding(table, ProjectionIndex(0)));
}

unique_ptr<LogicalOperator> RankPartners(Binder &binder, LogicalComparisonJoin &join, BestRows best) {
	const auto result = join.GetColumnBindings();
	const auto rows = join.children[0]->EstimateCardinality(binder.context) * best.rows;
	auto left_row = AddRowNumbers(binder, join.children[0]);
	auto plan = LogicalComparisonJoin::CreateJoin(join.join_type, JoinRefType::REGULAR, std::move(join.children[0]),
	                                              std::move(join.children[1]), std::move(join.conditions));
	auto rank = AddRowNumbers(binder, plan, std::move(left_row), std::move(best.order));
	auto filter = make_uniq<LogicalFilter>(
	    BoundComparisonExpression::Create(ExpressionType::COMPARE_LESSTHANOREQUALTO, std::move(rank),
	                                      make_uniq<BoundConstantExpression>(Value::BIGINT(best.rows))));
	const auto columns = plan->GetColumnBindings();
	for (const auto &column : result) {
		const auto found = std::find(columns.begin(), columns.end(), column);
		filter->projection_map.emplace_back(NumericCast<idx_t>(found - columns.begin()));
	}
	filter->AddChild(std::move(plan));
	filter->SetEstimatedCardinality(rows);
	filter->ResolveOperatorTypes();
	return std::move(filter);
}

} // namespace merganser
