// Translates DuckDB's expressions into the kernels' scalar form, and the planners' expressions back.
#pragma once

#include "duckdb/parser/expression_map.hpp"
#include "duckdb/planner/column_binding_map.hpp"
#include "duckdb/planner/expression.hpp"
#include "merganser-bridge/src/plan.rs.h"

namespace merganser {
using namespace duckdb;

//! The value of a number, a date, a timestamp or a boolean, rounded. Any other value gives NaN.
double AsNumber(const Value &value);

//! Makes an expression that the planners made read its columns by their places among `columns`
void ResolveColumns(unique_ptr<Expression> &expression, const vector<ColumnBinding> &columns);

class ExpressionTranslator {
public:
	ScalarForm Read(unique_ptr<Expression> expression);
	AggregateForm ReadAggregate(const Expression &aggregate);
	size_t ReadType(const LogicalType &type);

	unique_ptr<Expression> Make(const ScalarRecipe &recipe) const;
	vector<unique_ptr<Expression>> Make(const rust::Vec<ScalarRecipe> &recipes) const;
	LogicalType Make(const TypeRecipe &recipe) const;

	//! Holds the types that have been read. Every form that was read is passed to the kernels together with this.
	PlanForm plan {};

protected:
	//! What messages call the columns of the scans that have been read
	column_binding_map_t<string> column_names;

private:
	void ReadStateFields(const LogicalType &type, const string &path, AggregateForm &form);

	vector<LogicalType> types;
	//! Each node that was read, with placeholders for its arguments
	vector<unique_ptr<Expression>> nodes;
	//! Gives the first of the nodes that are equal
	expression_map_t<size_t> identities;
};

} // namespace merganser
