#include "asof/operators/physical_asof_hold.hpp"

#include "asof/operators/right_side.hpp"
#include "host/trace.hpp"
#include "duckdb/parallel/meta_pipeline.hpp"
#include "duckdb/storage/buffer_manager.hpp"

namespace merganser {

namespace {

//! What a thread's sieve takes for a left row at most: its gap, and four candidates' entries in a growing buffer
constexpr idx_t SIEVE_BYTES = 24 + 2 * 4 * 16;
//! The same for the index of the left side, with a key of its own for every row
constexpr idx_t INDEX_BYTES = 256;

class HoldGlobalSinkState final : public GlobalSinkState {
public:
	mutex rows_lock;
	Extents rows;
	//! The same rows, cut into one thread's work at a time
	vector<Extents> batches;
	idx_t count = 0;
	std::optional<rust::Box<AsOfIndex>> index;
};

class HoldLocalSinkState final : public LocalSinkState {
public:
	HoldLocalSinkState(ClientContext &context, const vector<LogicalType> &types) : spool(context, types) {
	}

	SpoolWriter spool;
};

class HoldGlobalSourceState final : public GlobalSourceState {
public:
	explicit HoldGlobalSourceState(const PhysicalOperator &op) : op(op) {
	}

	HoldGlobalSinkState &Held() const {
		return op.sink_state->Cast<HoldGlobalSinkState>();
	}
	idx_t MaxThreads() override {
		return Held().batches.size();
	}

	const PhysicalOperator &op;
	atomic<idx_t> next_batch {0};
	atomic<idx_t> rows_read {0};
};

class HoldLocalSourceState final : public LocalSourceState {
public:
	idx_t batch = 0;
	unique_ptr<SpoolReader> reader;
};

idx_t OneEach(const Extent &) {
	return 1;
}

rust::Box<AsOfIndex> IndexLeft(ClientContext &context, const JoinSpec &spec, const Extents &rows,
                               LeftSummary &summary) {
	const auto rule = spec.MakeRule(context, true);
	const HostWorkers workers(context, ThreadCount(context));
	const auto share = MaxValue<idx_t>(CountRows(rows) / workers.Threads() + 1, 8 * STANDARD_VECTOR_SIZE);
	auto shares = CutExtents(rows, share, OneEach);
	vector<rust::Box<AsOfLog>> logs;
	while (logs.size() < MaxValue<idx_t>(shares.size(), 1)) {
		logs.push_back(rule->new_log());
	}
	workers.Run(shares.size(), [&](size_t number) {
		SpoolReader reader(context, std::move(shares[number]));
		ChunkPreparer preparer(context, spec.left);
		ColumnViews views;
		RowList new_key_rows;
		while (auto chunk = reader.Next()) {
			auto &prepared = preparer.Prepare(*chunk);
			const auto columns = spec.left.View(prepared, views);
			const auto added = logs[number]->append(columns, number, new_key_rows.Room());
			summary.Add(prepared, new_key_rows.First(added), rule->furthest(columns));
		}
	});
	for (idx_t i = 1; i < logs.size(); i++) {
		logs[0]->absorb(std::move(logs[i]));
	}
	return rule->build_index(std::move(logs[0]), workers);
}

} // namespace

PhysicalAsOfHold::PhysicalAsOfHold(PhysicalPlan &plan, PhysicalOperator &left, shared_ptr<const JoinSpec> spec,
                                   vector<RightScan> targets, idx_t right_cardinality)
    : PhysicalOperator(plan, PhysicalOperatorType::EXTENSION, left.GetTypes(), left.estimated_cardinality),
      spec(std::move(spec)), targets(std::move(targets)), right_cardinality(right_cardinality), order(left) {
	children.push_back(left);
}

InsertionOrderPreservingMap<string> PhysicalAsOfHold::ParamsToString() const {
	InsertionOrderPreservingMap<string> result;
	if (!targets.empty()) {
		result["Scan Filters"] = to_string(targets.size());
	}
	SetEstimatedCardinality(result, estimated_cardinality);
	return result;
}

optional_ptr<const AsOfIndex> PhysicalAsOfHold::Index() const {
	const auto &index = sink_state->Cast<HoldGlobalSinkState>().index;
	return index ? &**index : nullptr;
}

void PhysicalAsOfHold::BuildPipelinesBefore(MetaPipeline &right) {
	sink_state.reset();
	for (const auto &scan : targets) {
		scan.target.Clear(*this);
	}
	right.CreateChildMetaPipeline(*right.GetBasePipeline(), *this).Build(children[0]);
}

void PhysicalAsOfHold::BuildPipelines(Pipeline &current, MetaPipeline &meta_pipeline) {
	meta_pipeline.GetState().SetPipelineSource(current, *this);
}

unique_ptr<GlobalSinkState> PhysicalAsOfHold::GetGlobalSinkState(ClientContext &) const {
	return make_uniq<HoldGlobalSinkState>();
}

unique_ptr<LocalSinkState> PhysicalAsOfHold::GetLocalSinkState(ExecutionContext &context) const {
	return make_uniq<HoldLocalSinkState>(context.client, types);
}

SinkResultType PhysicalAsOfHold::Sink(ExecutionContext &, DataChunk &chunk, OperatorSinkInput &input) const {
	input.local_state.Cast<HoldLocalSinkState>().spool.Append(chunk, order.Of(input.local_state));
	return SinkResultType::NEED_MORE_INPUT;
}

SinkCombineResultType PhysicalAsOfHold::Combine(ExecutionContext &, OperatorSinkCombineInput &input) const {
	auto &gstate = input.global_state.Cast<HoldGlobalSinkState>();
	lock_guard<mutex> guard(gstate.rows_lock);
	MoveExtents(input.local_state.Cast<HoldLocalSinkState>().spool.Take(), gstate.rows);
	return SinkCombineResultType::FINISHED;
}

SinkFinalizeType PhysicalAsOfHold::Finalize(Pipeline &, Event &, ClientContext &context,
                                            OperatorSinkFinalizeInput &input) const {
	auto &gstate = input.global_state.Cast<HoldGlobalSinkState>();
	auto rows = std::move(gstate.rows);
	SortByOrder(rows);
	gstate.count = CountRows(rows);
	gstate.batches = CutExtents(rows, DEFAULT_ROW_GROUP_SIZE, OneEach);

	const auto bytes = gstate.count * (INDEX_BYTES + ThreadCount(context) * SIEVE_BYTES);
	const auto fits = bytes <= BufferManager::GetBufferManager(context).GetOperatorMemoryLimit() / 4;
	if (fits && worth_sieving(gstate.count, right_cardinality)) {
		LeftSummary summary(*spec, targets);
		gstate.index = IndexLeft(context, *spec, rows, summary);
		summary.Push(*this);
	}
	if (TracingStats()) {
		Trace(ASOF_STREAM, StringUtil::Format("held %llu left rows, %s", gstate.count,
		                                      gstate.index ? "which sieve the right side" : "too many to sieve with"));
	}
	return SinkFinalizeType::READY;
}

unique_ptr<GlobalSourceState> PhysicalAsOfHold::GetGlobalSourceState(ClientContext &) const {
	return make_uniq<HoldGlobalSourceState>(*this);
}

unique_ptr<LocalSourceState> PhysicalAsOfHold::GetLocalSourceState(ExecutionContext &, GlobalSourceState &) const {
	return make_uniq<HoldLocalSourceState>();
}

SourceResultType PhysicalAsOfHold::GetDataInternal(ExecutionContext &context, DataChunk &chunk,
                                                   OperatorSourceInput &input) const {
	auto &gstate = input.global_state.Cast<HoldGlobalSourceState>();
	auto &lstate = input.local_state.Cast<HoldLocalSourceState>();
	auto &batches = gstate.Held().batches;
	while (true) {
		if (auto rows = lstate.reader ? lstate.reader->Next() : nullptr) {
			chunk.Reference(*rows);
			gstate.rows_read += chunk.size();
			return SourceResultType::HAVE_MORE_OUTPUT;
		}
		lstate.batch = gstate.next_batch++;
		if (lstate.batch >= batches.size()) {
			return SourceResultType::FINISHED;
		}
		lstate.reader = make_uniq<SpoolReader>(context.client, std::move(batches[lstate.batch]));
	}
}

OperatorPartitionData PhysicalAsOfHold::GetPartitionData(ExecutionContext &, DataChunk &, GlobalSourceState &,
                                                         LocalSourceState &lstate,
                                                         const OperatorPartitionInfo &) const {
	return OperatorPartitionData(lstate.Cast<HoldLocalSourceState>().batch);
}

ProgressData PhysicalAsOfHold::GetProgress(ClientContext &, GlobalSourceState &state) const {
	auto &gstate = state.Cast<HoldGlobalSourceState>();
	ProgressData progress;
	progress.done = static_cast<double>(gstate.rows_read + 1);
	progress.total = static_cast<double>(gstate.Held().count + 1);
	return progress;
}

} // namespace merganser
