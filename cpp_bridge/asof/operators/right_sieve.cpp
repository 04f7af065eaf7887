#include "asof/operators/right_sieve.hpp"

namespace merganser {

RightSieve::RightSieve(ClientContext &context, const JoinSpec &spec, const AsOfIndex &left, ChunkConsumer consume)
    : context(context), spec(spec), sieve(left.new_sieve()), consume(std::move(consume)),
      keep([this](DataChunk &chunk, idx_t order) { candidates->Append(chunk, order); }),
      candidates(make_uniq<SpoolWriter>(context, spec.right.types)) {
}

void RightSieve::Add(DataChunk &prepared, idx_t order) {
	const auto columns = spec.right.View(prepared, views);
	if (spec.filter) {
		return Pass(prepared, sieve->eligible(columns, rows.Room()), order, consume);
	}
	Pass(prepared, sieve->admit(columns, rows.Room()), order, keep);
	if (sieve->needs_weeding()) {
		Drain(keep);
		sieve->weed();
	}
}

void RightSieve::Finish() {
	Drain(consume);
}

void RightSieve::Drain(const ChunkConsumer &target) {
	SpoolReader reader(context, candidates->Take());
	candidates = make_uniq<SpoolWriter>(context, spec.right.types);
	while (auto chunk = reader.Next()) {
		const auto count = sieve->survivors(reader.First(), chunk->size(), rows.Room());
		Pass(*chunk, count, reader.Order(), target);
	}
}

void RightSieve::Pass(DataChunk &chunk, idx_t count, idx_t order, const ChunkConsumer &target) {
	if (count == 0) {
		return;
	}
	if (count < chunk.size()) {
		chunk.Slice(rows.selection, count);
	}
	target(chunk, order);
}

} // namespace merganser
