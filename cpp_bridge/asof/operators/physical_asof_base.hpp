// What ASOF_STREAM and ASOF_HOLD share: each is a sink that notes its input's order, and a source of a kernel's output.
#pragma once

#include "asof/operators/side_reader.hpp"
#include "compat/compat.hpp"
#include "host/scheduler.hpp"
#include "duckdb/execution/physical_plan_generator.hpp"

namespace merganser {

struct AsOfGlobalSourceState final : public JobSourceState {
	explicit AsOfGlobalSourceState(rust::Box<AsOfOutput> output_p)
	    : output(std::move(output_p)), job(Job::Of(*output)) {
	}

	idx_t MaxThreads() override {
		return output->threads();
	}

	const rust::Box<AsOfOutput> output;
	const Job job;
};

struct AsOfLocalSourceState final : public LocalSourceState {
	explicit AsOfLocalSourceState(const AsOfOutput &output) : reader(output.new_reader()) {
	}

	rust::Box<AsOfReader> reader;
};

template <class BASE>
class PhysicalAsOfBase : public BASE {
public:
	//! `sunk` is the input of the sink, or null if its order does not matter
	PhysicalAsOfBase(PhysicalPlan &plan, vector<LogicalType> types, idx_t cardinality, PhysicalOperator &left,
	                 optional_ptr<PhysicalOperator> sunk)
	    : BASE(plan, PhysicalOperatorType::EXTENSION, std::move(types), cardinality),
	      left_order(PhysicalPlanGenerator::OrderPreservationRecursive(left)),
	      sinks_ordered(sunk &&
	                    PhysicalPlanGenerator::OrderPreservationRecursive(*sunk) != OrderPreservationType::NO_ORDER),
	      sinks_batches(sinks_ordered && sunk->AllSourcesSupportBatchIndex()) {
	}

public:
	// Sink interface
	bool IsSink() const override {
		return true;
	}
	//! An input that has an order but no batch indexes is read by one thread
	bool ParallelSink() const override {
		return sinks_batches || !sinks_ordered;
	}
	bool SinkOrderDependent() const override {
		return !ParallelSink();
	}
	OperatorPartitionInfo RequiredPartitionInfo() const override {
		return OperatorPartitionInfo(sinks_batches);
	}

public:
	// Source interface
	bool IsSource() const override {
		return true;
	}
	bool ParallelSource() const override {
		return true;
	}
	OrderPreservationType SourceOrder() const override {
		return left_order;
	}
	bool SupportsPartitioning(const OperatorPartitionInfo &info) const override {
		return !info.RequiresPartitionColumns();
	}
	unique_ptr<LocalSourceState> GetLocalSourceState(ExecutionContext &, GlobalSourceState &gstate) const override {
		return make_uniq<AsOfLocalSourceState>(*gstate.Cast<AsOfGlobalSourceState>().output);
	}
	OperatorPartitionData GetPartitionData(ExecutionContext &, DataChunk &, GlobalSourceState &,
	                                       LocalSourceState &lstate, const OperatorPartitionInfo &) const override {
		return OperatorPartitionData(lstate.Cast<AsOfLocalSourceState>().reader->task());
	}
	ProgressData GetProgress(ClientContext &, GlobalSourceState &gstate) const override {
		ProgressData progress;
		progress.done = gstate.Cast<AsOfGlobalSourceState>().output->progress();
		progress.total = 1;
		return progress;
	}

protected:
	//! Chunks lie in the sink's input in this order, and where it is equal in the order sunk
	idx_t OrderOf(const LocalSinkState &state) const {
		return sinks_batches ? state.partition_info.batch_index.GetIndex() : 0;
	}

	//! The work of GetData. It sets `rows` if it has written any.
	static SourceResultType ReadOutput(OperatorSourceInput &input, ColumnWriter writer, size_t &rows) {
		auto &gstate = input.global_state.Cast<AsOfGlobalSourceState>();
		auto &reader = *input.local_state.Cast<AsOfLocalSourceState>().reader;
		auto result = SourceResultType::HAVE_MORE_OUTPUT;
		do {
			if (!gstate.Work(gstate.job, input.interrupt_state, result) && !reader.next(*gstate.output, writer, rows)) {
				return SourceResultType::FINISHED;
			}
		} while (!TAKES_EMPTY_CHUNKS && rows == 0 && result == SourceResultType::HAVE_MORE_OUTPUT);
		return result;
	}

private:
	const OrderPreservationType left_order;
	const bool sinks_ordered;
	const bool sinks_batches;
};

} // namespace merganser
