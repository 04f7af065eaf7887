// How a sink learns the order of its input.
#pragma once

#include "duckdb/execution/physical_plan_generator.hpp"

namespace merganser {
using namespace duckdb;

struct InputOrder {
	explicit InputOrder(PhysicalOperator &input)
	    : preservation(PhysicalPlanGenerator::OrderPreservationRecursive(input)),
	      batched(preservation != OrderPreservationType::NO_ORDER && input.AllSourcesSupportBatchIndex()) {
	}

	//! An input that has an order but no batch indexes is read by one thread
	bool Parallel() const {
		return batched || preservation == OrderPreservationType::NO_ORDER;
	}
	OperatorPartitionInfo Required() const {
		return OperatorPartitionInfo(batched);
	}
	//! Chunks lie in the input in this order, and where it is equal in the order sunk
	idx_t Of(const LocalSinkState &state) const {
		return batched ? state.partition_info.batch_index.GetIndex() : 0;
	}

	const OrderPreservationType preservation;
	const bool batched;
};

} // namespace merganser
