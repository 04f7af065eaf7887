#include "aggjoin/operators/logical_aggjoin.hpp"

#include "aggjoin/operators/physical_aggjoin.hpp"
#include "cycles/logical_cycle_join.hpp"
#include "duckdb/execution/column_binding_resolver.hpp"
#include "duckdb/execution/operator/projection/physical_projection.hpp"
#include "duckdb/execution/physical_plan_generator.hpp"
#include "duckdb/planner/expression/list.hpp"

namespace merganser {

LogicalAggJoin::LogicalAggJoin(ClientContext &context, unique_ptr<LogicalOperator> native_p, Match match_p)
    : LogicalFused(match_p.operator_name, std::move(native_p)), match(std::move(match_p)),
      order((*match.planner)->leaves()), restrictions(order.size()) {
	SetEstimatedCardinality(native->EstimateCardinality(context));
	for (auto &entry : native->ParamsToString()) {
		if (!entry.second.empty() && !StringUtil::StartsWith(entry.first, "__")) {
			description[entry.first == "Expressions" ? "Aggregates" : entry.first] = entry.second;
		}
	}
	children.resize(match.leaves.size());
	SwapLeaves();
	for (auto &leaf : order) {
		for (auto &key : leaf.restrictions) {
			auto &value = *match.inputs[leaf.leaf][key.input].expression;
			for (auto &target : FindScanTargets(context, children[leaf.leaf], value)) {
				restrictions[key.child].push_back({std::move(target), key.column, value.GetReturnType()});
			}
		}
	}
}

void LogicalAggJoin::SwapLeaves() {
	for (idx_t leaf = 0; leaf < match.leaves.size(); leaf++) {
		std::swap(children[leaf], match.leaves[leaf].get());
	}
}

void LogicalAggJoin::ResolveTypes() {
	for (auto &column : match.columns) {
		types.push_back(column->GetReturnType());
	}
}

void LogicalAggJoin::ResolveColumnBindings(ColumnBindingResolver &resolver, vector<ColumnBinding> &result) {
	SwapLeaves();
	native->ResolveOperatorTypes();
	resolver.VisitOperator(*native);
	SwapLeaves();
	result = bindings;
}

PhysicalOperator &LogicalAggJoin::CreatePlan(ClientContext &, PhysicalPlanGenerator &generator) {
	auto &aggjoin = generator
	                    .Make<PhysicalAggJoin>(match.operator_name, match.emitted, match.error_columns,
	                                           std::move(*match.planner), description, estimated_cardinality)
	                    .Cast<PhysicalAggJoin>();
	vector<optional_ptr<PhysicalOperator>> sinks(order.size());
	for (auto &leaf : order) {
		if (leaf.is_hub) {
			sinks[leaf.leaf] = generator.Make<PhysicalAggJoinHub>(aggjoin);
			continue;
		}
		const auto columns = children[leaf.leaf]->GetColumnBindings();
		for (auto &input : match.inputs[leaf.leaf]) {
			LogicalCycleJoin::NoteRead(*children[leaf.leaf], *input.expression);
			ResolveColumns(input.expression, columns);
		}
		auto &input = generator.CreatePlan(*children[leaf.leaf]);
		auto &sink = generator
		                 .Make<PhysicalAggJoinLeaf>(aggjoin, leaf, input, std::move(match.inputs[leaf.leaf]),
		                                            std::move(restrictions[leaf.leaf]))
		                 .Cast<PhysicalAggJoinLeaf>();
		sinks[leaf.leaf] = sink;
		aggjoin.leaves.push_back(sink);
	}
	for (auto &leaf : order) {
		auto &parent = leaf.parent == leaf.leaf ? static_cast<PhysicalOperator &>(aggjoin) : *sinks[leaf.parent];
		parent.children.push_back(*sinks[leaf.leaf]);
	}
	auto &projection = generator.Make<PhysicalProjection>(types, std::move(match.columns), estimated_cardinality);
	projection.children.push_back(aggjoin);
	return projection;
}

} // namespace merganser
