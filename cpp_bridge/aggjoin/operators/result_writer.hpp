// Where AGGJOIN's kernels write. The generated bridge includes this, so it needs no DuckDB header.
#pragma once

#include "rust/cxx.h"

namespace merganser {

//! Takes a batch of the result, one column at a time
class ResultWriter {
public:
	virtual ~ResultWriter() = default;
	virtual rust::Slice<uint8_t> Values(size_t column, size_t rows) = 0;
	//! Texts among the values hold only until this returns. `presence` is zero for a NULL, and empty if there is none.
	virtual void Finish(size_t column, size_t rows, rust::Slice<const uint64_t> presence) = 0;
};

} // namespace merganser
