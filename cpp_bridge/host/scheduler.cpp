#include "host/scheduler.hpp"

#include "duckdb/main/client_context.hpp"
#include "duckdb/parallel/base_pipeline_event.hpp"
#include "duckdb/parallel/executor_task.hpp"
#include "duckdb/parallel/task_scheduler.hpp"

namespace merganser {

namespace {

class PhaseEvent final : public BasePipelineEvent {
public:
	PhaseEvent(Pipeline &pipeline, const PhysicalOperator &op, JobPhase phase, Job job, std::function<void()> then)
	    : BasePipelineEvent(pipeline), op(op), phase(phase), job(std::move(job)), then(std::move(then)) {
	}

	void Schedule() override;

	void FinishEvent() override {
		ScheduleJob(*pipeline, *this, op, std::move(job), std::move(then));
	}

	//! False once every step has been taken
	bool TakeStep() {
		GetClientContext().InterruptCheck();
		const size_t step = next_step++;
		if (step < phase.steps) {
			job.step(step);
		}
		return step < phase.steps;
	}

private:
	const PhysicalOperator &op;
	const JobPhase phase;
	Job job;
	std::function<void()> then;
	atomic<size_t> next_step {0};
};

class PhaseTask final : public ExecutorTask {
public:
	using ExecutorTask::ExecutorTask;

	TaskExecutionResult ExecuteTask(TaskExecutionMode mode) override {
		while (event->Cast<PhaseEvent>().TakeStep()) {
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
	const auto threads = NumericCast<size_t>(TaskScheduler::GetScheduler(context).NumberOfThreads());
	vector<shared_ptr<Task>> tasks;
	do {
		tasks.push_back(make_shared_ptr<PhaseTask>(context, shared_from_this(), op));
	} while (tasks.size() < std::min({phase.steps, phase.threads, threads}));
	SetTasks(std::move(tasks));
}

} // namespace

void ScheduleJob(Pipeline &pipeline, Event &event, const PhysicalOperator &op, Job job, std::function<void()> then) {
	auto phase = job.advance();
	for (; phase.steps == 1; phase = job.advance()) {
		pipeline.GetClientContext().InterruptCheck();
		job.step(0);
	}
	if (phase.steps > 0) {
		event.InsertEvent(make_shared_ptr<PhaseEvent>(pipeline, op, phase, std::move(job), std::move(then)));
	} else if (then) {
		then();
	}
}

bool JobSourceState::Work(const Job &job, const InterruptState &interrupt, SourceResultType &result) {
	if (finished) {
		return false;
	}
	annotated_unique_lock<annotated_mutex> guard(lock);
	const bool ends_phase = started == phase.steps;
	if (finished || running >= (ends_phase ? 1 : MaxValue<size_t>(phase.threads, 1))) {
		// No task has given a row yet, so no sink waits for one that is handed back here
		result = finished ? SourceResultType::HAVE_MORE_OUTPUT : BlockSource(interrupt);
		return true;
	}
	const auto step = ends_phase ? 0 : started++;
	running++;
	guard.unlock();
	if (ends_phase) {
		const auto next = job.advance();
		guard.lock();
		phase = next;
		started = 0;
		finished = next.steps == 0;
		UnblockTasks();
	} else {
		job.step(step);
		guard.lock();
	}
	running--;
	result = SourceResultType::HAVE_MORE_OUTPUT;
	return true;
}

} // namespace merganser
