// DuckDB's scheduler, for work that returns when it is done. The generated bridge includes this, so it needs no
// DuckDB header.
#pragma once

#include <cstddef>
#include <functional>

namespace duckdb {
class ClientContext;
}

namespace merganser {

struct KernelStep;

class HostWorkers {
public:
	//! With one thread, everything runs on the caller's
	HostWorkers(duckdb::ClientContext &context, size_t threads) : context(context), threads(threads) {
	}

	size_t Threads() const {
		return threads;
	}
	//! Calls step(0) to step(steps - 1), here and on the query's idle threads. Throws what a step threw.
	void Run(size_t steps, const std::function<void(size_t)> &step) const;
	void RunKernel(size_t steps, const KernelStep &step) const;
	void Check() const;

private:
	duckdb::ClientContext &context;
	const size_t threads;
};

} // namespace merganser
