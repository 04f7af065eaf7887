// One thread's sieve: with a small left side, only the right rows that can be chosen are passed on.
#pragma once

#include "asof/operators/right_index.hpp"
#include "asof/operators/spool.hpp"

namespace merganser {

class RightSieve {
public:
	RightSieve(ClientContext &context, const JoinSpec &spec, const AsOfIndex &left, ChunkConsumer consume);

	void Add(DataChunk &prepared, idx_t order);
	//! Passes on the candidates that are left
	void Finish();

private:
	//! Gives `target` the candidates that are still the best of their gap, and starts over with none
	void Drain(const ChunkConsumer &target);
	void Pass(DataChunk &chunk, idx_t count, idx_t order, const ChunkConsumer &target);

	ClientContext &context;
	const JoinSpec &spec;
	rust::Box<AsOfSieve> sieve;
	const ChunkConsumer consume;
	const ChunkConsumer keep;
	unique_ptr<SpoolWriter> candidates;
	ColumnViews views;
	RowList rows;
};

} // namespace merganser
