#include "asof/operators/scan_filters.hpp"

#include "plan/plan_translator.hpp"

namespace merganser {

vector<RightScan> FindRightScans(ClientContext &context, LogicalComparisonJoin &join) {
	const auto is_comparison = [](const JoinCondition &condition) {
		return condition.IsComparison();
	};
	const auto time =
	    NumericCast<idx_t>(std::count_if(join.conditions.begin(), join.conditions.end(), is_comparison)) - 1;
	vector<RightScan> scans;
	idx_t next_key = 0;
	for (const auto &condition : join.conditions) {
		if (!condition.IsComparison()) {
			continue;
		}
		const auto value = IsInequality(condition) ? time : next_key++;
		// A filter would drop the NULLs that such a key matches.
		if (condition.GetComparisonType() != ExpressionType::COMPARE_NOT_DISTINCT_FROM) {
			for (auto &target : FindScanTargets(context, join.children[1], condition.GetRHS())) {
				scans.push_back({std::move(target), value});
			}
		}
	}
	return scans;
}

void PushScanFilters(ClientContext &context, const AsOfSmallLeft &left, const JoinSpec &spec,
                     const vector<RightScan> &targets, const PhysicalOperator &owner) {
	for (const auto &[target, value] : targets) {
		const auto &type = spec.left.keys_and_time[value]->GetReturnType();
		// The kernels know these two only in a form that sorts alike
		if (type.IsNested() || type.InternalType() == PhysicalType::INTERVAL) {
			continue;
		}
		DataChunk chunk;
		chunk.Initialize(context, {type});
		ColumnWriter writer(chunk);
		const auto filter = left.scan_filter(NumericCast<size_t>(value), writer);
		vector<Value> values;
		while (values.size() < filter.listed + filter.has_lower + filter.has_upper) {
			values.push_back(chunk.data[0].GetValue(values.size()));
		}
		if (filter.has_lower) {
			target.PushBound(owner, ExpressionType::COMPARE_GREATERTHANOREQUALTO, values.front());
		}
		if (filter.has_upper) {
			target.PushBound(owner, ExpressionType::COMPARE_LESSTHANOREQUALTO, values.back());
		}
		if (filter.listed > 0) {
			target.PushValues(owner, values);
		}
	}
}

} // namespace merganser
