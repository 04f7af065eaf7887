#pragma once

#include "aggjoin/operators/result_writer.hpp"
#include "duckdb/common/types/data_chunk.hpp"

namespace merganser {
using namespace duckdb;

//! Puts a batch from the kernels into a chunk that has been reset
class ChunkWriter : public ResultWriter {
public:
	explicit ChunkWriter(DataChunk &chunk) : chunk(chunk) {
	}

	rust::Slice<uint8_t> Values(size_t column, size_t rows) override;
	void Finish(size_t column, size_t rows, rust::Slice<const uint64_t> presence) override;

protected:
	DataChunk &chunk;

private:
	unsafe_vector<string_t> texts;
};

} // namespace merganser
