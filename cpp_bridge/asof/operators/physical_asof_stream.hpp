// ASOF_STREAM: a sink for the right side, an operator on the left, and a source of whatever has to wait for its end.
#pragma once

#include "asof/operators/physical_asof_hold.hpp"

namespace merganser {

class PhysicalAsOfStream final : public CachingPhysicalOperator {
public:
	//! `hold` is `left`, if that is read first
	PhysicalAsOfStream(PhysicalPlan &plan, const LogicalComparisonJoin &join, shared_ptr<const JoinSpec> spec,
	                   PhysicalOperator &left, PhysicalOperator &right, optional_ptr<PhysicalAsOfHold> hold);

	string GetName() const override {
		return ASOF_STREAM;
	}
	InsertionOrderPreservingMap<string> ParamsToString() const override;
	void BuildPipelines(Pipeline &current, MetaPipeline &meta_pipeline) override;
	vector<const_reference<PhysicalOperator>> GetSources() const override;

public:
	// Sink interface
	bool IsSink() const override {
		return true;
	}
	bool ParallelSink() const override {
		return right_order.Parallel();
	}
	bool SinkOrderDependent() const override {
		return !right_order.Parallel();
	}
	OperatorPartitionInfo RequiredPartitionInfo() const override {
		return right_order.Required();
	}
	unique_ptr<GlobalSinkState> GetGlobalSinkState(ClientContext &context) const override;
	unique_ptr<LocalSinkState> GetLocalSinkState(ExecutionContext &context) const override;
	SinkResultType Sink(ExecutionContext &context, DataChunk &chunk, OperatorSinkInput &input) const override;
	SinkCombineResultType Combine(ExecutionContext &context, OperatorSinkCombineInput &input) const override;
	SinkFinalizeType Finalize(Pipeline &pipeline, Event &event, ClientContext &context,
	                          OperatorSinkFinalizeInput &input) const override;

public:
	// Operator interface
	bool ParallelOperator() const override {
		return true;
	}
	unique_ptr<GlobalOperatorState> GetGlobalOperatorState(ClientContext &context) const override;
	unique_ptr<OperatorState> GetOperatorState(ExecutionContext &context) const override;

public:
	// Source interface
	bool IsSource() const override {
		return true;
	}
	bool ParallelSource() const override {
		return true;
	}
	OrderPreservationType SourceOrder() const override {
		return left_order;
	}
	bool SupportsPartitioning(const OperatorPartitionInfo &info) const override {
		return !info.RequiresPartitionColumns();
	}
	unique_ptr<GlobalSourceState> GetGlobalSourceState(ClientContext &context) const override;
	unique_ptr<LocalSourceState> GetLocalSourceState(ExecutionContext &context,
	                                                 GlobalSourceState &gstate) const override;
	OperatorPartitionData GetPartitionData(ExecutionContext &context, DataChunk &chunk, GlobalSourceState &gstate,
	                                       LocalSourceState &lstate, const OperatorPartitionInfo &info) const override;
	ProgressData GetProgress(ClientContext &context, GlobalSourceState &gstate) const override;

protected:
	OperatorResultType ExecuteInternal(ExecutionContext &context, DataChunk &input, DataChunk &chunk,
	                                   GlobalOperatorState &gstate, OperatorState &state) const override;
	SourceResultType GetDataInternal(ExecutionContext &context, DataChunk &chunk,
	                                 OperatorSourceInput &input) const override;

private:
	const shared_ptr<const JoinSpec> spec;
	optional_ptr<PhysicalAsOfHold> hold;
	const OrderPreservationType left_order;
	const InputOrder right_order;
	string conditions;
	//! The output goes to a sink that orders it by batch index
	bool feeds_batches = false;
};

} // namespace merganser
