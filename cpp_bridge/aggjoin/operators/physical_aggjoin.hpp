#pragma once

#include "aggjoin/operators/physical_aggjoin_leaf.hpp"

namespace merganser {

//! Runs its leaves' pipelines, each after those of its children, and is then the source of the groups
class PhysicalAggJoin final : public PhysicalOperator {
public:
	PhysicalAggJoin(PhysicalPlan &physical_plan, const char *name, vector<LogicalType> types, vector<idx_t> faults,
	                rust::Box<AggJoinPlanner> planner, InsertionOrderPreservingMap<string> description,
	                idx_t estimated_cardinality);

	string GetName() const override {
		return name;
	}
	InsertionOrderPreservingMap<string> ParamsToString() const override;
	void BuildPipelines(Pipeline &current, MetaPipeline &meta_pipeline) override;
	vector<const_reference<PhysicalOperator>> GetSources() const override {
		return {*this};
	}

	bool IsSource() const override {
		return true;
	}
	bool ParallelSource() const override {
		return true;
	}
	OrderPreservationType SourceOrder() const override {
		return OrderPreservationType::NO_ORDER;
	}
	unique_ptr<GlobalSourceState> GetGlobalSourceState(ClientContext &context) const override;
	unique_ptr<LocalSourceState> GetLocalSourceState(ExecutionContext &context,
	                                                 GlobalSourceState &gstate) const override;
	ProgressData GetProgress(ClientContext &context, GlobalSourceState &gstate) const override;

	//! The execution under way, which the first leaf to ask creates and the leaves' sink states own
	shared_ptr<AggJoinExecution> Start(ClientContext &context) const;

	//! Each leaf comes after its children
	vector<reference<PhysicalAggJoinLeaf>> leaves;

protected:
	SourceResultType GetDataInternal(ExecutionContext &context, DataChunk &chunk,
	                                 OperatorSourceInput &input) const override;

private:
	//! For each node that has finished: its rows, its keys and its kind of table
	InsertionOrderPreservingMap<string> Reports() const;

	const char *const name;
	const rust::Box<AggJoinPlanner> planner;
	mutable mutex execution_lock;
	mutable weak_ptr<AggJoinExecution> current_execution;
	//! The columns that hold the number of a deferred error, or zero
	const vector<idx_t> faults;
	const InsertionOrderPreservingMap<string> description;
};

} // namespace merganser
