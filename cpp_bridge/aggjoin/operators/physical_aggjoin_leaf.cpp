#include "aggjoin/operators/physical_aggjoin_leaf.hpp"

#include "aggjoin/operators/physical_aggjoin.hpp"
#include "host/run_parallel.hpp"
#include "host/trace.hpp"
#include "duckdb/parallel/pipeline.hpp"

namespace merganser {

namespace {

class AggJoinLeafGlobalSinkState final : public GlobalSinkState {
public:
	explicit AggJoinLeafGlobalSinkState(shared_ptr<AggJoinExecution> execution) : execution(std::move(execution)) {
	}

	const shared_ptr<AggJoinExecution> execution;
};

class AggJoinLeafLocalSinkState final : public LocalSinkState {
public:
	AggJoinLeafLocalSinkState(ClientContext &context, AggJoinExecution &execution, idx_t leaf,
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

InsertionOrderPreservingMap<string> PhysicalAggJoinLeaf::ParamsToString() const {
	InsertionOrderPreservingMap<string> result;
	result["Leaf"] = to_string(planned.leaf) + " (" + string(planned.join) + ")";
	vector<string> keys;
	for (const auto input : planned.edge_inputs) {
		keys.push_back(inputs[input].expression->GetName().GetIdentifierName());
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
	state.sink->push(chunk.size(), columns);
	return SinkResultType::NEED_MORE_INPUT;
}

SinkCombineResultType PhysicalAggJoinLeaf::Combine(ExecutionContext &, OperatorSinkCombineInput &input) const {
	auto &state = input.local_state.Cast<AggJoinLeafLocalSinkState>();
	Execution().run->combine(std::move(state.sink));
	return SinkCombineResultType::FINISHED;
}

ProgressData PhysicalAggJoinLeaf::GetSinkProgress(ClientContext &, GlobalSinkState &, ProgressData source) const {
	// The empty input of a hub reports no progress, which would stop the bar for the whole query
	return children[0].get().type == PhysicalOperatorType::EMPTY_RESULT ? ProgressData {1, 1, false} : source;
}

SinkFinalizeType PhysicalAggJoinLeaf::Finalize(Pipeline &pipeline, Event &event, ClientContext &context,
                                               OperatorSinkFinalizeInput &) const {
	if (planned.needs_null_row) {
		auto &execution = Execution();
		DataChunk nulls;
		nulls.Initialize(context, types, 1);
		for (auto &column : nulls.data) {
			column.Append(Value(column.GetType()));
		}
		nulls.SetChildCardinality(1);
		InputEvaluator evaluator(context, inputs, execution.errors);
		const auto columns = evaluator.Evaluate(nulls);
		execution.run->set_null_row(planned.leaf, columns);
	}
	Advance(pipeline, event);
	return SinkFinalizeType::READY;
}

void PhysicalAggJoinLeaf::Advance(Pipeline &pipeline, Event &event) const {
	auto &run = *Execution().run;
	const auto leaf = planned.leaf;
	if (const auto steps = run.advance(leaf)) {
		return RunParallel(
		    pipeline, event, *this, steps, [&run, leaf](idx_t step) { run.step(leaf, step); },
		    [this, &pipeline](Event &finished) { Advance(pipeline, finished); });
	}
	ScanRestriction::Push(pipeline.GetClientContext(), restrictions, *this, run, leaf);
	if (TracingStats() && planned.parent == leaf) {
		for (auto &report : aggjoin.Reports()) {
			Trace("AGGJOIN", report.first + ": " + report.second);
		}
	}
}

} // namespace merganser
