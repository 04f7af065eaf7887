// Runs the kernels' jobs on DuckDB's threads: see kernels/src/host/scheduler.rs.
#pragma once

#include "duckdb/execution/physical_operator.hpp"
#include "merganser-bridge/src/scheduler.rs.h"

#include <functional>

namespace merganser {
using namespace duckdb;

struct Job {
	std::function<JobPhase()> advance;
	std::function<void(size_t)> step;

	//! The job of a kernel object with those two methods, which must outlive it
	template <class KERNEL>
	static Job Of(const KERNEL &kernel) {
		return {[&kernel] { return kernel.advance(); },
		        [&kernel](size_t number) {
			        kernel.step(number);
		        }};
	}
};

//! For a sink's Finalize: runs the job and after it `then`, both before whatever waits for `event`. A phase of one step
//! runs on the spot, so a small job is finished when this returns.
void ScheduleJob(Pipeline &pipeline, Event &event, const PhysicalOperator &op, Job job,
                 std::function<void()> then = nullptr);

//! For a source that has a job to do before its first row, and so has no event to hang it on
class JobSourceState : public GlobalSourceState {
public:
	//! Takes a step of the job. Returns false once it is finished, and until then sets what GetData has to return. A
	//! task that finds no step is handed back to DuckDB until the next phase.
	bool Work(const Job &job, const InterruptState &interrupt, SourceResultType &result);

private:
	JobPhase phase {0, 1};
	idx_t started = 0;
	idx_t running = 0;
	atomic<bool> finished {false};
};

} // namespace merganser
