#pragma once

#include "duckdb/execution/physical_operator.hpp"
#include "merganser-bridge/src/cycles.rs.h"

namespace merganser {
using namespace duckdb;

inline constexpr const char *CYCLE_JOIN = "CYCLE_JOIN";

//! One of the joins that the kernels have planned
struct CycleBag {
	std::shared_ptr<rust::Box<CyclePlans>> plans;
	size_t number;
	string summary;
	bool may_weigh = false;
};

//! What an input computes for the kernels: the columns of its keys, and then its payload
struct CycleColumns {
	vector<unique_ptr<Expression>> expressions;
	idx_t keys;
};

//! Runs the pipelines of its inputs, which are its children, and is then the source of the joined rows
class PhysicalCycleJoin final : public PhysicalOperator {
public:
	using Run = std::shared_ptr<rust::Box<CycleRun>>;

	PhysicalCycleJoin(PhysicalPlan &physical_plan, vector<LogicalType> types, CycleBag bag, idx_t estimated_cardinality)
	    : PhysicalOperator(physical_plan, PhysicalOperatorType::EXTENSION, std::move(types), estimated_cardinality),
	      bag(std::move(bag)) {
	}

	string GetName() const override {
		return CYCLE_JOIN;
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

	//! The run under way, which the first input to ask creates and the inputs' sink states own
	Run Start(ClientContext &context) const;

protected:
	SourceResultType GetDataInternal(ExecutionContext &context, DataChunk &chunk,
	                                 OperatorSourceInput &input) const override;

private:
	const CycleBag bag;
	mutable mutex run_lock;
	mutable Run::weak_type current_run;
};

//! The sink of one input of a CYCLE_JOIN
class PhysicalCycleInput final : public PhysicalOperator {
public:
	PhysicalCycleInput(PhysicalPlan &physical_plan, const PhysicalCycleJoin &join, idx_t number, PhysicalOperator &rows,
	                   CycleColumns columns);

	string GetName() const override {
		return "CYCLE_INPUT";
	}
	InsertionOrderPreservingMap<string> ParamsToString() const override;
	vector<const_reference<PhysicalOperator>> GetSources() const override {
		return {*this};
	}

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

private:
	const PhysicalCycleJoin &join;
	const idx_t number;
	const CycleColumns columns;
};

} // namespace merganser
