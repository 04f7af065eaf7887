#include "asof/operators/right_index.hpp"

#include "duckdb/common/vector/flat_vector.hpp"
#include "duckdb/main/client_context.hpp"

#include <numeric>

namespace merganser {

RightWriter::RightWriter(ClientContext &context, const JoinSpec &spec, const AsOfRule &rule, bool keeps_keys)
    : context(context), spec(spec), rule(rule), payload(make_uniq<RowWriter>(context, rule, spec.right.CarriedTypes())),
      log(rule.new_log()) {
	if (keeps_keys && !spec.keys.empty()) {
		keys = make_uniq<RowWriter>(context, rule, spec.right.KeyTypes());
		new_keys.InitializeEmpty(spec.right.KeyTypes());
	}
}

void RightWriter::Append(DataChunk &prepared, idx_t order) {
	payload->Append(prepared);
	const auto added = log->append(spec.right.View(prepared, views), order, new_key_rows.Room());
	if (keys && added > 0) {
		for (idx_t key = 0; key < spec.keys.size(); key++) {
			new_keys.data[key].Slice(prepared.data[spec.right.carried + key], new_key_rows.selection, added);
		}
		new_keys.CheckCardinality(added);
		keys->Append(new_keys);
	}
}

idx_t RightWriter::Footprint() const {
	return payload->Footprint() + log->footprint() + (keys ? keys->Footprint() : 0);
}

void RightWriter::Replay(const ChunkConsumer &consume) {
	const auto total = Count();
	const RowStore stored_payload(rule, std::move(payload));
	const auto stored_keys = keys ? make_uniq<RowStore>(rule, std::move(keys)) : nullptr;
	DataChunk chunk;
	chunk.Initialize(context, spec.right.types);
	const auto time_bytes = STANDARD_VECTOR_SIZE * GetTypeIdSize(spec.right.types.back().InternalType());
	RowList rows, key_rows;

	for (idx_t start = 0, count = 0; start < total; start += count) {
		context.InterruptCheck();
		chunk.Reset();
		auto &times = chunk.data.back();
		uint64_t order = 0;
		count = log->replay(start, key_rows.Room(), {FlatVector::GetDataMutable(times), time_bytes}, order);
		FlatVector::SetSize(times, count);
		for (idx_t i = 0; i < count; i++) {
			rows[i] = UnsafeNumericCast<uint32_t>(start + i);
			if (!IsRow(key_rows[i])) {
				FlatVector::SetNull(times, i, true);
			}
		}
		stored_payload.Gather(rows.First(count), chunk);
		if (stored_keys) {
			stored_keys->Gather(key_rows.First(count), chunk, spec.right.carried);
		}
		chunk.CheckCardinality(count);
		consume(chunk, order);
	}
}

unique_ptr<RightIndex> RightIndex::Build(const AsOfRule &rule, vector<unique_ptr<RightWriter>> writers,
                                         const HostWorkers &workers) {
	vector<unique_ptr<RowWriter>> payloads;
	auto log = std::move(writers[0]->log);
	for (auto &writer : writers) {
		if (!payloads.empty()) {
			log->absorb(std::move(writer->log));
		}
		payloads.push_back(std::move(writer->payload));
		writer.reset();
	}
	return unique_ptr<RightIndex>(
	    new RightIndex {RowStore(rule, std::move(payloads)), rule.build_index(std::move(log), workers)});
}

} // namespace merganser
