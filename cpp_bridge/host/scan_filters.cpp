#include "host/scan_filters.hpp"

namespace merganser {

ScanTarget::ScanTarget(LogicalGet &get, idx_t column)
    : column(column), type(get.GetColumnType(get.GetColumnIds()[column])) {
	if (!get.dynamic_filters) {
		get.dynamic_filters = make_shared_ptr<DynamicTableFilterSet>();
	}
	filters = get.dynamic_filters;
}

void ScanTarget::Clear(const PhysicalOperator &owner) const {
	filters->ClearFilters(owner);
}

void ScanTarget::PushBound(const PhysicalOperator &owner, ExpressionType comparison, const Value &bound) const {
	if (auto value = TryCastValue(bound, type)) {
		PushRange(*filters, owner, column, comparison, std::move(*value));
	}
}

void ScanTarget::PushValues(const PhysicalOperator &owner, const vector<Value> &values) const {
	vector<Value> possible;
	for (const auto &value : values) {
		if (auto scanned = TryCastValue(value, type)) {
			possible.push_back(std::move(*scanned));
		}
	}
	if (!possible.empty()) {
		PushList(*filters, owner, column, std::move(possible));
	}
}

} // namespace merganser
