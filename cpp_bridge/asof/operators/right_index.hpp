// Right rows in memory: as they are being written, and once they can be searched.
#pragma once

#include "asof/operators/host_workers.hpp"
#include "asof/match/join_spec.hpp"
#include "asof/operators/row_store.hpp"

namespace merganser {

//! Takes a prepared chunk, and its place in the input's order
using ChunkConsumer = std::function<void(DataChunk &, idx_t)>;

//! The rows that one thread has seen
class RightWriter {
public:
	//! Only a writer that `keeps_keys` can replay its rows
	RightWriter(ClientContext &context, const JoinSpec &spec, const AsOfRule &rule, bool keeps_keys);

	void Append(DataChunk &prepared, idx_t order);
	//! The most memory that the rows need, their share of the index included
	idx_t Footprint() const;
	idx_t Count() const {
		return payload->Count();
	}
	//! Gives back what was appended, but for the keys and time of rows that cannot match. Ends the writer's use.
	void Replay(const ChunkConsumer &consume);

private:
	friend struct RightIndex;

	ClientContext &context;
	const JoinSpec &spec;
	const AsOfRule &rule;
	unique_ptr<RowWriter> payload;
	rust::Box<AsOfLog> log;
	//! Each key once
	unique_ptr<RowWriter> keys;
	DataChunk new_keys;
	RowList new_key_rows;
	ColumnViews views;
};

struct RightIndex {
	//! There is at least one writer
	static unique_ptr<RightIndex> Build(const AsOfRule &rule, vector<unique_ptr<RightWriter>> writers,
	                                    const HostWorkers &workers);

	RowStore payload;
	rust::Box<AsOfIndex> index;
};

} // namespace merganser
