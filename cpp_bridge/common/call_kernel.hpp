// Turns a kernel's failure into the DuckDB exception that fits it.
#pragma once

#include "rust/cxx.h"

namespace merganser {

[[noreturn]] void ThrowKernelFailure(const rust::Error &failure);

template <class CALL>
auto CallKernel(CALL &&call) -> decltype(call()) {
	try {
		return call();
	} catch (const rust::Error &failure) {
		ThrowKernelFailure(failure);
	}
}

} // namespace merganser
