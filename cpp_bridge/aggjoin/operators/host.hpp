// What AGGJOIN's kernels call back. The generated bridge includes this, so it needs no DuckDB header.
#pragma once

#include "rust/cxx.h"

#include <memory>

namespace duckdb {
class ClientContext;
} // namespace duckdb

namespace merganser {

//! The query's share of the machine: see Host in the kernels
class AggJoinHost {
public:
	static std::unique_ptr<AggJoinHost> Create(duckdb::ClientContext &context);

	virtual ~AggJoinHost() = default;
	virtual size_t Threads() const = 0;
	virtual size_t Grant(size_t wanted) const = 0;
	virtual bool ForcesSpilling() const = 0;
};

//! Takes a batch of the result, one column at a time
class ResultWriter {
public:
	virtual ~ResultWriter() = default;
	virtual rust::Slice<uint8_t> Values(size_t column, size_t rows) = 0;
	//! Texts among the values hold only until this returns. `presence` is zero for a NULL, and empty if there is none.
	virtual void Finish(size_t column, size_t rows, rust::Slice<const uint64_t> presence) = 0;
};

} // namespace merganser
