#include "asof/operators/physical_asof_stream.hpp"

#include "asof/operators/external_join.hpp"
#include "asof/operators/right_sieve.hpp"
#include "host/trace.hpp"
#include "duckdb/common/enum_util.hpp"
#include "duckdb/parallel/meta_pipeline.hpp"

namespace merganser {

namespace {

class AsOfGlobalSinkState final : public GlobalSinkState {
public:
	AsOfGlobalSinkState(ClientContext &context, const JoinSpec &spec) : right(context, spec) {
	}

	RightSide right;
	//! For RIGHT and FULL, if the right side is in memory
	std::optional<rust::Box<AsOfMarks>> marks;
	//! The left input, if the right side has spilled
	mutex left_lock;
	Extents left;
};

AsOfGlobalSinkState &SinkOf(const PhysicalOperator &op) {
	return op.sink_state->Cast<AsOfGlobalSinkState>();
}

class AsOfLocalSinkState final : public LocalSinkState {
public:
	AsOfLocalSinkState(ClientContext &context, const JoinSpec &spec, RightSide &right)
	    : preparer(context, spec.right), part(right.Borrow()) {
	}

	ChunkPreparer preparer;
	unique_ptr<RightSide::Part> part;
	unique_ptr<RightSieve> sieve;
};

class AsOfGlobalOperatorState final : public GlobalOperatorState {
public:
	AsOfGlobalOperatorState(const PhysicalOperator &op, bool feeds_batches) : op(op), feeds_batches(feeds_batches) {
	}

	//! An operator is not told the batch of its input, so only a single thread can spool it in order
	idx_t MaxThreads(idx_t source_max_threads) override {
		return feeds_batches && SinkOf(op).right.spilled ? 1 : source_max_threads;
	}

private:
	const PhysicalOperator &op;
	const bool feeds_batches;
};

class AsOfOperatorState final : public CachingOperatorState {
public:
	AsOfOperatorState(ClientContext &context, const JoinSpec &spec) : preparer(context, spec.left) {
	}

	void Finalize(const PhysicalOperator &op, ExecutionContext &) override {
		if (spool) {
			auto &sink = SinkOf(op);
			lock_guard<mutex> guard(sink.left_lock);
			MoveExtents(spool->Take(), sink.left);
		}
	}

	ChunkPreparer preparer;
	unique_ptr<Matcher> matcher;
	RowList selection;
	unique_ptr<SpoolWriter> spool;
};

} // namespace

PhysicalAsOfStream::PhysicalAsOfStream(PhysicalPlan &plan, const LogicalComparisonJoin &join,
                                       shared_ptr<const JoinSpec> spec, PhysicalOperator &left, PhysicalOperator &right,
                                       optional_ptr<PhysicalAsOfHold> hold)
    : CachingPhysicalOperator(plan, PhysicalOperatorType::EXTENSION, join.types, join.estimated_cardinality),
      spec(std::move(spec)), hold(hold), left_order(PhysicalPlanGenerator::OrderPreservationRecursive(left)),
      right_order(right) {
	children.push_back(left);
	children.push_back(right);
	conditions = StringUtil::Join(join.conditions, join.conditions.size(), "\n", [](const JoinCondition &condition) {
		if (!condition.IsComparison()) {
			return condition.GetJoinExpression().ToString();
		}
		return condition.GetLHS().ToString() + " " + ExpressionTypeToOperator(condition.GetComparisonType()) + " " +
		       condition.GetRHS().ToString();
	});
}

InsertionOrderPreservingMap<string> PhysicalAsOfStream::ParamsToString() const {
	InsertionOrderPreservingMap<string> result;
	result["Join Type"] = EnumUtil::ToString(spec->join_type);
	result["Conditions"] = conditions;
	if (spec->HasPredicate()) {
		result["Search"] = !spec->filter ? "nearest row only" : spec->bounds ? "steps within a bound" : "steps";
	}
	SetEstimatedCardinality(result, estimated_cardinality);
	return result;
}

//===--------------------------------------------------------------------===//
// Pipeline Construction
//===--------------------------------------------------------------------===//
void PhysicalAsOfStream::BuildPipelines(Pipeline &current, MetaPipeline &meta_pipeline) {
	op_state.reset();
	sink_state.reset();
	const auto sink = meta_pipeline.GetSink();
	feeds_batches = sink && sink->RequiredPartitionInfo().RequiresBatchIndex();

	meta_pipeline.GetState().AddPipelineOperator(current, *this);
	vector<shared_ptr<Pipeline>> pipelines;
	meta_pipeline.GetPipelines(pipelines, false);
	auto &last_pipeline = *pipelines.back();

	auto &right = meta_pipeline.CreateChildMetaPipeline(current, *this);
	if (hold) {
		hold->BuildPipelinesBefore(right);
	}
	children[1].get().BuildPipelines(*right.GetBasePipeline(), right);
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
unique_ptr<GlobalSinkState> PhysicalAsOfStream::GetGlobalSinkState(ClientContext &context) const {
	return make_uniq<AsOfGlobalSinkState>(context, *spec);
}

unique_ptr<LocalSinkState> PhysicalAsOfStream::GetLocalSinkState(ExecutionContext &context) const {
	return make_uniq<AsOfLocalSinkState>(context.client, *spec, SinkOf(*this).right);
}

SinkResultType PhysicalAsOfStream::Sink(ExecutionContext &context, DataChunk &chunk, OperatorSinkInput &input) const {
	auto &right = input.global_state.Cast<AsOfGlobalSinkState>().right;
	auto &lstate = input.local_state.Cast<AsOfLocalSinkState>();
	const auto left = hold ? hold->Index() : nullptr;
	if (left && !lstate.sieve) {
		if (left->counts().usable_rows == 0) {
			return SinkResultType::FINISHED;
		}
		const auto append = [&](DataChunk &prepared, idx_t order) {
			right.Append(*lstate.part, prepared, order);
		};
		lstate.sieve = make_uniq<RightSieve>(context.client, *spec, *left, append);
	}
	auto &prepared = lstate.preparer.Prepare(chunk);
	if (lstate.sieve) {
		lstate.sieve->Add(prepared, right_order.Of(lstate));
	} else {
		right.Append(*lstate.part, prepared, right_order.Of(lstate));
	}
	return SinkResultType::NEED_MORE_INPUT;
}

SinkCombineResultType PhysicalAsOfStream::Combine(ExecutionContext &, OperatorSinkCombineInput &input) const {
	auto &lstate = input.local_state.Cast<AsOfLocalSinkState>();
	if (const auto sieve = std::move(lstate.sieve)) {
		sieve->Finish();
	}
	input.global_state.Cast<AsOfGlobalSinkState>().right.Return(std::move(lstate.part));
	return SinkCombineResultType::FINISHED;
}

SinkFinalizeType PhysicalAsOfStream::Finalize(Pipeline &, Event &, ClientContext &,
                                              OperatorSinkFinalizeInput &input) const {
	auto &gstate = input.global_state.Cast<AsOfGlobalSinkState>();
	auto &right = gstate.right;
	right.Finish();
	if (right.spilled) {
		return SinkFinalizeType::READY;
	}
	if (IsRightOuterJoin(spec->join_type)) {
		const auto last = right.index->payload.Ranges().back();
		gstate.marks = right.rule->new_marks(last.first + last.count);
	}
	const auto counts = right.index->index->counts();
	if (TracingStats()) {
		Trace(ASOF_STREAM, StringUtil::Format("indexed %llu right rows in %llu runs, of which %llu had to be sorted",
		                                      counts.usable_rows, counts.runs, counts.unordered_runs));
	}
	const auto empty = counts.usable_rows == 0 && spec->join_type == JoinType::INNER;
	return empty ? SinkFinalizeType::NO_OUTPUT_POSSIBLE : SinkFinalizeType::READY;
}

//===--------------------------------------------------------------------===//
// Operator
//===--------------------------------------------------------------------===//
unique_ptr<GlobalOperatorState> PhysicalAsOfStream::GetGlobalOperatorState(ClientContext &) const {
	return make_uniq<AsOfGlobalOperatorState>(*this, feeds_batches);
}

unique_ptr<OperatorState> PhysicalAsOfStream::GetOperatorState(ExecutionContext &context) const {
	auto state = make_uniq<AsOfOperatorState>(context.client, *spec);
	if (const auto &index = SinkOf(*this).right.index) {
		state->matcher = make_uniq<Matcher>(context.client, *spec, *index);
	} else {
		state->spool = make_uniq<SpoolWriter>(context.client, children[0].get().GetTypes());
	}
	return std::move(state);
}

OperatorResultType PhysicalAsOfStream::ExecuteInternal(ExecutionContext &, DataChunk &input, DataChunk &chunk,
                                                       GlobalOperatorState &, OperatorState &state_p) const {
	auto &state = state_p.Cast<AsOfOperatorState>();
	if (state.spool) {
		state.spool->Append(input);
		return OperatorResultType::NEED_MORE_INPUT;
	}
	const auto &sink = SinkOf(*this);
	const auto found = state.matcher->Match(state.preparer.Prepare(input));
	if (sink.marks) {
		(*sink.marks)->mark(found);
	}
	EmitMatches(*spec, input, found, sink.right.index->payload, state.selection, chunk);
	return OperatorResultType::NEED_MORE_INPUT;
}

//===--------------------------------------------------------------------===//
// Source
//===--------------------------------------------------------------------===//
unique_ptr<GlobalSourceState> PhysicalAsOfStream::GetGlobalSourceState(ClientContext &context) const {
	auto &sink = SinkOf(*this);
	unique_ptr<LateWork> work;
	if (sink.right.spilled) {
		work = make_uniq<ExternalJoin>(context, *spec, sink.right, std::exchange(sink.left, {}));
	} else if (sink.marks) {
		work = UnmatchedRows(*spec, sink.right.index->payload, **sink.marks);
	}
	return make_uniq<LateGlobalSourceState>(std::move(work));
}

unique_ptr<LocalSourceState> PhysicalAsOfStream::GetLocalSourceState(ExecutionContext &, GlobalSourceState &) const {
	return make_uniq<LateLocalSourceState>();
}

SourceResultType PhysicalAsOfStream::GetDataInternal(ExecutionContext &, DataChunk &chunk,
                                                     OperatorSourceInput &input) const {
	return input.global_state.Cast<LateGlobalSourceState>().GetData(
	    chunk, input.local_state.Cast<LateLocalSourceState>(), input.interrupt_state);
}

OperatorPartitionData PhysicalAsOfStream::GetPartitionData(ExecutionContext &, DataChunk &, GlobalSourceState &,
                                                           LocalSourceState &lstate,
                                                           const OperatorPartitionInfo &) const {
	return OperatorPartitionData(lstate.Cast<LateLocalSourceState>().number);
}

ProgressData PhysicalAsOfStream::GetProgress(ClientContext &, GlobalSourceState &gstate) const {
	return gstate.Cast<LateGlobalSourceState>().Progress();
}

} // namespace merganser
