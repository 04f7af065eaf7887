#include "asof/operators/scan_filters.hpp"

#include "plan/plan_translator.hpp"

namespace merganser {

//! Up to so many keys are listed, since each is checked against every row group; of more, only the range is given
static constexpr idx_t LISTED_KEYS = 64;
static constexpr idx_t MOST_KEYS = 1 << 14;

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

LeftSummary::LeftSummary(const JoinSpec &spec, const vector<RightScan> &targets)
    : spec(spec), targets(targets), key_values(spec.keys.size()) {
}

void LeftSummary::Add(const DataChunk &prepared, Rows new_key_rows, idx_t furthest_row) {
	if (targets.empty() || furthest_row >= prepared.size()) {
		return;
	}
	lock_guard<mutex> guard(lock);
	const auto time = prepared.GetValue(spec.left.TimeColumn(), furthest_row);
	if (furthest.IsNull() || (spec.forward ? time < furthest : time > furthest)) {
		furthest = time;
	}
	for (idx_t key = 0; key < key_values.size(); key++) {
		for (idx_t i = 0; i < new_key_rows.size() && key_values[key].size() <= MOST_KEYS; i++) {
			key_values[key].push_back(prepared.GetValue(spec.left.carried + key, new_key_rows[i]));
		}
	}
}

void LeftSummary::Push(const PhysicalOperator &op) const {
	if (furthest.IsNull()) {
		return;
	}
	const auto at_least = ExpressionType::COMPARE_GREATERTHANOREQUALTO;
	const auto at_most = ExpressionType::COMPARE_LESSTHANOREQUALTO;
	for (const auto &[target, value] : targets) {
		if (value == spec.keys.size()) {
			target.PushBound(op, spec.forward ? at_least : at_most, furthest);
		} else if (auto values = key_values[value]; values.size() <= MOST_KEYS) {
			std::sort(values.begin(), values.end());
			values.erase(std::unique(values.begin(), values.end()), values.end());
			if (values.size() <= LISTED_KEYS) {
				target.PushValues(op, values);
			} else {
				target.PushBound(op, at_least, values.front());
				target.PushBound(op, at_most, values.back());
			}
		}
	}
}

} // namespace merganser
