#include "asof/operators/physical_asof_stream.hpp"

#include "host/host_pool.hpp"
#include "duckdb/common/vector/constant_vector.hpp"
#include "duckdb/parallel/meta_pipeline.hpp"
#include "duckdb/parallel/task_scheduler.hpp"

namespace merganser {

namespace {

struct AsOfGlobalSinkState final : public GlobalSinkState {
	idx_t MaxThreads(idx_t source_max_threads) override {
		return MinValue<idx_t>(source_max_threads, joins[0]->right_threads());
	}

	//! One for each of the sharers
	vector<rust::Box<AsOfJoin>> joins;
	std::optional<rust::Box<AsOfJob>> job;
};

struct AsOfLocalSinkState final : public LocalSinkState {
	AsOfLocalSinkState(ClientContext &context, const JoinSpec &spec, rust::Box<AsOfRightSink> sink)
	    : reader(context, spec.right), sink(std::move(sink)) {
	}

	SideReader reader;
	rust::Box<AsOfRightSink> sink;
};

struct AsOfGlobalOperatorState final : public GlobalOperatorState {
	AsOfGlobalOperatorState(const PhysicalAsOfStream &op, bool keeps_order) : op(op), keeps_order(keeps_order) {
	}

	//! An operator is not told the batch of its input, so only a single thread can spill it in order
	idx_t MaxThreads(idx_t source_max_threads) {
		const auto &join = *op.Kernel();
		return keeps_order && join.has_spilled() ? 1 : MinValue<idx_t>(source_max_threads, join.left_threads());
	}

	const PhysicalAsOfStream &op;
	const bool keeps_order;
};

struct AsOfOperatorState final : public CachingOperatorState {
	AsOfOperatorState(ClientContext &context, const JoinSpec &spec, const AsOfJoin &join)
	    : reader(context, spec.left), stream(join.new_stream()), spills(join.has_spilled()) {
	}

	void Finalize(const PhysicalOperator &, ExecutionContext &) override {
		stream->finish();
	}

	SideReader reader;
	rust::Box<AsOfStream> stream;
	const bool spills;
	//! The search columns of a chunk that has more to give
	std::optional<rust::Slice<const ColumnView>> search;
};

//! Whether the operators that the pipeline has so far, or its sink, would tell one order of their input from another
bool SeesRowOrder(Pipeline &pipeline, MetaPipeline &meta_pipeline) {
	const auto sink = meta_pipeline.GetSink();
	const auto operators = meta_pipeline.GetState().GetPipelineOperators(pipeline);
	const auto is_serial = [](const PhysicalOperator &op) {
		return !op.ParallelOperator();
	};
	// An aggregate such as list() gets its rows in order only while there is one thread
	const auto one_thread = TaskScheduler::GetScheduler(pipeline.GetClientContext()).NumberOfThreads() == 1;
	return !sink || sink->RequiredPartitionInfo().RequiresBatchIndex() || !sink->ParallelSink() ||
	       std::any_of(operators.begin(), operators.end(), is_serial) || (one_thread && pipeline.IsOrderDependent());
}

} // namespace

PhysicalAsOfStream::PhysicalAsOfStream(PhysicalPlan &plan, const LogicalOperator &join, shared_ptr<const JoinSpec> spec,
                                       PhysicalOperator &left, PhysicalOperator &right,
                                       optional_ptr<PhysicalAsOfSmallLeft> small_left)
    : PhysicalAsOfBase(plan, join.types, join.estimated_cardinality, left, spec->range.empty() ? &right : nullptr),
      spec(spec), small_left(small_left), owner(*this) {
	children.push_back(left);
	children.push_back(right);
	sharers.emplace_back(*this);
}

PhysicalAsOfStream::PhysicalAsOfStream(PhysicalPlan &plan, const LogicalOperator &join, shared_ptr<const JoinSpec> spec,
                                       PhysicalOperator &left, PhysicalAsOfStream &owner)
    : PhysicalAsOfBase(plan, join.types, join.estimated_cardinality, left, nullptr), spec(std::move(spec)),
      owner(owner), place(owner.sharers.size()) {
	children.push_back(left);
	owner.sharers.emplace_back(*this);
}

optional_ptr<PhysicalAsOfStream> PhysicalAsOfStream::FindOwner(PhysicalOperator &left, const JoinSpec &spec) {
	if (left.type == PhysicalOperatorType::EXTENSION && left.GetName() == ASOF_STREAM) {
		if (auto &join = static_cast<PhysicalAsOfStream &>(left); join.IsSink() && join.spec->SharesIndexWith(spec)) {
			return join;
		}
	} else if (left.type != PhysicalOperatorType::PROJECTION && left.type != PhysicalOperatorType::FILTER) {
		return nullptr;
	}
	return FindOwner(left.children[0], spec);
}

optional_ptr<const AsOfJoin> PhysicalAsOfStream::Kernel() const {
	return owner.sink_state ? &*owner.sink_state->Cast<AsOfGlobalSinkState>().joins[place] : nullptr;
}

InsertionOrderPreservingMap<string> PhysicalAsOfStream::ParamsToString() const {
	auto result = spec->description;
	SetEstimatedCardinality(result, estimated_cardinality);
	return result;
}

//===--------------------------------------------------------------------===//
// Pipeline Construction
//===--------------------------------------------------------------------===//
void PhysicalAsOfStream::BuildPipelines(Pipeline &current, MetaPipeline &meta_pipeline) {
	op_state.reset();
	sink_state.reset();
	keeps_order = spec->range.empty() && SeesRowOrder(current, meta_pipeline);

	meta_pipeline.GetState().AddPipelineOperator(current, *this);
	vector<shared_ptr<Pipeline>> pipelines;
	meta_pipeline.GetPipelines(pipelines, false);
	auto &last_pipeline = *pipelines.back();

	if (IsSink()) {
		auto &right = meta_pipeline.CreateChildMetaPipeline(current, *this);
		if (small_left) {
			small_left->BuildPipelinesBefore(right);
		}
		children[1].get().BuildPipelines(*right.GetBasePipeline(), right);
	}
	children[0].get().BuildPipelines(current, meta_pipeline);

	// The late rows follow all others, also for a sink that goes by batch index
	meta_pipeline.CreateChildPipeline(current, *this, last_pipeline);
	meta_pipeline.GetPipelines(pipelines, false);
	meta_pipeline.AssignNextBatchIndex(*pipelines.back());
}

vector<const_reference<PhysicalOperator>> PhysicalAsOfStream::GetSources() const {
	auto sources = children[0].get().GetSources();
	sources.push_back(*this);
	return sources;
}

//===--------------------------------------------------------------------===//
// Sink
//===--------------------------------------------------------------------===//
rust::Box<AsOfJoin> PhysicalAsOfStream::NewKernel(ClientContext &context, const AsOfJoin *shared) const {
	auto described = spec->Describe();
	described.keeps_order = keeps_order;
	auto predicate = spec->HasPredicate() ? std::make_unique<AsOfPredicate>(context, spec) : nullptr;
	const auto pool = HostPool::Create(context);
	if (shared) {
		return shared->new_sharer(pool, described, std::move(predicate));
	}
	return spec->range.empty() ? new_asof_join(pool, described, std::move(predicate))
	                           : new_range_join(pool, described, *spec->range[0].shape, std::move(predicate));
}

unique_ptr<GlobalSinkState> PhysicalAsOfStream::GetGlobalSinkState(ClientContext &context) const {
	auto state = make_uniq<AsOfGlobalSinkState>();
	for (const PhysicalAsOfStream &sharer : sharers) {
		state->joins.push_back(sharer.NewKernel(context, state->joins.empty() ? nullptr : &*state->joins[0]));
	}
	return std::move(state);
}

unique_ptr<LocalSinkState> PhysicalAsOfStream::GetLocalSinkState(ExecutionContext &context) const {
	const auto &join = *Kernel();
	auto sink = small_left ? join.new_filtered_sink(small_left->Kernel()) : join.new_sink();
	return make_uniq<AsOfLocalSinkState>(context.client, *spec, std::move(sink));
}

SinkResultType PhysicalAsOfStream::Sink(ExecutionContext &, DataChunk &chunk, OperatorSinkInput &input) const {
	auto &lstate = input.local_state.Cast<AsOfLocalSinkState>();
	if (!lstate.sink->wants_rows()) {
		return SinkResultType::FINISHED;
	}
	const auto search = lstate.reader.Search(chunk);
	if (const auto chosen = lstate.sink->choose(search, lstate.reader.Room())) {
		lstate.sink->append(lstate.reader.Output(chunk, spec->right.output, chosen), search, OrderOf(lstate));
	}
	return SinkResultType::NEED_MORE_INPUT;
}

SinkCombineResultType PhysicalAsOfStream::Combine(ExecutionContext &, OperatorSinkCombineInput &input) const {
	finish_right_sink(std::move(input.local_state.Cast<AsOfLocalSinkState>().sink));
	return SinkCombineResultType::FINISHED;
}

SinkFinalizeType PhysicalAsOfStream::Finalize(Pipeline &pipeline, Event &event, ClientContext &,
                                              OperatorSinkFinalizeInput &input) const {
	const auto &join = *Kernel();
	const auto result = join.gives_nothing() ? SinkFinalizeType::NO_OUTPUT_POSSIBLE : SinkFinalizeType::READY;
	const auto &job = input.global_state.Cast<AsOfGlobalSinkState>().job.emplace(join.finish_right());
	ScheduleJob(pipeline, event, *this, Job::Of(*job), [this, &join] { TraceAsOf(join.take_report(), spec->name); });
	return result;
}

//===--------------------------------------------------------------------===//
// Operator
//===--------------------------------------------------------------------===//
//! Not every release of DuckDB asks the state for its MaxThreads
bool PhysicalAsOfStream::ParallelOperator() const {
	return !Kernel() || !op_state || op_state->Cast<AsOfGlobalOperatorState>().MaxThreads(2) > 1;
}

unique_ptr<GlobalOperatorState> PhysicalAsOfStream::GetGlobalOperatorState(ClientContext &) const {
	return make_uniq<AsOfGlobalOperatorState>(*this, keeps_order);
}

unique_ptr<OperatorState> PhysicalAsOfStream::GetOperatorState(ExecutionContext &context) const {
	return make_uniq<AsOfOperatorState>(context.client, *spec, *Kernel());
}

OperatorResultType PhysicalAsOfStream::ExecuteInternal(ExecutionContext &, DataChunk &input, DataChunk &chunk,
                                                       GlobalOperatorState &, OperatorState &state_p) const {
	auto &state = state_p.Cast<AsOfOperatorState>();
	const auto &left_output = spec->left.output;
	const auto search = state.search ? *state.search : state.reader.Search(input);
	if (state.spills) {
		state.stream->spill(state.reader.Output(input, left_output, input.size()), search);
		return OperatorResultType::NEED_MORE_INPUT;
	}
	ColumnWriter writer(chunk, &spec->written_columns);
	const auto [rows, is_whole_batch, has_more] = state.stream->probe(search, writer, state.reader.Room());
	state.search = has_more ? std::optional(search) : std::nullopt;
	for (idx_t i = 0; i < left_output.size() && rows > 0; i++) {
		auto &column = chunk.data[spec->written_columns[i]];
		if (is_whole_batch) {
			column.Reference(input.data[left_output[i]]);
		} else {
			column.Slice(input.data[left_output[i]], state.reader.selection, rows);
		}
	}
	FinishChunk(chunk, rows);
	return has_more ? OperatorResultType::HAVE_MORE_OUTPUT : OperatorResultType::NEED_MORE_INPUT;
}

void PhysicalAsOfStream::FinishChunk(DataChunk &chunk, idx_t rows) const {
	if (rows == 0) {
		return;
	}
	for (const auto column : spec->unread_columns) {
		ConstantVector::SetNull(chunk.data[column], count_t(rows));
	}
	chunk.CheckCardinality(rows);
}

//===--------------------------------------------------------------------===//
// Source
//===--------------------------------------------------------------------===//
unique_ptr<GlobalSourceState> PhysicalAsOfStream::GetGlobalSourceState(ClientContext &) const {
	auto state = make_uniq<AsOfGlobalSourceState>(Kernel()->late_output());
	TraceAsOf(Kernel()->take_report(), spec->name);
	return std::move(state);
}

SourceResultType PhysicalAsOfStream::GetDataInternal(ExecutionContext &, DataChunk &chunk,
                                                     OperatorSourceInput &input) const {
	size_t rows = 0;
	const auto result = ReadOutput(input, ColumnWriter(chunk, &spec->written_columns), rows);
	FinishChunk(chunk, rows);
	return result;
}

} // namespace merganser
