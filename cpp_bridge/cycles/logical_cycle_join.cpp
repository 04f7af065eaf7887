#include "cycles/logical_cycle_join.hpp"

#include "duckdb/execution/physical_plan_generator.hpp"
#include "duckdb/planner/expression/bound_reference_expression.hpp"
#include "plan/expression_translator.hpp"

namespace merganser {

LogicalCycleJoin::LogicalCycleJoin(ClientContext &context, unique_ptr<LogicalOperator> projection, CycleBag bag,
                                   vector<Input> inputs)
    : LogicalMark(context, CYCLE_JOIN, std::move(projection)), bag(std::move(bag)), inputs(std::move(inputs)) {
}

void LogicalCycleJoin::NoteRead(LogicalOperator &leaf, const Expression &read) {
	if (leaf.type == LogicalOperatorType::LOGICAL_FILTER) {
		return NoteRead(*leaf.children[0], read);
	}
	if (Is(leaf) && read.GetExpressionType() == ExpressionType::BOUND_REF &&
	    read.Cast<BoundReferenceExpression>().Index() + 1 == leaf.GetColumnBindings().size()) {
		static_cast<LogicalCycleJoin &>(leaf).bag.may_weigh = true;
	}
}

PhysicalOperator &LogicalCycleJoin::CreatePlan(ClientContext &, PhysicalPlanGenerator &planner) {
	auto &join = planner.Make<PhysicalCycleJoin>(types, bag, estimated_cardinality).Cast<PhysicalCycleJoin>();
	for (auto &[place, columns] : inputs) {
		const auto bindings = place.get()->GetColumnBindings();
		for (auto &expression : columns.expressions) {
			ResolveColumns(expression, bindings);
		}
		auto &rows = planner.CreatePlan(*place.get());
		join.children.push_back(planner.Make<PhysicalCycleInput>(join, join.children.size(), rows, std::move(columns)));
	}
	return join;
}

} // namespace merganser
