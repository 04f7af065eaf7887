// DuckDB's groups and aggregates as those of the kernels, and the way back from the kernels' result to DuckDB's.
#pragma once

#include "aggjoin/match/arguments.hpp"

namespace duckdb {
class BoundAggregateExpression;
} // namespace duckdb

namespace merganser {

//! The kernels' function for an aggregate, whatever leaves its arguments come from
std::optional<QueryFunction> Classify(const BoundAggregateExpression &aggregate);

//! What the kernels emit, and how DuckDB's columns follow from that
struct ResultLayout {
	//! The kernels' groups, then their aggregates
	vector<LogicalType> emitted;
	//! Over the emitted columns
	vector<unique_ptr<Expression>> columns;
	//! Emitted columns that hold the number of a deferred error, or zero
	vector<idx_t> faults;
};

//! Adds to the graph's query. All groups come before the first aggregate.
class AggregateTranslator {
public:
	AggregateTranslator(JoinGraph &graph, idx_t group_count) : graph(graph), splitter(graph) {
		layout.emitted.resize(group_count);
	}

	//! These return false, and set `refusal`, for what must stay native
	bool AddGroup(const Expression &group);
	bool AddAggregate(const BoundAggregateExpression &aggregate);
	//! Gives each leaf that defers errors one more input, after those of the graph, for the error's number
	ResultLayout Finish();

	string refusal;

private:
	unique_ptr<Expression> Emit(QueryFunction function, const Branches &branches, const LogicalType &type);
	unique_ptr<Expression> EmitPick(QueryFunction function, const Expression &order,
	                                optional_ptr<const Expression> payload, QueryBranch branch, bool keep_null_payload);
	unique_ptr<Expression> Translate(const BoundAggregateExpression &aggregate, QueryFunction function);

	JoinGraph &graph;
	ArgumentSplitter splitter;
	ResultLayout layout;
};

} // namespace merganser
