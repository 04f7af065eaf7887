#include "host/run_parallel.hpp"

#include "duckdb/main/client_context.hpp"
#include "duckdb/parallel/base_pipeline_event.hpp"
#include "duckdb/parallel/executor_task.hpp"
#include "duckdb/parallel/task_scheduler.hpp"

namespace merganser {

namespace {

class PhaseEvent final : public BasePipelineEvent {
public:
	PhaseEvent(Pipeline &pipeline, const PhysicalOperator &op, idx_t steps, std::function<void(idx_t)> work,
	           std::function<void(Event &)> then)
	    : BasePipelineEvent(pipeline), op(op), steps(steps), work(std::move(work)), then(std::move(then)) {
	}

	void Schedule() override;

	void FinishEvent() override {
		if (then) {
			then(*this);
		}
	}

	//! False once every step has been taken
	bool Step() {
		GetClientContext().InterruptCheck();
		const idx_t step = next_step++;
		if (step < steps) {
			work(step);
		}
		return step < steps;
	}

private:
	const PhysicalOperator &op;
	const idx_t steps;
	const std::function<void(idx_t)> work;
	const std::function<void(Event &)> then;
	atomic<idx_t> next_step {0};
};

class PhaseTask final : public ExecutorTask {
public:
	using ExecutorTask::ExecutorTask;

	TaskExecutionResult ExecuteTask(TaskExecutionMode mode) override {
		while (event->Cast<PhaseEvent>().Step()) {
			if (mode == TaskExecutionMode::PROCESS_PARTIAL) {
				return TaskExecutionResult::TASK_NOT_FINISHED;
			}
		}
		event->FinishTask();
		return TaskExecutionResult::TASK_FINISHED;
	}
};

void PhaseEvent::Schedule() {
	auto &context = GetClientContext();
	const auto threads = NumericCast<idx_t>(TaskScheduler::GetScheduler(context).NumberOfThreads());
	vector<shared_ptr<Task>> tasks;
	for (idx_t task = 0; task < ClampValue<idx_t>(steps, 1, threads); task++) {
		tasks.push_back(make_shared_ptr<PhaseTask>(context, shared_from_this(), op));
	}
	SetTasks(std::move(tasks));
}

} // namespace

void RunParallel(Pipeline &pipeline, Event &event, const PhysicalOperator &op, idx_t steps,
                 std::function<void(idx_t)> work, std::function<void(Event &)> then) {
	event.InsertEvent(make_shared_ptr<PhaseEvent>(pipeline, op, steps, std::move(work), std::move(then)));
}

} // namespace merganser
