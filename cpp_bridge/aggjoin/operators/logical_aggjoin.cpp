#include "aggjoin/operators/logical_aggjoin.hpp"

#include "aggjoin/operators/physical_aggjoin.hpp"
#include "duckdb/execution/column_binding_resolver.hpp"
#include "duckdb/execution/operator/projection/physical_projection.hpp"
#include "duckdb/execution/physical_plan_generator.hpp"
#include "duckdb/planner/operator/logical_empty_result.hpp"

namespace merganser {

LogicalAggJoin::LogicalAggJoin(ClientContext &context, LogicalOperator &aggregation, Match match)
    : bindings(aggregation.GetColumnBindings()), layout(std::move(match.layout)), planner(std::move(match.planner)),
      order(planner->leaves()), restrictions(order.size()) {
	SetEstimatedCardinality(aggregation.EstimateCardinality(context));
	for (auto &entry : aggregation.ParamsToString()) {
		if (!entry.second.empty() && !StringUtil::StartsWith(entry.first, "__")) {
			description[entry.first == "Expressions" ? "Aggregates" : entry.first] = entry.second;
		}
	}
	for (auto &leaf : match.leaves) {
		children.push_back(std::move(leaf.slot.get()));
		inputs.push_back(std::move(leaf.inputs));
	}
	if (order.size() > children.size()) {
		// A hub takes no rows
		children.push_back(make_uniq<LogicalEmptyResult>(vector<LogicalType> {LogicalType::BOOLEAN},
		                                                 vector<ColumnBinding> {bindings[0]}));
		inputs.emplace_back();
	}
	for (auto &leaf : order) {
		for (auto &key : leaf.restrictions) {
			if (auto scan =
			        ScanRestriction::Find(*children[leaf.leaf], *inputs[leaf.leaf][key.input].expression, key.column)) {
				restrictions[key.child].push_back(std::move(*scan));
			}
		}
	}
}

void LogicalAggJoin::ResolveTypes() {
	for (auto &column : layout.columns) {
		types.push_back(column->GetReturnType());
	}
}

void LogicalAggJoin::ResolveColumnBindings(ColumnBindingResolver &resolver, vector<ColumnBinding> &result) {
	for (idx_t leaf = 0; leaf < children.size(); leaf++) {
		resolver.VisitOperator(*children[leaf]);
		for (auto &input : inputs[leaf]) {
			resolver.VisitExpression(&input.expression);
		}
	}
	result = bindings;
}

PhysicalOperator &LogicalAggJoin::CreatePlan(ClientContext &, PhysicalPlanGenerator &generator) {
	auto &aggjoin = generator
	                    .Make<PhysicalAggJoin>(layout.emitted, layout.faults, std::move(planner), description,
	                                           estimated_cardinality)
	                    .Cast<PhysicalAggJoin>();
	vector<optional_ptr<PhysicalAggJoinLeaf>> sinks(children.size());
	for (auto &leaf : order) {
		auto &input = generator.CreatePlan(*children[leaf.leaf]);
		auto &sink = generator
		                 .Make<PhysicalAggJoinLeaf>(aggjoin, leaf, input, std::move(inputs[leaf.leaf]),
		                                            std::move(restrictions[leaf.leaf]))
		                 .Cast<PhysicalAggJoinLeaf>();
		sinks[leaf.leaf] = sink;
		aggjoin.leaves.push_back(sink);
	}
	for (auto &leaf : order) {
		auto &parent = leaf.parent == leaf.leaf ? static_cast<PhysicalOperator &>(aggjoin) : *sinks[leaf.parent];
		parent.children.push_back(*sinks[leaf.leaf]);
	}
	auto &projection = generator.Make<PhysicalProjection>(types, std::move(layout.columns), estimated_cardinality);
	projection.children.push_back(aggjoin);
	return projection;
}

} // namespace merganser
