// The whole right input: indexed if it fits in memory, and spooled if not.
#pragma once

#include "asof/operators/right_index.hpp"
#include "asof/operators/spool.hpp"
#include "duckdb/storage/temporary_memory_manager.hpp"

namespace merganser {

//! A right side that did not fit
struct SpilledRight {
	//! Prepared rows, in input order
	Extents rows;
	rust::Box<AsOfSample> sample;
};

class RightSide {
public:
	//! What one thread at a time adds to. Parts are handed on, so there are no more of them than threads.
	struct Part {
		//! Until the side spills
		unique_ptr<RightWriter> writer;
		idx_t footprint = 0;
		//! From then on
		unique_ptr<SpoolWriter> spool;
		std::optional<rust::Box<AsOfSample>> sample;
		ColumnViews views;
	};

	RightSide(ClientContext &context, const JoinSpec &spec);

	unique_ptr<Part> Borrow();
	void Append(Part &part, DataChunk &prepared, idx_t order);
	void Return(unique_ptr<Part> part);
	//! Once all parts are back, sets `index` or `spilled`
	void Finish();
	//! Asks for memory to join what has spilled, and returns how much there is
	idx_t SpillBudget();

	const rust::Box<AsOfRule> rule;
	unique_ptr<RightIndex> index;
	unique_ptr<SpilledRight> spilled;
	//! debug_force_external
	const bool forced_external;

private:
	//! Whether `bytes` can be held, after asking DuckDB for more if need be
	bool Fits(idx_t bytes);
	void Spill(Part &part);
	void Spool(Part &part, DataChunk &prepared, idx_t order);

	ClientContext &context;
	const JoinSpec &spec;
	const bool can_spill;
	const idx_t memory_cap;
	const unique_ptr<TemporaryMemoryState> memory;
	atomic<idx_t> footprint {0};
	atomic<idx_t> rows {0};
	atomic<bool> spilling;
	mutex lock;
	vector<unique_ptr<Part>> idle;
};

idx_t ThreadCount(ClientContext &context);

} // namespace merganser
