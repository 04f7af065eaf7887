#include "asof/operators/host_workers.hpp"

#include "duckdb/execution/executor.hpp"
#include "duckdb/main/client_context.hpp"
#include "duckdb/parallel/executor_task.hpp"
#include "duckdb/parallel/task_scheduler.hpp"
#include "merganser-bridge/src/asof.rs.h"

#include <condition_variable>

namespace merganser {
using namespace duckdb;

namespace {

//! Outlives the call that made it, since a task may start after all steps are done. It then touches nothing else.
class Job {
public:
	Job(ClientContext &context, size_t steps, const std::function<void(size_t)> &step)
	    : context(context), steps(steps), step(step) {
	}

	//! False if there was no step left to take
	bool Step() {
		unique_lock<mutex> guard(lock);
		if (next == steps || failure) {
			return false;
		}
		const auto taken = next++;
		running++;
		guard.unlock();
		std::exception_ptr thrown;
		try {
			context.InterruptCheck();
			step(taken);
		} catch (...) {
			thrown = std::current_exception();
		}
		guard.lock();
		failure = failure ? failure : thrown;
		running--;
		step_done.notify_one();
		return true;
	}

	void Finish() {
		while (Step()) {
		}
		unique_lock<mutex> guard(lock);
		step_done.wait(guard, [&] { return running == 0; });
		if (failure) {
			std::rethrow_exception(failure);
		}
	}

private:
	ClientContext &context;
	const size_t steps;
	const std::function<void(size_t)> &step;
	mutex lock;
	std::condition_variable step_done;
	size_t next = 0;
	size_t running = 0;
	std::exception_ptr failure;
};

//! A task of the query's own executor: the client's thread takes no other
class JobTask final : public ExecutorTask {
public:
	JobTask(Executor &executor, shared_ptr<Job> job) : ExecutorTask(executor, nullptr), job(std::move(job)) {
	}

	TaskExecutionResult ExecuteTask(TaskExecutionMode mode) override {
		while (job->Step()) {
			if (mode == TaskExecutionMode::PROCESS_PARTIAL) {
				return TaskExecutionResult::TASK_NOT_FINISHED;
			}
		}
		return TaskExecutionResult::TASK_FINISHED;
	}

private:
	const shared_ptr<Job> job;
};

} // namespace

void HostWorkers::Run(size_t steps, const std::function<void(size_t)> &step) const {
	auto job = make_shared_ptr<Job>(context, steps, step);
	if (MinValue(threads, steps) > 1) {
		auto &executor = Executor::Get(context);
		// The client's thread sleeps until some task of the executor ends, so this one does once the others are queued
		const JobTask alarm(executor, nullptr);
		for (size_t task = 1; task < MinValue(threads, steps); task++) {
			TaskScheduler::GetScheduler(context).ScheduleTask(executor.GetToken(),
			                                                  make_shared_ptr<JobTask>(executor, job));
		}
	}
	job->Finish();
}

void HostWorkers::RunKernel(size_t steps, const KernelStep &step) const {
	atomic<bool> failed {false};
	Run(steps, [&](size_t index) {
		if (!failed && !step.call(index)) {
			failed = true;
		}
	});
}

void HostWorkers::Check() const {
	context.InterruptCheck();
}

} // namespace merganser
