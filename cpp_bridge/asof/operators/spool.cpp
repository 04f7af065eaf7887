#include "asof/operators/spool.hpp"

#include "host/headroom.hpp"

#include "duckdb/common/types/column/column_data_collection_segment.hpp"
#include "duckdb/main/client_context.hpp"

#include <numeric>

namespace merganser {

//! A writer starts a new collection at this size, so that rows are freed soon after they have been read
static constexpr idx_t COLLECTION_BYTES = 4 << 20;

//! A collection takes room for a whole vector at a time
static idx_t RowBytesOf(const ColumnDataCollection &collection) {
	idx_t fixed = 0;
	for (const auto &type : collection.Types()) {
		fixed += GetTypeIdSize(type.InternalType());
	}
	const auto unused = MinValue(fixed * (collection.ChunkCount() * STANDARD_VECTOR_SIZE - collection.Count()),
	                             collection.SizeInBytes());
	return (collection.SizeInBytes() - unused) / collection.Count() + 1;
}

idx_t Extent::RowBytes() const {
	return RowBytesOf(*collection);
}

idx_t CountRows(const Extents &extents) {
	idx_t rows = 0;
	for (const auto &extent : extents) {
		rows += extent.count;
	}
	return rows;
}

idx_t CountBytes(const Extents &extents) {
	idx_t bytes = 0;
	for (const auto &extent : extents) {
		bytes += extent.count * extent.RowBytes();
	}
	return bytes;
}

void MoveExtents(Extents from, Extents &to) {
	std::move(from.begin(), from.end(), std::back_inserter(to));
}

void SortByOrder(Extents &extents) {
	vector<pair<idx_t, idx_t>> places;
	for (const auto &extent : extents) {
		places.emplace_back(extent.order, places.size());
	}
	std::sort(places.begin(), places.end());
	auto unsorted = std::exchange(extents, {});
	for (const auto &place : places) {
		extents.push_back(std::move(unsorted[place.second]));
	}
}

vector<Extents> CutExtents(const Extents &extents, idx_t weight,
                           const std::function<idx_t(const Extent &)> &weigh_row) {
	vector<Extents> groups;
	idx_t room = 0;
	for (auto rest : extents) {
		const auto row_weight = weigh_row(rest);
		while (rest.count > 0) {
			if (room < row_weight) {
				groups.emplace_back();
				room = MaxValue(weight, row_weight);
			}
			const auto taken = MinValue(rest.count, room / row_weight);
			groups.back().push_back({rest.collection, rest.begin, taken, rest.order, rest.first});
			rest = {rest.collection, rest.begin + taken, rest.count - taken, rest.order, rest.first + taken};
			room -= taken * row_weight;
		}
	}
	return groups;
}

SpoolWriter::SpoolWriter(ClientContext &context, vector<LogicalType> types)
    : context(context), types(std::move(types)) {
}

idx_t SpoolWriter::Append(DataChunk &chunk, idx_t order) {
	if (chunk.size() == 0) {
		return 0;
	}
	if (!collection || collection->SizeInBytes() >= COLLECTION_BYTES) {
		MakeHeadroom(BufferManager::GetBufferManager(context), COLLECTION_BYTES);
		state = make_uniq<ColumnDataAppendState>();
		collection = make_shared_ptr<ColumnDataCollection>(context, types);
		collection->InitializeAppend(*state);
	}
	if (extents.empty() || extents.back().collection != collection || extents.back().order != order) {
		extents.push_back({collection, collection->Count(), 0, order, count});
	}
	collection->Append(*state, chunk);
	extents.back().count += chunk.size();
	count += chunk.size();
	return chunk.size() * RowBytesOf(*collection);
}

Extents SpoolWriter::Take() {
	return std::exchange(extents, {});
}

SpoolReader::SpoolReader(ClientContext &context, Extents extents_p) : context(context), extents(std::move(extents_p)) {
	pins.properties = ColumnDataScanProperties::ALLOW_ZERO_COPY;
	if (!extents.empty()) {
		chunk.Initialize(context, extents[0].collection->Types());
		columns.resize(chunk.ColumnCount());
		std::iota(columns.begin(), columns.end(), 0);
	}
}

optional_ptr<DataChunk> SpoolReader::Next() {
	context.InterruptCheck();
	MakeHeadroom(BufferManager::GetBufferManager(context), 0);
	chunk.Reset();
	if (current < extents.size() && next_offset == extents[current].count) {
		const auto finished = std::move(extents[current++].collection);
		if (current == extents.size() || extents[current].collection != finished) {
			pins.handles.clear();
		}
		next_offset = 0;
	}
	if (current == extents.size()) {
		return nullptr;
	}
	// A collection that has only been appended to is one segment, of chunks that are full but for the last
	const auto &extent = extents[current];
	const auto row = extent.begin + next_offset;
	extent.collection->GetSegments()[0]->ReadChunk(row / STANDARD_VECTOR_SIZE, pins, chunk, columns);
	const auto skipped = row % STANDARD_VECTOR_SIZE;
	const auto count = MinValue(chunk.size() - skipped, extent.count - next_offset);
	if (count < chunk.size()) {
		chunk.Slice(skipped, count);
	}
	chunk_offset = next_offset;
	next_offset += count;
	return chunk;
}

} // namespace merganser
