// The join of a right side that did not fit in memory, one partition at a time.
//
//   route   Each *slab* (as many consecutive rows of a side as fit in memory) is rewritten partition by partition.
//           Of a left row only what the search needs goes along, with its number in the slab.
//   join    A partition's right rows are indexed and its left rows matched. The output's right columns are written
//           back to the left row's slab. This repeats for as long as left rows move on to other partitions.
//   emit    A slab's matches are loaded, and its left rows read once more, so they come out in their order.
#pragma once

#include "asof/operators/late_source.hpp"
#include "asof/operators/right_side.hpp"

namespace merganser {

class ExternalJoin final : public LateWork {
public:
	//! Takes what `right` has spilled. `left` has the rows of the left input, in order.
	ExternalJoin(ClientContext &context, const JoinSpec &spec, RightSide &right, const Extents &left);

	idx_t MaxThreads() const override {
		return threads;
	}
	idx_t NextStage() override;
	bool InLastStage() const override {
		return stage == Stage::EMIT;
	}
	unique_ptr<LateTask> StartTask(idx_t task) override;
	double Progress() const override;

private:
	enum class Stage { NONE, ROUTE, JOIN, EMIT };

	struct Partition {
		//! Once routed, in input order
		Extents right;
		//! Prepared left rows and their numbers; an extent's order is its slab. `moved_in` are for the next round.
		Extents left;
		Extents moved_in;
		std::optional<rust::Box<AsOfMarks>> marks;
	};

	struct LeftSlab {
		Extents rows;
		//! The output's carried right columns, and the number of the left row
		Extents matches;
	};

	//! Some rows of a slab, few enough for their matches to fit in memory
	struct Emission {
		Extents rows;
		Extents matches;
		idx_t first_number;
	};

	class RouteTask;
	class JoinTask;
	class EmitTask;
	class UnmatchedTask;

	idx_t StartJoinRound();
	idx_t StartEmitting();

	ClientContext &context;
	const JoinSpec &spec;
	const AsOfRule &rule;
	idx_t threads;
	//! What the rows that one task holds may weigh
	idx_t task_bytes;
	std::optional<rust::Box<AsOfSplitters>> splitters;
	vector<LogicalType> probe_types;
	vector<LogicalType> match_types;

	Stage stage = Stage::NONE;
	idx_t rounds = 0;
	//! Guards what tasks add to the partitions and slabs
	mutex lock;
	vector<Extents> right_slabs;
	vector<LeftSlab> left_slabs;
	//! The last has the right rows that cannot match
	vector<Partition> partitions;
	vector<idx_t> partitions_to_join;
	vector<Emission> emissions;

	//! Each row counts once for each stage that reads it
	idx_t total_work;
	atomic<idx_t> work_done {0};
};

} // namespace merganser
