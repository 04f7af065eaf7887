#include "aggjoin/stages/logical_stages.hpp"

#include "duckdb/execution/column_binding_resolver.hpp"
#include "duckdb/execution/physical_plan_generator.hpp"

namespace merganser {

LogicalStages::LogicalStages(unique_ptr<LogicalOperator> native_p, unique_ptr<LogicalOperator> staged, Places holes,
                             Places leaves)
    : LogicalFused("AGGJOIN_STAGES", std::move(native_p)), holes(std::move(holes)), leaves(std::move(leaves)) {
	SetEstimatedCardinality(staged->estimated_cardinality);
	children.push_back(std::move(staged));
}

void LogicalStages::SwapLeaves() {
	for (idx_t leaf = 0; leaf < leaves.size(); leaf++) {
		std::swap(holes[leaf].get(), leaves[leaf].get());
	}
}

void LogicalStages::ResolveTypes() {
	types = children[0]->types;
}

void LogicalStages::ResolveColumnBindings(ColumnBindingResolver &resolver, vector<ColumnBinding> &result) {
	resolver.VisitOperator(*children[0]);
	result = bindings;
}

PhysicalOperator &LogicalStages::CreatePlan(ClientContext &, PhysicalPlanGenerator &generator) {
	return generator.CreatePlan(*children[0]);
}

} // namespace merganser
