#pragma once

#include "aggjoin/operators/input_evaluator.hpp"
#include "aggjoin/operators/scan_restriction.hpp"
#include "duckdb/execution/physical_operator.hpp"

namespace merganser {

class PhysicalAggJoin;

//! One run of an AGGJOIN
struct AggJoinExecution {
	explicit AggJoinExecution(rust::Box<AggJoinRun> run) : run(std::move(run)) {
	}

	const rust::Box<AggJoinRun> run;
	DeferredErrors errors;
};

//! The sink of one leaf. Its first child is the leaf's subplan; the others are the leaves below it in the join tree.
class PhysicalAggJoinLeaf final : public PhysicalOperator {
public:
	PhysicalAggJoinLeaf(PhysicalPlan &physical_plan, const PhysicalAggJoin &aggjoin, PlannedLeaf planned,
	                    PhysicalOperator &input, vector<LeafInput> inputs, vector<ScanRestriction> restrictions);

	string GetName() const override {
		return planned.is_hub ? "AGGJOIN_HUB" : "AGGJOIN_LEAF";
	}
	InsertionOrderPreservingMap<string> ParamsToString() const override;

	bool IsSink() const override {
		return true;
	}
	bool ParallelSink() const override {
		return true;
	}
	unique_ptr<GlobalSinkState> GetGlobalSinkState(ClientContext &context) const override;
	unique_ptr<LocalSinkState> GetLocalSinkState(ExecutionContext &context) const override;
	SinkResultType Sink(ExecutionContext &context, DataChunk &chunk, OperatorSinkInput &input) const override;
	SinkCombineResultType Combine(ExecutionContext &context, OperatorSinkCombineInput &input) const override;
	ProgressData GetSinkProgress(ClientContext &context, GlobalSinkState &gstate, ProgressData source) const override;
	SinkFinalizeType Finalize(Pipeline &pipeline, Event &event, ClientContext &context,
	                          OperatorSinkFinalizeInput &input) const override;
	vector<const_reference<PhysicalOperator>> GetSources() const override {
		return {*this};
	}

	//! Once its pipeline has started
	AggJoinExecution &Execution() const;

	const PlannedLeaf planned;

private:
	//! Starts the leaf's next phase after `event`, or publishes the finished leaf
	void Advance(Pipeline &pipeline, Event &event) const;

	const PhysicalAggJoin &aggjoin;
	const vector<LeafInput> inputs;
	const vector<ScanRestriction> restrictions;
};

} // namespace merganser
