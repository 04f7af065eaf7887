// Marks a plan, its only child, to be run by one of our operators. Whatever reads or writes the plan finds DuckDB's
// own.
#pragma once

#include "duckdb/planner/operator/logical_extension_operator.hpp"

namespace merganser {
using namespace duckdb;

class LogicalMark : public LogicalExtensionOperator {
public:
	LogicalMark(ClientContext &context, const char *name, unique_ptr<LogicalOperator> native) : name(name) {
		SetEstimatedCardinality(native->EstimateCardinality(context));
		types = native->types;
		children.push_back(std::move(native));
	}

	//! Whether the operator is a mark of this name
	static bool Is(const LogicalOperator &op, const char *name) {
		return op.type == LogicalOperatorType::LOGICAL_EXTENSION_OPERATOR && op.GetName() == name;
	}

	string GetName() const final {
		return name;
	}
	string GetExtensionName() const final {
		return "aggjoin";
	}
	//! Writes the child alone, which any DuckDB can read
	void Serialize(Serializer &serializer) const final {
		children[0]->Serialize(serializer);
	}
	vector<ColumnBinding> GetColumnBindings() final {
		return children[0]->GetColumnBindings();
	}

protected:
	void ResolveTypes() final {
		types = children[0]->types;
	}

private:
	const char *const name;
};

} // namespace merganser
