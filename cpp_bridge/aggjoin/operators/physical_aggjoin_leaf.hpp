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

	string GetName() const override;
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
	SinkFinalizeType Finalize(Pipeline &pipeline, Event &event, ClientContext &context,
	                          OperatorSinkFinalizeInput &input) const override;
	vector<const_reference<PhysicalOperator>> GetSources() const override {
		return {*this};
	}

	//! The execution under way, once the leaf's pipeline has started
	AggJoinExecution &Execution() const;

	const PlannedLeaf planned;

private:
	const PhysicalAggJoin &aggjoin;
	const vector<LeafInput> inputs;
	const vector<ScanRestriction> restrictions;
};

//! Shows where the summaries of its children are joined. It has no pipeline: the child that finishes last does its
//! work.
class PhysicalAggJoinHub final : public PhysicalOperator {
public:
	PhysicalAggJoinHub(PhysicalPlan &physical_plan, const PhysicalOperator &aggjoin)
	    : PhysicalOperator(physical_plan, PhysicalOperatorType::EXTENSION, aggjoin.types,
	                       aggjoin.estimated_cardinality) {
	}

	string GetName() const override {
		return "AGGJOIN_HUB";
	}
	vector<const_reference<PhysicalOperator>> GetSources() const override {
		return {*this};
	}
};

} // namespace merganser
