#include "aggjoin/operators/physical_aggjoin.hpp"

#include "aggjoin/operators/chunk_writer.hpp"
#include "duckdb/common/vector/flat_vector.hpp"
#include "duckdb/parallel/meta_pipeline.hpp"
#include "duckdb/parallel/pipeline.hpp"

namespace merganser {

namespace {

class AggJoinGlobalSourceState final : public GlobalSourceState {
public:
	explicit AggJoinGlobalSourceState(idx_t parts) : parts(parts) {
	}

	idx_t MaxThreads() override {
		return parts;
	}

	const idx_t parts;
	atomic<idx_t> started {0};
	atomic<idx_t> finished {0};
};

class AggJoinLocalSourceState final : public LocalSourceState {
public:
	std::optional<rust::Box<AggJoinEmitter>> emitter;
};

} // namespace

PhysicalAggJoin::PhysicalAggJoin(PhysicalPlan &physical_plan, vector<LogicalType> types, vector<idx_t> faults,
                                 rust::Box<AggJoinPlanner> planner, InsertionOrderPreservingMap<string> description,
                                 idx_t estimated_cardinality)
    : PhysicalOperator(physical_plan, PhysicalOperatorType::EXTENSION, std::move(types), estimated_cardinality),
      planner(std::move(planner)), faults(std::move(faults)), description(std::move(description)) {
}

shared_ptr<AggJoinExecution> PhysicalAggJoin::Start(ClientContext &context) const {
	lock_guard<mutex> guard(execution_lock);
	auto execution = current_execution.lock();
	if (!execution) {
		current_execution = execution =
		    make_shared_ptr<AggJoinExecution>(planner->start(HostPool::Create(context), AggJoinHost::Create(context)));
	}
	return execution;
}

InsertionOrderPreservingMap<string> PhysicalAggJoin::Reports() const {
	lock_guard<mutex> guard(execution_lock);
	InsertionOrderPreservingMap<string> reports;
	if (const auto execution = current_execution.lock()) {
		for (auto &leaf : leaves) {
			const auto index = leaf.get().planned.leaf;
			if (const auto report = execution->run->report(index); !report.empty()) {
				reports["Leaf " + to_string(index)] = string(report);
			}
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

//! Returns the pipeline that completes with the leaf
static shared_ptr<Pipeline> BuildLeaf(PhysicalOperator &leaf, Pipeline &current, MetaPipeline &outer,
                                      shared_ptr<Pipeline> after) {
	leaf.sink_state.reset();
	auto &meta_pipeline = outer.CreateChildMetaPipeline(current, leaf);
	auto base = meta_pipeline.GetBasePipeline();
	// All dependencies must exist before the input is built, for the pipelines of a UNION copy them
	if (after) {
		base->AddDependency(after);
	}
	for (idx_t index = 1; index < leaf.children.size(); index++) {
		auto &child = leaf.children[index].get();
		auto built = BuildLeaf(child, *base, meta_pipeline, after);
		// Siblings run side by side only while they leave threads idle, so that few tables grow at once
		if (child.CanSaturateThreads(current.GetClientContext())) {
			after = std::move(built);
		}
	}
	meta_pipeline.Build(leaf.children[0]);
	return base;
}

void PhysicalAggJoin::BuildPipelines(Pipeline &current, MetaPipeline &meta_pipeline) {
	current_execution.reset();
	meta_pipeline.GetState().SetPipelineSource(current, *this);
	BuildLeaf(leaves.back(), current, meta_pipeline, nullptr);
}

unique_ptr<GlobalSourceState> PhysicalAggJoin::GetGlobalSourceState(ClientContext &) const {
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
			const idx_t part = global.started++;
			if (part >= global.parts) {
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
	progress.total = static_cast<double>(state.parts);
	return progress;
}

} // namespace merganser
