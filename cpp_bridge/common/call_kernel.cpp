#include "common/call_kernel.hpp"

#include "duckdb/common/error_data.hpp"
#include "duckdb/common/exception.hpp"

namespace merganser {
using namespace duckdb;

void ThrowKernelFailure(const rust::Error &failure) {
	// The first character says which: see Failure in src/common.rs
	const string message = failure.what() + 1;
	switch (failure.what()[0]) {
	case 'M':
		throw OutOfMemoryException(message);
	case 'R':
		throw OutOfRangeException(message);
	case 'H':
		ErrorData(message).Throw();
	default:
		// An InternalException would invalidate the database, of which the kernels hold nothing
		throw ExecutorException("A Merganser kernel failed: %s\nThis is a bug. SET disabled_optimizers = 'extension' "
		                        "runs the query with DuckDB's own operators.",
		                        message);
	}
}

} // namespace merganser
