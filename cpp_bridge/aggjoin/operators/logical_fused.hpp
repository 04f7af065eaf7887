#pragma once

#include "duckdb/planner/operator/logical_extension_operator.hpp"

namespace merganser {
using namespace duckdb;

//! Stands for an aggregation and the joins under it, has its columns, and has taken its leaves
class LogicalFused : public LogicalExtensionOperator {
public:
	LogicalFused(const char *name, unique_ptr<LogicalOperator> native_p)
	    : native(std::move(native_p)), bindings(native->GetColumnBindings()), name(name) {
	}

	string GetName() const final {
		return name;
	}
	string GetExtensionName() const final {
		return "aggjoin";
	}
	vector<ColumnBinding> GetColumnBindings() final {
		return bindings;
	}
	//! Writes the native plan, which any DuckDB can read
	void Serialize(Serializer &serializer) const final {
		auto &self = const_cast<LogicalFused &>(*this);
		self.SwapLeaves();
		const std::shared_ptr<void> swap_back(nullptr, [&](void *) { self.SwapLeaves(); });
		native->Serialize(serializer);
	}

protected:
	//! Moves the leaves out of `native`, or back
	virtual void SwapLeaves() = 0;

	//! The plan that this stands for, with a hole where each leaf was
	const unique_ptr<LogicalOperator> native;
	const vector<ColumnBinding> bindings;

private:
	const char *const name;
};

} // namespace merganser
