// What the passes decide about each join, for the trace and for explain_joins().
#pragma once

#include "duckdb/main/client_context_state.hpp"
#include "duckdb/planner/logical_operator.hpp"

namespace merganser {
using namespace duckdb;

struct Decision {
	//! The operator of ours that was considered
	const char *name;
	bool is_taken;
	string tables;
	string reason;
};

//! Keeps the decisions that are reported on a connection while it lives
class DecisionLog {
public:
	explicit DecisionLog(ClientContext &context);
	~DecisionLog();

	vector<Decision> &Decisions();

private:
	ClientContext &context;
};

//! Reports whether operator `name` takes the join at or under `op`. Call it while `op` still has its children.
void ReportDecision(ClientContext &context, const char *name, const LogicalOperator &op, bool is_taken,
                    const string &reason);

//! What the user calls the tables and files that a plan reads
string TablesOf(const LogicalOperator &op);

} // namespace merganser
