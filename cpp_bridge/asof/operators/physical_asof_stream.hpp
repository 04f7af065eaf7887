// ASOF_STREAM and RANGE_STREAM: a sink for the right side, an operator on the left, and a source of whatever has to
// wait for its end.
#pragma once

#include "asof/operators/physical_asof_small_left.hpp"

namespace merganser {

class PhysicalAsOfStream final : public PhysicalAsOfBase<CachingPhysicalOperator> {
public:
	//! `small_left` is `left`, if that is read first
	PhysicalAsOfStream(PhysicalPlan &plan, const LogicalOperator &join, shared_ptr<const JoinSpec> spec,
	                   PhysicalOperator &left, PhysicalOperator &right, optional_ptr<PhysicalAsOfSmallLeft> small_left);

	string GetName() const override {
		return spec->name;
	}
	InsertionOrderPreservingMap<string> ParamsToString() const override;
	void BuildPipelines(Pipeline &current, MetaPipeline &meta_pipeline) override;
	vector<const_reference<PhysicalOperator>> GetSources() const override;

	unique_ptr<GlobalSinkState> GetGlobalSinkState(ClientContext &context) const override;
	unique_ptr<LocalSinkState> GetLocalSinkState(ExecutionContext &context) const override;
	SinkResultType Sink(ExecutionContext &context, DataChunk &chunk, OperatorSinkInput &input) const override;
	SinkCombineResultType Combine(ExecutionContext &context, OperatorSinkCombineInput &input) const override;
	SinkFinalizeType Finalize(Pipeline &pipeline, Event &event, ClientContext &context,
	                          OperatorSinkFinalizeInput &input) const override;

	bool ParallelOperator() const override;
	unique_ptr<GlobalOperatorState> GetGlobalOperatorState(ClientContext &context) const override;
	unique_ptr<OperatorState> GetOperatorState(ExecutionContext &context) const override;

	unique_ptr<GlobalSourceState> GetGlobalSourceState(ClientContext &context) const override;

protected:
	OperatorResultType ExecuteInternal(ExecutionContext &context, DataChunk &input, DataChunk &chunk,
	                                   GlobalOperatorState &gstate, OperatorState &state) const override;
	SourceResultType GetDataInternal(ExecutionContext &context, DataChunk &chunk,
	                                 OperatorSourceInput &input) const override;

private:
	//! Gives the chunk its size, and the columns that nothing reads
	void FinishChunk(DataChunk &chunk, idx_t rows) const;

	const shared_ptr<const JoinSpec> spec;
	optional_ptr<PhysicalAsOfSmallLeft> small_left;
	//! Whether the order of the output can be seen above this operator
	bool keeps_order = true;
};

} // namespace merganser
