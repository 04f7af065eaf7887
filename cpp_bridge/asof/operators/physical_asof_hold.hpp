// Reads a left side that is expected to be small before the right side is read, and then gives it out again.
#pragma once

#include "asof/operators/input_order.hpp"
#include "asof/operators/scan_filters.hpp"

namespace merganser {

class PhysicalAsOfHold final : public PhysicalOperator {
public:
	PhysicalAsOfHold(PhysicalPlan &plan, PhysicalOperator &left, shared_ptr<const JoinSpec> spec,
	                 vector<RightScan> targets, idx_t right_cardinality);

	//! Once the sink has finished: the left side by the mirrored comparison, unless it proved too large
	optional_ptr<const AsOfIndex> Index() const;
	//! Makes `right`, the pipelines that read the right side, wait for the left
	void BuildPipelinesBefore(MetaPipeline &right);

	string GetName() const override {
		return "ASOF_HOLD";
	}
	InsertionOrderPreservingMap<string> ParamsToString() const override;

public:
	// Sink interface
	bool IsSink() const override {
		return true;
	}
	bool ParallelSink() const override {
		return order.Parallel();
	}
	bool SinkOrderDependent() const override {
		return !order.Parallel();
	}
	OperatorPartitionInfo RequiredPartitionInfo() const override {
		return order.Required();
	}
	unique_ptr<GlobalSinkState> GetGlobalSinkState(ClientContext &context) const override;
	unique_ptr<LocalSinkState> GetLocalSinkState(ExecutionContext &context) const override;
	SinkResultType Sink(ExecutionContext &context, DataChunk &chunk, OperatorSinkInput &input) const override;
	SinkCombineResultType Combine(ExecutionContext &context, OperatorSinkCombineInput &input) const override;
	SinkFinalizeType Finalize(Pipeline &pipeline, Event &event, ClientContext &context,
	                          OperatorSinkFinalizeInput &input) const override;

public:
	// Source interface
	bool IsSource() const override {
		return true;
	}
	bool ParallelSource() const override {
		return true;
	}
	OrderPreservationType SourceOrder() const override {
		return order.preservation;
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
	void BuildPipelines(Pipeline &current, MetaPipeline &meta_pipeline) override;

protected:
	SourceResultType GetDataInternal(ExecutionContext &context, DataChunk &chunk,
	                                 OperatorSourceInput &input) const override;

private:
	const shared_ptr<const JoinSpec> spec;
	const vector<RightScan> targets;
	const idx_t right_cardinality;
	const InputOrder order;
};

} // namespace merganser
