// The join's extra predicate, which the kernels call: see Predicate and PairTest there.
#pragma once

#include "host/column_writer.hpp"
#include "duckdb/execution/expression_executor.hpp"

namespace merganser {

struct JoinSpec;
enum class AsOfVerdict : uint8_t;

class AsOfPairTest {
public:
	AsOfPairTest(ClientContext &context, const JoinSpec &spec);

	//! Gives the writer for a new batch of pairs
	ColumnWriter &Start();
	//! There is a verdict for each pair, and each starts as out of bounds
	void Judge(rust::Slice<AsOfVerdict> verdicts);

private:
	ExpressionExecutor bounds;
	ExpressionExecutor filter;
	DataChunk pairs;
	ColumnWriter writer {pairs};
	SelectionVector within {STANDARD_VECTOR_SIZE};
	SelectionVector passed {STANDARD_VECTOR_SIZE};
};

class AsOfPredicate {
public:
	AsOfPredicate(ClientContext &context, shared_ptr<const JoinSpec> spec) : context(context), spec(std::move(spec)) {
	}

	bool Steps() const;
	std::unique_ptr<AsOfPairTest> NewTest() const;

private:
	ClientContext &context;
	const shared_ptr<const JoinSpec> spec;
};

} // namespace merganser
