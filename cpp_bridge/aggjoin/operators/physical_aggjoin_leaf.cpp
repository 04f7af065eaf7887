#include "aggjoin/operators/physical_aggjoin_leaf.hpp"

#include "aggjoin/operators/physical_aggjoin.hpp"
#include "compat/compat.hpp"
#include "host/scheduler.hpp"
#include "duckdb/parallel/pipeline.hpp"

namespace merganser {

namespace {

class AggJoinLeafGlobalSinkState final : public GlobalSinkState {
public:
	explicit AggJoinLeafGlobalSinkState(shared_ptr<AggJoinExecution> execution) : execution(std::move(execution)) {
	}

	idx_t MaxThreads(idx_t source_threads) override {
		return MinValue<idx_t>(source_threads, execution->run->threads());
	}

	const shared_ptr<AggJoinExecution> execution;
};

class AggJoinLeafLocalSinkState final : public LocalSinkState {
public:
	AggJoinLeafLocalSinkState(ClientContext &context, AggJoinExecution &execution, size_t leaf,
	                          const vector<LeafInput> &inputs)
	    : evaluator(context, inputs, execution.errors), sink(execution.run->sink(leaf)),
	      nothing_joins(execution.run->nothing_joins(leaf)) {
	}

	InputEvaluator evaluator;
	rust::Box<AggJoinSink> sink;
	const bool nothing_joins;
};

} // namespace

PhysicalAggJoinLeaf::PhysicalAggJoinLeaf(PhysicalPlan &physical_plan, const PhysicalAggJoin &aggjoin,
                                         PlannedLeaf planned, PhysicalOperator &input, vector<LeafInput> inputs,
                                         vector<ScanRestriction> restrictions)
    : PhysicalOperator(physical_plan, PhysicalOperatorType::EXTENSION, input.GetTypes(), input.estimated_cardinality),
      planned(std::move(planned)), aggjoin(aggjoin), inputs(std::move(inputs)), restrictions(std::move(restrictions)) {
	children.push_back(input);
}

string PhysicalAggJoinLeaf::GetName() const {
	return aggjoin.GetName() + "_LEAF";
}

InsertionOrderPreservingMap<string> PhysicalAggJoinLeaf::ParamsToString() const {
	InsertionOrderPreservingMap<string> result;
	result["Leaf"] = to_string(planned.leaf) + " (" + string(planned.join) + ")";
	vector<string> keys;
	for (const auto input : planned.edge_inputs) {
		keys.push_back(TextOf(inputs[input].expression->GetName()));
	}
	if (!keys.empty()) {
		result["Keys"] = StringUtil::Join(keys, "\n");
	}
	return result;
}

unique_ptr<GlobalSinkState> PhysicalAggJoinLeaf::GetGlobalSinkState(ClientContext &context) const {
	return make_uniq<AggJoinLeafGlobalSinkState>(aggjoin.Start(context));
}

AggJoinExecution &PhysicalAggJoinLeaf::Execution() const {
	return *sink_state->Cast<AggJoinLeafGlobalSinkState>().execution;
}

unique_ptr<LocalSinkState> PhysicalAggJoinLeaf::GetLocalSinkState(ExecutionContext &context) const {
	return make_uniq<AggJoinLeafLocalSinkState>(context.client, Execution(), planned.leaf, inputs);
}

SinkResultType PhysicalAggJoinLeaf::Sink(ExecutionContext &, DataChunk &chunk, OperatorSinkInput &input) const {
	auto &state = input.local_state.Cast<AggJoinLeafLocalSinkState>();
	if (state.nothing_joins) {
		return SinkResultType::FINISHED;
	}
	const auto columns = state.evaluator.Evaluate(chunk);
	state.sink->push(chunk.size(), columns, state.evaluator.Dictionaries());
	return SinkResultType::NEED_MORE_INPUT;
}

SinkCombineResultType PhysicalAggJoinLeaf::Combine(ExecutionContext &, OperatorSinkCombineInput &input) const {
	auto &state = input.local_state.Cast<AggJoinLeafLocalSinkState>();
	Execution().run->combine(std::move(state.sink));
	return SinkCombineResultType::FINISHED;
}

SinkFinalizeType PhysicalAggJoinLeaf::Finalize(Pipeline &pipeline, Event &event, ClientContext &context,
                                               OperatorSinkFinalizeInput &) const {
	auto &run = *Execution().run;
	if (planned.needs_null_row) {
		DataChunk nulls;
		nulls.Initialize(context, types, 1);
		nulls.SetChildCardinality(1);
		for (auto &column : nulls.data) {
			column.SetValue(0, Value(column.GetType()));
		}
		InputEvaluator evaluator(context, inputs, Execution().errors);
		run.set_null_row(planned.leaf, evaluator.Evaluate(nulls));
	}
	Job job;
	job.advance = [this, &run] {
		return run.advance(planned.leaf);
	};
	job.step = [this, &run](size_t step) {
		run.step(planned.leaf, step);
	};
	ScheduleJob(pipeline, event, *this, std::move(job),
	            [this, &run, &context] { ScanRestriction::Push(context, restrictions, *this, run, planned.leaf); });
	return SinkFinalizeType::READY;
}

} // namespace merganser
