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
	//! A join with no right input, which searches the index of the `owner`
	PhysicalAsOfStream(PhysicalPlan &plan, const LogicalOperator &join, shared_ptr<const JoinSpec> spec,
	                   PhysicalOperator &left, PhysicalAsOfStream &owner);

	//! A join that the `left` rows have passed, and whose index serves this `spec` too
	static optional_ptr<PhysicalAsOfStream> FindOwner(PhysicalOperator &left, const JoinSpec &spec);
	//! Null until the sink has its state
	optional_ptr<const AsOfJoin> Kernel() const;

	string GetName() const override {
		return spec->name;
	}
	InsertionOrderPreservingMap<string> ParamsToString() const override;
	void BuildPipelines(Pipeline &current, MetaPipeline &meta_pipeline) override;
	vector<const_reference<PhysicalOperator>> GetSources() const override;

	bool IsSink() const override {
		return &owner == this;
	}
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
	//! `shared` is the owner's kernel, or null for the owner itself
	rust::Box<AsOfJoin> NewKernel(ClientContext &context, const AsOfJoin *shared) const;
	//! Gives the chunk its size, and the columns that nothing reads
	void FinishChunk(DataChunk &chunk, idx_t rows) const;

	const shared_ptr<const JoinSpec> spec;
	optional_ptr<PhysicalAsOfSmallLeft> small_left;
	//! The join that sinks the right side, which is mostly this one, and this one's place among its `sharers`
	const PhysicalAsOfStream &owner;
	const idx_t place = 0;
	//! The joins that search this one's index, itself first
	vector<const_reference<PhysicalAsOfStream>> sharers;
	//! Whether the order of the output can be seen above this operator
	bool keeps_order = true;
};

} // namespace merganser
