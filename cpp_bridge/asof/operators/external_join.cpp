#include "asof/operators/external_join.hpp"

#include "host/trace.hpp"
#include "duckdb/common/vector/flat_vector.hpp"
#include "duckdb/storage/buffer_manager.hpp"

#include <numeric>

namespace merganser {

namespace {

//! With less than this for each, fewer threads work: pieces of partitions would shrink to a fraction of a block
constexpr idx_t LEAST_THREAD_BYTES = 32 << 20;
//! A column that has just grown is half empty, and a sample may misjudge a partition
constexpr idx_t HEADROOM = 3;
//! Keeps row numbers within 32 bits
constexpr idx_t MOST_TASK_BYTES = idx_t(4) << 30;
//! debug_force_external cuts even the smallest input into about so many partitions and slabs
constexpr idx_t FORCED_PIECES = 5;

} // namespace

//! Loads a slab, and then writes it out partition by partition
class ExternalJoin::RouteTask final : public LateTask {
public:
	RouteTask(ExternalJoin &join, idx_t slab, bool is_left)
	    : join(join), slab(slab), is_left(is_left),
	      reader(join.context, is_left ? join.left_slabs[slab].rows : std::move(join.right_slabs[slab])),
	      preparer(join.context, join.spec.left), router((*join.splitters)->new_router()),
	      writer(make_uniq<RowWriter>(join.context, join.rule, (is_left ? join.spec.left : join.spec.right).types)),
	      spool(join.context, is_left ? join.probe_types : join.spec.right.types) {
		routed.Initialize(join.context, is_left ? join.probe_types : join.spec.right.types);
	}

	bool Step(DataChunk &) override {
		if (writer) {
			Load();
			return true;
		}
		const auto keeps_unusable = !is_left && IsRightOuterJoin(join.spec.join_type);
		if (partition == join.partitions.size() - !keeps_unusable) {
			return false;
		}
		WritePartition();
		partition++;
		return true;
	}

private:
	void Load() {
		auto chunk = reader.Next();
		if (!chunk) {
			store = make_uniq<RowStore>(join.rule, std::move(writer));
			return router->finish();
		}
		auto &prepared = is_left ? preparer.Prepare(*chunk) : *chunk;
		const auto &splitters = **join.splitters;
		if (is_left) {
			splitters.route_left(join.spec.left.View(prepared, views), *router);
		} else {
			splitters.route_right(join.spec.right.View(prepared, views), reader.Order(), reader.First(), *router);
		}
		writer->Append(prepared);
		join.work_done += prepared.size();
	}

	void WritePartition() {
		const auto rows = router->rows(partition);
		for (idx_t start = 0; start < rows.size(); start += STANDARD_VECTOR_SIZE) {
			join.context.InterruptCheck();
			const Rows piece(rows.data() + start, MinValue<idx_t>(rows.size() - start, STANDARD_VECTOR_SIZE));
			routed.Reset();
			store->Gather(piece, routed);
			if (is_left) {
				std::copy_n(piece.data(), piece.size(), FlatVector::GetDataMutable<uint32_t>(routed.data.back()));
				FlatVector::SetSize(routed.data.back(), piece.size());
			}
			routed.CheckCardinality(piece.size());
			spool.Append(routed, slab);
		}
		lock_guard<mutex> guard(join.lock);
		MoveExtents(spool.Take(), is_left ? join.partitions[partition].moved_in : join.partitions[partition].right);
	}

	ExternalJoin &join;
	const idx_t slab;
	const bool is_left;
	SpoolReader reader;
	ChunkPreparer preparer;
	ColumnViews views;
	rust::Box<AsOfRouter> router;
	unique_ptr<RowWriter> writer;
	unique_ptr<RowStore> store;
	idx_t partition = 0;
	DataChunk routed;
	SpoolWriter spool;
};

//! Indexes a partition's right rows, and then matches its left rows
class ExternalJoin::JoinTask final : public LateTask {
public:
	JoinTask(ExternalJoin &join, idx_t number)
	    : join(join), spec(join.spec), number(number), partition(join.partitions[number]),
	      right_reader(join.context, partition.right), left_reader(join.context, std::move(partition.left)),
	      matches(join.context, join.match_types), moving(join.context, join.probe_types) {
		writers.push_back(make_uniq<RightWriter>(join.context, spec, join.rule, false));
		matched.Initialize(join.context, join.match_types);
	}

	bool Step(DataChunk &) override {
		if (!index) {
			Load();
		} else if (auto chunk = left_reader.Next()) {
			Match(*chunk);
		} else {
			Publish();
			return false;
		}
		return true;
	}

private:
	void Load() {
		if (auto chunk = right_reader.Next()) {
			writers[0]->Append(*chunk, 0);
			join.work_done += join.rounds == 1 ? chunk->size() : 0;
			return;
		}
		index = RightIndex::Build(join.rule, std::move(writers), HostWorkers(join.context, 1));
		matcher = make_uniq<Matcher>(join.context, spec, *index);
	}

	void Match(DataChunk &chunk) {
		const auto found = matcher->Match(chunk);
		if (partition.marks) {
			(*partition.marks)->mark(found);
		}
		idx_t count = 0;
		for (idx_t row = 0; row < found.size(); row++) {
			left_rows[count] = UnsafeNumericCast<uint32_t>(row);
			right_rows[count] = found[row];
			count += IsRow(found[row]);
		}
		if (count > 0) {
			matched.Reset();
			for (idx_t column = 0; column < spec.output_carried; column++) {
				index->payload.Gather(column, right_rows.First(count), matched.data[column]);
			}
			matched.data.back().Slice(chunk.data.back(), left_rows.selection, count);
			matched.CheckCardinality(count);
			matches.Append(matched, left_reader.Order());
		}
		if (count < found.size()) {
			count = (*join.splitters)->moving_on(spec.left.View(chunk, views), number, found, left_rows.Room());
			chunk.Slice(left_rows.selection, count);
			moving.Append(chunk, left_reader.Order());
		}
	}

	void Publish() {
		lock_guard<mutex> guard(join.lock);
		for (auto &extent : matches.Take()) {
			join.left_slabs[extent.order].matches.push_back(std::move(extent));
		}
		if (moving.Count() > 0) {
			MoveExtents(moving.Take(), join.partitions[spec.forward ? number + 1 : number - 1].moved_in);
		}
	}

	ExternalJoin &join;
	const JoinSpec &spec;
	const idx_t number;
	Partition &partition;
	SpoolReader right_reader;
	SpoolReader left_reader;
	vector<unique_ptr<RightWriter>> writers;
	unique_ptr<RightIndex> index;
	unique_ptr<Matcher> matcher;
	ColumnViews views;
	RowList left_rows;
	RowList right_rows;
	DataChunk matched;
	SpoolWriter matches;
	SpoolWriter moving;
};

//! Loads the matches of some left rows, and then outputs those rows
class ExternalJoin::EmitTask final : public LateTask {
public:
	EmitTask(ExternalJoin &join, Emission emission)
	    : join(join), first_number(emission.first_number), count(CountRows(emission.rows)),
	      match_reader(join.context, std::move(emission.matches)), left_reader(join.context, std::move(emission.rows)),
	      writer(make_uniq<RowWriter>(join.context, join.rule,
	                                  vector<LogicalType>(join.match_types.begin(), join.match_types.end() - 1))),
	      found_memory(BufferAllocator::Get(join.context).Allocate(count * sizeof(uint32_t))),
	      found(reinterpret_cast<uint32_t *>(found_memory.get())) {
		std::fill_n(found, count, NO_ROW);
	}

	bool Step(DataChunk &result) override {
		if (writer) {
			Load();
			return true;
		}
		auto chunk = left_reader.Next();
		if (chunk) {
			EmitMatches(join.spec, *chunk, {found + emitted, chunk->size()}, *store, rows, result);
			emitted += chunk->size();
			join.work_done += chunk->size();
		}
		return chunk != nullptr;
	}

private:
	void Load() {
		auto chunk = match_reader.Next();
		if (!chunk) {
			store = make_uniq<RowStore>(join.rule, std::move(writer));
			return;
		}
		chunk->data.back().Flatten();
		const auto numbers = FlatVector::GetData<uint32_t>(chunk->data.back());
		idx_t ours = 0;
		for (idx_t row = 0; row < chunk->size(); row++) {
			if (const auto offset = numbers[row] - first_number; offset < count) {
				found[offset] = UnsafeNumericCast<uint32_t>(writer->Count() + ours);
				rows[ours++] = UnsafeNumericCast<uint32_t>(row);
			}
		}
		if (ours > 0) {
			if (ours < chunk->size()) {
				chunk->Slice(rows.selection, ours);
			}
			writer->Append(*chunk);
		}
	}

	ExternalJoin &join;
	const idx_t first_number;
	const idx_t count;
	SpoolReader match_reader;
	SpoolReader left_reader;
	unique_ptr<RowWriter> writer;
	unique_ptr<RowStore> store;
	AllocatedData found_memory;
	//! For each left row, its match in `store`
	uint32_t *const found;
	idx_t emitted = 0;
	RowList rows;
};

//! Outputs the right rows of a partition that were never chosen
class ExternalJoin::UnmatchedTask final : public LateTask {
public:
	UnmatchedTask(ExternalJoin &join, Partition &partition)
	    : join(join), marks(**partition.marks), reader(join.context, std::move(partition.right)) {
	}

	bool Step(DataChunk &result) override {
		auto chunk = reader.Next();
		if (!chunk) {
			return false;
		}
		const auto span = UnsafeNumericCast<uint32_t>(chunk->size());
		const auto count = marks.unmarked(first, span, rows.Room());
		for (idx_t i = 0; i < count; i++) {
			rows[i] -= first;
		}
		const auto fetch = [&](idx_t column, Vector &target) {
			target.Slice(chunk->data[column], rows.selection, count);
		};
		EmitUnmatched(join.spec, count, fetch, result);
		first += span;
		join.work_done += span;
		return true;
	}

private:
	ExternalJoin &join;
	const AsOfMarks &marks;
	SpoolReader reader;
	uint32_t first = 0;
	RowList rows;
};

ExternalJoin::ExternalJoin(ClientContext &context, const JoinSpec &spec, RightSide &right, const Extents &left)
    : context(context), spec(spec), rule(*right.rule), probe_types(spec.left.types),
      match_types(spec.right.types.begin(), spec.right.types.begin() + NumericCast<int64_t>(spec.output_carried)) {
	probe_types.emplace_back(LogicalType::UINTEGER);
	match_types.emplace_back(LogicalType::UINTEGER);

	const auto budget = right.SpillBudget();
	threads = ClampValue<idx_t>(budget / LEAST_THREAD_BYTES, 1, ThreadCount(context));
	task_bytes = MinValue(budget / threads / HEADROOM, MOST_TASK_BYTES);
	const auto piece_of = [&](idx_t total) {
		return right.forced_external ? MinValue(task_bytes, total / FORCED_PIECES + 1) : task_bytes;
	};

	const auto spilled = std::move(right.spilled);
	splitters = spilled->sample->split(piece_of(spilled->sample->bytes()));
	partitions.resize((*splitters)->partitions() + 1);

	// While a row is routed it has a partition and a place in the new order besides
	const auto right_rows = CountRows(spilled->rows);
	const auto right_bytes = CountBytes(spilled->rows);
	right_slabs =
	    CutExtents(spilled->rows, piece_of(right_bytes), [](const Extent &rows) { return rows.RowBytes() + 8; });
	const auto match_bytes = right_bytes / MaxValue<idx_t>(right_rows, 1);
	const auto weigh_left = [&](const Extent &rows) {
		return MaxValue(rows.RowBytes() + sizeof(string_t) * (spec.keys.size() + 1), match_bytes) + 8;
	};
	const auto left_rows = CountRows(left);
	for (auto &rows : CutExtents(left, piece_of(left.empty() ? 0 : left_rows * weigh_left(left[0])), weigh_left)) {
		left_slabs.push_back({std::move(rows), {}});
	}

	total_work = 2 * left_rows + (IsRightOuterJoin(spec.join_type) ? 3 : 2) * right_rows;
	if (TracingStats()) {
		Trace(ASOF_STREAM, StringUtil::Format("spilled %llu right rows and %llu left rows, to join in %llu partitions",
		                                      right_rows, left_rows, partitions.size() - 1));
	}
}

idx_t ExternalJoin::NextStage() {
	if (stage == Stage::NONE) {
		stage = Stage::ROUTE;
		return right_slabs.size() + left_slabs.size();
	}
	if (stage == Stage::ROUTE) {
		for (auto &partition : partitions) {
			SortByOrder(partition.right);
			const auto rows = CountRows(partition.right);
			if (IsRightOuterJoin(spec.join_type)) {
				partition.marks = rule.new_marks(rows);
			}
		}
	}
	const auto tasks = StartJoinRound();
	return tasks > 0 ? tasks : StartEmitting();
}

idx_t ExternalJoin::StartJoinRound() {
	stage = Stage::JOIN;
	rounds++;
	partitions_to_join.clear();
	for (idx_t number = 0; number < partitions.size(); number++) {
		auto &partition = partitions[number];
		partition.left = std::exchange(partition.moved_in, {});
		SortByOrder(partition.left);
		if (!partition.left.empty()) {
			partitions_to_join.push_back(number);
		}
	}
	return partitions_to_join.size();
}

idx_t ExternalJoin::StartEmitting() {
	stage = Stage::EMIT;
	idx_t rows_to_read = 0;
	for (const auto &slab : std::exchange(left_slabs, {})) {
		// A slab was cut for matches of the average width, and its own may be far wider
		const auto passes = CountBytes(slab.matches) / task_bytes + 1;
		idx_t number = 0;
		for (auto &rows : CutExtents(slab.rows, CountRows(slab.rows) / passes + 1, [](const Extent &) { return 1; })) {
			emissions.push_back({std::move(rows), slab.matches, number});
			number += CountRows(emissions.back().rows);
		}
		rows_to_read += number;
	}
	if (!IsRightOuterJoin(spec.join_type)) {
		partitions.clear();
	}
	for (const auto &partition : partitions) {
		rows_to_read += CountRows(partition.right);
	}
	// Partitions that no left row came to were never read
	work_done = total_work - rows_to_read;
	return emissions.size() + partitions.size();
}

unique_ptr<LateTask> ExternalJoin::StartTask(idx_t task) {
	switch (stage) {
	case Stage::ROUTE:
		return task < right_slabs.size() ? make_uniq<RouteTask>(*this, task, false)
		                                 : make_uniq<RouteTask>(*this, task - right_slabs.size(), true);
	case Stage::JOIN:
		return make_uniq<JoinTask>(*this, partitions_to_join[task]);
	default:
		if (task < emissions.size()) {
			return make_uniq<EmitTask>(*this, std::move(emissions[task]));
		}
		return make_uniq<UnmatchedTask>(*this, partitions[task - emissions.size()]);
	}
}

double ExternalJoin::Progress() const {
	return static_cast<double>(work_done + 1) / static_cast<double>(total_work + 1);
}

} // namespace merganser
