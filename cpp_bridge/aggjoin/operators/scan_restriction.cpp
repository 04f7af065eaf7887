#include "aggjoin/operators/scan_restriction.hpp"

#include "aggjoin/operators/chunk_writer.hpp"
#include "aggjoin/match/statistics.hpp"
#include "duckdb/common/vector_operations/vector_operations.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/filter/expression_filter.hpp"
#include "duckdb/planner/filter/table_filter_functions.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "duckdb/planner/operator/logical_get.hpp"

namespace merganser {

namespace {

//! Nothing if the bound lies outside the type
std::optional<Value> AsValue(int64_t stored, const LogicalType &type) {
	if (type.IsIntegral()) {
		auto value = Value::BIGINT(stored).DefaultTryCastAs(type);
		return value ? std::optional(std::move(*value)) : std::nullopt;
	}
	if (type.id() == LogicalTypeId::DATE) {
		return Value::DATE(date_t(NumericCast<int32_t>(stored)));
	}
	return type.id() == LogicalTypeId::TIMESTAMP ? Value::TIMESTAMP(timestamp_t(stored))
	                                             : Value::TIMESTAMPTZ(timestamp_tz_t(stored));
}

bool HasRange(const LogicalType &type) {
	return type.IsIntegral() || type.id() == LogicalTypeId::DATE || type.id() == LogicalTypeId::TIMESTAMP ||
	       type.id() == LogicalTypeId::TIMESTAMP_TZ;
}

//! Whether it is a hash join that passes on each row of its first child whatever the others are
bool StreamsFirstChild(const LogicalComparisonJoin &join) {
	idx_t ranges = 0;
	return join.HasEquality(ranges) && ranges < 2 && !PropagatesBuildSide(join.join_type);
}

class BloomWriter final : public ChunkWriter {
public:
	BloomWriter(DataChunk &chunk, const LogicalType &scanned, BloomFilter &filter)
	    : ChunkWriter(chunk), scanned(scanned), filter(filter) {
	}

	void Finish(size_t column, size_t rows, rust::Slice<const uint64_t> presence) override {
		ChunkWriter::Finish(column, rows, presence);
		chunk.SetChildCardinality(rows);
		Vector values(scanned), hashes(LogicalType::HASH);
		// A key that the scanned type cannot hold becomes NULL
		string error;
		VectorOperations::DefaultTryCast(chunk.data[0], values, rows, &error);
		VectorOperations::Hash(values, hashes, rows);
		filter.InsertHashes(hashes, *FlatVector::IncrementalSelectionVector(), rows);
		chunk.Reset();
	}

private:
	const LogicalType &scanned;
	BloomFilter &filter;
};

unique_ptr<Expression> BloomTest(ClientContext &context, const ScanRestriction &scan, const AggJoinRun &run, idx_t leaf,
                                 idx_t keys) {
	auto filter = make_shared_ptr<BloomFilter>();
	filter->Initialize(context, keys);
	DataChunk chunk;
	chunk.Initialize(context, {scan.key_type});
	BloomWriter writer(chunk, scan.type, *filter);
	run.write_keys(leaf, scan.key_column, writer);
	filter->Seal(context);

	// DuckDB pauses it while it lets most rows through
	float threshold;
	idx_t vectors;
	GetThresholdAndVectorsToCheck(SelectivityOptionalFilterType::BF, threshold, vectors);
	vector<unique_ptr<Expression>> arguments;
	arguments.push_back(make_uniq<BoundReferenceExpression>(scan.type, 0ULL));
	auto test = make_uniq<BoundFunctionExpression>(
	    BoundScalarFunction(BloomFilterScalarFun::GetFunction(scan.type)), std::move(arguments),
	    make_uniq<BloomFilterFunctionData>(std::move(filter), true, "leaf " + to_string(leaf), scan.type, threshold,
	                                       vectors));
	return CreateSelectivityOptionalFilterExpression(std::move(test), scan.type, threshold, vectors);
}

} // namespace

std::optional<ScanRestriction> ScanRestriction::Find(LogicalOperator &leaf, const Expression &key, idx_t key_column) {
	auto &type = key.GetReturnType();
	if (BoundCastExpression::IsCast(key)) {
		auto &child = BoundCastExpression::Child(key.Cast<BoundFunctionExpression>());
		const auto keeps_value = type.IsIntegral() && child.GetReturnType().IsIntegral();
		auto scan = keeps_value ? Find(leaf, child, key_column) : std::nullopt;
		if (scan) {
			scan->key_type = type;
		}
		return scan;
	}
	if (key.GetExpressionClass() != ExpressionClass::BOUND_COLUMN_REF || type.IsNested() || type.IsFloating() ||
	    type.InternalType() == PhysicalType::INTERVAL) {
		return std::nullopt;
	}
	if (leaf.type == LogicalOperatorType::LOGICAL_FILTER ||
	    (leaf.type == LogicalOperatorType::LOGICAL_COMPARISON_JOIN &&
	     StreamsFirstChild(leaf.Cast<LogicalComparisonJoin>()))) {
		return Find(*leaf.children[0], key, key_column);
	}
	const auto binding = key.Cast<BoundColumnRefExpression>().Binding();
	const auto column = binding.column_index;
	const auto is_projection = leaf.type == LogicalOperatorType::LOGICAL_PROJECTION;
	if (!(is_projection || leaf.type == LogicalOperatorType::LOGICAL_GET) ||
	    leaf.GetTableIndex()[0] != binding.table_index) {
		return std::nullopt;
	}
	if (is_projection) {
		return Find(*leaf.children[0], *leaf.expressions[column.GetIndex()], key_column);
	}
	auto &get = leaf.Cast<LogicalGet>();
	auto &id = get.GetColumnIds()[column.GetIndex()];
	if (!get.function.filter_pushdown || !get.children.empty() || id.IsVirtualColumn() || id.HasChildren()) {
		return std::nullopt;
	}
	if (!get.dynamic_filters) {
		get.dynamic_filters = make_shared_ptr<DynamicTableFilterSet>();
	}
	return ScanRestriction {key_column, get.dynamic_filters, column, type, type};
}

void ScanRestriction::Push(ClientContext &context, const vector<ScanRestriction> &restrictions,
                           const PhysicalOperator &owner, const AggJoinRun &run, idx_t leaf) {
	for (auto &scan : restrictions) {
		scan.filters->ClearFilters(owner);
	}
	for (auto &scan : restrictions) {
		const auto push = [&](unique_ptr<Expression> test) {
			scan.filters->PushFilter(owner, scan.scan_column, make_uniq<ExpressionFilter>(std::move(test)));
		};
		const auto push_bound = [&](ExpressionType comparison, int64_t bound) {
			if (auto value = AsValue(bound, scan.type)) {
				auto test =
				    BoundComparisonExpression::Create(comparison, make_uniq<BoundReferenceExpression>(scan.type, 0ULL),
				                                      make_uniq<BoundConstantExpression>(std::move(*value)));
				// Optional, which is to say for whole row groups only
				push(CreateOptionalFilterExpression(std::move(test), scan.type));
			}
		};
		const auto keys = run.key_filter(leaf, scan.key_column);
		if (keys.low <= keys.high && HasRange(scan.type)) {
			push_bound(ExpressionType::COMPARE_GREATERTHANOREQUALTO, keys.low);
			push_bound(ExpressionType::COMPARE_LESSTHANOREQUALTO, keys.high);
		}
		if (keys.few > 0) {
			push(BloomTest(context, scan, run, leaf, keys.few));
		}
	}
}

} // namespace merganser
