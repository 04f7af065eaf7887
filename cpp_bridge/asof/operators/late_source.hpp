// The rows that come out once the left side has ended.
#pragma once

#include "asof/operators/matcher.hpp"
#include "duckdb/execution/physical_operator_states.hpp"
#include "duckdb/execution/progress_data.hpp"

namespace merganser {

//! One thread's share of the work, done a step at a time
class LateTask {
public:
	virtual ~LateTask() = default;
	//! False once the task is over. A step need not give rows.
	virtual bool Step(DataChunk &result) = 0;
};

//! Work in stages. All tasks of a stage end before the next starts, and only those of the last stage give rows,
//! which are in order by task.
class LateWork {
public:
	virtual ~LateWork() = default;
	virtual idx_t MaxThreads() const = 0;
	//! Starts the next stage, and returns how many tasks it has
	virtual idx_t NextStage() = 0;
	virtual bool InLastStage() const = 0;
	virtual unique_ptr<LateTask> StartTask(idx_t task) = 0;
	//! Between zero and one
	virtual double Progress() const = 0;
};

//! The right rows of an index that no left row has chosen
unique_ptr<LateWork> UnmatchedRows(const JoinSpec &spec, const RowStore &payload, const AsOfMarks &marks);

struct LateLocalSourceState final : public LocalSourceState {
	unique_ptr<LateTask> task;
	idx_t number = 0;
};

class LateGlobalSourceState final : public GlobalSourceState {
public:
	//! `work` is null if there is none
	explicit LateGlobalSourceState(unique_ptr<LateWork> work) : work(std::move(work)) {
	}

	idx_t MaxThreads() override {
		return work ? work->MaxThreads() : 1;
	}
	SourceResultType GetData(DataChunk &result, LateLocalSourceState &local, const InterruptState &interrupt);
	ProgressData Progress() const;

private:
	const unique_ptr<LateWork> work;
	bool in_last_stage = false;
	idx_t tasks = 0;
	idx_t started = 0;
	idx_t ended = 0;
};

} // namespace merganser
