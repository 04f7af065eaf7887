#include "aggjoin/scan_restriction.hpp"

#include "aggjoin/statistics.hpp"
#include "common/call_kernel.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/filter/expression_filter.hpp"
#include "duckdb/planner/filter/table_filter_functions.hpp"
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

bool IsSupported(const LogicalType &type) {
	return type.IsIntegral() || type.id() == LogicalTypeId::DATE || type.id() == LogicalTypeId::TIMESTAMP ||
	       type.id() == LogicalTypeId::TIMESTAMP_TZ;
}

} // namespace

std::optional<ScanRestriction> ScanRestriction::Find(LogicalOperator &leaf, const Expression &key, idx_t key_column) {
	if (BoundCastExpression::IsCast(key)) {
		auto &child = BoundCastExpression::Child(key.Cast<BoundFunctionExpression>());
		const auto keeps_value = key.GetReturnType().IsIntegral() && child.GetReturnType().IsIntegral();
		return keeps_value ? Find(leaf, child, key_column) : std::nullopt;
	}
	if (key.GetExpressionClass() != ExpressionClass::BOUND_COLUMN_REF || !IsSupported(key.GetReturnType())) {
		return std::nullopt;
	}
	const auto column = key.Cast<BoundColumnRefExpression>().Binding().column_index;
	switch (leaf.type) {
	case LogicalOperatorType::LOGICAL_PROJECTION:
		return Find(*leaf.children[0], *leaf.expressions[column.GetIndex()], key_column);
	case LogicalOperatorType::LOGICAL_FILTER:
		return Find(*leaf.children[0], key, key_column);
	case LogicalOperatorType::LOGICAL_GET: {
		auto &get = leaf.Cast<LogicalGet>();
		auto &id = get.GetColumnIds()[column.GetIndex()];
		if (!get.function.filter_pushdown || !get.children.empty() || id.IsVirtualColumn() || id.HasChildren()) {
			return std::nullopt;
		}
		if (!get.dynamic_filters) {
			get.dynamic_filters = make_shared_ptr<DynamicTableFilterSet>();
		}
		return ScanRestriction {key_column, get.dynamic_filters, column, key.GetReturnType()};
	}
	default:
		return std::nullopt;
	}
}

void ScanRestriction::Push(const vector<ScanRestriction> &restrictions, const PhysicalOperator &owner,
                           const AggJoinRun &run, idx_t leaf) {
	for (auto &scan : restrictions) {
		scan.filters->ClearFilters(owner);
	}
	for (auto &scan : restrictions) {
		const auto range = CallKernel([&] { return run.key_range(leaf, scan.key_column); });
		const auto push = [&](ExpressionType comparison, int64_t bound) {
			if (auto value = AsValue(bound, scan.type)) {
				auto test =
				    BoundComparisonExpression::Create(comparison, make_uniq<BoundReferenceExpression>(scan.type, 0ULL),
				                                      make_uniq<BoundConstantExpression>(std::move(*value)));
				// Optional: for row groups only, since the probe drops a row as cheaply as the scan would
				scan.filters->PushFilter(
				    owner, scan.scan_column,
				    make_uniq<ExpressionFilter>(CreateOptionalFilterExpression(std::move(test), scan.type)));
			}
		};
		if (range.known) {
			push(ExpressionType::COMPARE_GREATERTHANOREQUALTO, range.low);
			push(ExpressionType::COMPARE_LESSTHANOREQUALTO, range.high);
		}
	}
}

} // namespace merganser
