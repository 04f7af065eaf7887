// explain_joins(query) plans a query without running it, and gives a row for each decision about its joins.

#include "explain_joins.hpp"

#include "aggjoin/match/match.hpp"
#include "cycles/logical_cycle_join.hpp"
#include "duckdb/parser/parser.hpp"
#include "duckdb/parser/tableref/column_data_ref.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "duckdb/planner/planner.hpp"
#include "plan/decisions.hpp"

namespace merganser {

static unique_ptr<LogicalOperator> PlanQuery(ClientContext &context, const string &query) {
	auto parser = ParserFor(context);
	parser.ParseQuery(query);
	if (parser.statements.size() != 1 || parser.statements[0]->type != StatementType::SELECT_STATEMENT) {
		throw BinderException("explain_joins takes one SELECT statement");
	}
	if (!parser.statements[0]->named_param_map.empty()) {
		throw BinderException("explain_joins needs a query with values in the place of its parameters");
	}
	Planner planner(context);
	planner.CreatePlan(std::move(parser.statements[0]));
	return Optimizer(*planner.binder, context).Optimize(std::move(planner.plan));
}

//! Adds the hash joins that no pass looks at. `is_decided` says that a decision covers `op` if it is a join.
static void AddHashJoins(const LogicalOperator &op, bool is_decided, vector<Decision> &decisions) {
	if (!is_decided && op.type == LogicalOperatorType::LOGICAL_COMPARISON_JOIN) {
		auto &conditions = op.Cast<LogicalComparisonJoin>().conditions;
		is_decided = std::all_of(conditions.begin(), conditions.end(), [](const JoinCondition &condition) {
			return condition.IsComparison() &&
			       (condition.GetComparisonType() == ExpressionType::COMPARE_EQUAL ||
			        condition.GetComparisonType() == ExpressionType::COMPARE_NOT_DISTINCT_FROM);
		});
		if (is_decided) {
			decisions.push_back({"AGGJOIN", false, TablesOf(op),
			                     "the joined rows themselves are needed, and DuckDB's hash join makes them"});
		}
	}
	const auto passes_rows = IsJoin(op) || op.type == LogicalOperatorType::LOGICAL_PROJECTION ||
	                         op.type == LogicalOperatorType::LOGICAL_FILTER;
	for (auto &child : op.children) {
		AddHashJoins(*child,
		             IsAggregation(op) || op.GetName() == DIRECT_GROUP_BY || LogicalCycleJoin::Is(op) ||
		                 (is_decided && passes_rows),
		             decisions);
	}
}

static unique_ptr<TableRef> BindExplainJoins(ClientContext &context, TableFunctionBindInput &input) {
	if (input.inputs[0].IsNull()) {
		throw BinderException("explain_joins needs a query, not NULL");
	}
	// The decisions follow the settings and the statistics of the moment
	input.binder->SetAlwaysRequireRebind();
	DecisionLog log(context);
	AddHashJoins(*PlanQuery(context, StringValue::Get(input.inputs[0])), false, log.Decisions());

	const vector<LogicalType> types {LogicalType::VARCHAR, LogicalType::VARCHAR, LogicalType::BOOLEAN,
	                                 LogicalType::VARCHAR};
	auto rows = make_uniq<ColumnDataCollection>(Allocator::DefaultAllocator(), types);
	for (auto &decision : log.Decisions()) {
		DataChunk row;
		row.Initialize(context, types, 1);
		const Value values[] = {Value(decision.tables), Value(decision.name), Value::BOOLEAN(decision.is_taken),
		                        Value(decision.reason)};
		for (idx_t column = 0; column < types.size(); column++) {
			row.data[column].SetValue(0, values[column]);
		}
		row.SetChildCardinality(1);
		rows->Append(row);
	}
	unique_ptr<TableRef> result = make_uniq<ColumnDataRef>(
	    std::move(rows), vector<Name> {Name("tables"), Name("operator"), Name("taken"), Name("reason")});
	result->alias = Name("explain_joins");
	return result;
}

void RegisterExplainJoins(ExtensionLoader &loader) {
	TableFunction function(Name("explain_joins"), {LogicalType::VARCHAR}, nullptr, nullptr);
	function.bind_replace = BindExplainJoins;
	loader.RegisterFunction(std::move(function));
}

} // namespace merganser
