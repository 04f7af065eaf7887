// One operator's share of DuckDB's memory and threads: see Pool and Host in the kernels. The generated bridge includes
// this, so it needs no DuckDB header.
#pragma once

#include "rust/cxx.h"

#include <memory>

namespace duckdb {
class ClientContext;
struct DBConfig;
} // namespace duckdb

namespace merganser {

//! Bytes in a block that the buffer manager may move to the temporary directory
class HostBlock {
public:
	virtual ~HostBlock() = default;
	virtual void Read(size_t offset, rust::Slice<uint8_t> into) const = 0;
};

class HostPool {
public:
	//! What the kernels hold shows under the tag EXTENSION in duckdb_memory()
	static std::shared_ptr<HostPool> Create(duckdb::ClientContext &context);
	static void RegisterSettings(duckdb::DBConfig &config);

	virtual ~HostPool() = default;
	//! True for the one reservation that debug_kernel_panic_at names
	virtual bool PanicIsDue() const = 0;
	virtual void Reserve(size_t bytes) const = 0;
	virtual void Release(size_t bytes) const = 0;
	virtual void Poll() const = 0;
	virtual size_t Limit() const = 0;
	virtual size_t BlockSize() const = 0;
	virtual std::unique_ptr<HostBlock> Store(rust::Slice<const uint8_t> bytes) const = 0;

	virtual size_t Threads() const = 0;
	virtual size_t Grant(size_t wanted) const = 0;
	virtual bool ForcesSpilling() const = 0;
	virtual bool CanSpill() const = 0;
	virtual size_t OperatorLimit() const = 0;
};

} // namespace merganser
