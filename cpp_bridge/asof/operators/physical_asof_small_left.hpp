// ASOF_HOLD: reads a left side that is expected to be small before the right side is read, and then gives it out again.
#pragma once

#include "asof/operators/physical_asof_base.hpp"
#include "asof/operators/scan_filters.hpp"

namespace merganser {

class PhysicalAsOfSmallLeft final : public PhysicalAsOfBase<PhysicalOperator> {
public:
	PhysicalAsOfSmallLeft(PhysicalPlan &plan, PhysicalOperator &left, shared_ptr<const JoinSpec> spec,
	                      vector<RightScan> targets, idx_t right_cardinality);

	//! The left side, once the sink has begun
	const AsOfSmallLeft &Kernel() const;
	//! Makes `right`, the pipelines that read the right side, wait for the left
	void BuildPipelinesBefore(MetaPipeline &right);

	string GetName() const override {
		return "ASOF_HOLD";
	}
	InsertionOrderPreservingMap<string> ParamsToString() const override;
	void BuildPipelines(Pipeline &current, MetaPipeline &meta_pipeline) override;

	unique_ptr<GlobalSinkState> GetGlobalSinkState(ClientContext &context) const override;
	unique_ptr<LocalSinkState> GetLocalSinkState(ExecutionContext &context) const override;
	SinkResultType Sink(ExecutionContext &context, DataChunk &chunk, OperatorSinkInput &input) const override;
	SinkCombineResultType Combine(ExecutionContext &context, OperatorSinkCombineInput &input) const override;
	SinkFinalizeType Finalize(Pipeline &pipeline, Event &event, ClientContext &context,
	                          OperatorSinkFinalizeInput &input) const override;

	unique_ptr<GlobalSourceState> GetGlobalSourceState(ClientContext &context) const override;

protected:
	SourceResultType GetDataInternal(ExecutionContext &context, DataChunk &chunk,
	                                 OperatorSourceInput &input) const override;

private:
	const shared_ptr<const JoinSpec> spec;
	const vector<RightScan> targets;
	const idx_t right_cardinality;
	//! The numbers of all columns
	vector<idx_t> columns;
};

} // namespace merganser
