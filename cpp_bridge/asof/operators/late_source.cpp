#include "asof/operators/late_source.hpp"

namespace merganser {

namespace {

class UnmatchedWork final : public LateWork {
public:
	UnmatchedWork(const JoinSpec &spec, const RowStore &payload, const AsOfMarks &marks)
	    : spec(spec), payload(payload), marks(marks) {
		for (const auto &range : payload.Ranges()) {
			for (uint32_t offset = 0; offset < range.count; offset += DEFAULT_ROW_GROUP_SIZE) {
				tasks.push_back(
				    {range.first + offset, MinValue<uint32_t>(range.count - offset, DEFAULT_ROW_GROUP_SIZE)});
			}
			total_rows += range.count;
		}
	}

	idx_t MaxThreads() const override {
		return tasks.size();
	}
	idx_t NextStage() override {
		return tasks.size();
	}
	bool InLastStage() const override {
		return true;
	}
	unique_ptr<LateTask> StartTask(idx_t task) override {
		return make_uniq<Task>(*this, tasks[task]);
	}
	double Progress() const override {
		return static_cast<double>(rows_done + 1) / static_cast<double>(total_rows + 1);
	}

private:
	class Task final : public LateTask {
	public:
		Task(UnmatchedWork &work, RowStore::Range rest) : work(work), rest(rest) {
		}

		bool Step(DataChunk &result) override {
			const auto span = MinValue<uint32_t>(rest.count, STANDARD_VECTOR_SIZE);
			const auto count = work.marks.unmarked(rest.first, span, rows.Room());
			const auto fetch = [&](idx_t column, Vector &target) {
				work.payload.Gather(column, rows.First(count), target);
			};
			EmitUnmatched(work.spec, count, fetch, result);
			rest = {rest.first + span, rest.count - span};
			work.rows_done += span;
			return span > 0;
		}

	private:
		UnmatchedWork &work;
		RowStore::Range rest;
		RowList rows;
	};

	const JoinSpec &spec;
	const RowStore &payload;
	const AsOfMarks &marks;
	vector<RowStore::Range> tasks;
	idx_t total_rows = 0;
	atomic<idx_t> rows_done {0};
};

} // namespace

unique_ptr<LateWork> UnmatchedRows(const JoinSpec &spec, const RowStore &payload, const AsOfMarks &marks) {
	return make_uniq<UnmatchedWork>(spec, payload, marks);
}

SourceResultType LateGlobalSourceState::GetData(DataChunk &result, LateLocalSourceState &local,
                                                const InterruptState &interrupt) {
	if (!work) {
		return SourceResultType::FINISHED;
	}
	if (local.task && local.task->Step(result)) {
		return SourceResultType::HAVE_MORE_OUTPUT;
	}
	const bool had_task = local.task != nullptr;
	local.task.reset();
	{
		// No thread has given a row before the last stage, so a sink never waits for one that blocks here
		annotated_lock_guard<annotated_mutex> guard(lock);
		ended += had_task;
		while (started == tasks) {
			if (in_last_stage) {
				return SourceResultType::FINISHED;
			}
			if (ended < tasks) {
				return BlockSource(interrupt);
			}
			tasks = work->NextStage();
			in_last_stage = work->InLastStage();
			started = ended = 0;
			UnblockTasks();
		}
		local.number = started++;
	}
	local.task = work->StartTask(local.number);
	return SourceResultType::HAVE_MORE_OUTPUT;
}

ProgressData LateGlobalSourceState::Progress() const {
	ProgressData progress;
	progress.done = work ? work->Progress() : 1;
	progress.total = 1;
	return progress;
}

} // namespace merganser
