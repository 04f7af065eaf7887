#include "asof/operators/right_side.hpp"

#include "duckdb/main/client_context.hpp"
#include "duckdb/main/settings.hpp"
#include "duckdb/parallel/task_scheduler.hpp"
#include "duckdb/storage/buffer_manager.hpp"

namespace merganser {

//! An index cannot be evicted, and the operators that the output flows into have yet to ask for their memory
static constexpr double MEMORY_SHARE = 0.6;
//! Row numbers have 32 bits, and some go unused between threads
static constexpr idx_t MOST_ROWS = idx_t(1) << 31;

idx_t ThreadCount(ClientContext &context) {
	return NumericCast<idx_t>(TaskScheduler::GetScheduler(context).NumberOfThreads());
}

RightSide::RightSide(ClientContext &context, const JoinSpec &spec)
    : rule(spec.MakeRule(context)), forced_external(Settings::Get<DebugForceExternalSetting>(context)),
      context(context), spec(spec), can_spill(BufferManager::GetBufferManager(context).HasTemporaryDirectory()),
      memory_cap(LossyNumericCast<idx_t>(
          MEMORY_SHARE * static_cast<double>(BufferManager::GetBufferManager(context).GetOperatorMemoryLimit()))),
      memory(TemporaryMemoryManager::Get(context).Register(context)), spilling(forced_external) {
}

unique_ptr<RightSide::Part> RightSide::Borrow() {
	lock_guard<mutex> guard(lock);
	if (!idle.empty()) {
		auto part = std::move(idle.back());
		idle.pop_back();
		return part;
	}
	auto part = make_uniq<Part>();
	part->writer = make_uniq<RightWriter>(context, spec, *rule, can_spill);
	return part;
}

void RightSide::Return(unique_ptr<Part> part) {
	lock_guard<mutex> guard(lock);
	idle.push_back(std::move(part));
}

bool RightSide::Fits(idx_t bytes) {
	if (bytes > memory->GetReservation()) {
		memory->SetRemainingSizeAndUpdateReservation(context, MinValue(2 * bytes, memory_cap));
	}
	return bytes <= MinValue(memory->GetReservation(), memory_cap);
}

void RightSide::Append(Part &part, DataChunk &prepared, idx_t order) {
	if (spilling) {
		Spill(part);
		return Spool(part, prepared, order);
	}
	part.writer->Append(prepared, order);
	const auto before = std::exchange(part.footprint, part.writer->Footprint());
	const auto bytes = footprint += part.footprint - before;
	if (can_spill && (!Fits(bytes) || (rows += prepared.size()) > MOST_ROWS)) {
		spilling = true;
	}
}

void RightSide::Spill(Part &part) {
	if (const auto writer = std::move(part.writer)) {
		part.spool = make_uniq<SpoolWriter>(context, spec.right.types);
		part.sample = rule->new_sample();
		writer->Replay([&](DataChunk &prepared, idx_t order) { Spool(part, prepared, order); });
	}
}

void RightSide::Spool(Part &part, DataChunk &prepared, idx_t order) {
	const auto first = part.spool->Count();
	const auto bytes = part.spool->Append(prepared, order);
	(*part.sample)->add(spec.right.View(prepared, part.views), order, first, bytes);
}

void RightSide::Finish() {
	Return(Borrow());
	const auto parts = std::move(idle);
	const HostWorkers workers(context, ThreadCount(context));
	if (!spilling) {
		vector<unique_ptr<RightWriter>> writers;
		for (auto &part : parts) {
			writers.push_back(std::move(part->writer));
		}
		index = RightIndex::Build(*rule, std::move(writers), workers);
		memory->SetRemainingSizeAndUpdateReservation(context, footprint);
		return;
	}
	workers.Run(parts.size(), [&](size_t part) { Spill(*parts[part]); });
	spilled = unique_ptr<SpilledRight>(new SpilledRight {{}, rule->new_sample()});
	for (auto &part : parts) {
		MoveExtents(part->spool->Take(), spilled->rows);
		spilled->sample->absorb(**part->sample);
	}
	SortByOrder(spilled->rows);
	// Nothing is held while the left side is read
	memory->SetZero();
}

idx_t RightSide::SpillBudget() {
	memory->SetRemainingSizeAndUpdateReservation(context, memory_cap);
	return MinValue(memory->GetReservation(), memory_cap);
}

} // namespace merganser
