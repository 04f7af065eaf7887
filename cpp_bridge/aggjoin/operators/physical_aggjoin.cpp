#include "aggjoin/operators/physical_aggjoin.hpp"

#include "aggjoin/operators/chunk_writer.hpp"
#include "host/trace.hpp"
#include "duckdb/common/vector/flat_vector.hpp"
#include "duckdb/parallel/meta_pipeline.hpp"
#include "duckdb/parallel/pipeline.hpp"

namespace merganser {

namespace {

class AggJoinGlobalSourceState final : public GlobalSourceState {
public:
	explicit AggJoinGlobalSourceState(JobPhase parts) : parts(parts) {
	}

	idx_t MaxThreads() override {
		return MinValue(parts.steps, parts.threads);
	}

	const JobPhase parts;
	atomic<size_t> started {0};
	atomic<size_t> finished {0};
};

class AggJoinLocalSourceState final : public LocalSourceState {
public:
	std::optional<rust::Box<AggJoinEmitter>> emitter;
};

} // namespace

PhysicalAggJoin::PhysicalAggJoin(PhysicalPlan &physical_plan, const char *name, vector<LogicalType> types,
                                 vector<idx_t> faults, rust::Box<AggJoinPlanner> planner,
                                 InsertionOrderPreservingMap<string> description, idx_t estimated_cardinality)
    : PhysicalOperator(physical_plan, PhysicalOperatorType::EXTENSION, std::move(types), estimated_cardinality),
      name(name), planner(std::move(planner)), faults(std::move(faults)), description(std::move(description)) {
}

shared_ptr<AggJoinExecution> PhysicalAggJoin::Start(ClientContext &context) const {
	lock_guard<mutex> guard(execution_lock);
	auto execution = current_execution.lock();
	if (!execution) {
		current_execution = execution = make_shared_ptr<AggJoinExecution>(planner->start(HostPool::Create(context)));
	}
	return execution;
}

InsertionOrderPreservingMap<string> PhysicalAggJoin::Reports() const {
	lock_guard<mutex> guard(execution_lock);
	InsertionOrderPreservingMap<string> reports;
	if (const auto execution = current_execution.lock()) {
		for (auto &report : execution->run->reports()) {
			reports["Leaf " + to_string(report.node)] = string(report.text);
		}
	}
	return reports;
}

InsertionOrderPreservingMap<string> PhysicalAggJoin::ParamsToString() const {
	auto result = description;
	// The profiler asks again when the source starts, and by then every leaf has finished
	for (auto &report : Reports()) {
		result[report.first] = report.second;
	}
	SetEstimatedCardinality(result, estimated_cardinality);
	return result;
}

//! Makes `current` wait for the leaves that are the children of `parent` from `first` on. None starts before `after`.
static void BuildLeaves(PhysicalOperator &parent, idx_t first, Pipeline &current, MetaPipeline &outer,
                        shared_ptr<Pipeline> after) {
	for (auto index = first; index < parent.children.size(); index++) {
		auto &leaf = parent.children[index].get();
		leaf.sink_state.reset();
		auto &meta_pipeline = outer.CreateChildMetaPipeline(current, leaf);
		auto base = meta_pipeline.GetBasePipeline();
		// All dependencies must exist before the input is built, for the pipelines of a UNION copy them
		if (after) {
			base->AddDependency(after);
		}
		BuildLeaves(leaf, 1, *base, meta_pipeline, after);
		meta_pipeline.Build(leaf.children[0]);
		// Siblings run side by side only while they leave threads idle, so that few tables grow at once
		if (leaf.CanSaturateThreads(current.GetClientContext())) {
			after = std::move(base);
		}
	}
}

void PhysicalAggJoin::BuildPipelines(Pipeline &current, MetaPipeline &meta_pipeline) {
	current_execution.reset();
	meta_pipeline.GetState().SetPipelineSource(current, *this);
	auto &root = children[0].get();
	BuildLeaves(root.IsSink() ? *this : root, 0, current, meta_pipeline, nullptr);
}

unique_ptr<GlobalSourceState> PhysicalAggJoin::GetGlobalSourceState(ClientContext &) const {
	if (TracingStats()) {
		for (auto &report : Reports()) {
			Trace(name, report.first + ": " + report.second);
		}
	}
	return make_uniq<AggJoinGlobalSourceState>(leaves.back().get().Execution().run->parts());
}

unique_ptr<LocalSourceState> PhysicalAggJoin::GetLocalSourceState(ExecutionContext &, GlobalSourceState &) const {
	return make_uniq<AggJoinLocalSourceState>();
}

SourceResultType PhysicalAggJoin::GetDataInternal(ExecutionContext &, DataChunk &chunk,
                                                  OperatorSourceInput &input) const {
	auto &global = input.global_state.Cast<AggJoinGlobalSourceState>();
	auto &emitter = input.local_state.Cast<AggJoinLocalSourceState>().emitter;
	auto &execution = leaves.back().get().Execution();
	ChunkWriter writer(chunk);
	idx_t rows = 0;
	while (rows == 0) {
		if (!emitter) {
			const auto part = global.started++;
			if (part >= global.parts.steps) {
				return SourceResultType::FINISHED;
			}
			emitter = execution.run->emitter(part);
		}
		rows = (*emitter)->emit(writer);
		if (rows == 0) {
			emitter.reset();
			global.finished++;
		}
	}
	chunk.SetChildCardinality(rows);
	for (const auto column : faults) {
		const auto numbers = FlatVector::GetData<uint32_t>(chunk.data[column]);
		if (const auto number = *std::max_element(numbers, numbers + rows)) {
			execution.errors.Throw(number);
		}
	}
	return SourceResultType::HAVE_MORE_OUTPUT;
}

ProgressData PhysicalAggJoin::GetProgress(ClientContext &, GlobalSourceState &gstate) const {
	auto &state = gstate.Cast<AggJoinGlobalSourceState>();
	ProgressData progress;
	progress.done = static_cast<double>(state.finished);
	progress.total = static_cast<double>(state.parts.steps);
	return progress;
}

} // namespace merganser
