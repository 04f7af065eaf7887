#include "aggjoin/operators/scan_restriction.hpp"

#include "aggjoin/operators/chunk_writer.hpp"
#include "duckdb/common/vector_operations/vector_operations.hpp"

namespace merganser {

namespace {

//! The value that is stored as this integer, or NULL if the type is not one whose ranges are pushed
Value StoredAs(int64_t stored, const LogicalType &type) {
	switch (type.id()) {
	case LogicalTypeId::DATE:
		return Value::DATE(date_t(NumericCast<int32_t>(stored)));
	case LogicalTypeId::TIMESTAMP:
		return Value::TIMESTAMP(timestamp_t(stored));
	case LogicalTypeId::TIMESTAMP_TZ:
		return Value::TIMESTAMPTZ(timestamp_tz_t(stored));
	default:
		return type.IsIntegral() ? Value::BIGINT(stored) : Value();
	}
}

class KeySetWriter final : public ChunkWriter {
public:
	KeySetWriter(DataChunk &chunk, const LogicalType &scanned, KeySet &keys)
	    : ChunkWriter(chunk), scanned(scanned), keys(keys) {
	}

	void Finish(size_t column, size_t rows, rust::Slice<const uint64_t> presence) override {
		ChunkWriter::Finish(column, rows, presence);
		chunk.SetChildCardinality(rows);
		// A key that the scanned type cannot hold becomes NULL.
		Vector values(scanned);
		string error;
		VectorOperations::DefaultTryCast(chunk.data[0], values, rows, &error);
		keys.Add(values, rows);
		chunk.Reset();
	}

private:
	const LogicalType &scanned;
	KeySet &keys;
};

} // namespace

void ScanRestriction::Push(ClientContext &context, const vector<ScanRestriction> &restrictions,
                           const PhysicalOperator &owner, const AggJoinRun &run, idx_t leaf) {
	for (auto &restriction : restrictions) {
		restriction.target.Clear(owner);
	}
	for (auto &[target, key_column, key_type] : restrictions) {
		const auto filter = run.key_filter(leaf, key_column);
		const auto bound = [&filter, &type = target.type](int64_t stored) {
			return filter.low <= filter.high ? TryCastValue(StoredAs(stored, type), type).value_or(Value()) : Value();
		};
		const auto least = bound(filter.low), greatest = bound(filter.high);
		if (!least.IsNull()) {
			target.PushBound(owner, ExpressionType::COMPARE_GREATERTHANOREQUALTO, least);
		}
		if (!greatest.IsNull()) {
			target.PushBound(owner, ExpressionType::COMPARE_LESSTHANOREQUALTO, greatest);
		}
		if (filter.few > 0) {
			KeySet keys(context, target.type, filter.few, least, greatest);
			DataChunk chunk;
			chunk.Initialize(context, {key_type});
			KeySetWriter writer(chunk, target.type, keys);
			run.write_keys(leaf, key_column, writer);
			keys.Push(*target.filters, owner, target.column, "leaf " + to_string(leaf));
		}
	}
}

} // namespace merganser
