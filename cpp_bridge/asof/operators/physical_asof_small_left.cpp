#include "asof/operators/physical_asof_small_left.hpp"

#include "host/host_pool.hpp"
#include "duckdb/parallel/meta_pipeline.hpp"

namespace merganser {

namespace {

struct SmallLeftGlobalSinkState final : public GlobalSinkState {
	explicit SmallLeftGlobalSinkState(rust::Box<AsOfSmallLeft> left) : left(std::move(left)) {
	}

	idx_t MaxThreads(idx_t source_max_threads) override {
		return MinValue<idx_t>(source_max_threads, left->threads());
	}

	const rust::Box<AsOfSmallLeft> left;
	std::optional<rust::Box<AsOfJob>> job;
};

struct SmallLeftLocalSinkState final : public LocalSinkState {
	SmallLeftLocalSinkState(ClientContext &context, const JoinSpec &spec, const AsOfSmallLeft &left)
	    : reader(context, spec.left), sink(left.new_sink()) {
	}

	SideReader reader;
	rust::Box<AsOfLeftSink> sink;
};

} // namespace

PhysicalAsOfSmallLeft::PhysicalAsOfSmallLeft(PhysicalPlan &plan, PhysicalOperator &left,
                                             shared_ptr<const JoinSpec> spec, vector<RightScan> targets,
                                             idx_t right_cardinality)
    : PhysicalAsOfBase(plan, left.GetTypes(), left.estimated_cardinality, left, &left), spec(std::move(spec)),
      targets(std::move(targets)), right_cardinality(right_cardinality) {
	children.push_back(left);
	for (idx_t column = 0; column < types.size(); column++) {
		columns.push_back(column);
	}
}

InsertionOrderPreservingMap<string> PhysicalAsOfSmallLeft::ParamsToString() const {
	InsertionOrderPreservingMap<string> result;
	if (!targets.empty()) {
		result["Scan Filters"] = to_string(targets.size());
	}
	SetEstimatedCardinality(result, estimated_cardinality);
	return result;
}

const AsOfSmallLeft &PhysicalAsOfSmallLeft::Kernel() const {
	return *sink_state->Cast<SmallLeftGlobalSinkState>().left;
}

void PhysicalAsOfSmallLeft::BuildPipelinesBefore(MetaPipeline &right) {
	sink_state.reset();
	for (const auto &scan : targets) {
		scan.target.Clear(*this);
	}
	right.CreateChildMetaPipeline(*right.GetBasePipeline(), *this).Build(children[0]);
}

void PhysicalAsOfSmallLeft::BuildPipelines(Pipeline &current, MetaPipeline &meta_pipeline) {
	meta_pipeline.GetState().SetPipelineSource(current, *this);
}

unique_ptr<GlobalSinkState> PhysicalAsOfSmallLeft::GetGlobalSinkState(ClientContext &context) const {
	auto described = spec->Describe();
	described.left.output = KindsOf(types, columns);
	return make_uniq<SmallLeftGlobalSinkState>(
	    new_asof_small_left(HostPool::Create(context), described, right_cardinality));
}

unique_ptr<LocalSinkState> PhysicalAsOfSmallLeft::GetLocalSinkState(ExecutionContext &context) const {
	return make_uniq<SmallLeftLocalSinkState>(context.client, *spec, Kernel());
}

SinkResultType PhysicalAsOfSmallLeft::Sink(ExecutionContext &, DataChunk &chunk, OperatorSinkInput &input) const {
	auto &lstate = input.local_state.Cast<SmallLeftLocalSinkState>();
	const auto search = lstate.reader.Search(chunk);
	lstate.sink->append(lstate.reader.Output(chunk, columns, chunk.size()), search, OrderOf(lstate));
	return SinkResultType::NEED_MORE_INPUT;
}

SinkCombineResultType PhysicalAsOfSmallLeft::Combine(ExecutionContext &, OperatorSinkCombineInput &input) const {
	Kernel().finish_sink(std::move(input.local_state.Cast<SmallLeftLocalSinkState>().sink));
	return SinkCombineResultType::FINISHED;
}

SinkFinalizeType PhysicalAsOfSmallLeft::Finalize(Pipeline &pipeline, Event &event, ClientContext &context,
                                                 OperatorSinkFinalizeInput &input) const {
	const auto &job = input.global_state.Cast<SmallLeftGlobalSinkState>().job.emplace(Kernel().finish());
	ScheduleJob(pipeline, event, *this, Job::Of(*job), [this, &context] {
		PushScanFilters(context, Kernel(), *spec, targets, *this);
		TraceAsOf(Kernel().report());
	});
	return SinkFinalizeType::READY;
}

unique_ptr<GlobalSourceState> PhysicalAsOfSmallLeft::GetGlobalSourceState(ClientContext &) const {
	return make_uniq<AsOfGlobalSourceState>(Kernel().output());
}

SourceResultType PhysicalAsOfSmallLeft::GetDataInternal(ExecutionContext &, DataChunk &chunk,
                                                        OperatorSourceInput &input) const {
	size_t rows = 0;
	const auto result = ReadOutput(input, ColumnWriter(chunk), rows);
	chunk.CheckCardinality(rows);
	return result;
}

} // namespace merganser
