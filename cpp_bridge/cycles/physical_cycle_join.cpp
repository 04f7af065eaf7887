#include "cycles/physical_cycle_join.hpp"

#include "compat/compat.hpp"
#include "host/column_views.hpp"
#include "host/scheduler.hpp"
#include "host/trace.hpp"
#include "duckdb/execution/expression_executor.hpp"
#include "duckdb/parallel/meta_pipeline.hpp"
#include "duckdb/parallel/pipeline.hpp"

namespace merganser {

namespace {

class CycleGlobalSinkState final : public GlobalSinkState {
public:
	explicit CycleGlobalSinkState(PhysicalCycleJoin::Run run) : run(std::move(run)) {
	}

	idx_t MaxThreads(idx_t source_threads) override {
		return MinValue<idx_t>(source_threads, (*run)->threads());
	}

	const PhysicalCycleJoin::Run run;
};

class CycleLocalSinkState final : public LocalSinkState {
public:
	CycleLocalSinkState(ClientContext &context, const CycleColumns &columns, rust::Box<CycleSink> sink)
	    : executor(context, columns.expressions), sink(std::move(sink)) {
		vector<LogicalType> types;
		for (auto &expression : columns.expressions) {
			types.push_back(expression->GetReturnType());
		}
		values.Initialize(context, types);
	}

	ExpressionExecutor executor;
	DataChunk values;
	ColumnViews views;
	rust::Box<CycleSink> sink;
};

class CycleGlobalSourceState final : public JobSourceState {
public:
	explicit CycleGlobalSourceState(rust::Box<CycleOutput> output_p)
	    : output(std::move(output_p)), job(Job::Of(*output)) {
	}

	idx_t MaxThreads() override {
		return output->threads();
	}

	const rust::Box<CycleOutput> output;
	const Job job;
	atomic<bool> is_traced {!TracingStats()};
};

class CycleLocalSourceState final : public LocalSourceState {
public:
	explicit CycleLocalSourceState(rust::Box<CycleReader> reader) : reader(std::move(reader)) {
	}

	rust::Box<CycleReader> reader;
};

} // namespace

//===--------------------------------------------------------------------===//
// Inputs
//===--------------------------------------------------------------------===//
PhysicalCycleInput::PhysicalCycleInput(PhysicalPlan &physical_plan, const PhysicalCycleJoin &join, idx_t number,
                                       PhysicalOperator &rows, CycleColumns columns)
    : PhysicalOperator(physical_plan, PhysicalOperatorType::EXTENSION, rows.GetTypes(), rows.estimated_cardinality),
      join(join), number(number), columns(std::move(columns)) {
	children.push_back(rows);
}

InsertionOrderPreservingMap<string> PhysicalCycleInput::ParamsToString() const {
	InsertionOrderPreservingMap<string> result;
	for (idx_t key = 0; key < columns.keys; key++) {
		result["Keys"] += (key ? "\n" : "") + TextOf(columns.expressions[key]->GetName());
	}
	return result;
}

unique_ptr<GlobalSinkState> PhysicalCycleInput::GetGlobalSinkState(ClientContext &context) const {
	return make_uniq<CycleGlobalSinkState>(join.Start(context));
}

unique_ptr<LocalSinkState> PhysicalCycleInput::GetLocalSinkState(ExecutionContext &context) const {
	auto &run = *sink_state->Cast<CycleGlobalSinkState>().run;
	return make_uniq<CycleLocalSinkState>(context.client, columns, run->sink(number));
}

SinkResultType PhysicalCycleInput::Sink(ExecutionContext &, DataChunk &chunk, OperatorSinkInput &input) const {
	auto &state = input.local_state.Cast<CycleLocalSinkState>();
	state.views.Clear();
	state.values.Reset();
	state.executor.Execute(chunk, state.values);
	for (idx_t column = 0; column < state.values.ColumnCount(); column++) {
		auto &values = state.values.data[column];
		column < columns.keys ? state.views.AddKey(values, chunk.size())
		                      : state.views.AddExact(values, nullptr, chunk.size());
	}
	state.sink->push(chunk.size(), state.views.Slice());
	return SinkResultType::NEED_MORE_INPUT;
}

SinkCombineResultType PhysicalCycleInput::Combine(ExecutionContext &, OperatorSinkCombineInput &input) const {
	auto &run = *input.global_state.Cast<CycleGlobalSinkState>().run;
	run->combine(std::move(input.local_state.Cast<CycleLocalSinkState>().sink));
	return SinkCombineResultType::FINISHED;
}

//===--------------------------------------------------------------------===//
// Join
//===--------------------------------------------------------------------===//
PhysicalCycleJoin::Run PhysicalCycleJoin::Start(ClientContext &context) const {
	lock_guard<mutex> guard(run_lock);
	auto run = current_run.lock();
	if (!run) {
		run = std::make_shared<Run::element_type>((*bag.plans)->start(bag.number, HostPool::Create(context)));
		current_run = run;
	}
	return run;
}

InsertionOrderPreservingMap<string> PhysicalCycleJoin::ParamsToString() const {
	InsertionOrderPreservingMap<string> result;
	result["Search"] = bag.summary;
	result["Rows"] = bag.may_weigh ? "weighted" : "repeated";
	SetEstimatedCardinality(result, estimated_cardinality);
	return result;
}

void PhysicalCycleJoin::BuildPipelines(Pipeline &current, MetaPipeline &meta_pipeline) {
	current_run.reset();
	meta_pipeline.GetState().SetPipelineSource(current, *this);
	for (auto &input : children) {
		input.get().sink_state.reset();
		meta_pipeline.CreateChildMetaPipeline(current, input).Build(input.get().children[0]);
	}
}

unique_ptr<GlobalSourceState> PhysicalCycleJoin::GetGlobalSourceState(ClientContext &context) const {
	return make_uniq<CycleGlobalSourceState>((*Start(context))->output(bag.may_weigh));
}

unique_ptr<LocalSourceState> PhysicalCycleJoin::GetLocalSourceState(ExecutionContext &,
                                                                    GlobalSourceState &gstate) const {
	return make_uniq<CycleLocalSourceState>(gstate.Cast<CycleGlobalSourceState>().output->new_reader());
}

SourceResultType PhysicalCycleJoin::GetDataInternal(ExecutionContext &, DataChunk &chunk,
                                                    OperatorSourceInput &input) const {
	auto &state = input.global_state.Cast<CycleGlobalSourceState>();
	auto &reader = *input.local_state.Cast<CycleLocalSourceState>().reader;
	ColumnWriter writer(chunk);
	auto result = SourceResultType::HAVE_MORE_OUTPUT;
	size_t rows = 0;
	do {
		if (state.Work(state.job, input.interrupt_state, result)) {
			continue;
		}
		if (!state.is_traced.exchange(true)) {
			Trace(CYCLE_JOIN, string(state.output->report()));
		}
		if (!reader.next(*state.output, writer, rows)) {
			return SourceResultType::FINISHED;
		}
	} while (!TAKES_EMPTY_CHUNKS && rows == 0 && result == SourceResultType::HAVE_MORE_OUTPUT);
	chunk.CheckCardinality(rows);
	return result;
}

ProgressData PhysicalCycleJoin::GetProgress(ClientContext &, GlobalSourceState &gstate) const {
	ProgressData progress;
	progress.done = gstate.Cast<CycleGlobalSourceState>().output->progress();
	progress.total = 1;
	return progress;
}

} // namespace merganser
